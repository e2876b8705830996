"""The flags that say what to write and where, and the list of output files that they stand for.

All of this is checked before any data is read, and must not load NumPy.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from dimred_cli.commands.catalogue import COMMANDS, Command
from dimred_cli.core.errors import UsageError, require_extra
from dimred_cli.core.flags import COMPARING, FIGURES, OUTPUT, RUN, Declared, Flag, Flags, declared, path, whole
from dimred_cli.core.formats import SETTINGS_FILE, SUMMARY_FILE, split_extension
from dimred_cli.core.options import Options
from dimred_cli.core.outputs import DRIFT_TABLES, Catalogue, RequestedOutputs
from dimred_cli.core.phrases import LANGUAGES
from dimred_cli.core.text import listing, quoted, suggestion
from dimred_cli.runtime.location import Location
from dimred_cli.runtime.streams import is_terminal
from dimred_cli.writers.paths import STDOUT, Kind, OutputFile

TABLE_FORMATS = ("csv", "tsv", "parquet", "jsonl", "markdown")
# These tables have a flag of their own, such as --scores.
SHORT_FORMS = ("scores", "loadings", "communalities", "variance", "predictions")

_FORMAT_OF_EXTENSION = {
    **{name: name for name in (*TABLE_FORMATS, "feather", "npy", "xlsx")},
    "ndjson": "jsonl",
    "md": "markdown",
    "pq": "parquet",
    "arrow": "feather",
}
# These promise a format that no table is written in. Any other extension gets the format of --format.
_REFUSED_EXTENSIONS = {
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
}
_BINARY_FORMATS = ("parquet", "feather", "npy", "xlsx")
_FORMATS_WITH_LISTS = ("parquet", "feather", "jsonl")
_FIGURE_FORMATS = ("png", "svg", "pdf")
_TABLES_OF_NUMBERS = ("scores", "reconstruction", "contributions", "scale-scores")
_ROW_TABLES_OF_OUT = ("scores", "predictions")

Paths = Sequence[str]


def _short_flag(table: str) -> Flag:
    """Return the declaration of a table's own flag, such as --scores."""
    return Flag(OUTPUT, f"Short for --table {table}=PATH.", "PATH", path, repeats=True)


def _parse_axes(value: object) -> tuple[int, int]:
    """Return the two axis numbers in a text such as "2,3". Raise ValueError with what was expected otherwise."""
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
    """The options that only the command line has: which outputs to write, where, and in what format."""

    table: Annotated[
        Paths, Flag(OUTPUT, "Write a table; without PATH, to standard output.", "NAME[=PATH]", path, repeats=True)
    ] = ()
    scores: Annotated[Paths, _short_flag("scores")] = ()
    loadings: Annotated[Paths, _short_flag("loadings")] = ()
    communalities: Annotated[Paths, _short_flag("communalities")] = ()
    variance: Annotated[Paths, _short_flag("variance")] = ()
    predictions: Annotated[Paths, _short_flag("predictions")] = ()
    vector: Annotated[
        str | None, Flag(OUTPUT, "Write the scores as one list column of float32 with this name.", "NAME")
    ] = None
    scree: Annotated[str | None, Flag(FIGURES, "The text scree plot alone; - is standard output.", "PATH", path)] = None
    out: Annotated[
        str | None, Flag(OUTPUT, "Report, model and tables in a folder; or book.xlsx; or report.docx.", "DIR", path)
    ] = None
    json: Annotated[bool, Flag(OUTPUT, "Summary, small tables and warnings as JSON on standard output.")] = False
    save: Annotated[
        str | None,
        Flag(
            OUTPUT,
            "A fit's model, for dimred apply. summarize saves its summary, and inspect its settings.",
            "PATH",
            path,
        ),
    ] = None
    plot: Annotated[
        Paths, Flag(FIGURES, "A figure as .png, .svg or .pdf; scores=- draws in text.", "KIND=PATH", path, repeats=True)
    ] = ()
    axes: Annotated[
        tuple[int, int] | None, Flag(FIGURES, "The axes of a scores plot or biplot, such as 2,3.", "X,Y", _parse_axes)
    ] = None
    point_labels: Annotated[
        str | None, Flag(FIGURES, "The column that names the rows, and labels the points.", "COLUMN")
    ] = None
    html: Annotated[str | None, Flag(OUTPUT, "The report and figures as one page.", "PATH", path)] = None
    title: Annotated[str | None, Flag(OUTPUT, "The title of the report, the page or the document.", "TEXT")] = None
    language: Annotated[
        str, Flag(OUTPUT, "The language of pages, documents and figures.", "CODE", choices=LANGUAGES)
    ] = "en"
    format: Annotated[
        str, Flag(OUTPUT, "For standard output and --out; a path's extension wins.", "FORMAT", choices=TABLE_FORMATS)
    ] = "csv"
    excel: Annotated[bool, Flag(OUTPUT, "CSV and TSV for Excel: a byte order mark, and no formulas.")] = False
    digits: Annotated[
        int | None, Flag(OUTPUT, "Decimals. Unset, 3 in the report and exact in tables.", "N", whole(0, 17))
    ] = None
    quiet: Annotated[bool, Flag(OUTPUT, "No report and no progress bar.")] = False
    config: Annotated[
        str | None, Flag(RUN, "Flags from a TOML file, as inspect --save writes. The command line wins.", "FILE", path)
    ] = None
    fail_on_outliers: Annotated[bool, Flag(COMPARING, "Exit with 3, after writing, if a row is an outlier.")] = False
    fail_on_drift: Annotated[bool, Flag(COMPARING, "Exit with 3, after writing, if the rows have drifted.")] = False


