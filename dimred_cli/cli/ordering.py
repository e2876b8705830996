"""From output flags to a list of orders, checked before any data is read."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from dimred_cli.cli.output_options import SHORT_FORMS, OutputOptions
from dimred_cli.core.catalogue import CATALOGUES, Catalogue, Wanted
from dimred_cli.core.errors import UsageError, require_extra
from dimred_cli.core.extensions import split_extension
from dimred_cli.core.orders import STDOUT, Order, is_stream
from dimred_cli.core.words import listing, quoted, suggestion

_FORMAT_OF = {name: name for name in ("csv", "tsv", "parquet", "jsonl", "markdown", "feather", "xlsx")}
_FORMAT_OF |= {"pq": "parquet", "md": "markdown", "ndjson": "jsonl", "arrow": "feather"}
_UNWRITTEN = ("json", "xls", "ods", "sav", "dta", "sas7bdat", "zip", "xz", "png", "svg", "pdf", "html")
_BINARY = ("parquet", "feather", "xlsx")
_FIGURE_FORMATS = ("png", "svg", "pdf")
_IN_A_FOLDER = ("scores", "predictions")


def orders_for(command: str, flags: OutputOptions, answers: bool) -> list[Order]:
    """`answers` says that one value is printed in place of the report."""
    catalogue = CATALOGUES[command]
    orders = [_named_table(request, command, flags.format) for request in flags.table]
    orders += [_table(name, path, f"--{name}", flags.format) for name in SHORT_FORMS for path in getattr(flags, name)]
    orders += [_figure(request, command) for request in flags.plot]
    orders += _everything(flags.out, catalogue, flags, orders) if flags.out else []
    orders += [Order("scree", _place(flags.scree), "--scree")] if flags.scree else []
    orders += [Order("model", _place(flags.save), "--save")] if flags.save else []
    orders += [Order("json", STDOUT, "--json")] * flags.json
    if flags.html:
        require_extra("plot", "matplotlib", "--html")
        orders.append(Order("page", _place(flags.html), "--html"))
    if command == "apply" and not orders:
        orders.append(_table("scores", STDOUT, "scores", flags.format))
    if all(order.path != STDOUT for order in orders) and (answers or not flags.quiet):
        orders.append(Order("answer" if answers else "report", STDOUT, "the report"))
    return orders


def wanted_by(orders: Sequence[Order], catalogue: Catalogue, flags: OutputOptions) -> Wanted:
    def names(kind: str, optional: bool) -> frozenset[str]:
        return frozenset(order.name for order in orders if order.kind == kind and order.optional == optional)

    return Wanted(
        tables=names("table", False),
        figures=names("figure", False),
        optional_tables=names("table", True),
        optional_figures=frozenset(catalogue.figures if flags.html else ()),
        model=bool(flags.save),
        explains_gaps=bool(flags.out),
        accuracy=bool(flags.out or flags.html),
        outlier_count=flags.fail_on_outliers,
    )


def _place(path: str) -> str:
    """The shell expands ~ only at the start of a word, so not in NAME=~/file."""
    return STDOUT if path in ("/dev/stdout", "/dev/fd/1") else os.path.expanduser(path)


def _known(name: str, known: Sequence[str], flag: str, command: str) -> str:
    if (tidy := name.lower().replace("_", "-")) not in known:
        noun = "table" if flag == "--table" else "figure"
        raise UsageError(
            f"{flag}: {command} has no {noun} {quoted(name)}.{suggestion(name, known)} It has {listing(known, 30)}."
        )
    return tidy


def _named_table(request: str, command: str, default_format: str) -> Order:
    name, _, path = request.partition("=")
    name = _known(name, CATALOGUES[command].tables, "--table", command)
    return _table(name, path or STDOUT, f"--table {name}", default_format)


def _table(name: str, path: str, flag: str, default_format: str, optional: bool = False) -> Order:
    path = _place(path)
    extension, compression = split_extension(path)
    kind = _FORMAT_OF.get(extension, default_format)
    if extension in _UNWRITTEN or (compression and kind in _BINARY):
        raise UsageError(
            f"{flag}: a table cannot be written as {os.path.basename(path)}. Use .csv, .tsv, .jsonl or .md "
            "(each also with .gz, .bz2 or .zst), or .parquet, .feather or .xlsx."
        )
    if kind in _BINARY and path == STDOUT and sys.stdout.isatty():
        raise UsageError(f"{flag}: {kind} is not text, so it cannot go to a terminal. Give a path, or redirect it.")
    if kind == "xlsx":
        require_extra("formats", "xlsxwriter", f"Writing {path}")
    return Order("table", path, flag, name, kind, compression, optional)


def _figure(request: str, command: str) -> Order:
    name, _, path = request.partition("=")
    name, path = _known(name, CATALOGUES[command].figures, "--plot", command), _place(path)
    if path == STDOUT and name in ("scree", "scores"):
        return Order("scree" if name == "scree" else "figure", path, f"--plot {name}", name)
    extension, compression = split_extension(path)
    if extension not in _FIGURE_FORMATS or compression:
        raise UsageError(f"--plot {name} needs a path that ends in .png, .svg or .pdf, as in --plot {name}={name}.png.")
    require_extra("plot", "matplotlib", "--plot")
    return Order("figure", path, f"--plot {name}", name, extension)


def _everything(place: str, catalogue: Catalogue, flags: OutputOptions, named: Sequence[Order]) -> list[Order]:
    names = ["summary", *catalogue.small, *(name for name in _IN_A_FOLDER if name in catalogue.rows)]
    # A run that fails on outliers must leave some record of them.
    names += ["outliers"] * (
        flags.fail_on_outliers and all(order.name != "outliers" for order in named if order.kind == "table")
    )
    return list(_folder_or_workbook(_place(place), names, catalogue, flags.format))


def _folder_or_workbook(place: str, names: list[str], catalogue: Catalogue, table_format: str) -> Iterator[Order]:
    if split_extension(place) == ("xlsx", None):
        yield from (_table(name, place, "--out", "xlsx", optional=True) for name in names)
        return
    if (
        is_stream(place)
        or os.path.isfile(place)
        or (split_extension(place)[0] in _FORMAT_OF and not os.path.isdir(place))
    ):
        raise UsageError(
            f"--out takes a folder or a .xlsx workbook, not {quoted(place)}. For one table use --table NAME=PATH."
        )
    extension = "md" if table_format == "markdown" else table_format
    yield from (_table(name, os.path.join(place, f"{name}.{extension}"), "--out", table_format, True) for name in names)
    yield Order("report", os.path.join(place, "report.txt"), "--out")
    if "scree" in catalogue.figures:
        yield Order("scree", os.path.join(place, "scree.txt"), "--out")
    if catalogue.has_model:
        yield Order("model", os.path.join(place, "model.json"), "--out", optional=True)


def check_places(orders: Sequence[Order], inputs: Sequence[str]) -> None:
    taken: dict[Path, Order] = {}
    for order in orders:
        if order.path == os.devnull:
            continue
        if os.path.isdir(order.path) or order.path.endswith(os.sep):
            raise UsageError(f"{order.flag}: {order.path} is a folder. Give a file's path, or use --out for a folder.")
        place = Path(STDOUT if order.path == STDOUT else os.path.realpath(order.path))
        for other_place, other in taken.items():
            one_workbook = order.flag == other.flag == "--out"
            if not one_workbook and (place.is_relative_to(other_place) or other_place.is_relative_to(place)):
                where = "standard output" if order.path == STDOUT else min(order.path, other.path, key=len)
                raise UsageError(f"{other.flag} and {order.flag} would both write to {where}. Give each its own path.")
        taken[place] = order
        if not is_stream(order.path) and any(_reads(source, place) for source in inputs):
            raise UsageError(
                f"{order.flag}: {order.path} is also an input, which would be lost. Write to another path."
            )


def _reads(source: str, place: Path) -> bool:
    if os.path.isdir(source):
        return place.is_relative_to(os.path.realpath(source)) and place.suffix.lower() in (".parquet", ".pq")
    with suppress(OSError):
        return os.path.samestat(os.fstat(0) if source == "-" else os.stat(source), place.stat())
    return False
