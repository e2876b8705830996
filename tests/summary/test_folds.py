import numpy as np
import pandas as pd
import pytest
from support import *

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


def test_spellings_of_one_number_are_one_class_with_a_warning():
    data = noise(60, 2).assign(dx=np.resize(["250", "250.00", "1.5", "1.50", "7.10", "7.10"], 60))
    outcome = cli("lda --target dx --cv 3 --save m.json --table centroids", written("a.csv", data))
    assert outcome.table(dtype=str)[["class", "n"]].to_numpy().tolist() == [
        ["1.5", "20"],
        ["7.10", "20"],
        ["250", "20"],
    ]
    outcome.warns("merged-labels", "'1.5' and '1.50'", "'250' and '250.00'")
    assert cli("apply m.json a.csv --table confusion --strict").table().iloc[:, 1:].sum().sum() == 60
    lettered = data.assign(dx="c" + data["dx"])
    assert dimred.lda(lettered, target="dx").summary["classes"] == 5


def test_too_many_classes_are_refused_in_one_block():
    data = pd.DataFrame({"x": np.arange(60_000) % 7, "y": np.arange(60_000) // 2})
    cli("lda --target y", written("a.csv", data)).fails(1, "10,000", "--target")
