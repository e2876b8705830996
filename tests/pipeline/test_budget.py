import gzip

import pytest
from support import *

import dimred_cli as dimred


def test_a_square_table_of_wide_data_is_refused_while_the_fit_is_not():
    result = dimred.pca(noise(4, 10_001), k=1)
    with pytest.raises(dimred.DataError, match="10,001 variables"):
        result.tables["covariance"]


def test_input_of_unknown_length_is_stopped_once_it_is_large_in_both_directions(monkeypatch):
    monkeypatch.setattr("dimred_cli.pipeline.budget.MAX_MATRIX_SIDE", 20)
    cli("pca", written("a.csv.gz", gzip.compress(noise(30, 30).to_csv(index=False).encode()))).fails(1, "over 20 rows")
