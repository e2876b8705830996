import numpy as np
from scipy.optimize import rosen, rosen_der
from support import close

from dimred_cli.stats.optimize import Slope, descend

START = np.array([-1.2, 1])


def rosenbrock(position):
    return Slope(rosen(position), rosen_der(position), lambda vector: vector / 100)


def test_rosenbrocks_valley():
    close(descend(rosenbrock, START, 1e-18, 1_000), [1, 1], 1e-6)


def test_there_is_no_answer_when_the_trials_run_out():
    assert descend(rosenbrock, START, 1e-18, 5) is None


def test_a_minimum_outside_the_domain_is_no_answer():
    def walled(position):
        return rosenbrock(position) if position[0] < 0.5 else None

    assert descend(walled, START, 1e-18, 1_000) is None
