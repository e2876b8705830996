"""What all methods share: the warning about units, the remedies for failures, and the refusal of unused flags."""

import pytest
from support import HOLZINGER, IRIS, ROOT, WINE, cli, sample, written


def test_dominant_units_are_named():
    cli("pca", WINE).warns("scale-dominates", "proline", "--standardize")
    assert cli("pca --standardize", WINE).ok().err == ""


def test_levels_need_the_automatic_rule():
    cli("pca --k 2 --table levels", IRIS).fails(2, "--k auto")
    assert "levels" not in cli("fa --k 3 --json", HOLZINGER).json()["tables"]


def test_a_failure_of_the_mathematics_gets_its_remedy():
    cli("fa --k 3 --score-method mean --cutoff 0.8", HOLZINGER).fails(1, "no mean score", "--cutoff")
    cli("pca --k all", written("a.csv", sample("iris") * [1e30, 1e30, 1, 1])).fails(1, "rounding", "--standardize")


@pytest.mark.parametrize(
    ("line", "flag"),
    [
        ("pca --threshold 0.9", "--threshold"),
        ("pca --k variance --threshold 2", "--threshold"),
        ("pca --k 3 --max-k 2", "--max-k"),
        ("pca --cv 5", "--cv"),
        ("select-k --rule map --cv-group species", "--cv-group"),
        ("fa --promax-power 3", "--promax-power"),
        ("lda --target species --shrink-toward sphere", "--shrink-toward"),
        (f"apply {(ROOT / 'tests/model/lda-1.json').as_posix()} --alpha 0.1", "--alpha"),
        (f"apply {(ROOT / 'tests/model/lda-1.json').as_posix()} --max-shift 1", "--max-shift"),
    ],
)
def test_a_flag_that_would_be_ignored_is_refused(line, flag):
    cli(line, IRIS).fails(2, flag)
