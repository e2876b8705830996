"""dimred select-k"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from dimred_cli.core.options import SelectKSettings
from dimred_cli.core.outputs import SCREENING, Catalogue
from dimred_cli.pipeline.command import Command, Needs
from dimred_cli.pipeline.commands.shared import MatrixOptions, matrix_needs

if TYPE_CHECKING:
    from dimred_cli.model.model import Model
    from dimred_cli.pipeline.job import Job, Outcome


@dataclass(frozen=True, kw_only=True)
class SelectKOptions(SelectKSettings, MatrixOptions):
    pass


def _needs(options: SelectKOptions, model: "Model | None") -> Needs:
    needs = replace(matrix_needs(options), counts_factors=options.counts_factors)
    if options.rule:
        return replace(needs, rules=[options.rule], one_answer=True)
    return replace(needs, rules=["target"] if options.target else [], optional_rules=["cv"])


def _run(job: "Job[SelectKOptions]") -> "Outcome":
    from dimred_cli.methods.select_k import fit_select_k
    from dimred_cli.pipeline.job import Outcome
    from dimred_cli.pipeline.steps.screen import screen
    from dimred_cli.pipeline.steps.summarise import summarise_for_matrix
    from dimred_cli.report.select_k import present_select_k

    data = summarise_for_matrix(job, job.options.uses_correlations)
    fit = fit_select_k(data.summary, job.options, data.support)
    job.warn(fit.warnings)
    return Outcome(present_select_k(fit, data.description), screening=screen(job, data.reading))


SELECT_K = Command(
    name="select-k",
    purpose="How many components or factors to keep: every rule, side by side.",
    examples=(
        "dimred select-k wine.csv --standardize",
        "dimred select-k bfi.csv --columns A1:O5 --for fa",
        "K=$(dimred select-k wine.csv --standardize --rule parallel)",
    ),
    common={
        "for_": "Count components (pca, the default) or factors (fa).",
        "standardize": "Give each variable variance 1. Use it if units differ.",
        "rule": "Print only this rule's k: auto, parallel, map...",
        "columns": "The variables, as a,b or first:last. Unset, all numbers.",
        "exclude": "Columns that are not variables, such as codes.",
        "target": "Also find the k that best predicts this column.",
        "missing": "Gaps: drop, mean, pairwise, em or error.",
        "plot": "A figure: scree=s.png or curves=c.png.",
        "html": "The report and figures as one page.",
    },
    options=SelectKOptions,
    catalogue=Catalogue(
        small=("rules", "variance", "curves", "levels"), named=SCREENING, figures=("scree", "curves"), saved_as=None
    ),
    needs=_needs,
    run=_run,
)