def flags_of(command: Command) -> list[Declared]:
    """Return the declarations of all a command's flags: its own options, and the output options that apply to it."""
    output = [option for option in declared(OutputOptions) if _is_offered(option.field, command.catalogue)]
    return [*declared(Options, command.name), *output]


def output_files_for(
    command: str, catalogue: Catalogue, flags: OutputOptions, answers: bool, default_table: str | None
) -> list[OutputFile]:
    """Return every output that the flags ask for, and the report unless --quiet or another takes standard output.

    With `answers`, the command prints one value in place of the report. `default_table` goes to standard output if the
    flags ask for nothing. Raise UsageError if the flags do not fit the command or each other.
    """
    outputs = _table_outputs(command, catalogue, flags)
    outputs += [_figure_output(request, command, catalogue) for request in flags.plot]
    if flags.out:
        outputs += _out_outputs(Location.for_output(flags.out), catalogue, flags, outputs)
    outputs += _document_outputs(flags)
    if catalogue.saved_as == SUMMARY_FILE and not outputs:
        raise UsageError(f"{command} needs a place for the summary. Add --save NAME.dimred.")
    if default_table and not outputs:
        outputs.append(_table_output(default_table, STDOUT, default_table, flags.format))
    if not any(output.place.is_standard for output in outputs):
        if answers:
            outputs.append(OutputFile("answer", STDOUT, "the report"))
        elif not flags.quiet:
            outputs.append(OutputFile("report", STDOUT, "the report"))
    _check_figure_flags(flags, outputs)
    _check_npy_tables(outputs)
    if flags.excel:
        outputs = _mark_for_spreadsheet(outputs)
    return outputs if flags.vector is None else _mark_as_vector(flags.vector, outputs)


