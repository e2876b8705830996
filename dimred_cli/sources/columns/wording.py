"""What the variables mean, from a skipped row of question texts."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from dimred_cli.sources.base import Column
from dimred_cli.sources.cells.numbers import NumberStyle

_SHORTEST_PHRASE = 5


def with_questions(
    columns: Sequence[Column], names: Sequence[str], skipped: Iterable[Sequence[str]], style: NumberStyle
) -> tuple[Column, ...]:
    """Return the columns, worded by the first skipped row that holds question texts. `names` head that row's cells."""
    variables = [at for at, column in enumerate(columns) if column.kind == "number" and not column.aside]

    def is_data(row: Sequence[str]) -> bool:
        return 2 * sum(style.is_value(row[at].strip()) for at in variables) > len(variables)

    # A skipped row of data may be private, and wording reaches reports and summaries.
    row = next((row for row in skipped if _holds_questions(row) and not is_data(row)), ())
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
