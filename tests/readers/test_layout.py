"""However a table was saved, its layout is found and reported."""

import bz2
import gzip

import pytest
from readers.survey import CLEAN, EIGENVALUES, LINES, SAME, TABLE, joined
from support import *


@pytest.mark.parametrize("chunk", [60, 1 << 20])
@pytest.mark.parametrize("kind", SAME)
def test_gives_the_result_of_the_clean_file(kind, chunk):
    expected = cli("lda --target region --table coefficients", written("clean.csv", CLEAN)).table()
    with small_chunks(chunk):
        found = cli(
            "pca --k 2 --json --scores s.csv --strict --allow scale-dominates", written("a.csv", SAME[kind])
        ).json()
        close(cli("lda --target region --table coefficients --strict a.csv").table().iloc[:, 1:], expected.iloc[:, 1:])
    close_in_ratio([row["eigenvalue"] for row in found["tables"]["variance"]], EIGENVALUES)
    assert read("s.csv", dtype=str)["id"].equals(TABLE["id"])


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
