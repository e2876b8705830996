"""The passes that fill a `Summary`, and the checks of the input on the way."""
