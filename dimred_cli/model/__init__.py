"""Fitted models: their file, and scoring rows with them."""
