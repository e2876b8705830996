"""Exploratory factor analysis of a summary."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import UsageError
from dimred_cli.core.frozen import frozen
from dimred_cli.core.notices import Notice
from dimred_cli.core.results.table import padded
from dimred_cli.methods.aligning import Alignment, Reference
from dimred_cli.methods.choosing.answers import Ceiling, Choice, ScreeLines
from dimred_cli.methods.choosing.rulebook import Rulebook
from dimred_cli.methods.fa import checks
from dimred_cli.methods.fa.counting.evidence import FactorEvidence, reduced_eigenvalues
from dimred_cli.methods.fa.counting.rules import FACTOR_RULES
from dimred_cli.methods.fa.factors import Factors
from dimred_cli.methods.fa.keys import Key, apply_keys
from dimred_cli.methods.fa.scales import Scales
from dimred_cli.methods.fa.settings import FaSettings
from dimred_cli.methods.support import NO_SUPPORT, Support
from dimred_cli.models.model import FaModel, Preparation
from dimred_cli.stats.factor.extraction import METHODS, most_factors
from dimred_cli.summary.matrix import PublishedMatrix
from dimred_cli.summary.summary import Summary


@frozen
class FaFit:
    factors: Factors
    # The user's own if there are any, and otherwise the factors'.
    scales: Scales
    choice: Choice
    scree: ScreeLines
    # Of the correlations, one for each variable.
    eigenvalues: Array
    # Variables by factors: standardised values times these are the scores.
    score_weights: Array
    # The gaps in each variable. This and the model are None for a published matrix.
    missing: Array | None
    model: FaModel | None
    notices: tuple[Notice, ...]

    @property
    def alignment(self) -> Alignment | None:
        return self.factors.alignment

    @property
    def has_own_scales(self) -> bool:
        return (
            not np.array_equal(self.scales.keys, self.factors.scales.keys)
            or self.scales.names != self.factors.scales.names
        )

    @property
    def determinacy_of_scales(self) -> Array:
        """A scale that is named after no factor has none."""
        by_name = dict(zip(self.factors.names, self.factors.determinacy))
        return np.array([by_name.get(name, np.nan) for name in self.scales.names])

    @property
    def reduced_eigenvalues(self) -> Array:
        if self.factors.is_singular:
            return np.full(len(self.eigenvalues), np.nan)
        return reduced_eigenvalues(self.factors.correlation)


def fit_fa(
    summary: Summary | PublishedMatrix,
    settings: FaSettings,
    support: Support = NO_SUPPORT,
    keys: Sequence[Key] = (),
    reference: Reference | None = None,
    restarts: bool = True,
) -> FaFit:
    """Chooses k, then extracts and rotates the factors of R = ΛΦΛ' + Ψ."""
    matrix = summary.matrix(settings.standardize)
    covariance = matrix.covariance
    standardize = matrix.standardize or ignores_units(settings)
    evidence = FactorEvidence(matrix, standardize, settings, support.engine, summary)
    can_resample = isinstance(summary, Summary) and not summary.recipe.missing.refusal("bootstrap")
    matrix_notices = checks.check_matrix(matrix, evidence, settings, can_resample)
    rulebook = Rulebook(evidence, FACTOR_RULES, support.answers)
    flag = "--k"
    if reference and settings.rotation == "target" and settings.k == "auto":
        settings = replace(settings, k=len(reference.names))
        flag = "The target's k of"
    choice = rulebook.choose(settings.k, _ceiling(evidence, settings), flag)
    if conflict := next(settings.conflicts_with(choice.k), None):
        raise UsageError(conflict)
    factors = Factors.of(matrix, choice.k, settings, evidence.is_singular, restarts, reference)
    factors, scales = apply_keys(factors, keys) if keys else (factors, factors.scales)
    missing = None
    model = None
    if isinstance(summary, Summary):
        missing = summary.census.missing
        model = FaModel(
            variables=summary.variables,
            center=covariance.means,
            scale=covariance.deviations,
            weights=factors.score_weights,
            shares=factors.shares,
            preparation=Preparation.of(summary, covariance.means),
            loadings=factors.pattern,
            names=tuple(factors.names),
            scale_keys=scales.for_model(settings, summary.census),
        )
    return FaFit(
        factors=factors,
        scales=scales,
        choice=choice,
        scree=rulebook.scree(choice.answer, support.needs_noise_line),
        eigenvalues=padded(evidence.unit_spectrum.values, covariance.size, 0),
        score_weights=factors.score_weights,
        missing=missing,
        model=model,
        notices=(*matrix.notices, *matrix_notices, *choice.notices, *checks.solution_notices(factors)),
    )


def ignores_units(settings: FaSettings) -> bool:
    """Whether the solution, and so the choice of k, is that of the correlations."""
    return settings.standardize or METHODS[settings.method].scale_free


def _ceiling(evidence: FactorEvidence, settings: FaSettings) -> Ceiling:
    p = evidence.covariance.size
    rank = evidence.unit_spectrum.rank
    if METHODS[settings.method].common_factors and most_factors(p) <= rank:
        return Ceiling(most_factors(p), f"more factors would leave {p} variables negative degrees of freedom")
    return Ceiling(rank, f"the data has rank {rank}")