def requested_outputs(outputs: Sequence[OutputFile], catalogue: Catalogue, flags: OutputOptions) -> RequestedOutputs:
    """Return what the analysis must compute in order to write these outputs."""

    def names(kind: Kind, optional: bool) -> frozenset[str]:
        return frozenset(output.name for output in outputs if output.kind == kind and output.optional == optional)

    kinds = {output.kind for output in outputs}
    optional_figures: tuple[str, ...] = ("scree",) if "scree" in kinds else ()
    if kinds & {"page", "word"}:
        shows_rows = "page" in kinds or flags.axes or flags.point_labels
        optional_figures = catalogue.figures if shows_rows else catalogue.word_figures or catalogue.figures
    return RequestedOutputs(
        tables=names("table", optional=False),
        figures=names("figure", optional=False),
        optional_tables=names("table", optional=True),
        optional_figures=frozenset(optional_figures),
        sheets=frozenset(output.name for output in outputs if output.format == "xlsx"),
        model=bool(flags.save),
        lists_skipped=bool(flags.out) and "word" not in kinds,
        accuracy=bool(flags.out or flags.html),
        fail_on_outliers=flags.fail_on_outliers,
        fail_on_drift=flags.fail_on_drift,
        report=bool(kinds & {"report", "page", "word"}),
        page="page" in kinds,
        word="word" in kinds,
        only_tables=kinds == {"table"},
        axes=flags.axes,
        point_labels=flags.point_labels,
    )


def stale_files(flags: OutputOptions, outputs: Sequence[OutputFile], inputs: Sequence[Location]) -> list[Location]:
    """Return the files that an earlier run of any command left in --out, and that this run neither reads nor writes.

    Only the names that --out uses count, and only in a folder that has a report.txt.
    """
    if not flags.out:
        return []
    folder = Location.for_output(flags.out)
    present = set(folder.try_list_folder())
    # Without a report no run has written here, and a file such as items.csv is the user's own.
    if "report.txt" not in present:
        return []
    tables = {"summary", "outliers", *DRIFT_TABLES, *_ROW_TABLES_OF_OUT}
    for command in COMMANDS.values():
        tables.update(command.catalogue.small, command.catalogue.also_in_out)
    names = {_file_name(table, table_format) for table in tables for table_format in TABLE_FORMATS}
    found = [folder / name for name in sorted(present & {*names, "scree.txt", "model.json"})]
    in_use = [*inputs, *(output.place for output in outputs if not output.place.is_standard)]
    return [file for file in found if not any(map(file.is_same_file, in_use))]


def _is_offered(option: str, catalogue: Catalogue) -> bool:
    """Return whether an output option applies to a command that has this catalogue of tables and figures."""
    conditions = {name: name in catalogue.tables for name in SHORT_FORMS}
    conditions |= {
        "vector": "scores" in catalogue.rows,
        "scree": "scree" in catalogue.figures,
        "axes": "scores" in catalogue.figures,
        "point_labels": "scores" in catalogue.figures,
        "save": catalogue.saved_as is not None,
        "plot": bool(catalogue.figures),
        "html": bool(catalogue.figures),
        "language": bool(catalogue.figures),
        "fail_on_outliers": "outliers" in catalogue.rows,
        "fail_on_drift": "drift" in catalogue.named,
    }
    return conditions.get(option, True)


def _table_outputs(command: str, catalogue: Catalogue, flags: OutputOptions) -> list[OutputFile]:
    """Return the outputs that are requested by --table NAME=PATH, or by a flag such as --scores PATH."""
    outputs = []
    for request in flags.table:
        given_name, _, path = request.partition("=")
        name = _resolve_name(given_name, catalogue.tables, "--table", command)
        location = Location.for_output(path) if path else STDOUT
        outputs.append(_table_output(name, location, f"--table {name}", flags.format))
    for name in SHORT_FORMS:
        for path in getattr(flags, name):
            outputs.append(_table_output(name, Location.for_output(path), f"--{name}", flags.format))
    return outputs


def _table_output(name: str, location: Location, flag: str, default_format: str, optional: bool = False) -> OutputFile:
    """Return the output for one table, in the format that its extension names, or else in `default_format`.

    Raise UsageError for a format that no table is written in, or for a binary format on a terminal. An `optional` table
    is skipped if it is unavailable.
    """
    extension, compression = split_extension(location.path)
    table_format = _FORMAT_OF_EXTENSION.get(extension, default_format)
    is_binary = table_format in _BINARY_FORMATS
    if extension in _REFUSED_EXTENSIONS or compression == "xz" or (compression and is_binary):
        raise UsageError(
            f"{flag}: a table cannot be written as {location.name}. Use .csv, .tsv, .jsonl or .md "
            "(each also with .gz, .bz2 or .zst), or .parquet, .feather, .npy or .xlsx."
        )
    if is_binary and location.is_standard and is_terminal(sys.stdout):
        raise UsageError(
            f"{flag}: {table_format} is not text, so it cannot go to a terminal. Give a path, or redirect it."
        )
    if table_format == "xlsx":
        require_extra("formats", "xlsxwriter", f"Writing {location}")
    return OutputFile("table", location, flag, name, table_format, compression, optional)


