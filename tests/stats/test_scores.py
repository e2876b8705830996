import numpy as np
import pytest
from support import R, close, lined_up, sample

from dimred_cli.stats import factor_solution as scores
from dimred_cli.stats.errors import EmptyGroup
from dimred_cli.stats.factor_solution import ItemAssignment, solve
from dimred_cli.stats.rotation import RotationSettings

DATA = sample("holzinger")
CORRELATION = DATA.corr().to_numpy()


def solution_by(rotation):
    return solve(CORRELATION, 3, "ml", RotationSettings(rotation), np.arange(9))


def weights_by(method, solution, cutoff=0.3):
    return scores.SCORE_METHODS[method](CORRELATION, solution, ItemAssignment.of(solution.pattern, cutoff))


@pytest.mark.parametrize("method", R["scores"]["holzinger"])
def test_scores_match_psych(method):
    solution = solution_by("varimax" if method == "anderson-rubin" else "oblimin")
    found = ((DATA - DATA.mean()) / DATA.std()).to_numpy()[:5] @ weights_by(method, solution)
    close(found, lined_up(found, R["scores"]["holzinger"][method]), 1e-3)


def test_each_method_keeps_its_promise():
    solution = solution_by("oblimin")

    def covariances(method):
        weights = weights_by(method, solution)
        return weights.T @ CORRELATION @ weights

    close(weights_by("bartlett", solution).T @ solution.pattern, np.eye(3))
    close(covariances("anderson-rubin"), np.eye(3))
    close(covariances("ten-berge"), solution.phi)
    close(np.diag(covariances("regression")), scores.determinacy(CORRELATION, solution) ** 2)


def test_mean_scores_average_each_group():
    solution = solution_by("oblimin")
    is_member = solution.pattern == solution.pattern.max(axis=1, keepdims=True)
    own_loadings = np.where(is_member, solution.pattern, 0)
    close(weights_by("mean", solution), is_member / 3)
    close(weights_by("weighted-mean", solution), own_loadings / own_loadings.sum(axis=0))
    with pytest.raises(EmptyGroup, match=r"reaches 0\.99, so it has no mean score\.$"):
        weights_by("mean", solution, cutoff=0.99)
