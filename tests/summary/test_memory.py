import gzip

import pytest
from support import cli, noise, written

import dimred_cli as dimred


def test_a_square_table_of_wide_data_is_refused_while_the_fit_is_not():
    result = dimred.pca(noise(4, 10_001), k=1)
    with pytest.raises(dimred.DataError, match="there are 10,001"):
        result.tables["covariance"]


def test_input_of_unknown_length_is_stopped_once_it_is_large_in_both_directions(monkeypatch):
    monkeypatch.setattr("dimred_cli.summary.memory.MAX_MATRIX_SIDE", 20)
    cli("pca", written("a.csv.gz", gzip.compress(noise(30, 30).to_csv(index=False).encode()))).fails(1, "over 20 rows")


def test_pairs_of_too_many_variables_are_refused_for_that_cause():
    data = noise(4, 10_001)
    with pytest.raises(dimred.DataError, match=r"--missing pairwise is limited to 10,000 variables.*--missing mean"):
        dimred.pca(data, missing="pairwise")
    assert dimred.pca(data, k=1, missing="mean").summary["p"] == 10_001


def test_a_counted_table_is_refused_unread(monkeypatch):
    monkeypatch.setattr("dimred_cli.summary.memory.MAX_MATRIX_SIDE", 20)
    monkeypatch.setattr("dimred_cli.summary.reading.subtotals", None)
    noise(21, 21).to_parquet("a.parquet")
    cli("pca a.parquet").fails(1, "over 20 rows")
