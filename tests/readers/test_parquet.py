"""Parquet files, Feather files, Arrow streams, and folders, which give all their rows or an error."""

import datetime
import gzip
import io
import json
import os
from decimal import Decimal
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather
from readers.answers import CODES, count, means, saved
from readers.direct import through_pipe
from readers.iris import DATA, EIGENVALUES, eigenvalues
from support import cli, close, eigenvalues_of, expected_eigenvalues, noise, read, shell, written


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
            "incomplete": [None, *whole[4, 1:].tolist()],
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


@pytest.mark.parametrize("name", ["a.parquet.gzip", "a.parquet.gz", "a.snappy.parq", "000000_0"])
def test_parquet_under_any_name(name):
    pq.write_table(pa.table(DATA), name, compression="gzip")
    close(eigenvalues(name), EIGENVALUES)


@pytest.mark.parametrize("name", ["a.arrows", "a.arrow", "a"])
def test_an_arrow_stream(name, monkeypatch):
    table = pa.table(DATA)
    with pa.ipc.new_stream(name, table.schema) as stream:
        stream.write_table(table, max_chunksize=7)
    line = "lda --target species --predictions -"
    assert through_pipe(line, gzip.compress(Path(name).read_bytes())).ok().out == cli(line, name).ok().out
    monkeypatch.setattr("dimred_cli.readers.source.CHUNK_CELLS", 5)
    close(eigenvalues(name), EIGENVALUES)
    assert cli(line, name).table()["species"].equals(DATA["species"])
    cli("pca", written(name, Path(name).read_bytes()[:-100])).fails(1, name, "whole")


def test_sparks_last_day_stays_in_the_future():
    ends = [datetime.datetime(9999, 12, 31), datetime.datetime(2020, 1, 1), datetime.datetime(2027, 1, 1)] * 20
    table = pa.table(CODES).append_column("end", pa.array(ends, pa.timestamp("us")))
    pq.write_table(table, "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert count("a.parquet --where 'end>2026-06-01'") == 40


def test_a_page_that_fails_its_checksum_is_refused():
    data = noise(50, 2)
    pq.write_table(pa.table(data), "a.parquet", compression="none", use_dictionary=False, write_page_checksum=True)
    content = Path("a.parquet").read_bytes().replace(data["x1"][20].tobytes(), np.float64(7).tobytes())
    cli("pca", written("a.parquet", content)).fails(1, "checksum")


def test_columns_without_names_read_alike_from_parquet_and_feather():
    table = pa.table(noise(30, 4)).rename_columns(["a", "", "b", ""])
    pq.write_table(table, "a.parquet")
    feather.write_feather(table, "a.feather")
    close(means("a.parquet"), noise(30, 4).mean())
    assert cli("pca --k 2 --loadings - a.parquet").ok().out == cli("pca --k 2 --loadings - a.feather").ok().out


def test_a_feather_batch_too_large_for_memory_gets_an_estimate_and_a_remedy():
    data = noise(300_000, 20)
    with patch("dimred_cli.runtime.process.usable_memory", return_value=60e6):
        feather.write_feather(data, "a.feather", chunksize=len(data))
        cli("pca a.feather --k 1").fails(1, "72 MB", "chunksize=65536")
        feather.write_feather(data, "a.feather", chunksize=65536)
        assert count("a.feather") == len(data)


def test_only_committed_files_of_a_folder_count():
    os.mkdir("table")
    names = {number: f"part-0-tid-{number}-c000.parquet" for number in (1, 2, 3)}
    for number, name in names.items():
        saved(f"table/{name}", CODES[: 10 * number])
        written(f"table/_started_{number}", "")
    written("table/_committed_1", json.dumps({"added": [names[1]], "removed": []}))
    assert count("table") == 10
    written("table/_committed_3", json.dumps({"added": [names[3]], "removed": [names[1]]}))
    assert count("table") == 30
    os.mkdir("table/_spark_metadata")
    cli("pca table").fails(1, "Spark", "Export")


@pytest.fixture
def folder(in_an_empty_folder):
    """Write the irises to the folder `t`, partitioned by species."""
    for species, rows in DATA.groupby("species"):
        os.makedirs(f"t/species={species}")
        rows.drop(columns="species").to_parquet(f"t/species={species}/part.parquet", index=False)


@pytest.mark.posix
def test_a_linked_partition_is_read_and_never_overwritten(folder):
    os.rename("t/species=setosa", "elsewhere")
    os.symlink("../elsewhere", "t/species=setosa")
    close(eigenvalues("t"), EIGENVALUES)
    cli("pca t --scores elsewhere/part.parquet").fails(2, "also an input")


@pytest.mark.parametrize("name", ["000000_0", "part-0.c000", "part.snappy", "part.gz", "part.parquet.gzip", "0.parq"])
def test_a_part_without_the_usual_extension(folder, name):
    os.rename("t/species=setosa/part.parquet", f"t/species=setosa/{name}")
    for other in ("README", "_SUCCESS", "notes.txt", ".part.crc"):
        written(f"t/{other}", "PAR1 is no part")
    close(eigenvalues("t"), EIGENVALUES)
    cli(f"pca t --scores t/species=setosa/{name}").fails(2)


def test_a_file_that_may_be_a_backup(folder):
    os.rename("t/species=setosa/part.parquet", "t/species=setosa/part.old")
    cli("pca t").fails(1, "part.old", "end its name with .parquet")
    os.rename("t/species=setosa/part.old", "t/species=setosa/part.old.parquet")
    close(eigenvalues("t"), EIGENVALUES)


@pytest.mark.posix
@pytest.mark.parametrize(("target", "words"), [("nowhere", "link"), (".", "twice"), ("species=setosa", "twice")])
def test_a_link_that_loses_or_repeats_rows(folder, target, words):
    os.symlink(target, "t/latest")
    cli("pca t").fails(1, "t/latest", words)


def test_an_unreadable_partition(folder, monkeypatch):
    listdir = os.listdir

    def refusing(path):
        # Real permissions would not stop a superuser.
        if path.endswith("setosa"):
            raise PermissionError(13, "Permission denied")
        return listdir(path)

    monkeypatch.setattr(os, "listdir", refusing)
    cli("pca t").fails(1, f"t{os.sep}species=setosa", "Permission denied")


@pytest.mark.parametrize("given", ["t", "t/species=setosa", "."])
@pytest.mark.parametrize(
    ("mark", "name"),
    [("_delta_log/0.json", "Delta"), (".hoodie/hoodie.properties", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")],
)
def test_a_table_with_a_log_is_refused(folder, mark, name, given):
    os.mkdir(f"t/{os.path.dirname(mark)}")
    written(f"t/{mark}", "{}")
    cli("pca", given).fails(1, name, "deleted")


def test_many_numeric_columns_are_decoded_a_few_at_a_time():
    data = noise(300, 40)
    data.assign(note="a").to_parquet("a.parquet", row_group_size=70)
    with patch.object(
        pq.ParquetFile, "read_row_groups", autospec=True, side_effect=pq.ParquetFile.read_row_groups
    ) as spy:
        close(eigenvalues_of("a.parquet"), expected_eigenvalues(data))
    assert [len(call.args[2]) for call in spy.call_args_list[-3:]] == [16, 16, 9]
