"""List columns of numbers, whose elements are variables."""

import os

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from support import cli, close, eigenvalues_of, expected_eigenvalues, noise, values, written

import dimred_cli
from dimred_cli.readers import source as base

DATA = (noise(300, 12) * 30).round().set_axis([f"emb[{at}]" for at in range(12)], axis=1)
ROWS = DATA.to_numpy().tolist()
YEARS = [2000 + at * at % 7 for at in range(300)]
SINGLES = pa.list_(pa.float32())


@pytest.fixture(autouse=True)
def many_chunks(monkeypatch):
    monkeypatch.setattr(base, "CHUNK_CELLS", 40)


def saved(rows=ROWS, kind=SINGLES, name="a.parquet", **others):
    pq.write_table(pa.table({"id": range(len(rows)), "emb": pa.array(rows, kind), **others}), name)
    return name


def variables(line):
    return cli(f"pca --k 1 --loadings - {line}").table()["variable"].tolist()


@pytest.mark.parametrize(
    "kind", [SINGLES, pa.large_list(pa.int16()), pa.list_(pa.float16(), 12), pa.list_(pa.decimal128(30, 2))], ids=str
)
def test_every_kind_of_list_is_read_from_every_container(kind):
    table = pa.table({"emb": pa.array(ROWS).cast(kind)})
    pq.write_table(table, "a.parquet", row_group_size=70)
    pyarrow.feather.write_feather(table, "a.feather", chunksize=70)
    with pa.ipc.new_stream("a.arrows", table.schema) as stream:
        stream.write_table(table, 7)
    for name in ("a.parquet", "a.feather", "a.arrows"):
        close(eigenvalues_of(name), expected_eigenvalues(DATA))
    close(values(dimred_cli.pca(table, k=1), "variance")[:, 0], expected_eigenvalues(DATA))


def test_frames_and_tensors_hold_lists_too():
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.array(ROWS))
    for data in (pd.DataFrame({"emb": list(np.array(ROWS))}), pa.table({"emb": tensors})):
        close(dimred_cli.pca(data, k=2).tables["scores"], dimred_cli.pca(DATA, k=2).tables["scores"])


def test_the_files_of_a_folder_may_differ_in_type_but_not_in_length():
    os.mkdir("parts")
    saved(ROWS[:100], name="parts/a.parquet")
    saved(ROWS[100:], pa.list_(pa.float64(), 12), "parts/b.parquet")
    close(eigenvalues_of("parts"), expected_eigenvalues(DATA))
    saved([[1, 2]], name="parts/c.parquet")
    cli("pca parts").fails(1, "c.parquet, row 1", "2 values", "has 12")
    pq.write_table(pa.table({"id": [1]}), "parts/c.parquet")
    cli("pca parts").fails(1, "c.parquet", "absent")


@pytest.mark.parametrize(
    ("flags", "positions"),
    [
        ("--columns emb", range(12)),
        ("--columns 'EMB[3],emb[1]'", [3, 1]),
        ("--columns 'emb[2]:emb[10]'", range(2, 11)),
        ("--columns 'emb[1?]'", [10, 11]),
        ("--columns @names.txt", range(12)),
        ("--columns emb --exclude 'emb[0]:emb[8]'", [9, 10, 11]),
        ("--exclude 'year,emb[0]'", range(1, 12)),
        ("--keep year", range(12)),
    ],
)
def test_elements_are_selected_by_name(flags, positions):
    written("names.txt", "emb\n")
    assert variables(f"{saved(year=YEARS)} {flags}") == [f"emb[{at}]" for at in positions]


def test_an_element_past_the_end_is_not_taken_for_a_pattern():
    cli(f"pca {saved(emb9=YEARS)} --columns 'emb[99]'").fails(2, "no column matches")


def test_beside_numbers_a_list_is_left_out_unread():
    saved([[1], [1, 2], *ROWS[2:]], built=YEARS, size=DATA["emb[0]"])
    assert variables("a.parquet") == variables("a.parquet --columns '*'") == ["built", "size"]
    assert "--columns 'emb'" in " ".join(cli("pca a.parquet --k 1").ok().out.split())
    cli("pca a.parquet --k 5").fails(1, "too large", "--columns 'emb'")
    assert cli("pca a.parquet --k 1 --keep emb --scores -").table()["emb"][1] == "[1.0, 2.0]"


