"""A PCA model, which also rebuilds rows and measures how far they lie from the fitted ones."""

from dataclasses import fields
from functools import cached_property

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import strings, to_arrow
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.frozen import frozen, frozen_with_keywords
from dimred_cli.core.results.table import Table
from dimred_cli.models.model import Model
from dimred_cli.rows.transforms import untransformed
from dimred_cli.stats.spectrum import outliers

ONLY_LEADING = (
    "it needs every eigenvalue, and the table was so large that only the leading components were found; "
    "fit fewer variables, as with --top"
)


@frozen
class Distances:
    """Each array has an entry for each row."""

    t2: Array
    q: Array
    flagged: Array
    # The position of a variable for each flagged row, and 0 elsewhere.
    contributors: Array


@frozen_with_keywords
class PcaModel(Model):
    kind = "pca"
    prefix = "PC"
    row_tables = ("scores", "reconstruction", "outliers", "contributions")

    # All of them, since the limit of Q depends on those that were dropped.
    eigenvalues: Array
    # Whether only the first k were found after all. Such a model judges neither outliers nor drift.
    truncated: bool = False
    n: float
    whiten: bool
    alpha: float
    # Where rows are few, the limits of Q come from these: the spread of the fitted rows' Q, and that of the cube roots
    # of their leave-one-out Q.
    fitted_q: outliers.Spread | None = None
    held_out_q: outliers.Spread | None = None
    # A model that was first saved in format 1 has the same limits for fitted and new rows.
    shared_limits: bool = False
    # After covariates, a new row's residuals have so many times the variance of the fitted rows'.
    inflation: float = 1
    # It tells a variable that is nearly always the same from one that has become stuck.
    least_kurtosis: Array | None = None
    # Of the variables once they are scaled.
    variances: Array | None = None
    # Of the scaled variables too, with 0 where it is unknown. It shows how seldom a variable stands still.
    interquartile_ranges: Array | None = None
    # Each variable's share of missing values, and the number of rows that the shares are of.
    missing_shares: Array | None = None
    rows_read: float | None = None
    # Only after a Spearman or polychoric fit, whose eigenvalues are not the variances of the scores.
    score_variances: Array | None = None

    @property
    def has_limits(self) -> bool:
        """Return whether the model can judge outliers."""
        return not self.truncated and self.preparation.correlation == "pearson"

    @property
    def lacks_limit_of_q(self) -> bool:
        """Return whether the outlier limit of Q is withheld for new rows.

        It is withheld where it would come from the eigenvalues of few rows, because many clean rows would exceed it.
        """
        return not self.held_out_q and outliers.too_tight_for_new_rows(
            self.n, self.k, self.dropped_eigenvalues, self.alpha
        )

    @property
    def dropped_eigenvalues(self) -> Array:
        if self.truncated:
            raise Unavailable(f"No limit for outliers is available: {ONLY_LEADING}.")
        return self.eigenvalues[self.k :]

    @cached_property
    def limits(self) -> outliers.Limits:
        """For new rows."""
        if self.shared_limits:
            t2, q = outliers.shared_limits(self.n, self.k, self.dropped_eigenvalues, self.alpha)
        else:
            t2, q = outliers.new_limits(self.n, self.k, self.dropped_eigenvalues, self.held_out_q, self.alpha)
        if self.lacks_limit_of_q:
            q = np.inf
        return outliers.Limits(t2 * self.inflation, q if self.held_out_q else q * self.inflation)

    def for_fitted_rows(self) -> "PcaModel":
        return _ForFittedRows(**{field.name: getattr(self, field.name) for field in fields(self)})

    @property
    def _divisors(self) -> Array | float:
        variances = self.eigenvalues[: self.k] if self.score_variances is None else self.score_variances
        return np.sqrt(variances) if self.whiten else 1.0

    def width(self, table: str) -> int:
        return len(self.variables) if table in ("reconstruction", "contributions") else self.k

    def scores(self, values: Array) -> Array:
        return super().scores(values) / self._divisors

    def rebuilt(self, scores: Array, variables: Array | slice = slice(None)) -> Array:
        """From as many leading scores as are given, before any transform is undone."""
        axes = (self.weights[variables] * self._divisors)[:, : scores.shape[1]]
        return scores @ axes.T * self.scale[variables] + self.center[variables]

    def _squared_residuals(self, standardized: Array, scores: Array) -> Array:
        return (standardized - (scores * self._divisors) @ self.weights.T) ** 2

    def distances(self, values: Array, scores: Array) -> Distances:
        standardized = self.standardized(values)
        unwhitened = scores * self._divisors
        leverages = unwhitened / self.eigenvalues[: self.k]
        squared_residuals = self._squared_residuals(standardized, scores)
        t2 = (unwhitened * leverages).sum(axis=1)
        q = squared_residuals.sum(axis=1)
        t2_share = t2 / self.limits.t2
        q_share = q / self.limits.q
        flagged = np.maximum(t2_share, q_share) > 1
        # A flagged row's contributor adds most to whichever distance is further past its limit.
        parts_of_t2 = standardized[flagged] * (leverages[flagged] @ self.weights.T)
        by_q = (q_share > t2_share)[flagged, None]
        contributors = np.zeros(len(values), dtype=int)
        contributors[flagged] = np.where(by_q, squared_residuals[flagged], parts_of_t2).argmax(axis=1)
        return Distances(t2, q, flagged, contributors)

    def table(self, name: str, values: Array, scores: Array) -> Table:
        if name == "outliers":
            return self._outliers(self.distances(values, scores))
        if name == "contributions":
            return Table(list(self.variables), list(self._squared_residuals(self.standardized(values), scores).T))
        return super().table(name, values, scores)

    def reconstruction(self, scores: Array, explained: Array | None = None) -> Table:
        """`explained` is the covariates' part of each value."""
        rebuilt = self.rebuilt(scores)
        if explained is not None:
            rebuilt += explained
        return Table(list(self.variables), list(untransformed(self.preparation.transform, rebuilt).T))

    def _outliers(self, found: Distances) -> Table:
        return Table.of(
            t2=found.t2,
            q=found.q,
            outlier=to_arrow(found.flagged, ~np.isnan(found.t2)),
            contributor=strings(self.variables).take(to_arrow(found.contributors, found.flagged)),
        )

    @property
    def plane(self) -> Array:
        """For the projection figure: the variable that weighs most in PC1, and another that does in PC2."""
        sizes = np.abs(self.weights[:, [0, min(1, self.k - 1)]]).round(9)
        first, second = np.argsort(-sizes, axis=0, kind="stable").T
        return np.sort([first[0], *second[second != first[0]][:1]])

    @property
    def projected_components(self) -> int:
        """With every component each point would be its own reconstruction, which shows nothing."""
        return self.k if self.k < len(self.variables) else 1


class _ForFittedRows(PcaModel):
    """The same model, judging the rows that it was fitted to."""

    @cached_property
    def limits(self) -> outliers.Limits:
        return outliers.fitted_limits(self.n, self.k, self.dropped_eigenvalues, self.fitted_q, self.alpha)
