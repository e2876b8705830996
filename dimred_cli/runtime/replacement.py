"""An alias of `streams`. Delete this file once its importers name that module."""

from dimred_cli.runtime.streams import shows_colour, temporary_folder

__all__ = ["shows_colour", "temporary_folder"]
