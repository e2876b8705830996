"""Asking the rules, each at most once, and turning a request for k into a number."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Generic, TypeVar

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.compatibility import unavailable_rules
from dimred_cli.core.errors import DataError, TooManyDimensions, Unavailable
from dimred_cli.core.options import Dimension
from dimred_cli.core.text import counted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.methods.cross_validation import reconstruction_rule, target_rule
from dimred_cli.methods.rules import (
    Alternative,
    Choice,
    Evidence,
    NoiseLine,
    OnExcess,
    RuleResult,
    ScreeLines,
    UpperBound,
    with_remedies,
)
from dimred_cli.stats.component_count import (
    ParallelAnalysis,
    average_partials,
    components_for_variance,
    count_above,
    eigenvalue_ratios,
    elbow,
    empirical_kaiser_line,
    gavish_donoho_threshold,
    has_sharp_drop,
)
from dimred_cli.stats.eigen import Spectrum
from dimred_cli.stats.factor_count import AUTO_THRESHOLDS

# PART: Data often has more than one right number of dimensions. These are the broader and the narrower ones.


def fall_in_words(eigenvalues: Array, k: int) -> str:
    if k == len(eigenvalues):
        return f"eigenvalue {k} is the last that is not zero"
    return f"eigenvalue {k} is {eigenvalues[k - 1] / eigenvalues[k]:,.2f} times the next"


def at_steepest_fall(eigenvalues: Array, first: int, last: int) -> list[Alternative]:
    """The k from `first` to `last` after which the scree plot falls most, if it visibly does."""
    fall = eigenvalue_ratios(eigenvalues)[first - 1 : last]
    if not len(fall) or fall.max() < AUTO_THRESHOLDS.visible_ratio:
        return []
    k = first + int(fall.argmax())
    reason = fall_in_words(eigenvalues, k)
    if first < last:
        reason += f", the steepest fall from {first} to {last}"
    return [Alternative(k, reason)]


def broader(eigenvalues: Array, k: int) -> list[Alternative]:
    """The first eigenvalue stands out whenever the dimensions correlate, so it counts only if no later one does."""
    if k < 2:
        return []
    return at_steepest_fall(eigenvalues, 2, k - 1) or at_steepest_fall(eigenvalues, 1, 1)


# PART: The rules for k that need only the eigenvalues.


# Each step of MAP rewrites the whole matrix, so on large ones the steps are limited.
_MAP_BUDGET = 3e8
_MIN_MAP_STEPS = 40


def above(k: int, line: str, noun: str = "eigenvalue") -> str:
    how_many = counted(k, f"{noun} is", f"{noun}s are") if k else f"no {noun} is"
    return f"{how_many} above {line}"


def noise_in_words(evidence: Evidence, noise: ParallelAnalysis) -> str:
    details = counted(noise.draws, "draw")
    if evidence.covariance.inflation is not None:
        details += ", widened for ordinal items"
    return f"the 95th percentile of noise ({details})"


def variance_rule(evidence: Evidence) -> RuleResult:
    options = evidence.options
    return holding_share(evidence, 0.8 if options.threshold is None else options.threshold)


def holding_share(evidence: Evidence, share: float) -> RuleResult:
    cumulative = evidence.spectrum.cumulative
    k = components_for_variance(cumulative, share)
    reason = f"the fewest components that hold {100 * share:g}% of the variance ({cumulative[k - 1]:.1%})"
    return RuleResult("variance", k, reason, {"cumulative": cumulative})


def kaiser_rule(evidence: Evidence) -> RuleResult:
    mean = evidence.spectrum.trace / evidence.spectrum.size
    options = evidence.options
    # When select-k asks every rule, --threshold is the variance rule's.
    multiple = options.threshold if options.threshold is not None and options.requested_k == "kaiser" else 1
    k = count_above(evidence.spectrum.values, multiple * mean)
    times = "" if multiple == 1 else f"{multiple:g} times "
    return RuleResult("kaiser", k, above(k, f"{times}the mean eigenvalue of {mean:.4g}"))


def elbow_rule(evidence: Evidence) -> RuleResult:
    if evidence.spectrum.rank < 3:
        raise Unavailable("a bend needs at least three eigenvalues")
    k = elbow(evidence.spectrum.values)
    return RuleResult("elbow", k, f"the scree plot bends at component {k + 1}" if k else "the scree plot has no bend")


def parallel_rule(evidence: Evidence) -> RuleResult:
    return _parallel(evidence, evidence.spectrum, evidence.noise(evidence.standardize))


def parallel_on_correlations(evidence: Evidence) -> RuleResult:
    return _parallel(evidence, evidence.unit_spectrum, evidence.noise(standardize=True))


def _parallel(evidence: Evidence, spectrum: Spectrum, noise: ParallelAnalysis) -> RuleResult:
    k = count_above(spectrum.values, noise.line)
    scree = ScreeLines("parallel", spectrum.values, noise.line)
    return RuleResult("parallel", k, above(k, noise_in_words(evidence, noise)), {"noise": noise.line}, scree)


def ekc_rule(evidence: Evidence) -> RuleResult:
    values = evidence.unit_spectrum.values
    line = empirical_kaiser_line(values, evidence.covariance.equivalent_n, evidence.covariance.size)
    k = count_above(values, line)
    return RuleResult("ekc", k, above(k, "the empirical Kaiser line for correlations"), {"ekc_reference": line})


def map_rule(evidence: Evidence) -> RuleResult:
    correlation = evidence.correlation
    spectrum = evidence.unit_spectrum
    p = len(correlation)
    if p < 3:
        raise Unavailable("partial correlations need at least three variables")
    affordable = max(_MIN_MAP_STEPS, int(_MAP_BUDGET / p**2))
    most = min(spectrum.rank, p - 2, evidence.options.max_k or affordable)
    means = average_partials(correlation, spectrum.leading_vectors(most) * np.sqrt(spectrum.values[:most]))
    k = int(means.argmin())
    reason = f"the mean squared partial correlation is lowest ({means[k]:.4f}) with {counted(k, 'component')} removed"
    return RuleResult("map", k, reason, {"map": means[1:]})


def gavish_donoho_rule(evidence: Evidence) -> RuleResult:
    values = evidence.spectrum.values
    threshold = gavish_donoho_threshold(values, evidence.covariance.n, evidence.covariance.size)
    k = count_above(values, threshold)
    line = np.full(len(values), threshold)
    reason = above(k, f"the noise threshold of {threshold:.4g}")
    return RuleResult("gavish-donoho", k, reason, {"gavish_donoho": line}, ScreeLines("threshold", values, line))


# PART: `auto` for components.


# The share that is customarily kept of spectra and other curves.
_SHARE_OF_SMOOTH_DATA = 0.95


def auto_components(evidence: Evidence) -> RuleResult:
    answer = parallel_rule(evidence) if evidence.standardize else _of_covariances(evidence)
    return replace(answer, alternatives=(*broader(evidence.spectrum.values, answer.k or 0), *answer.alternatives))


def _of_covariances(evidence: Evidence) -> RuleResult:
    """The threshold expects a floor of white noise. The eigenvalues of smooth data go on falling, and have none."""
    white = gavish_donoho_rule(evidence)
    enough = holding_share(evidence, _SHARE_OF_SMOOTH_DATA)
    assert white.k is not None and enough.k is not None
    if white.k <= enough.k or has_sharp_drop(evidence.spectrum.values, white.k):
        return white
    reason = f"the eigenvalues reach no floor of noise, so these are {enough.reason}"
    return replace(white, rule="auto", k=enough.k, reason=reason, alternatives=(Alternative(white.k, white.reason),))


# PART: Asking the rules, each at most once, and turning a request for k into a number.


# With a fixed k the noise line is only a guide, so it is drawn only where it costs next to nothing.
_FEW_VARIABLES = 60

Known = TypeVar("Known", bound=Evidence, covariant=True)

# A rule that cannot apply raises `Unavailable`. Those that count factors are in methods/fa/rules.py.
COMPONENT_RULES: dict[str, Callable[[Evidence], RuleResult]] = {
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


class Rulebook(Generic[Known]):
    def __init__(self, evidence: Known, rules: Mapping[str, Callable[[Known], RuleResult]]) -> None:
        self.evidence = evidence
        self.rules = rules
        self._unavailable = unavailable_rules(evidence.options)
        self.answers: dict[str, RuleResult] = {}

    def ask(self, rule: str) -> RuleResult:
        """A rule that cannot apply answers with its reason."""
        if rule not in self.answers:
            try:
                if rule in self._unavailable:
                    raise Unavailable(self._unavailable[rule])
                with with_remedies():
                    answer = self.rules[rule](self.evidence)
            except Unavailable as error:
                answer = RuleResult(rule, None, str(error).rstrip("."))
            self.answers[rule] = answer.at_most(self.evidence.options.max_k, "--max-k")
        return self.answers[rule]

    def insist(self, rule: str, remedy: str) -> RuleResult:
        answer = self.ask(rule)
        if answer.k is None:
            raise DataError(f"The {rule} rule gives no answer: {answer.reason}. {remedy}")
        return answer

    def choose(
        self, request: Dimension, ceiling: UpperBound, flag: str = "--k", on_excess: OnExcess = "refuse"
    ) -> Choice:
        if isinstance(request, int):
            if request > ceiling.most and on_excess == "refuse":
                raise TooManyDimensions(
                    f"{flag} {request} is too large: {ceiling.reason}. The maximum is {ceiling.most}."
                )
            answer = RuleResult("fixed", request, "as asked")
        elif isinstance(request, float):
            answer = holding_share(self.evidence, request)
        elif request == "all":
            answer = RuleResult("all", ceiling.most, f"all there are, as {ceiling.reason}")
        else:
            answer = self.insist(request, f"Give {flag} another rule, or a count.")
        warnings = list(answer.warnings)
        if not answer.k:
            message = (
                f"The {answer.rule} rule found nothing to keep: {answer.reason}. One dimension was kept, which "
                f"may be noise; {flag} N keeps N."
            )
            warnings.append(AnalysisWarning("no-structure", message))
        answer = answer.at_most(self.evidence.options.max_k, "--max-k").at_most(ceiling.most, "the data")
        return Choice(answer.k or 1, answer, tuple(warnings))

    def scree(self, answer: RuleResult, noise_line: NoiseLine) -> ScreeLines:
        """Against the line that this answer's rule drew, or else the one that `auto` draws for components."""
        evidence = self.evidence
        lines = answer.scree
        is_cheap = evidence.covariance.size <= _FEW_VARIABLES or not evidence.standardize
        if lines is None and (noise_line == "always" or (noise_line == "if cheap" and is_cheap)):
            lines = self.ask("parallel" if evidence.standardize else "gavish-donoho").scree
        return lines or ScreeLines("parallel", evidence.spectrum.values, None)
