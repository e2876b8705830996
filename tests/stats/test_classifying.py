import numpy as np
import pytest
from scipy import stats
from support import close, noise

from dimred_cli.stats.discriminant import Cause, LeaveOneOut, Singular, posteriors
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.rows import Rows


def left_out(values, classes, priors=None):
    return LeaveOneOut.of(Moments.of(Rows(values, classes=classes, labels="abc")), priors)(values, classes)


def refitted(values, classes, priors, point):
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
    for row, found in enumerate(left_out(values, classes, priors)):
        close(found, refitted(np.delete(values, row, axis=0), np.delete(classes, row), priors, values[row]))


def test_a_variable_that_varies_through_one_row_is_refused():
    values = np.column_stack([noise(12, 2), np.eye(12)[0]])
    with pytest.raises(Singular) as caught:
        left_out(values, np.arange(12) % 3)
    assert caught.value.cause is Cause.ONE_ROW


def test_posteriors_survive_huge_distances_and_a_prior_of_zero():
    close(posteriors(np.array([[1e6, 1e6 + 2 * np.log(3), 0]]), np.array([0.5, 0.5, 0])), [[0.75, 0.25, 0]])
