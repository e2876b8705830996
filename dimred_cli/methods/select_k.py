"""select-k: running every rule for the number of components or factors on one matrix."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.figures import Scree
from dimred_cli.core.options import Options
from dimred_cli.core.table import padded
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.methods.component_rules import COMPONENT_RULES
from dimred_cli.methods.factor_rules import FACTOR_RULES, FactorRuleInputs, split_half_stability
from dimred_cli.methods.rules import SERIAL, NoiseLine, RuleResult, RuleRunner, unit_warnings
from dimred_cli.runtime.executor import Executor
from dimred_cli.stats.eigen import Spectrum
from dimred_cli.summary.dataset import Dataset
from dimred_cli.summary.matrix import Matrix


@dataclass(frozen=True)
class SelectKFit:
    """The results of the rules for k on one matrix, and the k that is recommended."""

    options: Options
    matrix: Matrix
    spectrum: Spectrum
    # The recommended k, which may be 0, and the result of the rule that it follows.
    k: int
    chosen: RuleResult
    # The results of the rules that are reported, by name.
    answers: Mapping[str, RuleResult]
    # The same, with any rule that was run only for the scree plot.
    consulted: Mapping[str, RuleResult]
    # The columns of the `curves` table. Each has a value, or NaN, for k = 1, 2...
    curves: Mapping[str, Array]
    scree: Scree
    warnings: tuple[AnalysisWarning, ...]


def fit_select_k(
    matrix: Matrix,
    options: Options,
    data: Dataset | None = None,
    executor: Executor = SERIAL,
    noise_line: NoiseLine = "if cheap",
) -> SelectKFit:
    """Return the result of every rule for k, or of the one that --rule names. A published matrix has no `data`.

    The recommended k is that of --rule, or else of `target` if there is a target, or else of `auto`. Raise DataError if
    that rule gives no answer.
    """
    inputs = FactorRuleInputs(matrix, matrix.standardize, options, executor, data)
    runner = RuleRunner(inputs, FACTOR_RULES if options.counts_factors else COMPONENT_RULES)
    has_target = bool(options.target)
    chosen = runner.run_or_raise(options.rule or ("target" if has_target else "auto"), "Choose another with --rule.")
    assert chosen.k is not None
    rules = [options.rule] if options.rule else [rule for rule in runner.rules if rule != "target" or has_target]
    results = {rule: runner.run(rule) for rule in rules}

    curves = {"eigenvalue": inputs.spectrum.values}
    for result in results.values():
        curves |= result.curves
    if options.counts_factors and not options.rule:
        with suppress(Unavailable):
            curves["stability"] = split_half_stability(inputs)
    length = min(inputs.spectrum.rank, options.max_k or inputs.spectrum.rank)
    scree = runner.scree(chosen.k, noise_line if options.rule else "always")
    scale_warnings = () if matrix.standardize else unit_warnings(matrix.variables, matrix.covariance)
    return SelectKFit(
        options=options,
        matrix=matrix,
        spectrum=inputs.spectrum,
        k=chosen.k,
        chosen=chosen,
        answers=results,
        consulted=dict(runner.results),
        curves={name: padded(values, length) for name, values in curves.items()},
        scree=scree,
        warnings=(*matrix.warnings, *scale_warnings, *chosen.warnings),
    )
