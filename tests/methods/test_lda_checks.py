"""The classes and variables that lda refuses or warns of."""

import numpy as np
import pytest
from methods.simulated import labelled
from support import cli, noise, written


def on_a_line():
    data = labelled(60, 3)
    data.iloc[:, :3] += (np.arange(60) % 3)[:, None] - data.groupby("y").transform("mean")
    return data


@pytest.mark.parametrize(
    ("data", "flags", "words"),
    [
        (labelled(30, 3).assign(y="a"), "", ["one class"]),
        (labelled(60, 3).assign(y=np.linspace(0, 1, 60).round(1).cumsum()), "", ["continuous"]),
        (labelled(30, 3).assign(code=np.arange(30) % 3), "", ["'code'", "separator", "--exclude"]),
        (labelled(30, 3).assign(code=np.arange(30) % 3), "--shrinkage 0.5", ["'code'", "--exclude"]),
        (
            labelled(30, 3).assign(both=lambda data: data["x1"] + np.arange(30) % 3),
            "",
            ["'both'", "'x1'", "--shrinkage"],
        ),
        (labelled(12, 30), "", ["30 variables", "--shrinkage", "--pca"]),
        (labelled(30, 5), "--k 3", ["maximum is 2"]),
        (on_a_line(), "--k 2", ["one line", "only one axis"]),
        (labelled(8, 2), "--cv 10", ["--cv 8"]),
    ],
)
def test_errors_name_the_cause_and_the_remedy(data, flags, words):
    cli(f"lda --target y {flags}", written("a.csv", data)).fails(1, *words)


def test_doubtful_classes_are_named():
    data = labelled(30, 3)
    data.loc[0, "y"] = "C0"
    cli("lda --target y --cv loo", written("a.csv", data)).warns("single-row-class", "'C0'").warns(
        "similar-labels", "'c0'"
    )


def test_tables_past_their_limits_are_refused_at_once():
    classes = noise(4_200, 2).assign(y=[f"c{row // 2}" for row in range(4_200)])
    cli("lda --target y --table confusion", written("a.csv", classes)).fails(1, "2,000 classes")
    cli("fa --k 2 --out book.xlsx", written("b.csv", noise(20, 1_001))).fails(1, "1,000 variables", "folder")
