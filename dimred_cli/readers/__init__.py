"""The readers, which present every input format as a `Source`: its metadata, and its rows in chunks.

`opening.open_source` chooses a reader, `scan.scan` makes a pass over the chunks, and `batches.to_batch` converts their
rows to numbers.
"""
