"""Regular delimited text to columns, by the kernel where it can and otherwise by Arrow."""

from functools import cached_property

import pyarrow as pa
import pyarrow.csv as arrow_csv

from dimred_cli.core.frozen import frozen
from dimred_cli.kernel.text import NO_MARK, TableFormat, read_table
from dimred_cli.sources.base import Numbers, Request
from dimred_cli.sources.blocks import without_na
from dimred_cli.sources.cells.numbers import MISSING
from dimred_cli.sources.text.layout.deciding import Layout

# Arrow converts a block column by column, which is fastest while the block stays in the cache.
_BLOCK_BYTES = 512 << 10
_BLOCK_ROWS = 256
_MANY_COLUMNS = 1_000


@frozen
class Parser:
    """A layout and a request, with Arrow's options for them worked out once."""

    layout: Layout
    request: Request

    @cached_property
    def fields(self) -> dict[str, str]:
        """Return each requested column's name for Arrow. That is its position, since Arrow mishandles odd names."""
        positions = {name: str(position) for position, name in enumerate(self.layout.names)}
        return {name: positions[name] for name in self.request.names}

    @cached_property
    def spare(self) -> list[str]:
        """Return the fields that trailing separators leave. They are read only to check that they are empty."""
        return [str(position) for position in range(len(self.layout.names), self.layout.width)]

    @cached_property
    def direct(self) -> tuple[str, ...]:
        """Return the columns that are wanted as numbers only, and are written as programs write them."""
        as_text = {*self.request.texts, *self.request.labels, *self.layout.judged.unusual}
        return tuple(name for name in self.request.numbers if name not in as_text)

    def by_kernel(self, data: bytes) -> tuple[pa.Table, Numbers, bool] | None:
        """Return the other columns as text, the direct ones, and whether all is ASCII; or None if Arrow must read."""
        read = read_table(data, self._table_format)
        if read is None:
            return None
        # The column of nulls gives a table without texts its length.
        table = pa.Table.from_arrays([*read.texts, pa.nulls(len(read.numbers))], [*self._indirect, ""])
        return self._unpadded(table.select(range(len(read.texts)))), Numbers(self.direct, read.numbers), read.is_ascii

    @cached_property
    def _indirect(self) -> list[str]:
        direct = set(self.direct)
        return [name for name in self.fields if name not in direct]

    @cached_property
    def _table_format(self) -> TableFormat:
        layout = self.layout
        style = layout.judged.style
        named = len(layout.names)
        return TableFormat(
            delimiter=layout.dialect.separator.encode(),
            mark=(style.decimal or ".").encode() if style.decimal or style.presumed else NO_MARK,
            width=layout.width,
            named=named,
            # Spaces inside quotes are not rewritten as the separator, so they cannot be counted.
            suspicious_delimiters=0 if layout.dialect.delimiter == " " else 2 * (named - 1),
            gaps=tuple(spelling.encode(errors="surrogateescape") for spelling in sorted(style.missing)),
            numbers=tuple(int(self.fields[name]) for name in self.direct),
            texts=tuple(int(self.fields[name]) for name in self._indirect),
        )

    def table(self, data: bytes) -> pa.Table | None:
        """Return the requested and the spare fields, or None if some row has the wrong number of fields."""
        style = self.layout.judged.style
        # Arrow would take a point for the decimal mark, which this file has not yet shown.
        undecided = not style.decimal and not style.presumed and b"." in data
        if not undecided:
            block_bytes = max(_BLOCK_BYTES, _BLOCK_ROWS * self.layout.row_bytes)
            table = self._read(data, self._with_numbers, int(block_bytes))
            if table is not None:
                return table
        return self._read(data, self._all_as_text)

    def requested_columns(self, table: pa.Table) -> pa.Table:
        """Return the table without its spare fields and padding, under the columns' own names."""
        return self._unpadded(table.select(range(len(self.fields))).rename_columns(list(self.fields)))

    def _unpadded(self, table: pa.Table) -> pa.Table:
        return _trimmed(table) if self.layout.dialect.padded else table

    def labels(self, data: bytes, table: pa.Table) -> dict[str, pa.Array]:
        """Return the label columns, in which NA is missing unless it is in quotes."""
        names = self.request.labels
        labels = {name: without_na(table[name].combine_chunks()) for name in names}
        if any(label.null_count for label in labels.values()) and b'"NA"' in data:
            strict = self._read(data, self._with_bare_na_as_null)
            if strict is not None:
                return {name: strict[self.fields[name]].combine_chunks() for name in names}
        return labels

    @cached_property
    def _with_numbers(self) -> arrow_csv.ConvertOptions:
        style = self.layout.judged.style
        direct = set(self.direct)
        if len(direct) > _MANY_COLUMNS:
            # Arrow builds a lookup of these for each column. A rarer spelling is still read, by the slower way.
            nulls = {"", "NA", *style.na}
        else:
            nulls = {form for text in (*MISSING, *style.na) for form in (text, text.lower(), text.upper())}
        return self._converting(direct, null_values=sorted(nulls), decimal_point=style.decimal or ".")

    @cached_property
    def _all_as_text(self) -> arrow_csv.ConvertOptions:
        return self._converting(set())

    @cached_property
    def _with_bare_na_as_null(self) -> arrow_csv.ConvertOptions:
        return self._converting(set(), null_values=["NA"], strings_can_be_null=True, quoted_strings_can_be_null=False)

    def _converting(self, numbers: set[str], **settings: object) -> arrow_csv.ConvertOptions:
        types = {field: pa.float64() if name in numbers else pa.string() for name, field in self.fields.items()}
        types |= dict.fromkeys(self.spare, pa.string())
        return arrow_csv.ConvertOptions(column_types=types, include_columns=list(types), check_utf8=False, **settings)

    def _read(
        self, data: bytes, converting: arrow_csv.ConvertOptions, block_bytes: int | None = None
    ) -> pa.Table | None:
        """Return None if Arrow refuses the text. Without `block_bytes`, all of it is one block."""
        everything = len(data) + 1
        reading = arrow_csv.ReadOptions(
            column_names=[str(position) for position in range(self.layout.width)],
            use_threads=False,
            block_size=min(block_bytes or everything, everything),
        )
        has_quotes = b'"' in data
        parsing = arrow_csv.ParseOptions(
            delimiter=self.layout.dialect.separator,
            quote_char='"' if has_quotes else False,
            newlines_in_values=has_quotes,
        )
        try:
            return arrow_csv.read_csv(pa.py_buffer(data), reading, parsing, converting)
        except pa.ArrowInvalid:
            return None


def _trimmed(table: pa.Table) -> pa.Table:
    import pyarrow.compute as pc

    columns = [pc.utf8_trim(column, " ") if column.type == pa.string() else column for column in table.columns]
    return pa.Table.from_arrays(columns, table.column_names)
