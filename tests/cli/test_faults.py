"""Each fault ends with one message, earlier outputs whole, and no temporary file."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from support import ENVIRONMENT, HOLZINGER, IRIS, Outcome, cli, noise, read, shell, written

from dimred_cli.commands import pca as command
from dimred_cli.runtime.process import CAN_FORK, usable_cores

TEXT = noise(60_000, 8).round(4).to_csv(index=False)


@pytest.fixture(autouse=True)
def earlier_output_survives(in_an_empty_folder):
    written("a.csv", TEXT)
    os.mkdir("out")
    written("out/scores.csv", "earlier")
    yield
    assert os.listdir("out") == ["scores.csv"] and Path("out/scores.csv").read_text("utf-8") == "earlier"


def started(line):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(
        line.split(),
        env=ENVIRONMENT,
        process_group=0,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **pipes,
    )


def ending(process, feed=None):
    out, err = process.communicate(feed, timeout=60)
    return Outcome(process.returncode, out.decode(), err.decode())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("second_pass", [False, True])
def test_a_signal_in_either_pass(number, second_pass):
    process = started(f"dimred pca {'a.csv' * second_pass} --k 3 --out out --table reconstruction")
    # A pipe that is left unread, or unfinished, keeps the process inside that pass.
    if second_pass:
        process.stdout.read(100)
    else:
        process.stdin.write(TEXT.encode())
    process.send_signal(number)
    process.wait(30)
    ending(process).fails(128 + number, number.name)


@pytest.mark.skipif(not CAN_FORK or usable_cores() < 2, reason="Nothing forks here")
@pytest.mark.parametrize(
    ("send", "number"), [(os.kill, signal.SIGTERM), (os.kill, signal.SIGKILL), (os.killpg, signal.SIGINT)]
)
def test_no_worker_outlives_a_bootstrap(send, number):
    process = started(f"dimred fa {HOLZINGER} --k 3 --bootstrap 99999")
    while not has_children(process):
        assert process.poll() is None
        time.sleep(0.05)
    send(process.pid, number)
    # A surviving worker would keep the pipes open, and this would time out.
    outcome = ending(process)
    assert outcome.code in (128 + number, -number) and "Traceback" not in outcome.err


def has_children(process):
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if f"\nPPid:\t{process.pid}\n".encode() in status.read_bytes():
                return True
    return False


def test_a_full_disk():
    shell("ulimit -f 100; dimred pca a.csv --k 3 --out out").fails(1, "out/scores.csv", "free space")
    shell("ulimit -f 100; dimred pca a.csv --k 3 --scores out/scores.parquet").fails(1, "free space")
    shell("ulimit -f 100; dimred pca a.csv --k 3 --out out/book.xlsx").fails(1, "TMPDIR")
    shell("ulimit -f 100; cat a.csv | dimred pca --k 3 --out out").fails(1, "TMPDIR")
    if os.path.exists("/dev/full"):
        shell("dimred pca a.csv --k 3 --out out > /dev/full").fails(1, "standard output", "No space")


def test_a_path_that_cannot_be_written():
    cli("pca a.csv --out out --save a.csv/model.json").fails(1, "Cannot write a.csv/model.json")
    os.mkdir("locked", 0o500)
    if not os.access("locked", os.W_OK):
        cli("pca a.csv --out out --save locked/model.json").fails(1, "locked/model.json", "permissions")


def test_bad_input_leaves_no_new_folder():
    cli("pca b.csv --out out --save out/new/model.json").fails(1, "b.csv does not exist", "'a.csv'")


def test_an_input_that_changes_between_passes(monkeypatch):
    fit_pca = command.fit_pca

    def fit_while_the_file_grows(*given):
        written("a.csv", TEXT + "1,2,3,4,5,6,7,8\n")
        return fit_pca(*given)

    monkeypatch.setattr(command, "fit_pca", fit_while_the_file_grows)
    cli("pca a.csv --out out").fails(1, "a.csv changed")


def test_two_jobs_writing_one_path():
    slow = started("dimred pca --k 1 --scores s.csv")
    while not any(name.endswith(".tmp") for name in os.listdir()):
        time.sleep(0.02)
    cli("pca --k 2 --scores s.csv", IRIS).ok()
    assert read("s.csv").shape == (150, 3)
    ending(slow, TEXT.encode()).warns("output-replaced", "s.csv")
    assert read("s.csv").shape == (60_000, 1) and sorted(os.listdir()) == ["a.csv", "out", "s.csv"]


def test_work_beyond_the_memory_or_a_limit_is_refused_with_its_size(monkeypatch):
    cli("fa --out out", written("wide.csv", noise(3, 3_001))).fails(1, "3,000 variables")
    monkeypatch.setattr("dimred_cli.runtime.process.usable_memory", lambda: 10e6)
    cli("pca a.csv --correlation spearman --out out").fails(1, "needs about", "10 MB", "fewer rows")
