"""`auto` for components."""

from dataclasses import replace

from dimred_cli.methods.choosing import spectrum_rules
from dimred_cli.methods.choosing.answers import Alternative, Answer
from dimred_cli.methods.choosing.evidence import Evidence
from dimred_cli.methods.choosing.levels import broader
from dimred_cli.stats.spectrum.rules import ends_in_a_cliff

# The share that is customarily kept of spectra and other curves.
_SHARE_OF_SMOOTH_DATA = 0.95


def auto_components(evidence: Evidence) -> Answer:
    answer = spectrum_rules.parallel(evidence) if evidence.standardize else _of_covariances(evidence)
    return replace(answer, alternatives=(*broader(evidence.spectrum.values, answer.k or 0), *answer.alternatives))


def _of_covariances(evidence: Evidence) -> Answer:
    """The threshold expects a floor of white noise. The eigenvalues of smooth data go on falling, and have none."""
    white = spectrum_rules.gavish_donoho(evidence)
    enough = spectrum_rules.holding_share(evidence, _SHARE_OF_SMOOTH_DATA)
    assert white.k is not None and enough.k is not None
    if white.k <= enough.k or ends_in_a_cliff(evidence.spectrum.values, white.k):
        return white
    reason = f"the eigenvalues reach no floor of noise, so these are {enough.reason}"
    return replace(white, rule="auto", k=enough.k, reason=reason, alternatives=(Alternative(white.k, white.reason),))
