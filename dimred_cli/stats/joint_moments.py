"""The moments of the variables together with those of the terms: covariates, indicators of categories, an outcome.

Which categories exist is known only after the last row. So each batch has terms for its own, and `+` adds the others.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.rows import Rows, Term
from dimred_cli.stats.scatter import Scatter

# The term of a numeric target. No column has this name, since names are stripped.
OUTCOME: Term = (" ", "")
# Up to this many zeros and ones, a dense matrix of indicators is quicker than loading SciPy's sparse ones.
_MAX_DENSE_INDICATORS = 500_000


@dataclass(frozen=True)
class JointMoments:
    """The moments of p variables, followed by those of the terms.

    If `stratified_by` names a categorical covariate, the classes of the moments are its categories. That covariate then
    costs only a mean for each category, and no terms.
    """

    terms: tuple[Term, ...]
    moments: Moments
    stratified_by: str | None = None

    @classmethod
    def of(cls, rows: Rows) -> "JointMoments":
        """Return the moments of complete rows, with a term for each category that occurs in them."""
        numbers = {(name, ""): values for name, values in rows.covariates.items()}
        if rows.outcome is not None:
            numbers[OUTCOME] = rows.outcome
        if not (numbers or rows.categories):
            return cls((), Moments.of(rows))
        terms = _sorted_terms(numbers)
        values = np.vstack([rows.values.T, *(numbers[term] for term in terms)]).T
        numeric = Rows(values, weights=rows.weights, classes=rows.classes, labels=rows.labels)
        categories = dict(rows.categories)
        stratified_by = rows.stratified_by if rows.classes is None else None
        if stratified_by is not None:
            strata = categories.pop(stratified_by)
            numeric = replace(numeric, classes=strata.codes, labels=strata.labels)

        indicators = _sorted_terms((name, label) for name, own in categories.items() for label in own.present_labels)
        positions = [own.positions_among(name, indicators) for name, own in categories.items()]
        return cls((*terms, *indicators), _with_indicators(numeric, positions, len(indicators)), stratified_by)

    def __add__(self, other: "JointMoments") -> "JointMoments":
        terms = _sorted_terms({*self.terms, *other.terms})
        moments = self.with_terms(terms).moments + other.with_terms(terms).moments
        return JointMoments(terms, moments, self.stratified_by or other.stratified_by)

    @property
    def stratum_terms(self) -> tuple[Term, ...]:
        """Return the pair (covariate, category) for each category of `stratified_by`, or () if there is none."""
        return tuple((self.stratified_by, label) for label in self.moments.labels) if self.stratified_by else ()

    @property
    def p(self) -> int:
        """Return the number of variables, not counting the terms."""
        return self.moments.size - len(self.terms)

    def without_classes(self) -> "JointMoments":
        """Return the moments of the same rows taken as one class."""
        return JointMoments(self.terms, self.moments.without_classes())

    def subset(self, positions: Array) -> "JointMoments":
        """Return the moments of the variables at these positions, and of all the terms."""
        return replace(self, moments=self.moments.subset(np.append(positions, np.arange(self.p, self.moments.size))))

    def with_terms(self, terms: Sequence[Term]) -> "JointMoments":
        """Return the moments with exactly these terms. A category that the rows lack is 0 throughout."""
        if tuple(terms) == self.terms:
            return self
        moments = self.moments
        own = {term: self.p + at for at, term in enumerate(self.terms)}
        positions = np.array([*range(self.p), *(own.get(term, moments.size) for term in terms)], dtype=int)
        if moments.size in positions:
            moments = moments.mapped(lambda rows: np.pad(rows, ((0, 0), (0, 1))))
        return replace(self, terms=tuple(terms), moments=moments.subset(positions))

    def with_columns(self, columns: Collection[str]) -> "JointMoments":
        """Return the moments with the terms and the strata of these columns only, and with no other classes."""
        joint = self.with_terms([term for term in self.terms if term[0] in columns])
        return joint if self.stratified_by in columns else joint.without_classes()


def _sorted_terms(terms: Iterable[Term]) -> tuple[Term, ...]:
    """Return the terms in order of their names, the numeric ones first."""
    return tuple(sorted(terms, key=lambda term: (term[1] != "", term)))


def indicator_matrix(positions: Sequence[Array], count: int) -> Array:
    """Return n × `count` zeros, with a 1 in each row at each of its `positions` that is not -1."""
    matrix = np.zeros((len(positions[0]), count + 1), order="F")
    for own in positions:
        matrix[np.arange(len(own)), own] = 1
    return matrix[:, :count]


def _with_indicators(rows: Rows, positions: Sequence[Array], count: int) -> Moments:
    """Return the moments of the rows' values, followed by those of the `indicator_matrix` of these positions.

    A large matrix Z is kept sparse. Its scatter within classes is Z′WZ − S′NS, where S has each class's shares of the
    categories and N the classes' weights, so the time does not grow with the number of categories.
    """
    n, p = rows.values.shape
    if not count:
        return Moments.of(rows)
    if n <= p or n * count <= _MAX_DENSE_INDICATORS:
        return Moments.of(replace(rows, values=np.hstack([rows.values, indicator_matrix(positions, count)])))
    from scipy.sparse import csr_array

    numeric = Moments.of(rows)
    weights = rows.each_weight
    classes = np.zeros(n, dtype=int) if rows.classes is None else np.unique(rows.classes, return_inverse=True)[1]
    members = csr_array((weights, (classes, np.arange(n))))
    places = np.column_stack(positions)
    ones = np.nonzero(places >= 0)[0], places[places >= 0]
    indicators = csr_array((np.ones(len(ones[0])), ones), shape=(n, count))
    weighted = csr_array((weights[ones[0]], ones), shape=(n, count))

    totals = members @ np.ones(n)
    shares = (members @ indicators).toarray() / totals[:, None]
    centred = rows.values - numeric.means[classes]
    cross = weighted.T @ centred - shares.T @ (members @ centred)
    square = (weighted.T @ indicators).toarray() - (shares.T * totals) @ shares
    # This form is exactly 0 for a category that is constant within each class.
    np.fill_diagonal(square, totals @ (shares * (1 - shares)))
    within = Scatter.of_matrix(np.block([[numeric.within.matrix, cross.T], [cross, square]]))
    return replace(numeric, means=np.hstack([numeric.means, shares]), within=within)
