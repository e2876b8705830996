"""Correlations other than Pearson's."""
