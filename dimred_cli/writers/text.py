"""A document as text, and the two plots that can be drawn in characters: scree and scores."""

import string
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.document import (
    REPORT_DIGITS,
    Block,
    Cell,
    Document,
    Flags,
    Medium,
    Number,
    ReportFigure,
    ReportTable,
    Section,
    Variable,
)
from dimred_cli.core.figures import Points, Scree
from dimred_cli.core.phrases import Text, joined
from dimred_cli.core.text import printable, without_stems
from dimred_cli.writers.numbers import format_cell, format_column, format_rows, is_bold
from dimred_cli.writers.terminal import NO_COLOUR, TerminalStyle, pad, shorten, truncate, width_of, wrap

_INDENT = "  "
_COLUMN_SEPARATOR = "  "
# Longer names are shortened, unless the terminal is wider than usual.
_ROW_NAME_WIDTH = 32
_HEADING_WIDTH = 20
_MIN_LABEL_WIDTH = 10

_MAX_BAR_LENGTH = 50
_MIN_BARS = 10
_MAX_BARS = 16
_BARS_BEYOND_K = 3
_BARS_AFTER_ELLIPSIS = 5
# This many columns of a scree line go to the report's indent, the spaces between its parts, and the noise marker.
_SCREE_OVERHEAD = 8

# This many columns of a scatter plot go to its ticks and its margins.
_SCATTER_OVERHEAD = 14
_SCATTER_HEIGHT = 20
_TICK_WIDTH = 10
_MAX_CLASS_NAME_WIDTH = 30
_CLASS_SYMBOLS = "ox+*#@%&=" + string.ascii_uppercase + string.digits + "abcdefghkmnpqrstuvwyz"
_OTHER_CLASS = "?"
_NO_CLASS = "."


def report_text(document: Document, digits: int = REPORT_DIGITS, style: TerminalStyle = NO_COLOUR) -> str:
    """Return a document as a terminal shows it: its title and its finding, and then its sections."""
    # A blank line follows each paragraph of the finding that takes several lines.
    finding: list[Text] = []
    for paragraph in document.finding:
        wraps = width_of(_INDENT + format_cell(paragraph, digits)) > style.width
        finding += [paragraph, ""] if wraps and paragraph is not document.finding[-1] else [paragraph]
    lines = []
    for section in (Section(document.title, finding), *document.sections_for(Medium.TERMINAL)):
        lines += [*_section_lines(section, document.labels, digits, style), ""]
    return "\n".join(line.rstrip() for line in lines)


