"""One table, saved in the ways that people save it."""

import bz2
import gzip
import unicodedata

import numpy as np
import pandas as pd
import pytest
from support import *

ROWS = 18
TABLE = pd.DataFrame(
    {
        "id": [f"{7 * row:03}" for row in range(1, ROWS + 1)],
        **(noise(ROWS, 3) * [9, 12, 9_000] + [170, 70, 45_000])
        .round(2)
        .set_axis(["height", "weight", "income"], axis=1),
        "region": ["north", "south", "côte"] * (ROWS // 3),
    }
)
CLEAN = TABLE.to_csv(index=False)
HEADER, *LINES = CLEAN.splitlines()
EIGENVALUES = np.linalg.eigvalsh(TABLE.iloc[:, 1:4].cov())[::-1]


def joined(*lines):
    return "\n".join(lines) + "\n"


def with_line(number, text):
    return joined(HEADER, *LINES[: number - 2], text, *LINES[number - 1 :])


def summary(label, rows, statistic="sum"):
    return "{},{:.2f},{:.2f},{:.2f},".format(label, *rows.iloc[:, 1:4].agg(statistic))


def grouped(separator, marks):
    income = TABLE["income"].map(lambda value: f"{value:,.2f}".translate(str.maketrans(",.", marks)))
    return TABLE.assign(income=income).to_csv(index=False, sep=separator, decimal=marks[1])


SAME = {
    "semicolons and decimal commas": "\ufeff" + TABLE.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n"),
    "a sep= line": "sep=;\n" + TABLE.to_csv(index=False, sep=";"),
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "bars": TABLE.to_csv(index=False, sep="|"),
    "aligned with spaces": TABLE.to_string(index=False),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "everything quoted": TABLE.to_csv(index=False, quoting=1),
    "padding": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "empty rows": joined(HEADER, *LINES[:5], "", ",,,,", *LINES[5:], ",,,,", ""),
    "a pandas index": TABLE.to_csv(),
    "R's row names": joined(
        HEADER.replace(",", " "), *(f'"{at}" {line.replace(",", " ")}' for at, line in enumerate(LINES, 1))
    ),
    "a title": joined("Health survey 2024,,,,", "", HEADER, *LINES),
    "comments": joined("# exported, by hand", "# second wave", HEADER, *LINES),
    "units": joined(HEADER, ",cm,kg,EUR,", *LINES),
    "units with a heading": joined(HEADER, "단위,cm,kg,원,", *LINES),
    "a survey's questions": joined(
        HEADER, "Response ID,1. How tall are you?,2. Your weight?,3. Your pay?,Where?", *LINES
    ),
    "spaces and decimal commas": TABLE.to_csv(index=False, sep=" ", decimal=","),
    "thousands": grouped(",", ",."),
    "European thousands": grouped(";", ".,"),
    "thousands by spaces": grouped(";", "\u00a0,"),
    "label spellings": joined(HEADER, LINES[0] + " ", LINES[1], unicodedata.normalize("NFD", LINES[2]), *LINES[3:]),
}


@pytest.mark.parametrize("piece", [60, 1 << 20])
@pytest.mark.parametrize("kind", SAME)
def test_gives_the_result_of_the_clean_file(kind, piece):
    expected = cli("lda --target region --table coefficients", written("clean.csv", CLEAN)).table()
    with small_pieces(piece):
        found = cli(
            "pca --k 2 --json --scores s.csv --strict --allow scale-dominates", written("a.csv", SAME[kind])
        ).json()
        close(cli("lda --target region --table coefficients --strict a.csv").table().iloc[:, 1:], expected.iloc[:, 1:])
    close_in_ratio([row["eigenvalue"] for row in found["tables"]["variance"]], EIGENVALUES)
    assert read("s.csv", dtype=str)["id"].equals(TABLE["id"])


@pytest.mark.parametrize(
    "kind", ["semicolons and decimal commas", "aligned with spaces", "carriage returns", "a title"]
)
def test_a_pipe_gives_the_bytes_of_a_path(kind):
    written("a.csv", SAME[kind])
    assert shell("cat a.csv | dimred pca --k 2 --scores -").ok().out == cli("pca --k 2 --scores - a.csv").out


@pytest.mark.parametrize(
    ("kind", "note"),
    [
        ("a title", "2 lines above the header skipped"),
        ("units", "skipped as units"),
        ("European thousands", "decimal commas"),
    ],
)
def test_the_report_says_what_was_assumed(kind, note):
    assert note in " ".join(cli("pca", written("a.csv", SAME[kind])).ok().out.split())


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (with_line(8, "049,170,about 70,4000,north"), ["line 8", "'weight'", "about 70", "--na"]),
        (with_line(8, "049,170,70,#DIV/0!,north"), ["line 8", "'income'", "--na"]),
        (with_line(8, "049,170,70,inf,north"), ["line 8", "'income'", "finite"]),
        (with_line(2, "007,n.d.,70,4000,north"), ["line 2", "'height'"]),
        (with_line(2, "007,ND,BDL,n.d.,north"), ["line 2", "'ND'"]),
        (with_line(2, "007,absent,sick,,north"), ["line 2", "'absent'"]),
        (with_line(5, summary("East total", TABLE[:3])), ["line 5", "Delete it"]),
        (joined(HEADER, *LINES, summary("전체", TABLE), "Min,1,1,1,", "Max,9,9,9,"), ["line 20", "--skip-footer 3"]),
        (joined(HEADER, *LINES, summary("Avg", TABLE, "mean")), ["line 20", "--skip-footer 1"]),
        (with_line(11, "070,170,70"), ["line 11 has 3 fields of 5"]),
        (with_line(11, "070,170,70,4000,north,extra"), ["line 11 has 6 fields"]),
        (with_line(6, '035,170,70,4000,"north'), ["line 6", "quote"]),
        (with_line(9, HEADER), ["line 9", "repeated"]),
        (
            CLEAN + summary("Total", TABLE),
            ["line 20", "Total", "--skip-footer 1"],
        ),
        (CLEAN + summary("", TABLE), ["line 20", "--skip-footer 1"]),
        (CLEAN + "합계,1,2,3,\n", ["line 20", "--skip-footer 1"]),
        (CLEAN.replace("weight", "height"), ["'height'", "2 and 3"]),
        (
            "id;age;income\n" + "".join(f"{row};{20 + row * row % 7};4{row},123\n" for row in range(9)),
            ["--decimal", "--thousands"],
        ),
        (CLEAN.replace("weight", "몸무게").replace("ô", "o").encode("cp949"), ["--encoding", "cp949", "cp1252"]),
        (joined(HEADER), ["no rows"]),
        (joined(HEADER, LINES[0]), ["one row"]),
        ("", ["empty"]),
        ("a,b\nx,y\nz,w\n", ["no numeric column"]),
    ],
)
def test_a_faulty_file_gets_one_message_with_the_place(content, words):
    cli("pca --scores s.csv", written("a.csv", content)).fails(1, *words)
    assert os.listdir() == ["a.csv"]


