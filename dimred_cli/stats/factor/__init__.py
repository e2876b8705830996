"""Extracting, rotating, scoring and judging common factors."""
