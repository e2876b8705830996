"""Answers in words."""

import numpy as np
import pandas as pd
import pytest
from support import *

SCALE = ["None", "Mild", "Moderate", "Très fort"]
LEVELS = f"--levels '{','.join(SCALE)}'"
CODES = pd.DataFrame(np.random.default_rng(0).integers(1, 5, (400, 4)), columns=list("abcd"))
WORDS = CODES.map(lambda code: SCALE[code - 1])


def assert_codes(line, codes=CODES):
    close(cli(f"pca --k all --strict --table reconstruction {line}").table()[list(codes)], codes)


@pytest.mark.parametrize("chunk", [300, 1 << 20])
def test_words_become_their_places_whatever_their_case(chunk):
    written("a.csv", "A title\n" + WORDS.assign(b=" " + WORDS["b"].str.upper()).to_csv(index=False))
    with small_chunks(chunk):
        assert_codes(f"a.csv {LEVELS}")


def test_every_format_reads_words():
    WORDS.to_parquet("plain.parquet")
    WORDS.astype("category").to_parquet("dictionary.parquet")
    WORDS.astype("category").to_feather("a.feather")
    WORDS.to_excel("a.xlsx", index=False)
    for name in ("plain.parquet", "dictionary.parquet", "a.feather", "a.xlsx"):
        cli("pca", name).fails(1, "--levels", *map(repr, SCALE))
        assert_codes(f"{name} {LEVELS}")
    written("turned.csv", WORDS[:40].rename("s{}".format).T.to_csv())
    assert_codes(f"turned.csv --transpose {LEVELS}", CODES[:40])


def test_each_column_takes_its_own_scale_and_the_model_keeps_it():
    other = ["Mild", "Yes, a lot", "Moderate", "None"]
    written("other.txt", "\n".join(other))
    data = WORDS.assign(d=CODES["d"].map(lambda code: other[code - 1]))
    flags = f"{LEVELS} --levels @other.txt"
    assert_codes(f"{written('a.csv', data)} {flags} --save m.json")
    written("one.csv", "a,b,c,d\nMild,None,Mild,Mild\n")
    close(cli("apply m.json one.csv --table reconstruction").table(), [[2, 1, 2, 1]])
    cli(f"pca {flags}", written("b.csv", "a,b\nMild,1\nNone,2\nMild,4\n")).fails(1, "line 2", "two scales")


def test_a_word_outside_the_scale_is_an_error_with_its_place():
    data = WORDS.copy()
    data.loc[350, "c"] = "Don't know"
    cli(f"pca {LEVELS}", written("a.csv", data)).fails(1, "line 352", "'c'", "Don't know", "--na", "--exclude")
    found = cli(f'pca a.csv {LEVELS} --na "Don\'t know" --variance -').table()
    close(found["eigenvalue"], np.linalg.eigvalsh(CODES.drop(350).cov())[::-1])
    assert_codes(f"a.csv {LEVELS} --exclude c", CODES.drop(columns="c"))


def test_a_column_that_begins_empty_may_hold_words():
    written("a.csv", WORDS.assign(d=WORDS["d"].where(WORDS.index >= 350)))
    found = cli(f"pca a.csv {LEVELS} --variance -").table()
    close(found["eigenvalue"], np.linalg.eigvalsh(CODES[350:].cov())[::-1])


def test_other_columns_stay_as_they_are():
    others = noise(400, 1).assign(comment=["Mild", *(f"note {row}" for row in range(399))]).astype({"x1": object})
    others.loc[3, "x1"] = "None"
    summary = cli(f"pca --json {LEVELS}", written("a.csv", WORDS.join(others))).json()["summary"]
    assert (summary["n"], summary["p"]) == (399, 5)


def test_words_that_are_left_out_beside_numbers_are_mentioned():
    written("a.csv", WORDS.join(noise(400, 2)))
    cli("pca a.csv").warns("numbers-as-text", "--levels", "'Moderate'")
    cli("pca a.csv --columns a,x1").fails(1, "'a'", "--levels")
    cli("pca a.csv --k 1 --strict --exclude a:d").ok()
    assert "--levels" in cli("pca --k 1 --strict", written("b.csv", WORDS.join(noise(400, 20)))).ok().out


@pytest.mark.parametrize("levels", ["Never", "Never,Often,never", "@absent.txt"])
def test_a_faulty_scale_is_a_usage_error(levels):
    cli(f"pca --levels {levels}", written("a.csv", WORDS)).fails(2, "--levels")
