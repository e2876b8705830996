"""What a command can write, and the values that carry it from presenting to the output."""
