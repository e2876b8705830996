"""The order in which a pass adds up its outputs."""

from contextlib import contextmanager

import pandas as pd
import pytest
from support import small_chunks, written

from dimred_cli.core.errors import DataError
from dimred_cli.core.options import Options
from dimred_cli.readers.opening import open_source
from dimred_cli.readers.scan import subtotals
from dimred_cli.readers.source import Request
from dimred_cli.runtime.executor import Executor


class Remote(Executor):
    """Threads that are given whole runs, as a cluster's workers are."""

    remote = True


def runs_of(executor, *paths, count_filtered=None, **options):
    """For each run, the values of x in each of its batches."""
    source = open_source(paths, Options(**options), Executor(1))
    request = Request(numbers=("x",))
    return list(subtotals(source, request, lambda batch: [batch.values[:, 0].tolist()], executor, "", count_filtered))


def rows_in(runs):
    return [value for run in runs for batch in run for value in batch]


def numbered(count, note=lambda row: "a"):
    return pd.DataFrame({"x": range(count), "note": [note(row) for row in range(count)]})


def test_runs_grow_up_to_a_limit(monkeypatch):
    monkeypatch.setattr("dimred_cli.readers.scan._MAX_RUN_CHUNKS", 8)
    with small_chunks(1):
        runs = runs_of(Executor(2), written("a.csv", numbered(40)))
    assert [len(run) for run in runs] == [1, 1, 1, 1, 2, 3, 4, 6, 8, 8, 5]


def test_the_later_chunks_of_a_long_table_are_larger():
    data = numbered(1_000)[100:]
    for name in ("a.csv", "a.csv.gz"):
        data.to_csv(name, index=False, lineterminator="\n")
    with small_chunks(59, growth=3):
        runs = runs_of(Executor(2), "a.csv")
        assert runs == runs_of(Remote(2), "a.csv") == runs_of(Executor(1), "a.csv.gz")
    assert [len(batch) for run in runs for batch in run] == [10] * 8 + [30] * 27 + [10]


@pytest.mark.parametrize("size", [1, 7, 20, 45, 130])
def test_line_breaks_in_quotes_leave_the_runs_alike(size):
    # At the smaller sizes, one row spans several chunks and even several runs.
    data = numbered(25, lambda row: "one\n2,two\n" * (row % 5) + "end")
    written("a.csv", data)
    data.to_csv("a.csv.gz", index=False)
    with small_chunks(size, growth=3):
        runs = runs_of(Executor(1), "a.csv")
        assert runs == runs_of(Executor(2), "a.csv") == runs_of(Remote(2), "a.csv") == runs_of(Executor(2), "a.csv.gz")
    assert rows_in(runs) == list(range(25))


def test_row_groups_that_only_threads_split_leave_the_runs_alike(monkeypatch):
    monkeypatch.setattr("dimred_cli.readers.source.CHUNK_CELLS", 5)
    monkeypatch.setattr("dimred_cli.readers.source.CHUNK_ROWS", 5)
    monkeypatch.setattr("dimred_cli.readers.parquet._MAX_SUMMARISED_BATCHES", 2)
    numbered(300).to_parquet("a.parquet", row_group_size=22)
    numbered(300).to_parquet("b.parquet", row_group_size=7)
    runs = runs_of(Executor(2), "a.parquet", "b.parquet")
    assert runs == runs_of(Remote(2), "a.parquet", "b.parquet")
    assert len(runs) > 5
    assert rows_in(runs) == 2 * list(range(300))


@pytest.mark.parametrize("kind", [Executor, Remote])
def test_progress_and_dropped_rows_add_up(kind):
    remaining = []
    dropped = []

    @contextmanager
    def progress(label, total):
        remaining.append(total)
        yield lambda amount: remaining.append(-amount)

    written("a.csv", numbered(200, lambda row: "a\nb"))
    with small_chunks(30):
        runs = runs_of(kind(2, progress), "a.csv", count_filtered=dropped.append, where=("x>=150",))
    assert rows_in(runs) == list(range(150, 200))
    assert sum(part.rows for part in dropped) == 150
    assert sum(remaining) == 0


@pytest.mark.parametrize("kind", [Executor, Remote])
def test_the_first_fault_is_the_one_reported(kind):
    rows = [f"{'oops' if row in (2_500, 2_600, 2_990) else row},a\n" for row in range(3_000)]
    written("a.csv", "x,note\n" + "".join(rows))
    with small_chunks(300), pytest.raises(DataError, match="line 2502"):
        runs_of(kind(2), "a.csv")
