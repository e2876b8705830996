"""Rows below the header that describe the columns, with units or with a survey's questions."""

import re
from itertools import takewhile

from dimred_cli.sources.text.headers import MOST_COLUMNS, HeaderFinder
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
_WORDING = r"(?s)\{.*|(?:\S+\s+){2}\S.*"


def units_rows(finder: HeaderFinder, rows: list[Record]) -> list[Record]:
    """Return the first rows, as far as they describe the columns. The last row is always taken for data."""
    candidates = rows[:-1][:MOST_UNITS_ROWS]
    return list(takewhile(lambda row: _describes_columns(finder, row), candidates))


def _describes_columns(finder: HeaderFinder, row: Record) -> bool:
    """A first observation can be all placeholders, so words in the numeric columns are not enough."""
    numbers, texts = finder.numeric_cells(row)
    if numbers or not texts or len(row.fields) != finder.width:
        return False
    others = [field.strip() for at, field in enumerate(row.fields[:MOST_COLUMNS]) if at not in finder.numeric]
    if _count(_UNITS_HEADING, others) or 2 * _count(_UNIT, texts) > len(texts):
        return True
    if _count(_PLACEHOLDER, texts):
        return False
    distinct = len(set(texts))
    if distinct < 2:
        return False
    unlabelled = bool(others) and not any(others)
    each_its_own = distinct == len(finder.numeric)
    return unlabelled or (each_its_own and (len(texts) > 2 or _count(_WORDING, texts) > 0))


def _count(pattern: str, texts: list[str]) -> int:
    return sum(1 for text in texts if re.fullmatch(pattern, text))
