"""The check that --covariates do not remove the --target along with themselves."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from dimred_cli.core.errors import DataError
from dimred_cli.core.options import Options
from dimred_cli.core.text import listing, quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.readers.source import Source
from dimred_cli.runtime.executor import Executor
from dimred_cli.stats.joint_moments import JointMoments
from dimred_cli.stats.regression import fit_regression
from dimred_cli.stats.rows import Categorical, Rows
from dimred_cli.summary.passes import StreamedRows
from dimred_cli.summary.roles import target_is_numeric
from dimred_cli.summary.schema import Schema

_MAX_EXPLAINED_SHARE = 0.5
# A target with more classes than this in one batch is taken for an identifier, and not for an outcome.
_MAX_CLASSES = 200


def confounding_warnings(
    source: Source, schema: Schema, options: Options, executor: Executor
) -> Iterator[AnalysisWarning]:
    """Yield a warning if the covariates explain over half of the target's variance, which takes a pass to find."""
    target = schema.target
    if not schema.covariates or target is None or target in schema.regressors:
        return
    narrow = replace(schema.without_transform(), variables=(), reversals=(), answer_range=None, by=None, cv_group=None)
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
    share = _explained_share(joint, target, schema.covariates)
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
    if len(rows.labels) > _MAX_CLASSES:
        raise DataError("The target has too many classes.")
    if rows.classes is not None:
        rows = replace(rows, categories={**rows.categories, name: Categorical(rows.classes, rows.labels)})
    return JointMoments.of(rows.where(~rows.lack([*rows.covariates, *rows.categories])).without_target().complete())


def _explained_share(joint: JointMoments, target: str, covariates: Sequence[str]) -> float:
    """Return the share of the target's variance that the covariates explain. It is a variable, or a set of terms."""
    indicators = [term for term in joint.terms if term[0] == target]
    others = tuple(term for term in joint.terms if term[0] != target)
    joint = replace(joint.with_terms((*indicators, *others)), terms=others)
    if not joint.moments.rows:
        return 0
    residuals = fit_regression(joint, covariates).adjustment.residuals(joint)
    total, left = (own.moments.total.diagonal[: joint.p].sum() for own in (joint, residuals))
    return float(1 - left / total) if total else 0
