"""Newton's method and L-BFGS, on functions whose minima are known."""

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der, rosen_hess
from support import close

from dimred_cli.stats.optimize import LbfgsPoint, NewtonPoint, lbfgs, projected_newton

START = np.array([-1.2, 1])


def rosenbrock_for_newton(position):
    return NewtonPoint(rosen(position), 1e-15, rosen_der(position), lambda exact: rosen_hess(position))


@pytest.mark.parametrize(("low", "high", "expected"), [(-2, 2, [1, 1]), (-2, 0.5, [0.5, 0.25]), (1.5, 3, [1.5, 2.25])])
def test_newtons_method_finds_rosenbrocks_minimum_within_bounds(low, high, expected):
    found = projected_newton(rosenbrock_for_newton, np.array([-1.2, 1]), low, high, max_step=1)
    assert found.converged
    close(found.position, expected, 1e-8)


def test_negative_curvature_leads_away_from_a_maximum():
    def double_well(x):
        return NewtonPoint(((x**2 - 1) ** 2).sum(), 1e-15, 4 * x * (x**2 - 1), lambda exact: np.diag(12 * x**2 - 4))

    close(projected_newton(double_well, np.array([0.1, -0.1]), -2, 2, max_step=1).position, [1, -1], 1e-8)


def test_running_out_of_steps_is_reported(monkeypatch):
    monkeypatch.setattr("dimred_cli.stats.optimize.MAX_STEPS", 2)
    found = projected_newton(rosenbrock_for_newton, np.array([-1.2, 1]), -2, 2, max_step=1)
    assert found.steps == 2
    assert not found.converged


def rosenbrock_for_lbfgs(position):
    return LbfgsPoint(rosen(position), rosen_der(position), lambda vector: vector / 100)


def test_lbfgs_finds_rosenbrocks_minimum():
    close(lbfgs(rosenbrock_for_lbfgs, START, 1e-18, 1_000), [1, 1], 1e-6)


def test_there_is_no_answer_when_the_evaluations_run_out():
    assert lbfgs(rosenbrock_for_lbfgs, START, 1e-18, 5) is None


def test_a_minimum_outside_the_domain_is_no_answer():
    def bounded(position):
        return rosenbrock_for_lbfgs(position) if position[0] < 0.5 else None

    assert lbfgs(bounded, START, 1e-18, 1_000) is None
