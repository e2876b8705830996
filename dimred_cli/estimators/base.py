"""What the estimators share. Their parameters become a command's options, and their arrays take the commands' route."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from dimred_cli.core.arrays import Array
from dimred_cli.core.compatibility import check_options, check_outputs, fold_rules
from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.options import Options
from dimred_cli.core.outputs import RequestedOutputs
from dimred_cli.core.table import numbered
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.estimators.arrays import TARGET, WEIGHTS, ArraySource, array_source, place_in_x
from dimred_cli.methods.rules import with_remedies
from dimred_cli.model.model import Model
from dimred_cli.readers.source import Column, Metadata
from dimred_cli.runtime.executor import Executor
from dimred_cli.runtime.process import one_blas_thread
from dimred_cli.stats.rows import Rows
from dimred_cli.summary.dataset import Dataset, preprocess, row_warnings
from dimred_cli.summary.reading import Reader
from dimred_cli.summary.saved import merge_summaries
from dimred_cli.summary.schema import SCHEMA_OPTIONS, positions_of, schema_options
from dimred_cli.summary.selection import chooses_top_first, exclusion_warnings, select_variables
from dimred_cli.summary.statistics import Statistics
from dimred_cli.summary.summary import Summary

Attributes = TypeVar("Attributes")

# The options whose parameters have other names, and what messages call the flags that an estimator spells otherwise.
_OPTIONS = {"n_components": "k", "transforms": "transform"}
_PARAMETERS = {
    "--k": "n_components",
    "--transform": "transforms",
    "--sampling-weights": "sampling_weights=True",
    "--weights": "sample_weight",
    "--target": "y",
}


class DimredWarning(UserWarning):
    """Its text starts with the warning's code, in square brackets."""


class InvalidData(DataError, ValueError):
    """A DataError that is also the ValueError which scikit-learn expects."""


class InvalidParameters(UsageError, ValueError):
    """A UsageError that is also the ValueError which scikit-learn expects."""


class Solution(NamedTuple, Generic[Attributes]):
    """What an estimator keeps of a fit. A whole fit to wide data would hold the rows."""

    attributes: Attributes
    model: Model
    # The positions of the model's variables among the columns of X.
    positions: Array


