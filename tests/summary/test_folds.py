import numpy as np
import pytest
from support import HOLZINGER, close, noise, read, values

import dimred_cli as dimred

DISTINCT = noise(60, 40).round(3).assign(y=np.resize(["a", "b"], 60))
COPIES = np.where(np.arange(60) == 0, 90, 3)
REPEATED = DISTINCT.loc[DISTINCT.index.repeat(COPIES)]


@pytest.mark.parametrize("cv", [10, "loo"])
def test_repeated_noise_is_classified_at_chance(cv):
    result = dimred.lda(REPEATED, target="y", cv=cv)
    predicted = result.tables["cv-predictions"].groupby(level=0).agg({"predicted": "first", "p_a": "std"})
    assert result.summary["training_accuracy"] > 0.85 and predicted["p_a"].max() < 1e-9
    assert (predicted["predicted"] == DISTINCT["y"]).mean() < 0.68


def test_uneven_weights_equal_their_repeats():
    weighted = dimred.lda(DISTINCT.assign(w=COPIES), target="y", cv=10, weights="w")
    close(values(weighted, "cv-confusion"), values(dimred.lda(REPEATED, target="y", cv=10), "cv-confusion"))


def test_leaving_out_single_rows_counts_each_copy():
    data = noise(30, 3).assign(y=np.resize(["a", "b"], 30))
    data.loc[30] = data.loc[0]
    curve = dimred.select_k(data, target="y", cv="loo", rule="target").tables["curves"]["target_error"]
    refits = [dimred.lda(data.drop(row), target="y", pca=2).model.apply(data.loc[[row]]) for row in data.index]
    close(curve[1], 1 - np.mean([refit.summary["accuracy"] for refit in refits]))


def test_folds_ignore_the_scale_of_sampling_weights():
    data, weights = read(HOLZINGER), np.resize([1, 2, 3], 301)
    fits = (
        dimred.lda(data.assign(w=weights * scale), target="school", sampling_weights="w", cv=5) for scale in (1, 0.37)
    )
    close(*(values(fit, "cv-predictions") for fit in fits))
