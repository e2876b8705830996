"""Objects on S3, behind `Location`. Only a run that names one imports this."""