@pytest.mark.parametrize(
    ("name", "content", "flags"),
    [
        ("a.csv", CLEAN.replace("weight", "몸무게").replace("ô", "o").encode("cp949"), "--encoding cp949"),
        ("a.txt", SAME["tabs"].encode("utf-16"), "--encoding utf-16"),
        ("a.csv", CLEAN + "Total,1,2,3,\n\nSource: a survey\n", "--skip-footer 2"),
        ("a.csv", "1,2\n3,4\n" + CLEAN, "--skip-rows 2"),
        ("a.csv", joined(*LINES), "--no-header --exclude V1"),
        ("a.csv", CLEAN.replace(",", "~"), "--delimiter '~'"),
        ("A.CSV.GZ", gzip.compress(CLEAN.encode()), ""),
        ("a.tsv.bz2", bz2.compress(SAME["tabs"].encode()), ""),
        ("설문 자료.dat", CLEAN, ""),
    ],
)
def test_flags_and_extensions_settle_the_layout(name, content, flags):
    close_in_ratio(cli(f"pca --variance - {flags}", written(name, content)).table()["eigenvalue"], EIGENVALUES)


def test_a_header_of_numbers_is_doubted():
    cli("pca", written("a.csv", joined(*LINES))).warns("header-looks-like-data", "--no-header")


