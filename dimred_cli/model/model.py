"""A PCA model, which also rebuilds rows and measures how far they lie from the fitted ones."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import strings, to_arrow
from dimred_cli.core.compatibility import LIMITS_NEED_PEARSON
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.outputs import DRIFT_TABLES
from dimred_cli.core.table import Table, numbered
from dimred_cli.core.text import named
from dimred_cli.stats.discriminant import posteriors, relative_distances
from dimred_cli.stats.outliers import (
    Limits,
    MeanAndDeviation,
    fitted_limits,
    new_limits,
    shared_limits,
    too_tight_for_new_rows,
)
from dimred_cli.summary.labels import number_key
from dimred_cli.summary.preprocessing import Preprocessor
from dimred_cli.summary.schema import Schema
from dimred_cli.summary.transforms import undo_transform

# PART: Scale scores: the mean of each scale's answered items, in the answers' own units.


@dataclass(frozen=True)
class ScaleKeys:
    names: tuple[str, ...]
    # Variables by scales: 1 for an item, -1 for a reversed one, and 0 otherwise.
    keys: Array
    # How many answers each scale's score needs.
    fewest: Array
    # For each scale, the lowest and the highest answer.
    low: Array
    high: Array
    # Whether those two came from --range, and not from the answers.
    range_is_declared: bool
    # The names of the scales whose items have no range of answers in common.
    mixed_units: tuple[str, ...] = ()

    @property
    def refusal(self) -> str | None:
        """Return why there are no scale scores, or None if there are."""
        if not self.mixed_units:
            return None
        return (
            f"the items of {named(self.mixed_units)} have no range of answers in common, so their mean has no unit. "
            "For a mean of standardised items, fit with --score-method mean and take the scores; if the items are "
            "answers on one scale, fit with --range LOW:HIGH"
        )

    @property
    def declared_range(self) -> tuple[float, float] | None:
        return (self.low[0], self.high[0]) if self.range_is_declared else None

    def table(self, answers: Array) -> Table:
        """A reversed answer x counts as low + high − x."""
        present = ~np.isnan(answers)
        answered = present @ np.abs(self.keys)
        totals = np.where(present, answers, 0) @ self.keys + (self.low + self.high) * (
            present @ (self.keys < 0).astype(float)
        )
        means = totals / np.where(answered >= self.fewest, answered, np.nan)
        return Table(list(self.names), list(means.T))


# PART: What turns rows into row-table columns. `--scores` and `apply` share it, and `--save` writes it.


@dataclass(frozen=True, kw_only=True)
class Model:
    """Scores are ((x − center) / scale) · weights. A row with a gap has NaN throughout."""

    kind: ClassVar[str]
    prefix: ClassVar[str]
    # What `shares` are shares of.
    measure: ClassVar[str] = "variance"
    row_tables: ClassVar[tuple[str, ...]] = ("scores",)

    schema: Schema
    # One for each variable.
    center: Array
    scale: Array
    # Variables by axes.
    weights: Array
    # One for each axis, for the labels of a figure.
    shares: Array
    preprocessor: Preprocessor

    @property
    def variables(self) -> tuple[str, ...]:
        """Return the names of the variables."""
        return self.schema.variables

    @property
    def k(self) -> int:
        return self.weights.shape[1]

    @property
    def axis_names(self) -> list[str]:
        return numbered(self.prefix, self.k)

    @property
    def scales(self) -> ScaleKeys | None:
        return None

    def unavailable_tables(self) -> dict[str, str]:
        """Return the tables of `apply` that this model cannot give, each with the reason."""
        needs = {
            "a pca": ("reconstruction", "outliers", "contributions", *DRIFT_TABLES),
            "an lda": ("predictions", "confusion"),
            "an fa": ("scale-scores",),
        }
        others = {kind: tables for kind, tables in needs.items() if not kind.endswith(f" {self.kind}")}
        return {table: f"it needs {kind} model" for kind, tables in others.items() for table in tables}

    def width(self, table: str) -> int:
        """How many values a row needs while this table is computed."""
        return self.k

    def standardized(self, values: Array) -> Array:
        centred = values - self.center
        centred /= self.scale
        return centred

    def scores(self, values: Array) -> Array:
        # Blocks are column-major, and this way round the product takes half the time.
        return (self.weights.T @ self.standardized(values).T).T

    def table(self, name: str, values: Array, scores: Array) -> Table:
        """One of `row_tables`, for rows with these values and scores."""
        return Table(self.axis_names, list(scores.T))


@dataclass(frozen=True, kw_only=True)
class FaModel(Model):
    kind = "fa"
    prefix = "F"
    row_tables = ("scores", "scale-scores")

    # An old model may have none of these. The loadings are the pattern, variables by factors.
    loadings: Array | None = None
    names: tuple[str, ...] | None = None
    scale_keys: ScaleKeys | None = None

    @property
    def axis_names(self) -> list[str]:
        return list(self.names) if self.names else super().axis_names

    @property
    def scales(self) -> ScaleKeys | None:
        return self.scale_keys

    def unavailable_tables(self) -> dict[str, str]:
        """Return the tables of `apply` that this model cannot give, each with the reason."""
        reason = self.scales.refusal if self.scales else "this model has no keys, so fit it again and --save it"
        return super().unavailable_tables() | ({"scale-scores": reason} if reason else {})


# PART: An LDA model, which also classifies.


@dataclass(frozen=True, kw_only=True)
class LdaModel(Model):
    kind = "lda"
    prefix = "LD"
    measure = "separation"
    row_tables = ("scores", "predictions")

    classes: tuple[str, ...]
    # Whether the classes were numbers, of which 1 and 1.0 are one.
    numeric_classes: bool
    priors: Array
    # Classes by axes.
    centroids: Array
    # Variables by axes: the within-class correlations. An old model may lack them.
    loadings: Array | None = None

    @cached_property
    def class_keys(self) -> tuple[str, ...]:
        """The classes as rows are labelled with them, where every spelling of a number is one."""
        if not self.numeric_classes:
            return self.classes
        return tuple(number_key(name, self.schema.parsing.decimal) for name in self.classes)

    def narrowed(self, positions: Array, loadings: Array) -> "LdaModel":
        """With these variables alone, which have these loadings. The others must have no weight."""
        return replace(
            self,
            schema=replace(self.schema, variables=tuple(self.variables[at] for at in positions)),
            center=self.center[positions],
            scale=self.scale[positions],
            weights=self.weights[positions],
            loadings=loadings,
            preprocessor=replace(self.preprocessor, fill=self.preprocessor.fill[positions]),
        )

    def width(self, table: str) -> int:
        return self.k if table == "scores" else len(self.classes)

    def posteriors(self, scores: Array) -> Array:
        """Rows by classes."""
        return posteriors(relative_distances(scores, self.centroids), self.priors)

    def predictions(self, chances: Array) -> Table:
        predicted = strings(self.classes).take(to_arrow(chances.argmax(axis=1), ~np.isnan(chances[:, 0])))
        return Table(["predicted", *(f"p_{label}" for label in self.classes)], [predicted, *chances.T])

    def table(self, name: str, values: Array, scores: Array) -> Table:
        if name == "predictions":
            return self.predictions(self.posteriors(scores))
        return super().table(name, values, scores)


# PART: A PCA model, which also rebuilds rows and measures how far they lie from the fitted ones.


ONLY_LEADING = (
    "it needs every eigenvalue, and the table was so large that only the leading components were found; "
    "fit fewer variables, as with --top"
)


@dataclass(frozen=True)
class Distances:
    """Each array has an entry for each row."""

    t2: Array
    q: Array
    flagged: Array
    # The position of a variable for each flagged row, and 0 elsewhere.
    contributors: Array


@dataclass(frozen=True, kw_only=True)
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
    fitted_q: MeanAndDeviation | None = None
    held_out_q: MeanAndDeviation | None = None
    # Whether fitted and new rows have the same limits, as they do in the oldest models.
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
        return not self.truncated and self.preprocessor.correlation == "pearson"

    def unavailable_tables(self) -> dict[str, str]:
        """Return the tables of `apply` that this model cannot give, each with the reason."""
        reason = ONLY_LEADING if self.truncated else LIMITS_NEED_PEARSON.format(o=self.preprocessor)
        without_limits = {} if self.has_limits else dict.fromkeys(("outliers", *DRIFT_TABLES), reason)
        return super().unavailable_tables() | without_limits

    @property
    def lacks_limit_of_q(self) -> bool:
        """Return whether the outlier limit of Q is withheld for new rows.

        It is withheld where it would come from the eigenvalues of few rows, because many clean rows would exceed it.
        """
        return not self.held_out_q and too_tight_for_new_rows(self.n, self.k, self.dropped_eigenvalues, self.alpha)

    @property
    def dropped_eigenvalues(self) -> Array:
        if self.truncated:
            raise Unavailable(f"No limit for outliers is available: {ONLY_LEADING}.")
        return self.eigenvalues[self.k :]

    @cached_property
    def limits(self) -> Limits:
        """For new rows."""
        if self.shared_limits:
            t2, q = shared_limits(self.n, self.k, self.dropped_eigenvalues, self.alpha)
        else:
            t2, q = new_limits(self.n, self.k, self.dropped_eigenvalues, self.held_out_q, self.alpha)
        if self.lacks_limit_of_q:
            q = np.inf
        return Limits(t2 * self.inflation, q if self.held_out_q else q * self.inflation)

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
        return Table(list(self.variables), list(undo_transform(self.schema.transform, rebuilt).T))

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
    def limits(self) -> Limits:
        return fitted_limits(self.n, self.k, self.dropped_eigenvalues, self.fitted_q, self.alpha)
