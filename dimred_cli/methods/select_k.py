"""Every rule's answer for one summary."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.options import Options
from dimred_cli.core.table import padded
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.methods.component_rules import COMPONENT_RULES, Rulebook
from dimred_cli.methods.factor_rules import FACTOR_RULES, FactorEvidence, stability
from dimred_cli.methods.rules import SERIAL, NoiseLine, RuleResult, ScreeLines, unit_warnings
from dimred_cli.runtime.executor import Executor
from dimred_cli.stats.eigen import Spectrum
from dimred_cli.summary.dataset import Dataset
from dimred_cli.summary.matrix import Matrix


@dataclass(frozen=True)
class SelectKFit:
    options: Options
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
    matrix: Matrix,
    options: Options,
    data: Dataset | None = None,
    executor: Executor = SERIAL,
    noise_line: NoiseLine = "if cheap",
) -> SelectKFit:
    """Return the result of every rule for k, or of the one that --rule names. A published matrix has no `data`."""
    evidence = FactorEvidence(matrix, matrix.standardize, options, executor, data)
    rulebook = Rulebook(evidence, FACTOR_RULES if options.counts_factors else COMPONENT_RULES)
    has_target = bool(options.target)
    chosen = rulebook.insist(options.rule or ("target" if has_target else "auto"), "Choose another with --rule.")
    assert chosen.k is not None
    rules = [options.rule] if options.rule else [rule for rule in rulebook.rules if rule != "target" or has_target]
    answers = {rule: rulebook.ask(rule) for rule in rules}

    curves = {"eigenvalue": evidence.spectrum.values}
    for answer in answers.values():
        curves |= answer.curves
    if options.counts_factors and not options.rule:
        with suppress(Unavailable):
            curves["stability"] = stability(evidence)
    length = min(evidence.spectrum.rank, options.max_k or evidence.spectrum.rank)
    scree = rulebook.scree(chosen, noise_line if options.rule else "always")
    units = () if matrix.standardize else unit_warnings(matrix.variables, matrix.covariance)
    return SelectKFit(
        options=options,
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
