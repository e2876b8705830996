"""Formats that dimred does not read. Each is refused by name, with a way to convert it."""

import re
from typing import NamedTuple

from dimred_cli.core.errors import DataError
from dimred_cli.core.extensions import SUMMARY_START, split_extension
from dimred_cli.system.location import Location


class _Foreign(NamedTuple):
    description: str
    extensions: tuple[str, ...]
    # A file may begin with any of these.
    signatures: tuple[bytes, ...]
    # `{path}` stands for the file's path, in quotes.
    remedy: str


_IN_PYTHON = "Convert it in Python: import "
_SAVE_MATRIX = "pandas.DataFrame(matrix).add_prefix('x').to_parquet('data.parquet')"
_SPARSE_ARCHIVE = _Foreign(
    "a SciPy sparse matrix (.npz)",
    (),
    (),
    _IN_PYTHON + "pandas, scipy; matrix = scipy.sparse.load_npz({path}).toarray(); " + _SAVE_MATRIX,
)
# Each of SciPy's sparse formats has one of these as the first file in its archive.
_SPARSE_START = re.compile(rb"PK\x03\x04.{26}(indices|row|coords|offsets)\.npy", re.DOTALL)
_FORMATS = (
    _Foreign(
        "a zip archive",
        ("zip",),
        (b"PK\x03\x04",),
        "Unpack it with unzip, and give the files inside. If it is a workbook, add --input-format xlsx.",
    ),
    _Foreign("a summary in a pipe or a compressed file", (), (SUMMARY_START,), "Give it as a plain file."),
    _Foreign(
        "a JSON Lines file",
        ("jsonl", "ndjson"),
        (),
        _IN_PYTHON + "pandas; pandas.read_json({path}, lines=True).to_parquet('data.parquet')",
    ),
    _Foreign("a tar archive", ("tar", "tgz"), (), "Unpack it with tar -xf, and give the files inside."),
    _Foreign(
        "an AnnData (.h5ad) file",
        ("h5ad",),
        (),
        _IN_PYTHON + "anndata; anndata.read_h5ad({path}).to_df().to_parquet('data.parquet')",
    ),
    _Foreign(
        "an HDF5 file",
        ("h5", "hdf5", "loom"),
        (b"\x89HDF\r\n",),
        "Export the table as Parquet or CSV from the program that wrote it.",
    ),
    _Foreign(
        "a Matrix Market (.mtx) file",
        ("mtx",),
        (b"%%MatrixMarket",),
        "Count matrices have a row for each gene, so .T below makes the cells the rows; leave it out if your rows are "
        "the observations already. " + _IN_PYTHON + "pandas, scipy; "
        "matrix = scipy.sparse.coo_array(scipy.io.mmread({path})).toarray().T; " + _SAVE_MATRIX,
    ),
    _Foreign(
        "an R (.rds) file", ("rds",), (b"X\n\x00\x00\x00",), "Convert it in R: write.csv(readRDS({path}), 'data.csv')"
    ),
    _Foreign(
        "an R workspace",
        ("rdata", "rda"),
        (b"RDX2\n", b"RDX3\n"),
        "Convert its first object in R: write.csv(get(load({path})[1]), 'data.csv')",
    ),
    _Foreign(
        "a Weka (.arff) file",
        ("arff",),
        (b"@relation ", b"@RELATION ", b"@Relation "),
        _IN_PYTHON + "pandas, scipy; pandas.DataFrame(scipy.io.arff.loadarff({path})[0]).to_parquet('data.parquet')",
    ),
    _Foreign(
        "a NumPy archive (.npz)",
        ("npz",),
        (),
        "Unpack it with unzip, and give one of the .npy files inside.",
    ),
)


def refuse_foreign(location: Location, start: bytes) -> None:
    """Raise DataError if the file's name, or else the start of its unpacked contents, shows one of these formats."""
    extension, _ = split_extension(location.path)
    starts = (start, _below_comments(start))
    by_name = [known for known in _FORMATS if extension in known.extensions]
    by_contents = [known for known in _FORMATS if any(text.startswith(known.signatures) for text in starts)]
    if found := [_SPARSE_ARCHIVE] if _SPARSE_START.match(start) else by_name or by_contents:
        remedy = found[0].remedy.format(path=repr("FILE" if location.is_standard else location.path))
        raise DataError(f"{location.input_name} is {found[0].description}, which dimred does not read. {remedy}")


def _below_comments(start: bytes) -> bytes:
    """Return the first line that is neither empty nor a comment, as Weka writes one."""
    lines = (line.strip() for line in start.splitlines())
    return next((line for line in lines if line and not line.startswith(b"%")), b"")