def test_a_second_header_of_numbers_is_doubted():
    text = (
        "Instrument,UV-1800,Operator,Kim\n"
        + noise(9, 3).set_axis([400, 450, 500], axis=1).rename("s{}".format).to_csv()
    )
    cli("pca", written("a.csv", text)).warns("row-looks-like-header", "--skip-rows 1")
    assert cli("pca a.csv --skip-rows 1 --k 1 --strict --loadings -").table()["variable"].tolist() == [400, 450, 500]


def test_totals_are_found_in_any_of_several_files():
    cli("pca", written("a.csv", CLEAN + summary("", TABLE)), written("b.csv", CLEAN)).fails(1, "a.csv, line 20")


def test_an_observation_named_like_a_total_can_be_kept():
    assert cli("pca --json", written("a.csv", CLEAN.replace("côte", "average"))).json()["summary"]["n"] == ROWS
    cli("pca", written("a.csv", CLEAN.replace("126,", "Sum,"))).fails(1, "--allow summary-row")
    assert cli("pca a.csv --json --allow summary-row").json()["summary"]["n"] == ROWS


@pytest.mark.parametrize("form", ["{} kg", "R$ {}", "△{}"])
def test_numbers_with_something_attached_are_never_quietly_text(form):
    data = TABLE[:5].assign(weight=TABLE["weight"].map(form.format))
    cli("pca", written("a.csv", data)).warns("numbers-as-text", "'weight'")


def test_a_presumed_decimal_mark_is_not_trusted_beside_the_other():
    written("commas.tsv", "a\tb\n1,5\t2.100\n2,5\t1.900\n3,25\t2.600\n")
    cli("pca commas.tsv --k 1 --save m.json").ok()
    cli("apply m.json", written("new.tsv", "a\tb\n2\t1.300\n")).fails(1, "--decimal")
    cli("pca new.tsv commas.tsv").fails(1, "--decimal")
    close(cli("apply m.json new.tsv --decimal ,").table()["PC1"], [-900], 0.01)


def test_spellings_of_missing_values():
    spellings = ["", "NA", "n/a", "NaN", "NULL", "None", ".", "#N/A", " na ", "-99.0", "?"]
    extra = [f"9{at},170,{text},4000,north" for at, text in enumerate(spellings)]
    found = cli("pca --na -99 --na ? --json", written("a.csv", joined(HEADER, *LINES, *extra))).json()
    assert found["summary"]["n_dropped"] == len(spellings)
    close_in_ratio([row["eigenvalue"] for row in found["tables"]["variance"]], EIGENVALUES)


def test_only_an_unquoted_na_is_a_missing_label():
    text = CLEAN.replace("north", '"NA"').replace("south", "None").replace("côte", "NA")
    assert cli("lda --target region --table centroids", written("a.csv", text)).table(keep_default_na=False)[
        "class"
    ].tolist() == ["NA", "None"]


@pytest.fixture(scope="module")
def long_text():
    return (noise(150_000, 3) * 100).round(3).assign(late="").to_csv(index=False)


@pytest.mark.parametrize(
    ("last_line", "words"),
    [
        ("1,oops,3,", ["line 150004", "'x2'", "oops"]),
        ("1,2", ["line 150004 has 2 fields"]),
        ("1,2,3,\udcff", ["line 150004", "--encoding"]),
    ],
)
def test_a_late_fault_has_its_true_line(long_text, last_line, words):
    written("a.csv", (long_text + f"\n\n{last_line}\n1,2,3,\n").encode(errors="surrogateescape"))
    with small_pieces(500_000):
        cli("pca a.csv").fails(1, *words)
    shell("cat a.csv | dimred pca").fails(1, *words)


def test_late_oddities_are_read_as_early_ones_are(long_text):
    written("a.csv", long_text + ',,,\n"1,234.5", 2 ,3,7\n4,5,6,8\n')
    with small_pieces(500_000):
        found = cli("fa --method pc --k 1 --missing mean --table items a.csv").table().set_index("variable")
    close(found["mean"][["x1", "late"]], [((noise(150_000, 3) * 100).round(3)["x1"].sum() + 1238.5) / 150_002, 7.5])
