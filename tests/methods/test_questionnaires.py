import json

import numpy as np
import pandas as pd
import pytest
from support import *

import dimred_cli as dimred

PSYCH = json.loads((ROOT / "tests/reference/questionnaires.json").read_text("utf-8"))
ABILITY = ROOT / "sample_data/ability.csv"
KEYS = "variable,factor,reversed\n" + "".join(
    f"{letter}{number},{scale},{str(f'{letter}{number}' in ('A1', 'O2', 'O5')).upper()}\n"
    for letter, scale in (("A", "친화"), ("O", "open"))
    for number in range(1, 6)
)
FIT = "fa --columns A1:O5 --k 5 --missing drop"


def test_scale_scores_and_alphas_are_those_of_psych():
    line = f"{FIT} --scales {written('keys.csv', KEYS)}"
    scores = cli(f"{line} --table scale-scores --bare", BFI).table(skip_blank_lines=False)
    assert list(scores) == ["친화", "open"]
    close(scores[:150], PSYCH["scores"])
    reliability = cli(f"{line} --table reliability", BFI).table()
    close(reliability["alpha"], PSYCH["alphas"])
    assert set(reliability["determinacy"]) < set(cli(f"{FIT} --table reliability", BFI).table()["determinacy"])
    items = cli(f"{line} --table items", BFI).table()
    assert list(items["factor"].fillna("")) == ["친화"] * 5 + [""] * 15 + ["open"] * 5


@pytest.mark.parametrize(("flag", "fewest"), [("", 3), ("80%", 4), ("1", 1), ("100%", 5), ("9", 5)])
def test_a_score_needs_enough_answers_and_apply_remembers_how_many(flag, fewest):
    asked = f"--min-answered {flag}" if flag else ""
    cli(f"{FIT} --scales {written('keys.csv', KEYS)} {asked} --range 1:7 --save m.json", BFI).ok()
    new = read(BFI)[:6].assign(A1=2.0, A2=3.0, A3=3.0, A4=3.0, A5=3.0)
    new.loc[:, "A1":"A5"] = new.loc[:, "A1":"A5"].where(np.tri(6, 5, -1, dtype=bool))
    applied = cli("apply m.json --table scale-scores --strict", written("new.csv", new)).table()
    close(applied["친화"], [(6 + 3 * (count - 1)) / count if count >= fewest else np.nan for count in range(6)])


def test_an_unedited_groups_table_changes_nothing_whatever_the_names():
    cli(f"{FIT} --table groups=keys.csv", BFI).ok()
    for table in ("scale-scores", "items", "reliability"):
        line = f"{FIT} --names n,e,c,a,o --table {table}"
        assert cli(f"{line} --scales keys.csv", BFI).ok().out == cli(line, BFI).ok().out


def test_scale_scores_are_in_the_answers_own_units_whatever_was_fitted():
    data = read(HOLZINGER).assign(cubes=lambda data: data["cubes"].mask(data.index == 0))
    keys = written("keys.csv", "Variable;Factor\nvisual;seen\ncubes;seen\n")
    result = dimred.fa(data, k=3, transform="log1p", missing="mean", scales=keys)
    close(result.tables["scale-scores"]["seen"], data[["visual", "cubes"]].mean(axis=1))


def test_scale_scores_need_no_complete_row():
    data = sample("bfi").iloc[:, :5].reset_index(drop=True)
    data = data.mask(np.arange(len(data))[:, None] % 5 == np.arange(5))
    cli("fa --k 1 --missing pairwise --table scale-scores=s.csv --out all", written("a.csv", data)).ok()
    close(read("s.csv")["F1"], data.assign(A1=7 - data["A1"]).mean(axis=1))
    assert set(dimred.fa(data, k=1, missing="pairwise").tables) & {"scores", "scale-scores"} == {"scale-scores"}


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


def test_apply_holds_new_answers_to_a_declared_range():
    cli(f"{FIT} --range 1:6 --save m.json", BFI).ok()
    new = written("new.csv", read(BFI)[:3].assign(C2=[1, 99, 2]))
    cli("apply m.json --table scale-scores", new).fails(1, "line 3", "'C2'", "--na 99")
    cli("apply m.json --table scale-scores --na 99", new).ok()
    cli("apply --table scale-scores", ROOT / "tests/model/fa-1.json", HOLZINGER).fails(2, "has no keys", "--save")


@pytest.mark.parametrize(("name", "k", "method"), [("ability", 4, "ml"), ("holzinger", 3, "uls")])
def test_the_hierarchy_is_that_of_psych(name, k, method):
    result = dimred.fa(sample(name), k=k, method=method, hierarchical=True, no_normalize=True)
    loadings = values(result, "hierarchy")
    close(loadings, lined_up(loadings, PSYCH[name]["loadings"]), 1e-4)
    for statistic in ("omega_h", "omega_total", "ecv"):
        close(result.summary[statistic], PSYCH[name][statistic], 1e-4)


def test_reversing_an_item_leaves_the_omegas():
    data = sample("holzinger")
    first, second = (dimred.fa(own, k=3, hierarchical=True) for own in (data, data.assign(cubes=-data["cubes"])))
    close(first.summary["omega_h"], second.summary["omega_h"], 1e-6)
    close((values(first, "hierarchy") ** 2).sum(axis=1), first.tables["communalities"]["communality"], 1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_bifactor_finds_the_optimum_of_gparotation(seed):
    result = dimred.fa(sample("ability"), k=4, rotation="bifactor", no_normalize=True, seed=seed)
    loadings = values(result, "loadings")
    close(loadings, lined_up(loadings, PSYCH["bifactor"]), 1e-4)
    close(loadings[:, 0], np.abs(np.array(PSYCH["bifactor"])[:, 0]), 1e-4)
    assert result.tables["reliability"]["items"][0] == (loadings[:, 0] >= 0.3).sum()


def test_descriptives_are_those_of_psych_and_come_with_out():
    cli(f"{FIT} --out all", BFI).ok()
    described = read("all/descriptives.csv")
    close(described.drop(columns=["variable", "missing"]), PSYCH["descriptives"])
    assert (described["n"] + described["missing"] == 2_800).all()
    counts = read("all/frequencies.csv").query("variable == 'A1'")
    assert dict(zip(counts["value"], counts["count"])) == read(BFI)["A1"].value_counts().to_dict()


@pytest.mark.parametrize("line", ["pca", "select-k", "lda --target species", "apply m.json"])
def test_every_command_describes_its_variables(line):
    cli("pca --save m.json", IRIS).ok()
    with small_chunks(500):
        described = cli(f"{line} --table descriptives", IRIS).table()
    data = sample("iris")
    close(described[["sd", "skewness", "kurtosis"]], pd.concat([data.std(), data.skew(), data.kurt()], axis=1))


def test_python_describes_the_variables_when_asked():
    data = read(WINE).assign(copies=lambda data: data.index % 3)
    described = dimred.pca(data, weights="copies").tables["descriptives"]
    close(described["kurtosis"], sample("wine").loc[data.index.repeat(data["copies"])].kurt())
    assert dimred.pca(data).tables["frequencies"]["variable"].unique().tolist() == ["copies"]
