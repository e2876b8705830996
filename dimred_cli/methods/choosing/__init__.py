"""How a request such as `--k auto` becomes a number."""
