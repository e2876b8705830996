"""dimred fa"""

from dimred_cli.commands.inputs import Run, read_input
from dimred_cli.commands.naming import keys_of_variables, read_keys, with_oriented_variables
from dimred_cli.commands.reference import read_reference
from dimred_cli.commands.scoring import complete_result, score_fitted_rows
from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_SHEET_SIDE
from dimred_cli.core.result import Result
from dimred_cli.methods.alignment import require_columns
from dimred_cli.methods.bootstrap import loading_intervals
from dimred_cli.methods.fa import fit_fa
from dimred_cli.methods.groups import compare_factors
from dimred_cli.report.fa import report_fa
from dimred_cli.report.groups import with_groups
from dimred_cli.report.sections import alignment_warnings
from dimred_cli.summary.roles import column_named


def run(run: Run) -> Result:
    """Extract and rotate the factors, score the rows, and report."""
    options = run.options
    stated_keys = read_keys(options, run.metadata)
    reference = read_reference(options)
    if reference and options.rotation == "target" and isinstance(options.k, int):
        require_columns(reference, options.k)

    matrix, data, description = read_input(run)
    p = len(matrix.variables)
    if p > MAX_SHEET_SIDE and run.requested.sheets & {"correlation-matrix", "residuals"}:
        raise DataError(
            f"A workbook takes the correlations of up to {MAX_SHEET_SIDE:,} variables, and there are {p:,}. "
            "Give --out a folder, or write one table as in --loadings loadings.xlsx."
        )
    keys = keys_of_variables(stated_keys, matrix.variables, data)
    options = with_oriented_variables(options, run.metadata, matrix.variables)
    fit = fit_fa(matrix, options, data, run.executor, run.noise_line, reference, keys)
    run.warnings.add([*fit.warnings, *alignment_warnings(fit.alignment, fit.factors.names)])

    groups = None
    if data and options.by:
        run.warnings.check_strict()
        groups = compare_factors(data, fit)
        run.warnings.add(groups.warnings())
    intervals = None
    if data and options.bootstrap:
        run.warnings.check_strict()
        intervals = loading_intervals(data, fit.factors, options.bootstrap, run.executor)
        run.warnings.add(intervals.warnings)

    scored = score_fitted_rows(run, data, fit.model)
    unanalysed = list(dict.fromkeys(key.variable for key in stated_keys if key.variable not in matrix.variables))
    result = report_fa(fit, description, intervals, scored.statistics, run.requested, unanalysed)
    if data and groups:
        result = with_groups(result, groups, column_named(data.schema, data.schema.by).value_labels)
    return complete_result(result, run, data, fit.model, scored)
