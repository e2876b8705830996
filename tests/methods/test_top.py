"""lda --top, against scikit-learn."""

import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from support import *


def labelled(rows, columns):
    return noise(rows, columns).assign(kind=np.resize(["a", "b", "c"], rows))


def most_variable(data, count):
    return data.columns[data.columns.isin(data.var().nlargest(count).index)]


def chances(training, kinds, new, count):
    """scikit-learn divides the scatter by n, not n − g, so its priors are taken out and put back."""
    chosen = most_variable(training, count)
    fitted = LinearDiscriminantAnalysis(solver="lsqr").fit(training[chosen], kinds)
    likelihoods = fitted.decision_function(new[chosen]) - np.log(fitted.priors_)
    odds = fitted.priors_ * np.exp(likelihoods * (len(training) - 3) / len(training))
    return odds / odds.sum(axis=1, keepdims=True)


def chances_in(outcome):
    return outcome.table()[["p_a", "p_b", "p_c"]]


@pytest.mark.parametrize("columns", [12, 200])
@pytest.mark.parametrize("folds", ["loo", "5 --cv-group batch"])
def test_each_fold_chooses_its_own_variables(columns, folds):
    data = labelled(40, columns).assign(batch=np.resize(list("vwxyz"), 40))
    numbers = data.select_dtypes("number")
    expected = np.empty((40, 3))
    for held in data.groupby(data.index if folds == "loo" else "batch").groups.values():
        expected[held] = chances(numbers.drop(held), data["kind"].drop(held), numbers.loc[held], 5)
    line = f"lda --target kind --top 5 --cv {folds} --table cv-predictions"
    close(chances_in(cli(line, written("a.csv", data))), expected)


def test_accuracy_on_noise_stays_at_chance():
    summary = cli("lda --target kind --top 100 --cv 10 --json", written("a.csv", labelled(150, 1000))).json()["summary"]
    assert summary["p"] == 100
    assert summary["training_accuracy"] > 0.9
    assert abs(summary["cv_accuracy"] - 1 / 3) < 3 * np.sqrt(2 / 9 / 150)


def test_a_saved_model_needs_only_the_chosen_variables():
    data, new = labelled(40, 60), noise(7, 60, seed=1)
    numbers = data.drop(columns="kind")
    report = cli("lda --target kind --top 5 --save m.json", written("a.csv", data)).ok().out
    assert "kept 5 of 60 variables" in report
    applied = cli("apply m.json --predictions -", written("b.csv", new[most_variable(numbers, 5)]))
    close(chances_in(applied), chances(numbers, data["kind"], new, 5))


def test_a_transform_across_the_row_comes_first_and_keeps_every_column():
    counts = np.exp(noise(47, 60) + 4).round()
    logs = np.log1p(1e6 * counts.div(counts.sum(axis=1), axis=0))
    data = counts[:40].assign(kind=np.resize(["a", "b", "c"], 40))
    cli("lda --target kind --transform cpm,log1p --top 5 --save m.json", written("a.csv", data)).ok()
    applied = cli("apply m.json --predictions -", written("b.csv", counts[40:]))
    close(chances_in(applied), chances(logs[:40], data["kind"], logs[40:], 5))


def test_stepwise_chooses_among_those_kept():
    line = f"lda {WINE} --target cultivar --stepwise --table steps"
    kept = ",".join(most_variable(sample("wine").drop(columns="cultivar", errors="ignore"), 6))
    pd.testing.assert_frame_equal(cli(f"{line} --top 6").table(), cli(f"{line} --columns {kept}").table())


def test_more_than_there_are_keeps_them_all():
    line = f"lda {IRIS} --target species --cv loo --table cv-predictions"
    assert cli(f"{line} --top 9").ok().out == cli(line).ok().out


def test_wide_folds_are_the_same_in_many_pieces():
    data = labelled(60, 200).sort_values("kind").assign(count=np.resize([1, 2, 3, 1], 60))
    line = f"lda {written('a.csv', data)} --target kind --weights count --top 5 --cv 4 --table cv-predictions"
    whole = chances_in(cli(line))
    with small_chunks(20_000):
        close(chances_in(cli(line)), whole)