def test_of_two_lists_one_must_be_chosen():
    saved(tokens=[[1] * at for at in range(300)])
    cli("pca a.parquet").fails(1, "--columns 'emb'")
    assert variables("a.parquet --exclude tokens") == list(DATA)


def test_a_list_and_plain_columns_make_one_matrix():
    both = DATA.assign(year=YEARS)
    close(eigenvalues_of(f"{saved(year=YEARS)} --columns year,emb"), expected_eigenvalues(both))
    written("a.csv", both)
    close(*(cli("lda --target year --scores -", name).table()[["LD1", "LD2"]] for name in ("a.parquet", "a.csv")))


@pytest.mark.parametrize("odd", [[], [1.0] * 13])
def test_a_list_of_another_length_is_an_error_unless_its_row_is_dropped(odd):
    saved([*ROWS[:250], odd, *ROWS[250:]])
    cli("pca a.parquet").fails(1, "row 251", "'emb'", "row 1 has 12")
    close(eigenvalues_of("a.parquet --where id!=250"), expected_eigenvalues(DATA))


@pytest.mark.parametrize("kind", [SINGLES, pa.list_(pa.int32(), 12)], ids=str)
@pytest.mark.parametrize("flags", ["", "--missing mean", "--transform l2", "--where 'emb[2]>0'", "--na 3"])
def test_missing_values_and_options_are_treated_as_in_plain_columns(kind, flags):
    rows = [None] * 40 + ROWS + [None, [None, *ROWS[0][1:]]]
    pyarrow.feather.write_feather(pa.table({"emb": pa.array(rows).cast(kind)}), "a.feather")
    pd.DataFrame([row or [None] * 12 for row in rows], columns=DATA.columns, dtype=float).to_parquet("b.parquet")
    close(*(cli(f"pca {name} --k 3 {flags} --scores -").table() for name in ("a.feather", "b.parquet")))


def test_lists_without_values_are_refused():
    cli("pca", saved([None, [], None])).fails(1, "null or empty")


@pytest.mark.parametrize(
    ("flags", "passthrough"),
    [("", ["id"]), ("--keep emb", ["id", "emb"]), ("--keep-all", ["id", "emb"]), ("--keep 'emb[1]'", ["id", "emb[1]"])],
)
def test_the_list_is_passed_through_only_if_asked_for(flags, passthrough):
    cli(f"pca {saved()} --k 1 {flags} --scores s.parquet").ok()
    scores = pq.read_table("s.parquet")
    assert scores.column_names == [*passthrough, "PC1"]
    close(np.var(scores["PC1"], ddof=1), expected_eigenvalues(DATA)[0])
    if "emb" in passthrough:
        assert scores["emb"].to_pylist() == ROWS


def test_models_and_summaries_know_the_list_and_its_length():
    fitted = cli(f"pca {saved(year=YEARS)} --columns 'emb[0]:emb[5]' --k 2 --save m.json --scores -").table()
    close(cli("apply m.json a.parquet").table(), fitted)
    cli("summarize a.parquet --columns emb --save a.dimred").ok()
    close(eigenvalues_of("a.dimred --columns emb"), expected_eigenvalues(DATA))
    close(eigenvalues_of("a.dimred --exclude 'emb[0]'"), expected_eigenvalues(DATA.iloc[:, 1:]))
    saved(ROWS[:50], name="b.parquet", year=YEARS[:50])
    close(eigenvalues_of("a.dimred b.parquet"), expected_eigenvalues(pd.concat([DATA, DATA[:50]])))
    saved([row * 2 for row in ROWS], name="longer.parquet")
    cli("pca a.dimred --k 2 --save from-summary.json").ok()
    for line in ("apply m.json", "apply from-summary.json", "pca a.dimred"):
        cli(line, "longer.parquet").fails(1, "24 values", "had 12")


def test_a_file_without_the_lists_does_no_harm_if_none_of_its_rows_are_kept():
    pd.DataFrame({"id": range(30), "g": "b"}).to_parquet("b.parquet")
    found = eigenvalues_of(f"{saved(g=['a'] * 300)} b.parquet --columns emb --where g=a")
    close(found, expected_eigenvalues(DATA))
