"""Fisher's axes, their tests, and classification."""
