"""dimred lda"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from dimred_cli.core.flags import METHOD, Flag
from dimred_cli.core.options import LdaSettings, cv_advice
from dimred_cli.core.outputs import SCREENING, Catalogue
from dimred_cli.pipeline.command import Command, Needs
from dimred_cli.pipeline.commands.aligning import AligningOptions
from dimred_cli.pipeline.commands.shared import FOLDS, GROUP_HELP, WordingOptions, fold_conflicts, fold_count

if TYPE_CHECKING:
    from dimred_cli.model.model import Model
    from dimred_cli.pipeline.job import Job, Outcome


@dataclass(frozen=True, kw_only=True)
class LdaOptions(LdaSettings, AligningOptions, WordingOptions):
    cv: Annotated[int | str | None, Flag(METHOD, "Cross-validate: a number of folds, or loo.", "FOLDS", FOLDS)] = None
    cv_group: Annotated[str | None, Flag(METHOD, GROUP_HELP, "COLUMN")] = None

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        yield from fold_conflicts(self, self.cv)
        if not self.target:
            yield "lda needs --target COLUMN, the column that holds the classes."
        if self.cv_group and not self.cv:
            yield f"--cv-group needs --cv, such as {cv_advice(self.missing)}."


def _needs(options: LdaOptions, model: "Model | None") -> Needs:
    no_cv = f"it needs --cv, such as {cv_advice(options.missing)}"
    return Needs(
        excluded=options.exclude,
        by_class=True,
        top_in_fit=options.top,
        validates=bool(options.cv),
        fold_count=fold_count(options.cv),
        group=options.cv_group,
        no_table={} if options.cv else dict.fromkeys(("cv-confusion", "cv-predictions"), no_cv),
        unasked=({} if options.stepwise else {"steps": "it needs --stepwise"}) | options.unasked_congruence,
    )


def _run(job: "Job[LdaOptions]") -> "Outcome":
    from dimred_cli.methods.lda import fit_lda
    from dimred_cli.methods.rules import Support
    from dimred_cli.model.evaluation import Classifier
    from dimred_cli.pipeline.job import Outcome
    from dimred_cli.pipeline.steps.reference import reference_for
    from dimred_cli.pipeline.steps.score import score_fitted_rows
    from dimred_cli.pipeline.steps.screen import screen
    from dimred_cli.pipeline.steps.spreads import class_spreads
    from dimred_cli.pipeline.steps.summarise import describe, summarise_rows
    from dimred_cli.pipeline.steps.validate import held_out_fits
    from dimred_cli.report.labels import shown_names
    from dimred_cli.report.lda import present_lda
    from dimred_cli.report.sections import alignment_warnings, check_confusion_size

    reference = reference_for(job.options, "lda")
    reading = summarise_rows(job)
    check_confusion_size(len(reading.summary.moments.labels), job.requested)
    fit = fit_lda(reading.summary, job.options, Support(job.executor), job.options.top, reference)
    job.warn([*fit.warnings, *alignment_warnings(fit.alignment, fit.model.axis_names)])
    job.check_strict()
    spreads = class_spreads(job, reading, fit)
    model = fit.model_for_fitted_rows
    classifier = None
    splitting = None
    if job.options.cv:
        held_out, splitting = held_out_fits(job, reading, fit)
        classifier = Classifier(model, held_out)
    elif job.requested.accuracy or {"confusion", "predictions"} & job.requested.tables:
        classifier = Classifier(model)
    scored = score_fitted_rows(job, reading, model, classifier)
    assert reading.roles.target
    names = shown_names(fit.model.class_keys, fit.model.classes, reading.roles.target.value_labels)
    result = present_lda(fit, describe(job, reading), splitting, scored.score_stats, spreads, names)
    return Outcome(result, fit.model, scored.rows, screen(job, reading))


LDA = Command(
    name="lda",
    purpose="Linear discriminant analysis: the directions that separate classes.",
    examples=(
        "dimred lda iris.csv --target species --cv loo",
        "dimred lda train.parquet --target label --cv 10 --save model.json",
        "dimred lda genes.tsv --transpose --labels y.csv --target type --pca 10",
    ),
    common={
        "target": "The classes. Required.",
        "cv": "Cross-validate: a number of folds, or loo.",
        "columns": "The variables, as a,b or first:last. Unset, all numbers.",
        "exclude": "Columns that are not variables, such as codes.",
        "priors": "proportional (default), equal, or a=0.2,b=0.8.",
        "shrinkage": "For many variables and few rows: 0 to 1, or auto.",
        "predictions": "Each row's class; - is standard output.",
        "table": "One table, such as coefficients or confusion.",
        "plot": "A figure, such as scores=s.png.",
        "out": "Everything, in a folder, a .xlsx or a .docx.",
        "save": "The model, for dimred apply.",
    },
    options=LdaOptions,
    catalogue=Catalogue(
        small=(
            *("variance", "coefficients", "standardized-coefficients", "loadings", "centroids", "univariate"),
            *("confusion", "cv-confusion", "steps", "congruence"),
        ),
        square=("within-scatter", "between-scatter"),
        named=(*SCREENING, "classification-functions", "class-statistics", "box-m", "associations"),
        from_rows=("confusion", "class-statistics", "box-m", "associations"),
        rows=("scores", "predictions", "cv-predictions"),
        figures=("scree", "scores", "biplot", "loadings", "associations"),
    ),
    needs=_needs,
    run=_run,
)
