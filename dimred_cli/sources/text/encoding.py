"""Text that is not in the encoding that was expected."""

from dimred_cli.core.errors import DataError


def invalid_line(data: bytes) -> int | None:
    """Return how many lines precede the first bytes that are not UTF-8, if there are any."""
    if data.isascii():
        return None
    try:
        data.decode()
    except UnicodeDecodeError as error:
        lines_so_far = (data[: error.start] + b"?").splitlines()
        return len(lines_so_far) - 1
    return None


def encoding_error(place: str, encoding: str | None) -> DataError:
    return DataError(
        f"{place} is not {encoding or 'UTF-8'} text. Say how it was saved, for example --encoding cp949 "
        "(Korean), cp1252 (Western European) or utf-16; if it is not text at all, use --input-format."
    )
