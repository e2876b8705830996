"""How often the rows are read, and when a pipe must be copied."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from piping import short_reads, through_a_pipe
from scipy.linalg import eigh
from support import cli, close_in_ratio, expected_eigenvalues, noise, read, shell, small_chunks, written

from dimred_cli.readers.streams import _TemporaryCopy
from dimred_cli.summary.schema import Schema

ROWS = 300
CHUNK_BYTES = 1_500
# The mean of the variables, and the number of rows at the start that lack x2.
TABLES = {"plain": (0, 0), "means of 1e8": (1e8, 0), "late variable": (0, 120), "late variable near 1e8": (1e8, 120)}


def incomplete_table(rows=ROWS, late=0):
    """Return four correlated variables with missing values, in 64ths so that adding 1e8 loses no digit."""
    data = (noise(rows, 4) + noise(rows, 1, 1).to_numpy()).add(np.arange(rows) % 3, axis=0)
    data["x1"] += np.arange(rows) % 3 == 1
    data = (data * 64).round().mask(noise(rows, 4, 2) > 1.2) / 64
    return data.assign(x2=data["x2"][late:])


def eigenvalues_under(missing, data):
    """Return the eigenvalues of the covariances. pandas itself deletes missing values pairwise."""
    data = data.dropna(how="all")
    return expected_eigenvalues(data.fillna(data.mean()) if missing == "mean" else data)


@pytest.fixture(params=TABLES)
def data(request):
    """Write a.csv, and return its variables without their offset, indexed by its other two columns."""
    offset, late = TABLES[request.param]
    others = pd.DataFrame({"group": np.resize(list("abc"), ROWS), "age": np.arange(ROWS) % 7})
    data = incomplete_table(late=late).set_index(pd.MultiIndex.from_frame(others))
    written("a.csv", (data + offset).reset_index())
    return data


@pytest.fixture(params=["tall", "wide"])
def fit(request, monkeypatch):
    """Return a function that runs a command on a.csv, checks the number of passes, and returns the printed table."""
    if request.param == "wide":
        monkeypatch.setattr("dimred_cli.summary.reading._MAX_IMPUTED_IN_ONE_PASS", 3)

    def run(line):
        with small_chunks(CHUNK_BYTES), patch.object(Schema, "rows", autospec=True, side_effect=Schema.rows) as spy:
            table = cli(f"{line} a.csv --columns x1:x4 --threads 1").table()
        sizes = [len(call.args[1].values) for call in spy.call_args_list]
        passes = 2 if request.param == "wide" and "--missing mean" in line else 1
        assert sum(sizes) == passes * ROWS
        # The late variable is then missing throughout the first two chunks at least.
        assert sum(sizes[:2]) <= 120
        return table

    return run


@pytest.mark.parametrize("missing", ["mean", "pairwise"])
def test_missing_values_take_one_pass_unless_a_wide_table_is_imputed(data, fit, missing):
    found = fit(f"pca --k 2 --missing {missing} --variance -")
    close_in_ratio(found["eigenvalue"], eigenvalues_under(missing, data), 1e-7)


def test_covariates_take_no_further_pass(data, fit):
    imputed = data.fillna(data.mean())
    design = pd.get_dummies(data.index.to_frame()).to_numpy(float)
    residuals = imputed - design @ np.linalg.lstsq(design, imputed)[0]
    found = fit("pca --k 2 --missing mean --covariates group,age --variance -")
    close_in_ratio(found["eigenvalue"], expected_eigenvalues(residuals), 1e-7)


@pytest.mark.parametrize("missing", ["mean", "pairwise"])
def test_groups_take_no_further_pass(data, fit, missing):
    pooled = fit(f"pca --k 4 --missing {missing} --by group --variance - --table by-congruence=groups.csv")
    close_in_ratio(pooled["eigenvalue"], eigenvalues_under(missing, data), 1e-7)
    proportions = read("groups.csv", index_col="group")["proportion"]
    for label, rows in data.groupby("group"):
        expected = eigenvalues_under(missing, rows)
        # A group's axes are in the order of the pooled axes that they match.
        close_in_ratio(sorted(proportions[label], reverse=True), expected / expected.sum(), 1e-7)


def test_classes_take_no_further_pass(data, fit):
    imputed = data.fillna(data.mean())
    means = imputed.groupby("group").transform("mean")
    expected = eigh(means.cov(), (imputed - means).cov(), eigvals_only=True)[::-1][:2]
    close_in_ratio(fit("lda --target group --missing mean --variance -")["eigenvalue"], expected, 1e-7)


@pytest.mark.parametrize("constant_rows", [0, 1_500])
@pytest.mark.parametrize("missing", ["mean", "pairwise"])
def test_a_pipe_is_copied_only_until_every_variable_has_varied(missing, constant_rows):
    data = incomplete_table(6_000)
    data.iloc[:constant_rows, 2] = 1
    text = data.to_csv(index=False)
    spying = patch.object(_TemporaryCopy, "append", autospec=True, side_effect=_TemporaryCopy.append)
    with short_reads(CHUNK_BYTES), spying as spy:
        found = through_a_pipe(f"pca --k 2 --missing {missing} --variance - --threads 1", text).table()
    close_in_ratio(found["eigenvalue"], eigenvalues_under(missing, data))
    # The start of the pipe stays in memory, and the reader is some chunks ahead of the statistics.
    rows_copied = sum(call.args[1].count(b"\n") for call in spy.call_args_list)
    assert 0.8 * constant_rows <= rows_copied <= 1.5 * constant_rows + 200


def test_a_pipe_whose_variables_all_vary_needs_no_room_for_a_copy():
    header, rows = noise(1_500, 8).round(3).to_csv(index=False).split("\n", 1)
    written("a.csv", f"{header}\n{rows * 100}")
    assert shell("ulimit -f 100; cat a.csv | dimred pca --k 1 --json").json()["summary"]["n"] == 150_000
