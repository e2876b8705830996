"""Delimited text as records with their line numbers: the exact, slow view behind detection and error messages."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dimred_cli.core.limits import MAX_LINE_BYTES

csv.field_size_limit(max(csv.field_size_limit(), 8 * MAX_LINE_BYTES))

# Runs of spaces are rewritten as this, so that one parser serves every delimiter.
_UNIT_SEPARATOR = "\x1f"
_END = "\0end"
_QUOTED = rb'"(?:[^"]++|"")*+(?:"|\Z)'
_SPACED = re.compile(rb"(?<![^ \t\r\n])(" + _QUOTED + rb")|((?<![^\r\n])[ \t]++|[ \t]++(?![^\r\n]))|[ \t]++")
# "#1", "#ff0000" and "#N/A" are values.
is_comment = re.compile(r'\s*"?#(?![0-9]|[0-9A-Fa-f]{6}\b|N/A|[A-Z/0]+[!?])').match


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
        return _UNIT_SEPARATOR if self.delimiter == " " else self.delimiter

    def tidied(self, data: bytes) -> bytes:
        """The same lines, in a form that any CSV parser reads."""
        separator = self.separator.encode()
        if self.delimiter == " ":
            if b'"' not in data:
                return b"".join(separator.join(line.split()) + b"\n" for line in data.splitlines())
            return _SPACED.sub(lambda found: found[1] or (b"" if found[2] else separator), data)
        if self.padded and b' "' in data:
            return re.sub(rb"(?<![^" + re.escape(separator) + rb"\r\n]) *+(" + _QUOTED + rb") *+", rb"\1", data)
        return data

    def lines(self, tidy: bytes) -> list[str]:
        return [line.decode() for line in tidy.splitlines(keepends=True)]

    def records(self, lines: Sequence[str]) -> Iterator[Record]:
        """Every record, blank ones included."""
        reader = csv.reader((line for part in (lines, [_END]) for line in part), delimiter=self.separator)
        start = 0
        for fields in reader:
            if start < len(lines):
                yield Record(start, min(reader.line_num, len(lines)), fields, reader.line_num > len(lines))
            start = reader.line_num

    def is_well_quoted(self, lines: Sequence[str]) -> bool:
        try:
            list(csv.reader(lines, delimiter=self.separator, strict=True))
        except csv.Error:
            return False
        return True


def invalid_line(data: bytes) -> int | None:
    """How many lines precede the first bytes that are not UTF-8, if there are any."""
    try:
        data.isascii() or data.decode()
    except UnicodeDecodeError as error:
        return len((data[: error.start] + b"?").splitlines()) - 1
    return None
