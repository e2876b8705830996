import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from support import *

from dimred_cli.stats.moments import Moments
from dimred_cli.stats.rows import Rows
from dimred_cli.stats.stepwise import stepwise


def moments_of(x):
    return Moments.of(Rows(x, classes=np.arange(len(x)) % 3, labels=("a", "b", "c")))


def correlated(rows, columns, seed):
    random = np.random.default_rng(seed)
    shared = random.standard_normal((rows, 4)) + random.standard_normal((3, 4))[np.arange(rows) % 3]
    return shared @ random.standard_normal((4, columns)) + 0.5 * random.standard_normal((rows, columns))


def wilks(x, inside):
    part = x[:, sorted(inside)]
    within = np.vstack([part[at::3] - part[at::3].mean(axis=0) for at in range(3)])
    total = part - part.mean(axis=0)
    return np.linalg.det(within.T @ within) / np.linalg.det(total.T @ total)


def partial_f(x, position, inside):
    others = inside - {position}
    return (len(x) - 3 - len(others)) / 2 * (wilks(x, others) / wilks(x, others | {position}) - 1)


def check_by_determinants(x):
    steps = stepwise(moments_of(x), 3.84, 2.71)
    inside = set()
    for step in steps.taken:
        rivals = set(range(x.shape[1])) - inside if step.enters else inside
        each = {position: partial_f(x, position, inside) for position in rivals}
        assert step.position == (max if step.enters else min)(each, key=each.get)
        close_in_ratio(step.f, each[step.position], 1e-6)
        inside ^= {step.position}
        close_in_ratio(step.wilks_lambda, wilks(x, inside), 1e-6)
    assert steps.chosen.tolist() == sorted(inside)
    assert all(partial_f(x, at, inside) >= 2.71 for at in inside)
    assert all(partial_f(x, at, inside) < 3.84 for at in set(range(x.shape[1])) - inside)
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
    assert partial_f(both, 1, {0}) > 10
    assert len(stepwise(moments_of(both), 0.01, 0).chosen) == 1


def test_wide_data_leaves_every_chosen_variable_its_tolerance():
    moments = Moments.of(Rows(noise(60, 300).to_numpy(), classes=np.arange(60) % 2, labels=("a", "b")))
    within = moments.subset(stepwise(moments, 3.84, 2.71).chosen).within.matrix
    assert 0.001 <= (1 / np.diag(np.linalg.inv(within)) / np.diag(within)).min() < 0.002
