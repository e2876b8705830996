"""What the estimators share. Their parameters become a command's options, and their arrays take the commands' route."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from dimred_cli.core.arrays import Array
from dimred_cli.core.compatibility import check_options, check_outputs, fold_rules
from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.options import Options
from dimred_cli.core.outputs import RequestedOutputs
from dimred_cli.core.table import numbered
from dimred_cli.core.text import quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.estimators.arrays import ArraySource, array_source, categorical_columns, labels_of, place_in_x
from dimred_cli.methods.rules import with_remedies
from dimred_cli.model.file import model_to_text
from dimred_cli.model.model import Model
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.selection import clean_text
from dimred_cli.readers.source import Column, Metadata
from dimred_cli.runtime.executor import Executor
from dimred_cli.runtime.process import one_blas_thread
from dimred_cli.summary.dataset import Dataset, preprocess, row_warnings
from dimred_cli.summary.one_hot import indicator_name, unseen_category_warnings
from dimred_cli.summary.reading import Reader
from dimred_cli.summary.roles import resolve_schema
from dimred_cli.summary.saved import merge_summaries
from dimred_cli.summary.schema import SCHEMA_OPTIONS, positions_of
from dimred_cli.summary.selection import chooses_top_first, exclusion_warnings, select_variables
from dimred_cli.summary.statistics import Statistics
from dimred_cli.summary.summary import Summary
from dimred_cli.writers.files import write_file

Attributes = TypeVar("Attributes")

# The options whose parameters have other names, and what messages call the flags that an estimator spells otherwise.
_OPTIONS = {"n_components": "k", "transforms": "transform"}
_PARAMETERS = {
    "--k": "n_components",
    "--transform": "transforms",
    "--sampling-weights": "sampling_weights=True",
    "--weights": "sample_weight",
    "--target": "y",
    "--one-hot": "one_hot",
}
# The parameters that select columns of X, and all the parameters that change the statistics of the rows.
_SELECTORS = ("one_hot", "reverse", "covariates", "protect", "categorical")
_PREPARING = (*_SELECTORS, *SCHEMA_OPTIONS, "range", "missing", "sampling_weights")

# A selector as the flags take it, or a list of names or of positions from 0.
Columns = str | Sequence[str | int] | None


class DimredWarning(UserWarning):
    """A warning from an estimator. Its text starts with the warning's code, in square brackets."""


class InvalidData(DataError, ValueError):
    """A DataError that is also the ValueError which scikit-learn expects."""


class InvalidParameters(UsageError, ValueError):
    """A UsageError that is also the ValueError which scikit-learn expects."""


class Solution(NamedTuple, Generic[Attributes]):
    """What an estimator keeps of a fit. A whole fit to wide data would hold the rows."""

    attributes: Attributes
    model: Model
    # The columns of X, with the indicators of its categories in place of each one-hot column that the model uses.
    variable_names: tuple[str, ...]
    # The positions of the model's variables among those.
    positions: Array
    # The positions of the numbers that the model reads among the numeric columns of X.
    numbers: Array


