"""Whether new rows suit a model."""

from collections.abc import Iterator

from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.text import counted, named, suggestion
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.model.model import Model, PcaModel
from dimred_cli.model.scoring import ScoreStatistics
from dimred_cli.readers.source import Metadata
from dimred_cli.rows.covariates import Covariates
from dimred_cli.summary.census import where_gaps_are
from dimred_cli.summary.missing import POLICIES
from dimred_cli.summary.policy import MissingPolicy

# Among more columns than this, the nearest name is more likely chance than a slip.
_MAX_TO_SUGGEST_FROM = 50


def check_columns(model: Model, metadata: Metadata, transposed: bool) -> None:
    names = {column.name for column in metadata.columns}
    covariates = model.preparation.covariates(metadata.style) or Covariates()
    if absent := [name for name in (*model.columns, *covariates.names) if name not in names]:
        variables = set(model.columns)
        spare = [column.name for column in metadata.columns if column.name not in variables]
        nearest = suggestion(absent[0], spare) if len(spare) < _MAX_TO_SUGGEST_FROM else ""
        hint = nearest or " Columns are matched by name."
        if variables.isdisjoint(absent):
            hint += " If its covariates are in another file, add --labels."
        if metadata.array_width:
            hint += " Those of an array are V1, V2..., so fit the model to an array too."
        elif variables <= set(absent) and not transposed:
            hint += " If the variables are in its rows, add --transpose."
        raise DataError(f"{metadata.name} lacks {named(absent)}, which the model needs.{hint}")
    metadata.require_decimal(model.preparation.decimal, "the data that the model was fitted to")


def check_policy(model: Model, missing: MissingPolicy) -> None:
    if model.preparation.inputs and (refusal := missing.refusal("row steps")):
        raise UsageError(refusal)
    if not missing.infers_gaps or model.preparation.covariance is not None:
        return
    remedy = "Use --missing mean."
    if model.kind != "lda" and model.preparation.correlation == "pearson":
        remedy = f"Fit it again with {missing.flag} and --save it, or use --missing mean."
    raise UsageError(f"{missing.flag} needs the variables' covariances, which this model does not hold. {remedy}")


def limit_warnings(model: PcaModel) -> Iterator[AnalysisWarning]:
    if not model.lacks_limit_of_q:
        return
    remedy = "Fit it on more rows, or, if it came from summaries, on the data files themselves."
    if not POLICIES[model.preparation.missing].fits_whole_rows:
        remedy = "Fit it on more rows, or with --missing mean, whose limit allows for that."
    elif model.shared_limits:
        remedy = "Fit it again and --save it: this release's limit allows for that."
    yield AnalysisWarning(
        "few-rows",
        f"The model has {counted(model.k, 'component')} from only {model.n:,.0f} rows, too few for its eigenvalues "
        f"to give a limit of Q, so rows were judged by T2 alone. {remedy}",
    )


def check_scored(
    model: Model, score_stats: ScoreStatistics, missing: MissingPolicy, source_name: str
) -> list[AnalysisWarning]:
    """Raises if no row could be scored."""
    where = where_gaps_are(model.variables, score_stats.missing)
    way = "mean" if model.preparation.covariance is None else "em"
    if not score_stats.scored and missing.infers_gaps:
        raise DataError(f"No row of {source_name} can be scored: none has a value of any of the model's variables.")
    if not score_stats.scored:
        raise DataError(
            f"No row of {source_name} can be scored: each has a gap, in {where}. Fill them in, or use --missing {way}."
        )
    warnings = []
    if score_stats.scored < score_stats.rows and missing.warns_of_gaps:
        message = (
            f"{counted(score_stats.rows - score_stats.scored, 'incomplete row')} of {score_stats.rows:,} got no result; the "
            f"gaps are in {where}. Accept that with --missing drop, or score them with --missing {way}."
        )
        warnings.append(AnalysisWarning("missing-rows", message))
    if score_stats.classified and score_stats.classified.strangers:
        message = (
            f"The model never saw the class {named(score_stats.classified.strangers)}. Those rows are predicted, but are "
            "not in the accuracy or the confusion table."
        )
        warnings.append(AnalysisWarning("unknown-class", message))
    return warnings
