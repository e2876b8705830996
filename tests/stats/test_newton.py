import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der, rosen_hess
from support import close

from dimred_cli.stats.optimize import Point, minimize


def rosenbrock(position):
    return Point(rosen(position), 1e-15, rosen_der(position), lambda exact: rosen_hess(position))


@pytest.mark.parametrize(("low", "high", "expected"), [(-2, 2, [1, 1]), (-2, 0.5, [0.5, 0.25]), (1.5, 3, [1.5, 2.25])])
def test_rosenbrocks_valley_within_bounds(low, high, expected):
    found = minimize(rosenbrock, np.array([-1.2, 1]), low, high, reach=1)
    assert found.converged
    close(found.position, expected, 1e-8)


def test_negative_curvature_leads_away_from_a_maximum():
    def double_well(x):
        return Point(((x**2 - 1) ** 2).sum(), 1e-15, 4 * x * (x**2 - 1), lambda exact: np.diag(12 * x**2 - 4))

    close(minimize(double_well, np.array([0.1, -0.1]), -2, 2, reach=1).position, [1, -1], 1e-8)


def test_running_out_of_steps_is_reported(monkeypatch):
    monkeypatch.setattr("dimred_cli.stats.optimize.MAX_STEPS", 2)
    found = minimize(rosenbrock, np.array([-1.2, 1]), -2, 2, reach=1)
    assert found.steps == 2
    assert not found.converged
