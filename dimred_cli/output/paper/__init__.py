"""Making a document of a result, and writing it for Word."""
