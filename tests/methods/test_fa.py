"""What factor analysis reports, warns of, withholds and refuses."""

import re
from pathlib import Path
from unittest.mock import patch

import docx
import numpy as np
import pytest
from methods.simulated import BINARY, THREE_FACTORS
from support import (
    BFI,
    EXACT,
    HOLZINGER,
    ROOT,
    cli,
    close,
    codes,
    message,
    noise,
    read,
    sample,
    with_correlations,
    written,
)

import dimred_cli as dimred

ITEMS = read(BFI).loc[:, "A1":"C5"]
TEST_OF_FIT = ("chi2", "p_value", "rmsea", "rmsea_low", "rmsea_high", "tli", "cfi", "bic")


@pytest.mark.parametrize("method", ["ml", "paf", "minres"])
def test_a_heywood_case_is_named(method):
    result = dimred.fa(with_correlations([[1, 0.8, 0.8], [0.8, 1, 0.5], [0.8, 0.5, 1]]), k=1, method=method)
    assert "'x1'" in message(result, "heywood") and "'x2'" not in message(result, "heywood")
    assert result.summary["df"] == 0 and result.summary["rmsea"] is None


def test_duplicates_are_named_and_leave_kmo_undefined():
    path = written("a.csv", read(EXACT).eval("twin = v1"))
    cli("fa --k 3", path).fails(1, "singular", "'v1'", "'twin'", "minres")
    found = cli("fa --k 3 --method minres --json", path).warns("rank-deficient", "'v1'", "'twin'").json()
    assert found["summary"]["kmo"] is None and found["summary"]["chi2"] is None


def test_too_many_factors_gives_the_largest_k():
    cli("fa --k 6", HOLZINGER).fails(1, "degrees of freedom", "maximum is 5")
    cli("fa --k 9 --method pc", HOLZINGER).ok()
    cli("fa --k 5", HOLZINGER).warns("weak-factor")


def test_few_rows_and_no_convergence_are_reported(monkeypatch):
    cli("fa --k 2", written("a.csv", sample("holzinger")[:30])).warns("few-rows", "n = 30")
    monkeypatch.setattr("dimred_cli.stats.optimize.MAX_STEPS", 1)
    assert cli("fa --k 3 --json", HOLZINGER).warns("not-converged").json()["summary"]["converged"] is False


def test_the_report_sorts_loadings_and_blanks_small_ones():
    report = cli("fa --k 3", HOLZINGER).ok().out
    rows = [line.split() for line in report[report.index("Loadings (") :].splitlines()[3:12]]
    assert [row[0] for row in rows[:3]] == ["sentence", "paragraph", "word_meaning"]
    assert len(rows[0]) == 3


def test_names_stand_everywhere():
    found = cli("fa --k 3 --names 언어,Seeing,Speed --rotation oblimin --bootstrap 5 --out all", HOLZINGER).ok()
    assert "F1" not in found.out and "언어" in found.out
    assert [path.name for path in Path("all").iterdir() if "F1" in path.read_text("utf-8")] == []
    assert list(cli("apply all/model.json --bare", HOLZINGER).table()) == ["언어", "Seeing", "Speed"]


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        ("--k 5 --names a,b", 2, ["2 names", "k is 5"]),
        ("--names a,b", 2, ["2 names", "k is 5"]),
        ("--k 2 --names a,a", 2, ["different name"]),
        ("--range 1:5", 1, ["6 is outside --range 1:5", "--na 6"]),
        ("--range 5:1", 2, ["1:5"]),
        ("--scales typo.csv", 1, ["typo.csv, line 3", "'A22'", "'A2'"]),
        ("--scales sign.csv", 1, ["sign.csv, line 2", "'-1'"]),
        ("--scales twice.csv", 1, ["line 3", "twice"]),
        ("--scales other.csv", 1, ["variable and factor"]),
        ("--scales typo.csv --table groups=typo.csv", 2, ["typo.csv"]),
        ("--k 2 --hierarchical", 2, ["three factors"]),
        ("--hierarchical --rotation varimax", 2, ["oblique"]),
        ("--table hierarchy", 2, ["--hierarchical"]),
    ],
)
def test_slips_are_named(flags, code, words):
    written("typo.csv", "variable,factor\nA1,a\nA22,a\n")
    written("sign.csv", "variable,factor,reversed\nA1,a,-1\nA2,a,1\n")
    written("twice.csv", "variable,factor\nA1,a\nA1,a\n")
    written("other.csv", "item,scale\nA1,a\n")
    cli(f"fa --columns A1:O5 {flags}", BFI).fails(code, *words)


