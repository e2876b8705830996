import numpy as np
import pytest
from support import *

import dimred_cli as dimred
from dimred_cli.stats.factor import criteria
from dimred_cli.stats.factor.rotation import ROTATIONS, RotationSettings, rotate

CRITERIA = {
    "varimax": criteria.varimax,
    "quartimax": criteria.quartic,
    "equamax": criteria.equamax,
    "parsimax": criteria.parsimax,
    "oblimin": criteria.quartic,
    "geomin": criteria.geomin,
}


@pytest.mark.parametrize("criterion", CRITERIA.values())
def test_gradients_agree_with_finite_differences(criterion):
    loadings, steps = noise(7, 3).to_numpy() / 2, 1e-6 * np.eye(21).reshape(21, 7, 3)
    differences = (criterion(loadings + steps)[0] - criterion(loadings - steps)[0]) / 2e-6
    close(criterion(loadings)[1].ravel(), differences, 1e-7)


@pytest.mark.parametrize("name", CRITERIA)
def test_each_rotation_is_best_on_its_own_criterion(name):
    rivals = [other for other in CRITERIA if ROTATIONS[other].oblique == ROTATIONS[name].oblique]
    patterns = [values(dimred.fa(EXACT, k=3, rotation=other, no_normalize=True), "loadings") for other in rivals]
    assert rivals[np.argmin([CRITERIA[name](pattern)[0] for pattern in patterns])] == name


def test_varimax_leaves_a_stationary_point():
    pattern = rotate(np.repeat([[0.6, 0.4], [0.6, -0.4]], 3, axis=0), RotationSettings()).pattern
    close(np.sort(np.abs(pattern)), np.tile([0.1414, 0.7071], (6, 1)), 1e-4)


@pytest.mark.parametrize("name", ROTATIONS)
def test_a_row_of_zeros_stays_zero(name):
    loadings = np.vstack([R["factanal"]["holzinger"]["unrotated"], np.zeros(3)])
    rotated = rotate(loadings, RotationSettings(name))
    assert not rotated.pattern[-1].any()
    close(rotated.pattern @ rotated.phi @ rotated.pattern.T, loadings @ loadings.T)
