import numpy as np
import pytest
from support import *

import dimred_cli as dimred
from dimred_cli.core.options import FA_RULES, PCA_RULES


def chosen(data, rule, **options):
    return dimred.select_k(data, rule=rule, **options).summary["k"]


def low_rank(rows, columns, rank):
    return noise(rows, rank, 1).to_numpy() @ noise(rank, columns, 2).to_numpy() + noise(rows, columns) * 0.4


def folds_by_hand(data, variables, standardize):
    """Each group held out in turn: both parts on the training part's scale, and that part's axes."""
    for _, held in data.groupby("fold"):
        training = data.drop(held.index)
        mean, scale = training[variables].mean(), training[variables].std() if standardize else 1
        inside, outside = (((part[variables] - mean) / scale).to_numpy() for part in (training, held))
        yield training, held, inside, outside, np.linalg.svd(inside)[2].T


@pytest.mark.parametrize("name", R["rules"])
def test_map_and_parallel_analysis_agree_with_psych(name):
    expected, result = R["rules"][name], dimred.select_k(sample(name), standardize=True)
    answers = result.tables["rules"].set_index("rule")["k"]
    close(result.tables["curves"]["map"][:6], expected["map"])
    assert (answers["map"], answers["parallel"]) == (np.argmin(expected["map"]) + 1, expected["parallel"])


@pytest.mark.parametrize("seed", range(4))
def test_parallel_analysis_is_steady(seed):
    assert chosen(EXACT, "parallel", standardize=True, seed=seed) == 2
    assert chosen(EXACT, "parallel-smc", for_="fa", seed=seed) == 3


@pytest.mark.parametrize("rule", ["auto", "parallel", "parallel-smc", "kaiser", "ekc", "map", "chi2", "bic", "elbow"])
def test_uncorrelated_columns_give_zero(rule):
    assert chosen(with_correlations(np.eye(6)), rule, for_="fa") == 0


@pytest.mark.parametrize(
    ("rows", "columns", "draws", "tolerance"), [(60, 8, 2_000, 0.02), (15, 40, 2_000, 0.02), (400, 300, None, 0.02)]
)
def test_the_noise_line_is_that_of_simulated_rows(rows, columns, draws, tolerance):
    simulated = [
        np.linalg.eigvalsh(np.corrcoef(noise(rows, columns, seed).to_numpy().T))[:-6:-1]
        for seed in range(500 if draws else 60)
    ]
    result = dimred.select_k(noise(rows, columns), standardize=True, rule="parallel", draws=draws)
    close_in_ratio(result.tables["curves"]["noise"][:5], np.quantile(simulated, 0.95, axis=0), tolerance)


def test_gavish_donoho_has_the_published_threshold_for_a_square_matrix():
    curves = dimred.select_k(noise(301, 300), rule="gavish-donoho").tables["curves"]
    close(np.sqrt(curves["gavish_donoho"][0] / curves["eigenvalue"].median()), 2.858, 0.005)


@pytest.mark.parametrize("standardize", [False, True])
def test_cross_validation_curves_equal_a_brute_force_refit(standardize):
    data = low_rank(60, 6, 2)
    variables = list(data.columns)
    data = data.assign(y=data["x1"] + noise(60, 1, 9)["x1"], fold=[f"f{row % 4}" for row in range(60)])
    expected = np.zeros((3, 5))
    for training, held, inside, outside, axes in folds_by_hand(data, variables, standardize):
        for k in range(1, 6):
            kept = axes[:, :k]
            expected[0, k - 1] += ((outside - outside @ kept @ kept.T) ** 2).sum()
            for column in range(6):
                scores = np.linalg.lstsq(np.delete(kept, column, 0), np.delete(outside, column, 1).T)[0]
                expected[1, k - 1] += ((outside[:, column] - kept[column] @ scores) ** 2).sum()
            slopes = np.linalg.lstsq(inside @ kept, training["y"])[0]
            expected[2, k - 1] += ((held["y"] - training["y"].mean() - outside @ kept @ slopes) ** 2).sum() / 60
    result = dimred.select_k(data, target="y", cv=4, cv_group="fold", standardize=standardize)
    close_in_ratio(result.tables["curves"][["projection_error", "cv_error", "target_error"]][:5].T, expected, 1e-8)
    assert result.tables["rules"].set_index("rule")["k"]["cv"] == 2


def test_the_classification_curve_equals_refitting_lda():
    data = read(WINE).assign(fold=[f"f{row % 3}" for row in range(178)])
    curve = dimred.select_k(data, target="cultivar", cv=3, cv_group="fold", standardize=True, max_k=4).tables["curves"]
    for k in range(1, 5):
        refits = [
            (len(held), dimred.lda(data.drop(held.index), target="cultivar", pca=k, standardize=True).model.apply(held))
            for _, held in data.groupby("fold")
        ]
        close(curve["target_error"][k - 1], sum(rows * (1 - refit.summary["accuracy"]) for rows, refit in refits) / 178)


def test_a_target_of_codes_gets_a_hint():
    path = written("a.csv", read(IRIS).assign(species=np.arange(150) // 50))
    cli("select-k --target species", path).warns("target-looks-categorical", "--task classify")
    as_text = cli("select-k --target species --rule target", IRIS).ok().out
    assert cli("select-k --target species --task classify --rule target", path).ok().out == as_text


@pytest.mark.parametrize(("command", "rules"), [("pca", PCA_RULES), ("fa", FA_RULES)])
def test_a_rule_gives_the_same_k_everywhere(command, rules):
    flags = "--standardize --target school"
    table = cli(f"select-k --for {command} {flags} --table rules", HOLZINGER).table().set_index("rule")
    for rule in rules:
        k = table["k"][rule]
        assert cli(f"select-k --for {command} {flags} --rule {rule}", HOLZINGER).ok().out == f"{k}\n"
        assert cli(f"{command} {flags} --k {rule} --json", HOLZINGER).json()["summary"]["k"] == max(k, 1)


def test_fit_by_k_matches_fa():
    curves = dimred.select_k(HOLZINGER, for_="fa").tables["curves"].set_index("k")
    close(curves.loc[3, "chi2"], R["factanal"]["holzinger"]["chi2"], 1e-5)
    assert curves.loc[3, "stability"] > 0.85 > curves.loc[5, "stability"]


def test_rules_that_cannot_apply_give_reasons_while_the_rest_answer():
    path = written("a.csv", read(EXACT).eval("twin = v1"))
    table = cli("select-k --for fa --table rules", path).table().set_index("rule")
    assert np.isnan(table["k"]["bic"]) and "singular" in table["reason"]["bic"] and table["k"]["parallel"] == 2
    cli("select-k --for fa --rule bic", path).fails(1, "singular")
    assert "rules disagree" in cli("select-k --standardize", WINE).ok().out


def test_with_many_variables_every_model_is_listed_and_the_chosen_one_is_that_of_fa():
    data = low_rank(600, 110, 3)
    tables = dimred.select_k(data, for_="fa", max_k=8).tables
    answers = tables["rules"].set_index("rule")["k"]
    curves = tables["curves"].set_index("k")
    assert list(answers[["cv", "chi2", "bic"]]) == [3, 3, 3]
    assert list(curves[["chi2", "cv_log_likelihood", "stability"]].dropna().index) == list(range(1, 9))
    close_in_ratio(curves["chi2"][3], dimred.fa(data, k=3).summary["chi2"])
