"""Several files as one table, matched by column name, with partition folders as text columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa

from dimred_cli.core.arrow import scalar
from dimred_cli.core.errors import DataError
from dimred_cli.core.words import named
from dimred_cli.sources.base import Amended, Column, Piece, Raw, Request, Source

# Where files disagree about a column, the earliest of these wins, so that numbers are never hidden as text.
_PRECEDENCE = ("number", "text", "boolean", "date", "nested", "unknown", "empty")


class CombinedSource(Source):
    def __init__(self, name: str, parts: Sequence[tuple[Source, Mapping[str, str | None]]]) -> None:
        """Each part comes with the values that its folders give it."""
        super().__init__(name)
        self._parts = parts
        sources = [source for source, _ in parts]
        columns: dict[str, Column] = {}
        for source in sources:
            for column in source.columns:
                known = columns.setdefault(column.name, column)
                if known != column:
                    winner = min(known, column, key=lambda either: _PRECEDENCE.index(either.kind))
                    columns[column.name] = replace(
                        winner, type=known.type if known.type == column.type else pa.string()
                    )
        for _, constants in parts:
            for key in constants:
                columns.setdefault(key, Column(key, "text", aside="partition"))
        self.columns = list(columns.values())
        self.style = next((source.style for source in sources if not source.style.guessed), sources[0].style)
        for source in sources:
            source.require_decimal(self.style.decimal, "another of the files")
        self.dropped = [name for source in sources for name in source.dropped]
        self.notes = list(dict.fromkeys(note for source in sources for note in source.notes))
        self.notices = [notice for source in sources for notice in source.notices]
        if all(source.stamps for source in sources):
            self.stamps = [stamp for source in sources for stamp in source.stamps or ()]
            self.size = sum(stamp.size for stamp in self.stamps)
            self.estimated_rows = sum(source.estimated_rows or 0 for source in sources)

    def expect_replay(self) -> None:
        for source, _ in self._parts:
            source.expect_replay()

    def pieces(self, request: Request) -> Iterator[Piece]:
        plans = [(source, *self._plan(source, constants, request)) for source, constants in self._parts]
        for file, (source, own, added) in enumerate(plans):
            bytes_each = (
                sum(stamp.size for stamp in source.stamps) / source.size if source.stamps and source.size else 1
            )
            for piece in source.pieces(own):
                yield Amended(piece, partial(_with_constants, file, added), piece.size * bytes_each)

    def _plan(
        self, source: Source, constants: Mapping[str, str | None], request: Request
    ) -> tuple[Request, dict[str, str | None]]:
        stored = {column.name for column in source.columns}
        needed = (*request.numbers, *request.labels)
        if absent := [name for name in needed if name not in stored and name not in constants]:
            raise DataError(
                f"{source.name} lacks {named(absent)}, which other files have. "
                "Give every file the same columns, or use --exclude."
            )
        own = request.within(stored)
        if not own.names:
            own = replace(own, texts=(source.columns[0].name,))
        return own, {name: constants.get(name) for name in request.names if name not in stored}


def _with_constants(file: int, constants: Mapping[str, str | None], raw: Raw) -> Raw:
    table = raw.table
    for name, value in constants.items():
        table = table.append_column(name, pa.repeat(scalar(value), len(table)))
    return replace(raw, table=table, file=file)
