"""--transpose: a table with variables in its rows, held and turned."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrow import as_text, strings, to_arrow
from dimred_cli.core.errors import DataError
from dimred_cli.core.frozen import frozen
from dimred_cli.core.limits import MAX_COLUMNS
from dimred_cli.core.notices import Notice
from dimred_cli.core.options import InputOptions
from dimred_cli.core.words import named, quoted
from dimred_cli.engine.ordered import Engine
from dimred_cli.sources.base import Column, Piece, Place, Raw, Request, Source
from dimred_cli.sources.blocks import Block, without_na
from dimred_cli.sources.cells.numbers import TOTAL_LABEL, StrayPlace
from dimred_cli.sources.cells.sampling import style_from
from dimred_cli.sources.holding import require_room_to_transpose
from dimred_cli.sources.scanning import scan
from dimred_cli.sources.selection import Selector
from dimred_cli.sources.typed.tables import InMemory, table_outline, table_slices

# Gene counters write these columns beside the counts.
_ANNOTATION = re.compile(
    r"(gene[ _.]?)?(length|width|start|end|chr|chrom|chromosome|entrez(gene)?([ .]?id)?|geneid)", re.IGNORECASE
)
# HTSeq and STAR write these rows among the genes, to count the reads that they could not assign.
_TALLY = re.compile(r"__\w+|N_(unmapped|multimapping|noFeature|ambiguous)")


@frozen
class TransposedSource(Source):
    """Cells stay text until they are asked for, so a row of class labels works as well as a row of numbers."""

    table: pa.Table
    # The name of each row, which was a column of the file.
    samples: tuple[str, ...]

    def pieces(self, request: Request) -> Iterator[Piece]:
        for first, rows in table_slices(self.table, self.outline, request):
            place = partial(_sample_place, self.outline.name, self.samples, first)
            labels = {name: without_na(as_text(rows[name].combine_chunks())) for name in request.labels}
            yield InMemory(Raw(rows, place, self.outline.style, labels), len(rows))


@frozen
class _Variables:
    """Consecutive rows of the file."""

    names: list[str]
    # There is one array for each sample.
    cells: list[pa.Array]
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
    table = _turned(blocks, samples, variables)

    style = style_from(replace(options, decimal=options.decimal or original.style.decimal))
    turned = table_outline(table, original.name, style, partial(_sample_place, original.name, samples, 0))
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
    return TransposedSource(outline, table, samples)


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
        raise DataError(f"{name} has no rows.")
    return blocks


def _as_variables(block: Block) -> _Variables:
    headings, *cells = map(as_text, block.texts.values())
    names = [(heading or "").strip() for heading in headings.to_pylist()]
    return _Variables(names, cells, block.place, block.notices)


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


def _turned(blocks: list[_Variables], samples: tuple[str, ...], variables: list[str]) -> pa.Table:
    """Return a table with a row for each sample. All cells are moved at once, since each call to Arrow has a cost."""
    count = len(samples)
    by_sample = pa.concat_arrays([block.cells[at].cast(pa.large_string()) for at in range(count) for block in blocks])
    order = np.arange(len(by_sample)).reshape(count, len(variables)).T.ravel()
    by_variable = by_sample.take(to_arrow(order))
    columns = [by_variable.slice(at * count, count) for at in range(len(variables))]
    identifier = "sample_id" if "id" in variables else "id"
    return pa.Table.from_arrays([strings(samples), *columns], [identifier, *variables])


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
