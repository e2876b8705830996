"""dimred pca"""

from functools import partial

from dimred_cli.commands.inputs import FitInput, Run, read_input
from dimred_cli.commands.naming import with_oriented_variables
from dimred_cli.commands.reference import read_reference
from dimred_cli.commands.scoring import complete_result, score_fitted_rows
from dimred_cli.core.result import Result
from dimred_cli.methods.pca import LeadingComponents, fit_pca, with_extra_axes
from dimred_cli.methods.pca_passes import find_leading_components, needs_measured_limits, with_measured_limits
from dimred_cli.report.pca import report_pca
from dimred_cli.report.rows import many_outliers_warnings
from dimred_cli.report.sections import alignment_warnings
from dimred_cli.stats.outliers import large_sample_rows
from dimred_cli.summary.memory import Truncation, has_room_for_scatter
from dimred_cli.summary.roles import column_named
from dimred_cli.summary.summary import Summary


def run(run: Run) -> Result:
    """Find the principal components, score the rows, and report."""
    options = run.options
    reference = read_reference(options)
    truncation = Truncation.of(options, run.requested)
    (matrix, data, description), leading = _read_input_and_leading_components(run, truncation)

    options = with_oriented_variables(options, run.metadata, matrix.variables)
    if data and options.robust:
        from dimred_cli.methods.robust_pca import fit_robust_pca

        run.warnings.check_strict()
        fit = fit_robust_pca(data, options, run.executor, run.noise_line, reference)
    else:
        fit = fit_pca(matrix, options, data, run.executor, run.noise_line, reference, leading)
    run.warnings.add([*fit.warnings, *alignment_warnings(fit.alignment, fit.names)])

    groups = None
    if data and options.by:
        from dimred_cli.methods.groups import compare_components

        run.warnings.check_strict()
        groups = compare_components(data, fit)
        run.warnings.add(groups.warnings())
    if data and _uses_outlier_limits(run) and needs_measured_limits(fit, data):
        run.warnings.check_strict()
        fit = with_measured_limits(fit, data)

    wider = with_extra_axes(fit, run.requested).model
    scored = score_fitted_rows(run, data, fit.model_for_fitted_rows, wider=wider)
    if fit.model and not options.robust:
        run.warnings.add(many_outliers_warnings(fit.model.alpha, scored.statistics))

    result = report_pca(fit, description, scored.statistics, run.requested)
    if data and groups:
        from dimred_cli.report.groups import with_groups

        result = with_groups(result, groups, column_named(data.schema, data.schema.by).value_labels)
    return complete_result(result, run, data, fit.model, scored)


def _read_input_and_leading_components(run: Run, truncation: Truncation) -> tuple[FitInput, LeadingComponents | None]:
    """Return the input, with its leading components if the first pass kept only the variances, or else with None.

    If they were found alone only for speed, and prove inexact, the input is read again for the whole matrix.
    """
    given = read_input(run, truncation, partial(_may_measure_limits, run))
    if not given.data or not given.data.summary.statistics.variances:
        return given, None
    assert truncation.k and given.data.moments
    run.warnings.check_strict()
    is_shortcut = truncation.changes_no_output and has_room_for_scatter(
        given.data.moments.rows, len(given.matrix.variables)
    )
    leading = find_leading_components(given.data, truncation.k, as_exact=is_shortcut)
    if not is_shortcut or (leading.solution.converged and leading.solution.spectrum.rank == truncation.k):
        return given, leading
    # The shortcut fell short of the exact result. The rows in memory make way for the whole matrix.
    del given
    return _read_input_and_leading_components(run, truncation._replace(changes_no_output=False))


def _uses_outlier_limits(run: Run) -> bool:
    """Return whether some output holds the limits for outliers, and there are rows to measure them on."""
    requested = run.requested
    saves_model = requested.model or requested.lists_skipped
    uses_limits = saves_model or requested.counts_outliers or "outliers" in requested.all_tables
    return uses_limits and run.source is not None and run.options.correlation == "pearson"


def _may_measure_limits(run: Run, so_far: Summary) -> bool:
    """Return whether the rows may yet prove so few that the limits for outliers take a pass of their own."""
    options = run.options
    if not _uses_outlier_limits(run) or options.missing in ("pairwise", "em"):
        return False
    enough = large_sample_rows(len(so_far.variables), options.k if isinstance(options.k, int) else None)
    # One more sampling weight can lower the effective n to any value.
    return bool(options.sampling_weights) or so_far.sample_size(options).n < enough
