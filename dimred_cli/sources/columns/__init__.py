"""Columns in any format: their names, wording and signs, and how they are selected."""
