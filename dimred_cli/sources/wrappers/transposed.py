"""--transpose: a table with variables in its rows, held and turned."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrow import as_text, strings
from dimred_cli.core.errors import DataError, NoRows
from dimred_cli.core.frozen import frozen
from dimred_cli.core.limits import MAX_COLUMNS
from dimred_cli.core.notices import Notice
from dimred_cli.core.options import InputOptions
from dimred_cli.core.words import named, quoted
from dimred_cli.engine.ordered import Engine
from dimred_cli.sources.base import Column, Numbers, Outline, Piece, Place, Raw, Request, Source
from dimred_cli.sources.blocks import Block, without_na
from dimred_cli.sources.cells.converting import certain_values
from dimred_cli.sources.cells.numbers import TOTAL_LABEL, NumberStyle, StrayPlace
from dimred_cli.sources.cells.sampling import style_from
from dimred_cli.sources.columns.selection import Selector
from dimred_cli.sources.holding import require_room_to_transpose
from dimred_cli.sources.scanning import scan
from dimred_cli.sources.typed.schemas import stored_positions, typed_outline
from dimred_cli.sources.typed.tables import InMemory
from dimred_cli.sources.wrappers.held_cells import HeldCells, Stretch

# Gene counters write these columns beside the counts.
_ANNOTATION = re.compile(
    r"(gene[ _.]?)?(length|width|start|end|chr|chrom|chromosome|entrez(gene)?([ .]?id)?|geneid)", re.IGNORECASE
)
# HTSeq and STAR write these rows among the genes, to count the reads that they could not assign.
_TALLY = re.compile(r"__\w+|N_(unmapped|multimapping|noFeature|ambiguous)")


@frozen
class TransposedSource(Source):
    """Any cell can be had as text, so a row of class labels works as well as a row of numbers."""

    cells: HeldCells
    # The name of each row, which was a column of the file.
    samples: tuple[str, ...]

    def pieces(self, request: Request) -> Iterator[Piece]:
        style = self.outline.style
        positions = stored_positions(self.outline, request)
        as_written = {self.outline.columns[0].name, *request.texts, *request.labels, *style.worded, *style.units}
        direct = {name: positions[name] - 1 for name in request.numbers if name not in as_written}
        others = {name: at for name, at in positions.items() if name not in direct}
        step = request.rows_per_piece(len(request.names))
        for first in range(0, len(self.samples), step):
            rows = range(first, min(first + step, len(self.samples)))
            numbers = self._numbers(direct, rows)
            columns = others if numbers else positions
            table = _as_table(self.cells, self.samples, list(columns.values()), rows)
            table = table.rename_columns(list(columns)) if columns else table
            place = partial(_sample_place, self.outline.name, self.samples, first)
            labels = {name: without_na(table[name].combine_chunks()) for name in request.labels}
            yield InMemory(Raw(table, place, style, labels, numbers), len(rows))

    def _numbers(self, variables: dict[str, int], rows: range) -> Numbers | None:
        """Doubtful cells are left as text, to be judged after --where has dropped its rows."""
        if not variables:
            return None
        matrix = np.empty((len(variables), len(rows)))
        for positions, cells in self.cells.by_stretch(list(variables.values()), rows):
            values = certain_values(cells, self.outline.style)
            if values is None:
                return None
            matrix[positions] = values.reshape(-1, len(rows))
        return Numbers(tuple(variables), matrix.T)


@frozen
class _Variables:
    """Consecutive rows of the file."""

    names: list[str]
    cells: Stretch
    place: Place
    notices: tuple[Notice, ...]


def transpose(inner: Source, options: InputOptions, exclude: Sequence[str]) -> Source:
    """Return the table turned. It is read here once and for all, so a pipe needs no copy."""
    original = inner.outline
    excluded = {item.strip() for selection in exclude for item in selection.split(",")}
    samples, annotations = _samples_and_annotations(original.columns[1:], options.samples, excluded)
    if not samples:
        raise DataError(
            f"{original.name} has no numeric column after its first, so --transpose finds no observations. "
            "If the values are words, choose the columns with --samples and list the words with --levels."
        )
    blocks = _read_whole(inner, samples, Engine(options.threads))
    variables = _distinct_names(blocks)
    cells = HeldCells(tuple(block.cells for block in blocks))

    style = style_from(replace(options, decimal=options.decimal or original.style.decimal))
    turned = _turned_outline(original.name, cells, samples, variables, style)
    block_notices = next((block.notices for block in blocks if block.notices), ())
    outline = replace(
        turned,
        columns=tuple(map(_unless_a_tally, turned.columns)),
        notes=_notes((*original.notes, *turned.notes), annotations),
        notices=(*original.notices, *block_notices, *_totals_notices(original.name, variables, excluded)),
        style=replace(turned.style, presumed=original.style.presumed, guessed=original.style.guessed),
        dropped=annotations,
        marks=original.marks,
    )
    return TransposedSource(outline, cells, samples)


def _samples_and_annotations(
    columns: Sequence[Column], selections: Sequence[str], excluded: set[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Whatever --samples selects is a sample, so that a faulty cell in it is an error and not a reason to skip it."""
    selected = Selector([column.name for column in columns]).many(selections, "--samples")
    samples = []
    annotations = []
    for column in columns:
        is_sample = column.name in selected if selected else not _is_annotation(column)
        if is_sample and column.name not in excluded:
            samples.append(column.name)
        else:
            annotations.append(column.name)
    return tuple(samples), tuple(annotations)


