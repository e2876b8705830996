"""`dimred fa` as a transformer."""

from collections.abc import Sequence

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import UsageError
from dimred_cli.core.notices import Notice
from dimred_cli.estimators.unsupervised import Unsupervised
from dimred_cli.methods.fa.fit import FaFit, fit_fa, ignores_units
from dimred_cli.models.model import Model
from dimred_cli.pipeline import commands
from dimred_cli.pipeline.commands.fa import FaOptions
from dimred_cli.stats.spectrum.crossval import scaling_for
from dimred_cli.summary.reading.summarising import Reading


class FactorAnalysis(Unsupervised[FaOptions, FaFit]):
    """Exploratory factor analysis.

    The parameters are the flags of `dimred fa`, with `n_components` for --k and `transforms` for --transform.
    """

    _command = commands.FA

    def __init__(
        self,
        n_components: int | float | str | None = "auto",
        *,
        method: str = "ml",
        rotation: str = "varimax",
        score_method: str = "regression",
        standardize: bool = True,
        no_normalize: bool = False,
        starts: int = 20,
        promax_recipe: str = "spss",
        promax_power: float = 4,
        cutoff: float = 0.3,
        names: str | Sequence[str] | None = None,
        transforms: str | None = None,
        top: int | None = None,
        missing: str | None = None,
        sampling_weights: bool = False,
        correlation: str = "pearson",
        threshold: float = 0.8,
        draws: int | None = None,
        max_k: int | None = None,
        cv: int | str = 10,
        task: str | None = None,
        seed: int = 0,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.rotation = rotation
        self.score_method = score_method
        self.standardize = standardize
        self.no_normalize = no_normalize
        self.starts = starts
        self.promax_recipe = promax_recipe
        self.promax_power = promax_power
        self.cutoff = cutoff
        self.names = names
        self.transforms = transforms
        self.top = top
        self.missing = missing
        self.sampling_weights = sampling_weights
        self.correlation = correlation
        self.threshold = threshold
        self.draws = draws
        self.max_k = max_k
        self.cv = cv
        self.task = task
        self.seed = seed

    def _option_values(self) -> dict[str, object]:
        if self.rotation == "target":
            raise UsageError("rotation='target' needs loadings to aim for. Use dimred_cli.fa with align_to.")
        return super()._option_values()

    def _fit_summary(self, reading: Reading) -> tuple[FaFit, Model, tuple[Notice, ...]]:
        options = self._options
        fit = fit_fa(reading.summary, options, self._support(reading, scaling_for(ignores_units(options), False)))
        assert fit.model
        return fit, fit.model, fit.notices

    @property
    def components_(self) -> Array:
        """Factors by columns: the command's `loadings`, which are the pattern."""
        return self._widened(self._solution.fit.factors.pattern.T)

    @property
    def noise_variance_(self) -> Array:
        """Each column's uniqueness, in the units of `components_`."""
        factors = self._solution.fit.factors
        return self._widened(factors.solution.uniquenesses * factors.units**2)

    @property
    def factor_correlations_(self) -> Array:
        return self._solution.fit.factors.solution.phi
