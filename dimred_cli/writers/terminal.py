"""Text as a terminal shows it: colour, widths (a Korean letter takes two columns), wrapping and the progress bar.

Rich is slow to import, so it is loaded only for text that is not ASCII or does not fit, and for a long run.
"""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, NamedTuple, TextIO

from dimred_cli.runtime.streams import shows_colour

if TYPE_CHECKING:
    from rich.progress import Progress

# The width of a report in a file, and the least that a report needs.
_WIDTH = 80
_MIN_WIDTH = 40
_ELLIPSIS = "..."
_PROGRESS_DELAY_SECONDS = 0.7


class TerminalStyle(NamedTuple):
    """Whether a destination of text can show colour and characters beyond ASCII, and how many columns it has."""

    colour: bool = False
    unicode: bool = True
    width: int = _WIDTH

    @classmethod
    def of(cls, stream: TextIO) -> "TerminalStyle":
        """Return the style that suits this stream and the NO_COLOR, TERM and COLUMNS variables."""
        colour_refused = bool(os.environ.get("NO_COLOR")) or os.environ.get("TERM") == "dumb"
        colour = not colour_refused and shows_colour(stream)
        width = max(_MIN_WIDTH, shutil.get_terminal_size((_WIDTH, 0)).columns)
        return cls(colour, stream.encoding.lower().startswith("utf"), width)

    def bold(self, text: str) -> str:
        """Return the text in bold, or unchanged where there is no colour."""
        return self._with_ansi_code(text, "1")

    def accent(self, text: str) -> str:
        """Return the text in cyan, or unchanged where there is no colour."""
        return self._with_ansi_code(text, "36")

    def glyph(self, preferred: str, ascii_fallback: str) -> str:
        """Return the preferred character where Unicode can be shown, and the fallback elsewhere."""
        return preferred if self.unicode else ascii_fallback

    def _with_ansi_code(self, text: str, code: str) -> str:
        """Return the text in the style of an ANSI code, or unchanged if colour is off."""
        if self.colour and text.strip():
            return f"\x1b[{code}m{text}\x1b[0m"
        return text


# This is the style of a file, and of the text that the Python API returns.
NO_COLOUR = TerminalStyle()


def width_of(text: str) -> int:
    """Return the number of terminal columns that the text takes."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def shorten(text: str, width: int) -> str:
    """Return the text with its middle cut out if it is too wide. Long names often differ only at the end."""
    if width_of(text) <= width:
        return text
    reversed_tail = _chop(text[::-1], width // 3)[0]
    tail = reversed_tail[::-1]
    head = _chop(text, width - width_of(tail) - len(_ELLIPSIS))[0]
    return head + _ELLIPSIS + tail


def truncate(text: str, width: int) -> str:
    """Return the text with its end cut off if it is too wide."""
    if width_of(text) <= width:
        return text
    return _chop(text, width - len(_ELLIPSIS))[0].rstrip() + _ELLIPSIS


def pad(text: str, width: int, right: bool) -> str:
    """Return the text filled with spaces to this width, and aligned to the right or else to the left."""
    spaces = " " * (width - width_of(text))
    return spaces + text if right else text + spaces


def wrap(text: str, width: int) -> list[str]:
    """Return the text as lines of at most this width. A word is broken only if it is wider than a line."""
    words = [part for word in text.split(" ") for part in _chop(word, width)]
    lines = [""]
    for word in words:
        if not lines[-1]:
            lines[-1] = word
        elif width_of(lines[-1]) + 1 + width_of(word) <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


@contextmanager
def progress_bar(label: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a progress bar on standard error by an amount. The total is None if unknown.

    The bar appears only once the work has proved long.
    """
    start = time.monotonic()
    done = 0.0
    bar: Progress | None = None

    def advance(amount: float) -> None:
        nonlocal done, bar
        done += amount
        if bar is None and time.monotonic() - start > _PROGRESS_DELAY_SECONDS:
            bar = stack.enter_context(_new_bar(size_known=total is not None))
            bar.add_task(label, total=total)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as stack:
        yield advance


def _chop(text: str, width: int) -> list[str]:
    """Return the text cut into parts of at most this width."""
    if width_of(text) <= width:
        return [text]
    from rich.cells import chop_cells

    return chop_cells(text, width)


def _new_bar(size_known: bool) -> "Progress":
    """Return a bar that shows a percentage if the size is known, and otherwise the bytes read and the time taken."""
    from rich.console import Console
    from rich.progress import FileSizeColumn, Progress, TimeElapsedColumn

    columns = Progress.get_default_columns()
    if not size_known:
        label_and_bar = columns[:2]
        columns = (*label_and_bar, FileSizeColumn(), TimeElapsedColumn())
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
