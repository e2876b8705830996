"""What the variables mean, from a skipped row of question texts or from a codebook."""

import csv
import io
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.words import named, quoted, size_in_words
from dimred_cli.sources.base import Column, Outline
from dimred_cli.system.location import Location

_LARGEST_CODEBOOK = 20_000_000
_SHORTEST_PHRASE = 5
_FORM = "Save it as CSV with the header variable,label."


def with_questions(
    columns: Sequence[Column], names: Sequence[str], skipped: Iterable[Sequence[str]]
) -> tuple[Column, ...]:
    """Return the columns, worded by the first skipped row that holds question texts. `names` head that row's cells."""
    row = next((row for row in skipped if _holds_questions(row)), ())
    questions = dict(zip(names, row))
    return tuple(
        replace(column, wording=questions[column.name]) if _is_words(questions.get(column.name, "")) else column
        for column in columns
    )


def _is_words(cell: str) -> bool:
    """Survey tools also export a row of JSON."""
    return sum(map(str.isalpha, cell)) > sum(map(str.isdigit, cell)) and not cell.startswith("{")


def _holds_questions(row: Sequence[str]) -> bool:
    """Totals and codes are not words, units are short, and the names of types recur."""
    filled = [cell.strip() for cell in row if cell.strip()]
    phrases = [cell for cell in filled if _is_words(cell) and len(cell.encode(errors="replace")) >= _SHORTEST_PHRASE]
    return 2 * len(phrases) > len(filled) and 4 * len(set(phrases)) > len(phrases) and len(set(phrases)) > 1


def wording_of(outline: Outline, codebook: Location | None, encoding: str | None) -> dict[str, str]:
    """Return the wording of each column that has any. The codebook's wins, and its empty label removes the file's."""
    wording = {column.name: column.wording for column in outline.columns}
    if codebook:
        labels = _read_codebook(codebook, encoding)
        if not labels.keys() & wording.keys():
            raise DataError(
                f"--codebook: {codebook} names no column of {outline.name}. It has {named(labels, 3) or 'no rows'}, "
                f"and the data has {named(wording, 3)}. Spell the variables as the data does."
            )
        wording |= labels
    tidy = {name: " ".join(text.split()) for name, text in wording.items()}
    return {name: text for name, text in tidy.items() if text not in ("", name)}


def _read_codebook(place: Location, encoding: str | None) -> dict[str, str]:
    labels: dict[str, str] = {}
    for line, variable, label in _entries(place, _text_of(place, encoding)):
        if variable and labels.setdefault(variable, label) != label:
            raise DataError(f"--codebook: {place}, line {line} gives {quoted(variable)} a second label. Keep one.")
    return labels


def _text_of(place: Location, encoding: str | None) -> str:
    """--encoding describes the data, and the codebook is often saved another way, so UTF-8 is tried first."""
    if place.is_standard:
        raise UsageError("--codebook cannot read standard input. Give a file's path.")
    if not place.exists():
        raise DataError(f"--codebook: {place} does not exist. Check the path.")
    with place.open() as file:
        content = file.read(_LARGEST_CODEBOOK + 1)
    if len(content) > _LARGEST_CODEBOOK:
        raise DataError(f"--codebook: {place} is over {size_in_words(_LARGEST_CODEBOOK)}. Give one row a variable.")
    marked = "utf-16" if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig"
    for candidate in filter(None, (marked, encoding)):
        try:
            return content.decode(candidate)
        except UnicodeError:
            continue
    raise DataError(f"--codebook: {place} is not UTF-8 text. Save it as CSV in UTF-8, with the header variable,label.")


def _entries(place: Location, text: str) -> Iterator[tuple[int, str, str]]:
    """Yield each row's line, variable and label."""
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        header = [name.strip().casefold() for name in next(reader, [])]
        for needed in ("variable", "label"):
            if needed not in header:
                raise DataError(f"--codebook: {place} has no column {quoted(needed)}. {_FORM}")
        for row in reader:
            if any(row[len(header) :]):
                raise DataError(
                    f"--codebook: {place}, line {reader.line_num} has {len(row)} fields, and the header has "
                    f"{len(header)}. Put double quotes around a label that holds {quoted(delimiter)}."
                )
            cells = dict(zip(header, row))
            yield reader.line_num, cells.get("variable", "").strip(), cells.get("label", "")
    except csv.Error:
        raise DataError(
            f"--codebook: {place}, line {reader.line_num}: the double quotes do not pair up. "
            "Put them around the whole label, and write one inside it twice."
        ) from None
