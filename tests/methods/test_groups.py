"""--by: the fit of each group, and its comparison with the pooled fit."""

import json
import re
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import (
    BFI,
    HOLZINGER,
    ROOT,
    cli,
    close,
    lined_up,
    noise,
    read,
    shell,
    small_chunks,
    with_correlations,
    written,
)

from dimred_cli.summary.schema import Schema

R_GROUPS = json.loads((ROOT / "tests/reference/groups.json").read_text("utf-8"))
ITEMS = [f"x{at}" for at in range(1, 7)]


def survey(seed=0, rows=450, missing=False):
    """Two factors behind six ratings, in groups that differ in their means and in one item."""
    random = np.random.default_rng(seed)
    group = random.choice(["a", "b", "c", ""], rows, p=[0.4, 0.3, 0.25, 0.05])
    latent = np.repeat(random.standard_normal((rows, 2)), 3, axis=1) + 0.8 * random.standard_normal((rows, 6))
    latent[group == "b", 0] *= -1
    data = pd.DataFrame((latent + 3 + 0.4 * (group == "c")[:, None]).round().clip(1, 5), columns=ITEMS)
    if missing:
        data = data.mask(random.random(data.shape) < 0.04)
    return data.assign(
        g=group, w=random.integers(0, 4, rows), age=random.normal(40, 9, rows), site=random.choice(["p", "q"], rows)
    )


def table(found, name):
    return pd.DataFrame(found["tables"][name])


def check_against_where(line, path):
    found = cli(f"{line} --by g --json", path).json()
    pooled = cli(f"{line} --json", path).json()
    close(table(found, "loadings").iloc[:, 1:], table(pooled, "loadings").iloc[:, 1:])
    loadings, congruence = table(found, "by-loadings"), table(found, "by-congruence")
    assert list(loadings["group"].unique()) == ["a", "b", "c"]
    for group, own in loadings.groupby("group"):
        alone = cli(f"{line} --where g={group} --json", path).json()
        own = own.iloc[:, 2:].to_numpy()
        close(own, lined_up(own, table(alone, "loadings").iloc[:, 1:]), 1e-6)
        rows = congruence[congruence["group"] == group]
        assert set(rows["n"]) == {alone["summary"]["n"]}
        close(sorted(rows["proportion"]), sorted(table(alone, "variance")["proportion"][:2]), 1e-6)
        assert (rows["congruence"] >= 0).all()


@settings(max_examples=15, deadline=None)
@given(
    seed=st.integers(0, 99),
    command=st.sampled_from(["pca", "pca --standardize", "pca --pareto", "fa --rotation oblimin", "fa --method pc"]),
    weights=st.sampled_from(["", "--weights w", "--sampling-weights w"]),
    transform=st.sampled_from(["", "--transform log"]),
    missing=st.sampled_from(["drop", "mean", "pairwise", "em"]),
    chunk=st.sampled_from([1500, 100_000]),
)
def test_a_group_is_fitted_as_under_where(seed, command, weights, transform, missing, chunk):
    path = written("s.csv", survey(seed, missing=True))
    with small_chunks(chunk):
        check_against_where(f"{command} --columns x1:x6 --k 2 {weights} {transform} --missing {missing}", path)


@pytest.mark.parametrize(
    "command",
    [
        "pca --correlation spearman --missing mean",
        "pca --correlation spearman --missing pairwise",
        "fa --correlation polychoric --missing pairwise --weights w",
        "fa --correlation polychoric",
        "fa --covariates age,site",
        "fa --no-standardize --method paf --rotation promax --bootstrap 3",
        "pca --covariates age,site --missing mean --sampling-weights w",
        "pca --covariates g",
        "pca --transform clr",
        "pca --robust",
        "pca --target g",
    ],
)
def test_so_it_is_with_every_kind_of_matrix(command):
    with small_chunks(3000):
        check_against_where(f"{command} --columns x1:x6 --k 2", written("s.csv", survey(missing=True)))


@pytest.mark.parametrize("command", ["pca", "fa", "fa --rotation target"])
def test_groups_follow_a_pooled_fit_that_is_itself_aligned(command):
    written("t.csv", pd.DataFrame({"variable": ITEMS, "late": [0, 0, 0, -1, -1, -1], "early": [1, 1, 1, 0, 0, 0]}))
    line = f"{command} --columns x1:x6 --k 2 --align-to t.csv"
    check_against_where(line, written("s.csv", survey()))
    found = cli(f"{line} --by g --json s.csv").json()
    assert list(table(found, "by-loadings"))[1:] == list(table(found, "loadings"))


