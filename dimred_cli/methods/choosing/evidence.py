"""What the rules for k look at, each computed once and only if some rule asks."""

from collections.abc import Callable, Iterable
from functools import cached_property

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.limits import MAX_FACTOR_VARIABLES
from dimred_cli.engine.ordered import Engine
from dimred_cli.methods.choosing.settings import RuleSettings
from dimred_cli.stats.spectrum.crossval import scaling_for
from dimred_cli.stats.spectrum.decomposition import Spectrum, decompose
from dimred_cli.stats.spectrum.noise import Noise, noise_line
from dimred_cli.summary.matrix import Matrix, PublishedMatrix
from dimred_cli.summary.summary import Summary


class Evidence:
    """It lives within one fit, and remembers what it has computed."""

    def __init__(
        self,
        matrix: Matrix,
        standardize: bool,
        settings: RuleSettings,
        engine: Engine,
        origin: Summary | PublishedMatrix | None = None,
        pareto: bool = False,
    ) -> None:
        self.covariance = matrix.covariance
        self.why_untestable = matrix.why_untestable
        self.standardize = standardize
        self.scaling = scaling_for(standardize, pareto)
        self.by_name = matrix.by_name
        self.settings = settings
        self.engine = engine
        self._origin = origin
        self._noises: dict[tuple[bool, bool], Noise] = {}

    @property
    def summary(self) -> Summary:
        """For the rules that hold rows out."""
        if not isinstance(self._origin, Summary):
            raise Unavailable("there are no rows to hold out")
        return self._origin

    @cached_property
    def spectrum(self) -> Spectrum:
        return decompose(self.covariance, self.standardize)

    @cached_property
    def unit_spectrum(self) -> Spectrum:
        """Of the correlations, whichever matrix is analysed."""
        return self.spectrum if self.standardize else decompose(self.covariance, True)

    @property
    def correlation(self) -> Array:
        if self.covariance.size > MAX_FACTOR_VARIABLES:
            raise Unavailable(
                f"it needs the whole correlation matrix, which is limited to {MAX_FACTOR_VARIABLES:,} variables"
            )
        return self.covariance.correlation

    def noise(self, standardize: bool, reduced: bool = False) -> Noise:
        if (standardize, reduced) not in self._noises:
            self._noises[standardize, reduced] = noise_line(
                self.covariance, standardize, reduced, self.settings.draws, self.settings.seed, self._spread
            )
        return self._noises[standardize, reduced]

    def _spread(self, work: Callable[[int], Array], items: range, bytes_each: float) -> Iterable[Array]:
        return self.engine.map(work, items, "Drawing noise", len(items), bytes_each)
