"""Comparing a model's predictions with the rows' known classes."""

from collections.abc import Callable

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.core.results.table import Table
from dimred_cli.models.lda import LdaModel
from dimred_cli.models.scoring.confusion import Confusion
from dimred_cli.rows.labels import positions_in
from dimred_cli.rows.passes import merged_if_present
from dimred_cli.stats.moments.rows import Rows

_MOST_STRANGERS = 20

# Takes complete rows and the positions of their classes, and gives their posteriors under fits that did not see them.
HeldOut = Callable[[Rows, Array], Array]


@frozen
class Classified:
    confusion: Confusion
    held_out_confusion: Confusion | None
    # A few of the labels that the model does not know.
    strangers: tuple[str, ...]

    def __add__(self, other: "Classified") -> "Classified":
        return Classified(
            self.confusion + other.confusion,
            merged_if_present(self.held_out_confusion, other.held_out_confusion),
            tuple(dict.fromkeys(self.strangers + other.strangers))[:_MOST_STRANGERS],
        )


@frozen
class Classifier:
    model: LdaModel
    held_out: HeldOut | None = None

    def classify(self, rows: Rows, scores: Array) -> tuple[Classified, dict[str, Table]]:
        """The counts, and the row tables that only cross-validation can give."""
        assert rows.classes is not None
        model = self.model
        actual = positions_in(model.class_keys, rows.labels, rows.classes)
        confusion = Confusion.of(actual, model.posteriors(scores), rows.each_weight)
        strangers = tuple(sorted(set(rows.labels) - set(model.class_keys)))
        if self.held_out is None:
            return Classified(confusion, None, strangers), {}
        fitted = np.flatnonzero(rows.is_complete & (actual >= 0) & (rows.each_weight > 0))
        chances = np.full((len(rows), len(model.classes)), np.nan)
        chances[fitted] = self.held_out(rows.at(fitted), actual[fitted])
        classified = Classified(confusion, Confusion.of(actual, chances, rows.each_weight), strangers)
        return classified, {"cv-predictions": model.predictions(chances)}
