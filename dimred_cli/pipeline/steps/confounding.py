"""The check that --covariates do not remove the --target along with themselves."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from dimred_cli.core.errors import DataError
from dimred_cli.core.options import FitOptions
from dimred_cli.core.text import listing, quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.pipeline.job import Job
from dimred_cli.rows.intake import Intake
from dimred_cli.rows.labels import LabelColumn
from dimred_cli.rows.passes import StreamedRows
from dimred_cli.stats.regression import JointMoments, regressed
from dimred_cli.stats.rows import Rows
from dimred_cli.summary.reading.summarising import Reading

_LARGEST_SHARE = 0.5
# A target with more classes than this in one block names the rows, and is no outcome.
_MAX_CLASSES = 200


def confounding_warnings(job: Job[FitOptions], reading: Reading) -> Iterator[AnalysisWarning]:
    """Yield a warning if the covariates explain over half of the target. It takes a pass over those columns alone."""
    intake = reading.summary.recipe.intake
    target = reading.roles.target
    if not (intake.covariates and target) or target.name in intake.covariates.names or job.plan.needs.no_rows:
        return

    own = Intake(variables=(), covariates=intake.covariates, weights=intake.weights)
    if target.kind == "number" and target.name not in reading.roles.categorical and not job.plan.needs.classifies:
        own = replace(own, variables=(target.name,))
    else:
        own = replace(own, classes=LabelColumn.of(target, job.source.metadata.style))
    try:
        joint = StreamedRows(job.source, own, job.executor).collect(
            partial(_with_target, target.name), "Checking covariates"
        )
    except DataError:
        # The fit does not read its target, so a cell that cannot be read there must not stop it.
        return

    share = _explained_share(joint, target.name)
    if share > _LARGEST_SHARE:
        yield AnalysisWarning(
            "confounded",
            f"The covariates ({listing(intake.covariates.names)}) explain {share:.0%} of {quoted(target.name)}, so "
            "removing them removes most of its effect too. These rows cannot tell the two apart: compare the result "
            "with a fit without --covariates.",
        )


def _with_target(name: str, rows: Rows) -> JointMoments:
    """Return the moments of the covariates, with the target as one more term or as a term for each class."""
    assert rows.design is not None
    if len(rows.labels) > _MAX_CLASSES:
        raise DataError("The target has too many classes.")
    columns = rows.values if rows.classes is None else rows.classes[:, None] == np.arange(len(rows.labels))
    terms = [(name, "")] if rows.classes is None else [(name, label) for label in rows.labels]
    design = np.hstack([rows.design, columns])
    known = rows.has_target & ~np.isnan(design).any(axis=1) & (rows.strata is None or rows.strata >= 0)
    rows = replace(rows, values=rows.values[:, :0], design=design, terms=[*rows.terms, *terms])
    return JointMoments.of(rows.where(known).weighted())


def _explained_share(joint: JointMoments, name: str) -> float:
    """Return the share of the variance of the target's terms that the other terms and the strata explain."""
    of_target = [at for at, (column, _) in enumerate(joint.terms) if column == name]
    others = [at for at, (column, _) in enumerate(joint.terms) if column != name]
    if not of_target or not joint.moments.rows:
        return 0
    moments = joint.moments.subset(np.array(of_target + others))
    _, residuals = regressed(replace(joint, terms=tuple(joint.terms[at] for at in others), moments=moments))
    total = moments.total.diagonal[: len(of_target)].sum()
    return float(1 - residuals.within.diagonal.sum() / total) if total else 0
