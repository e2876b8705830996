"""--transpose: a table with variables in its rows, held and turned."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrow import as_text, strings, to_arrow
from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_COLUMNS
from dimred_cli.core.notices import Notice
from dimred_cli.core.options import InputOptions
from dimred_cli.core.words import named, quoted
from dimred_cli.engine.ordered import Engine
from dimred_cli.sources.base import Column, Place, Raw, Request, Source
from dimred_cli.sources.blocks import without_na
from dimred_cli.sources.cells.numbers import TOTAL_LABEL
from dimred_cli.sources.scanning import scan
from dimred_cli.sources.typed.tables import TableSource
from dimred_cli.system.resources import require_memory

# What gene counters write beside the counts.
_ANNOTATION = re.compile(
    r"(gene[ _.]?)?(length|width|start|end|chr|chrom|chromosome|entrez(gene)?([ .]?id)?|geneid)", re.I
)


def _is_annotation(column: Column) -> bool:
    """A column with some numbers is a sample, whose other cells must then be explained."""
    numeric = column.kind in ("number", "unknown") or column.share_of_numbers >= 0.2
    return not numeric or bool(column.aside or _ANNOTATION.fullmatch(column.name))


class TransposedSource(TableSource):
    """Cells stay text until they are asked for, so a row of class labels works as well as a row of numbers."""

    def __init__(self, inner: Source, options: InputOptions) -> None:
        heading, *others = inner.columns
        asked = {item.strip() for selection in getattr(options, "exclude", ()) for item in selection.split(",")}
        annotations = [column.name for column in others if column.name in asked or _is_annotation(column)]
        self._samples = samples = [column.name for column in others if column.name not in set(annotations)]
        if not samples:
            raise DataError(
                f"{inner.name} has no numeric column after its first, so --transpose finds no observations."
            )
        inner.expect_replay()
        self._places: list[tuple[int, Place]] = []
        blocks, rows = [], 0
        request = Request(texts=(heading.name, *samples))
        for texts, place in scan(
            inner, request, lambda block: (block.texts, block.place), Engine(options.threads), "Reading"
        ):
            self._places.append((rows, place))
            blocks.append([as_text(text) for text in texts.values()])
            rows += len(blocks[-1][0])
            if rows > MAX_COLUMNS:
                raise DataError(
                    f"{inner.name} has over {MAX_COLUMNS:,} rows, the limit on variables. Is --transpose meant?"
                )
            require_memory(6 * rows * len(samples), "--transpose", "Save the table with observations in rows.")
        if not rows:
            raise DataError(f"{inner.name} has no rows.")

        names = [(name or "").strip() for block in blocks for name in block[0].to_pylist()]
        self._rows_by_name: dict[str, int] = {}
        for row, name in enumerate(names):
            if (earlier := self._rows_by_name.setdefault(name, row)) != row:
                raise DataError(
                    f"{self._original_place(earlier)} and {self._original_place(row)} are both named "
                    f"{quoted(name)}. Under --transpose each row is a variable: rename or combine them."
                )
        cells = pa.concat_arrays(
            [block[at].cast(pa.large_string()) for at in range(1, len(samples) + 1) for block in blocks]
        )
        turned = cells.take(to_arrow(np.arange(len(cells)).reshape(len(samples), rows).T.ravel()))
        columns = [turned.slice(row * len(samples), len(samples)) for row in range(rows)]
        identifier = "sample_id" if "id" in self._rows_by_name else "id"
        table = pa.Table.from_arrays([strings(samples), *columns], [identifier, *names])
        style = inner.style
        as_read = replace(options, skip_footer=0, decimal=options.decimal or style.decimal)
        super().__init__(table, inner.name, as_read)
        self.style = replace(self.style, presumed=style.presumed, guessed=style.guessed)
        self.notes = [*dict.fromkeys([*inner.notes, *self.notes]), "transposed, so that each row is a variable"]
        if annotations:
            self.notes.append(f"{named(annotations, 5)} not taken as observations")
        self.notices, self.dropped = list(inner.notices), annotations
        for name in filter(re.compile(TOTAL_LABEL, re.IGNORECASE).fullmatch, names):
            if name not in asked:
                message = (
                    f"{inner.name} has a row {quoted(name)}, which became a variable. Leave it out with --exclude."
                )
                self.notices.append(Notice("summary-row", message))

    def _original_place(self, row: int) -> str:
        first, place = next(entry for entry in reversed(self._places) if entry[0] <= row)
        return place(row - first, None)

    def _cell_place(self, first: int, row: int, column: str | None) -> str:
        return f"{self.name}, sample {quoted(self._samples[first + row])}"

    def _place(self, first: int) -> Place:
        return partial(self._cell_place, first)

    def _raw(self, table: pa.Table, first: int, request: Request) -> Raw:
        labels = {name: without_na(as_text(table[name].combine_chunks())) for name in request.labels}
        return replace(super()._raw(table, first, request), labels=labels)
