"""Tables in each file format."""
