"""The commands. Each has a file that reads from top to bottom; `catalogue.py` lists them, and `run.py` starts them."""
