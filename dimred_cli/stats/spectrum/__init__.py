"""Eigenvalues and principal axes, and what is judged from them."""
