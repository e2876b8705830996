"""Preprocessing as a fitted step: imputation, one-hot encoding, and regression on covariates. Scaling is in scaling.py.

A `Preprocessor` is fitted to merged statistics. It then applies to statistics, for a fit, and to rows, for scoring.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError, Unavailable
from dimred_cli.core.merging import Part, total_of
from dimred_cli.core.options import IMPUTATIONS, Options
from dimred_cli.core.text import counted, listing, named, quoted
from dimred_cli.readers.source import CHUNK_CELLS, Cell, Place
from dimred_cli.stats.column_moments import ColumnMoments
from dimred_cli.stats.em import Coverage, EmEstimate, Patterns, SingularCovariance, fit_em, with_expectations
from dimred_cli.stats.joint_moments import OUTCOME, JointMoments
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.regression import Adjustment, Confounded, Regression, fit_regression
from dimred_cli.stats.rows import Rows, Term, stacked
from dimred_cli.summary.one_hot import OneHot
from dimred_cli.summary.schema import NOT_SAVED, Schema, place_of_fill, positions_of
from dimred_cli.summary.statistics import Statistics


@dataclass(frozen=True, kw_only=True)
class Preprocessor:
    """What was learnt from the fitted rows in order to prepare any rows for a model. A model's file stores it."""

    # The value of --missing. `apply` may replace it.
    missing: str | None
    # What imputation puts in place of a missing value of each of the schema's variables: by default, its mean.
    fill: Array
    # Under --missing em, the covariances from which a row's missing values are inferred.
    covariance: Array | None = None
    # The categories of the categorical variables.
    encoding: OneHot | None = None
    # The effects of the covariates.
    adjustment: Adjustment | None = None
    # The kind of correlation that was analysed.
    correlation: str = "pearson"

    # These describe the fitting itself.
    regression: Regression | None = field(default=None, metadata=NOT_SAVED)
    converged: bool = field(default=True, metadata=NOT_SAVED)
    # For rows that have kept their inputs: the schema with the fill values of the fitted ones among them.
    refitted_schema: Schema | None = field(default=None, metadata=NOT_SAVED)

    @classmethod
    def fit(
        cls, statistics: Statistics, schema: Schema, options: Options, whole: "Preprocessor | None" = None
    ) -> "Preprocessor":
        """Return the imputation, the encoding and the regression fitted to these statistics, or raise DataError.

        For a fold, a group or a resample, `whole` is the preprocessor of all the rows. It decides which categories
        there are, so that the fits can be compared, and gives EM its start. Under lda the commonest get no indicator.
        """
        if statistics.patterns:
            return _fit_by_em(statistics.patterns, schema.variables, options, whole)
        refitted_schema = None
        if statistics.rows:
            rows = stacked(statistics.rows)
            assert rows.inputs is not None
            inputs = ColumnMoments.of(Rows(rows.inputs, rows.has_missing, rows.weights))
            refitted_schema = schema.with_input_fill(inputs, options.missing)
            statistics = Statistics.of(_refilled(rows, refitted_schema), options)
        if options.keeps_incomplete_rows:
            assert statistics.columns
            fill = schema.fill_values(statistics.columns, options.missing)
        else:
            fill = statistics.filled(None).moments.mean[: len(schema.variables)]
        fitted = cls(
            missing=options.missing, fill=fill, correlation=options.correlation, refitted_schema=refitted_schema
        )
        if not (schema.categorical_variables or schema.covariates):
            return fitted

        joint = statistics.filled(fill if options.imputes else None)
        if schema.categorical_variables:
            encoding = OneHot.fit(
                joint, schema, whole.encoding if whole else None, drops_commonest=options.command == "lda"
            )
            fitted = replace(fitted, encoding=encoding)
            joint = encoding.moments(joint, options.imputes)
        if not schema.covariates:
            return fitted
        try:
            regression = fit_regression(joint, schema.covariates, schema.protected)
        except Confounded:
            where = "In a fold, a group or a resample, the" if whole else "The"
            raise Unavailable(
                f"{where} effects of {listing(schema.covariates)} cannot be told apart from those of "
                f"{listing(schema.protected)}, as when each batch holds one class only. "
                "Add rows that mix them, or leave out --covariates and --protect."
            ) from None
        return replace(fitted, adjustment=regression.adjustment, regression=regression)

    @property
    def imputes(self) -> bool:
        """Return whether missing values become `fill`. It is false under em, although `impute` fills them then too."""
        return self.missing in IMPUTATIONS

    def variables(self, schema: Schema) -> tuple[str, ...]:
        """Return the names of the variables that a fit takes: the schema's numeric ones, and then the indicators."""
        return (*schema.numeric_variables, *self.encoding.names) if self.encoding else schema.variables

    def sources(self, schema: Schema) -> Array:
        """Return, for each numeric variable and each indicator, the position of its column in `schema.variables`."""
        numeric = len(schema.numeric_variables)
        columns = [column for column, _ in self.encoding.indicators] if self.encoding else []
        return np.append(np.arange(numeric), numeric + positions_of(columns, schema.categorical_variables))

    def moments(self, statistics: Statistics) -> Moments:
        """Return the moments of the rows after imputation, one-hot encoding and the removal of covariates.

        `statistics` are those of the rows as they were read. A numeric outcome, if there is one, is the last column.
        """
        if self.refitted_schema and statistics.rows:
            joint = JointMoments.of(self.impute(stacked(statistics.rows)).complete())
        else:
            joint = statistics.filled(self.fill if self.imputes else None)
        if self.encoding:
            joint = self.encoding.moments(joint, self.imputes)
        if self.adjustment:
            joint = self.adjustment.residuals(joint)
        moments = joint.with_terms([OUTCOME] if OUTCOME in joint.terms else []).moments
        return moments.without_classes() if joint.stratified_by else moments

    def impute(self, rows: Rows) -> Rows:
        """Return the rows with their missing values filled in, if --missing says so. Rows with no values stay empty."""
        if self.missing == "em" and rows.has_missing:
            assert self.covariance is not None
            return replace(rows, values=with_expectations(rows.values, self.fill, self.covariance))
        if self.refitted_schema:
            rows = _refilled(rows, self.refitted_schema)
        return rows.filled(self.fill) if self.imputes else rows

    def fitted_rows(self, rows: Rows) -> Rows:
        """Return the rows that a fit without a target rests on, imputed but not yet encoded or adjusted."""
        rows = rows.without_target()
        return rows.with_positive_weight() if self.missing == "pairwise" else self.impute(rows).complete()

    def transform(self, rows: Rows) -> Rows:
        """Return the rows imputed, encoded, and less the covariates' effects. The schema has done any --transform."""
        rows = self.impute(rows)
        if self.encoding:
            rows = self.encoding.transform(rows)
        if self.adjustment:
            rows = replace(rows, values=rows.values - self.adjustment.explained(rows), has_missing=True)
        return rows

    def project(self, rows: Rows, center: Array, basis: Array) -> Array:
        """Return (x − center)·basis for the rows x that `transform` gives, without forming their indicators."""
        if not self.encoding:
            return (self.transform(rows).values - center) @ basis
        rows = self.impute(rows)
        numeric = len(center) - len(self.encoding.indicators)
        scores = (rows.values[:, :numeric] - center[:numeric]) @ basis[:numeric]
        scores += self.encoding.times(rows, basis[numeric:]) - center[numeric:] @ basis[numeric:]
        if self.adjustment:
            scores -= replace(self.adjustment, slopes=self.adjustment.slopes @ basis).explained(rows)
        scores[~rows.is_complete] = np.nan
        return scores

    def slices(self, rows: Rows) -> Iterator[Rows]:
        """Yield the rows in consecutive parts, each so short that `transform` makes no large matrix of indicators."""
        length = 1 + CHUNK_CELLS // len(self.encoding.categories) if self.encoding else len(rows)
        if len(rows) <= length:
            yield rows
        else:
            yield from map(rows.at, np.array_split(np.arange(len(rows)), 1 + len(rows) // length))

    def sum_over_slices(self, function: Callable[[Rows], Part], rows: Rows) -> Part:
        """Return the sum of the function's results for the `slices` of the rows."""
        return total_of(map(function, self.slices(rows)))

    def without_unseen(self, rows: Rows, schema: Schema, place: Place | None) -> tuple[Rows, tuple[Term, ...]]:
        """Return the rows with a missing value in place of each category that the fit never saw, and those categories.

        Rows that cannot be scored anyway are not checked. New rows, which have a `place`, raise DataError instead if
        the category is a covariate's, or if it is a variable's and --missing does not say what to do.
        """
        known = self.encoding.categories if self.encoding else ()
        known += self.adjustment.terms if self.adjustment else ()
        unseen: list[Term] = []
        original = rows
        for column in dict.fromkeys(column for column, category in known if category):
            own = rows.categories[column]
            is_unseen = (own.codes >= 0) & (own.positions_among(column, known) < 0)
            if not is_unseen.any() or not (is_unseen := is_unseen & self.impute(original).is_complete).any():
                continue
            is_covariate = column in schema.covariates
            if place and (is_covariate or self.missing in (None, "error")):
                row = int(is_unseen.argmax())
                policies = "drop" if schema.inputs or self.missing == "error" else "mean or drop"
                remedy = (
                    "leave them out with --where" if is_covariate else f"take it as missing with --missing {policies}"
                )
                raise DataError(
                    f"{Cell(place, row, column)}: the model never saw the category "
                    f"{quoted(own.labels[own.codes[row]])}. Check its spelling, fit the model again with such rows, or "
                    f"{remedy}."
                )
            unseen += [(column, own.labels[code]) for code in np.unique(own.codes[is_unseen]).tolist()]
            affected = slice(None) if is_covariate else schema.variables.index(column)
            rows = rows.without_category(column, is_unseen, affected)
        return rows, tuple(unseen)

    def subset(self, schema: Schema, positions: Array) -> tuple[Schema, "Preprocessor"]:
        """Return the schema and the preprocessor that make only the `variables` at these ascending positions."""
        sources = np.unique(self.sources(schema)[positions])
        numeric = len(schema.numeric_variables)
        narrowed = replace(
            self,
            fill=self.fill[sources],
            encoding=self.encoding and self.encoding.subset(positions[positions >= numeric] - numeric),
            adjustment=self.adjustment and self.adjustment.subset(positions),
        )
        return replace(schema, variables=tuple(schema.variables[at] for at in sources)), narrowed


def _refilled(rows: Rows, schema: Schema) -> Rows:
    """Return the rows imputed with the schema's fill values and transformed again, from the inputs that they kept."""
    if rows.inputs is None:
        return rows
    return replace(rows, values=schema.variable_values(rows.inputs, place_of_fill), inputs=None)


def _fit_by_em(
    patterns: Patterns, variables: Sequence[str], options: Options, whole: Preprocessor | None
) -> Preprocessor:
    """Return the preprocessor with the EM means and covariances, or raise DataError if they cannot be estimated."""
    _check_coverage(patterns.coverage, variables)
    try:
        initial = EmEstimate(whole.fill, whole.covariance) if whole and whole.covariance is not None else None
        estimate = fit_em(patterns, initial)
    except SingularCovariance as failure:
        names = named((variables[at] for at in failure.positions), 4)
        if len(failure.positions) == 1:
            raise DataError(
                f"{names} cannot be analysed, being constant in the rows that count. Use --exclude."
            ) from None
        raise DataError(
            f"--missing em finds a singular matrix: {names} determine one another in the rows that have them all. "
            "Either one is made from the others, or those rows are too few. Use --exclude, or --missing pairwise."
        ) from None
    # With the divisor n − 1, complete rows give their usual covariances.
    n = patterns.coverage.size(bool(options.sampling_weights))
    covariance = estimate.covariance * (n / (n - 1))
    return Preprocessor(missing="em", fill=estimate.means, covariance=covariance, converged=estimate.converged)


def _check_coverage(coverage: Coverage, variables: Sequence[str]) -> None:
    """Raise DataError unless there are more rows than variables, and each pair of variables occurs in some row."""
    rows = coverage.rows.sum()
    if rows <= len(variables):
        raise DataError(
            f"--missing em needs more rows than variables, and has {counted(rows, 'usable row')} for "
            f"{len(variables):,}. Choose fewer with --columns, or use --missing mean."
        )
    if unseen := [name for name, weight in zip(variables, np.diag(coverage.pair_weights)) if not weight]:
        raise DataError(f"{named(unseen)} cannot be analysed, being empty in the rows that count. Use --exclude.")
    apart = np.argwhere(np.triu(coverage.pair_weights == 0))
    if len(apart):
        first, second = (quoted(variables[at]) for at in apart[0])
        others = f" The same goes for {counted(len(apart) - 1, 'other pair')}." if len(apart) > 1 else ""
        raise DataError(
            f"No row has both {first} and {second}, so --missing em cannot estimate their covariance.{others} "
            "Use --exclude for one of each such pair."
        )
