"""Formats that dimred does not read. Each is refused by name, with a way to convert it."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, NamedTuple, cast

import pyarrow as pa

from dimred_cli.core.errors import DataError
from dimred_cli.core.formats import SUMMARY_START, split_extension
from dimred_cli.runtime.location import Location

# PART: Compressed input, which is known by its first bytes or else by its name.


_SIGNATURES: dict[str, bytes | tuple[bytes, ...]] = {
    "gzip": b"\x1f\x8b",
    "bz2": tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)),
    "zstd": b"\x28\xb5\x2f\xfd",
    "xz": b"\xfd7zXZ\x00",
}
_BYTES_TO_UNPACK = 1 << 13


def compression_shown(start: bytes) -> str | None:
    return next((name for name, signature in _SIGNATURES.items() if start.startswith(signature)), None)


def compression_of(location: Location) -> str | None:
    _, by_name = split_extension(location.path)
    return compression_shown(location.first_bytes()) or by_name


@contextmanager
def unpacked(file: BinaryIO, compression: str | None) -> Iterator[BinaryIO]:
    """Yield the file's contents to be read. Damage raises OSError or Arrow's `ArrowInvalid`."""
    if compression is None:
        yield file
    elif compression == "xz":
        import lzma

        try:
            with lzma.open(file) as contents:
                yield cast(BinaryIO, contents)
        except (lzma.LZMAError, EOFError) as error:
            raise OSError(str(error)) from None
    else:
        with pa.CompressedInputStream(file, compression) as contents:
            yield contents


def unpacked_start(start: bytes) -> bytes:
    """Return how the contents begin, given a file's first bytes. It is empty if those are too few to unpack."""
    compression = compression_shown(start)
    if compression is None:
        return start
    with suppress(OSError, pa.ArrowInvalid), unpacked(io.BytesIO(start), compression) as contents:
        return contents.read(_BYTES_TO_UNPACK)
    return b""


# PART: Formats that dimred does not read. Each is refused by name, with a way to convert it.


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
