"""Several files as one table, matched by column name, with partition folders as text columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa

from dimred_cli.core.arrow import scalar
from dimred_cli.core.errors import DataError
from dimred_cli.core.frozen import frozen
from dimred_cli.core.words import named, quoted
from dimred_cli.sources.base import Column, Kind, Outline, Piece, Raw, Request, Source
from dimred_cli.sources.cells.levels import AMBIGUOUS, changes_numbers
from dimred_cli.sources.cells.numbers import NumberStyle
from dimred_cli.sources.columns.percentages import require_percentages
from dimred_cli.sources.wrappers.amended import Amended

# Where files disagree about a column, the earliest of these wins, so that numbers are never hidden as text.
_PRECEDENCE: tuple[Kind, ...] = ("number", "text", "boolean", "date", "nested", "unknown", "empty")


@frozen
class Part:
    source: Source
    # The values that its folders give to every row.
    constants: Mapping[str, str | None]


@frozen
class CombinedSource(Source):
    parts: tuple[Part, ...]

    def pieces(self, request: Request) -> Iterator[Piece]:
        # Every file is checked for the columns before the first is read.
        shares = [_share_of(part, request) for part in self.parts]
        for part in self.parts:
            require_percentages(part.source, request.numbers, self.outline.style.percentages, "another of the files")
            _require_same_codes(part.source.outline, request.numbers, self.outline.style)
        for file, part in enumerate(self.parts):
            stored, added = shares[file]
            amend = partial(_with_constants, file, added)
            scale = _bytes_for_a_unit(part.source.outline)
            for piece in part.source.pieces(stored):
                yield Amended(piece, amend, piece.size * scale)

    def expect_replay(self) -> None:
        for part in self.parts:
            part.source.expect_replay()

    def release_replay(self) -> None:
        for part in self.parts:
            part.source.release_replay()


def combine(name: str, parts: Sequence[Part]) -> Source:
    outlines = [part.source.outline for part in parts]
    notes = (note for own in outlines for note in own.notes)
    outline = Outline(
        name=name,
        columns=_all_columns(parts),
        notes=tuple(dict.fromkeys(notes)),
        notices=tuple(notice for own in outlines for notice in own.notices),
        style=_common_style(outlines),
        dropped=tuple(dropped for own in outlines for dropped in own.dropped),
        marks=tuple(dict.fromkeys(marks for own in outlines for marks in own.marks)),
        lines_skipped=outlines[0].lines_skipped,
        array_width=max(own.array_width or 0 for own in outlines) or None,
    )
    if all(own.stamps for own in outlines):
        stamps = tuple(stamp for own in outlines for stamp in own.stamps or ())
        size = sum(stamp.size for stamp in stamps)
        rows = sum(own.estimated_rows or 0 for own in outlines)
        outline = replace(outline, size=size, estimated_rows=rows, stamps=stamps)
    return CombinedSource(outline, tuple(parts))


def _all_columns(parts: Sequence[Part]) -> tuple[Column, ...]:
    columns: dict[str, Column] = {}
    for part in parts:
        for column in part.source.outline.columns:
            known = columns.setdefault(column.name, column)
            if known != column:
                columns[column.name] = _reconciled(known, column)
    for part in parts:
        for key in part.constants:
            columns.setdefault(key, Column(key, "text", aside="partition"))
    return tuple(columns.values())


def _reconciled(first: Column, second: Column) -> Column:
    winner = min(first, second, key=lambda column: _PRECEDENCE.index(column.kind))
    common_type = first.type if first.type == second.type else pa.string()
    if first.vector_type and second.vector_type and first.vector_type != second.vector_type:
        winner = replace(winner, vector_type=pa.large_list(pa.float64()))
    return replace(winner, type=common_type)


def _common_style(outlines: list[Outline]) -> NumberStyle:
    """Return the first style that is no guess. A file whose guess contradicts it is refused."""
    certain = [outline.style for outline in outlines if not outline.style.guessed]
    style = certain[0] if certain else outlines[0].style
    for outline in outlines:
        outline.require_decimal(style.decimal, "another of the files")
    styles = [outline.style for outline in outlines]
    units = {name: unit for own in styles for name, unit in own.units.items()}
    worded = {name: codes for own in styles for name, codes in own.worded.items() if name not in own.maybe_worded}
    levels = tuple(dict.fromkeys(scale for own in styles for scale in own.levels))
    return replace(style, units=units, worded=worded, levels=levels)


def _require_same_codes(outline: Outline, names: Sequence[str], common: NumberStyle) -> None:
    """Each file chooses a column's scale by the words that it has."""
    plain = {column.name for column in outline.columns if column.kind == "number"} - outline.style.worded.keys()
    for name in filter(plain.__contains__, names):
        if changes_numbers(common.worded.get(name, {})):
            raise DataError(
                f"{outline.name}: {quoted(name)} has numbers that are not on the scale of --levels, as they are in the "
                "other files. Correct them, add --na, or leave the column out with --exclude."
            )
    for name in filter(outline.style.worded.__contains__, names):
        for word, code in outline.style.worded[name].items():
            if code != AMBIGUOUS and common.worded.get(name, {}).get(word, code) not in (code, AMBIGUOUS):
                raise DataError(
                    f"{outline.name}: the words in {quoted(name)} suit another scale of --levels than in the other "
                    "files. Join the files into one, or leave the column out with --exclude."
                )


def _share_of(part: Part, request: Request) -> tuple[Request, dict[str, str | None]]:
    """Return the request for what the file stores, and the one value of each other column."""
    outline = part.source.outline
    stored = {column.name for column in outline.columns}
    needed = (*request.numbers, *request.labels)
    absent = [name for name in needed if name not in stored and name not in part.constants]
    if absent:
        raise DataError(
            f"{outline.name} lacks {named(absent)}, which other files have. "
            "Give every file the same columns, or use --exclude."
        )
    own = request.within(stored)
    if not own.names:
        # Some column must be read, to tell how many rows there are.
        own = replace(own, texts=(outline.columns[0].name,))
    added = {name: part.constants.get(name) for name in request.names if name not in stored}
    return own, added


def _bytes_for_a_unit(outline: Outline) -> float:
    """Return what one unit of a file's size is in bytes, since some formats count their rows instead."""
    if not outline.stamps or not outline.size:
        return 1
    return sum(stamp.size for stamp in outline.stamps) / outline.size


def _with_constants(file: int, constants: Mapping[str, str | None], raw: Raw) -> Raw:
    table = raw.table
    for name, value in constants.items():
        table = table.append_column(name, pa.repeat(scalar(value), len(table)))
    return replace(raw, table=table, file=file)
