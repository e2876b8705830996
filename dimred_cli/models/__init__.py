"""Step 4, score: a fitted `Model`, its file, and rows streamed through it."""
