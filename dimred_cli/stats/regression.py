"""Removing q covariates from p variables by least squares, from their joint moments alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.rows import Rows, Term
from dimred_cli.stats.scatter import safe_divisors

# A combination of standardised terms with less of the largest variance than this is redundant.
_REDUNDANT = 1e-11


@dataclass(frozen=True)
class JointMoments:
    """The moments of the variables, followed by those of the terms of any covariates.

    If `stratified_by` names a categorical covariate, the classes of the moments are its categories. That covariate then
    costs only a mean for each category, and no terms.
    """

    terms: tuple[Term, ...]
    moments: Moments
    stratified_by: str | None = None

    @classmethod
    def of(cls, rows: Rows) -> "JointMoments":
        """Return the moments of complete rows' variables and design matrix, less the categories that do not occur."""
        if rows.design is None:
            return cls((), Moments.of(rows))
        used = [at for at, (_, category) in enumerate(rows.terms) if not category or rows.design[:, at].any()]
        values = np.vstack([rows.values.T, rows.design.T[used]]).T
        labels = [label for _, label in rows.stratum_terms]
        moments = Moments.of(Rows(values, weights=rows.weights, classes=rows.strata, labels=labels))
        return cls(tuple(rows.terms[at] for at in used), moments, rows.stratum_terms[0][0] if labels else None)

    def __add__(self, other: "JointMoments") -> "JointMoments":
        terms = tuple(sorted({*self.terms, *other.terms}))
        moments = self._with_terms(terms) + other._with_terms(terms)
        return JointMoments(terms, moments, self.stratified_by or other.stratified_by)

    @property
    def stratum_terms(self) -> tuple[Term, ...]:
        """Return the pair (covariate, category) for each category of `stratified_by`, or () if there is none."""
        return tuple((self.stratified_by, label) for label in self.moments.labels) if self.stratified_by else ()

    @property
    def p(self) -> int:
        """Return the number of variables, not counting the covariates' terms."""
        return self.moments.size - len(self.terms)

    def subset(self, positions: Array) -> "JointMoments":
        """Return the moments of the variables at these positions, and of all the terms."""
        return replace(self, moments=self.moments.subset(np.append(positions, np.arange(self.p, self.moments.size))))

    def _with_terms(self, terms: tuple[Term, ...]) -> Moments:
        """Return the moments with a column for each of these terms. A category that the rows lack is 0 throughout."""
        if terms == self.terms:
            return self.moments
        places = {term: self.p + at for at, term in enumerate(terms)}
        positions = np.array([*range(self.p), *(places[term] for term in self.terms)])

        def widen(rows: Array) -> Array:
            wider = np.zeros((len(rows), self.p + len(terms)))
            wider[:, positions] = rows
            return wider

        return self.moments.mapped(widen)


@dataclass(frozen=True)
class Adjustment:
    """The fitted effects of covariates z.

    A row's residuals are x − (z − means)·slopes, so each variable keeps its mean.
    """

    terms: tuple[Term, ...]
    means: Array  # q
    slopes: Array  # q × p

    def explained(self, rows: Rows) -> Array:
        """Return (z − means)·slopes, n × p. A row of a category that the fit never saw is NaN."""
        places = {term: at for at, term in enumerate(self.terms)}
        is_numeric = np.array([not category for _, category in self.terms])
        # Numeric covariates are centred before they are multiplied, since their means may be huge.
        origins = np.where(is_numeric, self.means, 0)
        known = [term for term in rows.terms if term in places]
        used = [places[term] for term in known]
        explained = (_design_matrix(rows, known) - origins[used]) @ self.slopes[used]
        explained -= (self.means - origins) @ self.slopes
        if rows.strata is not None:
            explained += _look_up_strata(rows, places, self.slopes)
        return explained

    def residual_moments(self, joint: JointMoments) -> Moments:
        """Return the moments of the residuals, from the joint moments of rows whose categories the fit has all seen."""
        places = {term: at for at, term in enumerate(self.terms)}
        used = [places[term] for term in joint.terms]
        p = joint.p
        moments = joint.moments
        means = moments.means[:, :p] - (moments.means[:, p:] - self.means[used]) @ self.slopes[used]
        if joint.stratified_by:
            means -= self.slopes[[places[term] for term in joint.stratum_terms]]
        means += np.delete(self.means, used) @ np.delete(self.slopes, used, axis=0)
        within = moments.within.mapped(lambda rows: rows[:, :p] - rows[:, p:] @ self.slopes[used])
        return replace(moments, means=means, within=within).without_classes()


