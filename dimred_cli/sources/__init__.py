"""Files and tables in, pieces of numbers and text out."""
