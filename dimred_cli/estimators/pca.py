"""`dimred pca` as a transformer."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from dimred_cli.core.arrays import Array
from dimred_cli.core.options import works_across_rows
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.estimators.signals import InvalidData, InvalidParameters
from dimred_cli.estimators.unsupervised import Unsupervised
from dimred_cli.methods.pca import fit_pca
from dimred_cli.methods.robust_pca import fit_robust_pca, fitted_values
from dimred_cli.model.model import Model, PcaModel
from dimred_cli.pipeline import commands
from dimred_cli.pipeline.commands.pca import PcaOptions
from dimred_cli.rows.transforms import untransformed
from dimred_cli.stats.crossval import scaling_for
from dimred_cli.summary.reading.summarising import Reading


class PCA(Unsupervised[PcaOptions, PcaModel]):
    """Principal component analysis.

    The parameters are the flags of `dimred pca`, with `n_components` for --k and `transforms` for --transform.
    """

    _command = commands.PCA

    def __init__(
        self,
        n_components: int | float | str | None = "auto",
        *,
        standardize: bool = False,
        pareto: bool = False,
        whiten: bool = False,
        robust: bool = False,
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
        self.standardize = standardize
        self.pareto = pareto
        self.whiten = whiten
        self.robust = robust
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

    def _fit_summary(self, reading: Reading) -> tuple[PcaModel, Model, tuple[AnalysisWarning, ...]]:
        options = self._options
        summary = reading.summary
        if options.robust:
            fit = fit_robust_pca(summary, fitted_values(summary, reading.rows), options)
        else:
            fit = fit_pca(summary, options, self._support(reading, scaling_for(options.standardize, options.pareto)))
        assert fit.model
        return fit.model, fit.model, fit.warnings

    @property
    def components_(self) -> Array:
        """Components by columns, each of length 1. They apply to (x − mean_) / scale_."""
        return self._widened(self._solution.model.weights.T)

    @property
    def explained_variance_(self) -> Array:
        return self._solution.fit.eigenvalues[: self.n_components_]

    @property
    def scale_(self) -> Array:
        return np.where(self.support_, self._widened(self._solution.model.scale), 1)

    def inverse_transform(self, X: ArrayLike) -> Array:
        """The rows that these scores stand for, in the columns' own units."""
        solution = self._solution
        model = solution.fit
        chain = model.preparation.transform
        if works_across_rows(chain):
            raise InvalidParameters(f"transforms='{chain}' works across each row, and so cannot be undone.")
        scores = check_array(X, dtype=np.float64, ensure_all_finite="allow-nan")
        if scores.shape[1] != model.k:
            raise InvalidData(f"X has {scores.shape[1]:,} columns of scores, and the model has {model.k:,}.")
        rebuilt = np.tile(self.mean_, (len(scores), 1))
        rebuilt[:, solution.positions] = model.rebuilt(scores)
        return untransformed(chain, rebuilt)
