"""Removing q covariates from p variables by least squares, from their joint moments alone."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.stats.joint_moments import JointMoments
from dimred_cli.stats.rows import Rows, Term
from dimred_cli.stats.scatter import safe_divisors

# A combination of standardised terms with less of the largest variance than this is redundant.
_REDUNDANT = 1e-11


class Confounded(Unavailable):
    """The error for covariates whose effects cannot be told from those of the protected columns."""


@dataclass(frozen=True)
class Adjustment:
    """The fitted effects of covariates z.

    A row's residuals are x − (z − means)·slopes, so each variable keeps its mean. The slopes of a covariate's
    categories average to 0, so a category that has no term, as in a held-out fold, is taken to be an average one.
    """

    terms: tuple[Term, ...]
    means: Array  # q
    slopes: Array  # q × p

    def explained(self, rows: Rows) -> Array:
        """Return the n × p part of the variables that the covariates z explain, which is (z − means)·slopes."""
        return _design_times(rows, self.terms, self.means, self.slopes)

    def residuals(self, joint: JointMoments) -> JointMoments:
        """Return the joint moments with each variable replaced by its residuals from the regression on the covariates.

        The columns of the covariates and of any outcome are not changed.
        """
        p = joint.p
        slopes = _rows_for(joint.terms, self.terms, self.slopes)

        def adjust(rows: Array) -> Array:
            return np.hstack([rows[:, :p] - rows[:, p:] @ slopes, rows[:, p:]])

        # Numeric covariates are centred before they are multiplied, since their means may be huge.
        origins = np.append(np.zeros(p), _rows_for(joint.terms, self.terms, _numeric_means(self.terms, self.means)))
        means = adjust(joint.moments.means - origins) + origins
        if joint.stratified_by:
            means[:, :p] -= _rows_for(joint.stratum_terms, self.terms, self.slopes)
        moments = replace(joint.moments, means=means, within=joint.moments.within.mapped(adjust))
        # What is left of a variable that the covariates explain is rounding, which scaling must not magnify.
        varies = moments.sums_of_squares > _REDUNDANT * joint.moments.sums_of_squares
        if not varies.all():
            moments = replace(
                moments, means=np.where(varies, means, means[0]), within=moments.within.scaled(varies * 1.0)
            )
        return replace(joint, moments=moments)

    def subset(self, positions: Array) -> "Adjustment":
        """Return the effects on the variables at these positions."""
        return replace(self, slopes=self.slopes[:, positions])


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
        """Return each fitted row's leverage for a weight of 1, less the leverage of the mean."""
        joint = self.of_terms
        moments = joint.moments
        strata = np.zeros(len(rows), dtype=int)
        if joint.stratified_by:
            strata = rows.categories[joint.stratified_by].positions_among(joint.stratified_by, joint.stratum_terms)
        centres = (moments.means - moments.mean) @ self.whitening
        whitened = _design_times(rows, joint.terms, moments.mean, self.whitening) - centres[strata]
        return 1 / moments.counts[strata] - 1 / moments.n + (whitened**2).sum(axis=1)


def fit_regression(joint: JointMoments, covariates: Collection[str], protected: Collection[str] = ()) -> Regression:
    """Return the regression of the variables on the terms of these columns.

    The `protected` columns are fitted along with the covariates, but their effects stay in the residuals, as with the
    design of limma's removeBatchEffect. Raise `Confounded` if some effect could belong to either.
    """
    regression = _least_squares(joint.with_columns(covariates))
    if not protected:
        return regression
    both = _least_squares(joint.with_columns({*covariates, *protected}))
    alone = _least_squares(joint.with_columns(protected))
    if both.degrees_of_freedom < regression.degrees_of_freedom + alone.degrees_of_freedom:
        raise Confounded("The effects of the covariates cannot be told apart from those of the protected columns.")
    adjustment = regression.adjustment
    slopes = _rows_for(adjustment.terms, both.adjustment.terms, both.adjustment.slopes)
    return regression._replace(adjustment=replace(adjustment, slopes=slopes))


def _least_squares(joint: JointMoments) -> Regression:
    """Return the regression of the variables on all the terms, whose slopes are S_zz⁺·S_zx.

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
    for column in {column for column, category in joint.terms if category}:
        own = np.array([term[0] == column for term in joint.terms])
        slopes[own] -= means[own] @ slopes[own]
    if joint.stratified_by:
        offsets = moments.means - moments.mean
        means = np.append(means, moments.counts / moments.n)
        slopes = np.vstack([slopes, offsets[:, :p] - offsets[:, p:] @ slopes])
    terms = joint.terms + joint.stratum_terms
    order = sorted(range(len(terms)), key=lambda at: terms[at])
    return Regression(Adjustment(tuple(terms[at] for at in order), means[order], slopes[order]), of_terms, whitening)


def _rows_for(wanted: Sequence[Term], terms: Sequence[Term], table: Array) -> Array:
    """Return the rows of `table` for the `wanted` terms. It has a row for each of `terms`, and any other gets zeros."""
    positions = {term: at for at, term in enumerate(terms)}
    return np.insert(table, len(table), 0, axis=0)[[positions.get(term, -1) for term in wanted]]


def _numeric_means(terms: Sequence[Term], means: Array) -> Array:
    """Return the terms' means, with 0 in place of each category's."""
    return np.where([not category for _, category in terms], means, 0)


def _design_times(rows: Rows, terms: Sequence[Term], means: Array, table: Array) -> Array:
    """Return (z − means)·table for the rows' values z of the terms. A category's row is looked up, not multiplied."""
    product = np.tile((_numeric_means(terms, means) - means) @ table, (len(rows), 1))
    if numeric := [at for at, (_, category) in enumerate(terms) if not category]:
        values = np.column_stack([rows.covariates[terms[at][0]] for at in numeric])
        product += (values - means[numeric]) @ table[numeric]
    with_zeros = np.insert(table, len(table), 0, axis=0)
    for column in dict.fromkeys(column for column, category in terms if category):
        product += with_zeros[rows.categories[column].positions_among(column, terms)]
    return product
