"""From paths and options to one source: format detection, and the wrappers for --transpose, --labels and --where.

Every reader that a plain text file does not need is imported where it is used, which keeps a small job fast.
"""

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.formats import PARQUET_EXTENSIONS, PARQUET_START, SUMMARY_START, split_extension
from dimred_cli.core.options import INPUT_FORMATS, Options, split_recode
from dimred_cli.core.text import counted, quoted, suggestion
from dimred_cli.readers.bad_cells import not_a_number
from dimred_cli.readers.csv import open_printed_matrix, open_text
from dimred_cli.readers.levels import changes_numbers, codes_of, read_scale
from dimred_cli.readers.numbers import is_number_like
from dimred_cli.readers.selection import Selector, mentions_element
from dimred_cli.readers.source import Source
from dimred_cli.readers.streams import detect_compression, peek_contents, side_encoding
from dimred_cli.runtime.executor import Executor
from dimred_cli.runtime.location import STANDARD, Location

_TEXT_FORMATS = ("csv", "tsv")
_WORKBOOK_FORMATS = ("xlsx", "xls", "ods")
_FORMAT_BY_EXTENSION = {
    **{name: name for name in INPUT_FORMATS},
    **dict.fromkeys(PARQUET_EXTENSIONS, "parquet"),
    **dict.fromkeys(("arrow", "arrows", "ipc"), "feather"),
    # The delimiter of a .tsv file is detected like any other, since the extension is often wrong.
    "tsv": "csv",
    "ndjson": "jsonl",
    "xlsm": "xlsx",
    "zsav": "sav",
}
_ARROW_STREAM_START = b"\xff\xff\xff\xff"
# These patterns of first bytes show a format, whatever the file's extension.
_SIGNATURES = {
    "parquet": PARQUET_START,
    "feather": b"ARROW1\x00|" + _ARROW_STREAM_START,
    "npy": b"\x93NUMPY",
    "jsonl": rb'(?!%s)(?:\xef\xbb\xbf)?\s*\{ *"[^"\n]*" *:' % re.escape(SUMMARY_START),
}


class _UnsupportedFormat(NamedTuple):
    """A format that dimred recognises only in order to say how to convert it."""

    description: str
    extensions: tuple[str, ...]
    # A file may begin with any of these.
    signatures: tuple[bytes, ...]
    # `{path}` stands for the file's path, in quotes.
    remedy: str


_IN_PYTHON = "Convert it in Python: import "
_SAVE_MATRIX = "pandas.DataFrame(matrix).add_prefix('x').to_parquet('data.parquet')"
_SPARSE_ARCHIVE = _UnsupportedFormat(
    "a SciPy sparse matrix (.npz)",
    (),
    (),
    _IN_PYTHON + "pandas, scipy; matrix = scipy.sparse.load_npz({path}).toarray(); " + _SAVE_MATRIX,
)
# Each of SciPy's sparse formats has one of these as the first file in its archive.
_SPARSE_START = re.compile(rb"PK\x03\x04.{26}(indices|row|coords|offsets)\.npy", re.DOTALL)
_UNSUPPORTED_FORMATS = (
    _UnsupportedFormat(
        "a zip archive",
        ("zip",),
        (b"PK\x03\x04",),
        "Unpack it with unzip, and give the files inside. If it is a workbook, add --input-format xlsx.",
    ),
    _UnsupportedFormat("a summary in a pipe or a compressed file", (), (SUMMARY_START,), "Give it as a plain file."),
    _UnsupportedFormat(
        "one JSON array",
        (),
        (b'[{"', b"[ {", b"[\n", b"[\r\n"),
        _IN_PYTHON + "pandas; pandas.read_json({path}).to_parquet('data.parquet')",
    ),
    _UnsupportedFormat("a tar archive", ("tar", "tgz"), (), "Unpack it with tar -xf, and give the files inside."),
    _UnsupportedFormat(
        "an AnnData (.h5ad) file",
        ("h5ad",),
        (),
        _IN_PYTHON + "anndata; anndata.read_h5ad({path}).to_df().to_parquet('data.parquet')",
    ),
    _UnsupportedFormat(
        "an HDF5 file",
        ("h5", "hdf5", "loom"),
        (b"\x89HDF\r\n",),
        "Export the table as Parquet or CSV from the program that wrote it.",
    ),
    _UnsupportedFormat(
        "a Matrix Market (.mtx) file",
        ("mtx",),
        (b"%%MatrixMarket",),
        "Count matrices have a row for each gene, so .T below makes the cells the rows; leave it out if your rows are "
        "the observations already. " + _IN_PYTHON + "pandas, scipy; "
        "matrix = scipy.sparse.coo_array(scipy.io.mmread({path})).toarray().T; " + _SAVE_MATRIX,
    ),
    _UnsupportedFormat(
        "an R (.rds) file", ("rds",), (b"X\n\x00\x00\x00",), "Convert it in R: write.csv(readRDS({path}), 'data.csv')"
    ),
    _UnsupportedFormat(
        "an R workspace",
        ("rdata", "rda"),
        (b"RDX2\n", b"RDX3\n"),
        "Convert its first object in R: write.csv(get(load({path})[1]), 'data.csv')",
    ),
    _UnsupportedFormat(
        "a Weka (.arff) file",
        ("arff",),
        (b"@relation ", b"@RELATION ", b"@Relation "),
        _IN_PYTHON + "pandas, scipy; pandas.DataFrame(scipy.io.arff.loadarff({path})[0]).to_parquet('data.parquet')",
    ),
    _UnsupportedFormat(
        "a NumPy archive (.npz)",
        ("npz",),
        (),
        "Unpack it with unzip, and give one of the .npy files inside.",
    ),
)


