"""Whether new rows suit a model."""

from collections.abc import Iterator

from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.notices import Notice
from dimred_cli.core.words import counted, named, suggestion
from dimred_cli.models.model import Model
from dimred_cli.models.pca import PcaModel
from dimred_cli.models.scoring.tally import Tally
from dimred_cli.rows.covariates import Covariates
from dimred_cli.sources.base import Outline
from dimred_cli.summary.census import where_gaps_are
from dimred_cli.summary.missing import POLICIES
from dimred_cli.summary.policy import MissingPolicy

# Among more columns than this, the nearest name is more likely chance than a slip.
_MOST_TO_SUGGEST_FROM = 50


def check_columns(model: Model, outline: Outline, transposed: bool) -> None:
    names = {column.name for column in outline.columns}
    covariates = model.preparation.covariates(outline.style) or Covariates()
    if absent := [name for name in (*model.columns, *covariates.names) if name not in names]:
        variables = set(model.columns)
        spare = [column.name for column in outline.columns if column.name not in variables]
        nearest = suggestion(absent[0], spare) if len(spare) < _MOST_TO_SUGGEST_FROM else ""
        hint = nearest or " Columns are matched by name."
        if variables.isdisjoint(absent):
            hint += " If its covariates are in another file, add --labels."
        if outline.array_width:
            hint += " Those of an array are V1, V2..., so fit the model to an array too."
        elif variables <= set(absent) and not transposed:
            hint += " If the variables are in its rows, add --transpose."
        raise DataError(f"{outline.name} lacks {named(absent)}, which the model needs.{hint}")
    outline.require_decimal(model.preparation.decimal, "the data that the model was fitted to")


def check_policy(model: Model, missing: MissingPolicy) -> None:
    if model.preparation.inputs and (refusal := missing.refusal("row steps")):
        raise UsageError(refusal)
    if not missing.infers_gaps or model.preparation.covariance is not None:
        return
    remedy = "Use --missing mean."
    if model.kind != "lda" and model.preparation.correlation == "pearson":
        remedy = f"Fit it again with {missing.flag} and --save it, or use --missing mean."
    raise UsageError(f"{missing.flag} needs the variables' covariances, which this model does not hold. {remedy}")


def limit_notices(model: PcaModel) -> Iterator[Notice]:
    if not model.lacks_limit_of_q:
        return
    remedy = "Fit it on more rows, or, if it came from summaries, on the data files themselves."
    if not POLICIES[model.preparation.missing].fits_whole_rows:
        remedy = "Fit it on more rows, or with --missing mean, whose limit allows for that."
    elif model.shared_limits:
        remedy = "Fit it again and --save it: this release's limit allows for that."
    yield Notice(
        "few-rows",
        f"The model has {counted(model.k, 'component')} from only {model.n:,.0f} rows, too few for its eigenvalues "
        f"to give a limit of Q, so rows were judged by T2 alone. {remedy}",
    )


def check_scored(model: Model, tally: Tally, missing: MissingPolicy, source_name: str) -> list[Notice]:
    """Raises if no row could be scored."""
    where = where_gaps_are(model.variables, tally.missing)
    way = "mean" if model.preparation.covariance is None else "em"
    if not tally.scored and missing.infers_gaps:
        raise DataError(f"No row of {source_name} can be scored: none has a value of any of the model's variables.")
    if not tally.scored:
        raise DataError(
            f"No row of {source_name} can be scored: each has a gap, in {where}. Fill them in, or use --missing {way}."
        )
    notices = []
    if tally.scored < tally.rows and missing.warns_of_gaps:
        message = (
            f"{counted(tally.rows - tally.scored, 'incomplete row')} of {tally.rows:,} got no result; the "
            f"gaps are in {where}. Accept that with --missing drop, or score them with --missing {way}."
        )
        notices.append(Notice("missing-rows", message))
    if tally.classified and tally.classified.strangers:
        message = (
            f"The model never saw the class {named(tally.classified.strangers)}. Those rows are predicted, but are "
            "not in the accuracy or the confusion table."
        )
        notices.append(Notice("unknown-class", message))
    return notices
