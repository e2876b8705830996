"""The three scikit-learn estimators. Their parameters are the flags of the commands `pca`, `fa` and `lda`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, unique_labels

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import UsageError
from dimred_cli.core.options import has_row_transform
from dimred_cli.core.text import named
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.estimators.arrays import class_keys, class_text, place_in_x
from dimred_cli.estimators.base import Columns, Estimator, InvalidData, InvalidParameters, as_value_errors
from dimred_cli.methods.fa import fit_fa
from dimred_cli.methods.lda import fit_lda
from dimred_cli.methods.pca import fit_pca
from dimred_cli.methods.robust_pca import fit_robust_pca
from dimred_cli.model.model import LdaModel, Model, PcaModel
from dimred_cli.summary.dataset import Dataset
from dimred_cli.summary.schema import positions_of


class PCA(Estimator[PcaModel]):
    """Principal component analysis.

    The parameters are the flags of `dimred pca`, with `n_components` for --k and `transforms` for --transform.
    """

    _command = "pca"

    def __init__(
        self,
        n_components: int | float | str | None = "auto",
        *,
        standardize: bool = False,
        pareto: bool = False,
        whiten: bool = False,
        robust: bool = False,
        names: str | Sequence[str] | None = None,
        orient: str | Sequence[str] | None = None,
        one_hot: Columns = None,
        reverse: Columns = None,
        range: tuple[float, float] | None = None,
        covariates: Columns = None,
        protect: Columns = None,
        categorical: Columns = None,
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
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_components = n_components
        self.standardize = standardize
        self.pareto = pareto
        self.whiten = whiten
        self.robust = robust
        self.names = names
        self.orient = orient
        self.one_hot = one_hot
        self.reverse = reverse
        self.range = range
        self.covariates = covariates
        self.protect = protect
        self.categorical = categorical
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
        self.random_state = random_state

    def _fit_dataset(self, data: Dataset) -> tuple[PcaModel, Model, tuple[AnalysisWarning, ...]]:
        options = data.options
        fit = fit_robust_pca(data, options) if options.robust else fit_pca(data.matrix, options, data)
        assert fit.model
        return fit.model, fit.model, fit.warnings

    @property
    def components_(self) -> Array:
        """Return the principal axes, components by columns, each of length 1. They apply to (x − mean_) / scale_."""
        return self._over_all_columns(self._solution.model.weights.T)

    @property
    def explained_variance_(self) -> Array:
        """Return the eigenvalue of each component that was kept."""
        return self._solution.attributes.eigenvalues[: self.n_components_]

    @property
    def scale_(self) -> Array:
        """Return what each column is divided by, which is 1 for a column that the model does not use."""
        return np.where(self.support_, self._over_all_columns(self._solution.model.scale), 1)

    def inverse_transform(self, X: ArrayLike) -> Array:
        """Return the rows rebuilt from the scores X, in their own units. Row-wise `transforms` raise ValueError."""
        solution = self._solution
        model = solution.attributes
        chain = model.schema.transform
        if has_row_transform(chain):
            raise InvalidParameters(f"transforms='{chain}' works across each row, and so cannot be undone.")
        scores = check_array(X, dtype=np.float64, ensure_all_finite="allow-nan")
        if scores.shape[1] != model.k:
            raise InvalidData(f"X has {scores.shape[1]:,} columns of scores, and the model has {model.k:,}.")
        values = np.tile(self.mean_, (len(scores), 1))
        values[:, solution.positions] = model.reconstruct(scores)
        schema = self._summary.schema
        numeric = positions_of(schema.columns, solution.variable_names)
        values[:, numeric] = schema.in_original_units(values[:, numeric])
        return values


class _FactorAttributes(NamedTuple):
    """The results of a factor analysis that the estimator exposes as fitted attributes."""

    pattern: Array
    uniquenesses: Array
    correlations: Array


class FactorAnalysis(Estimator[_FactorAttributes]):
    """Exploratory factor analysis.

    The parameters are the flags of `dimred fa`, with `n_components` for --k and `transforms` for --transform.
    """

    _command = "fa"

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
        orient: str | Sequence[str] | None = None,
        reverse: Columns = None,
        range: tuple[float, float] | None = None,
        covariates: Columns = None,
        protect: Columns = None,
        categorical: Columns = None,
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
        random_state: int | np.random.RandomState | None = None,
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
        self.orient = orient
        self.reverse = reverse
        self.range = range
        self.covariates = covariates
        self.protect = protect
        self.categorical = categorical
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
        self.random_state = random_state

    def _option_values(self) -> dict[str, object]:
        if self.rotation == "target":
            raise UsageError("rotation='target' needs loadings to aim for. Use dimred_cli.fa with align_to.")
        values = super()._option_values()
        if str(self.rotation).lower() != "promax":
            del values["promax_recipe"], values["promax_power"]
        return values

    def _fit_dataset(self, data: Dataset) -> tuple[_FactorAttributes, Model, tuple[AnalysisWarning, ...]]:
        fit = fit_fa(data.matrix, data.options, data)
        assert fit.model
        factors = fit.factors
        return _FactorAttributes(factors.pattern, factors.uniquenesses, factors.solution.phi), fit.model, fit.warnings

    @property
    def components_(self) -> Array:
        """Return the pattern matrix, factors by columns, which is the command's `loadings` table transposed."""
        return self._over_all_columns(self._solution.attributes.pattern.T)

    @property
    def noise_variance_(self) -> Array:
        """Return each column's uniqueness, in the units of `components_`."""
        return self._over_all_columns(self._solution.attributes.uniquenesses)

    @property
    def factor_correlations_(self) -> Array:
        """Return the correlation matrix of the factors."""
        return self._solution.attributes.correlations


