"""The check that --covariates do not remove the --target along with themselves."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from dimred_cli.core.errors import DataError
from dimred_cli.core.options import Options
from dimred_cli.core.text import listing, quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.readers.source import Source
from dimred_cli.runtime.executor import Executor
from dimred_cli.stats.regression import JointMoments, fit_regression
from dimred_cli.stats.rows import Rows
from dimred_cli.summary.passes import StreamedRows
from dimred_cli.summary.roles import target_is_numeric
from dimred_cli.summary.schema import Schema, schema_options

_MAX_EXPLAINED_SHARE = 0.5
# A target with more classes than this in one batch names the rows, and is not an outcome.
_MAX_CLASSES = 200


def confounding_warnings(
    source: Source, schema: Schema, options: Options, executor: Executor
) -> Iterator[AnalysisWarning]:
    """Yield a warning if the covariates explain over half of a readable target's variance. It takes a pass."""
    target = schema.target
    if not schema.covariates or target is None or target in schema.covariates:
        return
    narrow = replace(
        schema, **schema_options(Options()), variables=(), inputs=(), answer_range=None, by=None, cv_group=None
    )
    if target_is_numeric(schema, replace(options, task=None)) and options.task != "classify":
        narrow = replace(narrow, variables=(target,), target_kind=None)
    else:
        narrow = replace(narrow, target_kind="classes")
    try:
        joint = StreamedRows(source, narrow, executor).collect(
            partial(_covariate_and_target_moments, target), "Checking covariates"
        )
    except DataError:
        # The fit does not read its target, so a cell that cannot be read there must not stop it.
        return
    share = _explained_share(joint, target)
    if share > _MAX_EXPLAINED_SHARE:
        yield AnalysisWarning(
            "confounded",
            f"The covariates ({listing(schema.covariates)}) explain {share:.0%} of {quoted(target)}, so removing "
            "them removes most of its effect too. These rows cannot tell the two apart: compare the result with a "
            "fit without --covariates.",
        )


def _covariate_and_target_moments(name: str, rows: Rows) -> JointMoments:
    """Return the moments of the covariates and of the target, which is called `name`, in the rows that have them all.

    A target of classes gives an indicator column for each class. Raise DataError if there are too many classes.
    """
    assert rows.design is not None
    if len(rows.labels) > _MAX_CLASSES:
        raise DataError("The target has too many classes.")
    columns = rows.values if rows.classes is None else rows.classes[:, None] == np.arange(len(rows.labels))
    terms = [(name, "")] if rows.classes is None else [(name, label) for label in rows.labels]
    design = np.hstack([rows.design, columns])
    is_known = rows.has_target & ~np.isnan(design).any(axis=1) & (rows.strata is None or rows.strata >= 0)
    rows = replace(rows, values=rows.values[:, :0], design=design, terms=[*rows.terms, *terms])
    return JointMoments.of(rows.where(is_known).with_positive_weight())


def _explained_share(joint: JointMoments, target: str) -> float:
    """Return the share of the variance of the target's terms that the other terms and the strata explain."""
    of_target = [at for at, (column, _) in enumerate(joint.terms) if column == target]
    others = [at for at, (column, _) in enumerate(joint.terms) if column != target]
    if not of_target or not joint.moments.rows:
        return 0
    moments = joint.moments.subset(np.array(of_target + others))
    joint = replace(joint, terms=tuple(joint.terms[at] for at in others), moments=moments)
    residuals = fit_regression(joint).adjustment.residual_moments(joint)
    total = moments.total.diagonal[: len(of_target)].sum()
    return float(1 - residuals.within.diagonal.sum() / total) if total else 0