def _figure_output(request: str, command: str, catalogue: Catalogue) -> OutputFile:
    """Return the output for one KIND=PATH given to --plot. Raise UsageError for an unknown kind or extension."""
    given_name, _, path = request.partition("=")
    name = _resolve_name(given_name, catalogue.figures, "--plot", command)
    location = Location.for_output(path)
    flag = f"--plot {name}"
    # Only these two can be drawn in text.
    if location.is_standard and name == "scree":
        return OutputFile("scree", location, flag, name)
    if location.is_standard and name == "scores":
        return OutputFile("figure", location, flag, name)
    extension, compression = split_extension(location.path)
    if extension not in _FIGURE_FORMATS or compression:
        raise UsageError(f"{flag} needs a path that ends in .png, .svg or .pdf, as in {flag}={name}.png.")
    require_extra("plot", "matplotlib", "--plot")
    return OutputFile("figure", location, flag, name, extension)


def _resolve_name(name: str, known: Sequence[str], flag: str, command: str) -> str:
    """Return a table's or figure's name as `known` spells it. Raise UsageError, with a suggestion, if it is unknown."""
    normalised = name.lower().replace("_", "-")
    if normalised not in known:
        noun = "table" if flag == "--table" else "figure"
        raise UsageError(
            f"{flag}: {command} has no {noun} {quoted(name)}.{suggestion(name, known)} It has {listing(known, 30)}."
        )
    return normalised


def _document_outputs(flags: OutputOptions) -> list[OutputFile]:
    """Return the outputs of --scree, --save, --json and --html. Raise DataError if --html lacks matplotlib."""
    outputs = []
    if flags.scree:
        outputs.append(OutputFile("scree", Location.for_output(flags.scree), "--scree"))
    if flags.save:
        outputs.append(OutputFile("model", Location.for_output(flags.save), "--save"))
    if flags.json:
        outputs.append(OutputFile("json", STDOUT, "--json"))
    if flags.html:
        require_extra("plot", "matplotlib", "--html")
        outputs.append(OutputFile("page", Location.for_output(flags.html), "--html"))
    return outputs


def _out_outputs(
    location: Location, catalogue: Catalogue, flags: OutputOptions, others: Sequence[OutputFile]
) -> list[OutputFile]:
    """Return the outputs of --out: a Word file, a workbook's sheets or a folder's files.

    Raise UsageError if the path is a stream or another kind of file.
    """
    extension, compression = split_extension(location.path)
    if extension == "docx" and not compression and not location.names_a_folder():
        require_extra("formats", "docx", f"Writing {location}")
        require_extra("plot", "matplotlib", f"Drawing the figures of {location}")
        if catalogue.saved_as == SETTINGS_FILE:
            raise UsageError("inspect writes no document. Give --out a folder or a .xlsx workbook.")
        return [OutputFile("word", location, "--out")]

    tables = _tables_of_out(catalogue, flags, others)
    if extension == "xlsx" and not compression:
        return [_table_output(name, location, "--out", "xlsx", optional=True) for name in tables]

    if not location.is_folder() and (location.is_file() or location.is_stream() or extension in _FORMAT_OF_EXTENSION):
        raise UsageError(
            f"--out takes a folder, a .xlsx workbook or a .docx document, not {quoted(location.path)}. "
            "For one table use --table NAME=PATH."
        )
    outputs = [
        _table_output(name, location / _file_name(name, flags.format), "--out", flags.format, optional=True)
        for name in tables
    ]
    outputs.append(OutputFile("report", location / "report.txt", "--out"))
    if "scree" in catalogue.figures:
        outputs.append(OutputFile("scree", location / "scree.txt", "--out"))
    if catalogue.saved_as:
        outputs.append(OutputFile("model", location / catalogue.saved_as, "--out", optional=True))
    return outputs