class _LdaAttributes(NamedTuple):
    """An LDA model, with the total weight and the means of each class, for the estimator's fitted attributes."""

    model: LdaModel
    counts: Array
    means: Array


class LDA(ClassifierMixin, Estimator[_LdaAttributes]):
    """Linear discriminant analysis. Rows are classified on the axes that are kept.

    The parameters are the flags of `dimred lda`, with `n_components` for --k and `transforms` for --transform.
    """

    _command = "lda"
    classes_: Array
    # What `classes_` will be if the rows that are being added prove usable. A list of priors follows these.
    _offered_classes: Array

    def __init__(
        self,
        n_components: int | float | str | None = "all",
        *,
        priors: str | Mapping[Any, float] | Sequence[float] | None = "proportional",
        shrinkage: float | str | None = None,
        shrink_toward: str = "diagonal",
        pca: int | float | str | None = None,
        standardize: bool = False,
        stepwise: bool = False,
        f_enter: float = 3.84,
        f_remove: float = 2.71,
        names: str | Sequence[str] | None = None,
        orient: str | Sequence[str] | None = None,
        one_hot: Columns = None,
        reverse: Columns = None,
        range: tuple[float, float] | None = None,
        covariates: Columns = None,
        protect: Columns = None,
        categorical: Columns = None,
        transforms: str | None = None,
        top: int | None = None,
        missing: str | None = None,
        sampling_weights: bool = False,
        seed: int = 0,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_components = n_components
        self.priors = priors
        self.shrinkage = shrinkage
        self.shrink_toward = shrink_toward
        self.pca = pca
        self.standardize = standardize
        self.stepwise = stepwise
        self.f_enter = f_enter
        self.f_remove = f_remove
        self.names = names
        self.orient = orient
        self.one_hot = one_hot
        self.reverse = reverse
        self.range = range
        self.covariates = covariates
        self.protect = protect
        self.categorical = categorical
        self.transforms = transforms
        self.top = top
        self.missing = missing
        self.sampling_weights = sampling_weights
        self.seed = seed
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model to these rows alone. A weight counts copies of its row, unless `sampling_weights` is set."""
        labels = _check_labels(y)
        self._offered_classes = np.unique(labels)
        super().fit(X, _with_name_of(y, labels), sample_weight)
        self.classes_ = self._offered_classes
        return self

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        classes: ArrayLike | None = None,
    ) -> Self:
        """Add rows to the fit. They may bring new classes, and a class in `classes` with no rows has probability 0."""
        labels = _check_labels(y)
        known = [self.classes_] if self.__sklearn_is_fitted__() else []
        if classes is not None:
            known.append(np.unique(_check_labels(classes)))
            if len(unknown := np.setdiff1d(labels, known[-1])):
                raise InvalidData(f"y has {named(map(class_text, unknown.tolist()))}, which classes lacks.")
        every_class = unique_labels(*known, labels)
        with as_value_errors():
            # Two batches may spell a class differently, which neither would show alone.
            class_keys(every_class)
        self._offered_classes = every_class
        super().partial_fit(X, _with_name_of(y, labels), sample_weight)
        self.classes_ = every_class
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """Return the posterior probabilities, rows by `classes_`. Missing values left unimputed raise ValueError."""
        scores = self._complete_scores(X)
        return self._by_class(self._solution.attributes.model.posteriors(scores))

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """Return the logarithms of `predict_proba`, which stay finite where the probabilities round to 0."""
        return log_softmax(self._discriminants(X), axis=1)

    def decision_function(self, X: ArrayLike) -> Array:
        """Return X·coef_′ + intercept_, rows by `classes_`. For two classes it is the log odds of the second."""
        decisions = _against_first(self._discriminants(X).T).T
        return decisions[:, 0] if len(self.classes_) == 2 else decisions

    def _discriminants(self, X: ArrayLike) -> Array:
        """Return the log posterior of each of `classes_`, but for a constant in each row."""
        scores = self._complete_scores(X)
        return scores @ self._centroids.T + self._constants

    def _complete_scores(self, X: ArrayLike) -> Array:
        """Return the scores, or raise ValueError for a row that has none."""
        scores = self._scores(X)
        unscored = np.isnan(scores).any(axis=1)
        if unscored.any():
            place = place_in_x(int(unscored.argmax()))
            raise InvalidData(
                f"{place} has missing values that are not imputed, so it has no class. Fill them, or remove it."
            )
        return scores

    def predict(self, X: ArrayLike) -> Array:
        """Return the most probable class of each row. Missing values left unimputed raise ValueError."""
        most_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[most_probable]

    @property
    def coef_(self) -> Array:
        """Return the weights of `decision_function`, classes by variables, or one row for two classes."""
        return _against_first(self._centroids @ self.components_)

    @property
    def intercept_(self) -> Array:
        """Return the constants of `decision_function`."""
        model = self._solution.model
        return _against_first(self._constants - self._centroids @ (model.center @ model.weights))

    @property
    def _centroids(self) -> Array:
        """Return the mean scores of each of `classes_`."""
        return self._by_class(self._solution.attributes.model.centroids.T).T

    @property
    def _constants(self) -> Array:
        """Return the constant in each class's discriminant: its log prior less half its centroid's squared length."""
        with np.errstate(divide="ignore"):
            return np.log(self.priors_) - (self._centroids**2).sum(axis=1) / 2

    @property
    def _model_to_save(self) -> Model:
        """Return the model that is written to a file, which records whether the classes were numbers."""
        return replace(self._solution.attributes.model, numeric_classes=self.classes_.dtype.kind in "iuf")

    @property
    def scalings_(self) -> Array:
        """Return the discriminant coefficients, columns by axes, as in the command's table. They apply to x − mean_."""
        return self.components_.T

    @property
    def components_(self) -> Array:
        """Return the discriminant coefficients, axes by columns, which is `scalings_` transposed."""
        return self._over_all_columns(self._solution.model.weights.T)

    @property
    def priors_(self) -> Array:
        """Return the prior probability of each of `classes_`."""
        return self._by_class(self._solution.attributes.model.priors)

    @property
    def means_(self) -> Array:
        """Return the means, classes by columns, with NaN for a class without rows and for a column that is not used."""
        known = self._by_class(self._over_all_columns(self._solution.attributes.means).T).T
        has_rows = self._by_class(self._solution.attributes.counts) > 0
        return np.where(np.outer(has_rows, self.support_), known, np.nan)

    def _by_class(self, values: Array) -> Array:
        """Return the values with their last axis in the order of `classes_`, and 0 for a class that the model lacks."""
        arranged = np.zeros((*values.shape[:-1], len(self.classes_)))
        arranged[..., positions_of(self._solution.attributes.model.classes, class_keys(self.classes_))] = values
        return arranged

    def _option_values(self) -> dict[str, object]:
        values = super()._option_values()
        if self.shrinkage is None:
            del values["shrink_toward"]
        priors = self.priors
        if not isinstance(priors, str | Mapping | None):
            classes = self._offered_classes.tolist()
            if np.shape(priors) != (len(classes),):
                raise UsageError(f"priors needs a share for each of the {len(classes):,} classes, in sorted order.")
            priors = dict(zip(classes, priors))
        if isinstance(priors, Mapping):
            values["priors"] = {class_text(label): share for label, share in priors.items()}
        return values

    def _fit_dataset(self, data: Dataset) -> tuple[_LdaAttributes, Model, tuple[AnalysisWarning, ...]]:
        fit = fit_lda(data, data.options)
        return _LdaAttributes(fit.model, fit.moments.counts, fit.moments.means), fit.model, fit.warnings


def _against_first(by_class: Array) -> Array:
    """Return an array with a row for each class or, for two classes, the one row of the second less the first."""
    return by_class[1:] - by_class[:1] if len(by_class) == 2 else by_class


def _with_name_of(y: ArrayLike | None, labels: Array) -> ArrayLike:
    """Return the checked labels, or y itself if it is a Series, whose name a saved model keeps."""
    return y if isinstance(y, pd.Series) else labels


def _check_labels(y: ArrayLike | None) -> Array:
    """Return y as a one-dimensional array of class labels, or raise ValueError as scikit-learn does."""
    if y is None:
        raise InvalidParameters("LDA requires y to be passed, but the target y is None.")
    labels = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
    check_classification_targets(labels)
    return labels
