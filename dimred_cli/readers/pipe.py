"""Text from a pipe, which can be read again only from a temporary copy."""

import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.readers.streams import READ_BYTES, TextStream, first_parts
from dimred_cli.runtime.replacement import temporary_folder


class PipedText(TextStream):
    """The head stays in memory. What follows is copied as it goes by, for as long as someone expects a replay."""

    def __init__(self, name: str, pipe: Iterator[bytes]) -> None:
        super().__init__(name)
        self._pipe = pipe
        self._head: list[bytes] = []
        self._copy: _Copy | None = None
        # How many callers expect a replay.
        self._expected = 0
        # Once some text is gone for good, this is the message that refuses another pass.
        self._refusal: str | None = None

    def __reduce__(self) -> tuple[type["_PickledPipe"], tuple[str]]:
        return _PickledPipe, (self.name,)

    def head(self, lines: int) -> tuple[bytes, bool]:
        """This is called once, before any pass."""
        self._head, whole = first_parts(self._pipe, lines)
        return b"".join(self._head), whole

    def expect_replay(self) -> None:
        self._expected += 1

    def release_replay(self) -> None:
        self._expected = max(0, self._expected - 1)
        if self._copy and not self._expected:
            self._give_up(self._not_kept())

    def parts(self) -> Iterator[bytes]:
        if self._refusal:
            raise DataError(self._refusal)
        return self._one_pass(self._copy)

    def _one_pass(self, copy: "_Copy | None") -> Iterator[bytes]:
        """The pass holds the copy itself, so a release cannot close it until the pass has read it through."""
        yield from self._head
        if copy:
            try:
                yield from copy.parts()
            except OSError as error:
                raise DataError(self._cannot_keep(error)) from None
        del copy
        for part in self._pipe:
            self._keep(part)
            yield part

    def _keep(self, part: bytes) -> None:
        if self._refusal:
            return
        if not self._expected:
            self._give_up(self._not_kept())
            return
        try:
            self._copy = self._copy or _Copy()
            self._copy.append(part)
        except OSError as error:
            # There may never be a second pass, so this one goes on.
            self._give_up(self._cannot_keep(error))

    def _give_up(self, refusal: str) -> None:
        self._refusal = refusal
        self._copy = None

    def _not_kept(self) -> str:
        return (
            f"{self.name} must be read again without a column that turned out empty or constant. "
            "Save it to a file first, or leave that column out with --exclude."
        )

    def _cannot_keep(self, error: OSError) -> str:
        return (
            f"Cannot keep a copy of {self.name} in {temporary_folder()} for a second pass: "
            f"{reason_of(error)}. Set TMPDIR to a folder with more room, or give a file."
        )


class _Copy:
    """A temporary file, which is closed and deleted as soon as nothing refers to it."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, _discard, self._file)

    def append(self, part: bytes) -> None:
        self._file.write(part)
        # A full disk must show now, and not when the copy is read.
        self._file.flush()

    def parts(self) -> Iterator[bytes]:
        """Yield all that was copied, which leaves the file at its end for `append`."""
        self._file.seek(0)
        while part := self._file.read(READ_BYTES):
            yield part


def _discard(file: IO[bytes]) -> None:
    # Closing tries once more to write what a full disk refused.
    with suppress(OSError):
        file.close()


class _PickledPipe(TextStream):
    """What is left of a pipe in a pickle."""

    def parts(self) -> Iterator[bytes]:
        raise DataError(
            f"The rows of {self.name} came through a pipe, so they were not pickled and cannot be read again. "
            "Take the row tables before pickling, or give a file."
        )
