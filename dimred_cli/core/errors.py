"""The one family of errors. A message gives the place, the value and the remedy."""

from importlib.util import find_spec


class DimredError(Exception):
    """Anything that dimred refuses or cannot do."""

    exit_code = 1
    # What --json calls this kind of error.
    code = "data"


class DataError(DimredError):
    """The data, a file or the computation is at fault."""


class UsageError(DimredError):
    """The options are at fault."""

    exit_code = 2
    code = "usage"


class NoRows(DataError):
    """The error for an input with no rows. It has its own code, so that a scheduled job can skip an empty file."""

    code = "no-rows"


class StrictWarning(DataError):
    """The error that ends a run under --strict when the run has raised a warning."""

    code = "strict"


class Unavailable(DataError):
    """One rule or table cannot be had on this data; a report may go on without it."""


class TooManyDimensions(DataError):
    """More dimensions were asked for than the data has."""


class CheckFailed(DimredError):
    """There were outliers or drift. Raised once everything has been written."""

    exit_code = 3


def require_extra(extra: str, module: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise DataError(
            f"{purpose} needs the '{extra}' extra (dimred-cli[{extra}]). "
            f'In dimred\'s source folder, run: pip install ".[{extra}]"'
        )


def reason_of(error: BaseException) -> str:
    """A library's or the system's own explanation, on one line."""
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return text.splitlines()[0].rstrip(".")
