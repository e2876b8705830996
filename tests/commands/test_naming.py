"""--names and --orient for every method, and --scales on the command line."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BFI, HOLZINGER, IRIS, WINE, cli, close, read, sample, values, written

import dimred_cli as dimred
from dimred_cli.estimators import LDA, PCA

FITS = {
    "pca": (dimred.pca, {"standardize": True, "by": "cultivar"}),
    "robust": (dimred.pca, {"standardize": True, "robust": True, "columns": "alcohol:flavanoids"}),
    "fa": (dimred.fa, {"rotation": "oblimin"}),
    "lda": (dimred.lda, {"target": "cultivar"}),
}
FIVE = f"fa {BFI} --columns A1:O5 --k 5 --rotation oblimin --missing drop"
SCALES = "--scales Open=O1:O5 --scales Agree=A1:A5"


@pytest.mark.parametrize("kind", FITS)
@settings(max_examples=4)
@given(st.lists(st.sampled_from(["alcohol", "malic_acid", "alcalinity_of_ash", "flavanoids"]), min_size=2, max_size=2))
def test_an_axis_takes_its_name_and_rises_with_its_variable(kind, variables):
    analyse, options = FITS[kind]
    plain = analyse(WINE, k=2, **options)
    result = analyse(WINE, k=2, names="첫째,n", orient=variables, **options)
    scores = result.tables["scores"][["첫째", "n"]]
    close(np.abs(scores), np.abs(values(plain, "scores")))
    assert list(result.tables["variance"].iloc[:2, 0]) == ["첫째", "n"] == list(result.tables["loadings"])[1:]
    rises = {"pca": "loadings", "robust": "loadings", "fa": "structure"}
    for name, variable in zip(scores, variables):
        if kind in rises:
            assert result.tables[rises[kind]].set_index("variable")[name][variable] > 0
        if kind in ("pca", "lda"):
            assert scores[name].corr(read(WINE)[variable]) > 0
    if kind == "pca":
        assert (result.tables["by-congruence"]["congruence"] > 0).all()
    result.model.save("m.json")
    close(dimred.load("m.json").apply(WINE).tables["scores"][["첫째", "n"]], scores)


def test_orient_may_skip_an_axis_and_changes_no_prediction():
    plain = dimred.lda(IRIS, target="species")
    result = dimred.lda(IRIS, target="species", orient="SEPAL_WIDTH,")
    close(values(result, "scores"), values(plain, "scores") * [-1, 1])
    close(values(result, "predictions"), values(plain, "predictions"))
    close(
        values(dimred.pca(IRIS, k=2, orient=",petal_length"), "scores"),
        values(dimred.pca(IRIS, k=2), "scores") * [1, -1],
    )


def test_the_estimators_take_names_and_directions():
    data, classes = sample("iris"), read(IRIS)["species"]
    for estimator in (PCA(2, names="a,b", orient="sepal_width"), LDA(names=["a", "b"], orient=["sepal_width"])):
        scores = estimator.set_output(transform="pandas").fit_transform(data, classes)
        assert list(scores) == ["a", "b"] and scores["a"].corr(data["sepal_width"]) > 0


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("pca --k 2 --names a,b,c", ["3 names", "--k 3"]),
        ("lda --target species --names a", ["1 name", "k is 2"]),
        ("pca --k 1 --orient sepal_width,petal_width", ["2 variables", "k is 1"]),
        ("pca --k 1 --orient sepal_widht", ["--orient", "'sepal_width'"]),
        ("pca --k 1 --orient species", ["'species' is not among the variables"]),
        ("pca --k 1 --orient sepal_width --align-to m.json", ["--align-to"]),
        ("fa --k 1 --scales =sepal_width", ["needs a name"]),
        ("fa --k 1 --scales Size=petal_lenght", ["--scales Size", "'petal_length'"]),
        ("fa --k 1 --scales Size=sepal_length:petal_width --orient sepal_width", ["'Size' falls", "--orient"]),
    ],
)
def test_names_that_do_not_fit_are_refused(line, words):
    cli(line, IRIS).fails(2, *words)


def test_every_way_to_state_the_keys_gives_one_result():
    lines = [
        f"{item},{name},{item in ('A1', 'O2', 'O5')}"
        for name in ("Open", "Agree")
        for item in (f"{name[0]}{at}" for at in range(1, 6))
    ]
    written("k=1.csv", "\n".join(["variable,factor,reversed", *lines]))
    Path("in").mkdir()
    written("in/open.txt", "O1\nO2\nO3\nO4\nO5\n")
    written("in/c.toml", 'scales = ["Open=@open.txt", "Agree=A1:A5"]')
    flags = ["--scales k=1.csv", SCALES, "--scales Open=O1:O5,-O2,-O5 --scales Agree=-A1,A2:A5", "--config in/c.toml"]
    expected, *others = (cli(f"{FIVE} {own} --json").json()["tables"] for own in flags)
    assert all(tables == expected for tables in others)
    assert [name for name in expected["loadings"][0] if name in ("Open", "Agree")] == ["Open", "Agree"]

    scores = cli(f"{FIVE} {SCALES} --reverse A1,O2,O5 --table scale-scores").table()
    answers = read(BFI)
    close(
        scores["Agree"].dropna(),
        answers.loc[:, "A1":"A5"].assign(A1=7 - answers["A1"]).mean(axis=1)[scores["Agree"].notna()],
    )
    in_python = dimred.fa(BFI, columns="A1:O5", k=5, scales={"Open": "O1:O5", "Agree": ["A1", "A2:A5"]})
    close(in_python.tables["scale-scores"][["Open", "Agree"]], scores[["Open", "Agree"]])


@pytest.mark.parametrize("flags", ["--scales Open=O1:O5,-O2", "--scales Open=O1:O5 --reverse O2"])
def test_no_other_item_is_reversed_once_the_user_has_reversed_one(flags):
    items = cli(f"{FIVE} {flags} --table items").table().set_index("variable")
    assert items["item_total"]["O5"] < 0 < items["item_total"]["O1"]


def test_items_that_are_not_analysed_drop_out_of_the_keys():
    written("keys.csv", "variable,factor\n" + "".join(f"N{at},Neurotic\n" for at in range(1, 6)))
    for scales in ("keys.csv", "Neurotic=N1:N5"):
        report = cli(f"{FIVE} --scales {scales} --exclude N4 --table reliability=r.csv").ok().out
        assert "since they are not analysed: N4." in " ".join(report.split())
        assert read("r.csv")["items"].tolist() == [4]
    cli(f"{FIVE} --scales Age=age").fails(1, "'age'", "--columns")


def test_the_constants_turn_raw_values_into_scores():
    data = read(HOLZINGER).assign(side=["left", "right", "right"] * 100 + ["left"], kind=np.arange(301) % 4)
    tables = dimred.lda(data, target="kind", one_hot="side", columns="visual:sentence").tables
    coefficients = tables["coefficients"].set_index("variable")
    raw = pd.get_dummies(data, columns=["side"], prefix_sep="=")[coefficients.index].astype(float)
    close(raw @ coefficients + tables["constants"]["constant"].to_numpy(), tables["scores"][list(coefficients)])
