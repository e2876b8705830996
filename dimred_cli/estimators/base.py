"""What the estimators share: parameters become a command's options, arrays a summary, and a fit attributes."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.options import FitOptions
from dimred_cli.core.outputs import RequestedOutputs
from dimred_cli.core.table import numbered
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.estimators.batch import TARGET, WEIGHTS, ArrayBatch, place_in_x, positions_of
from dimred_cli.estimators.signals import InvalidData, InvalidParameters, as_value_errors, warn_of
from dimred_cli.estimators.summarising import Seen, from_rows, from_sums
from dimred_cli.methods.rules import with_remedies
from dimred_cli.model.model import Model
from dimred_cli.pipeline.command import Command
from dimred_cli.pipeline.plan import Plan, make_plan
from dimred_cli.pipeline.steps.summarise import brief_of
from dimred_cli.rows.transforms import transformed
from dimred_cli.runtime.process import one_blas_thread
from dimred_cli.stats.rows import Rows
from dimred_cli.summary.brief import Brief
from dimred_cli.summary.missing import POLICIES
from dimred_cli.summary.reading.summarising import Reading
from dimred_cli.summary.sums import Sums

Options = TypeVar("Options", bound=FitOptions)
Fit = TypeVar("Fit")

# The options whose parameters are spelt otherwise.
_OPTIONS = {"n_components": "k", "transforms": "transform"}


@dataclass(frozen=True)
class Solution(Generic[Fit]):
    # Only what the attributes need. A whole fit to wide data would hold the rows.
    fit: Fit
    model: Model
    # Of the model's variables among the columns of X.
    positions: Array


class Estimator(TransformerMixin, BaseEstimator, Generic[Options, Fit]):
    """A subclass names its command, lists its parameters, and calls its method's `fit`."""

    _command: ClassVar[Command[FitOptions]]
    missing: str | None
    n_features_in_: int
    feature_names_in_: Array
    _options: Options
    _plan: Plan
    _brief: Brief
    _seen: Seen
    # Whether `partial_fit` was called last, so that a saved estimator may be given more rows.
    _in_batches: bool
    _solved: Solution[Fit] | None

    def _fit_summary(self, reading: Reading) -> tuple[Fit, Model, tuple[AnalysisWarning, ...]]:
        raise NotImplementedError

    def _target(self, y: ArrayLike | None, brief: Brief) -> tuple[Array | None, Array | None]:
        """The classes and the outcome, of which a fit uses one at most."""
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit these rows alone. A weight counts copies of its row, unless `sampling_weights` is set."""
        self._forget()
        with as_value_errors(), one_blas_thread():
            options, plan = self._planned(y, sample_weight, in_batches=False)
            brief = brief_of(options, plan)
            batch = self._batch(X, y, sample_weight, brief)
            if not batch.weights.any():
                raise DataError("Every sample_weight is zero, so there is nothing to fit.")
            seen = Seen.of(batch, brief)
            needs_rows = batch.has_missing or _takes_passes(plan) or brief.missing.infers_gaps
            reading = from_rows(seen, batch, brief) if needs_rows else from_sums(seen, brief)
            self._options = options
            self._plan = plan
            self._solved = self._solve(reading)
        self._brief = brief
        self._seen = seen
        self._in_batches = False
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Add rows. The result is that of `fit` on all the rows so far, and is worked out when it is next used."""
        with as_value_errors():
            options, plan = self._planned(y, sample_weight, in_batches=True)
            brief = brief_of(options, plan)
            if self.__sklearn_is_fitted__() and not self._seen.summary.sums.reserve:
                raise UsageError(
                    "This estimator was saved without its sums, which would have held its rows. To add rows after "
                    "saving, fit it with partial_fit from the start."
                )
            seen = Seen.of(self._batch(X, y, sample_weight, brief), brief)
            self._seen = self._seen + seen if self.__sklearn_is_fitted__() else seen
        self._options = options
        self._plan = plan
        self._brief = brief
        self._solved = None
        self._in_batches = True
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Return the state to pickle.

        The sums of no more rows than columns reveal those rows, so the sums are then left out, except after
        `partial_fit`.
        """
        state = dict(super().__getstate__())
        if self.__sklearn_is_fitted__() and not self._in_batches:
            summary = self._seen.summary
            if summary.sums.complete_rows <= len(summary.variables):
                state["_seen"] = replace(self._seen, summary=replace(summary, sums=Sums()))
        return state

    def transform(self, X: ArrayLike) -> Array:
        """The scores, rows by components. A row whose gaps are not filled has NaN throughout."""
        return self._scores(X)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """The names of the columns of the command's `scores` table."""
        names = self._solution.model.axis_names
        if input_features is not None:
            given = np.asarray(input_features, dtype=object)
            if not np.array_equal(getattr(self, "feature_names_in_", given), given):
                raise InvalidData("input_features is not equal to feature_names_in_.")
            if len(given) != self.n_features_in_:
                raise InvalidData(f"input_features should have length equal to {self.n_features_in_}, as X had.")
        return np.array(names, dtype=object)

    @property
    def n_components_(self) -> int:
        return self._solution.model.k

    @property
    def n_samples_seen_(self) -> int:
        check_is_fitted(self)
        return self._seen.summary.census.rows

    @property
    def mean_(self) -> Array:
        """Of each column, after any `transforms`."""
        solution = self._solution
        means = np.where(self._seen.means.weights > 0, self._seen.means.means, np.nan)
        means[solution.positions] = solution.model.center
        return means

    @property
    def explained_variance_ratio_(self) -> Array:
        return self._solution.model.shares

    @property
    def support_(self) -> Array:
        """Which columns the model uses. The others are constant or were not chosen, and have no weight."""
        return self._widened(np.ones(len(self._solution.positions))).astype(bool)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_seen")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing not in (None, "error")
        return tags

    @property
    def _solution(self) -> Solution[Fit]:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit or partial_fit first.")
        if self._solved is None:
            try:
                with as_value_errors(), one_blas_thread():
                    self._solved = self._solve(from_sums(self._seen, self._brief))
            except InvalidData as error:
                raise NotFittedError(f"The rows so far cannot be fitted. {error}") from None
        return self._solved

    def _solve(self, reading: Reading) -> Solution[Fit]:
        with with_remedies():
            fit, model, warnings = self._fit_summary(reading)
        warn_of((*reading.warnings, *warnings))
        return Solution(fit, model, positions_of(model.variables, self._names))

    def _widened(self, by_variable: Array) -> Array:
        """With a last axis over every column of X, and zero for those that the model does not use."""
        widened = np.zeros((*by_variable.shape[:-1], self.n_features_in_))
        widened[..., self._solution.positions] = by_variable
        return widened

    def _forget(self) -> None:
        if self.__sklearn_is_fitted__():
            del self._seen

    def _option_values(self) -> dict[str, object]:
        values = {_OPTIONS.get(name, name): value for name, value in self.get_params(deep=False).items()}
        return values | {"k": "all"} if values["k"] is None else values

    def _planned(self, y: ArrayLike | None, weights: ArrayLike | None, in_batches: bool) -> tuple[Options, Plan]:
        """The command's own checks, which refuse parameters that cannot go together."""
        values = self._option_values()
        are_sampling = values.pop("sampling_weights")
        if are_sampling:
            values["sampling_weights"] = WEIGHTS
        elif weights is not None:
            values["weights"] = WEIGHTS
        if y is not None:
            values["target"] = TARGET
        options: Any = self._command.options.from_values(values)
        needs = replace(self._command.needs(options, None), can_truncate=False)
        plan = make_plan(options, needs, self._command.catalogue, RequestedOutputs())
        if in_batches and (_takes_passes(plan) or POLICIES[options.missing].infers_gaps):
            raise InvalidParameters(
                "partial_fit keeps no rows, which robust, correlation, missing='em' and the rules 'cv' and 'target' "
                "need. Use fit."
            )
        return options, plan

    def _batch(self, X: ArrayLike, y: ArrayLike | None, sample_weight: ArrayLike | None, brief: Brief) -> ArrayBatch:
        is_first = not self.__sklearn_is_fitted__()
        values = self._checked(X, brief, reset=is_first)
        if is_first:
            names = getattr(self, "feature_names_in_", None)
            self._names = tuple(numbered("V", self.n_features_in_) if names is None else names)
        if len(set(self._names)) < len(self._names):
            raise DataError("Several columns of X have the same name. Give each its own.")
        weights = np.ones(len(values))
        if sample_weight is not None:
            weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name=WEIGHTS)
        classes, outcome = self._target(y, brief)
        for name, column in ((WEIGHTS, weights), (TARGET, classes), (TARGET, outcome)):
            if column is not None and column.shape != (len(values),):
                raise UsageError(f"{name} has the shape {column.shape}, and X has {len(values):,} rows. Give one each.")
        brief.guard.before_reading(len(self._names), len(values))
        return ArrayBatch(self._names, values, weights, classes, outcome)

    def _checked(self, X: ArrayLike, brief: Brief, reset: bool) -> Array:
        finite = True if brief.options.missing in (None, "error") else "allow-nan"
        if not reset and self._is_frame_as_fitted(X):
            # scikit-learn looks at each column's type in turn, which takes far longer than scoring a row.
            values = np.asarray(X)
            if np.issubdtype(values.dtype, np.number):
                return check_array(values, dtype=np.float64, ensure_all_finite=finite, input_name="X", estimator=self)
        return validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=finite)

    def _is_frame_as_fitted(self, X: ArrayLike) -> bool:
        columns = np.asarray(getattr(X, "columns", ()), dtype=object)
        return hasattr(self, "feature_names_in_") and np.array_equal(columns, self.feature_names_in_)

    def _scores(self, X: ArrayLike) -> Array:
        solution = self._solution
        preparation = solution.model.preparation
        values = self._checked(X, self._brief, reset=False)
        if preparation.transform:
            with as_value_errors():
                values = transformed(preparation.transform, values, self._names, place_in_x)
        if len(solution.positions) < len(self._names):
            values = values[:, solution.positions]
        if self._brief.missing.keeps_incomplete_rows:
            rows = Rows(values, has_missing=bool(np.isnan(values).any()))
            values = self._brief.missing.filled(rows, preparation.fill, preparation.covariance).values
        return solution.model.scores(values)


def _takes_passes(plan: Plan) -> bool:
    return bool(plan.folds) or plan.needs.robust or plan.needs.correlation != "pearson"
