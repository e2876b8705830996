"""The rules that count factors by holding eigenvalues against simulated ones."""

from dimred_cli.core.errors import Unavailable
from dimred_cli.core.words import counted
from dimred_cli.methods.choosing import spectrum_rules
from dimred_cli.methods.choosing.answers import Answer, ScreeLines
from dimred_cli.methods.fa.counting.evidence import FactorEvidence
from dimred_cli.stats.factor.counting.sufficiency import FEWEST_DRAWS, is_sufficient
from dimred_cli.stats.spectrum.rules import leading_run


def parallel_smc(evidence: FactorEvidence) -> Answer:
    if evidence.is_singular:
        raise Unavailable("the correlation matrix is singular, so it has no squared multiple correlations")
    values = evidence.reduced_eigenvalues
    noise = evidence.noise(standardize=True, reduced=True)
    # Far down both lines are negative, and a negative eigenvalue is no factor.
    k = leading_run(values, noise.line.clip(0))
    reason = spectrum_rules.above(k, spectrum_rules.noise_in_words(evidence, noise), "reduced eigenvalue")
    curves = {"reduced": values, "reduced_noise": noise.line}
    return Answer("parallel-smc", k, reason, curves, ScreeLines("reduced", values, noise.line))


def next_eigenvalue(evidence: FactorEvidence) -> Answer:
    """`nest`. It makes as many draws at each k as `parallel-smc` does."""
    most = evidence.most_tried
    values = evidence.unit_spectrum.values
    draws = evidence.noise(standardize=True, reduced=True).draws
    if draws < FEWEST_DRAWS:
        raise Unavailable(f"a test at 5% needs --draws {FEWEST_DRAWS} or more")
    covariance = evidence.covariance
    # Eigenvalue k + 1 of k factors and noise is at most the first of the noise alone, so those above that need no test.
    certain = leading_run(values, float(evidence.noise(standardize=True).line[0]))
    for k in range(certain, most + 1):
        if is_sufficient(evidence.ladder.fit(k), values[k], covariance, draws, evidence.settings.seed):
            reason = (
                f"eigenvalue {k + 1} is the first that the factors before it account for ({counted(draws, 'draw')})"
            )
            return Answer("nest", k, reason)
    return Answer("nest", most, f"no model of up to {counted(most, 'factor')} accounts for the next eigenvalue")
