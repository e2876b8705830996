"""Held-out errors for one fold, at k = 0, 1, 2... Means, scales and axes come from the training moments alone."""

from dataclasses import dataclass

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.moments.covariance import Covariance
from dimred_cli.stats.moments.pooled import Moments
from dimred_cli.stats.spectrum.decomposition import decompose


def _components(training: Covariance, standardize: bool, most: int) -> tuple[Array, Array, Array]:
    spectrum = decompose(training, standardize)
    k = min(most, spectrum.rank)
    return training.scale(standardize), spectrum.leading_vectors(k), spectrum.values[:k]


def reconstruction_errors(training: Moments, held: Moments, standardize: bool, most: int) -> Array:
    """Two rows: the projection error, and the error when each value is predicted from the others (Bro 2008)."""
    scale, axes, _ = _components(training.covariance(), standardize, most)
    residuals = held.about(training.mean).root / scale
    scores, leverage_left = residuals @ axes, np.ones(training.size)
    errors = [[(residuals**2).sum()] * 2]
    for score, axis in zip(scores.T, axes.T):
        residuals -= np.outer(score, axis)
        leverage_left -= axis**2
        squares = np.einsum("ij,ij->j", residuals, residuals)
        # A variable that is a component by itself cannot be predicted from the others.
        errors.append([squares.sum(), (squares / leverage_left**2).sum() if leverage_left.min() > 1e-12 else np.inf])
    return np.array(errors).T


def regression_errors(training: Moments, held: Moments, standardize: bool, most: int) -> Array:
    """The sum of squared errors in the outcome, which is the moments' last variable."""
    size = training.size - 1
    scale, axes, variances = _components(training.subset(np.arange(size)).covariance(), standardize, most)
    basis = axes / scale[:, None]
    with_outcome = training.total.times(np.eye(1, size + 1, size).T)[:size, 0] / (training.n - 1)
    root = held.about(training.mean).root
    predictions = np.cumsum(root[:, :size] @ basis * (with_outcome @ basis / variances), axis=1)
    return ((root[:, size:] - np.pad(predictions, ((0, 0), (1, 0)))) ** 2).sum(axis=0)


@dataclass(frozen=True)
class NestedClassifier:
    """LDA on the first k scores, for every k at once: a Cholesky factor whitens each leading set of them."""

    labels: tuple[str, ...]
    mean: Array
    basis: Array
    centres: Array
    log_priors: Array

    @classmethod
    def of(cls, training: Moments, standardize: bool, most: int) -> "NestedClassifier":
        training = training.in_order(sorted(training.labels))
        classes = len(training.labels)
        scale, axes, variances = _components(training.covariance(), standardize, min(most, training.rows - classes))
        basis = axes / scale[:, None] / np.sqrt(variances)
        within = training.within.projected(basis).matrix / max(training.n - classes, 1e-9)
        # The ridge matters only for a score that separates the classes perfectly.
        basis = basis @ np.linalg.inv(np.linalg.cholesky(within + 1e-10 * np.eye(len(within)))).T
        centres = (training.means - training.mean) @ basis
        return cls(training.labels, training.mean, basis, centres, np.log(training.counts / training.n))

    def errors(self, values: Array, classes: Array, weights: Array) -> Array:
        """`classes` are positions in `labels`."""
        merits = np.tile(self.log_priors, (len(values), 1))
        errors = [weights @ (merits.argmax(axis=1) != classes)]
        for score, centres in zip(((values - self.mean) @ self.basis).T, self.centres.T):
            merits += np.outer(score, centres) - centres**2 / 2
            errors.append(weights @ (merits.argmax(axis=1) != classes))
        return np.array(errors)


def log_likelihood(training: Covariance, implied: Array, held: Moments) -> float:
    """Of the held-out rows, under a normal distribution with the `implied` correlations."""
    scatter = held.about(training.means).scaled(1 / training.deviations).matrix
    volume = np.linalg.slogdet(implied)[1] + np.log(2 * np.pi * training.deviations**2).sum()
    return float(-(held.n * volume + (np.linalg.inv(implied) * scatter).sum()) / 2)
