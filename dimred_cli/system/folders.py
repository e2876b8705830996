"""The folders that results go into: making them, and taking turns in them."""

import os
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from dimred_cli.system.location import Location

# A longer hold may be a `flock` command that is waiting for this very run.
_PATIENCE_SECONDS = 1
_SECONDS_BETWEEN_ATTEMPTS = 0.01


class NewFolders:
    """Makes folders and remembers which, so that a run that fails leaves none behind."""

    def __init__(self) -> None:
        self._made: list[Path] = []

    def make(self, folder: Location) -> None:
        """Make the folder and any that are missing above it. Raises OSError."""
        path = Path(folder.path)
        outermost_first = [*reversed(path.parents), path]
        self._made += [level for level in outermost_first if not level.exists()]
        path.mkdir(parents=True, exist_ok=True)

    def remove_empty(self) -> None:
        for folder in reversed(self._made):
            with suppress(OSError):
                folder.rmdir()


def temporary_folder() -> str:
    """Where temporary files go, for a message. Python leaves it unset if no folder could be written to."""
    return tempfile.tempdir or "a temporary folder"


@contextmanager
def locked(folders: Iterable[Location]) -> Iterator[None]:
    """Other jobs wait to enter these folders until the block ends. A folder that cannot be locked is passed over."""
    with ExitStack() as stack:
        # Every job locks in the same order, so that no two wait for each other.
        for path in sorted({folder.path for folder in folders}):
            with suppress(OSError):
                stack.enter_context(_turn_in(path, _PATIENCE_SECONDS))
        yield


if sys.platform == "win32":
    from dimred_cli.system.windows import turn_in as _turn_in
else:
    import fcntl

    @contextmanager
    def _turn_in(folder: str, patience_seconds: float) -> Iterator[None]:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            for _ in range(round(patience_seconds / _SECONDS_BETWEEN_ATTEMPTS)):
                with suppress(BlockingIOError):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(_SECONDS_BETWEEN_ATTEMPTS)
            yield
        finally:
            os.close(descriptor)
