"""Each message that suggests flags is followed here, and the trouble must then be gone."""

import re

import numpy as np
import pytest
from support import HOLZINGER, IRIS, ROOT, cli, noise, read, sample, with_correlations, written

from dimred_cli.methods.rules import with_remedies
from dimred_cli.stats.rotation import CollapsedFactors

LDA_MODEL = ROOT / "tests/model/lda-1.json"


def classes(rows, columns):
    return noise(rows, columns).assign(y=np.resize(["a", "b", "c"], rows))


def with_missing_value(data):
    data.iloc[0, 1] = np.nan
    return data


def ability(rows=None):
    return sample("holzinger").set_axis([f"x{at}" for at in range(1, 10)], axis=1)[:rows]


TABLES = {
    "iris": lambda: read(IRIS),
    "wine": lambda: sample("wine"),
    "ability": ability,
    "few": lambda: ability(40),
    "fewer": lambda: ability(11),
    "incomplete": lambda: with_missing_value(read(IRIS)),
    "matrix": lambda: ability().corr(),
    "pair": lambda: ability().iloc[:, :2],
    "doubled": lambda: ability().eval("both = x1 + x2"),
    "doubled_twice": lambda: ability().eval("both = x1 + x2").eval("others = x4 + x5"),
    "huge": lambda: sample("iris") * [1e30, 1e30, 1, 1],
    "noise": lambda: with_correlations(np.eye(5)),
    "coded": lambda: sample("iris").assign(code=np.repeat([1, 2, 3], 50)),
    "coded_classes": lambda: read(IRIS).assign(code=np.repeat([1, 2, 3], 50), other=np.repeat([5, 1, 2], 50)),
    "wide": lambda: classes(12, 30),
    "nearly_wide": lambda: classes(12, 9),
    "dependent": lambda: classes(30, 4).eval("both = x1 + x2").eval("others = x3 + x4"),
    "separating": lambda: classes(30, 3).assign(shifted=lambda data: data["x1"] + np.arange(30) % 3),
    "lone": lambda: TABLES["separating"]().assign(x1=lambda data: data["x1"] + np.eye(30)[4]),
    "grouped": lambda: with_missing_value(read(IRIS).assign(site=np.resize(list("abcdefghijkl"), 150))),
    "transposed": lambda: read(IRIS)[:5].drop(columns="species").T.add_prefix("flower").reset_index(),
    "blank": lambda: read(IRIS).assign(petal_width=None),
}
# The table, the command, words of its advice, and the command that follows the advice. One that starts with + is added.
CASES = [
    ("wine", "pca --k 2", "Use --standardize", "+ --standardize"),
    ("wine", "select-k --rule kaiser", "Use --standardize", "+ --standardize"),
    ("wine", "fa --k 1 --method pc --no-standardize", "Leave out --no-standardize", "fa --k 1 --method pc"),
    ("huge", "pca --k all", "Use --standardize, or fewer", "+ --standardize"),
    ("iris", "pca --k 9", "The maximum is 4", "pca --k 4"),
    ("noise", "pca --standardize", "--k N keeps N", "+ --k 2"),
    ("pair", "pca --k elbow", "Give --k another rule, or a count", "pca --k 1"),
    ("pair", "select-k --rule elbow", "Choose another with --rule", "select-k --rule kaiser"),
    ("coded", "pca --k target --target code", "add --task classify", "+ --task classify"),
    ("coded", "pca --k target --target code", "--task regress", "+ --task regress"),
    ("pair", "fa", "use --method pc", "+ --method pc"),
    ("doubled", "fa --k 3", "Leave one out with --exclude", "+ --exclude both"),
    ("doubled", "fa --k 3 --method pc", "Leave one out with --exclude", "+ --exclude both"),
    ("doubled_twice", "fa --k 3", "2 in all, with --exclude", "+ --exclude both,others"),
    *(("doubled", "fa", "--method ml cannot", f"+ --method {method}") for method in ("minres", "paf", "pc")),
    ("doubled", "fa --k bic", "paf or pc with --k auto", "fa --method minres --k auto"),
    ("ability", "fa --k 3 --score-method mean", "Use --score-method regression", "fa --k 3 --score-method regression"),
    ("ability", "fa --k 3 --score-method mean", "regression, or --exclude", "+ --exclude x9"),
    (
        "ability",
        "fa --k 3 --score-method mean --cutoff 0.8",
        "or --cutoff",
        "fa --k 3 --score-method mean --cutoff 0.45",
    ),
    ("ability", "fa --k 3 --score-method mean --cutoff 0.8", "--score-method regression", "fa --k 3 --cutoff 0.8"),
    ("ability", "fa --k 4", "Try --k 3", "fa --k 3"),
    ("fewer", "fa --k 1 --bootstrap 20", "--method minres", "+ --method minres"),
    ("coded_classes", "lda --target species --exclude other", "Use --exclude 'code'", "+ --exclude code"),
    ("coded_classes", "lda --target species", "Use --exclude for the columns", "+ --exclude code,other"),
    ("coded_classes", "lda --target species --pca 2 --exclude other", "use --exclude", "+ --exclude code"),
    ("wide", "lda --target y", "Use --shrinkage auto,", "+ --shrinkage auto"),
    ("wide", "lda --target y", "or --pca K", "+ --pca 3"),
    ("wide", "lda --target y --k auto", "--shrinkage auto --k all", "+ --shrinkage auto --k all"),
    ("wide", "lda --target y --pca 11", "The maximum is 9", "lda --target y --pca 9"),
    ("wide", "lda --target y --shrinkage 1e-30", "Use --shrinkage auto.", "+ --shrinkage auto"),
    (
        "wide",
        "lda --target y --standardize --shrinkage 0 --shrink-toward sphere",
        "--shrinkage auto --shrink-toward diagonal",
        "+ --shrinkage auto --shrink-toward diagonal",
    ),
    ("nearly_wide", "lda --target y --cv loo", "Use --shrinkage auto", "+ --shrinkage auto"),
    ("nearly_wide", "lda --target y --cv 3", "or --pca K", "+ --pca 3"),
    ("lone", "lda --target y --cv loo", "Use --shrinkage auto", "+ --shrinkage auto"),
    ("lone", "lda --target y --cv loo", "or --pca K", "+ --pca 2"),
    ("separating", "lda --target y", "Use --shrinkage auto", "+ --shrinkage auto"),
    ("dependent", "lda --target y", "--exclude one column from each relation", "+ --exclude both,others"),
    ("iris", "lda --target species --k 3", "The maximum is 2", "lda --target species --k 2"),
    ("iris", "lda --target species --k auto --shrinkage 0.1", "Give a count, a share or all", "+ --k all"),
    (
        "iris",
        "lda --target species --standardize --shrinkage 0.1 --shrink-toward sphere",
        "use --shrink-toward diagonal",
        "+ --shrink-toward diagonal",
    ),
    ("iris", "lda --target sepal_length", "Give --target a column of classes", "lda --target species"),
    (
        "iris",
        "lda --target species --priors setosa=1",
        "Give every class one",
        "+ --priors setosa=.5,versicolor=.3,virginica=.2",
    ),
    ("iris", "lda", "lda needs --target COLUMN", "+ --target species"),
    ("iris", "lda --target species --table cv-confusion", "such as --cv 10.", "+ --cv 10"),
    (
        "incomplete",
        "lda --target species --missing mean --table cv-confusion",
        "such as --cv 10.",
        "+ --cv 10",
    ),
    ("grouped", "lda --target species --cv-group site", "such as --cv 10.", "+ --cv 10"),
    (
        "grouped",
        "lda --target species --cv-group site --missing mean",
        "such as --cv 10.",
        "+ --cv 10",
    ),
    ("grouped", "lda --target species --cv-group site --cv 20", "Use --cv 12 or loo", "+ --cv 12"),
    ("grouped", "lda --target species --cv-group site --cv 20", "Use --cv 12 or loo", "+ --cv loo"),
    (
        "coded_classes",
        "lda --target species --exclude other --sampling-weights code --cv loo",
        "Use --cv 10",
        "+ --cv 10",
    ),
    ("iris", "pca --k target", "it needs --target COLUMN", "+ --target species"),
    ("ability", "select-k --rule bic", "Add --for fa", "+ --for fa"),
    ("matrix", "pca --matrix", "--matrix and --n go together", "+ --n 301"),
    ("ability", "fa --k 3 --table intervals", "it needs --bootstrap N.", "+ --bootstrap 5"),
    (
        "ability",
        "fa --k 3 --table intervals --missing pairwise",
        "it needs --bootstrap N.",
        "+ --bootstrap 5",
    ),
    ("incomplete", f"apply {LDA_MODEL}", "Accept that with --missing drop", "+ --missing drop"),
    ("incomplete", f"apply {LDA_MODEL}", "score them with --missing mean", "+ --missing mean"),
    ("blank", f"apply {LDA_MODEL}", "score them with --missing mean", "+ --missing mean"),
    ("transposed", f"apply {LDA_MODEL}", "add --transpose", "+ --transpose"),
]