def open_source(
    data: Sequence[str] | pa.Table,
    options: Options,
    executor: Executor,
    *,
    matrix: bool = False,
    exclude: Sequence[str] = (),
) -> Source:
    """Return the one source that the files, or the Arrow table, make under these options.

    `data` lists files or folders, or is empty for standard input. `matrix` says that text is a correlation or
    covariance matrix, as for --matrix. `exclude` may name columns that --transpose must not take as observations.
    """
    if isinstance(data, pa.Table):
        from dimred_cli.readers.tables import open_table

        sources = [open_table(data, "the data", options)]
    else:
        sources = _open_paths(list(data) or [STANDARD], options, matrix)
    headers = frozenset(map(header_of, sources))
    _require_levels_in_use(sources, options)

    if options.transpose:
        from dimred_cli.readers.transpose import transpose

        # Each file brings more observations of the same variables.
        sources = [transpose(source, options, exclude) for source in sources]
    source = sources[0]
    if len(sources) > 1:
        from dimred_cli.readers.combine import concatenate

        source = concatenate(counted(len(sources), "file"), sources, [{}] * len(sources))
    selector = Selector([column.name for column in source.metadata.columns])
    selector.many((split_recode(rule)[0] for rule in options.recode), "--recode")
    extracted = selector.many(options.extract_numbers, "--extract-numbers")
    for column in source.metadata.columns if extracted else ():
        if extracted.get(column.name) and column.first_text:
            remedy = "--extract-numbers needs one number in each cell, so correct the column or leave that flag out."
            raise not_a_number(column.first_text.place, column.name, column.first_text.value, remedy)
    if options.labels:
        from dimred_cli.readers.combine import join_labels

        # The layout options describe the data, and the labels are often saved another way.
        location = Location(str(options.labels))
        label_options = Options(encoding=side_encoding(location, options.encoding), na=options.na)
        source = join_labels(source, _open_location(location, label_options, matrix=False, seen={}), executor)
    if options.where:
        from dimred_cli.readers.filter import filter_rows

        if tested := [name for name in source.metadata.unexpanded_lists if mentions_element(options.where, name)]:
            from dimred_cli.readers.vectors import expand_lists

            source = expand_lists(source, tested)
        source = filter_rows(source, options.where)
    return source.with_metadata(headers=headers)


def header_of(source: Source) -> frozenset[str]:
    """Return the names of the columns that a source's files store, without those that come from folder names."""
    return frozenset(column.name for column in source.metadata.columns if column.exclusion_reason != "partition")


def _require_levels_in_use(sources: Sequence[Source], options: Options) -> None:
    """Raise an error if a scale of --levels that renumbers answers cannot be applied to the input.

    The answers would otherwise be analysed with their original numbers.
    """
    used = [codes for source in sources for codes in source.metadata.style.level_codes.values()]
    for listed in options.levels:
        codes = codes_of([read_scale(listed)])
        if not changes_numbers(codes):
            continue
        if options.transpose:
            raise UsageError(f"--levels {quoted(listed)} renumbers answers, which cannot go with --transpose.")
        if all(map(is_number_like, codes)) and not any(codes.keys() <= own.keys() for own in used):
            raise DataError(
                f"No column has only answers of --levels {quoted(listed)}. Add --na for other codes, or leave it out."
            )


def _open_paths(paths: list[str], options: Options, matrix: bool) -> list[Source]:
    """Return a source for each file, folder or "-" (standard input). Raise if one is repeated, or "-" is a terminal."""
    if paths.count(STANDARD) > 1:
        raise UsageError("Standard input ('-') can be given only once.")
    if STANDARD in paths and (sys.stdin is None or sys.stdin.isatty()):
        raise UsageError("No input: give a FILE, or pipe a table in. Add -h for examples.")
    files = [Location(path) for path in paths if path != STANDARD]
    # Standard input may be redirected from one of the files.
    seen = {
        file.resolve(): Location("standard input")
        for file in files
        if STANDARD in paths and file.is_same_file(Location(STANDARD))
    }
    return [_open_location(Location(path), options, matrix, seen) for path in paths]


