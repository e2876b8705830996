"""Every rule's answer for one summary."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.options import SelectKSettings
from dimred_cli.core.table import padded
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.methods.component_rules import COMPONENT_RULES, Rulebook
from dimred_cli.methods.factor_rules import FACTOR_RULES, FactorEvidence, stability
from dimred_cli.methods.rules import NO_SUPPORT, RuleResult, ScreeLines, Support, unit_warnings
from dimred_cli.stats.eigen import Spectrum
from dimred_cli.summary.matrix import Matrix, PublishedMatrix
from dimred_cli.summary.summary import Summary


@dataclass(frozen=True)
class SelectKFit:
    settings: SelectKSettings
    matrix: Matrix
    spectrum: Spectrum
    # The recommended k, and the answer that it follows.
    k: int
    chosen: RuleResult
    # Of the rules that were asked for, and of any that only the scree plot needed.
    answers: Mapping[str, RuleResult]
    consulted: Mapping[str, RuleResult]
    # Each has a value, or NaN, for k = 1, 2...
    curves: Mapping[str, Array]
    scree: ScreeLines
    warnings: tuple[AnalysisWarning, ...]


def fit_select_k(
    summary: Summary | PublishedMatrix, settings: SelectKSettings, support: Support = NO_SUPPORT
) -> SelectKFit:
    matrix = summary.matrix(settings.uses_correlations)
    evidence = FactorEvidence(matrix, matrix.standardize, settings, support.executor, summary)
    rulebook = Rulebook(evidence, FACTOR_RULES if settings.counts_factors else COMPONENT_RULES, support.answers)
    has_target = isinstance(summary, Summary) and summary.recipe.target is not None
    chosen = rulebook.insist(settings.rule or ("target" if has_target else "auto"), "Choose another with --rule.")
    assert chosen.k is not None
    rules = [settings.rule] if settings.rule else [rule for rule in rulebook.rules if rule != "target" or has_target]
    answers = {rule: rulebook.ask(rule) for rule in rules}

    curves = {"eigenvalue": evidence.spectrum.values}
    for answer in answers.values():
        curves |= answer.curves
    if settings.counts_factors and not settings.rule:
        with suppress(Unavailable):
            curves["stability"] = stability(evidence)
    length = min(evidence.spectrum.rank, settings.max_k or evidence.spectrum.rank)
    scree = rulebook.scree(chosen, support.needs_noise_line or not settings.rule)
    units = () if matrix.standardize else unit_warnings(matrix.variables, matrix.covariance)
    return SelectKFit(
        settings=settings,
        matrix=matrix,
        spectrum=evidence.spectrum,
        k=chosen.k,
        chosen=chosen,
        answers=answers,
        consulted=dict(rulebook.answers),
        curves={name: padded(values, length) for name, values in curves.items()},
        scree=scree,
        warnings=(*matrix.warnings, *units, *chosen.warnings),
    )
