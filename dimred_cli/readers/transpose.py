"""--transpose: a table with variables in its rows, held and turned."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, bits, strings, to_arrow
from dimred_cli.core.errors import DataError, NoRows
from dimred_cli.core.limits import MAX_COLUMNS
from dimred_cli.core.options import Options
from dimred_cli.core.text import named, quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.readers.batches import Batch, without_na
from dimred_cli.readers.conversion import certain_values
from dimred_cli.readers.inference import style_from
from dimred_cli.readers.numbers import TOTAL_LABEL, NumberStyle, StrayPlace
from dimred_cli.readers.scan import scan
from dimred_cli.readers.selection import Selector
from dimred_cli.readers.source import (
    Chunk,
    Column,
    Metadata,
    Numbers,
    Place,
    RawBatch,
    Request,
    Source,
    require_room_to_transpose,
)
from dimred_cli.readers.tables import InMemory, stored_positions, typed_metadata
from dimred_cli.runtime.executor import Executor

# PART: The cells of a table that has a variable in each row, held in little memory. Each can be had as it was written.


# A smaller band compresses worse, and a larger one is mostly unpacked for samples that were not asked for.
_BAND_CELLS = 4096
_CODEC = "zstd"
_NULL_LENGTH = -1


@dataclass(frozen=True)
class _Packed:
    compressed: bytes
    size: int

    @classmethod
    def of(cls, values: Array) -> "_Packed":
        return cls(pa.compress(values, _CODEC, asbytes=True), values.nbytes)

    def unpacked(self) -> bytes:
        return pa.decompress(self.compressed, self.size, _CODEC, asbytes=True)


@dataclass(frozen=True)
class _Band:
    """The cells of one sample after another. Their lengths compress far better than Arrow's offsets would."""

    lengths: _Packed
    characters: _Packed


def _as_bands(cells: pa.Array, cells_each: int) -> tuple[_Band, ...]:
    _, offset_buffer, character_buffer = cells.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32)[cells.offset : cells.offset + len(cells) + 1]
    characters = np.frombuffer(character_buffer, np.uint8)
    lengths = np.diff(offsets)
    lengths[np.from_dlpack(cells.is_null().cast(pa.uint8())) == 1] = _NULL_LENGTH
    bands = []
    for start in range(0, len(cells), cells_each):
        stop = min(start + cells_each, len(cells))
        bands.append(_Band(_Packed.of(lengths[start:stop]), _Packed.of(characters[offsets[start] : offsets[stop]])))
    return tuple(bands)


def _as_cells(bands: Sequence[_Band]) -> pa.Array:
    lengths = np.frombuffer(b"".join(band.lengths.unpacked() for band in bands), np.int32)
    characters = b"".join(band.characters.unpacked() for band in bands)
    offsets = np.zeros(len(lengths) + 1, np.int32)
    np.cumsum(lengths.clip(min=0), out=offsets[1:])
    buffers = [bits(lengths != _NULL_LENGTH), pa.py_buffer(offsets), pa.py_buffer(characters)]
    return pa.Array.from_buffers(pa.string(), len(lengths), buffers)


