"""The optional compiled part: text to doubles and back. Without it, Arrow gives the same results more slowly."""
