"""Tests of class differences and stepwise selection, against SciPy and determinants."""

from functools import cache

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support import close, close_in_ratio, noise

from dimred_cli.stats.discriminant_tests import stepwise, univariate_tests, wilks_tests
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.rows import Rows


def moments_of(x):
    return Moments.of(Rows(x, classes=np.arange(len(x)) % 3, labels=("a", "b", "c")))


def correlated(rows, columns, seed):
    random = np.random.default_rng(seed)
    shared = random.standard_normal((rows, 4)) + random.standard_normal((3, 4))[np.arange(rows) % 3]
    return shared @ random.standard_normal((4, columns)) + 0.5 * random.standard_normal((rows, columns))


def wilks_by_determinants(x):
    """Return a function from a set of variables to their Wilks' lambda."""
    deviations = np.vstack([x[at::3] - x[at::3].mean(axis=0) for at in range(3)])
    centred = x - x.mean(axis=0)
    scatters = np.array([deviations.T @ deviations, centred.T @ centred])

    @cache
    def wilks(selected):
        positions = np.array(sorted(selected), dtype=int)
        within, total = np.linalg.det(scatters[:, positions[:, None], positions])
        return within / total

    return wilks


def partial_f(wilks, n, position, selected):
    others = frozenset(selected) - {position}
    return (n - 3 - len(others)) / 2 * (wilks(others) / wilks(others | {position}) - 1)


def check_by_determinants(x):
    steps = stepwise(moments_of(x), 3.84, 2.71)
    wilks = wilks_by_determinants(x)
    selected = frozenset()
    for step in steps.taken:
        candidates = set(range(x.shape[1])) - selected if step.enters else selected
        each = {position: partial_f(wilks, len(x), position, selected) for position in candidates}
        assert step.position == (max if step.enters else min)(each, key=each.get)
        close_in_ratio(step.f, each[step.position], 1e-6)
        selected ^= {step.position}
        close_in_ratio(step.wilks_lambda, wilks(selected), 1e-6)
    assert steps.chosen.tolist() == sorted(selected)
    assert all(partial_f(wilks, len(x), at, selected) >= 2.71 for at in selected)
    assert all(partial_f(wilks, len(x), at, selected) < 3.84 for at in set(range(x.shape[1])) - selected)
    return steps


@given(st.integers(0, 10_000))
def test_each_step_is_the_best_by_determinants(seed):
    check_by_determinants(correlated(60, 8, seed))


def test_steps_stay_right_after_a_removal():
    x = noise(300, 4, seed=2).to_numpy() + np.outer(np.arange(300) % 3, [1, 1, 0.25, 0])
    # A noisy sum is the best alone, and useless once its parts are in.
    x[:, 3] = x[:, 0] + x[:, 1] + 0.8 * x[:, 3]
    taken = check_by_determinants(x).taken
    assert [(step.enters, step.position) for step in taken if step.position == 3] == [(True, 3), (False, 3)]
    assert taken[-1].enters


def test_wide_data_takes_the_same_steps():
    runs = [check_by_determinants(correlated(45, 50, seed)).taken for seed in range(15)]
    assert any(not step.enters for taken in runs for step in taken[:-1])


def test_a_variable_of_low_tolerance_never_enters():
    x = correlated(90, 1, 0)
    nearly = x + 0.001 * (np.arange(90) % 3 + noise(90, 1)["x1"].to_numpy())[:, None]
    both = np.hstack([x, nearly])
    assert partial_f(wilks_by_determinants(both), 90, 1, {0}) > 10
    assert len(stepwise(moments_of(both), 0.01, 0).chosen) == 1


def test_wide_data_leaves_every_chosen_variable_its_tolerance():
    moments = Moments.of(Rows(noise(60, 300).to_numpy(), classes=np.arange(60) % 2, labels=("a", "b")))
    within = moments.subset(stepwise(moments, 3.84, 2.71).chosen).within.matrix
    assert 0.001 <= (1 / np.diag(np.linalg.inv(within)) / np.diag(within)).min() < 0.002


def test_p_values_match_scipy():
    x = noise(12, 3).to_numpy()
    anova = stats.f_oneway(*(x[at::3] for at in range(3)))
    close(univariate_tests(moments_of(x)).p_value, anova.pvalue)
    tests = wilks_tests(np.array([1.0, 0.25]), n=24.5, p=4, classes=3)
    close(tests.wilks_lambda, [0.4, 0.8])
    close(tests.p_value, stats.chi2.sf(-20 * np.log([0.4, 0.8]), [8, 3]))
