"""Delimited text as records with their line numbers: the exact, slow view behind detection and error messages."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from dimred_cli.core.limits import MAX_LINE_BYTES
from dimred_cli.readers.numbers import is_number_like

csv.field_size_limit(max(csv.field_size_limit(), 8 * MAX_LINE_BYTES))

# Runs of spaces are rewritten as this, so that one parser serves every delimiter.
_UNIT_SEPARATOR = "\x1f"
# This line is added after the last. A record that swallows it has a quote still open.
_END = "\0end"
_QUOTED = rb'"(?:[^"]++|"")*+(?:"|\Z)'
_FIELD_IN_QUOTES = rb"(?<![^ \t\r\n])(?P<quoted>" + _QUOTED + rb")"
_MARGIN = rb"(?P<margin>(?<![^\r\n])[ \t]++|[ \t]++(?![^\r\n]))"
_SPACED = _FIELD_IN_QUOTES + rb"|" + _MARGIN + rb"|[ \t]++"
# "#1", "#ff0000" and "#N/A" are values.
_COMMENT = re.compile(r'\s*"?#(?![0-9]|[0-9A-Fa-f]{6}\b|N/A|[A-Z/0]+[!?])')


def is_comment(text: str) -> bool:
    return _COMMENT.match(text) is not None


def is_remark(fields: Sequence[str]) -> bool:
    """Whether a line is a comment, and not a row whose name begins with #. Prose may hold a number, but seldom two."""
    first = fields[0].strip()
    if not is_comment(first):
        return False
    if not first.strip("#"):
        return True
    is_prose = first.lstrip("#")[0].isspace()
    return sum(is_number_like(field.strip()) for field in fields[1:]) < (2 if is_prose else 1)


def is_filled(line: bytes | bytearray) -> bool:
    """Whether --skip-footer counts it."""
    return bool(line.strip(b' \t\r\n,;|"\x1f'))


def count_filled_lines(data: bytes) -> int:
    return sum(map(is_filled, data.splitlines()))


def count_lines(data: bytes, newline: bytes) -> int:
    """Return how many line ends there are. NumPy counts them much faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == newline[0]))


def lines_of(data: bytes) -> list[str]:
    """Return the lines with their ends. They are split as bytes, since Unicode has more kinds of line end."""
    return [line.decode() for line in data.splitlines(keepends=True)]


@dataclass(frozen=True)
class Record:
    # Its lines are lines[start:stop].
    start: int
    stop: int
    fields: list[str]
    # Whether the text ended inside one of its quoted fields.
    unclosed: bool = False

    @property
    def blank(self) -> bool:
        return not any(field.strip() for field in self.fields)

    @property
    def filled_width(self) -> int:
        """Return how many fields it has, up to the last that is not blank."""
        width = len(self.fields)
        while width and not self.fields[width - 1].strip():
            width -= 1
        return width


@dataclass(frozen=True)
class Dialect:
    # A space stands for any run of spaces and tabs.
    delimiter: str
    # Fields have spaces around them, as in "a, b".
    padded: bool = False

    @property
    def separator(self) -> str:
        """Return what divides the fields of tidied text."""
        return _UNIT_SEPARATOR if self.delimiter == " " else self.delimiter

    def tidied(self, data: bytes) -> bytes:
        """Return the same lines, in a form that any CSV parser reads."""
        if self.delimiter == " ":
            return _without_runs_of_spaces(data)
        if self.padded and b' "' in data:
            field_start = rb"(?<![^" + re.escape(self.separator.encode()) + rb"\r\n])"
            return re.sub(field_start + rb" *+(" + _QUOTED + rb") *+", rb"\1", data)
        return data

    def records(self, lines: Sequence[str]) -> Iterator[Record]:
        """Yield every record of these tidied lines, blank ones included."""
        reader = csv.reader(chain(lines, [_END]), delimiter=self.separator)
        start = 0
        for fields in reader:
            if start < len(lines):
                stop = min(reader.line_num, len(lines))
                yield Record(start, stop, fields, unclosed=reader.line_num > len(lines))
            start = reader.line_num

    def is_well_quoted(self, lines: Sequence[str]) -> bool:
        try:
            list(csv.reader(lines, delimiter=self.separator, strict=True))
        except csv.Error:
            return False
        return True


def _without_runs_of_spaces(data: bytes) -> bytes:
    separator = _UNIT_SEPARATOR.encode()
    if b'"' not in data:
        return b"".join(separator.join(line.split()) + b"\n" for line in data.splitlines())

    def replacement(found: re.Match[bytes]) -> bytes:
        if found["quoted"]:
            return found["quoted"]
        return b"" if found["margin"] else separator

    return re.sub(_SPACED, replacement, data)