@dataclass(frozen=True)
class Stretch:
    """Consecutive variables, compressed in bands of samples so that a few samples can be had alone."""

    variables: int
    samples_in_a_band: int
    bands: tuple[_Band, ...]

    @classmethod
    def of(cls, samples: Sequence[pa.Array]) -> "Stretch":
        variables = len(samples[0])
        samples_in_a_band = max(1, _BAND_CELLS // variables)
        cells = pa.concat_arrays(samples)
        if cells.null_count:
            # Arrow lets a null keep the characters that it replaced, and this drops them.
            cells = cells.take(to_arrow(np.arange(len(cells))))
        return cls(variables, samples_in_a_band, _as_bands(cells, samples_in_a_band * variables))

    def written(self, variables: Array, samples: range) -> pa.Array:
        first, skipped = divmod(samples.start, self.samples_in_a_band)
        last = (samples.stop - 1) // self.samples_in_a_band
        positions = variables[:, None] + self.variables * np.arange(skipped, skipped + len(samples))
        return _as_cells(self.bands[first : last + 1]).take(to_arrow(positions.ravel()))


@dataclass(frozen=True)
class HeldCells:
    stretches: tuple[Stretch, ...]

    def by_stretch(self, variables: Sequence[int], samples: range) -> Iterator[tuple[Array, pa.Array]]:
        """Yield some positions in `variables`, with the cells of one such variable after another."""
        order = np.argsort(variables)
        wanted = np.array(variables, dtype=int)[order]
        first = 0
        for stretch in self.stretches:
            start, stop = wanted.searchsorted([first, first + stretch.variables])
            if start < stop:
                yield order[start:stop], stretch.written(wanted[start:stop] - first, samples)
            first += stretch.variables

    def texts(self, variables: Sequence[int], samples: range) -> list[pa.Array]:
        """Return the cells of each variable as they were written."""
        texts = {}
        for positions, cells in self.by_stretch(variables, samples):
            for at, position in enumerate(positions.tolist()):
                texts[position] = cells.slice(at * len(samples), len(samples))
        return [texts[position] for position in range(len(variables))]


# PART: --transpose: a table with variables in its rows, held and turned.


# Gene counters write these columns beside the counts.
_ANNOTATION = re.compile(
    r"(gene[ _.]?)?(length|width|start|end|chr|chrom|chromosome|entrez(gene)?([ .]?id)?|geneid)", re.IGNORECASE
)
# HTSeq and STAR write these rows among the genes, to count the reads that they could not assign.
_SCORE_STATS = re.compile(r"__\w+|N_(unmapped|multimapping|noFeature|ambiguous)")


@dataclass(frozen=True)
class TransposedSource(Source):
    """Any cell can be had as text, so a row of class labels works as well as a row of numbers."""

    cells: HeldCells
    # The name of each row, which was a column of the file.
    samples: tuple[str, ...]

    def chunks(self, request: Request) -> Iterator[Chunk]:
        style = self.metadata.style
        positions = stored_positions(self.metadata, request)
        as_written = {self.metadata.columns[0].name, *request.texts, *request.labels, *style.level_codes, *style.units}
        direct = {name: positions[name] - 1 for name in request.numbers if name not in as_written}
        others = {name: at for name, at in positions.items() if name not in direct}
        step = request.rows_per_chunk(len(request.names))
        for first in range(0, len(self.samples), step):
            rows = range(first, min(first + step, len(self.samples)))
            numbers = self._numbers(direct, rows)
            columns = others if numbers else positions
            table = _as_table(self.cells, self.samples, list(columns.values()), rows)
            table = table.rename_columns(list(columns)) if columns else table
            place = partial(_sample_place, self.metadata.name, self.samples, first)
            labels = {name: without_na(table[name].combine_chunks()) for name in request.labels}
            yield InMemory(RawBatch(table, place, style, labels, numbers), len(rows))

    def _numbers(self, variables: dict[str, int], rows: range) -> Numbers | None:
        """Doubtful cells are left as text, to be judged after --where has dropped its rows."""
        if not variables:
            return None
        matrix = np.empty((len(variables), len(rows)))
        for positions, cells in self.cells.by_stretch(list(variables.values()), rows):
            values = certain_values(cells, self.metadata.style)
            if values is None:
                return None
            matrix[positions] = values.reshape(-1, len(rows))
        return Numbers(tuple(variables), matrix.T)


@dataclass(frozen=True)
class _Variables:
    """Consecutive rows of the file."""

    names: list[str]
    cells: Stretch
    place: Place
    warnings: tuple[AnalysisWarning, ...]


def transpose(inner: Source, options: Options, exclude: Sequence[str]) -> Source:
    """Return the table turned. It is read here once and for all, so a pipe needs no copy."""
    original = inner.metadata
    excluded = {item.strip() for selection in exclude for item in selection.split(",")}
    samples, annotations = _samples_and_annotations(original.columns[1:], options.samples, excluded)
    if not samples:
        raise DataError(
            f"{original.name} has no numeric column after its first, so --transpose finds no observations. "
            "If the values are words, choose the columns with --samples and list the words with --levels."
        )
    batches = _read_whole(inner, samples, Executor(options.threads))
    variables = _distinct_names(batches)
    cells = HeldCells(tuple(batch.cells for batch in batches))

    style = style_from(replace(options, decimal=options.decimal or original.style.decimal))
    turned = _turned_metadata(original.name, cells, samples, variables, style)
    batch_warnings = next((batch.warnings for batch in batches if batch.warnings), ())
    metadata = replace(
        turned,
        columns=tuple(map(_unless_a_score_stats, turned.columns)),
        notes=_notes((*original.notes, *turned.notes), annotations),
        warnings=(*original.warnings, *batch_warnings, *_totals_warnings(original.name, variables, excluded)),
        style=replace(turned.style, presumed=original.style.presumed, guessed=original.style.guessed),
        dropped=annotations,
        marks=original.marks,
    )
    return TransposedSource(metadata, cells, samples)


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


def _unless_a_score_stats(column: Column) -> Column:
    return (
        replace(column, exclusion_reason="the counter's own tally") if _SCORE_STATS.fullmatch(column.name) else column
    )


def _is_annotation(column: Column) -> bool:
    """A column with some numbers is a sample, whose other cells must then be explained."""
    numeric = column.kind in ("number", "unknown") or column.share_of_numbers >= 0.2
    return not numeric or bool(column.exclusion_reason or _ANNOTATION.fullmatch(column.name))


def _read_whole(inner: Source, samples: tuple[str, ...], executor: Executor) -> list[_Variables]:
    name = inner.metadata.name
    request = Request(texts=(inner.metadata.columns[0].name, *samples))
    batches = []
    rows = 0
    for batch in scan(inner, request, _as_variables, executor, "Reading"):
        batches.append(batch)
        rows += len(batch.names)
        if rows > MAX_COLUMNS:
            raise DataError(f"{name} has over {MAX_COLUMNS:,} rows, the limit on variables. Is --transpose meant?")
        require_room_to_transpose(rows * len(samples))
    if not rows:
        raise NoRows(f"{name} has no rows.")
    return batches


def _as_variables(batch: Batch) -> _Variables:
    headings, *cells = map(as_text, batch.texts.values())
    names = [(heading or "").strip() for heading in headings.to_pylist()]
    return _Variables(names, Stretch.of(cells), batch.place, batch.warnings)


def _distinct_names(batches: list[_Variables]) -> list[str]:
    """Return the name of every row, refusing one that is repeated."""
    seen: dict[str, tuple[Place, int]] = {}
    for batch in batches:
        for row, name in enumerate(batch.names):
            if name in seen:
                earlier_place, earlier_row = seen[name]
                raise DataError(
                    f"{earlier_place(earlier_row, None)} and {batch.place(row, None)} are both named "
                    f"{quoted(name)}. Under --transpose each row is a variable: rename or combine them."
                )
            seen[name] = (batch.place, row)
    return list(seen)


def _turned_metadata(
    name: str, cells: HeldCells, samples: tuple[str, ...], variables: list[str], style: NumberStyle
) -> Metadata:
    identifier = "sample_id" if "id" in variables else "id"
    schema = pa.schema([(column, pa.string()) for column in (identifier, *variables)])

    def head(columns: list[int], rows: int) -> pa.Table:
        return _as_table(cells, samples, columns, range(rows))

    return typed_metadata(name, schema, len(samples), head, style, partial(_sample_place, name, samples, 0))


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


def _totals_warnings(name: str, variables: list[str], excluded: set[str]) -> Iterator[AnalysisWarning]:
    total_label = re.compile(TOTAL_LABEL, re.IGNORECASE)
    for variable in variables:
        if total_label.fullmatch(variable) and variable not in excluded:
            message = (
                f"{name} has a row {quoted(variable)}, which became a variable. "
                f"Leave it out with --exclude {quoted(variable)}."
            )
            yield AnalysisWarning("summary-row", message)


def _sample_place(name: str, samples: Sequence[str], first: int, row: int, column: str | None = None) -> str:
    place = StrayPlace(f"{name}, sample {quoted(samples[first + row])}")
    place.advice = "If that is no sample, choose the columns that are with --samples."
    return place
