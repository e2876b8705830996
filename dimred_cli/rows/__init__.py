"""From a block as it was read to the rows that the arithmetic takes. Summarising and scoring share it."""