def _unless_a_tally(column: Column) -> Column:
    return replace(column, aside="the counter's own tally") if _TALLY.fullmatch(column.name) else column


def _is_annotation(column: Column) -> bool:
    """A column with some numbers is a sample, whose other cells must then be explained."""
    numeric = column.kind in ("number", "unknown") or column.share_of_numbers >= 0.2
    return not numeric or bool(column.aside or _ANNOTATION.fullmatch(column.name))


def _read_whole(inner: Source, samples: tuple[str, ...], engine: Engine) -> list[_Variables]:
    name = inner.outline.name
    request = Request(texts=(inner.outline.columns[0].name, *samples))
    blocks = []
    rows = 0
    for block in scan(inner, request, _as_variables, engine, "Reading"):
        blocks.append(block)
        rows += len(block.names)
        if rows > MAX_COLUMNS:
            raise DataError(f"{name} has over {MAX_COLUMNS:,} rows, the limit on variables. Is --transpose meant?")
        require_room_to_transpose(rows * len(samples))
    if not rows:
        raise NoRows(f"{name} has no rows.")
    return blocks


def _as_variables(block: Block) -> _Variables:
    headings, *cells = map(as_text, block.texts.values())
    names = [(heading or "").strip() for heading in headings.to_pylist()]
    return _Variables(names, Stretch.of(cells), block.place, block.notices)


def _distinct_names(blocks: list[_Variables]) -> list[str]:
    """Return the name of every row, refusing one that is repeated."""
    seen: dict[str, tuple[Place, int]] = {}
    for block in blocks:
        for row, name in enumerate(block.names):
            if name in seen:
                earlier_place, earlier_row = seen[name]
                raise DataError(
                    f"{earlier_place(earlier_row, None)} and {block.place(row, None)} are both named "
                    f"{quoted(name)}. Under --transpose each row is a variable: rename or combine them."
                )
            seen[name] = (block.place, row)
    return list(seen)


def _turned_outline(
    name: str, cells: HeldCells, samples: tuple[str, ...], variables: list[str], style: NumberStyle
) -> Outline:
    identifier = "sample_id" if "id" in variables else "id"
    schema = pa.schema([(column, pa.string()) for column in (identifier, *variables)])

    def head(columns: list[int], rows: int) -> pa.Table:
        return _as_table(cells, samples, columns, range(rows))

    return typed_outline(name, schema, len(samples), head, style, partial(_sample_place, name, samples, 0))


def _as_table(cells: HeldCells, samples: tuple[str, ...], columns: list[int], rows: range) -> pa.Table:
    """Return some of the turned table as text. Its first column names the samples, and the variables follow."""
    variables = [column for column in columns if column]
    texts = dict(zip(variables, cells.texts([column - 1 for column in variables], rows)))
    texts[0] = strings(samples[rows.start : rows.stop])
    # Selecting keeps the number of rows, even where no column is wanted.
    return pa.table({str(column): text for column, text in texts.items()}).select(list(map(str, columns)))


def _notes(earlier: Sequence[str], annotations: Sequence[str]) -> tuple[str, ...]:
    notes = [*dict.fromkeys(earlier), "transposed, so that each row is a variable"]
    if annotations:
        notes.append(f"{named(annotations, 5)} not taken as observations")
    return tuple(notes)


def _totals_notices(name: str, variables: list[str], excluded: set[str]) -> Iterator[Notice]:
    total_label = re.compile(TOTAL_LABEL, re.IGNORECASE)
    for variable in variables:
        if total_label.fullmatch(variable) and variable not in excluded:
            message = (
                f"{name} has a row {quoted(variable)}, which became a variable. "
                f"Leave it out with --exclude {quoted(variable)}."
            )
            yield Notice("summary-row", message)


def _sample_place(name: str, samples: Sequence[str], first: int, row: int, column: str | None = None) -> str:
    place = StrayPlace(f"{name}, sample {quoted(samples[first + row])}")
    place.advice = "If that is no sample, choose the columns that are with --samples."
    return place