def test_the_report_speaks_of_rating_scales_gaps_and_approximations():
    assert "--correlation polychoric" in str(dimred.fa(ITEMS, k=2))
    result = dimred.fa(ITEMS, k=2, correlation="polychoric", missing="pairwise")
    report = " ".join(str(result).split())
    assert "no test of fit" in report and "A2 (27)" in report and "approximate-scores" in codes(result)
    present = ITEMS.notna().astype(int)
    assert result.summary["n"] == (present.T @ present).min().min()
    assert result.tables["scores"]["F1"].isna().equals(ITEMS.isna().any(axis=1))


def test_too_few_variables_point_to_answers_in_words():
    cli(f"fa {ROOT}/sample_data/export.csv --k 3").fails(1, "--levels")


@pytest.mark.parametrize(
    ("data", "keywords"),
    [
        (BINARY, {"correlation": "polychoric"}),
        (THREE_FACTORS, {"method": "pc"}),
        (THREE_FACTORS.mask(noise(400, 12, 5) > 2), {"missing": "pairwise"}),
        (THREE_FACTORS.mask(noise(400, 12, 5) > 1), {"missing": "em"}),
    ],
)
def test_there_is_no_verdict_from_a_test_that_does_not_hold(data, keywords):
    result = dimred.fa(data, k=3, **keywords)
    assert [result.summary[name] for name in TEST_OF_FIT] == [None] * len(TEST_OF_FIT)
    assert result.summary["rmsr"] > 0 and result.summary["bartlett_p"] < 0.001
    assert "There is no test of fit" in str(result) and not re.search("rejected|RMSEA|approximate", str(result))
    assert ("Determinacy" in str(result)) == ("missing" in keywords)


def test_few_missing_values_leave_the_test():
    assert dimred.fa(THREE_FACTORS.mask(noise(400, 12, 5) > 2), k=3, missing="em").summary["p_value"] > 0.05


@pytest.mark.parametrize("correlation", ["polychoric", "spearman"])
def test_scores_of_other_correlations_have_the_promised_variances_and_no_limits(correlation):
    close(dimred.pca(BINARY, k=2, correlation=correlation, whiten=True).tables["scores"].var(), [1, 1])
    scores = dimred.fa(BINARY, k=3, correlation=correlation, score_method="anderson-rubin").tables["scores"]
    close(scores.cov(), np.eye(3))

    fit = f"pca {written('a.csv', BINARY)} --k 2 --correlation {correlation}"
    cli(f"{fit} --table outliers").fails(2, "--correlation pearson")
    cli(f"{fit} --save m.json --html page.html").ok()
    cli("apply m.json a.csv --fail-on-outliers").fails(2, "--correlation pearson")


def test_a_document_keeps_three_decimals_for_tests_and_names_em_rightly():
    data = written("a.csv", THREE_FACTORS.mask(noise(400, 12, 5) > 2))
    with patch("dimred_cli.writers.figures.draw_figure", return_value=None):
        cli("fa --k 3 --missing em --digits 2 --out a.docx", data).ok()
    text = " ".join(paragraph.text for paragraph in docx.Document("a.docx").paragraphs)
    assert not re.search(r"(p [<=]|RMSEA =|TLI =|CFI =) \d?\.\d\d\b", text) and text.count("p < .001") == 2
    assert "two stages" in text and "full-information" not in text
