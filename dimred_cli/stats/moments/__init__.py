"""Counts, means and scatter matrices that merge."""
