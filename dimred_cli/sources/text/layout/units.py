"""Rows below the header that describe the columns, with units or with a survey's questions."""

import re
from itertools import takewhile

from dimred_cli.sources.text.layout.headers import MOST_COLUMNS, HeaderFinder
from dimred_cli.sources.text.records import Record

MOST_UNITS_ROWS = 3

# Most files never need these patterns, so they are compiled on first use.
_SIMPLE_UNIT = (
    r"[pnuµμmcdkhMG]?(?:m|g|s|l|mol|Hz|Pa|V|A|W|J|N|K|Wh|eV|bar|cal|B|Hg|eq)|°[CF]?|[%‰$€£₩]|1|pp[mbt]|h|hrs?|mins?|sec|d"
    r"|days?|weeks?|months?|y|yrs?|years?|in|ft|lbs?|oz|t|ha|rpm|bpm|mmHg|I?U|a\.?u\.?|deg|points?|score|count"
    r"|EUR|USD|KRW|GBP|JPY|CHF|[천만억]?(?:명|원|개|건)|백만원|세|점|년|회|분|초|일"
)
# Anything in brackets, or up to four units with their powers, such as kg/m².
_UNIT = rf"(?i)[(\[].*[)\]]|(?:{_SIMPLE_UNIT})(?:\^?-?[23²³]|-1)?(?:[/·* ](?:{_SIMPLE_UNIT})(?:\^?-?[123²³])?){{0,3}}"
_UNITS_HEADING = r"(?i)\W*(?:units?|einheit|unité|단위|単位|单位)\W*"
_PLACEHOLDER = r"(?i)\W+|[<>~#].*|n\.?[/ ]?[dat]\.?|b\.?d\.?l\.?|b?lo[dq]|missing|unknown|trace|error"
# A survey export repeats each question in full, and then as JSON.
_WORDING = r"(?s)\{.*|.*\w.*[?？].*|(?:\S+\s+){3}\S.*"


def units_rows(finder: HeaderFinder, header: Record, rows: list[Record]) -> list[Record]:
    """Return the first rows, as far as they describe the columns. The last row is always taken for data."""
    candidates = rows[:-1][:MOST_UNITS_ROWS]
    return list(takewhile(lambda row: _describes_columns(finder, header, row), candidates))


def _describes_columns(finder: HeaderFinder, header: Record, row: Record) -> bool:
    """A first observation can be all words, such as "refused", so words in the numeric columns are not enough."""
    numbers, texts = finder.numeric_cells(row)
    if numbers or not texts or len(row.fields) != finder.width:
        return False
    others = {at: field.strip() for at, field in enumerate(row.fields[:MOST_COLUMNS]) if at not in finder.numeric}
    observations = [other.fields for other in finder.below(row) if _is_whole_observation(finder, other)]
    if _count(_UNITS_HEADING, list(others.values())):
        return True
    if _is_named_like(observations, others):
        return False
    if 2 * _count(_UNIT, texts) > len(texts) or _repeats_a_name(header, row):
        return True
    if _count(_PLACEHOLDER, texts) or len(set(texts)) < 2:
        return False
    has_names = any(all(fields[at].strip() for fields in observations) for at in others)
    lacks_its_name = has_names and not any(others.values())
    return lacks_its_name or 2 * _count(_WORDING, texts) > len(texts)


def _is_whole_observation(finder: HeaderFinder, row: Record) -> bool:
    return len(row.fields) == finder.width and finder.looks_like_data(row)


def _is_named_like(observations: list[list[str]], texts: dict[int, str]) -> bool:
    """Whether one of these texts, each with its position, differs only in its digits from an observation's."""

    def shape(text: str) -> str:
        return re.sub("[0-9]+", "0", text.strip())

    return any(shape(text) == shape(fields[at]) for at, text in texts.items() if text for fields in observations)


def _repeats_a_name(header: Record, row: Record) -> bool:
    """Whether a field says again what the header says above it, as "Start Date" does below "StartDate"."""

    def letters(text: str) -> str:
        return re.sub(r"[\W_]", "", text).casefold()

    return any(letters(name) and letters(name) == letters(field) for name, field in zip(header.fields, row.fields))


def _count(pattern: str, texts: list[str]) -> int:
    return sum(1 for text in texts if re.fullmatch(pattern, text))
