"""The fitted models, which turn rows into scores and other row tables.

A fit and `apply` score rows with the same model, and --save writes it. The names of the fields are the keys of the
saved file (see `file.py`).
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import strings, to_arrow
from dimred_cli.core.compatibility import LIMITS_NEED_PEARSON
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.outputs import DRIFT_TABLES, SCALE_TABLES
from dimred_cli.core.table import Table, axis_names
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
from dimred_cli.summary.schema import NOT_SAVED, Schema

_NEEDS_ALL_EIGENVALUES = (
    "it needs every eigenvalue, and the table was so large that only the leading components were found; "
    "fit fewer variables, as with --top"
)


@dataclass(frozen=True)
class ScaleKeys:
    """The scoring keys of a questionnaire: which items make up each scale, and which are reverse-scored."""

    names: tuple[str, ...]
    # Variables by scales: 1 for an item, -1 for a reversed one, and 0 otherwise.
    keys: Array
    # For each scale, the minimum number of answered items that a score needs.
    fewest: Array
    # For each scale, the lowest and the highest answer.
    low: Array
    high: Array
    # Whether `low` and `high` came from --range, and not from the answers.
    range_is_declared: bool
    # The names of the scales whose items have no range of answers in common.
    mixed_units: tuple[str, ...] = ()

    @property
    def unavailable_reason(self) -> str | None:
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
        """Return the lowest and the highest answer that --range gave, or None without that option."""
        return (self.low[0], self.high[0]) if self.range_is_declared else None

    def scores(self, answers: Array) -> Array:
        """Return the scale scores: for each row, the mean of each scale's answered items, in the answers' units.

        A reverse-scored answer x counts as low + high − x. A score with too few answers is NaN.
        """
        present = ~np.isnan(answers)
        answered = present @ np.abs(self.keys)
        answered_reversed = present @ (self.keys < 0).astype(float)
        totals = np.where(present, answers, 0) @ self.keys + (self.low + self.high) * answered_reversed
        return totals / np.where(answered >= self.fewest, answered, np.nan)


@dataclass(frozen=True, kw_only=True)
class Model:
    """A linear map from p variables to k axes, with the schema and the preprocessor that prepare rows for it.

    The scores are ((x − center) / scale) · weights. A row with a missing value has NaN for every score.
    """

    kind: ClassVar[str]
    # The start of each axis's name, such as "PC".
    prefix: ClassVar[str]
    # The tables that have a row for each row of data.
    row_tables: ClassVar[tuple[str, ...]] = ("scores",)

    schema: Schema
    # One entry for each variable.
    center: Array
    scale: Array
    # Variables by axes.
    weights: Array
    # Each axis's proportion of the variance, or of the separation between classes, for the labels of a figure.
    shares: Array
    preprocessor: Preprocessor
    # The names that the user gave to the axes.
    names: tuple[str, ...] | None = None

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """Return the names of the model's variables: the numeric columns, and then indicators such as sex=male."""
        return self.preprocessor.variables(self.schema)

    @property
    def k(self) -> int:
        """Return the number of axes."""
        return self.weights.shape[1]

    @property
    def axis_names(self) -> list[str]:
        """Return the names of the axes, which are PC1, PC2 and the like unless the user gave others."""
        return axis_names(self.prefix, self.k, self.names)

    @property
    def scales(self) -> ScaleKeys | None:
        """Return the scoring keys of the model's scales, which only a factor model can have."""
        return None

    def unavailable_tables(self) -> dict[str, str]:
        """Return the tables of `apply` that this model cannot give, each with the reason."""
        needs = {
            "a pca": ("reconstruction", "outliers", "contributions", *DRIFT_TABLES),
            "an lda": ("predictions", "confusion"),
            "an fa": SCALE_TABLES,
        }
        others = {kind: tables for kind, tables in needs.items() if not kind.endswith(f" {self.kind}")}
        return {table: f"it needs {kind} model" for kind, tables in others.items() for table in tables}

    def values_per_row(self, table: str) -> int:
        """Return the number of values that computing this row table takes for each row, which limits a batch's size."""
        return self.k

    @property
    def basis(self) -> Array:
        """Return the p × k matrix that turns centred values into scores."""
        return self.weights / self.scale[:, None]

    def standardized(self, values: Array) -> Array:
        """Return the rows centred and scaled as the fitted rows were."""
        centred = values - self.center
        centred /= self.scale
        return centred

    def scores(self, values: Array) -> Array:
        """Return the n × k scores of preprocessed rows."""
        # Batches are column-major, so the transposed product takes half the time.
        return (self.basis.T @ (values - self.center).T).T

    def table(self, name: str, values: Array, scores: Array) -> Table:
        """Return the `scores` table, whatever the `name`. Subclasses add their other `row_tables`."""
        return Table(self.axis_names, list(scores.T))


