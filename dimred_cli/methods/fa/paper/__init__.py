"""What a factor analysis adds to a document."""
