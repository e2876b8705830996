"""Against a real scheduler and worker processes on 127.0.0.1."""

import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from support import cli, noise, shell, small_chunks, written

LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, stack, folder):
        self._stack, self._folder = stack, folder
        self._start("scheduler", "--port", "0", "--scheduler-file", folder / "scheduler.json")
        self.client = stack.enter_context(Client(scheduler_file=str(folder / "scheduler.json"), set_as_default=False))
        self.address = json.loads((folder / "scheduler.json").read_text("utf-8"))["address"]
        self.flag = f"--scheduler {self.address}"

    def _start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOCAL]
        process = subprocess.Popen(command, cwd=self._folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process

    def add_workers(self, count):
        expected = len(self.client.nthreads()) + count
        options = ["--nthreads", "1", "--no-nanny", "--local-directory", self._folder]
        processes = [self._start("worker", self.address, *options) for _ in range(count)]
        self.client.wait_for_workers(expected, timeout=120)
        return processes


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ExitStack() as stack:
        cluster = Cluster(stack, tmp_path_factory.mktemp("cluster"))
        cluster.add_workers(2)
        yield cluster


@pytest.fixture
def table():
    """The same rows in a.csv, of about 70 kB, and in a.parquet."""
    data = (noise(1_500, 1).to_numpy() + noise(1_500, 6, 1)).round(4).assign(y=["a", "b\nb", "c"] * 500)
    data.to_parquet("a.parquet", row_group_size=250)
    return written("a.csv", data)


@pytest.mark.parametrize(
    "line",
    [
        "pca a.csv --k 2 --table outliers",
        "pca a.parquet --k 2 --scores - --format jsonl",
        "fa a.csv --k 1 --missing pairwise --json",
        "pca a.csv --k 2 --by y --missing mean --json",
        "lda a.csv --target y --cv 3 --table cv-predictions",
        "select-k a.csv --target y --json",
        "inspect a.csv --json",
        "select-k a.csv --one-hot y --standardize --transform 'asinh(x1)' --reverse x2 --json",
        "pca a.csv --k 2 --covariates x1 --protect y --scores -",
        "summarize a.csv --one-hot y --save -",
        "summarize a.csv --target y --missing mean --save -",
    ],
)
def test_a_cluster_gives_the_bytes_of_a_local_run(cluster, table, line):
    with small_chunks(12_000):
        assert cli(f"{line} {cluster.flag}").ok().out == cli(line).ok().out


@pytest.mark.parametrize("name", ["one.parquet", "many.parquet", "a.npy"])
def test_a_cluster_reads_and_writes_vectors(cluster, name):
    vectors = noise(30_000, 130).to_numpy(dtype="float32")
    if name == "a.npy":
        np.save(name, vectors)
    else:
        row_group_size = 1_000 if name == "many.parquet" else None
        pd.DataFrame({"emb": list(vectors)}).to_parquet(
            name, row_group_size=row_group_size, use_dictionary=False, compression=None
        )
    line = f"pca {name} --k 2 --vector v --scores - --format jsonl"
    assert cli(f"{line} {cluster.flag}").ok().out == cli(line).ok().out


def test_a_cluster_finds_the_drift_of_a_local_run(cluster, table):
    cli("pca a.csv --k 2 --where 'x1>0' --save m.json").ok()
    line = "apply m.json a.csv --table drift --fail-on-drift"
    with small_chunks(12_000):
        assert cli(f"{line} {cluster.flag}").fails(3, "PC1") == cli(line)


@pytest.mark.parametrize(
    "line",
    [
        "pca a.csv --k 2 --json",
        "pca a.csv a.parquet b.csv --k 2 --where 'x1>0' --json",
        "pca missing.csv --k 2 --missing mean --json",
        "fa missing.csv --k 1 --missing pairwise --json",
        "fa missing.csv --k 1 --correlation polychoric --json",
        "fa a.csv --k 1 --correlation spearman --json",
        "fa a.csv --k 1 --by y --json",
        "lda a.csv --target y --cv 3 --json",
        "pca missing.csv --k 2 --one-hot x1,x2 --missing half-min --standardize --scores -",
        "lda missing.csv --target x6 --one-hot x1 --transform savgol:3:1:1 --top 2 --missing mean --cv 3 --json",
    ],
)
def test_many_runs_give_the_bytes_of_a_local_run(cluster, table, line):
    written("b.csv", Path("a.csv").read_text("utf-8"))
    items = pd.read_csv("a.csv").iloc[:, :6]
    written("missing.csv", items.round().clip(-2, 2).mask(noise(1_500, 6, 2) > 2))
    with small_chunks(4_000):
        on_cluster = cli(f"{line} {cluster.flag}").ok()
        # A local run keeps the rows in memory for its later passes, where the cluster has read them again.
        with patch("dimred_cli.summary.reading._SMALL_TABLE", 10**6):
            for threads in (1, 2):
                local = cli(f"{line} --threads {threads}").ok()
                assert (local.out, local.err) == (on_cluster.out, on_cluster.err)


def test_leading_components_have_the_bytes_of_a_local_run(cluster):
    written("a.csv", noise(300, 1).to_numpy() + noise(300, 30, 1))
    line = "pca a.csv --k 2 --standardize --json"
    with small_chunks(20_000), patch("dimred_cli.summary.memory.MAX_MATRIX_SIDE", 20):
        on_cluster = cli(f"{line} {cluster.flag}")
        assert on_cluster == cli(line)
    assert on_cluster.json()["summary"]["rank"] is None


def test_line_breaks_in_quotes_may_cross_chunks_and_runs(cluster):
    # Nearly every line end is inside quotes, so nearly every cut is.
    written("notes.csv", noise(300, 4).assign(note="a line\n" * 40))
    with small_chunks(2_000):
        line = "pca notes.csv --k 2 --json"
        assert cli(f"{line} {cluster.flag}").ok().out == cli(line).ok().out


def test_a_totals_row_is_found_in_a_run_that_spans_files(cluster):
    for name in "abcdefghijkl":
        data = (noise(50, 4, ord(name)) + 20).round(2)
        written(f"{name}.csv", pd.concat([data, data.sum().to_frame().T]) if name == "k" else data)
    line = "pca " + " ".join(f"{name}.csv" for name in "abcdefghijkl")
    with small_chunks(500):
        for flag in ("", cluster.flag):
            cli(f"{line} {flag}").fails(1, "k.csv, line 52", "totals row")


@pytest.mark.parametrize("fatal_wait", [4, 18], ids=["summing", "scoring"])
def test_a_worker_killed_midway_changes_nothing(cluster, table, monkeypatch, fatal_wait):
    from dimred_cli.runtime.cluster import RemoteOutput

    (victim,), result, waits = cluster.add_workers(1), RemoteOutput.result, []

    def result_and_kill(remote):
        waits.append(remote)
        if len(waits) == fatal_wait:
            victim.kill()
        return result(remote)

    monkeypatch.setattr(RemoteOutput, "result", result_and_kill)
    with small_chunks(3_000):
        assert cli(f"pca a.csv --k 2 --scores - {cluster.flag}").ok().out == cli("pca a.csv --k 2 --scores -").out
    assert victim.poll() is not None


def test_a_fault_in_the_data_keeps_its_message(cluster, table):
    written("a.csv", Path("a.csv").read_text("utf-8") + "1,2,3,oops,5,6,a\n")
    cli(f"pca a.csv {cluster.flag}").fails(1, "line 2002", "oops")


def test_what_workers_cannot_read(cluster, table, monkeypatch):
    shell(f"cat a.csv | dimred pca {cluster.flag}").fails(2, "standard input")
    if os.path.exists("/proc/self/cwd"):
        # Each process has its own working folder behind this path.
        cli(f"pca /proc/self/cwd/a.csv {cluster.flag}").fails(1, "cannot see")
    monkeypatch.setattr("dimred_cli.runtime.cluster.VERSION", "0.0.1")
    cli(f"pca a.csv {cluster.flag}").fails(1, "0.0.1", "same version")


@pytest.mark.parametrize(
    ("place", "key", "value", "words"),
    [
        ("workers", "host", {"python": "3.9.1.final.0"}, ["The worker tcp://127.0.0.1", "runs Python 3.9,"]),
        ("scheduler", "packages", {"dimred_cli": None}, ["The scheduler has no dimred"]),
    ],
)
def test_another_installation_is_named(cluster, table, monkeypatch, place, key, value, words):
    get_versions = Client.get_versions

    def altered(client, **options):
        versions = get_versions(client, **options)
        for machine in versions["workers"].values() if place == "workers" else [versions["scheduler"]]:
            machine[key] |= value
        return versions

    monkeypatch.setattr(Client, "get_versions", altered)
    cli(f"pca a.csv {cluster.flag}").fails(1, *words)


def test_a_worker_that_dies_during_the_first_check_changes_nothing(cluster, table, monkeypatch):
    from dimred_cli.runtime.cluster import _worker_check

    (victim,) = cluster.add_workers(1)
    doomed = victim.pid

    def fatal_check(sizes):
        check = _worker_check(sizes)
        return lambda: os._exit(1) if os.getpid() == doomed else check()

    monkeypatch.setattr("dimred_cli.runtime.cluster._worker_check", fatal_check)
    assert cli(f"pca a.csv --k 2 --scores - {cluster.flag}").ok().out == cli("pca a.csv --k 2 --scores -").out
    assert victim.wait(10) == 1


def test_an_unreachable_scheduler(table, monkeypatch):
    monkeypatch.setattr("dimred_cli.runtime.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        cli(f"pca a.csv --scheduler {address}").fails(1, address, "dask scheduler")


def test_a_failure_between_two_versions_of_dask_names_both(cluster, table):
    import distributed

    installed = distributed.__version__
    with (
        patch("distributed.__version__", "2000.1.0"),
        patch("distributed.Client", side_effect=TypeError("no such key")),
    ):
        cli(f"pca a.csv {cluster.flag}").fails(1, installed, "2000.1.0")
