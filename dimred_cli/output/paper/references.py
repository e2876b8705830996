"""The reference list, which holds just the works that a text cites."""

import re

from dimred_cli.core.results.document import Span, Text
from dimred_cli.output.paper.works import WORKS

_ENTRY = re.compile(r"(?P<author>[^,]+),.*?\((?P<year>[0-9]{4})\)")
# This may lie between a first author and the year: other authors, a bracket, and the years of other works.
_BETWEEN = r"[^()0-9;]{0,45}\(?(?:[0-9]{4}, )*"


def references_for(text: str) -> list[Text]:
    """A citation is known by its first author and its year, as in "Horn (1965)" or "(Kaiser & Rice, 1974)"."""
    return [_spans(entry) for entry in WORKS if _is_cited(entry, text)]


def _is_cited(entry: str, text: str) -> bool:
    work = _ENTRY.match(entry)
    assert work
    return re.search(rf"\b{re.escape(work['author'])}\b{_BETWEEN}{work['year']}\b", text) is not None


def _spans(entry: str) -> Text:
    return [Span(piece, italic=at % 2 == 1) for at, piece in enumerate(entry.split("*"))]
