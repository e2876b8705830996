"""What turns rows into row-table columns. `--scores` and `apply` share it, and `--save` writes it."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from dimred_cli.analysis.intake import TRANSFORMS
from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import strings, to_arrow
from dimred_cli.core.table import Table, numbered
from dimred_cli.stats.discriminant.classifying import posteriors, relative_distances
from dimred_cli.stats.spectrum import outliers


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    """Scores are ((x − center) / scale) · weights. A row with a gap has NaN throughout."""

    kind: ClassVar[str]
    prefix: ClassVar[str]
    row_tables: ClassVar[tuple[str, ...]] = ("scores",)

    variables: tuple[str, ...]
    center: Array
    scale: Array
    weights: Array
    # Each axis's share of variance, for the labels of a figure.
    shares: Array
    transform: str | None
    na: tuple[str, ...]
    decimal: str | None
    missing: str | None
    # What --missing mean puts in a gap.
    fill: Array
    target: str | None
    correlation: str = "pearson"

    @property
    def k(self) -> int:
        return self.weights.shape[1]

    @property
    def axis_names(self) -> list[str]:
        return numbered(self.prefix, self.k)

    def width(self, table: str) -> int:
        """How many values a row needs while this table is computed."""
        return self.k

    def standardized(self, values: Array) -> Array:
        centred = values - self.center
        centred /= self.scale
        return centred

    def scores(self, values: Array) -> Array:
        return self.standardized(values) @ self.weights

    def table(self, name: str, values: Array, scores: Array) -> Table:
        return Table(self.axis_names, list(scores.T))


@dataclass(frozen=True, kw_only=True, eq=False)
class FaModel(Model):
    kind, prefix = "fa", "F"


@dataclass(frozen=True)
class Distances:
    t2: Array
    q: Array
    flagged: Array
    # The position of a variable for each flagged row, and 0 elsewhere.
    contributors: Array


@dataclass(frozen=True, kw_only=True, eq=False)
class PcaModel(Model):
    kind, prefix = "pca", "PC"
    row_tables = ("scores", "reconstruction", "outliers")

    # All of them, since the limit of Q depends on those that were dropped.
    eigenvalues: Array
    n: float
    whiten: bool
    alpha: float

    @cached_property
    def limits(self) -> tuple[float, float]:
        return outliers.limits(self.n, self.k, self.eigenvalues[self.k :], self.alpha)

    @property
    def _divisors(self) -> Array | float:
        return np.sqrt(self.eigenvalues[: self.k]) if self.whiten else 1.0

    def width(self, table: str) -> int:
        return len(self.variables) if table == "reconstruction" else self.k

    def scores(self, values: Array) -> Array:
        return super().scores(values) / self._divisors

    def rebuilt(self, scores: Array, variables: Array | slice = slice(None)) -> Array:
        """From as many leading scores as are given, before any transform is undone."""
        count = scores.shape[1]
        axes = (self.weights[variables] * self._divisors)[:, :count]
        return scores @ axes.T * self.scale[variables] + self.center[variables]

    def distances(self, values: Array, scores: Array) -> Distances:
        standardized, scores = self.standardized(values), scores * self._divisors
        leverages = scores / self.eigenvalues[: self.k]
        squares = (standardized - scores @ self.weights.T) ** 2
        t2, q = (scores * leverages).sum(axis=1), squares.sum(axis=1)
        t2_share, q_share = t2 / self.limits[0], q / self.limits[1]
        flagged, contributors = np.maximum(t2_share, q_share) > 1, np.zeros(len(values), dtype=int)
        to_t2 = standardized[flagged] * (leverages[flagged] @ self.weights.T)
        by_q = (q_share > t2_share)[flagged, None]
        contributors[flagged] = np.where(by_q, squares[flagged], to_t2).argmax(axis=1)
        return Distances(t2, q, flagged, contributors)

    def table(self, name: str, values: Array, scores: Array) -> Table:
        if name == "reconstruction":
            rebuilt = self.rebuilt(scores)
            rebuilt = TRANSFORMS[self.transform].backward(rebuilt) if self.transform else rebuilt
            return Table(list(self.variables), list(rebuilt.T))
        if name == "outliers":
            found = self.distances(values, scores)
            return Table.of(
                t2=found.t2,
                q=found.q,
                outlier=to_arrow(found.flagged, ~np.isnan(found.t2)),
                contributor=strings(self.variables).take(to_arrow(found.contributors, found.flagged)),
            )
        return super().table(name, values, scores)


@dataclass(frozen=True, kw_only=True, eq=False)
class LdaModel(Model):
    kind, prefix = "lda", "LD"
    row_tables = ("scores", "predictions")

    classes: tuple[str, ...]
    # Whether the classes were numbers, of which 1 and 1.0 are one.
    numeric_classes: bool
    priors: Array
    centroids: Array

    def width(self, table: str) -> int:
        return self.k if table == "scores" else len(self.classes)

    def posteriors(self, scores: Array) -> Array:
        return posteriors(relative_distances(scores, self.centroids), self.priors)

    def predictions(self, chances: Array) -> Table:
        predicted = strings(self.classes).take(to_arrow(chances.argmax(axis=1), ~np.isnan(chances[:, 0])))
        return Table(["predicted", *(f"p_{label}" for label in self.classes)], [predicted, *chances.T])

    def table(self, name: str, values: Array, scores: Array) -> Table:
        if name == "predictions":
            return self.predictions(self.posteriors(scores))
        return super().table(name, values, scores)


MODELS: dict[str, type[Model]] = {model.kind: model for model in (PcaModel, FaModel, LdaModel)}
