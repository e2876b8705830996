"""The punctuation and the escapes of each text format."""

import json
import re
from collections.abc import Callable, Sequence
from functools import partial

from dimred_cli.core.frozen import frozen
from dimred_cli.core.words import printable

# An underscore inside a word is no markup.
_MARKUP = r"([\\|*`\[\]<>&~$]|(?<![^\W_])_|_(?![^\W_]))"
# A spreadsheet may run a cell that begins like this, unless it is just a number.
_FORMULA_START = r"^[\t\r]|^[ \t\r\n]*[-+=@]"
# Without an operator or a call after it, a sign or an @ computes nothing, and such keys must still join.
_HARMLESS = re.compile(r"\s*(?:[-+/]+|[-+@][\w. ]*|@[\w.-]*)\s*")
_SIGNED_NUMBER = re.compile(r" *[-+]([0-9][0-9.,]*|[.,][0-9]+)([eE][-+]?[0-9]+)?%? *")
_BYTE_ORDER_MARK = "\ufeff"


@frozen
class TextFormat:
    # It makes any text safe as one cell.
    escape: Callable[[str], str]
    # Text that does not match this pattern is safe as it stands.
    unsafe: str
    # It makes the first lines from the escaped names.
    header: Callable[[Sequence[str]], str]
    separator: str
    line_start: str = ""
    line_end: str = "\n"
    null: str = ""
    # In a keyed format each cell follows its column's name.
    keyed: bool = False
    # In a format for people to read, rounded numbers keep their last zeros.
    pads_decimals: bool = False

    def prefixes(self, names: Sequence[str]) -> list[str]:
        """What comes before each cell of a line, given the escaped names."""
        prefixes = [self.line_start] + [self.separator] * (len(names) - 1)
        if self.keyed:
            return [f"{prefix}{name}:" for prefix, name in zip(prefixes, names)]
        return prefixes

    def null_among(self, column_count: int) -> str:
        """What stands for a missing value. Readers skip a line with nothing on it, which would shift the rows."""
        line_would_be_blank = column_count == 1 and not self.line_start and not self.null
        return '""' if line_would_be_blank else self.null


def _delimited(separator: str, for_spreadsheet: bool) -> TextFormat:
    needs_quotes = f'["\r\n{separator}]'
    return TextFormat(
        escape=partial(_inert_cell, needs_quotes, for_spreadsheet),
        unsafe=f"{needs_quotes}|{_FORMULA_START}",
        header=partial(_marked_header if for_spreadsheet else _delimited_header, separator),
        separator=separator,
    )


def _quoted_cell(unsafe: str, text: str) -> str:
    if re.search(unsafe, text):
        return '"' + text.replace('"', '""') + '"'
    return text


def _delimited_header(separator: str, names: Sequence[str]) -> str:
    return separator.join(names) + "\n"


def _inert_cell(unsafe: str, for_spreadsheet: bool, text: str) -> str:
    """Return the text as one cell. Quotes do not stop a formula from running, but an apostrophe does.

    A spreadsheet shows an error in place of "@name" or "-word", so only a table for one protects those too.
    """
    would_run = re.match(_FORMULA_START, text) and not _SIGNED_NUMBER.fullmatch(text)
    if not for_spreadsheet:
        would_run = would_run and text.lstrip().startswith(("=", "+", "-", "@")) and not _HARMLESS.fullmatch(text)
    return _quoted_cell(unsafe, f"'{text}" if would_run else text)


def _marked_header(separator: str, names: Sequence[str]) -> str:
    """Without the mark, Excel reads the file in the computer's code page."""
    return _BYTE_ORDER_MARK + _delimited_header(separator, names)


def _markdown_cell(text: str) -> str:
    return re.sub(_MARKUP, r"\\\1", printable(text))


def _markdown_header(names: Sequence[str]) -> str:
    rules = ["---"] * len(names)
    return f"| {' | '.join(names)} |\n| {' | '.join(rules)} |\n"


def _no_header(names: Sequence[str]) -> str:
    return ""


SPREADSHEET_FORMATS = {"csv": _delimited(",", for_spreadsheet=True), "tsv": _delimited("\t", for_spreadsheet=True)}

TEXT_FORMATS = {
    "csv": _delimited(",", for_spreadsheet=False),
    "tsv": _delimited("\t", for_spreadsheet=False),
    "jsonl": TextFormat(
        escape=partial(json.dumps, ensure_ascii=False),
        # The empty pattern matches any text, since all of it needs quotes.
        unsafe="",
        header=_no_header,
        separator=",",
        line_start="{",
        line_end="}\n",
        null="null",
        keyed=True,
    ),
    "markdown": TextFormat(
        escape=_markdown_cell,
        unsafe=r"[^0-9A-Za-z .-]",
        header=_markdown_header,
        separator=" | ",
        line_start="| ",
        line_end=" |\n",
        pads_decimals=True,
    ),
}
