"""--labels: more columns from a second table, joined on each table's first column."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrow import as_text, to_arrow
from dimred_cli.core.errors import DataError
from dimred_cli.core.notices import Notice
from dimred_cli.core.words import counted, named
from dimred_cli.engine.ordered import Engine
from dimred_cli.sources.base import Amended, Piece, Raw, Request, Source
from dimred_cli.sources.blocks import Block
from dimred_cli.sources.scanning import scan
from dimred_cli.system.resources import require_memory


def _keys(identifiers: pa.Array) -> list[str]:
    """Alike despite padding, Unicode form and the ".0" that a float column adds."""
    texts = (normalize("NFC", (text or "").strip()) for text in as_text(identifiers).to_pylist())
    return [re.sub(r"^([0-9]+)\.0$", r"\1", text) for text in texts]


class JoinedSource(Source):
    def __init__(self, data: Source, labels: Source, engine: Engine) -> None:
        super().__init__(data.name)
        self._data, self._labels, self._engine = data, labels, engine
        self._key = data.columns[0].name
        added = [replace(column, aside="from --labels") for column in labels.columns[1:]]
        if not added:
            raise DataError(f"{labels.name} has only one column. --labels needs identifiers, then the columns to add.")
        if shared := {column.name for column in added} & {column.name for column in data.columns}:
            raise DataError(
                f"{labels.name} and {data.name} both have {named(sorted(shared))}. Rename it in one of them."
            )
        self._added = {column.name for column in added}
        self.columns = [replace(data.columns[0], aside="identifier"), *data.columns[1:], *added]
        self.notes = [*data.notes, f"{named((column.name for column in added), 3)} joined from {labels.name}"]
        self.notices = [*data.notices, *labels.notices]
        self.style, self.size, self.estimated_rows, self.stamps = (
            data.style,
            data.size,
            data.estimated_rows,
            data.stamps,
        )
        self.dropped = data.dropped
        data.expect_replay()
        labels.expect_replay()
        require_memory(30 * (labels.estimated_rows or 0), "--labels", "Put its columns in the data file.")

        listed = [key for keys in self._keys_of(labels) for key in keys]
        if repeated := [key for key, count in Counter(listed).items() if key and count > 1]:
            raise DataError(f"{labels.name} lists {named(repeated)} more than once. Keep one row for each identifier.")
        self._rows = {key: row for row, key in enumerate(listed) if key}
        self._check_matches()

    def _keys_of(self, source: Source) -> Iterator[list[str]]:
        first = source.columns[0].name
        local = Engine(self._engine.threads, self._engine.progress)
        return scan(source, Request(texts=(first,)), lambda block: _keys(block.texts[first]), local, "Matching")

    def _check_matches(self) -> None:
        seen: Counter[str] = Counter()
        strangers, unmatched = dict[str, None](), 0
        for keys in self._keys_of(self._data):
            seen.update(key for key in keys if key in self._rows)
            absent = [key for key in keys if key not in self._rows]
            unmatched += len(absent)
            strangers |= dict.fromkeys(absent[: max(0, 5 - len(strangers))])
        labels = self._labels.name
        if not seen:
            raise DataError(
                f"No identifier in the first column of {self.name} ({named(strangers, 5)}) is in the first "
                f"column of {labels} ({named(self._rows, 3)}). Make them agree, or check whether "
                "--transpose is needed."
            )
        if unmatched:
            message = f"{labels} has no entry for {counted(unmatched, 'row')} of data, such as {named(strangers)}."
            self.notices.append(Notice("unmatched-labels", message))
        if unused := [key for key in self._rows if key not in seen]:
            self.notices.append(Notice("unmatched-labels", f"{labels} lists {named(unused)}, which the data lacks."))
        if repeated := [key for key, count in seen.items() if count > 1]:
            message = f"{self.name} has more than one row for {named(repeated)}; each got the same labels."
            self.notices.append(Notice("duplicate-identifiers", message))

    def pieces(self, request: Request) -> Iterator[Piece]:
        own = request.within(set(request.names) - self._added)
        own = replace(own, texts=tuple(dict.fromkeys((*own.texts, self._key))))
        join = partial(_joined, self._key, self._rows, *self._read_labels(request.within(self._added)))
        return (Amended(piece, join, piece.size) for piece in self._data.pieces(own))

    def _read_labels(self, request: Request) -> tuple[dict[str, pa.Array], dict[str, pa.Array]]:
        if not request.names:
            return {}, {}
        blocks: list[Block] = list(scan(self._labels, request, lambda block: block, Engine(1), "Reading"))
        numbers = np.vstack([block.values for block in blocks])
        labels = {name: pa.concat_arrays([block.labels[name] for block in blocks]) for name in request.labels}
        columns = {name: to_arrow(numbers[:, at]) for at, name in enumerate(request.numbers)}
        texts = {name: pa.concat_arrays([block.texts[name] for block in blocks]) for name in request.texts}
        return labels | columns | texts, labels


def _joined(
    key: str, rows: Mapping[str, int], columns: Mapping[str, pa.Array], labels: Mapping[str, pa.Array], raw: Raw
) -> Raw:
    found = np.array([rows.get(text, -1) for text in _keys(raw.table[key].combine_chunks())], dtype=np.int64)
    positions, table = to_arrow(found, found >= 0), raw.table
    for name, column in columns.items():
        table = table.append_column(name, column.take(positions))
    return replace(
        raw, table=table, labels={**raw.labels, **{name: array.take(positions) for name, array in labels.items()}}
    )
