"""From output flags to a list of orders, checked before any data is read."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from dimred_cli.commands.catalogue import COMMANDS, Command
from dimred_cli.core.errors import UsageError, require_extra
from dimred_cli.core.flags import COMPARING, FIGURES, OUTPUT, Declared, Flag, Flags, declared, path, whole
from dimred_cli.core.formats import SUMMARY_FILE, split_extension
from dimred_cli.core.options import Options
from dimred_cli.core.outputs import DRIFT_TABLES, Catalogue, RequestedOutputs
from dimred_cli.core.text import listing, quoted, suggestion
from dimred_cli.runtime.location import Location
from dimred_cli.runtime.replacement import is_terminal
from dimred_cli.writers.paths import STDOUT, Kind, OutputFile

# PART: The flags that say what to write, and where.


TABLE_FORMATS = ("csv", "tsv", "parquet", "jsonl", "markdown")
SHORT_FORMS = ("scores", "loadings", "communalities", "variance", "predictions")

Paths = Sequence[str]


def _short(table: str) -> Flag:
    return Flag(OUTPUT, f"Short for --table {table}=PATH.", "PATH", path, repeats=True)


def _two_axes(value: object) -> tuple[int, int]:
    expected = ValueError("two different numbers from 1 up, such as 2,3")
    try:
        across, up = map(whole(1), str(value).split(","))
    except ValueError:
        raise expected from None
    if across == up:
        raise expected
    return across, up


@dataclass(frozen=True, kw_only=True)
class OutputOptions(Flags):
    table: Annotated[
        Paths, Flag(OUTPUT, "Write a table; without PATH, to standard output.", "NAME[=PATH]", path, repeats=True)
    ] = ()
    scores: Annotated[Paths, _short("scores")] = ()
    loadings: Annotated[Paths, _short("loadings")] = ()
    communalities: Annotated[Paths, _short("communalities")] = ()
    variance: Annotated[Paths, _short("variance")] = ()
    predictions: Annotated[Paths, _short("predictions")] = ()
    vector: Annotated[
        str | None, Flag(OUTPUT, "Write the scores as one list column of float32 with this name.", "NAME")
    ] = None
    scree: Annotated[str | None, Flag(FIGURES, "The text scree plot alone; - is standard output.", "PATH", path)] = None
    out: Annotated[
        str | None, Flag(OUTPUT, "Report, model and tables in a folder; or book.xlsx; or report.docx.", "DIR", path)
    ] = None
    json: Annotated[bool, Flag(OUTPUT, "Summary, small tables and warnings as JSON on standard output.")] = False
    save: Annotated[str | None, Flag(OUTPUT, "The fitted model, for dimred apply; or the summary.", "PATH", path)] = (
        None
    )
    plot: Annotated[
        Paths, Flag(FIGURES, "A figure as .png, .svg or .pdf; scores=- draws in text.", "KIND=PATH", path, repeats=True)
    ] = ()
    axes: Annotated[
        tuple[int, int] | None, Flag(FIGURES, "The axes of a scores plot or biplot, such as 2,3.", "X,Y", _two_axes)
    ] = None
    point_labels: Annotated[str | None, Flag(FIGURES, "Write this column's text beside the points.", "COLUMN")] = None
    html: Annotated[str | None, Flag(OUTPUT, "The report and figures as one page.", "PATH", path)] = None
    format: Annotated[
        str, Flag(OUTPUT, "For standard output and --out; a path's extension wins.", "FORMAT", choices=TABLE_FORMATS)
    ] = "csv"
    excel: Annotated[bool, Flag(OUTPUT, "CSV and TSV for Excel: a byte order mark, and no formulas.")] = False
    digits: Annotated[
        int | None, Flag(OUTPUT, "Decimals. Unset, 3 in the report and exact in tables.", "N", whole(0, 17))
    ] = None
    quiet: Annotated[bool, Flag(OUTPUT, "No report and no progress bar.")] = False
    fail_on_outliers: Annotated[bool, Flag(COMPARING, "Exit with 3, after writing, if a row is an outlier.")] = False
    fail_on_drift: Annotated[bool, Flag(COMPARING, "Exit with 3, after writing, if the rows have drifted.")] = False


def flags_of(command: Command) -> list[Declared]:
    """The command's own options, and those of the output that apply to it."""
    output = [option for option in declared(OutputOptions) if _is_offered(option.field, command.catalogue)]
    return [*declared(Options, command.name), *output]


