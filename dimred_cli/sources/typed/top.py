"""--skip-after-header where there are no header lines: it skips the first rows."""

from dataclasses import replace

from dimred_cli.core.errors import UsageError
from dimred_cli.core.frozen import frozen
from dimred_cli.core.options import InputOptions
from dimred_cli.core.words import counted
from dimred_cli.sources.base import Outline
from dimred_cli.sources.cells.sampling import sample_rows, style_from
from dimred_cli.sources.columns.wording import with_questions
from dimred_cli.sources.skipped import count_known, marks_of
from dimred_cli.sources.typed.schemas import Head


@frozen
class Top:
    """The first rows, which are not data."""

    rows: int = 0
    marks: tuple[str, ...] = ()
    cells: tuple[tuple[str, ...], ...] = ()

    def noted_in(self, outline: Outline) -> Outline:
        if not self.rows:
            return outline
        notes = (f"{counted(self.rows, 'row')} at the top skipped", *outline.notes)
        columns = with_questions(
            outline.columns, [column.name for column in outline.columns], self.cells, outline.style
        )
        return replace(outline, columns=columns, notes=notes, lines_skipped=self.rows, marks=self.marks)


def top_of(name: str, width: int, rows: int, head: Head, options: InputOptions) -> Top:
    if options.header_rows:
        raise UsageError(f"--header-rows is for text and workbooks, and {name} has no header lines. Leave it out.")
    asked = options.skip_after_header
    most = len(options.remembered.skipped_lines) if asked is None else asked
    if not most or not rows:
        return Top()
    table = head(list(range(width)), min(rows, most + sample_rows(width)))
    columns = (["" if cell is None else str(cell) for cell in column.to_pylist()] for column in table.columns)
    first = list(zip(*columns))
    count = (
        count_known(options.remembered, table.column_names, first, style_from(options))
        if asked is None
        else min(asked, rows)
    )
    return Top(count, marks_of(first[:count], first[count:]), tuple(first[:count]))
