"""How a text file is laid out, judged from its first records: the delimiter, titles, the header and rows below it."""
