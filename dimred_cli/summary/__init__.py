"""Step 1, summarise: read the rows into a small `Summary` that merges. Nothing here knows which command runs."""
