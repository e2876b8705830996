"""Parquet and Feather files."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from readers.iris import eigenvalues
from support import *


@pytest.mark.parametrize("write", [pq.write_table, lambda table, name: pa.ipc.new_file(name, table.schema).__enter__()])
def test_a_file_without_rows(write):
    name = "a.parquet" if write is pq.write_table else "a.arrow"
    if writer := write(pa.table({"a": pa.array([], pa.float64())}), name):
        writer.close()
    cli("pca", name).fails(1, "no rows")


def test_column_types():
    whole = np.random.default_rng(0).integers(0, 100, (5, 20))
    table = pa.table(
        {
            "small": pa.array(whole[0], pa.int8()),
            "large": pa.array(whole[1], pa.uint64()),
            "half": pa.array(whole[2].astype(np.float16)),
            "money": [Decimal(int(value)) / 4 for value in whole[3]],
            "gappy": [None, *whole[4, 1:].tolist()],
            "flag": whole[0] > 50,
            "day": pd.date_range("2024-01-01", periods=20).date,
            "list": [[1, 2]] * 20,
            "kind": pa.array(["a", "b"] * 10).dictionary_encode(),
        }
    )
    pq.write_table(table, "a.parquet")
    close(eigenvalues("a.parquet"), np.linalg.eigvalsh(np.cov(whole[:, 1:] / [[1], [1], [1], [4], [1]]))[::-1])
    assert cli("pca a.parquet --k 1 --scores -").out.startswith("flag,day,kind,PC1\ntrue,2024-01-01,a,\n")
    cli("pca a.parquet --keep-all --scores s.jsonl --table outliers=o.parquet --table reconstruction=r.xlsx").ok()
    assert cli("lda a.parquet --target kind --json").json()["summary"]["classes"] == 2


@pytest.mark.parametrize("kind", ["parquet", "feather"])
def test_periods_and_intervals_whether_or_not_pandas_is_loaded(kind):
    labels = pd.DataFrame(
        {
            "month": pd.period_range("2020-01", periods=20, freq="M").insert(1, pd.NaT)[:20],
            "year": pd.period_range("2001", periods=20, freq="Y"),
            "span": pd.interval_range(0, 20),
        }
    )
    getattr(noise(20, 3).join(labels), f"to_{kind}")(f"a.{kind}")
    line = f"pca a.{kind} --k 1 --scores -"
    here = cli(line)
    assert here.ok().out == shell(f"dimred {line}").ok().out
    expected = read(io.StringIO(labels.to_csv(index=False)))
    assert here.table().drop(columns="PC1").equals(expected)


def test_categories_that_are_intervals():
    noise(20, 3).assign(bin=pd.cut(np.arange(20), [-1, 5, 30])).to_feather("a.feather")
    assert set(shell("dimred pca a.feather --k 1 --scores -").table()["bin"]) == {"(-1, 5]", "(5, 30]"}


@pytest.mark.parametrize("kind", ["parquet", "feather"])
def test_a_category_of_numbers_is_a_variable_only_when_named(kind):
    data = noise(30, 3).assign(g=pd.Categorical([10, 20, 40] * 10))
    getattr(data, f"to_{kind}")(f"a.{kind}")
    close(eigenvalues(f"a.{kind}"), np.linalg.eigvalsh(noise(30, 3).cov())[::-1])
    close(eigenvalues(f"a.{kind} --columns x1,g"), np.linalg.eigvalsh(data[["x1", "g"]].astype(float).cov())[::-1])
    assert cli(f"pca a.{kind} --k 1 --scores -").table()["g"].tolist() == [10, 20, 40] * 10
    assert cli(f"lda a.{kind} --target g --json").json()["summary"]["classes"] == 3


def test_an_index_is_an_identifier_without_the_metadata_of_pandas():
    pq.write_table(pa.table(noise(20, 3).set_index(np.arange(20) ** 2)).replace_schema_metadata(), "a.parquet")
    cli("pca a.parquet --k 1 --scores s.csv").ok()
    assert list(read("s.csv")) == ["__index_level_0__", "PC1"]


@pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream])
def test_a_category_as_polars_writes_it(new):
    classes = pa.DictionaryArray.from_arrays(pa.array([0, 1] * 15, pa.uint32()), pa.array(["a", "b"], pa.string_view()))
    table = pa.table(noise(30, 3)).append_column("g", classes)
    with new("a.arrow", table.schema) as file:
        file.write_table(table, max_chunksize=7)
    assert cli("lda a.arrow --target g --predictions -").table()["g"].tolist() == ["a", "b"] * 15
