import pytest
from support import BFI, cli


@pytest.mark.parametrize(
    "line",
    [
        "pca --matrix",
        "pca --matrix --n 9 --scores s.csv",
        "pca --matrix --n 9 --save m.json",
        "pca --matrix --n 9 --weights w",
        "pca --matrix --n 9 --k cv",
        "fa --matrix --n 9 --bootstrap 9",
        "fa --missing pairwise --bootstrap 9",
        "fa --table intervals",
        "pca --missing mean --k cv",
        "pca --k target",
        "pca --weights a --sampling-weights b",
        "lda",
        "lda --target y --missing pairwise",
        "lda --target y --missing mean --cv 5",
        "lda --target y --weights w --cv loo",
        "select-k --rule bic",
    ],
)
def test_options_that_cannot_work_together_are_refused_before_reading(line):
    assert "absent.csv" not in cli(line, "absent.csv").fails(2).err


@pytest.mark.parametrize(
    "line", ["pca", "pca --k cv", "pca --correlation polychoric", "fa --k 1 --bootstrap 4", "lda", "lda --cv 2"]
)
def test_the_warning_on_missing_values_advises_just_the_policies_that_work(line):
    line += " --target gender --columns A1:A5"
    warning = next(text for text in cli(line, BFI).ok().err.splitlines() if "[missing-rows]" in text)
    for policy in ("drop", "mean", "pairwise"):
        assert (policy in warning) == (cli(f"{line} --missing {policy}", BFI).code == 0), policy