def table_lines(table: ReportTable, labels: Mapping[str, str], digits: int, style: TerminalStyle) -> list[str]:
    """Return the header and rows of a table as aligned lines. Columns that do not fit continue below."""
    max_width = style.width - len(_INDENT)
    ends_in_prose = table.columns[-1].kind == "prose"
    header = [
        shorten(format_cell(column.heading, digits), max(_HEADING_WIDTH, style.width // 4)) for column in table.columns
    ]
    name_width = max(_ROW_NAME_WIDTH, 2 * style.width // 5)
    rows = [[shorten(name, name_width), *others] for name, *others in format_rows(table.rows, digits)]
    widths = [max(map(width_of, column)) for column in zip(header, *rows)]
    row_labels = [labels.get(row[0], "") if isinstance(row[0], Variable) else "" for row in table.rows]

    if ends_in_prose:
        widths[-1] = min(widths[-1], max(max_width // 3, max_width - _offset_after(widths[:-1])))
        max_width = _offset_after(widths[:-1]) + widths[-1]
    elif any(row_labels):
        spare = max_width - _offset_after(widths[:-1]) - widths[-1]
        names = _names_with_labels([row[0] for row in rows], row_labels, widths[0] + spare)
        rows = [[name, *row[1:]] for name, row in zip(names, rows)]
        widths[0] = max(widths[0], *map(width_of, names))

    def line(columns: Sequence[int], texts: Sequence[str], cells: Sequence[Cell]) -> str:
        """Return these columns of one row, with names and prose aligned to the left and numbers to the right."""
        left = [at for at in columns if at == 0 or table.columns[at].kind != "numbers"]
        padded = {at: pad(texts[at], widths[at], right=at not in left) for at in columns}
        return _COLUMN_SEPARATOR.join(style.bold(text) if is_bold(cells[at]) else text for at, text in padded.items())

    rules = [style.glyph("─", "-") * width for width in widths]
    lines: list[str] = []
    gap = len(_COLUMN_SEPARATOR)
    for columns in split_columns([width + gap for width in widths], max_width + gap, stub_width=1):
        if lines:
            lines.append("")
        lines += [line(columns, header, header), line(columns, rules, rules)]
        for texts, cells in zip(rows, table.rows):
            last, *overflow = wrap(texts[-1], widths[-1]) if ends_in_prose else texts[-1:]
            lines.append(line(columns, [*texts[:-1], last], cells))
            lines += [" " * _offset_after(widths[:-1]) + text for text in overflow]
    return lines


def split_columns(widths: Sequence[float], max_width: float, stub_width: int) -> list[list[int]]:
    """Return the positions of a table's columns in groups that fit in `max_width`.

    Each group has the first `stub_width` columns, which name the rows, and at least one more.
    """
    stub = list(range(stub_width))
    groups = [list(stub)]
    for column in range(stub_width, len(widths)):
        if groups[-1] != stub and sum(widths[other] for other in groups[-1]) + widths[column] > max_width:
            groups.append(list(stub))
        groups[-1].append(column)
    return groups


def scree_lines(scree: Scree, digits: int, style: TerminalStyle = NO_COLOUR) -> list[str]:
    """Return a scree plot as lines: bars for up to 16 eigenvalues, a dashed line after the last kept, and a legend."""
    shown = _bar_positions(scree)
    values = format_column([Number(scree.values[position], "size") for position in shown], digits)
    number_width = len(str(shown[-1] + 1))
    value_width = max(map(len, values))
    max_length = min(_MAX_BAR_LENGTH, style.width - _SCREE_OVERHEAD - number_width - value_width)
    margin = " " * (number_width + value_width + 4)
    cut = margin + f" keep {scree.k} ".center(max_length + 1, style.glyph("╌", "-"))

    lines = [cut] if scree.k == 0 else []
    for position, value in zip(shown, values):
        if position > 0 and position - 1 not in shown:
            lines.append(":".rjust(number_width))
        number = position + 1
        lines.append(f"{number:>{number_width}}  {value:>{value_width}}  {_bar(scree, position, max_length, style)}")
        if number == scree.k and scree.k < len(scree.values):
            lines.append(cut)

    legend = "Eigenvalues"
    if len(shown) < len(scree.values):
        legend += f", {len(shown)} of {len(scree.values):,}"
    if scree.noise is not None and len(scree.noise):
        legend += f"; {style.glyph('│', '|')} marks the {scree.noise_label}"
    return [*lines, *wrap(f"{legend}.", style.width - len(_INDENT))]


def scatter_lines(points: Points, style: TerminalStyle) -> list[str]:
    """Return a scatter plot of scores as lines, with a symbol for each class. With one axis, a class gets one line."""
    x = points.coordinates[:, 0]
    width = style.width - _SCATTER_OVERHEAD
    classes = np.full(len(x), -1) if points.classes is None else points.classes
    symbols = [_class_symbol(code, len(points.class_names)) for code in classes.tolist()]
    if points.coordinates.shape[1] == 1:
        height = min(_SCATTER_HEIGHT, int(np.ptp(classes)) + 1)
        lines = _plot_area(x, classes.astype(float), symbols, width, height, ticks={})
    else:
        y = points.coordinates[:, 1]
        ticks = {0: f"{y.max():.3g}", _SCATTER_HEIGHT - 1: f"{y.min():.3g}"}
        lines = [printable(str(points.axis_labels[1])), *_plot_area(x, -y, symbols, width, _SCATTER_HEIGHT, ticks)]
    lines += _horizontal_axis(x, printable(str(points.axis_labels[0])), width)
    if points.class_names:
        lines += wrap(_class_legend(points, classes), style.width)
    if points.note:
        lines += wrap(str(points.note), style.width)
    return lines


def _section_lines(section: Section, labels: Mapping[str, str], digits: int, style: TerminalStyle) -> list[str]:
    """Return a section's heading and its indented blocks. A blank line sets each table and figure apart."""
    lines = [style.bold(line) for line in wrap(format_cell(section.heading, digits), style.width)]
    previous: Block | None = None
    for block in _with_captions_and_notes(section.blocks):
        if previous and any(isinstance(one, ReportTable | ReportFigure) for one in (previous, block)):
            lines.append("")
        match block:
            case ReportTable():
                own = table_lines(block, labels, digits, style)
            case ReportFigure(scree=scree):
                assert scree
                own = scree_lines(scree, digits, style)
            case Flags():
                own = [printable(block)]
            case _:
                own = wrap(format_cell(block, digits), style.width - len(_INDENT))
        lines += [_INDENT + line for line in own]
        previous = block
    return lines


def _with_captions_and_notes(blocks: Sequence[Block]) -> Iterator[Block]:
    """Yield the blocks that a terminal can show, with each table's caption before it and its notes after it."""
    for block in blocks:
        if isinstance(block, ReportTable):
            paragraphs = (block.caption and joined([block.caption, ":"], ""), block, joined(block.notes))
            yield from filter(None, paragraphs)
        elif not isinstance(block, ReportFigure) or block.scree:
            yield block


def _names_with_labels(names: Sequence[str], labels: Sequence[str], width: int) -> list[str]:
    """Return each name with as much of its variable label as fits in this width, so that labels never add a line."""
    name_width = max(map(width_of, names))
    label_width = width - name_width - 1
    if label_width < _MIN_LABEL_WIDTH:
        return list(names)
    texts = [printable(label) for label in labels]
    if max(map(width_of, texts)) > label_width:
        texts = without_stems(texts)
    return [f"{pad(name, name_width, right=False)} {truncate(text, label_width)}" for name, text in zip(names, texts)]


def _offset_after(widths: Sequence[int]) -> int:
    """Return where in a line a column begins that follows columns of these widths."""
    return sum(widths) + len(_COLUMN_SEPARATOR) * len(widths)


def _bar_positions(scree: Scree) -> list[int]:
    """Return the positions of the eigenvalues with a bar: the first max(10, k + 3), less the middle if over 16."""
    count = min(len(scree.values), max(_MIN_BARS, scree.k + _BARS_BEYOND_K))
    if count <= _MAX_BARS:
        return list(range(count))
    before_ellipsis = _MAX_BARS - _BARS_AFTER_ELLIPSIS - 1
    return [*range(before_ellipsis), *range(count - _BARS_AFTER_ELLIPSIS, count)]


def _bar(scree: Scree, position: int, max_length: int, style: TerminalStyle) -> str:
    """Return the bar of one eigenvalue, with a marker at the level of noise if that is known."""
    value = scree.values[position]
    noise = [] if scree.noise is None else scree.noise.tolist()
    is_kept = position < scree.k
    # The last term prevents a division by zero.
    largest = max(scree.values[0], *noise[:1], 1e-300)
    min_length = 1 if value > 0 else 0
    length = max(round(max_length * value / largest), min_length)
    fill = style.glyph("█", "#") if is_kept else style.glyph("░", "=")
    bar = fill * length
    if position < len(noise):
        offset = round(max_length * noise[position] / largest)
        # Rounding must not put the marker on the wrong side of the bar's end.
        offset = min(offset, length - 1) if value > noise[position] else max(offset, length)
        offset = max(offset, 0)
        bar = bar[:offset].ljust(offset) + style.glyph("│", "|") + bar[offset:]
    return style.accent(bar) if is_kept else bar


def _class_symbol(code: int, class_count: int) -> str:
    """Return the character that plots a row of the class with this position, where -1 stands for no class."""
    if class_count == 0:
        return _CLASS_SYMBOLS[0]
    if code < 0:
        return _NO_CLASS
    return _CLASS_SYMBOLS[code] if code < len(_CLASS_SYMBOLS) else _OTHER_CLASS


def _plot_area(
    across: Array, down: Array, symbols: Sequence[str], width: int, height: int, ticks: dict[int, str]
) -> list[str]:
    """Return the lines of a scatter plot, with each cell's commonest symbol. `ticks` maps line numbers to labels."""
    counts: dict[tuple[int, int], Counter[str]] = defaultdict(Counter)
    for line, column, symbol in zip(_bin_indices(down, height), _bin_indices(across, width), symbols):
        counts[line, column][symbol] += 1
    cells = [[" "] * width for _ in range(height)]
    for (line, column), count in counts.items():
        cells[line][column] = count.most_common(1)[0][0]
    return [f"{ticks.get(line, ''):>{_TICK_WIDTH}} |{''.join(row)}".rstrip() for line, row in enumerate(cells)]


def _bin_indices(values: Array, bins: int) -> list[int]:
    """Return each value's bin, from 0 for the smallest value to `bins - 1` for the largest."""
    span = np.ptp(values)
    if span == 0:
        return [0] * len(values)
    shares = (values - values.min()) / span
    return np.round(shares * (bins - 1)).astype(int).tolist()


def _horizontal_axis(x: Array, label: str, width: int) -> list[str]:
    """Return the three lines below a scatter plot: the axis, its lowest and highest values, and its label."""
    low = f"{x.min():.3g}"
    high = f"{x.max():.3g}"
    margin = " " * _TICK_WIDTH
    return [
        f"{margin} +{'-' * width}",
        f"{margin}  {low}{high:>{width - len(low)}}",
        f"{margin}  {label:^{width}}".rstrip(),
    ]


def _class_legend(points: Points, classes: Array) -> str:
    """Return the sentence that says which symbol stands for which class."""
    entries = [
        f"{symbol} {shorten(printable(name), _MAX_CLASS_NAME_WIDTH)}"
        for symbol, name in zip(_CLASS_SYMBOLS, points.class_names)
    ]
    if len(points.class_names) > len(_CLASS_SYMBOLS):
        entries.append(f"{_OTHER_CLASS} the other classes")
    if (classes < 0).any():
        entries.append(f"{_NO_CLASS} no class")
    return f"{printable(points.target)}: {', '.join(entries)}"