@pytest.mark.parametrize("command, flags", [("fa", "--k 5"), ("pca", "--k 3 --standardize")])
def test_congruence_is_that_of_psych(command, flags):
    found = cli(f"{command} {BFI} --columns A1:O5 {flags} --by gender --table by-congruence").table()
    for group, expected in R_GROUPS[command].items():
        own = found[found["group"] == int(group)]
        assert set(own["n"]) == {expected["n"]}
        close(sorted(own["congruence"]), sorted(expected["congruence"]), 1e-5)


def test_the_report_names_the_variable_that_differs_and_the_rows_without_a_group():
    data = survey()
    report = " ".join(cli("fa --columns x1:x6 --k 2 --by g", written("s.csv", data)).ok().out.split())
    assert f"In the pooled fit only: {(data['g'] == '').sum()} rows without a value of g." in report
    assert re.search(r"Not similar: F. in group b\.", report)
    assert re.search(r"differ most: Variable [A-Za-z ]+[─ -]+ x1 ", report)


def test_the_column_is_carried_and_is_no_variable_however_it_is_spelt():
    data = survey()[ITEMS].assign(wave=["1", "2.0", "2", "10", "1.0"] * 90, same=7)
    cli("pca --k 2 --by wave --out o", written("s.csv", data)).warns("constant-column", "same")
    assert list(read("o/scores.csv")) == ["wave", "PC1", "PC2"]
    assert list(read("o/by-loadings.csv")["variable"]) == ITEMS * 3
    assert read("o/by-congruence.csv")[["group", "n"]].values[::2].tolist() == [[1, 180], [2, 180], [10, 90]]


def test_groups_may_come_from_labels_and_rows_from_a_pipe():
    data = survey().assign(id=[f"r{at}" for at in range(450)])
    line = "pca --k 2 --columns x1:x6 --by g --table by-loadings"
    expected = cli(line, written("all.csv", data)).table()
    written("s.csv", data[["id", *ITEMS]])
    written("l.csv", data[["id", "g"]][::-1])
    close(shell(f"cat s.csv | dimred {line} --labels l.csv").table().iloc[:, 2:], expected.iloc[:, 2:])


@pytest.mark.parametrize("missing", ["drop", "mean", "pairwise", "em"])
def test_groups_take_no_pass_of_their_own(missing):
    def chunks_read(flags):
        with small_chunks(3000), patch.object(Schema, "rows", autospec=True, side_effect=Schema.rows) as reading:
            cli(f"pca s.csv --columns x1:x6 --k 2 --table loadings --missing {missing} {flags}").ok()
        return reading.call_count

    written("s.csv", survey(missing=True))
    assert chunks_read("--by g") == chunks_read("") > 0


@pytest.mark.parametrize("missing", ["drop", "mean", "pairwise", "em"])
def test_a_group_that_cannot_be_fitted_is_named_and_the_others_remain(missing):
    spoilt = [
        survey(1, 1).assign(g="one"),
        survey(2, 4).assign(g="few"),
        survey(3, 80).assign(g="flat", x2=3),
        survey(4, 80).assign(g="twins", x2=lambda data: data["x1"]),
        survey(5, 80).assign(g="unasked", x3=np.nan),
        survey(6, 80).assign(g="weightless", w=0),
    ]
    path = written("s.csv", pd.concat([survey(), *spoilt]))
    done = cli(f"fa --columns x1:x6 --k 2 --by g --weights w --missing {missing} --table by-congruence", path)
    assert list(done.table()["group"].unique()) == ["a", "b", "c"]
    done.warns(
        "group-not-fitted",
        "'one'",
        "usable rows, not 1",
        "'few' of 'g', with 4 rows",
        "'flat'",
        "constant",
        "'twins'",
        "singular",
    )
    done.warns("group-not-fitted", "'unasked'", "has a value of 'x3'", "'weightless'")


def test_a_group_that_does_not_converge_is_left_out():
    path = written("s.csv", survey(missing=True))
    with patch("dimred_cli.stats.em.MAX_STEPS", 1):
        done = cli("pca --columns x1:x6 --k 2 --by g --missing em --table by-loadings", path)
    assert done.warns("group-not-fitted", "'a', 'b' and 'c'", "not converged").out == "group,variable,PC1,PC2\n"


