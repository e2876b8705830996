"""Eigenvalues and principal axes, against prcomp and the SVD."""

import pickle

import numpy as np
import pytest
from support import R, close, close_in_ratio, lined_up, noise, sample

from dimred_cli.stats.eigen import LostInRounding, ScalesTooDifferent, decompose
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.rows import Rows
from dimred_cli.stats.scatter import Covariance, Scatter


def spectrum_of(data, standardize=False):
    return decompose(Moments.of(Rows(np.asarray(data, dtype=float))).covariance(), standardize)


@pytest.mark.parametrize("kind", ["covariance", "correlation"])
@pytest.mark.parametrize("name", R["prcomp"])
def test_matches_prcomp(name, kind):
    expected = R["prcomp"][name][kind]
    spectrum = spectrum_of(sample(name), standardize=kind == "correlation")
    axes = spectrum.axes(4, np.arange(spectrum.size))
    close_in_ratio(spectrum.values, expected["eigenvalues"])
    close(axes, lined_up(axes, expected["loadings"]))


@pytest.mark.parametrize(("n", "p", "rank"), [(40, 6, 6), (40, 6, 3), (8, 30, 7), (8, 30, 2)])
def test_tall_and_wide_data_of_any_rank_match_the_svd(n, p, rank):
    values = noise(n, rank).to_numpy() @ noise(rank, p, seed=1).to_numpy()
    _, singular, right = np.linalg.svd(values - values.mean(axis=0))
    spectrum = spectrum_of(values)
    axes = spectrum.axes(rank, np.arange(p))
    close_in_ratio(spectrum.values, singular[:rank] ** 2 / (n - 1))
    close(axes, lined_up(axes, right[:rank].T))
    close(spectrum.cumulative[-1], 1)
    assert (axes.max(axis=0) > -axes.min(axis=0)).all()


def test_small_eigenvalues_survive_very_different_units():
    units = np.array([1e6, 1, 1e-3, 1e3])
    data = sample("iris")
    close_in_ratio(spectrum_of(data * units).values.prod(), np.linalg.det(data.cov()) * units.prod() ** 2)


def test_tied_axes_follow_the_order_of_the_names():
    spectrum = decompose(Covariance(10, np.zeros(3), Scatter.of_matrix(np.eye(3))), standardize=False)
    close(spectrum.axes(3, np.array([2, 0, 1])), np.eye(3)[:, [2, 0, 1]])


@pytest.mark.parametrize("data", [noise(20, 4), noise(4, 20), noise(20, 3) * [1e6, 1, 1e-3]])
def test_a_spectrum_pickles(data):
    spectrum = spectrum_of(data)
    close(pickle.loads(pickle.dumps(spectrum)).leading_vectors(2), spectrum.leading_vectors(2), 1e-15)


def test_a_component_lost_in_rounding_is_refused():
    with pytest.raises(LostInRounding, match=r"component 3 is lost in rounding\.$"):
        spectrum_of(sample("iris") * [1e30, 1e30, 1, 1]).leading_vectors(4)


def test_a_failure_of_lapack_is_reported(monkeypatch):
    monkeypatch.setattr("scipy.linalg.lapack.dgejsv", lambda *_, **__: (None, None, None, None, None, 1))
    with pytest.raises(ScalesTooDifferent):
        spectrum_of(noise(20, 2) * [1e6, 1])
