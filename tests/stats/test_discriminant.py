"""Discriminant axes and classification, against R, SciPy and refitting."""

import pickle

import numpy as np
import pytest
from scipy import linalg, stats
from support import ROOT, R, close, close_in_ratio, lined_up, noise, read, sample

from dimred_cli.stats.discriminant import (
    TARGETS,
    LeaveOneOut,
    SingularCause,
    SingularScatter,
    discriminant_axes,
    posteriors,
    relative_distances,
    structure,
)
from dimred_cli.stats.discriminant_tests import univariate_tests, wilks_tests
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.rows import Rows

CLASSES = np.arange(12) % 3


def moments_of(data, classes=CLASSES):
    labels, codes = np.unique(classes, return_inverse=True)
    return Moments.of(Rows(np.asarray(data, dtype=float), classes=codes, labels=[str(label) for label in labels]))


def within_classes(data):
    return (data - data.groupby(CLASSES).transform("mean")).to_numpy()


@pytest.mark.parametrize("name", R["lda"])
def test_axes_posteriors_and_tests_match_r(name):
    expected = R["lda"][name]
    data = sample(name)
    moments = moments_of(data, read(ROOT / f"sample_data/{name}.csv").loc[data.index, expected["target"]])
    axes = discriminant_axes(moments, None, "diagonal")
    close(axes.coefficients, lined_up(axes.coefficients, expected["coefficients"]), 1e-7)

    scores = (data.to_numpy()[expected["rows"]] - moments.mean) @ axes.coefficients
    distances = relative_distances(scores, (moments.means - moments.mean) @ axes.coefficients)
    close(posteriors(distances, moments.counts), expected["posteriors"], 1e-7)

    close(
        wilks_tests(axes.eigenvalues, moments.n, moments.size, len(moments.labels)).wilks_lambda[0], expected["wilks"]
    )
    close_in_ratio(univariate_tests(moments).f, expected["f"])


@pytest.mark.parametrize("toward", TARGETS)
@pytest.mark.parametrize(("p", "gamma", "tolerance"), [(4, 0.3, 1e-9), (30, 0.3, 1e-9), (30, 1e-7, 1e-6)])
def test_shrunken_axes_solve_the_generalised_eigenproblem(p, gamma, tolerance, toward):
    data = noise(12, p) * np.linspace(1, 3, p)
    within = within_classes(data).T @ within_classes(data)
    between = 11 * data.cov().to_numpy() - within
    targets = {"diagonal": np.diag(np.diag(within)), "sphere": np.trace(within) / p * np.eye(p), "identity": np.eye(p)}
    shrunken = (1 - gamma) * within + gamma * targets[toward]
    axes = discriminant_axes(moments_of(data), gamma, toward)
    close_in_ratio(axes.eigenvalues, linalg.eigvalsh(between, shrunken)[:-3:-1], tolerance)
    close(axes.coefficients.T @ shrunken @ axes.coefficients / 9, np.eye(2), tolerance)


def test_automatic_shrinkage_follows_the_oracle_formula():
    data = noise(12, 5).cumsum(axis=1)
    squares = (np.corrcoef(within_classes(data).T) ** 2).sum()
    close(discriminant_axes(moments_of(data), "auto", "diagonal").shrinkage, (squares + 25) / (10 * (squares - 5)))


def test_the_structure_holds_correlations_within_classes():
    data = noise(12, 3)
    coefficients = noise(3, 2, seed=1).to_numpy()
    expected = np.corrcoef(within_classes(data).T, (within_classes(data) @ coefficients).T)[:3, 3:]
    close(structure(moments_of(data).within, coefficients), expected)


@pytest.mark.parametrize(
    ("moments", "shrinkage", "cause", "positions"),
    [
        (moments_of(noise(3, 2), np.arange(3)), None, SingularCause.NO_REPLICATES, []),
        (moments_of(noise(12, 2).assign(code=CLASSES)), None, SingularCause.SEPARATOR, [2]),
        (moments_of(noise(12, 10)), None, SingularCause.TOO_WIDE, []),
        (moments_of(noise(12, 3).assign(shifted=noise(12, 3)["x2"] + CLASSES)), None, SingularCause.DEPENDENT, [1, 3]),
        (moments_of(noise(12, 30)), 1e-30, SingularCause.FAINT_SHRINKAGE, []),
    ],
)
def test_a_singular_scatter_gives_its_cause(moments, shrinkage, cause, positions):
    with pytest.raises(SingularScatter) as caught:
        discriminant_axes(moments, shrinkage, "diagonal")
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.cause is cause
    assert error.positions == positions


def leave_one_out_posteriors(values, classes, priors=None):
    return LeaveOneOut.of(Moments.of(Rows(values, classes=classes, labels="abc")), priors)(values, classes)[0]


def by_refitting(values, classes, priors, point):
    means = {code: values[classes == code].mean(axis=0) for code in set(classes)}
    pooled = np.cov((values - [means[code] for code in classes]).T, ddof=len(means))
    odds = np.zeros(3)
    for code, mean in means.items():
        prior = (classes == code).sum() if priors is None else priors[code]
        odds[code] = prior * stats.multivariate_normal(mean, pooled).pdf(point)
    return odds / odds.sum()


@pytest.mark.parametrize("priors", [None, np.array([0.2, 0.5, 0.3])])
@pytest.mark.parametrize("sizes", [[7, 5, 4], [9, 6, 1]])
def test_leaving_one_out_equals_refitting(sizes, priors):
    classes = np.repeat(np.arange(3), sizes)
    values = noise(16, 3).to_numpy() + classes[:, None]
    for row, found in enumerate(leave_one_out_posteriors(values, classes, priors)):
        close(found, by_refitting(np.delete(values, row, axis=0), np.delete(classes, row), priors, values[row]))


def test_a_variable_that_varies_through_one_row_is_left_out_for_that_row():
    values = np.column_stack([noise(12, 2), np.eye(12)[0]])
    close(leave_one_out_posteriors(values, CLASSES)[0], by_refitting(values[1:, :2], CLASSES[1:], None, values[0, :2]))


def test_posteriors_survive_huge_distances_and_a_prior_of_zero():
    close(posteriors(np.array([[1e6, 1e6 + 2 * np.log(3), 0]]), np.array([0.5, 0.5, 0])), [[0.75, 0.25, 0]])
