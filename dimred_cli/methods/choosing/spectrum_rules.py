"""The rules for k that need only the eigenvalues."""

import numpy as np

from dimred_cli.core.errors import Unavailable
from dimred_cli.core.words import counted
from dimred_cli.methods.choosing.answers import Answer, ScreeLines
from dimred_cli.methods.choosing.evidence import Evidence
from dimred_cli.stats.spectrum import rules
from dimred_cli.stats.spectrum.decomposition import Spectrum
from dimred_cli.stats.spectrum.noise import Noise

# Each step of MAP rewrites the whole matrix, so on large ones the steps are limited.
_MAP_BUDGET = 3e8
_FEWEST_MAP_STEPS = 40


def above(k: int, line: str, noun: str = "eigenvalue") -> str:
    how_many = counted(k, f"{noun} is", f"{noun}s are") if k else f"no {noun} is"
    return f"{how_many} above {line}"


def noise_in_words(evidence: Evidence, noise: Noise) -> str:
    details = counted(noise.draws, "draw")
    if evidence.covariance.inflation is not None:
        details += ", widened for ordinal items"
    return f"the 95th percentile of noise ({details})"


def variance(evidence: Evidence) -> Answer:
    return holding_share(evidence, evidence.settings.variance_share)


def holding_share(evidence: Evidence, share: float) -> Answer:
    cumulative = evidence.spectrum.cumulative
    k = rules.reaching(cumulative, share)
    reason = f"the fewest components that hold {100 * share:g}% of the variance ({cumulative[k - 1]:.1%})"
    return Answer("variance", k, reason, {"cumulative": cumulative})


def kaiser(evidence: Evidence) -> Answer:
    mean = evidence.spectrum.trace / evidence.spectrum.size
    multiple = evidence.settings.kaiser_multiple
    k = rules.leading_run(evidence.spectrum.values, multiple * mean)
    times = "" if multiple == 1 else f"{multiple:g} times "
    return Answer("kaiser", k, above(k, f"{times}the mean eigenvalue of {mean:.4g}"))


def elbow(evidence: Evidence) -> Answer:
    if evidence.spectrum.rank < 3:
        raise Unavailable("a bend needs at least three eigenvalues")
    k = rules.elbow(evidence.spectrum.values)
    return Answer("elbow", k, f"the scree plot bends at component {k + 1}" if k else "the scree plot has no bend")


def parallel(evidence: Evidence) -> Answer:
    return _parallel(evidence, evidence.spectrum, evidence.noise(evidence.standardize))


def parallel_on_correlations(evidence: Evidence) -> Answer:
    return _parallel(evidence, evidence.unit_spectrum, evidence.noise(standardize=True))


def _parallel(evidence: Evidence, spectrum: Spectrum, noise: Noise) -> Answer:
    k = rules.leading_run(spectrum.values, noise.line)
    scree = ScreeLines("parallel", spectrum.values, noise.line)
    return Answer("parallel", k, above(k, noise_in_words(evidence, noise)), {"noise": noise.line}, scree)


def ekc(evidence: Evidence) -> Answer:
    values = evidence.unit_spectrum.values
    line = rules.empirical_kaiser_line(values, evidence.covariance.equivalent_n, evidence.covariance.size)
    k = rules.leading_run(values, line)
    return Answer("ekc", k, above(k, "the empirical Kaiser line for correlations"), {"ekc_reference": line})


def minimum_average_partial(evidence: Evidence) -> Answer:
    correlation = evidence.correlation
    spectrum = evidence.unit_spectrum
    p = len(correlation)
    if p < 3:
        raise Unavailable("partial correlations need at least three variables")
    affordable = max(_FEWEST_MAP_STEPS, int(_MAP_BUDGET / p**2))
    most = min(spectrum.rank, p - 2, evidence.settings.max_k or affordable)
    means = rules.average_partials(correlation, spectrum.leading_vectors(most) * np.sqrt(spectrum.values[:most]))
    k = int(means.argmin())
    reason = f"the mean squared partial correlation is lowest ({means[k]:.4f}) with {counted(k, 'component')} removed"
    return Answer("map", k, reason, {"map": means[1:]})


def gavish_donoho(evidence: Evidence) -> Answer:
    values = evidence.spectrum.values
    threshold = rules.gavish_donoho_threshold(values, evidence.covariance.n, evidence.covariance.size)
    k = rules.leading_run(values, threshold)
    line = np.full(len(values), threshold)
    reason = above(k, f"the noise threshold of {threshold:.4g}")
    return Answer("gavish-donoho", k, reason, {"gavish_donoho": line}, ScreeLines("threshold", values, line))
