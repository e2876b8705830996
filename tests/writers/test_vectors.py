import json
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from support import IRIS, cli, close, noise, written

from dimred_cli.readers import source as base


@pytest.fixture
def scores(monkeypatch):
    monkeypatch.setattr(base, "CHUNK_CELLS", 40)
    data = noise(200, 4)
    data.iloc[3, 1] = np.nan
    data.assign(id=range(200)).to_parquet("a.parquet")
    return cli("pca a.parquet --k 2 --scores -").table(float_precision="round_trip")


def test_a_vector_is_a_list_of_float32_and_null_for_a_row_without_scores(scores):
    cli("pca a.parquet --k 2 --vector v --scores s.parquet --scores s.feather --scores s.jsonl").ok()
    tables = [pq.read_table("s.parquet"), pyarrow.feather.read_table("s.feather")]
    # Arrow 25 and older cannot read a null list of fixed size from Parquet.
    assert [table["v"].type for table in tables] == [pa.list_(pa.float32()), pa.list_(pa.float32(), 2)]
    cli("pca a.parquet --k 2 --vector v --scores whole.parquet --missing mean").ok()
    assert pq.read_table("whole.parquet")["v"].type == pa.list_(pa.float32(), 2)
    lines = [json.loads(line) for line in Path("s.jsonl").read_text("utf-8").splitlines()]
    for rows in (lines, *(table.to_pylist() for table in tables)):
        assert rows.pop(3) == {"id": 3, "v": None}
        assert (np.float32([row["v"] for row in rows]) == np.float32(scores.dropna()[["PC1", "PC2"]])).all()


def test_a_carried_column_gives_way_to_the_vector(scores):
    cli("pca a.parquet --k 1 --vector id --scores s.parquet").ok()
    assert pq.read_schema("s.parquet").names == ["id_input", "id"]


@pytest.mark.parametrize("flags", ["--scores s.csv", "--scores s.npy", "--out book.xlsx", "--out folder", ""])
def test_a_vector_is_refused_before_reading_where_it_has_no_place(flags):
    cli(f"pca absent.csv --vector v {flags}").fails(2, "--vector", ".parquet")


def test_a_score_beyond_float32_is_refused():
    cli("pca --k 1 --vector v --scores s.parquet", written("a.csv", noise(20, 3) * 1e40)).fails(1, "float32")


def test_an_array_has_the_numbers_of_a_row_table(scores):
    cli("pca a.parquet --k 2 --bare --scores s.npy").ok()
    np.testing.assert_array_equal(np.load("s.npy"), scores[["PC1", "PC2"]])
    cli("pca a.parquet --k 2 --keep id --scores s.npy").ok()
    close(np.load("s.npy"), scores)


def test_an_array_is_refused_what_it_cannot_hold(scores):
    cli("pca a.parquet --k 2 --scores s.npy").fails(2, "'id'", "--bare")
    cli("pca --scores s.npy", IRIS).fails(2, "'species'", "--bare")
    cli("pca --loadings s.npy", IRIS).fails(2, "row tables")
    assert not os.path.exists("s.npy")
