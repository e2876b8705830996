"""What a cell holds, in any format: how numbers are written, and which columns are numeric."""
