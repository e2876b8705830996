"""--transpose: a table with a variable in each row and a sample in each column, as gene expression tables are.

The whole table is kept in memory as compressed text. Any cell can then be had as it was written, so a row of class
labels works as well as a row of numbers.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, bits, strings, to_arrow
from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_COLUMNS
from dimred_cli.core.options import Options
from dimred_cli.core.text import named, quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.readers.bad_cells import PlaceWithAdvice
from dimred_cli.readers.batches import Batch, na_to_null
from dimred_cli.readers.conversion import parse_if_unambiguous
from dimred_cli.readers.recoding import columns_read_as_text
from dimred_cli.readers.scan import scan
from dimred_cli.readers.selection import Selector, number_repeats
from dimred_cli.readers.source import Chunk, Column, InMemoryChunk, Numbers, RawBatch, Request, Source
from dimred_cli.readers.tables import infer_metadata, stored_positions
from dimred_cli.runtime.executor import Executor
from dimred_cli.runtime.process import require_memory

# A smaller tile compresses worse, and a larger one is mostly decompressed for samples that were not asked for.
_TILE_CELLS = 4096
_CODEC = "zstd"
# The length that is stored for a null cell.
_NULL_LENGTH = -1
# The peak memory, in float64 values, for each cell of the table.
_VALUES_PER_CELL = 4
# Programs that count reads for genes write these columns beside the counts.
_ANNOTATION = re.compile(
    r"(gene[ _.]?)?(length|width|start|end|chr|chrom|chromosome|entrez(gene)?([ .]?id)?|geneid)", re.IGNORECASE
)
# HTSeq and STAR write these rows among the genes, to count the reads that they could not assign.
_UNASSIGNED_READS = re.compile(r"__\w+|N_(unmapped|multimapping|noFeature|ambiguous)")


class CompressedRows:
    """The text cells of consecutive rows of the file, compressed in tiles so that a few samples can be read alone.

    A tile holds the cells of one sample after another. It stores their lengths, which compress far better than Arrow's
    offsets would, and their characters.
    """

    def __init__(self, samples: Sequence[pa.Array]) -> None:
        self.variables = len(samples[0])
        self._samples_per_tile = max(1, _TILE_CELLS // self.variables)
        cells = pa.concat_arrays(samples)
        if cells.null_count:
            # Arrow lets a null keep the characters that it replaced, and `take` drops them.
            cells = cells.take(to_arrow(np.arange(len(cells))))
        _, offset_buffer, character_buffer = cells.buffers()
        offsets = np.frombuffer(offset_buffer, np.int32)[cells.offset : cells.offset + len(cells) + 1]
        characters = np.frombuffer(character_buffer, np.uint8)
        lengths = np.diff(offsets)
        lengths[np.from_dlpack(cells.is_null().cast(pa.uint8())) == 1] = _NULL_LENGTH

        self._lengths = []
        self._characters = []
        step = self._samples_per_tile * self.variables
        for start in range(0, len(cells), step):
            stop = min(start + step, len(cells))
            self._lengths.append(_compress(lengths[start:stop]))
            self._characters.append(_compress(characters[offsets[start] : offsets[stop]]))

    def read(self, variables: Array, samples: range) -> pa.Array:
        """Return the cells of these samples for the variables at these positions, one variable after another."""
        first, skipped = divmod(samples.start, self._samples_per_tile)
        tiles = slice(first, (samples.stop - 1) // self._samples_per_tile + 1)
        lengths = np.frombuffer(_decompress(self._lengths[tiles]), np.int32)
        offsets = np.zeros(len(lengths) + 1, np.int32)
        np.cumsum(lengths.clip(min=0), out=offsets[1:])
        characters = _decompress(self._characters[tiles])
        buffers = [bits(lengths != _NULL_LENGTH), pa.py_buffer(offsets), pa.py_buffer(characters)]
        cells = pa.Array.from_buffers(pa.string(), len(lengths), buffers)
        positions = variables[:, None] + self.variables * np.arange(skipped, skipped + len(samples))
        return cells.take(to_arrow(positions.ravel()))


def _compress(values: Array) -> tuple[bytes, int]:
    """Return the array's compressed bytes, and their size before compression."""
    return pa.compress(values, _CODEC, asbytes=True), values.nbytes


