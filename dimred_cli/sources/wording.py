"""What the variables mean, from a skipped row of question texts or from a codebook."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from dimred_cli.core.errors import DataError
from dimred_cli.core.words import named, quoted
from dimred_cli.sources.base import Column, Outline
from dimred_cli.sources.side_tables import read_lines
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
    for line in read_lines(place.path, "--codebook", ("variable", "label"), encoding):
        variable = line.cells["variable"]
        label = " ".join(line.cells["label"].split())
        if variable and labels.setdefault(variable, label) != label:
            raise DataError(f"--codebook: {line.place} gives {quoted(variable)} a second label. Keep one.")
    return labels
