"""Formats whose columns have types, and those that a library reads whole."""