@pytest.mark.parametrize(
    ("table", "line", "advice", "followed"), CASES, ids=[f"{case[0]}: {case[2]}" for case in CASES]
)
def test_following_the_advice_ends_the_trouble(table, line, advice, followed):
    written("a.csv", TABLES[table]())
    said = [text for text in cli(line, "a.csv").err.splitlines() if advice in text]
    assert said
    if followed.startswith("+"):
        followed = line + followed[1:]
    after = cli(followed, "a.csv").ok().err
    assert advice not in after and not any(code in after for code in re.findall(r"^warning \[.*?\]", said[0]))


@pytest.mark.parametrize(
    ("table", "flags", "works"),
    [
        ("few", "", True),
        ("few", "--missing mean", True),
        ("few", "--missing pairwise", True),
        ("matrix", "--matrix --n 40", False),
        ("fewer", "", False),
        ("fewer", "--method minres", True),
    ],
)
def test_the_bootstrap_is_suggested_just_where_it_works(table, flags, works):
    line = f"fa --k 1 {flags} {written('a.csv', TABLES[table]())}"
    assert ("--bootstrap" in cli(line).warns("few-rows").err) == works
    followed = cli(f"{line} --bootstrap 20")
    assert (followed.code == 0) == works and "--bootstrap 500" not in followed.err


