"""Text measured as a terminal shows it, where a Korean letter takes two columns."""

import os
from dataclasses import dataclass
from typing import TextIO

WIDTH = 80


@dataclass(frozen=True)
class Look:
    colour: bool = False
    unicode: bool = True

    @classmethod
    def of(cls, stream: TextIO) -> "Look":
        colour = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        return cls(colour, stream.encoding.lower().startswith("utf"))

    def bold(self, text: str) -> str:
        return self._painted(text, "1")

    def accent(self, text: str) -> str:
        return self._painted(text, "36")

    def _painted(self, text: str, code: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self.colour and text.strip() else text

    def sign(self, drawn: str, plain: str) -> str:
        return drawn if self.unicode else plain


def width_of(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _chopped(word: str, width: int) -> list[str]:
    if width_of(word) <= width:
        return [word]
    from rich.cells import chop_cells

    return chop_cells(word, width)


def shortened(text: str, width: int) -> str:
    """The end stays too, since long names often differ only there."""
    if width_of(text) <= width:
        return text
    tail = _chopped(text[::-1], width // 3)[0][::-1]
    return f"{_chopped(text, width - width_of(tail) - 3)[0]}...{tail}"


def aligned(text: str, width: int, right: bool) -> str:
    gap = " " * (width - width_of(text))
    return gap + text if right else text + gap


def wrapped(text: str, width: int) -> list[str]:
    lines = [""]
    for word in (part for whole in text.split(" ") for part in _chopped(whole, width)):
        if lines[-1] and width_of(lines[-1]) + 1 + width_of(word) > width:
            lines.append("")
        lines[-1] += f" {word}" if lines[-1] else word
    return lines
