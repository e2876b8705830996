"""--header-rows and --skip-after-header, and what `apply` remembers of them."""

import csv
from pathlib import Path

import pandas as pd
import pytest
from readers.answers import CODES
from readers.survey import CLEAN, EIGENVALUES, HEADER, LINES, ROWS, TABLE, joined
from support import ROOT, cli, close_in_ratio, noise, written

import dimred_cli as dimred

TRANSFORM_LINE = "Transform:,5,2,5,"
TWO_LINES = ("id,body,,pay,region", "id,height,weight,2024,region")


def saved_lines(name, *lines):
    if name.endswith(".csv"):
        return written(name, joined(*lines))
    rows = [row + [""] * (5 - len(row)) for row in csv.reader(lines)]
    pd.DataFrame(rows).to_excel(name, header=False, index=False)
    return name


def variables(flags, name):
    found = cli(f"pca --k 1 --json {flags}", name).json()
    close_in_ratio([row["eigenvalue"] for row in found["tables"]["variance"]], EIGENVALUES)
    return [row["variable"] for row in found["tables"]["loadings"]]


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
@pytest.mark.parametrize("title", [(), ("A title",), ("A title,,,,", "")])
@pytest.mark.parametrize(
    ("top", "flags", "names"),
    [
        (TWO_LINES, "--header-rows 2", "body height,body weight,pay 2024"),
        ((*TWO_LINES, TRANSFORM_LINE), "--header-rows 2 --skip-after-header 1", "body height,body weight,pay 2024"),
        (("id,2021,2021,2022,g", "id,a,b,a,g"), "--header-rows 2", "2021 a,2021 b,2022 a"),
        ((",A,,B,", ",x,,,", "id,p,q,p,g"), "--header-rows 3", "A x p,A x q,B p"),
        ((HEADER, TRANSFORM_LINE), "--skip-after-header 1", "height,weight,income"),
        ((HEADER, "", '"Two\nlines",a,a,a,', TRANSFORM_LINE), "--skip-after-header 2", "height,weight,income"),
        (("id,Rate,,,region", ",a,b,c,Response"), "--skip-after-header 1", "Rate,Unnamed: 2,Unnamed: 3"),
    ],
)
def test_the_flags_reach_any_top(top, flags, names, title, name):
    assert variables(flags, saved_lines(name, *title, *top, *LINES)) == names.split(",")


def test_more_lines_can_be_skipped_than_are_sampled():
    assert (
        variables("--skip-after-header 2500", saved_lines("a.csv", HEADER, *[TRANSFORM_LINE] * 2500, *LINES))
        == list(TABLE)[1:4]
    )


def test_question_texts_need_no_flag_though_some_are_equal():
    questions = "Response ID,Height,How much is it? - now,How much is it? - now,Region"
    imports = ",".join(['"{""ImportId"":""x""}"'] * 4 + ["{}"]).replace("x", "y", 2)
    assert variables("", saved_lines("a.csv", HEADER, questions, imports, *LINES)) == list(TABLE)[1:4]


@pytest.mark.parametrize("name", ["a.parquet", "a.feather"])
def test_typed_formats_skip_their_first_rows(name):
    top = pd.DataFrame([["all", 1, 2, 3, "x"], ["most", 4, 5, 6, "x"], ["few", 7, 8, 9, "x"]], columns=list(TABLE))
    data = pd.concat([top, TABLE], ignore_index=True)
    data.to_parquet(name, row_group_size=2) if name.endswith("parquet") else data.to_feather(name, chunksize=2)
    assert variables("--skip-after-header 3 --save m.json", name) == list(TABLE)[1:4]
    assert cli("apply m.json", name).table(dtype=str)["id"].equals(TABLE["id"])
    cli("pca --header-rows 2", name).fails(2, "--header-rows", name)


def test_apply_joins_the_header_only_where_it_must():
    flags = "--header-rows 2 --k 1 --save m.json --scores -"
    scores = cli(f"pca {flags}", saved_lines("a.csv", *TWO_LINES, *LINES)).ok().out
    assert cli("apply m.json a.csv").ok().out == scores
    assert (
        cli("apply m.json", saved_lines("b.csv", "id,body height,body weight,pay 2024,region", *LINES)).ok().out
        == scores
    )


def test_apply_skips_the_same_line_and_no_other():
    scores = cli(
        "pca --skip-after-header 1 --k 1 --save m.json --scores -", saved_lines("a.csv", HEADER, TRANSFORM_LINE, *LINES)
    ).ok()
    for lines in ([TRANSFORM_LINE], ["Transform:,1,1,4,"], []):
        assert cli("apply m.json", saved_lines("b.csv", HEADER, *lines, *LINES)).ok().out == scores.out
    cli("apply m.json a.csv --out o").ok()
    assert "1 line below the header" in " ".join(Path("o/report.txt").read_text("utf-8").split())
    assert len(cli("apply m.json a.csv --skip-after-header 0").table()) == ROWS + 1


def test_a_label_that_rows_share_marks_no_line():
    cli("pca --skip-after-header 1 --k 1 --save m.json", written("a.csv", CLEAN)).ok()
    assert len(cli("apply m.json a.csv").table()) == ROWS - 1
    assert len(cli("apply m.json", saved_lines("b.csv", HEADER, *LINES[3:6])).table()) == 3


def test_apply_keeps_a_row_that_only_shares_a_name_with_the_skipped_one():
    def run(name, seed):
        names = [f"S{row}" for row in range(5)]
        return written(name, pd.concat([pd.Series(names, name="sample"), noise(5, 3, seed)], axis=1))

    cli("pca --skip-after-header 1 --k 1 --save m.json", run("a.csv", 0)).ok()
    assert len(cli("apply m.json a.csv").table()) == 4
    assert len(cli("apply m.json", run("b.csv", 1)).table()) == 5


def test_nothing_saved_holds_a_skipped_row():
    data = CODES.assign(**{name: [f"private {name} of row {row}" for row in range(60)] for name in "wxyz"})
    cli("pca --skip-after-header 1 --k 1 --save m.json", written("a.csv", data)).ok()
    cli("summarize a.csv --skip-after-header 1 --save s.dimred").ok()
    assert "private" not in Path("m.json").read_text("utf-8") + Path("s.dimred").read_text("utf-8")


def test_a_skipped_row_in_an_old_file_is_known_but_not_written_again():
    data = written("a.csv", "sample,a,b,remark\nS1,1.5,2,private\nS2,3,1,\nS3,4,6,\n")
    old = ROOT / "tests/model"
    assert "private" in (old / "pca-skipping-2.json").read_text("utf-8")
    dimred.load(old / "pca-skipping-2.json").save("m.json")
    cli("summarize --save s.dimred", old / "summary-skipping-1.dimred").ok()
    assert "private" not in Path("m.json").read_text("utf-8") + Path("s.dimred").read_text("utf-8")
    assert list(cli("apply m.json", data).table()["sample"]) == ["S2", "S3"]
