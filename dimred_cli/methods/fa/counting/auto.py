"""`auto` for factors, with the broader and narrower solutions that the data also supports."""

from contextlib import suppress
from dataclasses import replace

from dimred_cli.core.errors import Unavailable
from dimred_cli.methods.choosing import spectrum_rules
from dimred_cli.methods.choosing.answers import Alternative, Answer
from dimred_cli.methods.choosing.levels import at_steepest_fall, broader, fall_in_words
from dimred_cli.methods.fa.counting.evidence import FactorEvidence
from dimred_cli.methods.fa.counting.noise_rules import parallel_smc
from dimred_cli.stats.factor.counting.count import STANDARDS, Count, major_factors
from dimred_cli.stats.factor.extraction import most_factors
from dimred_cli.stats.spectrum.rules import falls


def auto_factors(evidence: FactorEvidence) -> Answer:
    covariance = evidence.covariance
    eigenvalues = evidence.unit_spectrum.values
    reduced = evidence.reduced_eigenvalues
    components = spectrum_rules.parallel_on_correlations(evidence)
    has_enough_rows = not evidence.is_singular and covariance.n > covariance.size + 1
    start = parallel_smc(evidence) if has_enough_rows else components
    most = min(evidence.settings.max_k or len(eigenvalues), len(eigenvalues), max(1, most_factors(covariance.size)))
    candidates = min(start.k or 0, most)
    if not candidates:
        return replace(start, rule="auto")
    count = major_factors(eigenvalues, reduced, candidates, components.k or 0)
    reason = start.reason
    if candidates != start.k:
        reason += f", no more than {most} can be kept"
    if count.k < candidates and has_enough_rows and evidence.confirms(candidates):
        count = Count(candidates)
        reason += ", and the chi-square test does not reject that many factors"
    elif count.k < candidates:
        reason += f", and {_standard_met(count)}"
    doubt = None
    if falls(eigenvalues)[count.k - 1] < STANDARDS.steep_fall:
        doubt = fall_in_words(eigenvalues, count.k).replace(" is ", " is only ")
    alternatives = _alternatives(evidence, count.k, candidates, most)
    return replace(start, rule="auto", k=count.k, reason=reason, alternatives=alternatives, doubt=doubt)


def _standard_met(count: Count) -> str:
    if count.is_large or count.is_steep:
        return f"those after number {count.k} are small or not set apart"
    return "none after the first is both large and set apart"


def _alternatives(evidence: FactorEvidence, k: int, candidates: int, most: int) -> tuple[Alternative, ...]:
    """MAP is the named rule that is most often right on real instruments, so it comes first on its side of k."""
    eigenvalues = evidence.unit_spectrum.values
    by_map = []
    with suppress(Unavailable):
        answer = spectrum_rules.minimum_average_partial(evidence)
        if answer.k and answer.k <= most:
            by_map.append(Alternative(answer.k, answer.reason))
    return (*by_map, *broader(eigenvalues, k), *at_steepest_fall(eigenvalues, k + 1, candidates))
