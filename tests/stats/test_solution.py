import numpy as np
from support import close

from dimred_cli.stats.factor_solution import ItemAssignment, matched, solve
from dimred_cli.stats.rotation import RotationSettings

PATTERN = np.array([[0.9, 0], [0.8, 0], [-0.7, 0], [0, 0.7], [0, 0.6], [0, 0.5]])
PHI = np.array([[1, -0.3], [-0.3, 1]])


def test_simple_structure_is_recovered_with_the_largest_factor_first_and_positive_sums():
    correlation = PATTERN @ PHI @ PATTERN.T
    np.fill_diagonal(correlation, 1)
    solution = solve(correlation, 2, "ml", RotationSettings("oblimin"), by_name=np.array([4, 2, 0, 5, 1, 3]))
    assert solution.converged
    close(solution.pattern, PATTERN, 1e-7)
    close(solution.phi, PHI, 1e-7)
    close(solution.communalities + solution.uniquenesses, 1, 1e-7)
    close(solution.complexity, 1, 1e-7)


def test_each_variable_joins_its_strongest_factor_if_that_reaches_the_cutoff():
    groups = ItemAssignment.of(np.array([[0.1, 0.2], [0.45, -0.6], [0.4, 0.1], [0.8, 0]]), cutoff=0.4)
    assert groups.members(0).tolist() == [2, 3]
    assert groups.sizes(2).tolist() == [2, 1]
    assert groups.reversed.tolist() == groups.crossing.tolist() == [False, True, False, False]
    assert groups.display_order.tolist() == [3, 2, 1, 0]


def test_matching_undoes_a_change_of_order_and_sign():
    pattern, congruence = matched(PATTERN[:, ::-1] * [-2, 2], PATTERN)
    close(pattern, 2 * PATTERN)
    close(congruence, 1)