def test_covariances_give_a_constant_variable_no_loading():
    path = written("s.csv", survey().assign(x2=lambda data: data["x2"].where(data["g"] != "a", 3)))
    found = cli("pca --columns x1:x6 --k 2 --by g --table by-loadings", path).table(index_col=[0, 1]).loc["a"]
    alone = cli("pca --columns x1:x6 --k 2 --where g=a --table loadings", path).table(index_col=0)
    close(found, lined_up(found, alone.reindex(ITEMS, fill_value=0)))


def test_a_heywood_case_in_one_group_is_visible():
    improper = with_correlations([[1, 0.8, 0.8], [0.8, 1, 0.5], [0.8, 0.5, 1]]).assign(g="odd")
    proper = with_correlations(0.5 + 0.5 * np.eye(3), 1000).assign(g="usual")
    done = cli("fa --k 1 --by g", written("s.csv", pd.concat([improper, proper])))
    assert "(a Heywood case) in: odd." in done.warns("heywood", "group 'odd'", "'x1'").out


def test_value_labels_name_groups_in_the_report_only():
    pyreadstat = pytest.importorskip("pyreadstat")
    data = survey()[ITEMS].assign(sex=[1.0, 2.0] * 225)
    pyreadstat.write_sav(data, "s.sav", variable_value_labels={"sex": {1: "Male", 2: "Female"}})
    assert re.search(r"Female +225", cli("fa s.sav --k 2 --by sex --out o").ok().out)
    assert set(read("o/by-congruence.csv")["group"]) == {1, 2}


def test_the_page_has_the_section_and_its_reference():
    cli(f"fa {HOLZINGER} --k 3 --by school --names sight,words,speed --html r.html").ok()
    page = Path("r.html").read_text("utf-8")
    assert "Groups by school" in page and "as a meaningful index of factor similarity" in page


def test_what_cannot_be_done_is_refused():
    written("s.csv", survey().assign(nothing=np.nan))
    line = "pca s.csv --columns x1:x6 --k 2"
    cli(f"{line} --by age").fails(1, "'age' has over 100 different values")
    cli(f"{line} --by nothing").fails(1, "no row of s.csv has a value of 'nothing'")
    cli(f"{line} --by w --weights w").fails(2, "both the groups of --by and the weights")
    cli(f"{line} --table by-loadings").fails(2, "it needs --by COLUMN")
    cli(f"{line} --by g --matrix --n 9").fails(2, "--by needs rows of data")
    cli("summarize s.csv --columns x1:x6 --save s.dimred").ok()
    cli("pca s.dimred --k 2 --by g").fails(2, "--by needs the rows")


def test_the_limit_on_groups_holds_across_pieces():
    data = survey(rows=1010)[ITEMS].assign(g=np.repeat(np.arange(101), 10))
    with small_chunks(1500):
        cli("pca --k 1 --by g", written("s.csv", data)).fails(1, "over 100")
        assert len(cli("pca --k 1 --by g --table by-congruence", written("s.csv", data[:1000])).table()) == 100


def test_groups_that_would_not_fit_in_memory_are_refused_with_a_way_round(monkeypatch):
    monkeypatch.setattr("dimred_cli.runtime.process.usable_memory", lambda: 30e6)
    line = f"pca {written('s.csv', noise(300, 60).assign(g=list(range(30)) * 10))} --k 1 --by g"
    cli(f"{line} --missing pairwise").fails(1, "--by, with 30 groups of 60 variables", "--missing drop")
    cli(f"{line} --missing drop").ok()


@pytest.mark.parametrize("steps", ["--missing mean", "--missing half-min --transform cpm,log"])
def test_imputed_groups_of_a_wide_table_need_memory_for_their_rows_alone(monkeypatch, steps):
    monkeypatch.setattr("dimred_cli.runtime.process.usable_memory", lambda: 30e6)
    data = np.exp(noise(20, 400))
    data.iloc[::3, ::7] = np.nan
    path = written("s.csv", data.assign(g=["a", "b"] * 10))
    congruence = cli(f"pca {path} --k 1 --by g {steps} --table by-congruence").table()
    assert len(congruence) == 2
