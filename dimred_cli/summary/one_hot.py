"""--one-hot: replacing each categorical variable by an indicator for each of its categories.

Rows keep one column for a categorical variable, and statistics keep a term for each category. The indicators become
variables only after merging, when all the categories are known.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.text import named, quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.stats.joint_moments import JointMoments, indicator_matrix
from dimred_cli.stats.linalg import first_largest
from dimred_cli.stats.rows import Rows, Term
from dimred_cli.stats.scatter import safe_divisors
from dimred_cli.summary.labels import sorted_labels
from dimred_cli.summary.schema import Schema


@dataclass(frozen=True)
class OneHot:
    """The categories that a fit saw, column by column in the order of the schema."""

    categories: tuple[Term, ...]
    # Each category's share of the rows that have a value in its column. It is the indicator's value for the other rows.
    shares: Array
    # The categories that have no indicator among the variables.
    omitted: tuple[Term, ...] = ()

    @classmethod
    def fit(cls, joint: JointMoments, schema: Schema, whole: "OneHot | None", drops_commonest: bool) -> "OneHot":
        """Return the one-hot encoding fitted to these moments: the categories, and the share of the rows in each.

        For a fold or a group, `whole` is the encoding of all the rows, and its categories are used. With
        `drops_commonest` each column's commonest category gets no indicator, so that the others are independent.
        """
        means = dict(zip(joint.terms, joint.moments.mean[joint.p :]))
        categories = whole.categories if whole else _sorted_categories(joint, schema)
        encoding = cls(categories, np.array([means.get(term, 0.0) for term in categories]))
        for block in encoding.blocks.values():
            encoding.shares[block] /= safe_divisors(encoding.shares[block].sum())
        if not drops_commonest:
            return encoding
        commonest = (categories[block][first_largest(encoding.shares[block])] for block in encoding.blocks.values())
        return replace(encoding, omitted=tuple(commonest))

    @cached_property
    def blocks(self) -> dict[str, slice]:
        """Return the positions of each column's categories, by the column's name."""
        return self.blocks_after(0)

    def blocks_after(self, start: int) -> dict[str, slice]:
        """Return the positions of each column's indicators, by the column's name, if the first is at `start`."""
        blocks = {}
        for column, count in Counter(column for column, _ in self.categories).items():
            blocks[column] = slice(start, start + count)
            start += count
        return blocks

    @cached_property
    def indicators(self) -> tuple[Term, ...]:
        """Return the categories that are variables."""
        return tuple(self.categories[at] for at in self._kept)

    @property
    def names(self) -> list[str]:
        """Return the names of the indicators, such as species=Adelie."""
        return list(map(indicator_name, self.indicators))

    def subset(self, positions: Array) -> "OneHot | None":
        """Return the encoding with only the indicators at these positions, or None if there are none."""
        chosen = {self.indicators[at] for at in positions}
        columns = {column for column, _ in chosen}
        needed = [at for at, (column, _) in enumerate(self.categories) if column in columns]
        categories = tuple(self.categories[at] for at in needed)
        omitted = tuple(term for term in categories if term not in chosen)
        return OneHot(categories, self.shares[needed], omitted) if chosen else None

    def transform(self, rows: Rows) -> Rows:
        """Return the rows with indicators in place of their categorical variables, which are the last.

        A row that is incomplete even after any imputation stays so.
        """
        positions = [rows.categories[column].positions_among(column, self.categories) for column in self.blocks]
        indicators = indicator_matrix(positions, len(self.categories))
        numbers, hashes = np.hsplit(rows.values, [-len(self.blocks)])
        for block, own, is_missing in zip(self.blocks.values(), positions, np.isnan(hashes).T):
            indicators[own < 0, block] = self.shares[block]
            indicators[is_missing, block] = np.nan
        kept = indicators[:, self._kept] if self.omitted else indicators
        return replace(rows, values=np.vstack([numbers.T, kept.T]).T)

    def times(self, rows: Rows, basis: Array) -> Array:
        """Return the rows' indicators times a matrix, by looking up its rows. A missing category has the `shares`."""
        table = np.zeros((len(self.categories), basis.shape[1]))
        table[self._kept] = basis
        product = np.zeros((len(rows), basis.shape[1]))
        for column, block in self.blocks.items():
            positions = rows.categories[column].positions_among(column, self.categories[block])
            product += np.vstack([table[block], self.shares[block] @ table[block]])[positions]
        return product

    def moments(self, joint: JointMoments, imputes: bool) -> JointMoments:
        """Return the joint moments with indicators in place of the categorical variables, which are the last.

        A row without a value has 0 for every term z of the column, so imputation is the linear map z + (1 − Σz)·share.
        """
        p = joint.p
        others = tuple(term for term in joint.terms if term[0] not in self.blocks)
        moments = joint.with_terms((*self.categories, *others)).moments
        if imputes:

            def impute(rows: Array) -> Array:
                imputed = rows.copy()
                for block in self.blocks.values():
                    imputed[:, p:][:, block] -= np.outer(rows[:, p:][:, block].sum(axis=1), self.shares[block])
                return imputed

            moments = moments.mapped(impute)
            moments.means[:, p : p + len(self.shares)] += self.shares
        positions = [np.arange(p - len(self.blocks)), p + self._kept, np.arange(p + len(self.shares), moments.size)]
        return replace(joint, terms=others, moments=moments.subset(np.concatenate(positions)))

    @cached_property
    def _kept(self) -> Array:
        """Return the positions in `categories` of the categories that have an indicator variable."""
        omitted = set(self.omitted)
        return np.flatnonzero([term not in omitted for term in self.categories])


def indicator_name(category: Term) -> str:
    """Return the name of a category's indicator, which is COLUMN=VALUE."""
    return "=".join(category)


def unseen_category_warnings(categories: Sequence[Term], source_name: str) -> Iterator[AnalysisWarning]:
    """Yield a warning if rows had categories that the fit never saw, which were taken as missing values."""
    if categories:
        yield AnalysisWarning(
            "unknown-category",
            f"The fit never saw {named(map(indicator_name, categories))}, so in {source_name} that was taken as a "
            "missing value. Check the spelling, or fit the model with such rows.",
        )


def _sorted_categories(joint: JointMoments, schema: Schema) -> tuple[Term, ...]:
    """Return the categories of the schema's categorical variables, or raise DataError if two would have one name."""
    by_column = groupby(joint.terms, key=lambda term: term[0])
    labels = {column: sorted_labels(label for _, label in terms) for column, terms in by_column}
    categories = tuple((column, label) for column in schema.categorical_variables for label in labels[column])
    [(name, uses)] = Counter((*schema.numeric_variables, *map(indicator_name, categories))).most_common(1)
    if uses > 1:
        raise DataError(f"--one-hot would make a second variable named {quoted(name)}. Use --exclude for the first.")
    return categories
