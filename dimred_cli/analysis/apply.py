"""New rows through a saved model."""

from dataclasses import replace

from dimred_cli.analysis.description import layout_notes
from dimred_cli.analysis.intake import Intake, LabelColumn
from dimred_cli.analysis.job import Job
from dimred_cli.analysis.lda_report import confusion_parts
from dimred_cli.analysis.models import LdaModel, Model, PcaModel
from dimred_cli.analysis.pca import add_outliers, counts_outliers
from dimred_cli.analysis.pictures import row_figures
from dimred_cli.analysis.roles import carried_columns
from dimred_cli.analysis.scoring import Scorer, identifier_of, score_rows, streamer, warn_if_approximate
from dimred_cli.analysis.screening import where_gaps_are
from dimred_cli.analysis.tallies import Tally
from dimred_cli.core.catalogue import ROW_FIGURES
from dimred_cli.core.errors import DataError
from dimred_cli.core.options import ApplyOptions
from dimred_cli.core.report import Section
from dimred_cli.core.result import Result
from dimred_cli.core.words import counted, named, quoted, suggestion
from dimred_cli.stats.spectrum.outliers import too_tight_for_new_rows


def run(job: Job[ApplyOptions], model: Model) -> Result:
    source = job.source
    if isinstance(model, PcaModel) and job.options.alpha:
        model = replace(model, alpha=job.options.alpha)
    scorer = _scorer(job, model)
    warn_if_approximate(job, model)
    if isinstance(model, PcaModel) and counts_outliers(job):
        _check_limits(job, model)
    job.check_strict()
    tally = score_rows(job, scorer, job.sinks)
    _check_gaps(job, scorer, tally)
    description = (
        f"Read {counted(tally.rows, 'row')} from {source.name} and scored {tally.scored:,}, on "
        f"{counted(model.k, 'axis', 'axes')} of {counted(len(model.variables), 'variable')}."
    )
    counts = {"n": tally.scored, "n_dropped": tally.rows - tally.scored}
    result = Result(
        summary={**counts, "p": len(model.variables), "k": model.k, "k_rule": "model"},
        tables={},
        report=[Section(f"A saved {model.kind} model, applied", [description, *layout_notes(source)])],
        figures=row_figures(model, tally, None),
        methods=f"{counted(tally.scored, 'observation')} were scored with a saved {model.kind} model.",
        stream=streamer(job, scorer),
    )
    if isinstance(model, PcaModel):
        add_outliers(result, job, model, tally)
    if isinstance(model, LdaModel) and scorer.classify:
        _add_accuracy(result, job, model, tally)
    return result


def _scorer(job: Job[ApplyOptions], model: Model) -> Scorer:
    source, options = job.source, job.options
    columns, variables = {column.name: column for column in source.columns}, set(model.variables)
    if absent := [name for name in model.variables if name not in columns]:
        spare = [name for name in columns if name not in variables]
        hint = suggestion(absent[0], spare) * (len(spare) < 50) or " Columns are matched by name."
        hint += " If the variables are in its rows, add --transpose." * (
            len(spare) == len(columns) and not options.transpose
        )
        raise DataError(f"{source.name} lacks {named(absent)}, which the model needs.{hint}")
    source.require_decimal(model.decimal, "the data that the model was fitted to")
    target = columns.get(model.target) if model.target is not None else None
    classify, sample = (bool(target) and isinstance(model, LdaModel), bool(job.wanted.all_figures & ROW_FIGURES))
    if "confusion" in job.wanted.tables and not classify:
        raise DataError(
            f"The confusion table needs the column {quoted(model.target or '')}, which {source.name} lacks."
        )
    classes = None
    if target and (classify or sample):
        numeric = model.numeric_classes if isinstance(model, LdaModel) else target.kind == "number"
        classes = LabelColumn(target.name, source.style if numeric else None)
    # With one pass only, a column that starts empty may yet hold text.
    extra = [
        name
        for name, column in columns.items()
        if column is target or (column.kind == "unknown" and name not in variables)
    ]
    return Scorer(
        model,
        Intake(model.variables, model.transform, classes),
        carried_columns(source.columns, variables, extra, options),
        options.missing or model.missing,
        options.seed,
        identifier_of(source),
        classify=classify,
        count_outliers=counts_outliers(job),
        sample=sample,
    )


def _check_limits(job: Job[ApplyOptions], model: PcaModel) -> None:
    if too_tight_for_new_rows(model.n, model.k, model.eigenvalues[model.k :], model.alpha):
        job.warn(
            "few-rows",
            f"The model has {counted(model.k, 'component')} from only {model.n:,.0f} rows, so new rows fit it worse "
            "than its own did, and many clean ones may pass the limit of Q. Fit it on more rows, or with a lower --k.",
        )


def _check_gaps(job: Job[ApplyOptions], scorer: Scorer, tally: Tally) -> None:
    where = where_gaps_are(scorer.model.variables, tally.missing)
    if not tally.scored:
        raise DataError(
            f"No row of {job.source.name} can be scored: each has a gap, in {where}. Fill them in, or use "
            "--missing mean."
        )
    if tally.scored < tally.rows and not scorer.missing:
        job.warn(
            "missing-rows",
            f"{counted(tally.rows - tally.scored, 'incomplete row')} of {tally.rows:,} got no result; the "
            f"gaps are in {where}. Accept that with --missing drop, or score them with --missing mean.",
        )


def _add_accuracy(result: Result, job: Job[ApplyOptions], model: LdaModel, tally: Tally) -> None:
    if tally.strangers:
        job.warn(
            "unknown-class",
            f"The model never saw the class {named(tally.strangers)}. Those rows are predicted, but are not "
            "in the accuracy or the confusion table.",
        )
    result.summary["accuracy"] = tally.confusion.accuracy
    result.tables["confusion"] = lambda: tally.confusion.table(model.classes)
    if labelled := tally.confusion.cells.total():
        accuracy = f"Right for {tally.confusion.accuracy:.1%} of the {counted(labelled, 'row')} whose class is known."
        parts = confusion_parts(result.table("confusion"), "confusion", "Those rows")
        result.report.append(Section("Classification", [accuracy, *parts]))
