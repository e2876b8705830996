from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from support import *

import dimred_cli as dimred

DATA = read(IRIS)
EIGENVALUES = R["prcomp"]["iris"]["covariance"]["eigenvalues"]


def eigenvalues(line):
    return cli(f"pca --variance - {line}").table()["eigenvalue"]


@pytest.mark.parametrize("name", ["a.parquet", "a.PQ", "a.feather", "a.xlsx", "a.ods", "a.dta", "a.sav"])
def test_every_format_gives_the_same_result(name):
    writers = {
        "parquet": lambda: DATA.to_parquet(name, row_group_size=40),
        "PQ": lambda: DATA.set_index(np.arange(150) ** 2).to_parquet(name),
        "feather": lambda: DATA.to_feather(name, chunksize=40),
        "xlsx": lambda: DATA.to_excel(name, index=False),
        "ods": lambda: DATA.to_excel(name, index=False),
        "dta": lambda: DATA.to_stata(name, write_index=False),
        "sav": lambda: pyreadstat.write_sav(DATA, name),
    }
    writers[name[2:]]()
    close(eigenvalues(name), EIGENVALUES)
    assert cli("lda --target species --predictions -", name).table()["species"].equals(DATA["species"])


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


def test_several_files_are_matched_by_name():
    written("a.csv", DATA[:60])
    DATA[60:].iloc[:, ::-1].to_parquet("b.parquet", index=False)
    close(eigenvalues("a.csv b.parquet"), EIGENVALUES)
    cli("pca a.csv", written("c.csv", DATA.iloc[:, 1:])).fails(1, "c.csv", "'sepal_length'")


def test_partition_folders_become_text_columns():
    DATA.assign(year=2023 + DATA.index // 75).to_parquet("folder", partition_cols=["year"], index=False)
    written("folder/_SUCCESS", "")
    close(eigenvalues("folder"), EIGENVALUES)
    assert cli("pca folder --scores -").table()["year"].tolist() == [2023] * 75 + [2024] * 75
    cli("pca folder --scores folder/s.parquet").fails(2, "input")


def test_a_workbook_with_sheets_a_title_and_totals():
    with pd.ExcelWriter("a.xlsx") as book:
        pd.DataFrame({"Read me": []}).to_excel(book, sheet_name="notes", index=False)
        pd.DataFrame({"Irises": []}).to_excel(book, sheet_name="자료", index=False)
        pd.concat([DATA, DATA.iloc[:, :4].sum().to_frame().T]).to_excel(
            book, sheet_name="자료", index=False, startrow=2, startcol=1
        )
    cli("pca a.xlsx --sheet 자료").fails(1, "row 154", "--skip-footer 1")
    close(eigenvalues("a.xlsx --sheet 2 --skip-footer 1"), EIGENVALUES)
    cli("pca a.xlsx --sheet other").fails(2, "'notes'", "'자료'")


def test_spss_scales_stay_numeric_and_declared_gaps_are_missing():
    items = read(BFI).loc[:, "A1":"A5"]
    labels = {name: {1: "never", 6: "always", 9: "no answer"} for name in items}
    pyreadstat.write_sav(
        items.fillna(9), "a.sav", variable_value_labels=labels, missing_ranges={name: [9] for name in items}
    )
    close(eigenvalues("a.sav"), np.linalg.eigvalsh(items.dropna().cov())[::-1])


@pytest.mark.parametrize("name", ["a.parquet", "a.feather", "a.xlsx", "a.sav", "a.sas7bdat", "a.csv.gz", "a.csv.zst"])
def test_a_damaged_file_is_named(name):
    cli("pca", written(name, b"PAR1 and then nothing")).fails(1, name)


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setattr("dimred_cli.core.errors.find_spec", lambda module: None)
    cli("pca", written("a.xlsx", "")).fails(1, "pip install", "[formats]")
    cli("pca --html a.html", IRIS).fails(1, "pip install", "[plot]")
    cli("pca --plot scores=-", IRIS).ok()


@pytest.fixture
def expression():
    samples = sample("iris").set_index(pd.Index([f"s{row}" for row in range(150)], name="sample"))
    samples.T.rename_axis("gene").to_csv("genes.tsv", sep="\t")
    return DATA[["species"]].set_index(samples.index)[::-1].reset_index()


def test_a_transposed_table_with_labels(expression):
    found = cli("lda genes.tsv --transpose --target species --scores - --labels", written("y.csv", expression)).table()
    close(found[["LD1", "LD2"]], values(dimred.lda(IRIS, target="species"), "scores"))
    assert found.iloc[0, :2].tolist() == ["s0", "setosa"]


def test_transposed_files_bring_samples_and_not_annotations():
    genes = sample("iris").T.add_prefix("s").assign(Length=9_000, entrez_id=7_157, symbol="x", depth=500)
    genes.iloc[:, 70:].to_csv("b.csv")
    genes.iloc[::-1, :70].to_csv("a.csv")
    close(eigenvalues("a.csv b.csv --transpose --exclude depth"), EIGENVALUES)
    result = dimred.pca(sample("iris").to_numpy().T, transpose=True)
    close(result.tables["variance"]["eigenvalue"], EIGENVALUES)


def test_a_missing_code_matches_in_single_precision():
    data = noise(9, 2).astype("float32")
    data.iloc[3, 0] = np.float32(-99.9)
    assert dimred.pca(data, na="-99.9").summary["n"] == 8


def test_unmatched_and_duplicate_identifiers_are_named(expression):
    line = "lda genes.tsv --transpose --target species --labels"
    cli(line, written("y.csv", expression.replace("s7", "S 7"))).warns("unmatched-labels", "'s7'", "'S 7'")
    cli(line, written("y.csv", expression.replace("s7", "s8"))).fails(1, "'s8'", "more than once")


def test_a_transform_is_applied_remembered_and_checked():
    logs = np.log(sample("iris"))
    close(eigenvalues(f"{IRIS} --transform log --k all --save m.json"), np.linalg.eigvalsh(logs.cov())[::-1])
    close(cli("apply m.json --table reconstruction --bare", IRIS).table(), sample("iris"))
    cli("apply m.json", written("a.csv", DATA.replace(4.9, 0))).fails(1, "line 3", "'sepal_length'", "log1p")
