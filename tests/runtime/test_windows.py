"""What only Windows does."""

import os
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import IRIS, cli, close, eigenvalues_of, expected_eigenvalues, noise, piped, read, sample, started, written

from dimred_cli.runtime.files import lock_folders
from dimred_cli.runtime.location import Location
from dimred_cli.runtime.process import usable_cores, usable_memory
from dimred_cli.writers.files import Staging

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="it needs Windows")

SHARE_NOTHING, SHARE_READING = 0, 1
# A console delivers Ctrl-C on a thread of its own, as this does once the input has begun to arrive.
INTERRUPTED = """
import glob, signal, threading, time
from dimred_cli.cli.main import main

def interrupt():
    while not glob.glob(".dimred-*"):
        time.sleep(0.1)
    time.sleep(3)
    signal.raise_signal(signal.{})

threading.Thread(target=interrupt, daemon=True).start()
main()
"""


@contextmanager
def open_in_excel(path, sharing):
    """The file is open for reading and writing, as in Excel."""
    import _winapi

    handle = _winapi.CreateFile(path, 0xC0000000, sharing, 0, _winapi.OPEN_EXISTING, 0, 0)
    try:
        yield
    finally:
        _winapi.CloseHandle(handle)


def test_a_locked_output_is_refused_before_any_input_is_read():
    with open_in_excel(written("s.csv", "old"), SHARE_READING):
        cli("pca absent.csv --loadings l.csv --scores s.csv").fails(1, "Cannot write s.csv", "Excel")
    assert os.listdir() == ["s.csv"] and Path("s.csv").read_bytes() == b"old"


def test_an_output_that_is_opened_during_the_run_stops_every_file():
    from dimred_cli.core.errors import DataError

    written("b.csv", "old")
    with Staging() as staging:
        for name in ("a.csv", "b.csv"):
            staging.reserve(Location(name)).write(b"new")
        with open_in_excel("b.csv", SHARE_READING), pytest.raises(DataError, match="Excel"), staging.committing():
            pass
    assert os.listdir() == ["b.csv"] and Path("b.csv").read_bytes() == b"old"


@pytest.mark.parametrize("extension", ["csv", "parquet", "excel"])
def test_a_locked_input_is_read_if_it_is_shared(extension):
    name = f"자료.{extension}".replace("excel", "xlsx")
    getattr(sample("iris"), f"to_{extension}")(name, index=False)
    with open_in_excel(name, SHARE_READING):
        close(eigenvalues_of(name), expected_eigenvalues(sample("iris")))
    with open_in_excel(name, SHARE_NOTHING):
        cli("pca", name).fails(1, f"Cannot read {name}", "Excel")


def test_patterns_ignore_case_and_excels_own_files():
    os.mkdir("days")
    written("days/a.csv", sample("iris")[:70])
    written("days/B.CSV", sample("iris")[70:])
    written("days/~$a.csv", "owner")
    for pattern in ("days/*.csv", r"d*\?.csv", os.path.abspath("days") + r"\*.csv"):
        close(eigenvalues_of(f"'{pattern}'"), expected_eigenvalues(sample("iris")))
    cli("pca days/*.tsv").fails(1, "Nothing matches")


def test_drive_letters():
    names = os.path.abspath(written("names.txt", "sepal_length\r\npetal_width\r\n"))
    cli("pca", IRIS, "--columns", f"@{names}", "--table", f"loadings={os.path.abspath('l.csv')}").ok()
    assert list(read("l.csv")["variable"]) == ["sepal_length", "petal_width"]


@pytest.mark.parametrize("null", ["NUL", "nul", "/dev/null"])
def test_the_null_device_takes_any_number_of_outputs(null):
    cli(f"pca {IRIS} --scores {null} --loadings {null}").ok()
    assert os.listdir() == []


def test_names_that_clash_or_cannot_be():
    cli("pca", written("a.csv", sample("iris")), "--scores", "A.CSV").fails(2, "also an input")
    cli("pca a.csv --scores s.csv --loadings S.csv").fails(2, "both write")
    cli("pca a.csv --scores new/").fails(2, "is a folder")
    cli("pca a.csv --scores 12:30.csv").fails(1, "allows no :")
    cli("pca a.csv --scores ~s.csv").ok()
    assert sorted(os.listdir()) == ["a.csv", "~s.csv"]


def test_redirected_text_is_utf8():
    data = sample("iris").rename(columns={"petal_width": "너비"}).assign(상수=1)
    out, err = piped("pca", written("a.csv", data))
    assert "너비" in out.decode() and "상수" in err.decode()


def test_a_reader_that_leaves_is_no_error():
    with started("pca", written("a.csv", noise(60_000, 3)), "--k", "3", "--scores", "-") as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait(120) == 0, process.stderr.read()
    with started("pca", "--help") as process:
        process.stdout.close()
        assert process.wait(120) == 0, process.stderr.read()


@pytest.mark.parametrize("name", ["SIGINT", "SIGBREAK"])
def test_ctrl_c_while_waiting_for_a_pipe_leaves_nothing(name):
    with started("pca", "--scores", "s.csv", launcher=("-c", INTERRUPTED.format(name))) as process:
        assert process.wait(120) > 128
        assert f"stopped by {name}".encode() in process.stderr.read()
    assert os.listdir() == []


def test_a_second_job_waits_for_the_lock_on_a_folder():
    events = []

    def second_job():
        with lock_folders([os.getcwd().upper()]):
            events.append("second")

    with lock_folders([os.getcwd()]):
        other = threading.Thread(target=second_job)
        other.start()
        time.sleep(0.1)
        events.append("first")
    other.join()
    assert events == ["first", "second"]


def test_cores_and_memory_are_known():
    assert 1 <= usable_cores() <= os.cpu_count()
    assert 2**28 < usable_memory() < 2**48