def _decompress(tiles: Sequence[tuple[bytes, int]]) -> bytes:
    """Return the original bytes of several results of `_compress`, concatenated."""
    return b"".join(pa.decompress(data, size, _CODEC, asbytes=True) for data, size in tiles)


class CompressedTable(NamedTuple):
    """All the cells of the file, and the names of its samples."""

    blocks: tuple[CompressedRows, ...]
    samples: tuple[str, ...]

    def read(self, variables: Sequence[int], samples: range) -> Iterator[tuple[Array, pa.Array]]:
        """Yield, block by block, some positions in `variables` and the cells of one such variable after another."""
        order = np.argsort(variables)
        ascending = np.array(variables, dtype=int)[order]
        first = 0
        for block in self.blocks:
            start, stop = ascending.searchsorted([first, first + block.variables])
            if start < stop:
                yield order[start:stop], block.read(ascending[start:stop] - first, samples)
            first += block.variables

    def to_table(self, columns: list[int], rows: range) -> pa.Table:
        """Return part of the transposed table as text. Column 0 names the samples, and the variables follow it."""
        variables = [column - 1 for column in columns if column]
        texts = {"0": strings(self.samples[rows.start : rows.stop])}
        for positions, cells in self.read(variables, rows):
            for at, position in enumerate(positions.tolist()):
                texts[str(variables[position] + 1)] = cells.slice(at * len(rows), len(rows))
        # Selecting keeps the number of rows, even if no column is selected.
        return pa.table(texts).select(list(map(str, columns)))


class _FileBatch(NamedTuple):
    """Consecutive rows of the file, each of which is a variable."""

    names: list[str]
    cells: CompressedRows
    warnings: tuple[AnalysisWarning, ...]


@dataclass(frozen=True)
class TransposedSource(Source):
    """A table whose rows are a file's sample columns, and whose first column holds the samples' names."""

    cells: CompressedTable

    def chunks(self, request: Request) -> Iterator[Chunk]:
        style = self.metadata.style
        samples = self.cells.samples
        positions = stored_positions(self.metadata, request)
        needs_text = {self.metadata.columns[0].name, *request.texts, *request.labels, *style.level_codes, *style.units}
        needs_text |= columns_read_as_text(style)
        plain = {name: positions[name] - 1 for name in request.numbers if name not in needs_text}
        others = {name: at for name, at in positions.items() if name not in plain}
        step = request.rows_per_chunk(len(request.names))
        for first in range(0, len(samples), step):
            rows = range(first, min(first + step, len(samples)))
            numbers = self._parse_plain(plain, rows)
            columns = others if numbers else positions
            table = self.cells.to_table(list(columns.values()), rows)
            table = table.rename_columns(list(columns)) if columns else table
            place = partial(_sample_place, self.metadata.name, samples, first)
            labels = {name: na_to_null(table[name].combine_chunks()) for name in request.labels}
            yield InMemoryChunk(RawBatch(table, place, style, labels, numbers))

    def _parse_plain(self, variables: dict[str, int], rows: range) -> Numbers | None:
        """Return these variables as numbers, or None unless every cell is missing or a plain number.

        Other cells are left as text, to be parsed after --where has dropped its rows.
        """
        if not variables:
            return None
        matrix = np.empty((len(variables), len(rows)))
        for positions, cells in self.cells.read(list(variables.values()), rows):
            values = parse_if_unambiguous(cells, self.metadata.style)
            if values is None:
                return None
            matrix[positions] = values.reshape(-1, len(rows))
        return Numbers(tuple(variables), matrix.T)


