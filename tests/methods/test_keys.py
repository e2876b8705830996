"""Scale scores, and the names and signs that the keys of --scales give to factors."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import BFI, HOLZINGER, ROOT, cli, close, factor_data, noise, read, sample, written

import dimred_cli as dimred

# The factor of x5 to x9 is the larger, and the majority of its items are the reversed ones.
LOADINGS = np.array([[0.7, 0]] * 4 + [[0, 0.75]] * 2 + [[0, -0.75]] * 3)
ANSWERS = (3 + factor_data(LOADINGS, 400)).round().clip(1, 5)
CALM, EFFORT = ["x1", "x2", "x3", "x4"], ["x5", "x6", "x7", "x8", "x9"]
EXPECTED = {
    "Calm": ANSWERS[CALM].mean(axis=1),
    "Effort": (ANSWERS[EFFORT[:2]].sum(axis=1) + (6 - ANSWERS[EFFORT[2:]]).sum(axis=1)) / 5,
}
PSYCH = json.loads((ROOT / "tests/reference/questionnaires.json").read_text("utf-8"))
BFI_KEYS = "variable,factor,reversed\n" + "".join(
    f"{letter}{number},{scale},{str(f'{letter}{number}' in ('A1', 'O2', 'O5')).upper()}\n"
    for letter, scale in (("A", "친화"), ("O", "open"))
    for number in range(1, 6)
)
FIT_BFI = "fa --columns A1:O5 --k 5 --missing drop"


def keys_file(calm="Calm", effort="Effort"):
    lines = [f"{item},{calm},false" for item in CALM] + [f"{item},{effort},{item > 'x6'}" for item in EFFORT]
    return written("keys.csv", "\n".join(["variable,factor,reversed", *lines]))


def test_a_variable_outside_a_scale_does_not_set_its_range():
    data = ANSWERS.assign(age=18 + np.arange(400) % 60)
    result = dimred.fa(data, k=2, scales=keys_file())
    result.model.save("m.json")
    for scored in (result, dimred.load("m.json").apply(data)):
        close(scored.tables["scale-scores"][list(EXPECTED)], pd.DataFrame(EXPECTED))


def test_the_sample_questionnaire_has_scores_within_its_answers():
    scores = cli("fa --k 5 --missing drop --table scale-scores --bare", BFI).table()
    assert (scores.min().min(), scores.max().max()) == (1, 6)


def test_items_in_different_units_have_no_scale_score():
    data = written("a.csv", factor_data([0.7, 0.7, -0.7, 0.7], 200) * [2_000, 5, 80, 1] + [9_000, 20, 400, 4])
    cli("fa --k 1 --table scale-scores", data).fails(1, "'F1'", "--score-method mean")
    assert len(cli("fa --k 1 --score-method mean --scores - --save m.json", data).table()) == 200
    cli("apply m.json --table scale-scores", data).fails(2, "--score-method mean")
    assert "scale-scores" not in dimred.fa(data, k=1).tables


def test_nor_do_ratings_on_different_scales():
    data = ANSWERS[EFFORT].assign(recommend=(2.5 * (ANSWERS["x7"] + noise(400, 1, 9)["x1"] - 1)).round().clip(0, 10))
    cli("fa --k 1 --table scale-scores", written("a.csv", data)).fails(1, "--score-method mean")


@pytest.mark.parametrize(("high", "is_scored"), [(5, True), (77, False)])
def test_a_model_of_format_2_is_scored_unless_its_range_is_another_variables(high, is_scored):
    dimred.fa(ANSWERS, k=2, scales=keys_file()).model.save("m.json")
    model = json.loads(Path("m.json").read_text("utf-8")) | {"format_version": 2}
    model["scale_keys"] |= {"low": 1, "high": high}
    del model["scale_keys"]["mixed_units"]
    outcome = cli("apply --table scale-scores", written("old.json", json.dumps(model)), written("a.csv", ANSWERS))
    if is_scored:
        close(outcome.table()[list(EXPECTED)], pd.DataFrame(EXPECTED))
    else:
        outcome.fails(2, "'Effort'", "--range")


@pytest.mark.parametrize("rotation", ["oblimin", "varimax"])
@pytest.mark.parametrize("names", [None, "Effort,Calm", "Calm,Effort"])
def test_keys_give_each_factor_its_name_and_sign(names, rotation):
    result = dimred.fa(ANSWERS, k=2, rotation=rotation, scales=keys_file(), names=names)
    assert list(result.tables["scores"]) == (names or "Calm,Effort").split(",")
    for name, expected in EXPECTED.items():
        close(result.tables["scale-scores"][name], expected)
        assert result.tables["scores"][name].corr(expected) > 0.95


def test_keys_from_a_run_with_another_order_follow_their_items():
    assert dimred.fa(ANSWERS, k=2).tables["groups"]["factor"][0] == "F2"
    result = dimred.fa(ANSWERS, k=2, scales=keys_file("F1", "F2"), names="Calm,Effort")
    for name, expected in EXPECTED.items():
        close(result.tables["scale-scores"][name], expected)
        assert result.tables["scores"][name].corr(expected) > 0.95


def test_groups_and_intervals_follow_the_keys_file():
    data = ANSWERS.assign(half=["a", "b"] * 200)
    tables = dimred.fa(data, k=2, scales=keys_file(), by="half", bootstrap=10).tables
    assert (tables["by-loadings"].query("variable == 'x5'")["Effort"] > 0.5).all()
    assert tables["intervals"].query("variable == 'x5' and factor == 'Effort'")["low"].item() > 0.5


def test_names_that_contradict_the_keys_are_refused():
    fit = f"fa {written('a.csv', ANSWERS)} --scales {keys_file()}"
    cli(f"{fit} --k 2 --names Calm,Drive").fails(2, "'Effort'", "--names")
    cli(f"{fit} --k 2 --save m.json").ok()
    cli(f"{fit} --k 2 --names Effort,Calm --align-to m.json").fails(2, "factor 1", "'Calm'")


def test_without_keys_the_report_says_what_a_high_score_means():
    report = " ".join(str(dimred.fa(ANSWERS, k=2)).split())
    high, low = re.search(r"A high score on F1 \(.*?\) means high (.*?); and low (.*?)\.", report).groups()
    assert set(re.findall(r"x\d", high)) == {"x7", "x8", "x9"} and set(re.findall(r"x\d", low)) == {"x5", "x6"}


def test_scale_scores_and_alphas_are_those_of_psych():
    line = f"{FIT_BFI} --scales {written('keys.csv', BFI_KEYS)}"
    scores = cli(f"{line} --table scale-scores --bare", BFI).table(skip_blank_lines=False)
    assert list(scores) == ["친화", "open"]
    close(scores[:150], PSYCH["scores"])
    reliability = cli(f"{line} --table reliability", BFI).table()
    close(reliability["alpha"], PSYCH["alphas"])
    assert set(reliability["determinacy"]) < set(cli(f"{FIT_BFI} --table reliability", BFI).table()["determinacy"])
    items = cli(f"{line} --table items", BFI).table()
    assert list(items["factor"].fillna("")) == ["친화"] * 5 + [""] * 15 + ["open"] * 5


@pytest.mark.parametrize(("flag", "min_answers"), [("", 3), ("80%", 4), ("1", 1), ("100%", 5), ("9", 5)])
def test_a_score_needs_enough_answers_and_apply_remembers_how_many(flag, min_answers):
    asked = f"--min-answered {flag}" if flag else ""
    cli(f"{FIT_BFI} --scales {written('keys.csv', BFI_KEYS)} {asked} --range 1:7 --save m.json", BFI).ok()
    new = read(BFI)[:6].assign(A1=2.0, A2=3.0, A3=3.0, A4=3.0, A5=3.0)
    new.loc[:, "A1":"A5"] = new.loc[:, "A1":"A5"].where(np.tri(6, 5, -1, dtype=bool))
    applied = cli("apply m.json --table scale-scores --strict", written("new.csv", new)).table()
    close(applied["친화"], [(6 + 3 * (count - 1)) / count if count >= min_answers else np.nan for count in range(6)])


def test_an_unedited_groups_table_changes_nothing_whatever_the_names():
    cli(f"{FIT_BFI} --table groups=keys.csv", BFI).ok()
    for table in ("scale-scores", "items", "reliability"):
        line = f"{FIT_BFI} --names n,e,c,a,o --table {table}"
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


def test_tables_that_dimred_wrote_serve_beside_data_in_another_encoding():
    data = sample("holzinger").add_prefix("문항")
    line = f"fa {written('a.csv', data.to_csv(index=False).encode('cp949'))} --encoding cp949 --k 3"
    expected = cli(f"{line} --table groups=keys.csv --loadings old.csv --table reliability").table()
    written("saved.csv", Path("keys.csv").read_text(encoding="utf-8").encode("cp949"))
    for keys in ("keys.csv", "saved.csv"):
        found = cli(f"{line} --scales {keys} --align-to old.csv --table reliability").table()
        close(sorted(found["alpha"]), sorted(expected["alpha"]))