def _is_offered(option: str, catalogue: Catalogue) -> bool:
    conditions = {name: name in catalogue.tables for name in SHORT_FORMS}
    conditions |= {
        "vector": "scores" in catalogue.rows,
        "scree": "scree" in catalogue.figures,
        "axes": "scores" in catalogue.figures,
        "point_labels": "scores" in catalogue.figures,
        "save": catalogue.saved_as is not None,
        "plot": bool(catalogue.figures),
        "html": bool(catalogue.figures),
        "fail_on_outliers": "outliers" in catalogue.rows,
        "fail_on_drift": "drift" in catalogue.named,
    }
    return conditions.get(option, True)


# PART: From output flags to a list of orders, checked before any data is read.


_FORMAT_OF_EXTENSION = {
    "csv": "csv",
    "tsv": "tsv",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "md": "markdown",
    "markdown": "markdown",
    "parquet": "parquet",
    "pq": "parquet",
    "feather": "feather",
    "arrow": "feather",
    "npy": "npy",
    "xlsx": "xlsx",
}
# These promise a format that no table is written in. Any other extension gets the format of --format.
_REFUSED_EXTENSIONS = (
    "json",
    "xls",
    "ods",
    "sav",
    "dta",
    "sas7bdat",
    "zip",
    "npz",
    "png",
    "svg",
    "pdf",
    "html",
    "docx",
)
_BINARY_FORMATS = ("parquet", "feather", "npy", "xlsx")
_FORMATS_WITH_LISTS = ("parquet", "feather", "jsonl")
_TABLES_OF_NUMBERS = ("scores", "reconstruction", "contributions", "scale-scores")
_FIGURE_FORMATS = ("png", "svg", "pdf")
_ROW_TABLES_OF_OUT = ("scores", "predictions")


def orders_for(
    command: str, catalogue: Catalogue, flags: OutputOptions, answers: bool, default_table: str | None
) -> list[OutputFile]:
    """All that the flags ask for, and the report if standard output is still free.

    `answers` says that one value is printed in place of the report. `default_table` goes to standard output when
    nothing else was ordered.
    """
    orders = _tables(command, catalogue, flags)
    orders += [_figure(request, command, catalogue) for request in flags.plot]
    if flags.out and _is_word_file(Location.for_output(flags.out)):
        orders.append(_word_file(Location.for_output(flags.out)))
    elif flags.out:
        names = _tables_of_out(catalogue, flags, orders)
        orders += _folder_or_workbook(Location.for_output(flags.out), names, catalogue, flags.format)
    orders += _documents(flags)
    if catalogue.saved_as == SUMMARY_FILE and not orders:
        raise UsageError(f"{command} needs a place for the summary. Add --save NAME.dimred.")
    if default_table and not orders:
        orders.append(_table(default_table, STDOUT, default_table, flags.format))
    if not any(order.place.is_standard for order in orders):
        if answers:
            orders.append(OutputFile("answer", STDOUT, "the report"))
        elif not flags.quiet:
            orders.append(OutputFile("report", STDOUT, "the report"))
    _check_figure_flags(flags, orders)
    _check_arrays(orders)
    if flags.excel:
        orders = _for_spreadsheet(orders)
    return orders if flags.vector is None else _with_vector(flags.vector, orders)


def _check_arrays(orders: Sequence[OutputFile]) -> None:
    for order in orders:
        if order.format == "npy" and order.name not in _TABLES_OF_NUMBERS:
            raise UsageError(
                f"{order.flag}: .npy is for the row tables of numbers ({listing(_TABLES_OF_NUMBERS)}), and cannot "
                f"hold the names in {order.name}. Use .csv or .parquet."
            )


def _for_spreadsheet(orders: Sequence[OutputFile]) -> list[OutputFile]:
    delimited = [order for order in orders if order.format in ("csv", "tsv")]
    if not delimited:
        raise UsageError("--excel shapes CSV and TSV, which nothing asks for. Add --out DIR, or leave --excel out.")
    return [replace(order, for_spreadsheet=True) if order in delimited else order for order in orders]


def _with_vector(name: str, orders: Sequence[OutputFile]) -> list[OutputFile]:
    if not name.strip():
        raise UsageError("--vector needs a name for the column, as in --vector embedding.")
    scores = [order for order in orders if order.kind == "table" and order.name == "scores"]
    if not scores:
        raise UsageError("--vector shapes the scores, which nothing asks for. Add --scores scores.parquet.")
    for order in scores:
        if order.format not in _FORMATS_WITH_LISTS:
            raise UsageError(
                f"--vector writes a list in each row, which {order.format} cannot hold. Write the scores as .parquet, "
                ".feather or .jsonl (--format sets that for standard output and --out), or leave --vector out."
            )
    return [replace(order, vector=name) if order in scores else order for order in orders]