class Regression(NamedTuple):
    """A least-squares fit of the variables on the covariates."""

    adjustment: Adjustment
    # The moments of the terms alone.
    of_terms: JointMoments
    # It turns the terms, centred within each stratum, into r orthonormal columns.
    whitening: Array  # q × r

    @property
    def degrees_of_freedom(self) -> int:
        """Return the number of degrees of freedom that the covariates take, besides that of the mean."""
        return self.whitening.shape[1] + len(self.of_terms.moments.labels) - 1

    def leverages(self, rows: Rows) -> Array:
        """Return each row's leverage for a weight of 1, less the leverage of the mean."""
        moments = self.of_terms.moments
        by_stratum = np.column_stack([1 / moments.counts - 1 / moments.n, moments.means])
        if rows.strata is not None:
            places = {term: at for at, term in enumerate(self.of_terms.stratum_terms)}
            by_stratum = _look_up_strata(rows, places, by_stratum)
        centred = _design_matrix(rows, self.of_terms.terms) - by_stratum[:, 1:]
        return by_stratum[:, 0] + ((centred @ self.whitening) ** 2).sum(axis=1)


def fit_regression(joint: JointMoments) -> Regression:
    """Return the regression of the variables on the covariates, whose slopes are S_zz⁺·S_zx.

    The scatters are those within the strata, which removes the strata's own effects (Frisch and Waugh 1933).
    """
    p = joint.p
    moments = joint.moments
    of_terms = joint.subset(np.empty(0, dtype=int))
    # A term that is constant within each stratum has only rounding left there, which its whole spread reveals.
    units = safe_divisors(np.sqrt(of_terms.moments.total.diagonal))
    values, vectors = np.linalg.eigh(of_terms.moments.within.scaled(1 / units).matrix)
    kept = values > _REDUNDANT * values.max(initial=1)
    whitening = vectors[:, kept] / np.sqrt(values[kept]) / units[:, None]
    crossed = moments.within.times(np.vstack([np.zeros((p, kept.sum())), whitening]))[:p]
    slopes = whitening @ crossed.T

    means = moments.mean[p:]
    if joint.stratified_by:
        offsets = moments.means - moments.mean
        means = np.append(means, moments.counts / moments.n)
        slopes = np.vstack([slopes, offsets[:, :p] - offsets[:, p:] @ slopes])
    terms = joint.terms + joint.stratum_terms
    order = sorted(range(len(terms)), key=lambda at: terms[at])
    return Regression(Adjustment(tuple(terms[at] for at in order), means[order], slopes[order]), of_terms, whitening)


def _design_matrix(rows: Rows, terms: Sequence[Term]) -> Array:
    """Return the rows' design matrix with a column for each of these terms. A row of any other category is NaN."""
    assert rows.design is not None
    places = {term: at for at, term in enumerate(terms)}
    design = np.zeros((len(rows), len(terms)))
    is_unseen = np.zeros(len(rows), dtype=bool)
    for term, column in zip(rows.terms, rows.design.T):
        if term in places:
            design[:, places[term]] = column
        else:
            is_unseen |= column == 1
    design[is_unseen] = np.nan
    return design


def _look_up_strata(rows: Rows, places: Mapping[Term, int], table: Array) -> Array:
    """Return the table's row for each row's stratum, or NaN for a stratum that has no place in the table."""
    positions = np.array([*(places.get(term, -1) for term in rows.stratum_terms), -1])[rows.strata]
    return np.where(positions[:, None] >= 0, table[positions], np.nan)