@dataclass(frozen=True, kw_only=True)
class FaModel(Model):
    """A factor model, whose weights give factor scores. It may also hold the keys for scale scores."""

    kind = "fa"
    prefix = "F"
    row_tables = ("scores", "scale-scores")

    # A model's file may lack either of these. The loadings are the pattern matrix, variables by factors.
    loadings: Array | None = None
    scale_keys: ScaleKeys | None = None

    @property
    def scales(self) -> ScaleKeys | None:
        """Return the scoring keys of the model's scales, if it has them."""
        return self.scale_keys

    def unavailable_tables(self) -> dict[str, str]:
        """Return the tables of `apply` that this model cannot give, each with the reason."""
        reason = (
            self.scales.unavailable_reason if self.scales else "this model has no keys, so fit it again and --save it"
        )
        return super().unavailable_tables() | (dict.fromkeys(SCALE_TABLES, reason) if reason else {})


@dataclass(frozen=True, kw_only=True)
class LdaModel(Model):
    """A linear discriminant model, which also classifies rows by their scores."""

    kind = "lda"
    prefix = "LD"
    row_tables = ("scores", "predictions")

    classes: tuple[str, ...]
    # Whether the class labels were numbers, so that 1 and 1.0 are the same class.
    numeric_classes: bool
    priors: Array
    # Classes by axes: the mean scores of each class.
    centroids: Array
    # Variables by axes: the within-class correlations. A model's file may lack them.
    loadings: Array | None = None

    @cached_property
    def class_keys(self) -> tuple[str, ...]:
        """Return the classes as `LabelColumn` spells them, so that they can be matched with the labels of rows."""
        if not self.numeric_classes:
            return self.classes
        return tuple(number_key(name, self.schema.parsing.decimal) for name in self.classes)

    def narrowed(self, positions: Array, loadings: Array) -> "LdaModel":
        """Return the model for only the variables at `positions`, with these loadings. The rest must have weight 0."""
        schema, preprocessor = self.preprocessor.subset(self.schema, positions)
        return replace(
            self,
            schema=schema,
            center=self.center[positions],
            scale=self.scale[positions],
            weights=self.weights[positions],
            loadings=loadings,
            preprocessor=preprocessor,
        )

    def values_per_row(self, table: str) -> int:
        """Return the number of values that computing this row table takes for each row."""
        return self.k if table == "scores" else len(self.classes)

    def posteriors(self, scores: Array) -> Array:
        """Return the posterior probabilities of the classes, as a matrix of rows by classes."""
        return posteriors(relative_distances(scores, self.centroids), self.priors)

    def predictions(self, probabilities: Array) -> Table:
        """Return the table of each row's most probable class, followed by its posterior probabilities."""
        predicted = strings(self.classes).take(to_arrow(probabilities.argmax(axis=1), ~np.isnan(probabilities[:, 0])))
        return Table(["predicted", *(f"p_{label}" for label in self.classes)], [predicted, *probabilities.T])

    def table(self, name: str, values: Array, scores: Array) -> Table:
        """Return the `predictions` or `scores` table, for preprocessed rows and their scores."""
        if name == "predictions":
            return self.predictions(self.posteriors(scores))
        return super().table(name, values, scores)


