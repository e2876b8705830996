"""--covariates: the columns that are regressed out, as a design matrix."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_CATEGORIES
from dimred_cli.core.text import quoted
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.source import Place
from dimred_cli.rows.cells import Cell
from dimred_cli.rows.labels import LabelColumn
from dimred_cli.stats.rows import Rows, Term


@dataclass(frozen=True)
class Covariates:
    quantities: tuple[str, ...] = ()
    # The first of these divides the rows into strata, so it should be the one with the most categories.
    categories: tuple[LabelColumn, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.quantities, *(column.name for column in self.categories))

    def added_to(self, rows: Rows, batch: Batch, quantities: Array) -> Rows:
        """Return the rows with their covariates attached.

        The first categorical covariate becomes an integer code for each row (`strata`), and the other covariates become
        the columns of a design matrix.
        """
        terms = [(name, "") for name in self.quantities]
        parts = [quantities]
        for column in self.categories:
            codes, labels = column.coded(batch)
            check_categories(column.name, len(labels))
            own_terms = [(column.name, label) for label in labels]
            if column is self.categories[0]:
                rows = replace(rows, strata=codes, stratum_terms=own_terms)
            else:
                terms += own_terms
                parts.append(codes[:, None] == np.arange(len(labels)))
        order = sorted(range(len(terms)), key=lambda at: terms[at])
        return replace(rows, design=np.hstack(parts)[:, order], terms=[terms[at] for at in order])

    def gaps(self, batch: Batch, quantities: Array) -> Array:
        """Rows by `names`."""
        return np.column_stack([np.isnan(quantities), *(column.coded(batch)[0] < 0 for column in self.categories)])


def check_categories(column: str, count: int) -> None:
    if count > MAX_CATEGORIES:
        raise DataError(
            f"The covariate {quoted(column)} has over {MAX_CATEGORIES:,} categories, which is the limit. "
            "It may be an identifier: take it out of --covariates."
        )


def check_known_categories(place: Place, rows: Rows, known: Collection[Term]) -> None:
    """An incomplete row gets no score anyway, so its category does not matter."""
    assert rows.design is not None
    known = set(known)
    new = {term: rows.design[:, at] == 1 for at, term in enumerate(rows.terms) if term not in known}
    new |= {term: rows.strata == at for at, term in enumerate(rows.stratum_terms) if term not in known}
    first_rows = [(int(marks.argmax()), term) for term, own in new.items() if (marks := own & rows.is_complete).any()]
    if first_rows:
        row, (column, category) = min(first_rows)
        raise DataError(
            f"{Cell(place, row, column)}: the model never saw the category {quoted(category)}, so it cannot "
            "remove its effect. Fit the model again with such rows, or leave them out with --where."
        )
