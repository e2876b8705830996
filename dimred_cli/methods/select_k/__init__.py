"""Every rule for the number of dimensions, side by side."""
