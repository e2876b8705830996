"""What `summarize` says of the summary that it saves."""
