"""Rotations, against GPArotation and their own criteria."""

import numpy as np
import pytest
from support import R, close, lined_up, noise

from dimred_cli.stats import rotation as criteria
from dimred_cli.stats.rotation import ROTATIONS, CollapsedFactors, RotationSettings, rotate

CRITERIA = {
    "varimax": criteria.varimax_criterion,
    "quartimax": criteria.quartic,
    "equamax": criteria.equamax,
    "parsimax": criteria.parsimax,
    "oblimin": criteria.quartic,
    "geomin": criteria.geomin,
}


def unrotated(name):
    return np.array(R["factanal"][name]["unrotated"])


@pytest.mark.parametrize("criterion", CRITERIA.values())
def test_gradients_agree_with_finite_differences(criterion):
    loadings = noise(7, 3).to_numpy() / 2
    steps = 1e-6 * np.eye(21).reshape(21, 7, 3)
    differences = (criterion(loadings + steps)[0] - criterion(loadings - steps)[0]) / 2e-6
    close(criterion(loadings)[1].ravel(), differences, 1e-7)


@pytest.mark.parametrize("kind", ["normalized", "raw"])
@pytest.mark.parametrize("rotation", CRITERIA)
@pytest.mark.parametrize("name", R["rotations"])
def test_rotations_match_gparotation(name, rotation, kind):
    found = rotate(unrotated(name), RotationSettings(rotation, normalize=kind == "normalized"))
    assert found.converged
    close(found.pattern, lined_up(found.pattern, R["rotations"][name][rotation][kind]), 1e-4)


@pytest.mark.parametrize("variant", ["stats", "psych"])
@pytest.mark.parametrize("name", R["promax"])
def test_promax_matches_r(name, variant):
    pattern = rotate(unrotated(name), RotationSettings("promax", promax_recipe=variant)).pattern
    close(pattern, lined_up(pattern, R["promax"][name][variant]), 1e-3)


def test_promax_refuses_factors_that_collapse():
    # One variable leads both factors, so a high power leaves them the same target.
    loadings = np.array([[0.7, 0.7], [0.4, 0], [0.4, 0], [0, 0.4], [0, 0.4]])
    with pytest.raises(CollapsedFactors):
        rotate(loadings, RotationSettings("promax", promax_recipe="stats", promax_power=100))


@pytest.mark.parametrize("name", CRITERIA)
def test_each_rotation_is_best_on_its_own_criterion(name):
    candidates = [other for other in CRITERIA if ROTATIONS[other].oblique == ROTATIONS[name].oblique]
    patterns = [
        rotate(unrotated("holzinger"), RotationSettings(other, normalize=False)).pattern for other in candidates
    ]
    assert candidates[np.argmin([CRITERIA[name](pattern)[0] for pattern in patterns])] == name


def test_varimax_leaves_a_stationary_point():
    pattern = rotate(np.repeat([[0.6, 0.4], [0.6, -0.4]], 3, axis=0), RotationSettings()).pattern
    close(np.sort(np.abs(pattern)), np.tile([0.1414, 0.7071], (6, 1)), 1e-4)


@pytest.mark.parametrize("name", ROTATIONS)
def test_a_row_of_zeros_stays_zero(name):
    loadings = np.vstack([unrotated("holzinger"), np.zeros(3)])
    rotated = rotate(loadings, RotationSettings(name, target=loadings.round(1) if name == "target" else None))
    assert not rotated.pattern[-1].any()
    close(rotated.pattern @ rotated.phi @ rotated.pattern.T, loadings @ loadings.T)


def test_faint_factors_beside_strong_ones_reach_their_simple_structure():
    simple = np.diag([0.8, 0.7, 0.6, 0.02, 0.015, 0.01])[np.arange(60) % 6]
    rotation = np.linalg.qr(noise(6, 6).to_numpy()).Q
    found = rotate(simple @ rotation, RotationSettings("quartimax", normalize=False))
    assert found.converged
    close(np.sort(np.abs(found.pattern), axis=1), np.sort(simple, axis=1), 1e-5)