class Distances(NamedTuple):
    """How far rows lie from the data of a PCA model. Each array has an entry for each row."""

    # Hotelling's T², the squared Mahalanobis distance within the components.
    t2: Array
    # The squared prediction error, which is the squared distance from the components' subspace.
    q: Array
    # Whether either distance exceeds its limit.
    flagged: Array
    # For a flagged row, the position of the variable that contributes most. For any other row, 0.
    contributors: Array


@dataclass(frozen=True, kw_only=True)
class PcaModel(Model):
    """A principal component model, which also reconstructs rows and detects outliers."""

    kind = "pca"
    prefix = "PC"
    row_tables = ("scores", "reconstruction", "outliers", "contributions")

    # All the eigenvalues, since the limit of Q depends on those of the dropped components.
    eigenvalues: Array
    # Whether only the first k eigenvalues were computed. Such a model can detect neither outliers nor drift.
    truncated: bool = False
    # The effective number of fitted rows.
    n: float
    whiten: bool
    # The significance level of the outlier limits.
    alpha: float
    # Where rows are few, the limits of Q come from these: the spread of the fitted rows' Q, and that of the cube roots
    # of their leave-one-out Q.
    fitted_q: MeanAndDeviation | None = None
    held_out_q: MeanAndDeviation | None = None
    # Whether fitted and new rows have the same limits, which only a model loaded from a file can have.
    shared_limits: bool = False
    # After covariates are regressed out, the ratio of a new row's residual variance to that of the fitted rows.
    inflation: float = 1
    # A lower bound on each variable's kurtosis. It tells a variable that seldom changes from one that is stuck.
    least_kurtosis: Array | None = None
    # The variances of the scaled variables.
    variances: Array | None = None
    # The interquartile ranges of the scaled variables, or 0 where unknown, for the test of a stuck variable.
    interquartile_ranges: Array | None = None
    # Each variable's share of missing values, and the number of rows that the shares are of.
    missing_shares: Array | None = None
    rows_read: float | None = None
    # The variances of the scores, only after a Spearman or polychoric fit, where they are not the eigenvalues.
    score_variances: Array | None = None
    # Whether the outlier limits are those for the rows that the model was fitted to, and not for new rows.
    in_sample: bool = field(default=False, metadata=NOT_SAVED)

    @property
    def has_limits(self) -> bool:
        """Return whether the model has outlier limits for T² and Q."""
        return not self.truncated and self.preprocessor.correlation == "pearson"

    def unavailable_tables(self) -> dict[str, str]:
        """Return the tables of `apply` that this model cannot give, each with the reason."""
        reason = _NEEDS_ALL_EIGENVALUES if self.truncated else LIMITS_NEED_PEARSON.format(o=self.preprocessor)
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
        """Return the eigenvalues after the first k, or raise Unavailable if they were not computed."""
        if self.truncated:
            raise Unavailable(f"No limit for outliers is available: {_NEEDS_ALL_EIGENVALUES}.")
        return self.eigenvalues[self.k :]

    @cached_property
    def limits(self) -> Limits:
        """Return the outlier limits of T² and Q. For new rows, that of Q is infinite if `lacks_limit_of_q`."""
        if self.in_sample:
            return fitted_limits(self.n, self.k, self.dropped_eigenvalues, self.fitted_q, self.alpha)
        if self.shared_limits:
            t2, q = shared_limits(self.n, self.k, self.dropped_eigenvalues, self.alpha)
        else:
            t2, q = new_limits(self.n, self.k, self.dropped_eigenvalues, self.held_out_q, self.alpha)
        if self.lacks_limit_of_q:
            q = np.inf
        return Limits(t2 * self.inflation, q if self.held_out_q else q * self.inflation)

    def for_fitted_rows(self) -> "PcaModel":
        """Return a copy of the model whose outlier limits are those for the rows that it was fitted to."""
        return replace(self, in_sample=True)

    @property
    def _whitening_divisors(self) -> Array | float:
        """Return the standard deviations of the scores if the model whitens them, or else 1."""
        variances = self.eigenvalues[: self.k] if self.score_variances is None else self.score_variances
        return np.sqrt(variances) if self.whiten else 1.0

    def values_per_row(self, table: str) -> int:
        """Return the number of values that computing this row table takes for each row."""
        return len(self.variables) if table in ("reconstruction", "contributions") else self.k

    @property
    def basis(self) -> Array:
        """Return the p × k matrix that turns centred values into scores, with unit variance if the model whitens."""
        return super().basis / self._whitening_divisors

    def reconstruct(self, scores: Array, variables: Array | slice = slice(None)) -> Array:
        """Return the variables at these positions, rebuilt from the leading scores given. No transform is undone."""
        axes = (self.weights[variables] * self._whitening_divisors)[:, : scores.shape[1]]
        return scores @ axes.T * self.scale[variables] + self.center[variables]

    def _squared_residuals(self, standardized: Array, scores: Array) -> Array:
        """Return the squared error in each standardised value when its row is reconstructed from its scores."""
        return (standardized - (scores * self._whitening_divisors) @ self.weights.T) ** 2

    def distances(self, values: Array, scores: Array) -> Distances:
        """Return the T² and Q of preprocessed rows, and which of those rows are outliers."""
        standardized = self.standardized(values)
        unwhitened = scores * self._whitening_divisors
        leverages = unwhitened / self.eigenvalues[: self.k]
        squared_residuals = self._squared_residuals(standardized, scores)
        t2 = (unwhitened * leverages).sum(axis=1)
        q = squared_residuals.sum(axis=1)
        t2_ratio = t2 / self.limits.t2
        q_ratio = q / self.limits.q
        flagged = np.maximum(t2_ratio, q_ratio) > 1
        # A flagged row's contributor is the variable that adds most to whichever distance is further past its limit.
        t2_contributions = standardized[flagged] * (leverages[flagged] @ self.weights.T)
        by_q = (q_ratio > t2_ratio)[flagged, None]
        contributors = np.zeros(len(values), dtype=int)
        contributors[flagged] = np.where(by_q, squared_residuals[flagged], t2_contributions).argmax(axis=1)
        return Distances(t2, q, flagged, contributors)

    def table(self, name: str, values: Array, scores: Array) -> Table:
        """Return the `outliers`, `contributions` or `scores` table, for preprocessed rows and their scores."""
        if name == "outliers":
            distances = self.distances(values, scores)
            return Table.of(
                t2=distances.t2,
                q=distances.q,
                outlier=to_arrow(distances.flagged, ~np.isnan(distances.t2)),
                contributor=strings(self.variables).take(to_arrow(distances.contributors, distances.flagged)),
            )
        if name == "contributions":
            return Table(list(self.variables), list(self._squared_residuals(self.standardized(values), scores).T))
        return super().table(name, values, scores)

    def reconstruction(self, scores: Array, explained: Array | None = None) -> Table:
        """Return the table of the rows as reconstructed from their scores, in their original units if possible.

        `explained` is the part of each value that the covariates explain, which is added back.
        """
        values = self.reconstruct(scores)
        if explained is not None:
            values += explained
        return Table(list(self.variables), list(self.schema.in_original_units(values).T))

    @property
    def plane(self) -> Array:
        """Return the positions of the two variables that the projection figure shows.

        One has the largest weight in PC1, and the other has the largest of the remaining weights in PC2.
        """
        sizes = np.abs(self.weights[:, [0, min(1, self.k - 1)]]).round(9)
        first, second = np.argsort(-sizes, axis=0, kind="stable").T
        return np.sort([first[0], *second[second != first[0]][:1]])

    @property
    def projected_components(self) -> int:
        """Return the number of components from which the projection figure reconstructs the rows.

        It is k, or 1 if all components were kept, since each point would then be its own reconstruction.
        """
        return self.k if self.k < len(self.variables) else 1