def _check_figure_flags(flags: OutputOptions, orders: Sequence[OutputFile]) -> None:
    if any(order.kind in ("page", "word") for order in orders):
        return
    figures = [order for order in orders if order.kind == "figure"]
    if flags.axes and not any(order.name in ("scores", "biplot") for order in figures):
        raise UsageError("--axes needs a scores plot or a biplot. Add --plot scores=scores.png.")
    drawn = {order.name for order in figures if not order.place.is_standard}
    if flags.point_labels and drawn.isdisjoint(("scores", "biplot", "outliers")):
        raise UsageError("--point-labels needs a figure of the rows in a file. Add --plot scores=scores.png.")


def requested_by(orders: Sequence[OutputFile], catalogue: Catalogue, flags: OutputOptions) -> RequestedOutputs:
    """What the analysis must compute to fill these orders."""

    def names(kind: Kind, optional: bool) -> frozenset[str]:
        return frozenset(order.name for order in orders if order.kind == kind and order.optional == optional)

    kinds = {order.kind for order in orders}
    return RequestedOutputs(
        tables=names("table", optional=False),
        figures=names("figure", optional=False),
        optional_tables=names("table", optional=True),
        optional_figures=frozenset(catalogue.figures if kinds & {"page", "word"} else ()),
        sheets=frozenset(order.name for order in orders if order.format == "xlsx"),
        model=bool(flags.save),
        lists_skipped=bool(flags.out) and "word" not in kinds,
        accuracy=bool(flags.out or flags.html),
        outlier_count=flags.fail_on_outliers,
        drift_verdict=flags.fail_on_drift,
        report=bool(kinds & {"report", "page", "word"}),
        only_tables=kinds == {"table"},
        axes=flags.axes,
        point_labels=flags.point_labels,
    )


def leftovers(flags: OutputOptions, orders: Sequence[OutputFile], inputs: Sequence[Location]) -> list[Location]:
    """The files that an earlier run of any command left in the --out folder, and for which this run has no use."""
    if not flags.out:
        return []
    folder = Location.for_output(flags.out)
    present = set(folder.names_inside())
    # Without a report no run has written here, and a file such as items.csv is the user's own.
    if "report.txt" not in present:
        return []
    tables = {"summary", "outliers", *DRIFT_TABLES, *_ROW_TABLES_OF_OUT}
    for command in COMMANDS.values():
        tables.update(command.catalogue.small, command.catalogue.also_in_out)
    names = {f"{table}.{_extension_of(table_format)}" for table in tables for table_format in TABLE_FORMATS}
    found = [folder / name for name in sorted(present & {*names, "scree.txt", "model.json"})]
    in_use = [*inputs, *(order.place for order in orders if not order.place.is_standard)]
    return [file for file in found if not any(map(file.is_read_by, in_use))]


def _extension_of(table_format: str) -> str:
    return "md" if table_format == "markdown" else table_format


def _known(name: str, known: Sequence[str], flag: str, command: str) -> str:
    """The name as the catalogue spells it."""
    tidy = name.lower().replace("_", "-")
    if tidy not in known:
        noun = "table" if flag == "--table" else "figure"
        raise UsageError(
            f"{flag}: {command} has no {noun} {quoted(name)}.{suggestion(name, known)} It has {listing(known, 30)}."
        )
    return tidy


def _tables(command: str, catalogue: Catalogue, flags: OutputOptions) -> list[OutputFile]:
    """The orders of --table and of its short forms."""
    orders = []
    for request in flags.table:
        given_name, _, path = request.partition("=")
        name = _known(given_name, catalogue.tables, "--table", command)
        place = Location.for_output(path) if path else STDOUT
        orders.append(_table(name, place, f"--table {name}", flags.format))
    for name in SHORT_FORMS:
        for path in getattr(flags, name):
            orders.append(_table(name, Location.for_output(path), f"--{name}", flags.format))
    return orders


