import re
from itertools import combinations

import pytest
from support import BFI, cli

from dimred_cli.core.compatibility import check_options, check_outputs
from dimred_cli.core.errors import UsageError
from dimred_cli.core.options import KEEP_INCOMPLETE_ROWS, Options
from dimred_cli.core.outputs import RequestedOutputs


@pytest.mark.parametrize(
    "line",
    [
        "pca --matrix",
        "pca --matrix --n 9 --scores s.csv",
        "pca --matrix --n 9 --save m.json",
        "pca --matrix --n 9 --weights w",
        "pca --matrix --n 9 --k cv",
        "fa --matrix --n 9 --bootstrap 9",
        "fa --one-hot a",
        "fa --table intervals",
        "pca --one-hot a --missing em",
        "pca --k target",
        "pca --weights a --sampling-weights b",
        "lda",
        "lda --target y --missing pairwise",
        "summarize --save s.dimred --transform snv --missing half-min",
        "lda --target y --sampling-weights w --cv loo",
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


OTHER_FLAGS = [
    *({name: "x"} for name in ("one_hot", "covariates", "by", "weights", "reverse")),
    *({"correlation": kind} for kind in ("spearman", "polychoric")),
    *({"transform": "snv"}, {"robust": True}, {"bootstrap": 9}, {"cv": "loo"}, {"k": "cv"}),
]


@pytest.mark.parametrize("command", ["pca", "fa", "lda", "select-k", "summarize"])
def test_a_refusal_advises_only_policies_that_are_accepted(command):
    def refusal(**values):
        try:
            options = Options.from_values({"target": "y", **values}, command)
            check_options(options)
            check_outputs(options, RequestedOutputs(), {})
        except UsageError as error:
            return str(error)
        return ""

    advised = 0
    for first, second in combinations(OTHER_FLAGS, 2):
        for policy in () if refusal(**first | second) else KEEP_INCOMPLETE_ROWS:
            _, _, advice = refusal(**first | second, missing=policy).lower().partition("use --missing")
            for other in re.findall("drop|mean|pairwise|em", advice):
                advised += 1
                assert not refusal(**first | second, missing=other), (first, second, policy, other)
    assert advised
