"""The rules for k that need only the eigenvalues."""

import numpy as np

from dimred_cli.analysis.evidence import Answer, Evidence
from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.words import counted
from dimred_cli.stats.spectrum import rules

# Each step of MAP rewrites the whole matrix, so on large ones the steps are limited.
_MAP_BUDGET = 3e8


def _above(k: int, line: str) -> str:
    return f"{counted(k, 'eigenvalue is', 'eigenvalues are') if k else 'no eigenvalue is'} above {line}"


def variance(evidence: Evidence, share: float | None = None) -> Answer:
    share, cumulative = evidence.options.threshold if share is None else share, evidence.spectrum.cumulative
    k = rules.reaching(cumulative, share)
    reason = f"the fewest components that hold {100 * share:g}% of the variance ({cumulative[k - 1]:.1%})"
    return Answer("variance", k, reason, {"cumulative": cumulative})


def kaiser(evidence: Evidence) -> Answer:
    spectrum = evidence.spectrum
    k = rules.leading_run(spectrum.values, mean := spectrum.trace / spectrum.size)
    return Answer("kaiser", k, _above(k, f"the mean eigenvalue of {mean:.4g}"))


def elbow(evidence: Evidence) -> Answer:
    if evidence.spectrum.rank < 3:
        raise Unavailable("a bend needs at least three eigenvalues")
    k = rules.elbow(evidence.spectrum.values)
    return Answer("elbow", k, f"the scree plot bends at component {k + 1}" if k else "the scree plot has no bend")


def _noise_name(evidence: Evidence, draws: int) -> str:
    widened = ", widened for ordinal items" * (evidence.covariance.inflation is not None)
    return f"the 95th percentile of noise ({counted(draws, 'draw')}{widened})"


def parallel(evidence: Evidence, standardize: bool = False) -> Answer:
    spectrum = evidence.unit_spectrum if standardize else evidence.spectrum
    noise = evidence.noise(standardize or evidence.standardize)
    k = rules.leading_run(spectrum.values, noise.line)
    return Answer("parallel", k, _above(k, _noise_name(evidence, noise.draws)), {"noise": noise.line})


def parallel_smc(evidence: Evidence) -> Answer:
    values, noise = evidence.reduced_eigenvalues, evidence.noise(True, reduced=True)
    # Far down both lines are negative, and a negative eigenvalue is no factor.
    k = rules.leading_run(values, noise.line.clip(0))
    reason = _above(k, _noise_name(evidence, noise.draws)).replace("eigenvalue", "reduced eigenvalue")
    return Answer("parallel-smc", k, reason, {"reduced": values, "reduced_noise": noise.line})


def ekc(evidence: Evidence) -> Answer:
    values = evidence.unit_spectrum.values
    line = rules.empirical_kaiser_line(values, evidence.covariance.n, evidence.covariance.size)
    k = rules.leading_run(values, line)
    return Answer("ekc", k, _above(k, "the empirical Kaiser line for correlations"), {"ekc_reference": line})


def minimum_average_partial(evidence: Evidence) -> Answer:
    correlation, spectrum, p = evidence.correlation, evidence.unit_spectrum, evidence.covariance.size
    if p < 3:
        raise Unavailable("partial correlations need at least three variables")
    most = min(spectrum.rank, p - 2, evidence.options.max_k or max(40, int(_MAP_BUDGET / p**2)))
    means: Array = rules.average_partials(correlation, spectrum.leading_vectors(most) * np.sqrt(spectrum.values[:most]))
    k = int(means.argmin())
    reason = f"the mean squared partial correlation is lowest ({means[k]:.4f}) with {counted(k, 'component')} removed"
    return Answer("map", k, reason, {"map": means[1:]})


def gavish_donoho(evidence: Evidence) -> Answer:
    values, covariance = evidence.spectrum.values, evidence.covariance
    threshold = rules.gavish_donoho_threshold(values, covariance.n, covariance.size)
    k = rules.leading_run(values, threshold)
    line = np.full(len(values), threshold)
    return Answer("gavish-donoho", k, _above(k, f"the noise threshold of {threshold:.4g}"), {"gavish_donoho": line})
