"""A progress bar on standard error, shown only once the work has proved long."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, TextIO

from dimred_cli.runtime.replacement import shows_colour

# PART: Text as a terminal shows it: in colour or not, and with a Korean letter two columns wide.


WIDTH = 80
_ELLIPSIS = "..."


@dataclass(frozen=True)
class TerminalStyle:
    """What a destination can show."""

    colour: bool = False
    unicode: bool = True

    @classmethod
    def of(cls, stream: TextIO) -> "TerminalStyle":
        colour_refused = bool(os.environ.get("NO_COLOR")) or os.environ.get("TERM") == "dumb"
        colour = not colour_refused and shows_colour(stream)
        return cls(colour, unicode=stream.encoding.lower().startswith("utf"))

    def bold(self, text: str) -> str:
        return self._painted(text, "1")

    def accent(self, text: str) -> str:
        return self._painted(text, "36")

    def sign(self, drawn: str, plain: str) -> str:
        """The drawn sign where Unicode can be shown, and its ASCII stand-in elsewhere."""
        return drawn if self.unicode else plain

    def _painted(self, text: str, code: str) -> str:
        if self.colour and text.strip():
            return f"\x1b[{code}m{text}\x1b[0m"
        return text


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def shortened(text: str, width: int) -> str:
    """The text with its middle cut out, if it is too wide. The end stays, since long names often differ only there."""
    if width_of(text) <= width:
        return text
    reversed_tail = _chopped(text[::-1], width // 3)[0]
    tail = reversed_tail[::-1]
    head = _chopped(text, width - width_of(tail) - len(_ELLIPSIS))[0]
    return head + _ELLIPSIS + tail


def clipped(text: str, width: int) -> str:
    """The text with its end cut off, if it is too wide."""
    if width_of(text) <= width:
        return text
    return _chopped(text, width - len(_ELLIPSIS))[0].rstrip() + _ELLIPSIS


def aligned(text: str, width: int, right: bool) -> str:
    gap = " " * (width - width_of(text))
    return gap + text if right else text + gap


def wrapped(text: str, width: int) -> list[str]:
    """Lines of at most this width. They break at spaces, and inside a word only if it is wider than a line."""
    words = []
    for word in text.split(" "):
        words += _chopped(word, width)
    lines = [""]
    for word in words:
        if not lines[-1]:
            lines[-1] = word
        elif width_of(lines[-1]) + 1 + width_of(word) <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines


def _chopped(word: str, width: int) -> list[str]:
    if width_of(word) <= width:
        return [word]
    from rich.cells import chop_cells

    return chop_cells(word, width)


# PART: A progress bar on standard error, shown only once the work has proved long.


if TYPE_CHECKING:
    from rich.progress import Progress

_PATIENCE_SECONDS = 0.7


@contextmanager
def progress_bar(label: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances the bar by an amount. The total is None if it is unknown."""
    start = time.monotonic()
    done = 0.0
    bar: Progress | None = None

    def advance(amount: float) -> None:
        nonlocal done, bar
        done += amount
        if bar is None and time.monotonic() - start > _PATIENCE_SECONDS:
            bar = stack.enter_context(_new_bar(size_known=total is not None))
            bar.add_task(label, total=total)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as stack:
        yield advance


def _new_bar(size_known: bool) -> "Progress":
    from rich.console import Console
    from rich.progress import FileSizeColumn, Progress, TimeElapsedColumn

    columns = Progress.get_default_columns()
    if not size_known:
        label_and_bar = columns[:2]
        columns = (*label_and_bar, FileSizeColumn(), TimeElapsedColumn())
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