class Estimator(TransformerMixin, BaseEstimator, Generic[Attributes]):
    """The base of the estimators. A subclass names its command, lists its parameters, and calls its method's fit."""

    _command: ClassVar[str]
    missing: str | None
    n_features_in_: int
    feature_names_in_: Array
    _options: Options
    # Of all the rows so far and of every column, since one that has been constant may vary in the next batch.
    _summary: Summary
    # None until the rows of `partial_fit` are needed as a fit.
    _solved: Solution[Attributes] | None

    def _fit_dataset(self, data: Dataset) -> tuple[Attributes, Model, Iterable[AnalysisWarning]]:
        """Fit the preprocessed data, and return what the attributes need, the model, and the warnings."""
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit these rows alone. A weight counts copies of its row, unless `sampling_weights` is set."""
        if self.__sklearn_is_fitted__():
            del self._summary
        with as_value_errors(), one_blas_thread():
            options = self._checked_options(y, sample_weight, in_batches=False)
            source = self._source(X, y, sample_weight, options)
            if source.weights is not None and not source.weights.any():
                raise DataError("Every sample_weight is zero, so there is nothing to fit.")
            whole = _summarize_for_merging(source, options)
            needs_rows = fold_rules(options) or options.robust or options.correlation != "pearson"
            if whole.columns.rows > 1 and (needs_rows or whole.columns.missing.any() or options.missing == "em"):
                reader = Reader(source, options, Executor(1), is_array=True)
                summary = reader.read(source.schema(options), columns_only=chooses_top_first(options))
                summary = select_variables(summary, options, reader.read)
            else:
                summary = merge_summaries([whole], "X", replace(options, input_kind="batches"))
            self._solved = self._solve(summary, options)
        self._options = options
        self._summary = whole
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Add rows. The result is that of `fit` on all the rows so far, and is worked out when it is next used.

        Parameters that need the rows themselves, such as `robust`, raise ValueError.
        """
        with as_value_errors():
            options = self._checked_options(y, sample_weight, in_batches=True)
            if self.__sklearn_is_fitted__() and self._summary.statistics.complete.p != self.n_features_in_:
                raise UsageError(
                    "This estimator was saved without its sums, which would have held its rows. To add rows after "
                    "saving, fit it with partial_fit from the start."
                )
            summary = _summarize_for_merging(self._source(X, y, sample_weight, options), options)
            if self.__sklearn_is_fitted__():
                _check_same_preparation(self._options, options)
                # Either batch may be the one that has weights.
                weighted = summary if summary.schema.weights else self._summary
                summary = replace(self._summary + summary, schema=weighted.schema)
        self._options = options
        self._summary = summary
        self._solved = None
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Return the scores, rows by components. A row whose missing values are not imputed has NaN throughout."""
        return self._scores(X)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return the names of the columns of the command's `scores` table."""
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
        """The number of components that were kept."""
        return self._solution.model.k

    @property
    def n_samples_seen_(self) -> int:
        """The number of rows that were given to `fit` and `partial_fit`."""
        check_is_fitted(self)
        return self._summary.columns.rows

    @property
    def mean_(self) -> Array:
        """The mean of each column, after any `transforms`. With `robust`, a used column has its robust centre."""
        solution = self._solution
        columns = self._summary.statistics.columns
        assert columns
        means = np.where(columns.weights > 0, columns.means, np.nan)
        means[solution.positions] = solution.model.center
        return means

    @property
    def explained_variance_ratio_(self) -> Array:
        """Each component's share of the variance, or for LDA of the separation."""
        return self._solution.model.shares

    @property
    def support_(self) -> Array:
        """Which columns the model uses. The others are constant or were not chosen, and have no weight."""
        return self._over_all_columns(np.ones(len(self._solution.positions))).astype(bool)

    def __getstate__(self) -> dict[str, Any]:
        """Return the state to pickle.

        The statistics of no more rows than columns reveal those rows, so they are then left out, except after
        `partial_fit`.
        """
        state = dict(super().__getstate__())
        if self.__sklearn_is_fitted__() and self._options.input_kind != "batches":
            summary = self._summary
            if summary.statistics.without_classes().complete.moments.rows <= len(summary.variables):
                statistics = replace(Statistics.empty(0), columns=summary.statistics.columns)
                state["_summary"] = replace(summary, statistics=statistics)
        return state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_summary")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing not in (None, "error")
        return tags

    @property
    def _solution(self) -> Solution[Attributes]:
        """Return the fit of the rows so far, solving it first after `partial_fit`, or raise NotFittedError."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit or partial_fit first.")
        if self._solved is None:
            try:
                with as_value_errors(), one_blas_thread():
                    self._solved = self._solve(merge_summaries([self._summary], "X", self._options), self._options)
            except InvalidData as error:
                raise NotFittedError(f"The rows so far cannot be fitted. {error}") from None
        return self._solved

    def _solve(self, summary: Summary, options: Options) -> Solution[Attributes]:
        """Preprocess and fit a summary, and issue its warnings."""
        with with_remedies():
            attributes, model, fit_warnings = self._fit_dataset(preprocess(summary, options))
        for warning in dict.fromkeys(
            (*exclusion_warnings(summary.schema), *row_warnings(summary, options), *fit_warnings)
        ):
            warnings.warn(f"[{warning.code}] {_with_parameter_names(warning.message)}", DimredWarning, stacklevel=2)
        return Solution(attributes, model, positions_of(model.variables, self._names))

    def _over_all_columns(self, by_variable: Array) -> Array:
        """Return an array with its last axis over every column of X, and zero for those that the model does not use."""
        widened = np.zeros((*by_variable.shape[:-1], self.n_features_in_))
        widened[..., self._solution.positions] = by_variable
        return widened

    def _option_values(self) -> dict[str, object]:
        """Return the parameters under the names of the command's options, without those that do not apply."""
        values = {_OPTIONS.get(name, name): value for name, value in self.get_params(deep=False).items()}
        if values["k"] is None:
            values["k"] = "all"
        # scikit-learn hands its own splits to any parameter named cv, and a grid search crosses all the parameters.
        rule = str(values["k"]).strip().lower()
        if rule not in ("cv", "target"):
            values.pop("cv", None)
        if rule not in ("variance", "kaiser"):
            values.pop("threshold", None)
        return values

    def _checked_options(self, y: ArrayLike | None, weights: ArrayLike | None, in_batches: bool) -> Options:
        """Return the command's options for these parameters, or raise UsageError if they cannot go together."""
        values = self._option_values()
        if values.pop("sampling_weights"):
            values["sampling_weights"] = WEIGHTS
        elif weights is not None:
            values["weights"] = WEIGHTS
        if y is not None:
            values["target"] = TARGET
        options = replace(Options.from_values(values, self._command), input_kind="batches" if in_batches else "rows")
        check_options(options)
        check_outputs(options, RequestedOutputs(), {})
        return options if options.command == "lda" or "target" in fold_rules(options) else replace(options, target=None)

    def _source(self, X: ArrayLike, y: ArrayLike | None, weights: ArrayLike | None, options: Options) -> ArraySource:
        """Check the arrays, and return them as a `Source`. An unfitted estimator also records the columns' names."""
        is_first = not self.__sklearn_is_fitted__()
        values = self._checked_values(X, options, reset=is_first)
        if is_first:
            names = getattr(self, "feature_names_in_", None)
            self._names = tuple(numbered("V", self.n_features_in_) if names is None else names)
        if len(set(self._names)) < len(self._names):
            raise DataError("Several columns of X have the same name. Give each its own.")
        if weights is not None:
            weights = check_array(weights, ensure_2d=False, dtype=np.float64, input_name=WEIGHTS)
        target = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y")) if options.target else None
        return array_source(self._names, values, target, None if weights is None else np.asarray(weights), options)

    def _checked_values(self, X: ArrayLike, options: Options, reset: bool) -> Array:
        """Return X as floats, after scikit-learn's checks. `reset` records X's columns instead of comparing them."""
        finite = True if options.missing in (None, "error") else "allow-nan"
        columns = np.asarray(getattr(X, "columns", ()), dtype=object)
        if not reset and hasattr(self, "feature_names_in_") and np.array_equal(columns, self.feature_names_in_):
            # scikit-learn looks at each column's type in turn, which takes far longer than scoring a row.
            values = np.asarray(X)
            if np.issubdtype(values.dtype, np.number):
                return check_array(values, dtype=np.float64, ensure_all_finite=finite, input_name="X", estimator=self)
        return validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite=finite)

    def _scores(self, X: ArrayLike) -> Array:
        """Return the scores as an array, whatever `set_output` makes of those of `transform`."""
        _, model, positions = self._solution
        values = self._checked_values(X, self._options, reset=False)
        if len(model.schema.columns) < len(self._names):
            values = values[:, positions_of(model.schema.columns, self._names) if model.schema.inputs else positions]
        with as_value_errors():
            values = model.schema.variable_values(values, place_in_x)
        has_missing = self._options.keeps_incomplete_rows and bool(np.isnan(values).any())
        rows, _ = model.preprocessor.transform(Rows(values, has_missing))
        return model.scores(rows.values)


