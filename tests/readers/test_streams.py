"""Compressed text and pipes give what a plain file gives. A pipe is copied only while a replay is expected."""

import bz2
import errno
import gzip
import io
import lzma
import os
import pickle
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from readers.direct import batches, numbers, opened, through_pipe
from readers.iris import DATA, EIGENVALUES, eigenvalues
from readers.survey import SAME
from support import IRIS, cli, close, needs_posix, shell, small_chunks, written

from dimred_cli.core.errors import DataError
from dimred_cli.readers.source import Request

TEXT = DATA.to_csv(index=False).encode()
COMPRESSED = {
    "gz": gzip.compress(TEXT),
    # bgzip writes many members, of which the last is empty.
    "bgz": b"".join(gzip.compress(TEXT[start : start + 999]) for start in range(0, len(TEXT) + 999, 999)),
    "bz2": bz2.compress(TEXT),
    "xz": lzma.compress(TEXT),
    "zst": pa.compress(TEXT, "zstd", asbytes=True),
}


@pytest.mark.posix
@pytest.mark.parametrize("extension", COMPRESSED)
def test_compressed_text_by_name_by_contents_and_through_a_pipe(extension):
    close(eigenvalues(written(f"a.csv.{extension}", COMPRESSED[extension])), EIGENVALUES)
    close(eigenvalues(written("plain", COMPRESSED[extension])), EIGENVALUES)
    assert through_pipe("pca --k 2 --scores -", COMPRESSED[extension]).ok().out == cli("pca --k 2 --scores -", IRIS).out


@pytest.mark.parametrize("extension", COMPRESSED)
def test_compressed_text_that_is_cut_short_is_an_error(extension):
    cli("pca", written(f"a.{extension}", COMPRESSED[extension][:-40])).fails(1, f"a.{extension}", "whole")


def test_a_pipe_that_sends_its_signature_in_parts():
    found = through_pipe("pca --variance -", COMPRESSED["gz"][:1], COMPRESSED["gz"][1:]).table()
    close(found["eigenvalue"], EIGENVALUES)


@pytest.mark.parametrize(
    "kind", ["semicolons and decimal commas", "aligned with spaces", "carriage returns", "a title"]
)
def test_a_pipe_gives_the_bytes_of_a_path(kind):
    written("a.csv", SAME[kind])
    assert through_pipe("pca --k 2 --scores -", SAME[kind]).ok().out == cli("pca --k 2 --scores - a.csv").out


def test_a_real_process_reads_its_standard_input():
    written("a.csv", SAME["a title"])
    assert shell("cat a.csv | dimred pca --k 2 --scores -").ok().out == cli("pca --k 2 --scores - a.csv").out


# These are some megabytes, so that most of them lie beyond the head that stays in memory.
LONG = np.arange(60_000)
LONG_TEXT = "id,x,filler\n" + "".join(f"r{row},{row},{'a' * 100}\n" for row in LONG)
X = Request(numbers=("x",))


@pytest.fixture
def pipe():
    """Return the name of a pipe through which the long text is being written."""

    def write():
        with suppress(BrokenPipeError):
            Path("pipe").write_text(LONG_TEXT)

    needs_posix()
    os.mkfifo("pipe")
    threading.Thread(target=write, daemon=True).start()
    with small_chunks(100_000):
        yield "pipe"


@pytest.fixture
def copies(monkeypatch):
    """Return a list that gains each temporary file as it is made."""
    made = []
    make = tempfile.TemporaryFile

    def recorded():
        made.append(make())
        return made[-1]

    monkeypatch.setattr(tempfile, "TemporaryFile", recorded)
    return made


def read_until(row, scanning):
    """Return the values of a pass so far, once it has passed this row."""
    seen = []
    while len(seen) <= row:
        seen.extend(next(scanning).values[:, 0])
    return seen


def read_the_rest(scanning):
    return [value for batch in scanning for value in batch.values[:, 0]]


def test_an_expected_replay_gives_the_same_rows(pipe):
    source = opened(pipe)
    source.expect_replay()
    read_until(30_000, batches(source, X))
    close(numbers(source, "x"), LONG)
    close(numbers(source, "x"), LONG)


def test_an_unexpected_replay_is_refused(pipe, copies):
    source = opened(pipe)
    close(numbers(source, "x"), LONG)
    source.expect_replay()
    with pytest.raises(DataError, match="Save it to a file"):
        numbers(source, "x")
    assert copies == []


@pytest.mark.parametrize("beside", [[], ["more.csv"]])
def test_a_release_closes_the_copy_in_the_middle_of_a_pass(pipe, copies, beside):
    written("more.csv", "id,x,filler\nr,-1,a\n")
    source = opened(pipe, *beside)
    source.expect_replay()
    scanning = batches(source, X)
    seen = read_until(30_000, scanning)
    assert [copy.closed for copy in copies] == [False]
    source.release_replay()
    assert [copy.closed for copy in copies] == [True]
    close((seen + read_the_rest(scanning))[: len(LONG)], LONG)
    assert len(copies) == 1
    with pytest.raises(DataError, match="Save it to a file"):
        numbers(source, "x")


def test_a_released_copy_lasts_for_the_pass_that_is_reading_it(pipe, copies):
    source = opened(pipe)
    source.expect_replay()
    numbers(source, "x")
    scanning = batches(source, X)
    seen = read_until(0, scanning)
    source.release_replay()
    close(seen + read_the_rest(scanning), LONG)
    assert [copy.closed for copy in copies] == [True]


def test_labels_keep_their_copy_when_another_caller_releases(pipe):
    source = opened(pipe, labels=written("y.csv", "id,y\nr0,a\nr1,b\n"))
    source.expect_replay()
    scanning = batches(source, X)
    seen = read_until(0, scanning)
    source.release_replay()
    close(seen + read_the_rest(scanning), LONG)
    close(numbers(source, "x"), LONG)


class FullFile(io.BytesIO):
    def write(self, data):
        raise OSError(errno.ENOSPC, "No space left on device")


def no_file():
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("make_file", [FullFile, no_file])
def test_a_full_disk_fails_only_a_second_pass(pipe, monkeypatch, make_file):
    monkeypatch.setattr(tempfile, "TemporaryFile", make_file)
    source = opened(pipe)
    source.expect_replay()
    close(numbers(source, "x"), LONG)
    with pytest.raises(DataError, match=r"Cannot keep a copy of pipe .* No space left .* TMPDIR"):
        numbers(source, "x")


def test_a_pickled_pipe_keeps_its_metadata_and_refuses_its_rows(pipe):
    source = opened(pipe)
    source.expect_replay()
    numbers(source, "x")
    restored = pickle.loads(pickle.dumps(source))
    assert restored.metadata == source.metadata
    with pytest.raises(DataError, match="came through a pipe"):
        restored.chunks(X)
    close(numbers(source, "x"), LONG)
