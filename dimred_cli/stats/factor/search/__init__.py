"""The searches for the uniquenesses, and what they minimise."""
