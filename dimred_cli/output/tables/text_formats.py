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


def _delimited(separator: str) -> TextFormat:
    unsafe = f'["\r\n{separator}]'
    return TextFormat(
        escape=partial(_quoted_cell, unsafe),
        unsafe=unsafe,
        header=partial(_delimited_header, separator),
        separator=separator,
    )


def _quoted_cell(unsafe: str, text: str) -> str:
    if re.search(unsafe, text):
        return '"' + text.replace('"', '""') + '"'
    return text


def _delimited_header(separator: str, names: Sequence[str]) -> str:
    return separator.join(names) + "\n"


def _for_spreadsheet(separator: str) -> TextFormat:
    ordinary = _delimited(separator)
    return TextFormat(
        escape=partial(_inert_cell, ordinary.unsafe),
        unsafe=f"{ordinary.unsafe}|{_FORMULA_START}",
        header=partial(_marked_header, separator),
        separator=separator,
    )


def _inert_cell(unsafe: str, text: str) -> str:
    """Quotes do not stop a formula from running, but an apostrophe does."""
    would_run = re.match(_FORMULA_START, text) and not _SIGNED_NUMBER.fullmatch(text)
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


SPREADSHEET_FORMATS = {"csv": _for_spreadsheet(","), "tsv": _for_spreadsheet("\t")}

TEXT_FORMATS = {
    "csv": _delimited(","),
    "tsv": _delimited("\t"),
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
