"""The rules for the number of factors."""
