"""Parquet and Feather files."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sources.iris import eigenvalues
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
