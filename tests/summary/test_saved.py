"""A fit from saved summaries gives what the rows give."""

import os
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from piping import through_a_pipe
from support import (
    BFI,
    ROOT,
    WINE,
    advised,
    cli,
    close,
    eigenvalues_of,
    expected_eigenvalues,
    noise,
    read,
    sample,
    shell,
    written,
)

import dimred_cli as dimred


def table(rows, seed, incomplete=False):
    random = np.random.default_rng(seed)
    values = random.standard_normal((rows, 2)) @ random.standard_normal((2, 6)) + random.standard_normal((rows, 6))
    data = pd.DataFrame(np.exp(values / 4) + 1000, columns=list("abcde나"))
    if incomplete:
        data = data.mask(random.random(data.shape) < 0.08)
    return data.assign(w=random.integers(1, 4, rows), kind=random.choice(["x", "y", "z", None], rows))


def saved(parts, flags=""):
    names = []
    for at, part in enumerate(parts):
        cli(f"summarize {flags} --save {at}.dimred", written(f"{at}.csv", part)).ok()
        names.append(f"{at}.dimred")
    return " ".join(names)


def assert_same(found, expected, *tables):
    for key in ("n", "n_dropped", "p", "k"):
        assert found["summary"][key] == expected["summary"][key]
    for name in tables:
        first, second = (pd.DataFrame(result["tables"][name]) for result in (found, expected))
        if "variable" in first:
            first, second = (frame.set_index("variable").sort_index() for frame in (first, second))
            assert list(first.index) == list(second.index)
        first, second = (frame.select_dtypes("number") for frame in (first, second))
        # Coefficients are in the variables' units, so the error is measured against each column's size.
        size = second.abs().max()
        close(first / size, second / size)


FITS = {
    "pca --k 3": ("variance", "loadings"),
    "pca --standardize --k 2": ("variance", "loadings", "communalities"),
    "lda --target kind": ("variance", "coefficients", "centroids", "univariate"),
}


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 1000),
    cuts=st.lists(st.integers(1, 119), max_size=4, unique=True),
    fit=st.sampled_from(list(FITS)),
    weights=st.sampled_from(["--exclude w", "--weights w", "--sampling-weights w"]),
    transform=st.sampled_from(["", "--transform log"]),
    missing=st.sampled_from([None, "drop", "mean", "pairwise"]),
    last_as_rows=st.booleans(),
)
def test_any_split_in_any_order_gives_the_whole(seed, cuts, fit, weights, transform, missing, last_as_rows):
    if missing and fit.startswith("lda"):
        missing = "drop"
    data = table(120, seed, incomplete=bool(missing))
    random = np.random.default_rng(seed)
    parts = [data.iloc[rows, random.permutation(8)] for rows in np.split(random.permutation(120), sorted(cuts))]
    flags = f"{weights} {transform} --target kind --missing {missing or 'drop'}"
    inputs = saved(parts, flags)
    if last_as_rows and cuts:
        inputs = inputs.removesuffix("dimred") + "csv"
    expected = cli(f"{fit} {flags} --json", written("all.csv", data)).json()
    assert_same(cli(f"{fit} {inputs} --json").json(), expected, *FITS[fit])


@pytest.mark.parametrize(
    "fit, tables",
    [
        ("fa --k 5 --rotation oblimin --method uls", ("loadings", "reliability", "items", "adequacy")),
        ("fa --missing pairwise --columns A1:C5 --k 2", ("communalities",)),
        ("pca --standardize --top 10", ("variance", "loadings", "levels")),
    ],
)
def test_a_questionnaire_in_three_waves(fit, tables):
    data = read(BFI).loc[:, "A1":"O5"]
    flags = "" if "rotation" in fit else "--missing pairwise"
    inputs = saved([data[:1], data[1:900], data[900:]], flags)
    expected = cli(f"{fit} {flags} --json", written("all.csv", data)).json()
    found = cli(f"{fit} {inputs} --json").json()
    assert found["summary"]["n"] == expected["summary"]["n"]
    for name in tables:
        close(*(pd.DataFrame(one["tables"][name]).select_dtypes("number") for one in (found, expected)), 1e-7)
    for name in ("descriptives", "frequencies"):
        line = f"select-k --table {name}"
        pd.testing.assert_frame_equal(cli(f"{line} {inputs}").table(), cli(f"{line} all.csv {flags}").table())


