"""Figures, drawn by matplotlib or in text."""
