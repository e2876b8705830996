"""Removing q covariates from p variables by least squares, from their joint moments alone."""

from dataclasses import replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.moments.pooled import Moments
from dimred_cli.stats.moments.rows import Rows, Term
from dimred_cli.stats.moments.scatter import Scatter, nonzero

# A combination of standardised terms with less of the largest variance than this is redundant.
_REDUNDANT = 1e-11


@frozen
class Joint:
    """The moments of the variables, followed by the terms. Parts of the rows may know different categories."""

    terms: tuple[Term, ...]
    moments: Moments

    @classmethod
    def of(cls, rows: Rows) -> "Joint":
        assert rows.design is not None
        used = [at for at, (_, category) in enumerate(rows.terms) if not category or rows.design[:, at].any()]
        values = np.vstack([rows.values.T, rows.design.T[used]]).T
        return cls(tuple(rows.terms[at] for at in used), Moments.of(Rows(values, weights=rows.weights)))

    def __add__(self, other: "Joint") -> "Joint":
        terms = tuple(sorted({*self.terms, *other.terms}))
        return Joint(terms, self._with_terms(terms) + other._with_terms(terms))

    @property
    def variables(self) -> int:
        return self.moments.size - len(self.terms)

    def subset(self, positions: Array) -> "Joint":
        kept = np.concatenate([positions, np.arange(self.variables, self.moments.size)])
        return Joint(self.terms, self.moments.subset(kept))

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


@frozen
class Adjustment:
    """A row's residuals are x − (z − means)·slopes, so each variable keeps its own mean."""

    terms: tuple[Term, ...]
    means: Array  # q
    slopes: Array  # q × p

    def centred_design(self, rows: Rows) -> Array:
        """Return z − means, n × q. A row of a category that the fit never saw is NaN."""
        assert rows.design is not None
        places = {term: at for at, term in enumerate(self.terms)}
        design = np.zeros((len(rows), len(self.terms)))
        unseen = np.zeros(len(rows), dtype=bool)
        for term, column in zip(rows.terms, rows.design.T):
            if term in places:
                design[:, places[term]] = column
            else:
                unseen |= column == 1
        design[unseen] = np.nan
        return design - self.means

    def explained(self, rows: Rows) -> Array:
        return self.centred_design(rows) @ self.slopes


@frozen
class Regression:
    adjustment: Adjustment
    # It turns the centred terms into r orthonormal columns, where r is their degrees of freedom.
    whitening: Array  # q × r

    @property
    def freedom(self) -> int:
        return self.whitening.shape[1]

    def leverages(self, rows: Rows) -> Array:
        """Return each row's leverage for a weight of 1, less that of the mean."""
        return ((self.adjustment.centred_design(rows) @ self.whitening) ** 2).sum(axis=1)


def regressed(joint: Joint) -> tuple[Regression, Moments]:
    """Return the fit, and the residuals' moments, whose scatter is the Schur complement S_xx − S_xz·S_zz⁺·S_zx."""
    p = joint.variables
    moments = joint.moments
    of_variables = moments.subset(np.arange(p))
    of_terms = moments.subset(np.arange(p, moments.size))
    units = nonzero(np.sqrt(of_terms.within.diagonal))
    values, vectors = np.linalg.eigh(of_terms.within.scaled(1 / units).matrix)
    kept = values > _REDUNDANT * values.max()
    whitening = vectors[:, kept] / np.sqrt(values[kept]) / units[:, None]
    crossed = moments.within.times(np.vstack([np.zeros((p, kept.sum())), whitening]))[:p]
    slopes = whitening @ crossed.T
    if moments.within.is_wide:
        root = moments.within.root
        residuals = Scatter.of_rows(root[:, :p] - root[:, p:] @ slopes)
    else:
        residuals = Scatter.of_matrix(of_variables.within.matrix - crossed @ crossed.T)
    regression = Regression(Adjustment(joint.terms, of_terms.mean, slopes), whitening)
    return regression, replace(of_variables, within=residuals)