def _table(name: str, place: Location, flag: str, default_format: str, optional: bool = False) -> OutputFile:
    extension, compression = split_extension(place.path)
    table_format = _FORMAT_OF_EXTENSION.get(extension, default_format)
    is_binary = table_format in _BINARY_FORMATS
    if extension in _REFUSED_EXTENSIONS or compression == "xz" or (compression and is_binary):
        raise UsageError(
            f"{flag}: a table cannot be written as {place.name}. Use .csv, .tsv, .jsonl or .md "
            "(each also with .gz, .bz2 or .zst), or .parquet, .feather, .npy or .xlsx."
        )
    if is_binary and place.is_standard and is_terminal(sys.stdout):
        raise UsageError(
            f"{flag}: {table_format} is not text, so it cannot go to a terminal. Give a path, or redirect it."
        )
    if table_format == "xlsx":
        require_extra("formats", "xlsxwriter", f"Writing {place}")
    return OutputFile("table", place, flag, name, table_format, compression, optional)


def _figure(request: str, command: str, catalogue: Catalogue) -> OutputFile:
    given_name, _, path = request.partition("=")
    name = _known(given_name, catalogue.figures, "--plot", command)
    place = Location.for_output(path)
    flag = f"--plot {name}"
    # Only these two can be drawn in text.
    if place.is_standard and name == "scree":
        return OutputFile("scree", place, flag, name)
    if place.is_standard and name == "scores":
        return OutputFile("figure", place, flag, name)
    extension, compression = split_extension(place.path)
    if extension not in _FIGURE_FORMATS or compression:
        raise UsageError(f"{flag} needs a path that ends in .png, .svg or .pdf, as in {flag}={name}.png.")
    require_extra("plot", "matplotlib", "--plot")
    return OutputFile("figure", place, flag, name, extension)


def _documents(flags: OutputOptions) -> list[OutputFile]:
    orders = []
    if flags.scree:
        orders.append(OutputFile("scree", Location.for_output(flags.scree), "--scree"))
    if flags.save:
        orders.append(OutputFile("model", Location.for_output(flags.save), "--save"))
    if flags.json:
        orders.append(OutputFile("json", STDOUT, "--json"))
    if flags.html:
        require_extra("plot", "matplotlib", "--html")
        orders.append(OutputFile("page", Location.for_output(flags.html), "--html"))
    return orders


def _is_word_file(place: Location) -> bool:
    return split_extension(place.path) == ("docx", None) and not place.names_a_folder()


def _word_file(place: Location) -> OutputFile:
    require_extra("formats", "docx", f"Writing {place}")
    require_extra("plot", "matplotlib", f"Drawing the figures of {place}")
    return OutputFile("word", place, "--out")


def _tables_of_out(catalogue: Catalogue, flags: OutputOptions, earlier: Sequence[OutputFile]) -> list[str]:
    """The names of the tables that --out writes."""
    names = ["summary", *catalogue.small, *catalogue.also_in_out]
    names += [name for name in _ROW_TABLES_OF_OUT if name in catalogue.rows]
    # A run that fails on outliers or drift must leave some record of them.
    ordered = {order.name for order in earlier if order.kind == "table"}
    checks = {"outliers": flags.fail_on_outliers, **dict.fromkeys(DRIFT_TABLES, flags.fail_on_drift)}
    names += [name for name, is_checked in checks.items() if is_checked and name not in ordered]
    return names


def _folder_or_workbook(
    place: Location, names: Sequence[str], catalogue: Catalogue, table_format: str
) -> list[OutputFile]:
    extension, compression = split_extension(place.path)
    if extension == "xlsx" and not compression:
        return [_table(name, place, "--out", "xlsx", optional=True) for name in names]
    named_like_a_table = extension in _FORMAT_OF_EXTENSION
    if not place.is_folder() and (place.is_file() or place.is_stream() or named_like_a_table):
        raise UsageError(
            f"--out takes a folder, a .xlsx workbook or a .docx document, not {quoted(place.path)}. "
            "For one table use --table NAME=PATH."
        )
    return _folder(place, names, catalogue, table_format)


def _folder(folder: Location, names: Sequence[str], catalogue: Catalogue, table_format: str) -> list[OutputFile]:
    extension = _extension_of(table_format)
    orders = [_table(name, folder / f"{name}.{extension}", "--out", table_format, optional=True) for name in names]
    orders.append(OutputFile("report", folder / "report.txt", "--out"))
    if "scree" in catalogue.figures:
        orders.append(OutputFile("scree", folder / "scree.txt", "--out"))
    if catalogue.saved_as:
        orders.append(OutputFile("model", folder / catalogue.saved_as, "--out", optional=True))
    return orders
