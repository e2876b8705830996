"""Preprocessing as a fitted step: imputation, and regression on covariates. Scaling follows, in scaling.py.

A `Preprocessor` is fitted to merged statistics. It then applies to statistics, for a fit, and to rows, for scoring.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.options import Options
from dimred_cli.core.text import counted, named, quoted
from dimred_cli.stats.em import Coverage, EmEstimate, Patterns, SingularCovariance, fit_em, with_expectations
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.regression import Adjustment, Regression, fit_regression
from dimred_cli.stats.rows import Rows
from dimred_cli.summary.schema import NOT_SAVED, check_category_count
from dimred_cli.summary.statistics import Statistics


@dataclass(frozen=True, kw_only=True)
class Preprocessor:
    """What was learnt from the fitted rows in order to prepare any rows for a model. A model's file stores it."""

    # The value of --missing. `apply` may replace it.
    missing: str | None
    # Each variable's mean, which imputation puts in place of a missing value.
    fill: Array
    # Under --missing em, the covariances from which a row's missing values are inferred.
    covariance: Array | None = None
    # The effects of the covariates.
    adjustment: Adjustment | None = None
    # The kind of correlation that was analysed.
    correlation: str = "pearson"

    # These describe the fitting itself.
    regression: Regression | None = field(default=None, metadata=NOT_SAVED)
    converged: bool = field(default=True, metadata=NOT_SAVED)

    @classmethod
    def fit(
        cls, statistics: Statistics, variables: Sequence[str], options: Options, start: "Preprocessor | None" = None
    ) -> "Preprocessor":
        """Return the imputation and covariate regression fitted to these statistics, or raise DataError if that fails.

        EM begins at the estimates of `start`, if given.
        """
        if statistics.patterns:
            return _fit_by_em(statistics.patterns, variables, options, start)
        if options.keeps_incomplete_rows:
            assert statistics.columns
            fill = statistics.columns.means
        else:
            fill = statistics.filled(None).moments.mean[: len(variables)]
        preprocessor = cls(missing=options.missing, fill=fill, correlation=options.correlation)
        if not options.covariates:
            return preprocessor
        joint = statistics.filled(fill if options.imputes else None)
        check_category_count(*Counter(column for column, _ in joint.terms + joint.stratum_terms).most_common(1)[0])
        regression = fit_regression(joint)
        return replace(preprocessor, adjustment=regression.adjustment, regression=regression)

    @property
    def imputes(self) -> bool:
        """Return whether --missing is mean. It is false under em, although `impute` fills values in then too."""
        return self.missing == "mean"

    def moments(self, statistics: Statistics) -> Moments:
        """Return the moments that the rows behind these statistics have after imputation and regression."""
        joint = statistics.filled(self.fill if self.imputes else None)
        return self.adjustment.residual_moments(joint) if self.adjustment else joint.moments

    def impute(self, rows: Rows) -> Rows:
        """Return the rows with their missing values filled in, if --missing says so. Rows with no values stay empty."""
        if self.missing == "em" and rows.has_missing:
            assert self.covariance is not None
            return replace(rows, values=with_expectations(rows.values, self.fill, self.covariance))
        return rows.filled(self.fill) if self.imputes else rows

    def fitted_rows(self, rows: Rows) -> Rows:
        """Return the rows that a fit without a target rests on, imputed but not yet adjusted for covariates."""
        rows = rows.without_target()
        return rows.with_positive_weight() if self.missing == "pairwise" else self.impute(rows).complete()

    def transform(self, rows: Rows) -> tuple[Rows, Array | None]:
        """Return the imputed rows less the covariates' effects, and those effects or None. No --transform is done."""
        rows = self.impute(rows)
        if self.adjustment is None:
            return rows, None
        explained = self.adjustment.explained(rows)
        return replace(rows, values=rows.values - explained, has_missing=True), explained


def _fit_by_em(
    patterns: Patterns, variables: Sequence[str], options: Options, start: Preprocessor | None
) -> Preprocessor:
    """Return the preprocessor with the EM means and covariances, or raise DataError if they cannot be estimated."""
    _check_coverage(patterns.coverage, variables)
    try:
        initial = EmEstimate(start.fill, start.covariance) if start and start.covariance is not None else None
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
