"""What one run keeps about a remote store, where every question costs a request."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol

from dimred_cli.core.errors import DataError, DimredError

_CHECKS_AT_ONCE = 16


class StoreFailure(DataError):
    """A remote store refused, or did not answer."""


class Watched(Protocol):
    def confirm(self) -> None:
        """Raise DataError if it is no longer as it was."""


class Answers:
    """What the store has said, by path."""

    def __init__(self) -> None:
        self.file_versions: dict[str, Watched | None] = {}
        # The names in each folder, and whether each is a folder itself.
        self.listings: dict[str, dict[str, bool]] = {}
        self.writable: set[str] = set()


_answers: ContextVar[Answers] = ContextVar("answers")
_watched: ContextVar[set[Watched]] = ContextVar("watched")


def answers() -> Answers:
    """Outside a `remembering` block they are empty, so every question is asked afresh."""
    return _answers.get(Answers())


@contextmanager
def remembering() -> Iterator[None]:
    """Within the block, no question is asked twice."""
    token = _answers.set(answers())
    try:
        yield
    finally:
        _answers.reset(token)


def watch(file_version: Watched) -> None:
    _watched.get(set()).add(file_version)


@contextmanager
def watching(earlier: Iterable[Watched] = ()) -> Iterator[set[Watched]]:
    """Yield the objects that the block opens, and confirm at its end that none has changed.

    That costs one request for each object, where a check after each read would double the requests.
    """
    opened = set(earlier)
    token = _watched.set(opened)
    try:
        with remembering():
            yield opened
    except StoreFailure:
        raise
    except DimredError:
        # An object that changed under the reader is the better explanation.
        _confirm(opened)
        raise
    finally:
        _watched.reset(token)
    _confirm(opened)


def _confirm(opened: set[Watched]) -> None:
    if not opened:
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_CHECKS_AT_ONCE) as pool:
        list(pool.map(lambda file_version: file_version.confirm(), opened))
