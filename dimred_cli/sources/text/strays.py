"""Lines among the rows that may be no rows, or may hide some: what to tell the user of each."""

from collections.abc import Sequence

from dimred_cli.core.notices import Notice
from dimred_cli.core.words import counted
from dimred_cli.sources.text.layout.deciding import Layout
from dimred_cli.sources.text.records import Record, count_filled_lines


def footer_advice(lines: Sequence[str], records: Sequence[Record], at: int, layout: Layout, rest: bytes | None) -> str:
    """Return how to leave out a record, and all below it. `rest` is the text after these lines, if known."""
    while at and not holds_numbers(records[at - 1], layout):
        # A second table's title belongs to it.
        at -= 1
    if rest is None:
        return "If the table ends above it, use --skip-footer with the number of filled lines from there on."
    count = count_filled_lines("".join(lines[records[at].start :]).encode() + rest)
    return f"If the table ends above it, leave out the rest with --skip-footer {count}."


def holds_numbers(record: Record, layout: Layout) -> bool:
    """Whether it has a number where the rows have theirs, or anywhere if it is not as wide as they are."""
    fields = record.fields
    if len(fields) == layout.width:
        fields = [fields[at] for at in layout.numeric]
    return any(layout.judged.style.is_value(field.strip()) for field in fields)


def swallowed_rows(lines: Sequence[str], layout: Layout) -> int:
    """Return how many rows one record's lines would be, less one, if their quotes were ordinary characters."""
    if len(lines) < 2:
        return 0
    return max(0, sum(is_like_a_row(line, layout) for line in lines) - 1)


def quoted_rows_notice(place: str, rows: int) -> Notice:
    return Notice(
        "quoted-rows",
        f"{place} opens a quote that takes in what looks like {counted(rows, 'more row')}, as one field. "
        "If the quotes are ditto or inch marks, replace them; if the field is right, add --allow quoted-rows.",
    )


def is_like_a_row(line: str, layout: Layout) -> bool:
    dialect = layout.dialect
    # Python counts the separator of tidied text as a space too.
    fields = line.split() if dialect.delimiter == " " else line.split(dialect.separator)
    if not len(layout.names) <= len(fields) <= layout.width:
        return False
    cells = [fields[at].strip().strip('"') for at in layout.numeric if at < len(fields)]
    style = layout.judged.style
    missing = style.missing
    filled = [cell for cell in cells if cell.lower() not in missing]
    return bool(filled) and all(map(style.is_value, filled))
