"""One streamed read that serves every row table, and the counts and the sample that reports need."""
