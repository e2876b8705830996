"""The `cv` and `target` rules, against refits on each training set."""

from itertools import product

import numpy as np
import pytest
from methods.simulated import low_rank
from support import IRIS, WINE, cli, close, close_in_ratio, noise, read, written

import dimred_cli as dimred


def folds_by_hand(data, variables, power):
    """Each group held out in turn: both parts over this power of the training deviations, and the training axes."""
    for _, held_out in data.groupby("fold"):
        training = data.drop(held_out.index)
        mean, scale = training[variables].mean(), training[variables].std() ** power
        inside, outside = (((part[variables] - mean) / scale).to_numpy() for part in (training, held_out))
        yield training, held_out, inside, outside, np.linalg.svd(inside)[2].T


def prediction_errors(data, variables, power):
    """For k = 1, 2..., the squared error of predicting each held-out value from the rest of its row."""
    errors = np.zeros(len(variables) - 1)
    for *_, outside, axes in folds_by_hand(data, variables, power):
        for k, column in product(range(1, len(variables)), range(len(variables))):
            scores = np.linalg.lstsq(np.delete(axes[:, :k], column, 0), np.delete(outside, column, 1).T)[0]
            errors[k - 1] += ((outside[:, column] - axes[column, :k] @ scores) ** 2).sum()
    return errors


@pytest.mark.parametrize("standardize", [False, True])
def test_cross_validation_curves_equal_a_brute_force_refit(standardize):
    data = low_rank(60, 6, 2)
    variables = list(data.columns)
    data = data.assign(y=data["x1"] + noise(60, 1, 9)["x1"], fold=[f"f{row % 4}" for row in range(60)])
    expected = np.zeros((3, 5))
    expected[1] = prediction_errors(data, variables, int(standardize))
    for training, held_out, inside, outside, axes in folds_by_hand(data, variables, int(standardize)):
        for k in range(1, 6):
            kept = axes[:, :k]
            expected[0, k - 1] += ((outside - outside @ kept @ kept.T) ** 2).sum()
            slopes = np.linalg.lstsq(inside @ kept, training["y"])[0]
            expected[2, k - 1] += ((held_out["y"] - training["y"].mean() - outside @ kept @ slopes) ** 2).sum() / 60
    result = dimred.select_k(data, target="y", cv=4, cv_group="fold", standardize=standardize)
    close_in_ratio(result.tables["curves"][["projection_error", "cv_error", "target_error"]][:5].T, expected, 1e-8)
    assert result.tables["rules"].set_index("rule")["k"]["cv"] == 2


# Pareto scaling gives another k than no scaling in the first case, and than standardising in the second.
@pytest.mark.parametrize(("largest_unit", "unlike"), [(30, 0), (1_000, 2)])
def test_each_training_set_is_scaled_as_the_fit_is(largest_unit, unlike):
    data = low_rank(60, 12, 4) * np.geomspace(1, largest_unit, 12)
    variables = list(data.columns)
    data = data.assign(fold=[f"f{row % 4}" for row in range(60)])
    expected = [prediction_errors(data, variables, power).argmin() + 1 for power in (0, 0.5, 1)]
    assert expected[1] != expected[unlike]
    scalings = ({}, {"pareto": True}, {"standardize": True})
    assert [dimred.pca(data, k="cv", cv=4, cv_group="fold", **scaling).summary["k"] for scaling in scalings] == expected


def test_the_classification_curve_equals_refitting_lda():
    data = read(WINE).assign(fold=[f"f{row % 3}" for row in range(178)])
    curve = dimred.select_k(data, target="cultivar", cv=3, cv_group="fold", standardize=True, max_k=4).tables["curves"]
    for k in range(1, 5):
        refits = [
            (
                len(held_out),
                dimred.lda(data.drop(held_out.index), target="cultivar", pca=k, standardize=True).model.apply(held_out),
            )
            for _, held_out in data.groupby("fold")
        ]
        close(curve["target_error"][k - 1], sum(rows * (1 - refit.summary["accuracy"]) for rows, refit in refits) / 178)


def test_a_target_of_codes_gets_a_hint():
    path = written("a.csv", read(IRIS).assign(species=np.arange(150) // 50))
    cli("select-k --target species", path).warns("target-looks-categorical", "--task classify")
    as_text = cli("select-k --target species --rule target", IRIS).ok().out
    assert cli("select-k --target species --task classify --rule target", path).ok().out == as_text
