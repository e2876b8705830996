"""Simulated data, and oracles for it, that several test files in this folder use."""

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from support import factor_data, noise

THREE_FACTOR_LOADINGS = np.kron(np.eye(3), np.full((4, 1), 0.7))
THREE_FACTORS = factor_data(THREE_FACTOR_LOADINGS, 400)
BINARY = (THREE_FACTORS > 0.5).astype(int)


def labelled(rows, columns, classes=3, separation=1.0, seed=0):
    labels = np.arange(rows) % classes
    data = noise(rows, columns, seed) + separation * noise(classes, columns, seed + 1).to_numpy()[labels]
    return (data * np.linspace(1, 4, columns)).assign(y=[f"c{label}" for label in labels])


def labelled_noise(rows, columns):
    return noise(rows, columns).assign(kind=np.resize(["a", "b", "c"], rows))


def most_variable(data, count):
    return data.columns[data.columns.isin(data.var().nlargest(count).index)]


def sklearn_posteriors(training, kinds, new, count):
    """scikit-learn divides the scatter by n, not n − g, so its priors are taken out and put back."""
    chosen = most_variable(training, count)
    fitted = LinearDiscriminantAnalysis(solver="lsqr").fit(training[chosen], kinds)
    likelihoods = fitted.decision_function(new[chosen]) - np.log(fitted.priors_)
    odds = fitted.priors_ * np.exp(likelihoods * (len(training) - 3) / len(training))
    return odds / odds.sum(axis=1, keepdims=True)


def posteriors_in(outcome):
    return outcome.table()[["p_a", "p_b", "p_c"]]


def low_rank(rows, columns, rank):
    return noise(rows, rank, 1).to_numpy() @ noise(rank, columns, 2).to_numpy() + noise(rows, columns) * 0.4