@contextmanager
def as_value_errors() -> Iterator[None]:
    """Raise dimred's errors as the ValueErrors that scikit-learn expects, with parameters in place of flags."""
    try:
        yield
    except UsageError as error:
        raise InvalidParameters(_with_parameter_names(str(error))) from None
    except DataError as error:
        raise InvalidData(_with_parameter_names(str(error))) from None


def _with_parameter_names(message: str) -> str:
    """Return a message with the name of an estimator's parameter in place of each flag that is spelt otherwise."""
    return re.sub(r"(--[a-z-]+)(?: COLUMN)?", lambda found: _PARAMETERS.get(found[1], found[0]), message)


def _summarize_for_merging(source: ArraySource, options: Options) -> Summary:
    """Return the summary of every column of the arrays, in the form that later batches can be added to."""
    target = options.target if options.command == "lda" else None
    # Only the options that prepare single rows matter here.
    saving = Options(
        command="summarize",
        input_kind="batches",
        target=target,
        missing=options.missing,
        weights=options.weights,
        sampling_weights=options.sampling_weights,
        **schema_options(options),
    )
    summary = Reader(source, saving, Executor(1), is_array=True).read(source.schema(saving))
    # Of the columns, only the target is ever looked up by its name, and a pickled estimator should stay small.
    schema = replace(summary.schema, metadata=Metadata("X", (Column(TARGET, "unknown"),)))
    return replace(summary, schema=schema, missing=options.missing, rows=None, inspection=None, warnings=())


def _check_same_preparation(earlier: Options, options: Options) -> None:
    """Raise DataError if a parameter that changes the statistics was set anew between two batches."""
    if any(
        getattr(earlier, name) != getattr(options, name) for name in (*SCHEMA_OPTIONS, "missing", "sampling_weights")
    ):
        raise DataError("The rows were prepared differently, so these batches cannot be merged. Call fit instead.")
