"""The schema: what each column means, and how a batch of the source becomes rows of numbers."""

from collections.abc import Iterable, Mapping
from dataclasses import Field, dataclass, field, fields, replace
from functools import cached_property
from itertools import compress
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_CATEGORIES
from dimred_cli.core.options import Options, Parsing, Reversal, transform_steps
from dimred_cli.core.text import quoted
from dimred_cli.kernel.totals import ColumnTotals
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.source import Cell, Metadata, Place, Request, first_marked
from dimred_cli.stats.column_moments import ColumnMoments
from dimred_cli.stats.rows import Categorical, Rows, text_hashes
from dimred_cli.summary.labels import LabelColumn
from dimred_cli.summary.transforms import ResolvedStep, apply_transform, undo_transform

_SMALLEST_WEIGHT = 1e-100
_LARGEST_WEIGHT = 1e15

TOO_MANY_MISSING = "over --max-missing"
# The metadata of a field that a model's file leaves out, as it does those that describe one run's input.
NOT_SAVED = {"saved": False}
# The options that change the values of each row. The schema has a field of the same name for each, which is set from
# the options, must agree between summaries, and is inherited from those by a fit. Messages show the field's `str`.
SCHEMA_OPTIONS = ("transform",)


@dataclass(frozen=True, kw_only=True)
class Schema:
    """The role of each column. It is resolved once, stored in models and summaries, and never guessed again."""

    # The columns that are analysed: the numeric ones, and then those of --one-hot. A `Preprocessor` expands the latter.
    variables: tuple[str, ...]
    parsing: Parsing = field(default_factory=Parsing)
    one_hot: tuple[str, ...] = ()
    # An end is NaN until a pass has found it.
    reversals: tuple[Reversal, ...] = ()
    transform: str | None = None
    # For each step of the transform, the columns that it names. It is empty if no step names any.
    transform_columns: tuple[tuple[str, ...], ...] = ()
    # The columns that a transform across the row takes, which include the variables. Empty without such a transform.
    inputs: tuple[str, ...] = ()
    # Under imputation, the value that each of those columns takes where it is missing.
    input_fill: tuple[float, ...] = ()
    # Whether rows keep their inputs, so that a fold, a group or a resample can be imputed with its own fill values.
    keeps_inputs: bool = field(default=False, metadata=NOT_SAVED)
    target: str | None = None
    # The columns of --categorical.
    categorical: tuple[str, ...] = ()
    # The columns that were left out as identifiers, codes or dates on the evidence of their numbers.
    identifiers: tuple[str, ...] = ()
    # A model's file has the covariates among its preprocessor's terms.
    numeric_covariates: tuple[str, ...] = field(default=(), metadata=NOT_SAVED)
    # The covariate with the most categories comes first, since it divides the rows into strata.
    categorical_covariates: tuple[str, ...] = field(default=(), metadata=NOT_SAVED)
    # Those of the columns in the last two that --protect names. They are fitted, but their effects are kept.
    protected: tuple[str, ...] = field(default=(), metadata=NOT_SAVED)
    # The columns of labels that hold numbers, so that 1 and 1.0 are one label.
    numeric_categories: tuple[str, ...] = ()

    # How the target is read. It is None where the target only colours figures.
    target_kind: Literal["classes", "outcome"] | None = field(default=None, metadata=NOT_SAVED)
    # Frequency weights count copies of a row. The scale of sampling weights means nothing.
    frequency_weights: str | None = field(default=None, metadata=NOT_SAVED)
    sampling_weights: str | None = field(default=None, metadata=NOT_SAVED)
    # The columns of --by and --cv-group.
    by: str | None = field(default=None, metadata=NOT_SAVED)
    cv_group: str | None = field(default=None, metadata=NOT_SAVED)
    # The lowest and the highest possible answer to every variable of fa, if --range declares them.
    answer_range: tuple[float, float] | None = field(default=None, metadata=NOT_SAVED)
    # Each column that is not a variable, with the reason.
    excluded: Mapping[str, str] = field(default_factory=dict, metadata=NOT_SAVED)
    # The columns that --columns gives by name, which no check doubts.
    named: frozenset[str] = field(default=frozenset(), metadata=NOT_SAVED)
    # The columns that row tables begin with, each with its type.
    passthrough: Mapping[str, pa.DataType] = field(default_factory=dict, metadata=NOT_SAVED)
    # The source's name, its columns with their labels, and the way in which it writes numbers.
    metadata: Metadata = field(default_factory=lambda: Metadata("", ()), metadata=NOT_SAVED)

    @cached_property
    def categorical_variables(self) -> tuple[str, ...]:
        """Return the variables that hold categories, which are the last ones."""
        return tuple(filter(set(self.one_hot).__contains__, self.variables)) if self.one_hot else ()

    @cached_property
    def numeric_variables(self) -> tuple[str, ...]:
        """Return the variables that hold numbers, which are the first ones."""
        return self.variables[: len(self.variables) - len(self.categorical_variables)]

    @property
    def columns(self) -> tuple[str, ...]:
        """Return the columns from which the numeric variables are computed."""
        return self.inputs or self.numeric_variables

    @property
    def regressors(self) -> tuple[str, ...]:
        """Return the names of the covariates and of the protected columns."""
        return (*self.numeric_covariates, *self.categorical_covariates)

    @property
    def covariates(self) -> tuple[str, ...]:
        """Return the names of the columns whose effects are removed."""
        return tuple(name for name in self.regressors if name not in self.protected)

    @cached_property
    def steps(self) -> list[ResolvedStep]:
        """Return each step of the transform, with the columns that it names."""
        steps = transform_steps(self.transform)
        return list(zip(steps, map(frozenset, self.transform_columns or [()] * len(steps))))

    @property
    def salts(self) -> Array:
        """Return a hash of each column's name, which `Rows.hashes` mixes with that column's values."""
        return text_hashes((*self.inputs, *self.categorical_variables) if self.keeps_inputs else self.variables)

    @property
    def weights(self) -> str | None:
        """Return the column of weights, of either kind."""
        return self.frequency_weights or self.sampling_weights

    def label_column(self, name: str) -> LabelColumn:
        """Return the reader of one column of labels, such as the classes or a categorical covariate."""
        style = self.metadata.style
        synonyms = {}
        if name in self.one_hot:
            # None is an ordinary answer, as to a question about insurance. Each format spells booleans in its own way.
            missing = (*(style.missing - {"none"}), *map(str.lower, style.na))
            synonyms = {"true": "true", "false": "false"} | dict.fromkeys(missing, "")
        return LabelColumn(name, style if name in self.numeric_categories else None, synonyms)

    def without(self, reasons: Mapping[str, str]) -> "Schema":
        """Return the schema without the variables in `reasons`, which maps each name to why it is excluded.

        A transform across the row still takes those columns, unless they were left out for their missing values.
        """
        stays = [reasons.get(name) not in ("empty", TOO_MANY_MISSING) for name in self.inputs]
        return replace(
            self,
            variables=tuple(name for name in self.variables if name not in reasons),
            inputs=tuple(compress(self.inputs, stays)),
            input_fill=tuple(compress(self.input_fill, stays)),
            excluded={**self.excluded, **reasons},
        )

    def compact(self) -> "Schema":
        """Return the schema without its lists of the other columns, which workers and models do not need."""
        own = self.metadata
        metadata = Metadata(own.name, (), style=own.style, estimated_rows=own.estimated_rows, file_count=own.file_count)
        return replace(self, excluded={}, named=frozenset(), passthrough={}, metadata=metadata)

    def for_model(self) -> "Schema":
        """Return the schema with only what a model needs in order to read new rows."""
        saved = {name: getattr(self, name) for name in saved_fields(Schema)}
        labels = (*self.covariates, *self.categorical_variables)
        saved["numeric_categories"] = tuple(name for name in self.numeric_categories if name in labels)
        for kind in ("numeric_covariates", "categorical_covariates"):
            saved[kind] = tuple(name for name in getattr(self, kind) if name not in self.protected)
        return Schema(**saved)

    def without_transform(self) -> "Schema":
        """Return the schema whose variables are this one's columns, with no --transform."""
        variables = (*self.columns, *self.categorical_variables)
        return replace(self, variables=variables, transform=None, transform_columns=(), inputs=(), input_fill=())

    def request(self, texts: Iterable[str] = (), output_width: int = 0) -> Request:
        """Return the request for what `rows` needs, and `texts` as text. `output_width` counts each row's results."""
        outcome = self.target if self.target_kind == "outcome" else None
        classes = self.target if self.target_kind == "classes" else None
        numbers = (*self.columns, *self.numeric_covariates, *_without_none(outcome, self.weights))
        labels = (*_without_none(classes, self.cv_group, self.by), *self._category_columns)
        return Request(numbers, tuple(texts), tuple(dict.fromkeys(labels)), output_width)

    def rows(self, batch: Batch) -> Rows:
        """Return a batch's transformed variables, with its weights, target, groups, covariates and categories.

        A row that lacks a covariate has no values. Raise DataError for a value that --range or --transform does not
        allow, a bad weight, or too many categories.
        """
        self._check_range(batch)
        categories = {name: self.label_column(name).encode(batch) for name in self._category_columns}
        for name, own in categories.items():
            self.check_category_count(name, len(own.labels))
        covariates = dict(zip(self.numeric_covariates, batch.values[:, len(self.columns) :].T))
        inputs = self.with_categories(self.column_values(batch), categories)
        has_missing = batch.has_missing or any((own.codes < 0).any() for own in categories.values())
        rows = Rows(
            inputs,
            has_missing,
            self._checked_weights(batch),
            covariates=covariates,
            categories=categories,
            stratified_by=next(iter(self.categorical_covariates), None),
        )
        if has_missing and self.regressors:
            inputs = np.where(rows.lack(self.regressors)[:, None], np.nan, inputs)
        values = self.variable_values(inputs, batch.place)
        rows = replace(rows, values=values, inputs=inputs if self.keeps_inputs else None)
        if self.target is not None and self.target_kind == "classes":
            classes, labels = self.label_column(self.target).encode(batch)
            rows = replace(rows, classes=classes, labels=labels)
        elif self.target_kind == "outcome":
            rows = replace(rows, outcome=batch.values[:, -2 if self.weights else -1])
        if self.by is not None:
            groups, labels = self.label_column(self.by).encode(batch)
            rows = replace(rows, groups=groups, group_labels=labels)
        if self.cv_group is not None:
            rows = replace(rows, fold_keys=self.label_column(self.cv_group).encode(batch).hashes)
        return rows

    def column_values(self, batch: Batch) -> Array:
        """Return a batch's values of `columns`, after --reverse.

        Every fit and score takes its values through here, so this is the place to change them, in a copy.
        """
        return self.reverse(batch.values[:, : len(self.columns)])

    def reverse(self, values: Array) -> Array:
        """Return values of `columns` with those of --reverse reverse-scored."""
        if not (reversals := [own for own in self.reversals if own.column in self.columns]):
            return values
        positions = positions_of((own.column for own in reversals), self.columns)
        values = values.copy(order="F")
        values[:, positions] = np.array([own.low + own.high for own in reversals]) - values[:, positions]
        return values

    def with_categories(self, numbers: Array, categories: Mapping[str, Categorical]) -> Array:
        """Return a matrix of numbers with a column added for each categorical variable.

        That column has a hash of each row's category, between 0 and 1, or NaN if it is missing. So the column is empty
        or constant, and rows are complete or equal, just where that is true of the categories. No fit takes the hashes.
        """
        own = [categories[name] for name in self.categorical_variables]
        hashes = [np.where(column.codes < 0, np.nan, column.hashes / 2**64) for column in own]
        return np.vstack([numbers.T, *hashes]).T if own else numbers

    def variable_values(self, inputs: Array, place: Place) -> Array:
        """Return the transformed variables, given a matrix of `columns` followed by the categorical variables.

        `place` names a row in an error.
        """
        numbers, categories = np.hsplit(inputs, [len(self.columns)])
        if self.input_fill:
            is_filled = np.isnan(numbers) & ~np.isnan(inputs).all(axis=1, keepdims=True)
            numbers = np.where(is_filled, self.input_fill, numbers)
        numbers = apply_transform(self.steps, numbers, self.columns, place)[:, self._positions]
        return np.hstack([numbers, categories]) if self.categorical_variables else numbers

    def raw_values(self, batch: Batch) -> Array:
        """Return a batch's numeric variables as the file has them, before --reverse and --transform."""
        return batch.values[:, : len(self.columns)][:, self._positions]

    def raw_totals(self, batch: Batch) -> ColumnTotals:
        """Return the totals of a batch's `raw_values`."""
        return (batch.totals or ColumnTotals.of(batch.values)).subset(self._positions)

    def answers(self, batch: Batch) -> Array:
        """Return a batch's numeric variables after --reverse, and before --transform."""
        return self.column_values(batch)[:, self._positions]

    def in_original_units(self, values: Array) -> Array:
        """Return the variables with --transform and --reverse undone, unless a step is across the row.

        Any further columns, which are indicators, stay as they are.
        """
        if self.inputs:
            return values
        numbers, indicators = np.hsplit(values, [len(self.columns)])
        return np.hstack([self.reverse(undo_transform(self.steps, numbers, self.columns)), indicators])

    def fill_values(self, columns: ColumnMoments, policy: str | None) -> Array:
        """Return the number that replaces a missing value in each variable, on the scale after --transform.

        `policy` is the value of --missing. The number is the variable's mean or, under half-min, half of its smallest
        value before the transform. After a transform across the row no number is missing any more.
        """
        if policy != "half-min" or self.inputs:
            return columns.means
        count = len(self.columns)
        halves = undo_transform(self.steps, columns.low[None, :count], self.columns) / 2
        fill = apply_transform(self.steps, halves, self.columns, place_of_fill)[0]
        return np.append(np.nan_to_num(fill), columns.means[count:])

    def with_input_fill(self, inputs: ColumnMoments, policy: str | None) -> "Schema":
        """Return the schema with `input_fill` computed from the moments of the columns before the transform.

        A column without any value in those moments keeps the fill value that it had.
        """
        fill = np.where(inputs.rows > 0, self.without_transform().fill_values(inputs, policy), np.nan)
        fill = fill[: len(self.inputs)]
        return replace(self, input_fill=tuple(np.where(np.isnan(fill), self.input_fill or np.nan, fill).tolist()))

    def first_missing(self, batch: Batch, rows: Rows) -> Cell | None:
        """Return a batch's first missing value in any column that a row needs to be complete, or None."""
        if not rows.has_missing:
            return None
        numbers = (*self.columns, *self.numeric_covariates)
        is_missing = [np.isnan(batch.values[:, : len(numbers)]), *(own.codes < 0 for own in rows.categories.values())]
        return first_marked(batch.place, np.column_stack(is_missing), (*numbers, *rows.categories))

    def check_category_count(self, column: str, count: int) -> None:
        """Raise DataError if a categorical variable or covariate has more categories than the limit."""
        if count > MAX_CATEGORIES:
            flag = (
                "--one-hot" if column in self.one_hot else "--protect" if column in self.protected else "--covariates"
            )
            raise DataError(
                f"{quoted(column)} has over {MAX_CATEGORIES:,} categories, which is the limit. It may be an "
                f"identifier or a measurement: take it out of {flag}."
            )

    @property
    def _category_columns(self) -> tuple[str, ...]:
        """Return the names of the variables and the covariates that hold categories."""
        return (*self.categorical_variables, *self.categorical_covariates)

    @cached_property
    def _positions(self) -> Array | slice:
        """Return the positions of the numeric variables among `columns`."""
        names = self.numeric_variables
        return slice(len(names)) if self.columns == names else positions_of(names, self.columns)

    def _checked_weights(self, batch: Batch) -> Array | None:
        """Return a batch's weights, with 0 for a missing one, or raise DataError at the first that is not valid."""
        if not self.weights:
            return None
        weights = np.nan_to_num(batch.values[:, -1])
        is_extreme = (weights > _LARGEST_WEIGHT) | ((weights > 0) & (weights < _SMALLEST_WEIGHT))
        faults = {
            "is negative. Correct it, or add --na if it means missing": weights < 0,
            "is too large or too small. Rescale the weights": is_extreme,
        }
        if self.frequency_weights:
            faults["is not a whole number. For survey weights use --sampling-weights"] = weights % 1 != 0
        for fault, is_faulty in faults.items():
            if cell := first_marked(batch.place, is_faulty[:, None], [self.weights]):
                raise DataError(f"{cell}: the weight {weights[cell.row]:g} {fault}.")
        return weights

    def _check_range(self, batch: Batch) -> None:
        """Raise DataError at a batch's first value outside --range."""
        declared = [own for own in self.reversals if own.is_declared and own.column in self.columns]
        if not (self.answer_range or declared):
            return
        low, high = self.answer_range or (declared[0].low, declared[0].high)
        names = self.numeric_variables if self.answer_range else [own.column for own in declared]
        values = batch.values[:, positions_of(names, self.columns)]
        if cell := first_marked(batch.place, (values < low) | (values > high), names):
            value = values[cell.row, names.index(cell.column)]
            raise DataError(
                f"{cell}: {value:g} is outside --range {low:g}:{high:g}. Add --na {value:g} if it means no answer, "
                "or leave the column out if it is no item."
            )


def schema_options(holder: Options | Schema) -> dict[str, Any]:
    """Return the value of each of `SCHEMA_OPTIONS` in some options or in a schema, by its name."""
    return {name: getattr(holder, name) for name in SCHEMA_OPTIONS}


def saved_fields(dataclass_type: Any) -> dict[str, Field[Any]]:
    """Return the fields of a dataclass that a model's file stores, by their names."""
    return {own.name: own for own in fields(dataclass_type) if own.metadata.get("saved", True)}


def forbidden_missing_error(cell: Cell) -> DataError:
    """Return the error of --missing error for a cell without a value."""
    return DataError(f"{cell} has no value. --missing error forbids that: fill it in, or use --missing drop.")


def positions_of(names: Iterable[str], among: Iterable[str]) -> Array:
    """Return the position of each of the names in a list that has them all."""
    positions = {name: at for at, name in enumerate(among)}
    return np.array([positions[name] for name in names], dtype=int)


def place_of_fill(row: int) -> str:
    """Return the words that stand in an error for a file and line, when the value at fault was imputed."""
    return "A row with imputed values"


def _without_none(*names: str | None) -> list[str]:
    """Return the names that are not None. An unnamed column has the name ""."""
    return [name for name in names if name is not None]
