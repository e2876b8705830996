"""Scale scores, and the names and signs that keys give to factors."""

import json

import pytest
from support import *

import dimred_cli as dimred

# The factor of x5 to x9 is the larger, and the majority of its items are the reversed ones.
LOADINGS = np.array([[0.7, 0]] * 4 + [[0, 0.75]] * 2 + [[0, -0.75]] * 3)
ANSWERS = (3 + factor_data(LOADINGS, 400)).round().clip(1, 5)
CALM, EFFORT = ["x1", "x2", "x3", "x4"], ["x5", "x6", "x7", "x8", "x9"]
EXPECTED = {
    "Calm": ANSWERS[CALM].mean(axis=1),
    "Effort": (ANSWERS[EFFORT[:2]].sum(axis=1) + (6 - ANSWERS[EFFORT[2:]]).sum(axis=1)) / 5,
}


def keys(calm="Calm", effort="Effort"):
    lines = [f"{item},{calm},false" for item in CALM] + [f"{item},{effort},{item > 'x6'}" for item in EFFORT]
    return written("keys.csv", "\n".join(["variable,factor,reversed", *lines]))


def test_a_variable_outside_a_scale_does_not_set_its_range():
    data = ANSWERS.assign(age=18 + np.arange(400) % 60)
    result = dimred.fa(data, k=2, scales=keys())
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
    dimred.fa(ANSWERS, k=2, scales=keys()).model.save("m.json")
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
    result = dimred.fa(ANSWERS, k=2, rotation=rotation, scales=keys(), names=names)
    assert list(result.tables["scores"]) == (names or "Calm,Effort").split(",")
    for name, expected in EXPECTED.items():
        close(result.tables["scale-scores"][name], expected)
        assert result.tables["scores"][name].corr(expected) > 0.95


def test_keys_from_a_run_with_another_order_follow_their_items():
    assert dimred.fa(ANSWERS, k=2).tables["groups"]["factor"][0] == "F2"
    result = dimred.fa(ANSWERS, k=2, scales=keys("F1", "F2"), names="Calm,Effort")
    for name, expected in EXPECTED.items():
        close(result.tables["scale-scores"][name], expected)
        assert result.tables["scores"][name].corr(expected) > 0.95


def test_groups_and_intervals_follow_the_keys():
    data = ANSWERS.assign(half=["a", "b"] * 200)
    tables = dimred.fa(data, k=2, scales=keys(), by="half", bootstrap=10).tables
    assert (tables["by-loadings"].query("variable == 'x5'")["Effort"] > 0.5).all()
    assert tables["intervals"].query("variable == 'x5' and factor == 'Effort'")["low"].item() > 0.5


def test_names_that_contradict_the_keys_are_refused():
    fit = f"fa {written('a.csv', ANSWERS)} --scales {keys()}"
    cli(f"{fit} --k 2 --names Calm,Drive").fails(2, "'Effort'", "--names")
    cli(f"{fit} --k 2 --save m.json").ok()
    cli(f"{fit} --k 2 --names Effort,Calm --align-to m.json").fails(2, "factor 1", "'Calm'")


def test_without_keys_the_report_says_what_a_high_score_means():
    report = " ".join(str(dimred.fa(ANSWERS, k=2)).split())
    high, low = re.search(r"A high score on F1 means high (.*?); low (.*?)\.", report).groups()
    assert set(re.findall(r"x\d", high)) == {"x7", "x8", "x9"} and set(re.findall(r"x\d", low)) == {"x5", "x6"}


def test_a_total_of_several_factors_has_its_total_omega_or_none():
    pattern = np.kron(np.eye(4), np.full((4, 1), 0.8))
    matrix = pattern @ pattern.T + 0.36 * np.eye(16)
    data = with_correlations(matrix)
    total = written("total.csv", "variable,factor\n" + "".join(f"{name},Total\n" for name in data))
    close(dimred.fa(data, k=4, scales=total).tables["reliability"]["omega"], 1 - 16 * 0.36 / matrix.sum(), 1e-6)

    one_factor = dimred.fa(data, k=1, scales=total)
    assert one_factor.tables["reliability"]["omega"].isna().all() and "Omega is not given for Total" in str(one_factor)
