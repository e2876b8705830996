"""Removing q covariates from p variables by least squares, from their joint moments alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.rows import Rows, Term
from dimred_cli.stats.scatter import Scatter, nonzero

# A combination of standardised terms with less of the largest variance than this is redundant.
_REDUNDANT = 1e-11


@dataclass(frozen=True)
class JointMoments:
    """The moments of the variables, followed by the terms. Parts of the rows may know different categories.

    The classes of the moments are the categories of one further covariate, which so costs only its group sums.
    """

    terms: tuple[Term, ...]
    moments: Moments
    # The name of that covariate, if there is one.
    stratified_by: str | None = None

    @classmethod
    def of(cls, rows: Rows) -> "JointMoments":
        assert rows.design is not None
        used = [at for at, (_, category) in enumerate(rows.terms) if not category or rows.design[:, at].any()]
        values = np.vstack([rows.values.T, rows.design.T[used]]).T
        labels = [label for _, label in rows.stratum_terms]
        moments = Moments.of(Rows(values, weights=rows.weights, classes=rows.strata, labels=labels))
        return cls(tuple(rows.terms[at] for at in used), moments, rows.stratum_terms[0][0] if labels else None)

    def __add__(self, other: "JointMoments") -> "JointMoments":
        terms = tuple(sorted({*self.terms, *other.terms}))
        return JointMoments(
            terms, self._with_terms(terms) + other._with_terms(terms), self.stratified_by or other.stratified_by
        )

    @property
    def stratum_terms(self) -> tuple[Term, ...]:
        return tuple((self.stratified_by, label) for label in self.moments.labels) if self.stratified_by else ()

    @property
    def variables(self) -> int:
        return self.moments.size - len(self.terms)

    def subset(self, positions: Array) -> "JointMoments":
        kept = np.concatenate([positions, np.arange(self.variables, self.moments.size)])
        return replace(self, moments=self.moments.subset(kept))

    def _with_terms(self, terms: tuple[Term, ...]) -> Moments:
        """A category that these rows lack is 0 in all of them."""
        if terms == self.terms:
            return self.moments
        p = self.variables
        size = p + len(terms)
        places = {term: p + at for at, term in enumerate(terms)}
        positions = np.array([*range(p), *(places[term] for term in self.terms)])

        def widened(rows: Array) -> Array:
            wider = np.zeros((len(rows), size))
            wider[:, positions] = rows
            return wider

        within = self.moments.within
        dense = None if within.dense is None else widened(widened(within.dense).T)
        scatter = Scatter(size, dense, tuple(map(widened, within.roots)))
        return replace(self.moments, means=widened(self.moments.means), within=scatter)


@dataclass(frozen=True)
class Adjustment:
    """A row's residuals are x − (z − means)·slopes, so each variable keeps its own mean."""

    terms: tuple[Term, ...]
    means: Array  # q
    slopes: Array  # q × p

    def explained(self, rows: Rows) -> Array:
        """Return (z − means)·slopes, n × p. A row of a category that the fit never saw is NaN."""
        assert rows.design is not None
        places = {term: at for at, term in enumerate(self.terms)}
        is_quantity = np.array([not category for _, category in self.terms])
        # Quantities are centred before they are multiplied, since their means may be huge.
        origins = np.where(is_quantity, self.means, 0)
        design = _design_with(rows, [term for term in rows.terms if term in places])
        used = [places[term] for term in rows.terms if term in places]
        explained = (design - origins[used]) @ self.slopes[used] - (self.means - origins) @ self.slopes
        if rows.strata is not None:
            explained += _for_each_row(rows, places, self.slopes)
        return explained


@dataclass(frozen=True)
class Regression:
    adjustment: Adjustment
    joint: JointMoments
    # It turns the terms, centred within each stratum, into r orthonormal columns.
    whitening: Array  # q × r

    @property
    def freedom(self) -> int:
        return self.whitening.shape[1] + len(self.joint.moments.labels) - 1

    def leverages(self, rows: Rows) -> Array:
        """Return each row's leverage for a weight of 1, less that of the mean."""
        moments = self.joint.moments
        by_stratum = np.column_stack([1 / moments.counts - 1 / moments.n, moments.means[:, self.joint.variables :]])
        if rows.strata is not None:
            by_stratum = _for_each_row(rows, {term: at for at, term in enumerate(self.joint.stratum_terms)}, by_stratum)
        centred = _design_with(rows, self.joint.terms) - by_stratum[:, 1:]
        return by_stratum[:, 0] + ((centred @ self.whitening) ** 2).sum(axis=1)


def _design_with(rows: Rows, terms: Sequence[Term]) -> Array:
    """Return the design with a column for each of these terms. A row that has any other category is NaN."""
    assert rows.design is not None
    places = {term: at for at, term in enumerate(terms)}
    design = np.zeros((len(rows), len(terms)))
    unseen = np.zeros(len(rows), dtype=bool)
    for term, column in zip(rows.terms, rows.design.T):
        if term in places:
            design[:, places[term]] = column
        else:
            unseen |= column == 1
    design[unseen] = np.nan
    return design


def _for_each_row(rows: Rows, places: Mapping[Term, int], table: Array) -> Array:
    """Return the table's row for each row's stratum, or NaN for a stratum that has no place in the table."""
    positions = np.array([*(places.get(term, -1) for term in rows.stratum_terms), -1])[rows.strata]
    return np.where(positions[:, None] >= 0, table[positions], np.nan)


def regressed(joint: JointMoments) -> tuple[Regression, Moments]:
    """Return the fit, and the residuals' moments, whose scatter is the Schur complement S_xx − S_xz·S_zz⁺·S_zx.

    The scatters are those within the strata, which removes the strata's own effects (Frisch and Waugh 1933).
    """
    p = joint.variables
    moments = joint.moments
    of_variables = moments.subset(np.arange(p))
    of_terms = moments.subset(np.arange(p, moments.size))

    # A term that is constant within each stratum has only rounding left there, which its whole spread reveals.
    units = nonzero(np.sqrt(of_terms.total.diagonal))
    values, vectors = np.linalg.eigh(of_terms.within.scaled(1 / units).matrix)
    kept = values > _REDUNDANT * values.max(initial=1)
    whitening = vectors[:, kept] / np.sqrt(values[kept]) / units[:, None]
    crossed = moments.within.times(np.vstack([np.zeros((p, kept.sum())), whitening]))[:p]
    slopes = whitening @ crossed.T

    if moments.within.is_wide:
        root = moments.within.root
        within = Scatter.of_rows(root[:, :p] - root[:, p:] @ slopes)
    else:
        within = Scatter.of_matrix(of_variables.within.matrix - crossed @ crossed.T)
    residuals = replace(
        of_variables, labels=("",), counts=np.array([moments.n]), means=of_variables.mean[None], within=within
    )

    means = of_terms.mean
    if joint.stratified_by:
        effects = of_variables.means - of_variables.mean - (of_terms.means - means) @ slopes
        means = np.append(means, moments.counts / moments.n)
        slopes = np.vstack([slopes, effects])
    terms = joint.terms + joint.stratum_terms
    order = sorted(range(len(terms)), key=lambda at: terms[at])
    adjustment = Adjustment(tuple(terms[at] for at in order), means[order], slopes[order])
    # Leverages need only the terms' moments, and the variables' would double the memory of a wide table.
    return Regression(adjustment, joint.subset(np.empty(0, dtype=int)), whitening), residuals
