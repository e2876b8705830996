"""The rules for the number of principal components. `COMPONENT_RULES`, at the end, lists them by name."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.phrases import Phrase, Text, phrase, plural
from dimred_cli.methods.cross_validation import reconstruction_rule, target_rule
from dimred_cli.methods.rules import Alternative, RuleInputs, RuleResult, variance_share_rule
from dimred_cli.stats.component_count import (
    ParallelAnalysis,
    average_partials,
    count_above,
    eigenvalue_ratios,
    elbow,
    empirical_kaiser_line,
    gavish_donoho_threshold,
    has_sharp_drop,
)
from dimred_cli.stats.factor_count import AUTO_THRESHOLDS

# The share of the variance that is customarily kept of spectra and other smooth curves.
_SHARE_OF_SMOOTH_DATA = 0.95
# Each step of MAP rewrites the whole matrix. Without --max-k, the steps rewrite about this many values in all.
_MAP_AFFORDABLE_VALUES = 3e8
_MIN_MAP_STEPS = 40


def auto_components(inputs: RuleInputs) -> RuleResult:
    """Return the `auto` rule's k: by parallel analysis for correlations, and by a noise threshold for covariances.

    Covariances whose eigenvalues fall smoothly get no more components than explain 95% of the variance.
    """
    result = parallel_rule(inputs) if inputs.standardize else _auto_for_covariances(inputs)
    smaller = smaller_alternative(inputs.spectrum.values, result.k or 0)
    return replace(result, alternatives=(*smaller, *result.alternatives))


def _auto_for_covariances(inputs: RuleInputs) -> RuleResult:
    """Return the Gavish-Donoho k, or for smooth data the smaller k that explains 95% of the variance.

    The threshold expects a floor of white noise. The eigenvalues of smooth data go on falling, and have no such floor.
    """
    by_noise = gavish_donoho_rule(inputs)
    by_share = variance_share_rule(inputs, _SHARE_OF_SMOOTH_DATA)
    assert by_noise.k is not None and by_share.k is not None
    if by_noise.k <= by_share.k or has_sharp_drop(inputs.spectrum.values, by_noise.k):
        return by_noise
    reason = phrase("the eigenvalues reach no floor of noise, so these are {reason}", reason=by_share.reason)
    alternative = Alternative(by_noise.k, by_noise.reason)
    return replace(by_noise, rule="auto", k=by_share.k, reason=reason, alternatives=(alternative,))


def variance_rule(inputs: RuleInputs) -> RuleResult:
    """Return the smallest number of components that explain the share of the variance in --threshold, or else 80%."""
    threshold = inputs.options.threshold
    return variance_share_rule(inputs, 0.8 if threshold is None else threshold)


def kaiser_rule(inputs: RuleInputs) -> RuleResult:
    """Return the number of eigenvalues above their mean (Kaiser 1960), times --threshold if this rule is asked for."""
    mean = inputs.spectrum.trace / inputs.spectrum.size
    options = inputs.options
    # When select-k runs every rule, --threshold belongs to the variance rule.
    multiple = options.threshold if options.threshold is not None and options.requested_k == "kaiser" else 1
    k = count_above(inputs.spectrum.values, multiple * mean)
    line = phrase("the mean eigenvalue of {mean:.4g}", mean=mean)
    if multiple != 1:
        line = phrase("{multiple:g} times {line}", multiple=multiple, line=line)
    return RuleResult("kaiser", k, _count_above_in_words(k, line))


def elbow_rule(inputs: RuleInputs) -> RuleResult:
    """Return the number of components before the bend in the scree plot (Cattell 1966)."""
    if inputs.spectrum.rank < 3:
        raise Unavailable("a bend needs at least three eigenvalues")
    k = elbow(inputs.spectrum.values)
    reason = phrase("the scree plot bends at component {number}", number=k + 1)
    return RuleResult("elbow", k, reason if k else phrase("the scree plot has no bend"))


def parallel_rule(inputs: RuleInputs, on_correlations: bool = False) -> RuleResult:
    """Return the number of leading eigenvalues above those of simulated noise: parallel analysis (Horn 1965).

    With `on_correlations` they are the eigenvalues of the correlations, whichever matrix is analysed.
    """
    spectrum = inputs.correlation_spectrum if on_correlations else inputs.spectrum
    noise = inputs.noise(standardize=on_correlations or inputs.standardize)
    k = count_above(spectrum.values, noise.line)
    reason = _count_above_in_words(k, noise_in_words(inputs, noise))
    return RuleResult("parallel", k, reason, {"noise": noise.line})


def ekc_rule(inputs: RuleInputs) -> RuleResult:
    """Return the k of the empirical Kaiser criterion (Braeken and van Assen 2017), which is for correlations."""
    values = inputs.correlation_spectrum.values
    line = empirical_kaiser_line(values, inputs.covariance.equivalent_n, inputs.covariance.dimensions)
    k = count_above(values, line)
    reason = _count_above_in_words(k, phrase("the empirical Kaiser line for correlations"))
    return RuleResult("ekc", k, reason, {"ekc_reference": line})


def map_rule(inputs: RuleInputs) -> RuleResult:
    """Return the number of components whose removal leaves the minimum average partial correlation (Velicer 1976).

    With many variables only the first components are tried, at least `_MIN_MAP_STEPS`, unless --max-k sets the limit.
    """
    correlation = inputs.correlation
    spectrum = inputs.correlation_spectrum
    covariance = inputs.covariance
    p = covariance.dimensions
    if covariance.numeric_count + len(covariance.blocks) < 3:
        raise Unavailable("partial correlations need at least three variables")
    affordable = max(_MIN_MAP_STEPS, int(_MAP_AFFORDABLE_VALUES / p**2))
    max_k = min(spectrum.rank, p - 2, inputs.options.max_k or affordable)
    loadings = spectrum.leading_vectors(max_k) * np.sqrt(spectrum.values[:max_k])
    means = average_partials(correlation, loadings, covariance.blocks.values())
    k = int(means.argmin())
    reason = plural(
        "the mean squared partial correlation is lowest ({mean:.4f}) with {count:,} component removed",
        "the mean squared partial correlation is lowest ({mean:.4f}) with {count:,} components removed",
        k,
        mean=means[k],
    )
    return RuleResult("map", k, reason, {"map": means[1:]})


def gavish_donoho_rule(inputs: RuleInputs) -> RuleResult:
    """Return the number of eigenvalues above the optimal hard threshold for white noise (Gavish and Donoho 2014)."""
    values = inputs.spectrum.values
    threshold = gavish_donoho_threshold(values, inputs.covariance.n, inputs.covariance.dimensions)
    k = count_above(values, threshold)
    line = np.full(len(values), threshold)
    reason = _count_above_in_words(k, phrase("the noise threshold of {threshold:.4g}", threshold=threshold))
    return RuleResult("gavish-donoho", k, reason, {"gavish_donoho": line})


def smaller_alternative(eigenvalues: Array, k: int) -> list[Alternative]:
    """Return as a list of one the count below k at which the scree plot drops most, or [] if no drop is visible.

    The first eigenvalue stands out whenever the dimensions correlate, so it counts only if no later one does.
    """
    if k < 2:
        return []
    return steepest_drop(eigenvalues, 2, k - 1) or steepest_drop(eigenvalues, 1, 1)


def steepest_drop(eigenvalues: Array, first: int, last: int) -> list[Alternative]:
    """Return the k from `first` to `last` whose eigenvalue has the largest ratio to the next, as a list of one.

    The list is empty if even that drop is too small to see in the scree plot.
    """
    ratios = eigenvalue_ratios(eigenvalues)[first - 1 : last]
    if not len(ratios) or ratios.max() < AUTO_THRESHOLDS.visible_ratio:
        return []
    k = first + int(ratios.argmax())
    if k == len(eigenvalues):
        reason = f"eigenvalue {k} is the last that is not zero"
    else:
        reason = f"eigenvalue {k} is {ratios.max():,.2f} times the next"
    if first < last:
        reason += f", the steepest fall from {first} to {last}"
    return [Alternative(k, reason)]


def _count_above_in_words(k: int, line: Text) -> Phrase:
    """Return a phrase such as "3 eigenvalues are above", followed by the description of the line."""
    if not k:
        return phrase("no eigenvalue is above {line}", line=line)
    return plural("{count:,} eigenvalue is above {line}", "{count:,} eigenvalues are above {line}", k, line=line)


def noise_in_words(inputs: RuleInputs, noise: ParallelAnalysis) -> Phrase:
    """Return a phrase such as "the 95th percentile of noise (100 draws)"."""
    details = draws_in_words(noise.draws)
    if inputs.covariance.inflation is not None:
        details = phrase("{draws}, widened for ordinal items", draws=details)
    return phrase("the 95th percentile of noise ({details})", details=details)


def draws_in_words(draws: int) -> Phrase:
    """Return a phrase such as "200 draws", for the number of simulated samples."""
    return plural("{count:,} draw", "{count:,} draws", draws)


# A rule that cannot apply raises `Unavailable`.
COMPONENT_RULES: dict[str, Callable[[RuleInputs], RuleResult]] = {
    "auto": auto_components,
    "variance": variance_rule,
    "kaiser": kaiser_rule,
    "elbow": elbow_rule,
    "parallel": parallel_rule,
    "ekc": ekc_rule,
    "map": map_rule,
    "gavish-donoho": gavish_donoho_rule,
    "cv": reconstruction_rule,
    "target": target_rule,
}
