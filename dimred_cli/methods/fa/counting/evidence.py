"""What the rules that count factors look at, beyond the eigenvalues."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.methods.choosing import spectrum_rules
from dimred_cli.methods.choosing.evidence import Evidence
from dimred_cli.methods.fa.counting.close_calls import LEVEL, close_calls
from dimred_cli.stats.factor.counting.ladder import Ladder, most_likely
from dimred_cli.stats.factor.extraction import Extraction, initial_communalities, most_factors
from dimred_cli.stats.factor.indices import FitIndices, fit_indices
from dimred_cli.stats.factor.rotation import RotationSettings
from dimred_cli.stats.factor.solution import rotated_solution

# With more variables than this, fitting every possible k would take minutes.
_FEW_VARIABLES = 40
_BEYOND_PARALLEL = 3
_SALIENT_LOADING = 0.3

Output = TypeVar("Output")


class FactorEvidence(Evidence):
    @cached_property
    def sorted_correlation(self) -> Array:
        """In the order of the variables' names, so that the order of the columns changes nothing."""
        return self.correlation[np.ix_(self.by_name, self.by_name)]

    @property
    def is_singular(self) -> bool:
        return self.unit_spectrum.rank < self.covariance.size

    @cached_property
    def reduced_eigenvalues(self) -> Array:
        return reduced_eigenvalues(self.correlation)

    @cached_property
    def ladder(self) -> Ladder:
        return Ladder.of(self.sorted_correlation)

    @property
    def most_tried(self) -> int:
        """The largest k that the rules fit by maximum likelihood."""
        p = len(self.correlation)
        if self.is_singular:
            raise Unavailable("maximum likelihood needs a correlation matrix that is not singular")
        if not most_factors(p):
            raise Unavailable("a factor needs at least three variables")
        if self.settings.max_k or p <= _FEW_VARIABLES:
            return min(most_factors(p), self.settings.max_k or p)
        return min(most_factors(p), self._most_plausible)

    @property
    def _most_plausible(self) -> int:
        return (spectrum_rules.parallel_on_correlations(self).k or 0) + _BEYOND_PARALLEL

    def for_each_k(self, work: Callable[[int], Output], count: int, label: str) -> list[Output]:
        return self.engine.refits(work, count, label, 200 * self.covariance.size**2)

    @cached_property
    def likelihood_fits(self) -> list[FitIndices]:
        """At k = 0, 1, 2..."""
        if self.why_untestable:
            raise Unavailable(self.why_untestable)
        count = self.most_tried + 1
        ladder = self.ladder
        plausible = self._most_plausible

        def searched(k: int) -> FitIndices:
            # Far past the true number there are many optima, all alike, and searching them is slow.
            return self._indices(most_likely(ladder.correlation, k, self.settings.seed if k <= plausible else None))

        if not ladder.descends:
            return self.for_each_k(searched, count, "Fitting")
        fits = self.for_each_k(lambda k: self._indices(ladder.fit(k)), count, "Fitting")
        calls = close_calls(fits)
        for k, fit in zip(calls, self.for_each_k(lambda at: searched(calls[at]), len(calls), "Refitting")):
            fits[k] = fit
        return fits

    def confirms(self, k: int) -> bool:
        """Return whether the maximum likelihood model of k factors passes its test and has three variables for each.

        A pair of near-duplicate items makes a factor that passes the test too.
        """
        if self.why_untestable or self.is_singular:
            return False
        fit = self.ladder.fit(k)
        if not self._indices(fit).p_value > LEVEL:
            return False
        p = self.covariance.size
        rotation = RotationSettings(starts=3, seed=self.settings.seed)
        sizes = np.abs(rotated_solution(fit, rotation, np.arange(p), np.ones(p)).pattern)
        belongs = (sizes >= _SALIENT_LOADING) | (sizes == sizes.max(axis=1, keepdims=True))
        return bool(belongs.sum(axis=0).min() >= 3)

    def _indices(self, fit: Extraction) -> FitIndices:
        return fit_indices(self.sorted_correlation, fit.loadings, fit.uniquenesses, self.covariance.n, False)


def reduced_eigenvalues(correlation: Array) -> Array:
    """With squared multiple correlations on the diagonal, or each variable's largest if the matrix is singular."""
    return np.linalg.eigvalsh(correlation - np.diag(1 - initial_communalities(correlation)))[::-1]
