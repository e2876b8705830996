"""Each error, found from moments, equals the one found from the rows."""

import numpy as np
import pytest
from scipy import stats
from support import close, close_in_ratio, sample

from dimred_cli.stats import crossval
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.rows import Rows

VALUES = sample("iris").to_numpy()
CLASSES = np.repeat(np.arange(3), 50)
IS_HELD_OUT = np.arange(150) % 4 == 0
TRAINING = VALUES[~IS_HELD_OUT]
HELD_OUT = VALUES[IS_HELD_OUT]


def moments(values):
    return Moments.of(Rows(values))


def scaled(values, standardize):
    """The first variables, as many as there are, on the scale of the training rows."""
    training = TRAINING[:, : values.shape[1]]
    centred = values - training.mean(axis=0)
    return centred / training.std(axis=0, ddof=1) if standardize else centred


def axes_of(training):
    return np.linalg.svd(training, full_matrices=False).Vh.T


@pytest.mark.parametrize("standardize", [False, True])
def test_reconstruction_errors(standardize):
    projection, prediction = crossval.reconstruction_errors(
        moments(TRAINING), moments(HELD_OUT), lambda training: training.scale(standardize), max_k=3
    )
    held_out = scaled(HELD_OUT, standardize)
    for k in range(4):
        axes = axes_of(scaled(TRAINING, standardize))[:, :k]
        close_in_ratio(projection[k], ((held_out - held_out @ axes @ axes.T) ** 2).sum())
        error = 0
        for j in range(4):
            scores = np.delete(held_out, j, axis=1) @ np.linalg.pinv(np.delete(axes, j, axis=0)).T
            error += ((held_out[:, j] - scores @ axes[j]) ** 2).sum()
        close_in_ratio(prediction[k], error)


@pytest.mark.parametrize("standardize", [False, True])
def test_regression_errors(standardize):
    errors = crossval.regression_errors(
        moments(TRAINING), moments(HELD_OUT), lambda training: training.scale(standardize), max_k=3
    )
    training = scaled(TRAINING[:, :3], standardize)
    mean = TRAINING[:, 3].mean()
    for k in range(4):
        axes = axes_of(training)[:, :k]
        slopes = np.linalg.pinv(training @ axes) @ (TRAINING[:, 3] - mean)
        predictions = mean + scaled(HELD_OUT[:, :3], standardize) @ axes @ slopes
        close_in_ratio(errors[k], ((HELD_OUT[:, 3] - predictions) ** 2).sum())


def test_a_block_of_variables_is_predicted_from_the_others_alone():
    training, test = (Moments.of(Rows(own)) for own in (TRAINING, HELD_OUT))
    errors = crossval.reconstruction_errors(training, test, lambda own: own.scale(False), 2, [slice(1, 3)])[1]
    axes = np.linalg.eigh(np.cov(TRAINING.T))[1][:, -2:]
    centred = HELD_OUT - TRAINING.mean(axis=0)
    expected = 0
    for held_out in ([0], [1, 2], *([at] for at in range(3, len(axes)))):
        scores = np.linalg.lstsq(np.delete(axes, held_out, axis=0), np.delete(centred, held_out, axis=1).T)[0]
        expected += ((centred[:, held_out] - (axes[held_out] @ scores).T) ** 2).sum()
    close(errors[2], expected, 1e-8)


def test_classification_errors():
    classes = CLASSES[~IS_HELD_OUT]
    training = Moments.of(Rows(TRAINING, classes=classes, labels="abc"))
    classifier = crossval.NestedClassifier.of(training, lambda own: own.scale(True), max_k=4)
    scores = (HELD_OUT - classifier.mean) @ classifier.basis
    errors = classifier.misclassified_weights(scores, CLASSES[IS_HELD_OUT], np.ones(len(HELD_OUT)))
    counts = np.bincount(classes)
    close(errors[0], (CLASSES[IS_HELD_OUT] != counts.argmax()).sum())
    for k in range(1, 5):
        axes = axes_of(scaled(TRAINING, True))[:, :k]
        scores = scaled(TRAINING, True) @ axes
        means = np.array([scores[classes == code].mean(axis=0) for code in range(3)])
        pooled = np.cov((scores - means[classes]).T, ddof=3)
        densities = [stats.multivariate_normal(mean, pooled).pdf(scaled(HELD_OUT, True) @ axes) for mean in means]
        close(errors[k], ((np.transpose(densities) * counts).argmax(axis=1) != CLASSES[IS_HELD_OUT]).sum())


def test_log_likelihood():
    implied = 0.4 + 0.6 * np.eye(4)
    deviations = TRAINING.std(axis=0, ddof=1)
    normal = stats.multivariate_normal(TRAINING.mean(axis=0), implied * np.outer(deviations, deviations))
    held_out = crossval.HeldOut.of(moments(TRAINING).covariance(), moments(HELD_OUT))
    found = held_out.log_likelihood(np.full((4, 1), np.sqrt(0.4)), np.full(4, 0.6))
    close_in_ratio(found, normal.logpdf(HELD_OUT).sum())
