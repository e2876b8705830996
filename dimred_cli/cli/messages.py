"""Warnings and errors, on standard error."""

import sys
from contextlib import suppress

from dimred_cli.core.words import printable


def say(*lines: str) -> None:
    # With standard error closed there is nobody to tell.
    with suppress(OSError):
        print("\n".join(map(printable, lines)), file=sys.stderr, flush=True)
