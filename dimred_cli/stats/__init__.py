"""The mathematics: pure functions from arrays to immutable results.

Importing a module here loads only NumPy, so SciPy is imported where it is used. An error names no command-line
flag, since only the caller knows the options.
"""
