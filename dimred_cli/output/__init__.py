"""Results to files, reports, figures and pages."""
