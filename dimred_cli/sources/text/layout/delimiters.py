"""Choosing what divides the fields of a text file."""

import re

from dimred_cli.core.words import quoted
from dimred_cli.sources.cells.numbers import is_number_like
from dimred_cli.sources.text.layout.headers import usual_width
from dimred_cli.sources.text.layout.sample import first_records
from dimred_cli.sources.text.records import Dialect

# These are in order of precedence.
_DELIMITERS = {"\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars", " ": "spaces"}


def delimiter_in_words(delimiter: str) -> str:
    return _DELIMITERS.get(delimiter, quoted(delimiter))


def choose_dialect(text: bytes, delimiter: str | None) -> Dialect:
    """Return the dialect of the text, whose delimiter may be known already."""
    delimiter = delimiter or likeliest_delimiter(text)
    return Dialect(delimiter, padded=delimiter != " " and _is_padded(text, delimiter.encode()))


def likeliest_delimiter(text: bytes) -> str:
    """Return the delimiter that cuts the lines evenly and leaves the most numbers."""
    lines = [line.strip().decode() for line in text.splitlines()[:100] if line.strip()]
    if _is_one_column(lines):
        return _delimiter_of_one_column(lines)
    scores = {",": 0.0}
    is_settled = False
    for delimiter in _DELIMITERS:
        if delimiter.encode() not in text:
            continue
        if delimiter == " " and is_settled:
            # Answers such as "3. yes" would pass for numbers once they were cut at their spaces.
            continue
        weight = _weight_of_spaces(text, lines) if delimiter == " " else 1
        if weight < 1 and max(scores.values()) >= weight:
            # Spaces cannot win, and trying them is slow.
            continue
        if score := _score(text, delimiter, weight):
            scores[delimiter] = score
            is_settled = is_settled or _cuts_better_than_spaces(text, delimiter)
    best = max(scores.values())
    return next(delimiter for delimiter in _DELIMITERS if scores.get(delimiter) == best)


def _cuts_better_than_spaces(text: bytes, delimiter: str) -> bool:
    """Return whether the delimiter cuts a header and its rows alike, and spaces do not cut them into numbers."""
    if b" " not in text:
        return False
    records = first_records(Dialect(delimiter), text)
    width = usual_width(records)
    even = [record for record in records if len(record.fields) == width]
    has_header = not any(is_number_like(field.strip()) for field in even[0].fields)
    # A title or a footnote may be among the lines.
    return has_header and len(records) - len(even) <= len(even) / 4 and _score(text, " ", 1) < 0.5


def _is_one_column(lines: list[str]) -> bool:
    heading, *cells = lines
    return "," not in heading and all(map(is_number_like, cells)) and not is_number_like(heading)


def _delimiter_of_one_column(lines: list[str]) -> str:
    """Any comma below the heading is a decimal mark, so the delimiter must be something else."""
    heading, *cells = lines
    if cells or "\t" in heading:
        return "\t"
    return ";" if ";" in heading else ","


def _weight_of_spaces(text: bytes, lines: list[str]) -> float:
    """Spaces also occur inside fields, so they need stronger evidence, unless nothing else divides the header."""
    nothing_else = "," not in lines[0] and not re.search(rb"[\t;|]", text)
    fits_the_rows = len(lines[0].split()) == len(lines[-1].split())
    return 0.95 if nothing_else and fits_the_rows else 0.5


def _score(text: bytes, delimiter: str, weight: float) -> float:
    """Return the weighted share of numbers among the cells, times the share of rows with the usual width."""
    records = first_records(Dialect(delimiter), text)
    if not records:
        return 0
    width = usual_width(records)
    if width < 2:
        return 0
    even = [record for record in records if len(record.fields) == width]
    cells = [field.strip() for record in even[-20:] for field in record.fields[:200] if field.strip()]
    share_of_numbers = sum(map(is_number_like, cells)) / max(len(cells), 1)
    # The small addition lets evenness decide where there are no numbers.
    return weight * (share_of_numbers + 0.01) * len(even) / len(records)


def _is_padded(text: bytes, delimiter: bytes) -> bool:
    """Whether a space follows a delimiter, outside quotes, in the fullest of the first lines."""
    unquoted = [re.sub(rb'"[^"]*"', b"", line) for line in text.splitlines()[:20]]
    fullest = max(unquoted, key=lambda line: line.count(delimiter))
    return delimiter + b" " in fullest
