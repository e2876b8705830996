"""The flags that say what to write, and where."""

from collections.abc import Sequence
from typing import Annotated

from dimred_cli.core.flag_values import path, whole
from dimred_cli.core.flags import COMPARING, FIGURES, OUTPUT, Declared, Flag, Flags, declared
from dimred_cli.core.frozen import frozen_with_keywords
from dimred_cli.core.options import InputOptions
from dimred_cli.core.results.catalogue import Catalogue
from dimred_cli.pipeline.command import Command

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


@frozen_with_keywords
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


def flags_of(command: Command[InputOptions]) -> list[Declared]:
    """The command's own options, and those of the output that apply to it."""
    output = [option for option in declared(OutputOptions) if _is_offered(option.field, command.catalogue)]
    return [*declared(command.options), *output]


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
