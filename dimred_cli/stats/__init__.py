"""The mathematics: pure functions from arrays to immutable results.

Importing a module here loads only NumPy, so SciPy is imported where it is used. An error states only the fact, and
names no command-line flag: the caller knows the options, and adds the remedy.
"""