class Estimator(TransformerMixin, BaseEstimator, Generic[Attributes]):
    """The base of the estimators. A subclass names its command, lists its parameters, and calls its method's fit."""

    _command: ClassVar[str]
    missing: str | None
    n_features_in_: int
    feature_names_in_: Array
    _options: Options
    # The columns of X, those of them that hold categories, and the names by which the target and the weights go.
    _names: tuple[str, ...]
    _categorical: tuple[Column, ...]
    _target_name: str
    _weights_name: str
    # The summary of all the rows so far. It has every column, since one that was constant may vary in the next batch.
    _summary: Summary
    # The fit, which is None after `partial_fit` until it is next needed.
    _solved: Solution[Attributes] | None

    def _fit_dataset(self, data: Dataset) -> tuple[Attributes, Model, Iterable[AnalysisWarning]]:
        """Fit the preprocessed data, and return what the attributes need, the model, and the warnings."""
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit these rows alone. A weight counts copies of its row, unless `sampling_weights` is set."""
        if self.__sklearn_is_fitted__():
            del self._summary
        with as_value_errors(), one_blas_thread():
            source, options = self._source(X, y, sample_weight, in_batches=False)
            if sample_weight is not None and not source.others[self._weights_name].any():
                raise DataError("Every sample_weight is zero, so there is nothing to fit.")
            whole = _summarize_for_merging(source, options)
            needs_rows = fold_rules(options) or options.robust or options.correlation != "pearson"
            if whole.columns.rows > 1 and (needs_rows or whole.columns.incomplete or options.missing == "em"):
                reader = Reader(source, options, Executor(1), is_array=True)
                summary = reader.read(resolve_schema(source, options, is_array=True), chooses_top_first(options))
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
            source, options = self._source(X, y, sample_weight, in_batches=True)
            if self.__sklearn_is_fitted__() and self._summary.statistics.complete.p != len(self._summary.variables):
                raise UsageError(
                    "This estimator was saved without its sums, which would have held its rows. To add rows after "
                    "saving, fit it with partial_fit from the start."
                )
            summary = _summarize_for_merging(source, options)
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

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model's file, with which `dimred apply` scores any table that has the columns of X."""
        write_file(os.fspath(path), model_to_text(self._model_to_save))

    @property
    def variable_names_(self) -> Array:
        """The names of the variables: the columns of X, with each column of `one_hot` replaced by its indicators."""
        return np.array(self._solution.variable_names, dtype=object)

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
        """The mean of each variable after any `transforms`, or under `robust` its centre. A covariate has NaN."""
        solution = self._solution
        columns = self._summary.statistics.columns
        assert columns
        known = dict(zip(self._summary.schema.numeric_variables, np.where(columns.weights > 0, columns.means, np.nan)))
        if encoding := solution.model.preprocessor.encoding:
            known |= zip(map(indicator_name, encoding.categories), encoding.shares)
        means = np.array([known.get(name, np.nan) for name in solution.variable_names])
        means[solution.positions] = solution.model.center
        return means

    @property
    def explained_variance_ratio_(self) -> Array:
        """Each component's share of the variance, or for LDA of the separation."""
        return self._solution.model.shares

    @property
    def support_(self) -> Array:
        """Which variables the model uses. The others, such as constants and covariates, have no weight."""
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

    @property
    def _model_to_save(self) -> Model:
        """Return the model that is written to a file."""
        return self._solution.model

    def _solve(self, summary: Summary, options: Options) -> Solution[Attributes]:
        """Preprocess and fit a summary, and issue its warnings."""
        with with_remedies():
            attributes, model, fit_warnings = self._fit_dataset(preprocess(summary, options))
        _issue((*exclusion_warnings(summary.schema), *row_warnings(summary, options), *fit_warnings))
        schema = model.schema
        indicators: dict[str, list[str]] = {}
        for category in model.preprocessor.encoding.categories if model.preprocessor.encoding else ():
            indicators.setdefault(category[0], []).append(indicator_name(category))
        names = tuple(name for column in self._names for name in indicators.get(column, [column]))
        numbers = positions_of((*schema.columns, *schema.numeric_covariates), self._numeric_names)
        return Solution(attributes, model, names, positions_of(model.variables, names), numbers)

    @property
    def _numeric_names(self) -> list[str]:
        """Return the names of the columns of X that are read as numbers."""
        categorical = {column.name for column in self._categorical}
        return [name for name in self._names if name not in categorical]

    def _over_all_columns(self, by_variable: Array) -> Array:
        """Return an array with its last axis over `variable_names_`, and zero for those that the model does not use."""
        widened = np.zeros((*by_variable.shape[:-1], len(self._solution.variable_names)))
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
        if (state := values.pop("random_state")) is not None:
            values["seed"] = state if isinstance(state, int | np.integer) else check_random_state(state).randint(2**31)
        for name in _SELECTORS:
            if (given := values.get(name)) is not None and not isinstance(given, str):
                values[name] = [self._name_of(item) for item in np.atleast_1d(np.array(given, dtype=object))]
        return values

    def _name_of(self, item: object) -> object:
        """Return the name of the column of X at a position from 0. Any other item of a selection is left as it is."""
        if not isinstance(item, int | np.integer):
            return item
        if isinstance(item, bool) or not -len(self._names) <= item < len(self._names):
            raise UsageError(f"X has no column at the position {item}. Give names, or positions from 0.")
        return self._names[item]

    def _checked_options(self, y: ArrayLike | None, weights: ArrayLike | None, in_batches: bool) -> Options:
        """Return the command's options for these parameters, or raise UsageError if they cannot go together."""
        values = self._option_values()
        if values.pop("sampling_weights"):
            values["sampling_weights"] = self._weights_name
        elif weights is not None:
            values["weights"] = self._weights_name
        if y is not None:
            values["target"] = self._target_name
        options = replace(Options.from_values(values, self._command), input_kind="batches" if in_batches else "rows")
        check_options(options)
        check_outputs(options, RequestedOutputs(), {})
        return options if options.command == "lda" or "target" in fold_rules(options) else replace(options, target=None)

    def _source(
        self, X: ArrayLike, y: ArrayLike | None, weights: ArrayLike | None, in_batches: bool
    ) -> tuple[ArraySource, Options]:
        """Return the checked arrays as a `Source`, with the options. An unfitted estimator records the columns too."""
        is_first = not self.__sklearn_is_fitted__()
        if is_first:
            self._record_columns(X, y)
        options = self._checked_options(y, weights, in_batches)
        if is_first and (options.one_hot or options.categorical or options.covariates):
            self._categorical = categorical_columns(self._as_frame(X), options)
        values, labels = self._checked_values(X, options)
        if weights is not None:
            weights = np.asarray(check_array(weights, ensure_2d=False, dtype=np.float64, input_name="sample_weight"))
        target = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y")) if options.target else None
        categorical = {column.name: column for column in self._categorical}
        columns = [categorical.get(name) or Column(name, "number") for name in self._names]
        return array_source(columns, values, labels, target, weights, options), options

    def _record_columns(self, X: ArrayLike, y: ArrayLike | None) -> None:
        """Record the names of the columns of X, and names for the target and the weights that differ from those."""
        if not isinstance(X, pd.DataFrame) and not hasattr(X, "columns"):
            X = check_array(X, dtype=None, ensure_all_finite=False, estimator=self)
        validate_data(self, X, skip_check_array=True)
        names = getattr(self, "feature_names_in_", None)
        self._names = tuple(numbered("V", self.n_features_in_) if names is None else names)
        self._categorical = ()
        if len(set(self._names)) < len(self._names):
            raise DataError("Several columns of X have the same name. Give each its own.")
        own_name = getattr(y, "name", None)
        self._target_name = _unused_name((isinstance(own_name, str) and clean_text(own_name)) or "y", self._names)
        self._weights_name = _unused_name("sample_weight", (*self._names, self._target_name))

    def _as_frame(self, X: ArrayLike) -> pd.DataFrame:
        """Return X as a DataFrame with the column names of the fit, or raise ValueError if X has other columns."""
        validate_data(self, X, reset=False, skip_check_array=True)
        frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(np.asarray(X, dtype=object))
        return frame.set_axis(self._names, axis=1)

    def _checked_values(self, X: ArrayLike, options: Options) -> tuple[Array, dict[str, pa.Array]]:
        """Return the numeric columns of X as floats and the others as text, after scikit-learn's checks."""
        finite = True if options.missing in (None, "error") else "allow-nan"
        check = partial(check_array, dtype=np.float64, ensure_all_finite=finite, input_name="X", estimator=self)
        if self._categorical:
            frame = self._as_frame(X)
            labels = labels_of(frame, self._categorical)
            if finite is True and (name := next((name for name, own in labels.items() if own.null_count), None)):
                raise DataError(f"{quoted(name)} has missing values. Set missing='drop' or missing='mean'.")
            names = self._numeric_names
            return check(frame[names]) if names else np.empty((len(frame), 0)), labels
        columns = np.asarray(getattr(X, "columns", ()), dtype=object)
        if hasattr(self, "feature_names_in_") and np.array_equal(columns, self.feature_names_in_):
            # scikit-learn looks at each column's type in turn, which takes far longer than scoring a row.
            values = np.asarray(X)
            if np.issubdtype(values.dtype, np.number):
                return check(values), {}
        return validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite=finite), {}

    def _scores(self, X: ArrayLike) -> Array:
        """Return the scores as an array, whatever `set_output` makes of those of `transform`."""
        solution = self._solution
        model = solution.model
        preprocessor = model.preprocessor
        with as_value_errors():
            values, labels = self._checked_values(X, self._options)
            if not np.array_equal(solution.numbers, np.arange(values.shape[1])):
                values = values[:, solution.numbers]
            has_missing = self._options.keeps_incomplete_rows and bool(np.isnan(values).any())
            rows = model.schema.rows(Batch(values, has_missing, {}, labels, place_in_x, file=0))
            rows, unseen = preprocessor.without_unseen(rows, model.schema, place_in_x)
        _issue(unseen_category_warnings(unseen, "X"))
        return preprocessor.project(rows, model.center, model.basis)