def test_intervals_of_a_matrix_do_not_ask_for_the_bootstrap():
    assert "--bootstrap" not in cli("fa --matrix --n 40 --table intervals a.csv").fails(2, "no rows").err


def test_the_report_suggests_a_cross_validation_that_is_accepted():
    line = f"lda --target species --missing mean {written('a.csv', TABLES['incomplete']())}"
    assert "--cv 10 estimates" in " ".join(cli(line).ok().out.split())
    assert "Cross-validated accuracy" in cli(f"{line} --cv 10").ok().out


@pytest.mark.parametrize(
    ("line", "works"),
    [("pca", True), ("pca --correlation polychoric", False), ("summarize --transform l2 --save s.dimred", False)],
)
def test_the_mean_is_suggested_for_a_sparse_variable_just_where_it_works(line, works):
    ratings = ability().round() + 1
    written("a.csv", ratings.assign(x9=ratings["x9"][:100]))
    assert ("keep them all with --missing mean" in cli(line, "a.csv").warns("mostly-missing").err) == works
    assert (cli(f"{line} --missing mean", "a.csv").code == 0) == works


def test_collapsed_factors_name_a_rotation_that_exists():
    with pytest.raises(Exception, match="--rotation oblimin"), with_remedies():
        raise CollapsedFactors("Promax makes two factors the same here.")
    cli("fa --k 3 --rotation oblimin", HOLZINGER).ok()


@pytest.mark.parametrize(
    ("limit", "line", "advice", "followed"),
    [
        ("MAX_MATRIX_SIDE", "pca", "with --columns", "pca --columns x1:x4"),
        ("MAX_MATRIX_SIDE", "pca", "--k N", "pca --k 1"),
        ("MAX_FACTOR_VARIABLES", "fa --k 1", "with --columns", "fa --k 1 --columns x1:x4"),
        ("MAX_FACTOR_VARIABLES", "fa --k 1", "use dimred pca", "pca --k 1"),
        (
            "MAX_ORDINAL_VARIABLES",
            "pca --k 1 --correlation polychoric",
            "use --correlation spearman",
            "pca --k 1 --correlation spearman",
        ),
    ],
)
def test_a_stated_limit_has_a_way_round(monkeypatch, limit, line, advice, followed):
    monkeypatch.setattr(f"dimred_cli.summary.memory.{limit}", 5)
    cli(line, written("a.csv", ability().round())).fails(1, advice)
    cli(followed, "a.csv").ok()


@pytest.mark.parametrize(
    ("line", "advice", "followed"),
    [
        ("pca --k 1 --missing pairwise", "Use --missing mean", "--missing mean"),
        ("pca --k 1 --missing pairwise --correlation polychoric", "--correlation spearman", "--columns x1:x5"),
        ("fa --k 1 --columns x1:x9 --bootstrap 100000", "Use fewer refits", "--bootstrap 5"),
        ("select-k --for fa --rule cv --max-k 1 --columns x1:x40 --cv 200", "Use fewer folds", "--cv 5"),
    ],
)
def test_a_lack_of_memory_has_a_way_round(monkeypatch, line, advice, followed):
    monkeypatch.setattr("dimred_cli.runtime.process.usable_memory", lambda: 10e6)
    monkeypatch.setattr("dimred_cli.summary.memory.MAX_ORDINAL_VARIABLES", 100)
    cli(line, written("a.csv", noise(200, 220).round())).fails(1, advice)
    cli(f"{line} {followed}", "a.csv").ok()
