"""An LDA model, which also classifies."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import strings, to_arrow
from dimred_cli.core.frozen import frozen_with_keywords
from dimred_cli.core.results.table import Table
from dimred_cli.models.model import Model
from dimred_cli.rows.labels import number_key
from dimred_cli.stats.discriminant.classifying import posteriors, relative_distances


@frozen_with_keywords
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
    # Variables by axes: the within-class correlations. A model of format 1 lacks them.
    loadings: Array | None = None

    @cached_property
    def class_keys(self) -> tuple[str, ...]:
        """The classes as rows are labelled with them, where every spelling of a number is one."""
        if not self.numeric_classes:
            return self.classes
        return tuple(number_key(name, self.preparation.decimal) for name in self.classes)

    def narrowed(self, positions: Array, loadings: Array) -> "LdaModel":
        """With these variables alone, which have these loadings. The others must have no weight."""
        return replace(
            self,
            variables=tuple(self.variables[at] for at in positions),
            center=self.center[positions],
            scale=self.scale[positions],
            weights=self.weights[positions],
            loadings=loadings,
            preparation=replace(self.preparation, fill=self.preparation.fill[positions]),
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
