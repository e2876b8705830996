"""Estimates that a quarter of the rows cannot pull, however far away those lie."""