def _open_location(location: Location, options: Options, matrix: bool, seen: dict[Location, Location]) -> Source:
    """Return a file or a folder as a source.

    `seen` maps each real file that has been opened to the path that led to it. A file in it already raises DataError.
    Of a folder, only the Parquet files are read.
    """

    def open_once(file: Location) -> Source:
        if first := seen.get(file.resolve()):
            names = f"{file} is given twice" if first == file else f"{first} and {file} are one file"
            raise DataError(f"{names}, so its rows would count twice. Give each file once.")
        seen[file.resolve()] = file
        return _open_file(file, options, matrix)

    if not location.is_folder():
        return open_once(location)
    from dimred_cli.readers.combine import concatenate
    from dimred_cli.readers.parquet import find_parquet_files

    files, partitions = zip(*find_parquet_files(location))
    return concatenate(f"{location} ({counted(len(files), 'file')})", list(map(open_once, files)), partitions)


def _open_file(location: Location, options: Options, matrix: bool) -> Source:
    """Return one file or pipe as a source, through the reader for its format. Raise DataError if it does not exist."""
    if not location.exists():
        hint = suggestion(location.name, location.parent.try_list_folder()) or " Check the path."
        raise DataError(f"{location} does not exist.{hint}")
    location = location.peek()
    format_name = _detect_format(location, options)
    if format_name == "tsv":
        options = replace(options, delimiter=options.delimiter or "\t")
    if format_name in _TEXT_FORMATS:
        return open_printed_matrix(location, options) if matrix else open_text(location, options)
    if format_name == "jsonl":
        from dimred_cli.readers.json_lines import open_json_lines

        return open_json_lines(location, options)
    if format_name in ("parquet", "feather"):
        from dimred_cli.readers.parquet import ArrowStream, Feather, Parquet, open_arrow_pipe, open_columnar

        if format_name == "parquet":
            return open_columnar(Parquet, location, options)
        if not _is_plain_file(location):
            return open_arrow_pipe(location, options)
        is_stream = location.first_bytes().startswith(_ARROW_STREAM_START)
        return open_columnar(ArrowStream if is_stream else Feather, location, options)
    if format_name == "npy":
        from dimred_cli.readers.npy import open_npy

        return open_npy(location, options)
    if format_name in _WORKBOOK_FORMATS:
        from dimred_cli.readers.excel import open_workbook

        return open_workbook(location, options)
    from dimred_cli.readers.spss import open_statistics_file

    return open_statistics_file(format_name, location, options)


def _detect_format(location: Location, options: Options) -> str:
    """Return the file's format, one of `INPUT_FORMATS`, or raise an error if it cannot be read in that format."""
    extension, _ = split_extension(location.path)
    start = peek_contents(location)
    by_contents = next((name for name, signature in _SIGNATURES.items() if re.match(signature, start)), None)
    name = options.input_format or by_contents or _FORMAT_BY_EXTENSION.get(extension, "csv")
    # A user who gives the format, or the lines to skip, has said how the file is to be read as text.
    is_explicit = options.input_format or (options.skip_rows is not None and b"\0" not in start)
    if name in _TEXT_FORMATS and not is_explicit:
        _refuse_unsupported(location, extension, start)
    is_sequential = name in (*_TEXT_FORMATS, "jsonl") or (name == "feather" and start.startswith(_ARROW_STREAM_START))
    if not is_sequential and not _is_plain_file(location):
        raise UsageError(
            f"{name} input must be a plain file, not a pipe or a compressed file. Save it as one first, or pipe CSV or "
            "an Arrow stream."
        )
    if options.sheet is not None and name not in _WORKBOOK_FORMATS:
        raise UsageError(f"--sheet applies to workbooks, and {location} is read as {name}.")
    return name


def _refuse_unsupported(location: Location, extension: str, start: bytes) -> None:
    """Raise DataError if the file's extension, or else the `start` of its contents, shows an unsupported format."""
    # A Weka file's signature comes after its comments, which begin with %.
    lines = (line.strip() for line in start.splitlines())
    starts = (start, next((line for line in lines if line and not line.startswith(b"%")), b""))
    by_extension = [known for known in _UNSUPPORTED_FORMATS if extension in known.extensions]
    by_contents = [known for known in _UNSUPPORTED_FORMATS if any(text.startswith(known.signatures) for text in starts)]
    found = [_SPARSE_ARCHIVE] if _SPARSE_START.match(start) else by_extension or by_contents
    if found:
        remedy = found[0].remedy.format(path=repr("FILE" if location.is_standard else location.path))
        raise DataError(f"{location.input_name} is {found[0].description}, which dimred does not read. {remedy}")


def _is_plain_file(location: Location) -> bool:
    """Return whether the location is a file that is not compressed as a whole.

    The extension cannot say, because in data.parquet.gzip it tells how the columns inside are compressed.
    """
    return location.is_file() and not detect_compression(location.first_bytes())
