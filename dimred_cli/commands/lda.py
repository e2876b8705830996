"""dimred lda"""

from collections.abc import Callable
from functools import partial

import numpy as np

from dimred_cli.commands.inputs import Run, read_input
from dimred_cli.commands.naming import with_oriented_variables
from dimred_cli.commands.reference import read_reference
from dimred_cli.commands.scoring import complete_result, score_fitted_rows
from dimred_cli.core.result import Result
from dimred_cli.methods.lda import LdaFit, fit_lda
from dimred_cli.methods.lda_validation import fold_warnings, held_out_classifier
from dimred_cli.model.evaluation import Classifier
from dimred_cli.readers.source import Source
from dimred_cli.report.labels import display_names
from dimred_cli.report.lda import CLASS_COVARIANCE_TABLES, report_lda
from dimred_cli.report.lda_text import describes_classes, splitting_in_words
from dimred_cli.report.sections import alignment_warnings, check_confusion_size
from dimred_cli.runtime.process import require_memory
from dimred_cli.stats.discriminant_tests import ClassScatters, has_rows_for_box
from dimred_cli.stats.rows import Rows
from dimred_cli.summary.dataset import Dataset
from dimred_cli.summary.passes import chain, collect_after_run
from dimred_cli.summary.roles import column_named
from dimred_cli.summary.schema import Schema

_LABEL = "Measuring each class"


def run(run: Run) -> Result:
    """Find the discriminant axes, classify the rows if that is requested, and report."""
    options = run.options
    reference = read_reference(options)
    _, data, description = read_input(run)
    assert data and data.moments
    check_confusion_size(len(data.moments.labels), run.requested)

    options = with_oriented_variables(options, run.metadata, data.matrix.variables)
    fit = fit_lda(data, options, run.executor, reference)
    run.warnings.add([*fit.warnings, *alignment_warnings(fit.alignment, fit.model.axis_names)])
    run.warnings.check_strict()
    has_paper = run.requested.paper and run.source is not None and describes_classes(fit)
    scatters = None
    if has_paper or not run.requested.tables.isdisjoint(CLASS_COVARIANCE_TABLES):
        for_box = has_paper or "box-m" in run.requested.tables
        scatters = data.rows.collect(_class_statistics_function(fit, data.weight_scale, for_box), _LABEL)

    model = fit.model_for_fitted_rows
    classifier = splitting = None
    if options.cv:
        held_out, grouped_by = held_out_classifier(data, fit, run.executor)
        classifier = Classifier(model, held_out)
        splitting = splitting_in_words(options.fold_count, grouped_by)
    elif run.requested.accuracy or {"confusion", "predictions"} & run.requested.tables:
        classifier = Classifier(model)
    scored = score_fitted_rows(run, data, model, classifier)
    run.warnings.add(fold_warnings(fit, scored.statistics.classified if scored.statistics else None))

    names = display_names(model.class_keys, model.classes, column_named(data.schema, data.schema.target).value_labels)
    spreads = _class_scatters(run, data, fit, scatters)
    result = report_lda(
        fit,
        description,
        splitting,
        scored.statistics,
        spreads,
        scatters if has_paper else None,
        names,
        run.requested.paper,
    )
    return complete_result(result, run, data, fit.model, scored)


def _class_scatters(
    run: Run, data: Dataset, fit: LdaFit, measured: ClassScatters | None
) -> dict[str, Callable[[], ClassScatters]]:
    """Return, for each table that needs the classes' scatter matrices, a function that returns them.

    They are those already `measured`. Otherwise the Python API reads the rows again when the table is first used.
    """
    if measured:
        return dict.fromkeys(run.requested.tables.intersection(CLASS_COVARIANCE_TABLES), lambda: measured)
    if not run.source or not run.requested.lazy_tables:
        return {}
    return {
        name: partial(_measure_later, run.source, data.schema, fit, data.weight_scale, name)
        for name in CLASS_COVARIANCE_TABLES
    }


def _class_statistics_function(fit: LdaFit, weight_scale: float, for_box: bool) -> Callable[[Rows], ClassScatters]:
    """Return the function that measures each class in a batch: its variances, and for Box's test its covariances."""
    moments = fit.selection.moments
    tested = fit.selection.chosen if for_box and has_rows_for_box(fit.moments) else np.empty(0, dtype=int)
    require_memory(
        3 * len(moments.labels) * len(tested) ** 2, "The box-m table", "Choose fewer variables with --columns."
    )
    measure = partial(ClassScatters.of, dict(zip(moments.labels, moments.means)), tested, weight_scale)
    preprocessor = fit.model_for_fitted_rows.preprocessor
    return partial(preprocessor.sum_over_slices, chain(preprocessor.transform, Rows.labelled, measure))


def _measure_later(source: Source, schema: Schema, fit: LdaFit, weight_scale: float, table: str) -> ClassScatters:
    """Return each class's scatter for one table that Python asks for after the run."""
    return collect_after_run(
        source, schema, fit.options, _class_statistics_function(fit, weight_scale, table == "box-m"), _LABEL
    )