@contextmanager
def as_value_errors() -> Iterator[None]:
    """Raise dimred's errors as the ValueErrors that scikit-learn expects, with parameters in place of flags."""
    try:
        yield
    except UsageError as error:
        raise InvalidParameters(_with_parameter_names(str(error))) from None
    except DataError as error:
        raise InvalidData(_with_parameter_names(str(error))) from None


def _issue(found: Iterable[AnalysisWarning]) -> None:
    """Issue each distinct warning as a `DimredWarning`."""
    for warning in dict.fromkeys(found):
        warnings.warn(f"[{warning.code}] {_with_parameter_names(warning.message)}", DimredWarning, stacklevel=3)


def _with_parameter_names(message: str) -> str:
    """Return a message with the name of an estimator's parameter in place of each flag that is spelt otherwise."""
    message = re.sub(r"--missing ([a-z-]+)", r"missing='\1'", message).replace(" with --where", "")
    return re.sub(r"(--[a-z-]+)(?: COLUMN)?", lambda found: _PARAMETERS.get(found[1], found[0]), message)


def _unused_name(name: str, taken: Sequence[str]) -> str:
    """Return the name, with as many underscores after it as set it apart from those that are taken."""
    return _unused_name(f"{name}_", taken) if name in taken else name


def _summarize_for_merging(source: ArraySource, options: Options) -> Summary:
    """Return the summary of every column of the arrays, in the form that later batches can be added to."""
    # Only the options that prepare single rows matter here.
    saving = Options(
        command="summarize",
        input_kind="batches",
        target=options.target if options.command == "lda" else None,
        exclude=[options.target] if options.target else [],
        weights=options.weights,
        **{name: getattr(options, name) for name in _PREPARING},
    )
    summary = Reader(source, saving, Executor(1), is_array=True).read(resolve_schema(source, saving, is_array=True))
    # A pickled estimator should stay small, and no numeric variable is looked up by its name any more.
    variables = set(summary.schema.numeric_variables)
    others = tuple(Column(column.name, "unknown") for column in source.metadata.columns if column.name not in variables)
    schema = replace(summary.schema, passthrough={}, metadata=Metadata("X", others))
    return replace(summary, schema=schema, missing=options.missing, rows=None, inspection=None, warnings=())


def _check_same_preparation(earlier: Options, options: Options) -> None:
    """Raise DataError if a parameter that changes the statistics was set anew between two batches."""
    if any(getattr(earlier, name) != getattr(options, name) for name in _PREPARING):
        raise DataError("The rows were prepared differently, so these batches cannot be merged. Call fit instead.")
