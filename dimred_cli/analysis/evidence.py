"""What the rules for k look at, each computed once and only if some rule asks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dimred_cli.analysis.dataset import Dataset
from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.limits import MAX_FACTOR_VARIABLES
from dimred_cli.core.options import MatrixOptions
from dimred_cli.engine.ordered import Engine
from dimred_cli.stats.factor.extraction import Extraction, initial_communalities
from dimred_cli.stats.moments.covariance import Covariance
from dimred_cli.stats.spectrum.decomposition import Spectrum, decompose
from dimred_cli.stats.spectrum.noise import Noise, noise_line


@dataclass(frozen=True)
class Answer:
    rule: str
    # None where the rule cannot say, for the reason given.
    k: int | None
    reason: str
    # What the rule looked at, for k = 1, 2...
    curves: dict[str, Array] = field(default_factory=dict)


@dataclass
class Evidence:
    covariance: Covariance
    standardize: bool
    by_name: Array
    options: MatrixOptions
    engine: Engine
    counts_factors: bool = False
    dataset: Dataset | None = None
    answers: dict[str, Answer] = field(default_factory=dict)
    noises: dict[tuple[bool, bool], Noise] = field(default_factory=dict)
    # Maximum likelihood fits by k, which several rules share.
    fits: dict[int, Extraction] = field(default_factory=dict)

    @cached_property
    def spectrum(self) -> Spectrum:
        return decompose(self.covariance, self.standardize)

    @cached_property
    def unit_spectrum(self) -> Spectrum:
        """Of the correlations, whichever matrix is analysed."""
        return self.spectrum if self.standardize else decompose(self.covariance, True)

    @cached_property
    def correlation(self) -> Array:
        if self.covariance.size > MAX_FACTOR_VARIABLES:
            raise Unavailable(
                f"it needs the whole correlation matrix, which is limited to {MAX_FACTOR_VARIABLES:,} variables"
            )
        return self.covariance.correlation

    @cached_property
    def sorted_correlation(self) -> Array:
        return self.correlation[np.ix_(self.by_name, self.by_name)]

    @property
    def is_singular(self) -> bool:
        return self.unit_spectrum.rank < self.covariance.size

    @cached_property
    def reduced_eigenvalues(self) -> Array:
        """With squared multiple correlations on the diagonal."""
        if self.is_singular:
            raise Unavailable("the correlation matrix is singular, so it has no squared multiple correlations")
        return np.linalg.eigvalsh(self.correlation - np.diag(1 - initial_communalities(self.correlation)))[::-1]

    def noise(self, standardize: bool, reduced: bool = False) -> Noise:
        if (key := (standardize, reduced)) not in self.noises:
            options = self.options
            self.noises[key] = noise_line(
                self.covariance, standardize, reduced, options.draws, options.seed, self._spread
            )
        return self.noises[key]

    def _spread(self, work: Callable[[int], Array], items: range, bytes_each: float) -> Iterable[Array]:
        return self.engine.map(work, items, "Drawing noise", len(items), bytes_each)
