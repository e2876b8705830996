"""Errors, options and the value types that every other layer may import."""

VERSION = "1.2.0"
