"""Columns whose role only a whole pass can settle."""

import numpy as np
import pytest
from route import dataset_of
from support import *

import dimred_cli as dimred
from dimred_cli.summary import reading

ROWS = 150_000


def constant_in_complete_rows():
    data = noise(ROWS, 3).round(3).assign(odd=1.0)
    data.loc[0, ["x1", "odd"]] = [np.nan, 2]
    data.loc[ROWS - 1, "odd"] = np.nan
    return data, ""


def nothing_but_missing_codes():
    return noise(ROWS, 3).round(3).assign(odd=np.resize([-98.0, -99.0], ROWS)), "--na -98 --na -99"


@pytest.mark.parametrize("case", [constant_in_complete_rows, nothing_but_missing_codes])
def test_a_long_pipe_gives_what_the_file_gives(case):
    data, flags = case()
    written("a.csv", data)
    found = shell(f"cat a.csv | dimred pca --k 1 --json {flags}").json()
    assert found == shell(f"dimred pca a.csv --k 1 --json {flags}").json()
    eigenvalues = [row["eigenvalue"] for row in found["tables"]["variance"]]
    close(eigenvalues, np.linalg.eigvalsh(data.iloc[:, :3].dropna().cov())[::-1])


def test_a_pipe_whose_variables_all_vary_needs_no_room_for_a_copy():
    written("a.csv", noise(ROWS, 8).round(3))
    assert shell("ulimit -f 100; cat a.csv | dimred pca --k 1 --json").json()["summary"]["n"] == ROWS


@pytest.mark.parametrize(("flat", "reads"), [(None, 1), (1.0, 1), (np.resize([1.0, np.nan], 50), 2)])
def test_rows_are_read_again_only_if_other_rows_become_complete(monkeypatch, flat, reads):
    calls, subtotals = [], reading.subtotals
    monkeypatch.setattr(reading, "subtotals", lambda *given: calls.append(1) or subtotals(*given))
    assert dataset_of(noise(50, 3).assign(flat=flat)).size.n == 50 and len(calls) == reads


@pytest.mark.parametrize("rows", [500, 1_500])
def test_a_totals_label_with_a_wide_space_is_found_at_any_length(rows):
    data = noise(rows, 2).assign(name=[f"n{row}" for row in range(rows)])
    data.loc[rows] = [1, 2, "合計\u3000"]
    cli("pca", written("a.csv", data)).fails(1, "totals row")


def test_an_array_is_not_searched_for_totals():
    data = noise(30, 3) + 5
    data.loc[30] = data.sum()
    assert dimred.pca(data.to_numpy(), k=1).summary["n"] == 31
    with pytest.raises(dimred.DataError, match="totals row"):
        dimred.pca(data, k=1)