def _tables_of_out(catalogue: Catalogue, flags: OutputOptions, others: Sequence[OutputFile]) -> list[str]:
    """Return the names of the tables that --out writes, given the outputs that other flags ask for."""
    names = ["summary", *catalogue.small, *catalogue.also_in_out]
    names += [name for name in _ROW_TABLES_OF_OUT if name in catalogue.rows]
    # A run that fails on outliers or drift must leave some record of them.
    written_elsewhere = {output.name for output in others if output.kind == "table"}
    checks = {"outliers": flags.fail_on_outliers, **dict.fromkeys(DRIFT_TABLES, flags.fail_on_drift)}
    return names + [name for name, is_checked in checks.items() if is_checked and name not in written_elsewhere]


def _file_name(table: str, table_format: str) -> str:
    """Return the name of a table's file in the --out folder."""
    return f"{table}.{'md' if table_format == 'markdown' else table_format}"


def _check_figure_flags(flags: OutputOptions, outputs: Sequence[OutputFile]) -> None:
    """Raise UsageError if --axes or --point-labels is given without a figure that would use it."""
    if any(output.kind in ("page", "word") for output in outputs):
        return
    figures = [output for output in outputs if output.kind == "figure"]
    if flags.axes and not any(output.name in ("scores", "biplot") for output in figures):
        raise UsageError("--axes needs a scores plot or a biplot. Add --plot scores=scores.png.")
    drawn = {output.name for output in figures if not output.place.is_standard}
    names_rows = drawn & {"scores", "biplot", "outliers"} or any(output.name == "extremes" for output in outputs)
    if flags.point_labels and not names_rows:
        raise UsageError("--point-labels needs a figure of the rows in a file. Add --plot scores=scores.png.")


def _check_npy_tables(outputs: Sequence[OutputFile]) -> None:
    """Raise UsageError if any table but those in `_TABLES_OF_NUMBERS` is to be written as .npy."""
    for output in outputs:
        if output.format == "npy" and output.name not in _TABLES_OF_NUMBERS:
            raise UsageError(
                f"{output.flag}: .npy is for the row tables of numbers ({listing(_TABLES_OF_NUMBERS)}), and cannot "
                f"hold the names in {output.name}. Use .csv or .parquet."
            )


def _mark_for_spreadsheet(outputs: Sequence[OutputFile]) -> list[OutputFile]:
    """Return the outputs with --excel applied to each CSV and TSV table. Raise UsageError if there is none."""
    delimited = [output for output in outputs if output.format in ("csv", "tsv")]
    if not delimited:
        raise UsageError("--excel shapes CSV and TSV, which nothing asks for. Add --out DIR, or leave --excel out.")
    return [replace(output, for_spreadsheet=True) if output in delimited else output for output in outputs]


def _mark_as_vector(name: str, outputs: Sequence[OutputFile]) -> list[OutputFile]:
    """Return the outputs with `--vector name` applied to the scores. Raise UsageError if it cannot apply."""
    if not name.strip():
        raise UsageError("--vector needs a name for the column, as in --vector embedding.")
    scores = [output for output in outputs if output.kind == "table" and output.name == "scores"]
    if not scores:
        raise UsageError("--vector shapes the scores, which nothing asks for. Add --scores scores.parquet.")
    for output in scores:
        if output.format not in _FORMATS_WITH_LISTS:
            raise UsageError(
                f"--vector writes a list in each row, which {output.format} cannot hold. Write the scores as .parquet, "
                ".feather or .jsonl (--format sets that for standard output and --out), or leave --vector out."
            )
    return [replace(output, vector=name) if output in scores else output for output in outputs]
