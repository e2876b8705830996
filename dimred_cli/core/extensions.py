"""What a file's name says about its format."""

from pathlib import PurePath

COMPRESSIONS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd"}


def split_extension(path: str) -> tuple[str, str | None]:
    """The extension in lower case, and Arrow's name for the compression around it."""
    suffixes = ["", *(suffix[1:].lower() for suffix in PurePath(path).suffixes)]
    compression = COMPRESSIONS.get(suffixes[-1])
    return suffixes[-2 if compression else -1], compression
