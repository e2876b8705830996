"""Test errors for one fold of cross-validation, at k = 0, 1, 2... Means, scales and axes come from the training set."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.eigen import decompose
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.scatter import Covariance

# A function from the training covariances to the scale that each variable is divided by.
ScaleFunction = Callable[[Covariance], Array]


class _Components(NamedTuple):
    """The leading principal components of a training set, and the scales that its variables were divided by."""

    scale: Array  # p
    axes: Array  # p × k
    variances: Array  # k

    @classmethod
    def of(cls, training: Covariance, scaling: ScaleFunction, max_k: int) -> "_Components":
        """Return the first `max_k` components, or as many as the rank allows."""
        scale = scaling(training)
        spectrum = decompose(training.divided_by(scale), standardize=False)
        k = min(max_k, spectrum.rank)
        return cls(scale, spectrum.leading_vectors(k), spectrum.values[:k])

    @property
    def weights(self) -> Array:
        """Return the p × k matrix that turns centred values into scores."""
        return self.axes / self.scale[:, None]


def reconstruction_errors(
    training: Moments, test: Moments, scaling: ScaleFunction, max_k: int, blocks: Collection[slice] = ()
) -> Array:
    """Return two rows of squared errors, with a column for each k from 0 to `max_k` or the rank.

    The first is of the projection, E = X − XWW′. The second is of predicting each value from the rest of its row
    (Bro and others 2008), which divides column j of E by 1 − (WW′)ⱼⱼ. The indicators in each of `blocks` would give
    each other away, so they are predicted together, which multiplies their columns by (I − WW′)⁻¹ of that block.
    """
    components = _Components.of(training.covariance(), scaling, max_k)
    residuals = test.about(training.mean).root / components.scale
    scores = residuals @ components.axes
    one_minus_leverage = np.ones(training.size)
    total = (residuals**2).sum()
    errors = [(total, total)]
    for k, (score, axis) in enumerate(zip(scores.T, components.axes.T), 1):
        residuals -= np.outer(score, axis)
        one_minus_leverage -= axis**2
        squares = np.einsum("ij,ij->j", residuals, residuals)
        # A variable that is a component by itself cannot be predicted from the others.
        predicted = np.where(one_minus_leverage > 1e-12, squares / one_minus_leverage.clip(1e-12) ** 2, np.inf)
        for block in blocks:
            predicted[block] = _block_errors(residuals[:, block], components.axes[block, :k])
        errors.append((squares.sum(), predicted.sum()))
    return np.array(errors).T


def _block_errors(residuals: Array, axes: Array) -> Array | float:
    """Return the sums of squares of the columns of E(I − WW′)⁻¹, or infinity if that inverse does not exist."""
    # The inverse differs from I only within the span of W.
    span, triangle = np.linalg.qr(axes)
    leverages, rotation = np.linalg.eigh(triangle @ triangle.T)
    if 1 - leverages[-1] <= 1e-12:
        return np.inf
    directions = span @ rotation
    errors = residuals + (residuals @ directions * (leverages / (1 - leverages))) @ directions.T
    return (errors**2).sum(axis=0)


def regression_errors(training: Moments, test: Moments, scaling: ScaleFunction, max_k: int) -> Array:
    """Return the test rows' sum of squared errors in the outcome, the last variable, regressed on 0, 1, 2... scores.

    Scores are uncorrelated, so each slope is cov(score, outcome)/var(score) whatever k is.
    """
    p = training.size - 1
    components = _Components.of(training.subset(np.arange(p)).covariance(), scaling, max_k)
    weights = components.weights
    outcome_column = np.eye(1, p + 1, p).T
    with_outcome = training.total.times(outcome_column)[:p, 0] / (training.n - 1)
    slopes = with_outcome @ weights / components.variances
    root = test.about(training.mean).root
    predictions = np.cumsum(root[:, :p] @ weights * slopes, axis=1)
    # With no components the prediction is the training mean, which is 0 here.
    predictions = np.pad(predictions, ((0, 0), (1, 0)))
    return ((root[:, p:] - predictions) ** 2).sum(axis=0)


class NestedClassifier(NamedTuple):
    """LDA on the first k scores, for every k at once: a Cholesky factor whitens each leading set of them."""

    labels: tuple[str, ...]
    mean: Array  # p
    basis: Array  # p × k: turns centred values into scores with unit within-class covariance
    centres: Array  # g × k: each class's mean of those scores
    log_priors: Array  # g

    @classmethod
    def of(cls, training: Moments, scaling: ScaleFunction, max_k: int) -> "NestedClassifier":
        """Return the classifier for a training set, with at most `max_k` principal components."""
        training = training.in_order(sorted(training.labels))
        classes = len(training.labels)
        components = _Components.of(training.covariance(), scaling, min(max_k, training.rows - classes))
        basis = components.weights / np.sqrt(components.variances)
        within = training.within.projected(basis).matrix / max(training.n - classes, 1e-9)
        # The ridge matters only for a score that separates the classes perfectly.
        lower = np.linalg.cholesky(within + 1e-10 * np.eye(len(within)))
        basis = basis @ np.linalg.inv(lower).T
        centres = (training.means - training.mean) @ basis
        return cls(training.labels, training.mean, basis, centres, np.log(training.counts / training.n))

    def misclassified_weights(self, scores: Array, classes: Array, weights: Array) -> Array:
        """Return the weight misclassified with 0, 1, 2... principal components.

        The `scores` are (x − mean)·basis, and the `classes` are positions in `labels`.
        """
        discriminants = np.tile(self.log_priors, (len(scores), 1))
        errors = [weights @ (discriminants.argmax(axis=1) != classes)]
        for score, centres in zip(scores.T, self.centres.T):
            discriminants += np.outer(score, centres) - centres**2 / 2
            errors.append(weights @ (discriminants.argmax(axis=1) != classes))
        return np.array(errors)


class HeldOut(NamedTuple):
    """The scatter of test rows, standardised by the means and deviations of the training rows."""

    n: float
    scatter: Array  # p × p
    # The value of ln|2πΣ| for uncorrelated variables with the training variances.
    log_volume: float

    @classmethod
    def of(cls, training: Covariance, test: Moments) -> "HeldOut":
        """Return the standardised scatter of the test rows about the training means."""
        scatter = test.about(training.means).scaled(1 / training.deviations).matrix
        return cls(test.n, scatter, float(np.log(2 * np.pi * training.deviations**2).sum()))

    def log_likelihood(self, loadings: Array, uniquenesses: Array) -> float:
        """Return the normal log-likelihood −(n·ln|2πΣ| + trace Σ⁻¹S)/2, where the correlations are ΛΛ′ + Ψ.

        By Woodbury's identity, only a k × k matrix is inverted.
        """
        scaled = loadings / uniquenesses[:, None]
        core = np.eye(loadings.shape[1]) + loadings.T @ scaled
        log_volume = self.log_volume + np.log(uniquenesses).sum() + np.linalg.slogdet(core).logabsdet
        explained = np.trace(np.linalg.solve(core, scaled.T @ self.scatter @ scaled))
        distance = (np.diag(self.scatter) / uniquenesses).sum() - explained
        return float(-(self.n * log_volume + distance) / 2)
