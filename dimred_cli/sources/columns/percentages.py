"""45% is read as 0.45, so a column must have the sign in all of the files that are used together, or in none."""

from collections.abc import Collection

from dimred_cli.core.arrow import as_text
from dimred_cli.core.errors import DataError
from dimred_cli.core.words import quoted
from dimred_cli.engine.ordered import Engine
from dimred_cli.sources.base import FirstText, Request, Source
from dimred_cli.sources.scanning import scan


def require_percentages(source: Source, names: Collection[str], expected: Collection[str], elsewhere: str) -> None:
    """Refuse the first value of any of these columns that has the sign and is not `expected` to, or the reverse."""
    differing = set(expected).symmetric_difference(source.outline.style.percentages).intersection(names)
    for column in source.outline.columns:
        if column.name not in differing or column.kind not in ("number", "unknown"):
            continue
        if first := _first_value(source, column.name):
            held = "percentages" if column.name in expected else "no percent signs"
            raise DataError(
                f"{first.place}, column {quoted(column.name)}: {quoted(first.value)} is not a number like those in "
                f"{elsewhere}, where the column has {held}. Write it the same way in both, or leave it out of the "
                "fit with --exclude."
            )


def _first_value(source: Source, name: str) -> FirstText | None:
    missing = source.outline.style.missing
    # If the column proves empty, the run goes on.
    source.expect_replay()
    for block in scan(source, Request(texts=(name,)), lambda block: block, Engine(1), "Reading"):
        for row, text in enumerate(as_text(block.texts[name]).to_pylist()):
            if text and text.strip().lower() not in missing:
                return FirstText(text.strip(), block.place(row, name))
    return None