def transpose(source: Source, options: Options, exclude: Sequence[str]) -> Source:
    """Return the source transposed, without the columns that `exclude` lists. It is read here, once and whole.

    The first column names the variables. The columns of --samples become the rows, by default the numeric ones that are
    not annotations such as a gene's length, and DataError is raised if there are none. `exclude` takes exact names.
    """
    original = source.metadata
    name = original.name
    excluded = {item.strip() for selection in exclude for item in selection.split(",")}
    samples, annotations = _split_samples(original.columns, options.samples, excluded)
    if not samples:
        raise DataError(
            f"{name} has no numeric column after its first, so --transpose finds no observations. "
            "If the values are words, choose the columns with --samples and list the words with --levels."
        )
    batches = _read_whole(source, samples, Executor(options.threads))
    variables, name_notes = number_repeats([name for batch in batches for name in batch.names], "rows")
    cells = CompressedTable(tuple(batch.cells for batch in batches), samples)

    identifier = "sample_id" if "id" in variables else "id"
    metadata = infer_metadata(
        name,
        pa.schema([(column, pa.string()) for column in (identifier, *variables)]),
        len(samples),
        lambda columns, rows: cells.to_table(columns, range(rows)),
        replace(options, decimal=options.decimal or original.style.decimal),
        partial(_sample_place, name, samples, 0),
    )
    notes = [*dict.fromkeys((*original.notes, *metadata.notes)), "transposed, so that each row is a variable"]
    notes += name_notes
    if annotations:
        notes.append(f"{named(annotations, 5)} not taken as observations")
    batch_warnings = next((batch.warnings for batch in batches if batch.warnings), ())
    metadata = replace(
        metadata,
        columns=tuple(map(_exclude_unassigned_reads, metadata.columns)),
        notes=tuple(notes),
        warnings=(*original.warnings, *batch_warnings),
        style=replace(
            metadata.style,
            default_decimal=original.style.default_decimal,
            decimal_is_guessed=original.style.decimal_is_guessed,
        ),
        annotation_columns=annotations,
        skipped_line_hashes=original.skipped_line_hashes,
    )
    return TransposedSource(metadata, cells)


def _split_samples(
    columns: Sequence[Column], selections: Sequence[str], excluded: set[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the names of the file's columns that are samples, and of its other columns but the first.

    Any column that --samples selects is a sample, so that a faulty cell in it is an error and not a reason to skip it.
    """
    selected = Selector([column.name for column in columns]).many(selections, "--samples")
    samples = []
    annotations = []
    for column in columns[1:]:
        is_sample = column.name in selected if selected else not _is_annotation(column)
        if is_sample and column.name not in excluded:
            samples.append(column.name)
        else:
            annotations.append(column.name)
    return tuple(samples), tuple(annotations)


def _is_annotation(column: Column) -> bool:
    """Return whether a column of the file describes the variables, as a gene's symbol or length does."""
    # A column with even some numbers is a sample, so that its other cells are reported as errors.
    is_numeric = column.kind in ("number", "unknown") or column.share_of_numbers >= 0.2
    return not is_numeric or bool(column.exclusion_reason or _ANNOTATION.fullmatch(column.name))


def _exclude_unassigned_reads(column: Column) -> Column:
    """Return the column, excluded from the variables if it is HTSeq's or STAR's count of unassigned reads."""
    return replace(column, exclusion_reason="unassigned reads") if _UNASSIGNED_READS.fullmatch(column.name) else column


def _read_whole(source: Source, samples: tuple[str, ...], executor: Executor) -> list[_FileBatch]:
    """Return the first column and the `samples` columns in compressed batches. Raise if they are empty or too large."""
    name = source.metadata.name
    request = Request(texts=(source.metadata.columns[0].name, *samples))
    batches = []
    rows = 0
    for batch in scan(source, request, _compress_batch, executor, "Reading"):
        batches.append(batch)
        rows += len(batch.names)
        if rows > MAX_COLUMNS:
            raise DataError(f"{name} has over {MAX_COLUMNS:,} rows, the limit on variables. Is --transpose meant?")
        require_memory(
            _VALUES_PER_CELL * rows * len(samples), "--transpose", "Save the table with observations in rows."
        )
    if not rows:
        raise source.metadata.no_rows_error()
    return batches


def _compress_batch(batch: Batch) -> _FileBatch:
    """Return a batch of the untransposed file with its cells compressed, and its first column as the rows' names."""
    headings, *cells = map(as_text, batch.texts.values())
    names = [(heading or "").strip() for heading in headings.to_pylist()]
    return _FileBatch(names, CompressedRows(cells), batch.warnings)


def _sample_place(name: str, samples: Sequence[str], first: int, row: int) -> str:
    """Return where a row of the transposed table is, by its sample's name, for a batch that starts at `first`."""
    advice = "If that is no sample, choose the columns that are with --samples."
    return PlaceWithAdvice.of(f"{name}, sample {quoted(samples[first + row])}", advice)
