"""dimred select-k"""

from dimred_cli.commands.inputs import Run, read_input
from dimred_cli.commands.scoring import Scored, complete_result
from dimred_cli.core.result import Result
from dimred_cli.methods.select_k import fit_select_k
from dimred_cli.report.select_k import report_select_k


def run(run: Run) -> Result:
    """Ask the rules for the number of dimensions, and report them side by side."""
    matrix, data, description = read_input(run)
    fit = fit_select_k(matrix, run.options, data, run.executor, run.noise_line)
    run.warnings.add(fit.warnings)
    return complete_result(report_select_k(fit, description), run, data, None, Scored())
