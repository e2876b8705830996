"""Sorting a file's first records into the header, the lines below it that are not data, and rows."""

from collections.abc import Callable, Iterator
from itertools import islice

from dimred_cli.core.frozen import frozen
from dimred_cli.core.options import InputOptions
from dimred_cli.sources.cells.sampling import style_from
from dimred_cli.sources.skipped import count_known
from dimred_cli.sources.text.layout.headers import HeaderFinder
from dimred_cli.sources.text.layout.sample import enough_of
from dimred_cli.sources.text.layout.spanning import first_line, joined, remembered_lines
from dimred_cli.sources.text.layout.units import units_rows
from dimred_cli.sources.text.records import Record


@frozen
class Parts:
    # A header of several lines is one record here.
    header: Record | None
    header_lines: int
    # The lines that --skip-after-header or a model names, and those guessed to be units.
    skipped: list[Record]
    units: list[Record]
    rows: list[Record]
    # It knows the numeric columns of the rows.
    finder: HeaderFinder


def without_header(finder: HeaderFinder, options: InputOptions) -> Parts:
    rows = finder.without_titles() if options.skip_rows is None else finder.records
    return Parts(None, 0, [], [], rows, finder)


def with_header(
    finder: HeaderFinder, found: Record, records_from: Callable[[int], Iterator[Record]], options: InputOptions
) -> Parts:
    """`found` is the line likeliest to be the header, and `records_from` reads on from any line."""
    remembered = options.remembered
    asked = options.skip_after_header
    lines = options.header_rows or remembered_lines(finder, found, remembered)
    most_skipped = len(remembered.skipped_lines) if asked is None else asked
    header = found
    skipped = []
    rows = finder.below(found)
    if lines > 1 or most_skipped:
        first = first_line(finder, found, lines, most_skipped)
        records = records_from(first.stop)
        header = joined([first, *islice(records, lines - 1)])
        below = [*islice(records, most_skipped), *enough_of(records)]
        fields = [row.fields for row in below]
        count = count_known(remembered, header.fields, fields, style_from(options)) if asked is None else asked
        skipped = below[:count]
        rows = below[count:]
        finder = finder.of([header, *rows])
    units = units_rows(finder, header, rows) if asked is None and not options.transpose else []
    return Parts(header, lines, skipped, units, rows[len(units) :], finder)
