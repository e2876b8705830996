"""What the first pass notices of rows and values that may be no data. It serves messages only."""
