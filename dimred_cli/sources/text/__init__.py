"""Delimited text. Its layout is decided once, from the first lines, and its pieces are then parsed."""