@pytest.mark.parametrize("missing", ["drop", "mean", "pairwise"])
def test_a_column_may_be_constant_or_empty_in_one_part(missing):
    data = table(90, 1).drop(columns=["w", "kind"]).assign(flat=1.0, never=np.nan)
    data.loc[:29, "a"] = 1000.0
    data.loc[30:59, ["b", "flat"]] = np.nan
    inputs = saved([data[:30], data[30:60], data[60:]], f"--missing {missing}")
    expected = cli(f"pca --k 2 --missing {missing} --json", written("all.csv", data)).json()
    found = cli(f"pca --k 2 {inputs} --json").json()
    assert_same(found, expected, "variance", "loadings")
    assert found["warnings"] == expected["warnings"]


@pytest.mark.parametrize(
    "flags", ["--columns e,a:c", "--exclude b,w", "--top 3", "--covariates w,a", "--covariates kind,w", "--target w"]
)
def test_a_fit_may_narrow_or_adjust(flags):
    data = table(100, 2).fillna("x")
    inputs = saved([data[:40], data[40:]], "--target kind")
    expected = cli(f"pca --k 2 {flags} --json --save rows.json", written("all.csv", data)).json()
    assert_same(cli(f"pca --k 2 {flags} {inputs} --json --save sums.json").json(), expected, "variance", "loadings")
    scores = (cli(f"apply {model} all.csv --bare").table() for model in ("rows.json", "sums.json"))
    close(*scores)


def test_wide_counts_with_a_step_across_the_row():
    data = pd.DataFrame(np.random.default_rng(0).poisson(50, (12, 200))).add_prefix("g")
    inputs = saved([data[:5], data[5:].iloc[:, ::-1]], "--transform cpm,log1p")
    expected = cli("pca --k 2 --top 50 --transform cpm,log1p --json", written("all.csv", data)).json()
    assert_same(cli(f"pca --k 2 --top 50 {inputs} --json").json(), expected, "variance", "loadings")
    cli(f"pca --k 2 {inputs} --exclude g1").fails(2, "across all its columns")
    cli(f"pca --k 2 {inputs} --save m.json").ok()
    cli("apply m.json all.csv --table outliers").warns("few-rows", "summaries")


def test_summaries_of_summaries_and_their_size():
    data = noise(30_000, 10)
    saved([data[:300], data[300:]])
    cli("summarize 0.dimred 1.dimred --save both.dimred").ok()
    close(eigenvalues_of("both.dimred"), expected_eigenvalues(data))
    sizes = [os.path.getsize(f"{name}.dimred") for name in ("0", "1", "both")]
    assert max(sizes) - min(sizes) < 50
    cli("pca both.dimred 1.dimred").fails(1, "count twice")
    cli("pca 0.dimred 0.dimred").fails(1, "count twice")
    cli("pca 0.dimred 0.csv").fails(1, "count twice")


def test_a_target_of_many_numbers_is_not_kept_by_class():
    cli("summarize --target x1 --save a.dimred", written("a.csv", noise(5000, 4))).ok()
    assert os.path.getsize("a.dimred") < 6000
    close(eigenvalues_of("a.dimred"), expected_eigenvalues(noise(5000, 4).drop(columns="x1")))
    cli("lda a.dimred").fails(1, "--categorical")


