"""Every input format as a `Source`: its metadata, and its rows in chunks."""
