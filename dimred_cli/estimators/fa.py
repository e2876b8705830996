"""`dimred fa` as a transformer."""

from collections.abc import Sequence
from typing import NamedTuple

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import UsageError
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.estimators.unsupervised import Unsupervised
from dimred_cli.methods.fa import fit_fa, ignores_units
from dimred_cli.model.model import Model
from dimred_cli.pipeline import commands
from dimred_cli.pipeline.commands.fa import FaOptions
from dimred_cli.stats.crossval import scaling_for
from dimred_cli.summary.reading.summarising import Reading


class _Factors(NamedTuple):
    pattern: Array
    uniquenesses: Array
    correlations: Array


class FactorAnalysis(Unsupervised[FaOptions, _Factors]):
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
        threshold: float | None = None,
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
        values = super()._option_values()
        if str(self.rotation).lower() != "promax":
            del values["promax_recipe"], values["promax_power"]
        return values

    def _fit_summary(self, reading: Reading) -> tuple[_Factors, Model, tuple[AnalysisWarning, ...]]:
        options = self._options
        fit = fit_fa(reading.summary, options, self._support(reading, scaling_for(ignores_units(options), False)))
        assert fit.model
        factors = fit.factors
        return _Factors(factors.pattern, factors.uniquenesses, factors.solution.phi), fit.model, fit.warnings

    @property
    def components_(self) -> Array:
        """Factors by columns: the command's `loadings`, which are the pattern."""
        return self._widened(self._solution.fit.pattern.T)

    @property
    def noise_variance_(self) -> Array:
        """Each column's uniqueness, in the units of `components_`."""
        return self._widened(self._solution.fit.uniquenesses)

    @property
    def factor_correlations_(self) -> Array:
        return self._solution.fit.correlations