@pytest.mark.parametrize(
    "flags", ["--transform log", "--weights w", "--sampling-weights w", "--na 0", "--target kind", "--missing mean"]
)
def test_summaries_that_were_prepared_differently_are_refused(flags):
    saved([table(30, 0)])
    cli(f"summarize {flags} --save 1.dimred", written("1.csv", table(30, 1))).ok()
    cli("pca 0.dimred 1.dimred").fails(1, "prepared differently", flags)


@pytest.mark.parametrize(
    "line, code, words",
    [
        ("pca --scores -", 2, "a summary holds no rows"),
        ("pca --plot biplot=a.png", 2, "a summary holds no rows"),
        ("pca --fail-on-outliers", 2, "a summary holds no rows"),
        ("pca --k cv", 2, "a summary holds no rows"),
        ("pca --robust", 2, "needs the rows"),
        ("pca --transform log", 2, "needs the rows"),
        ("pca --where kind=x", 2, "needs the rows"),
        ("pca --na 5", 2, "needs the rows"),
        ("pca --missing em", 2, "no summary holds"),
        ("pca --missing mean", 1, "left out its incomplete rows"),
        ("pca --missing error", 1, "forbids"),
        ("pca --exclude a", 1, "Summarise its rows again with --exclude 'a'"),
        ("pca --columns kind", 2, "was not summarised"),
        ("fa --bootstrap 20", 2, "needs the rows"),
        ("fa --correlation spearman", 2, "needs the rows"),
        ("fa --range 1:5", 1, "outside --range"),
        ("lda --target kind", 2, "does not know the classes"),
        ("lda --target kind --cv 5", 2, "needs the rows"),
        ("lda --target kind --table confusion", 2, "a summary holds no rows"),
        ("summarize --top 2 --save b.dimred", 2, "Give it to the fit"),
        ("summarize", 2, "--save"),
        (f"apply {ROOT}/tests/model/pca-1.json", 2, "holds none"),
    ],
)
def test_what_needs_the_rows_is_refused(line, code, words):
    cli(f"{line} {saved([table(60, 0, incomplete=True)])}").fails(code, words)


def test_other_columns_are_refused_with_a_remedy_that_works():
    data = noise(40, 4)
    inputs = saved([data[:20], data[20:].drop(columns="x2")])
    flags = advised(cli(f"pca {inputs}").fails(1, "1.dimred has no column 'x2'"), "--exclude")
    close(eigenvalues_of(f"{inputs} {flags}"), expected_eigenvalues(data.drop(columns="x2")))


def test_through_pipes_and_every_output():
    shell(f"cat {WINE} | dimred summarize --target cultivar --save - > wine").ok()
    close(eigenvalues_of("wine"), expected_eigenvalues(sample("wine")))
    through_a_pipe("pca", Path("wine").read_text("utf-8")).fails(1, "plain file")
    for command in ("pca --k 2", "fa --k 2", "lda", "select-k"):
        cli(f"{command} wine --out {command[:2]} --html page.html").ok()
    assert "scores: a summary holds no rows" in Path("pc/report.txt").read_text("utf-8")


@pytest.mark.parametrize("incomplete", [0, 1])
@pytest.mark.parametrize("rows", [0, 59])
def test_a_covariate_is_refused_if_any_summary_would_impute_it(incomplete, rows):
    parts = [table(60, at, incomplete=False) for at in (0, 1)]
    parts[incomplete]["w"] = parts[incomplete]["w"].mask(np.arange(60) <= rows)
    summaries = saved(parts, "--missing mean")
    cli(f"pca {summaries} --missing mean --covariates w").fails(2, f"{incomplete}.dimred has", "--covariates")


def test_in_python():
    data = noise(50, 3)
    first = pickle.loads(pickle.dumps(dimred.summarize(data[:20])))
    dimred.summarize(data[20:]).save("second.dimred")
    result = dimred.pca([first, "second.dimred"], k=2)
    close(result.tables["variance"]["eigenvalue"], expected_eigenvalues(data))
    close(result.tables["descriptives"]["sd"], data.std())
    assert first.summary["n"] == 20 and "scores" not in result.tables
