"""Every rule's answer for one summary."""

from collections.abc import Mapping
from contextlib import suppress

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.frozen import frozen
from dimred_cli.core.notices import Notice
from dimred_cli.core.results.table import padded
from dimred_cli.methods.choosing.answers import Answer, ScreeLines
from dimred_cli.methods.choosing.rulebook import COMPONENT_RULES, Rulebook
from dimred_cli.methods.fa.counting.evidence import FactorEvidence
from dimred_cli.methods.fa.counting.heldout import stability
from dimred_cli.methods.fa.counting.rules import FACTOR_RULES
from dimred_cli.methods.select_k.settings import SelectKSettings
from dimred_cli.methods.support import NO_SUPPORT, Support
from dimred_cli.methods.units import unit_notices
from dimred_cli.stats.spectrum.decomposition import Spectrum
from dimred_cli.summary.matrix import Matrix, PublishedMatrix
from dimred_cli.summary.summary import Summary


@frozen
class SelectKFit:
    settings: SelectKSettings
    matrix: Matrix
    spectrum: Spectrum
    # The recommended k, and the answer that it follows.
    k: int
    chosen: Answer
    # Of the rules that were asked for, and of any that only the scree plot needed.
    answers: Mapping[str, Answer]
    consulted: Mapping[str, Answer]
    # Each has a value, or NaN, for k = 1, 2...
    curves: Mapping[str, Array]
    scree: ScreeLines
    notices: tuple[Notice, ...]


def fit_select_k(
    summary: Summary | PublishedMatrix, settings: SelectKSettings, support: Support = NO_SUPPORT
) -> SelectKFit:
    matrix = summary.matrix(settings.uses_correlations)
    evidence = FactorEvidence(matrix, matrix.standardize, settings, support.engine, summary)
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
    units = () if matrix.standardize else unit_notices(matrix.variables, matrix.covariance)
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
        notices=(*matrix.notices, *units, *chosen.notices),
    )
