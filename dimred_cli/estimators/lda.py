"""`dimred lda` as a classifier and a transformer."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, unique_labels

from dimred_cli.core.arrays import Array
from dimred_cli.core.text import named
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.estimators.base import Estimator
from dimred_cli.estimators.batch import class_keys, class_text, place_in_x, positions_of
from dimred_cli.estimators.signals import InvalidData, InvalidParameters, as_value_errors
from dimred_cli.methods.lda import fit_lda
from dimred_cli.model.model import LdaModel, Model
from dimred_cli.pipeline import commands
from dimred_cli.pipeline.commands.lda import LdaOptions
from dimred_cli.summary.brief import Brief
from dimred_cli.summary.reading.summarising import Reading


class _Classes(NamedTuple):
    model: LdaModel
    counts: Array
    means: Array


class LDA(ClassifierMixin, Estimator[LdaOptions, _Classes]):
    """Linear discriminant analysis. Rows are classified on the axes that are kept.

    The parameters are the flags of `dimred lda`, with `n_components` for --k and `transforms` for --transform.
    """

    _command = commands.LDA
    classes_: Array

    def __init__(
        self,
        n_components: int | float | str | None = "all",
        *,
        priors: str | Mapping[Any, float] = "proportional",
        shrinkage: float | str | None = None,
        shrink_toward: str = "diagonal",
        pca: int | float | str | None = None,
        standardize: bool = False,
        stepwise: bool = False,
        f_enter: float = 3.84,
        f_remove: float = 2.71,
        transforms: str | None = None,
        top: int | None = None,
        missing: str | None = None,
        sampling_weights: bool = False,
        seed: int = 0,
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
        self.transforms = transforms
        self.top = top
        self.missing = missing
        self.sampling_weights = sampling_weights
        self.seed = seed

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit these rows alone. A weight counts copies of its row, unless `sampling_weights` is set."""
        labels = _labels(y)
        super().fit(X, labels, sample_weight)
        self.classes_ = np.unique(labels)
        return self

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        classes: ArrayLike | None = None,
    ) -> Self:
        """Add rows, which may bring new classes. One of `classes` that has no rows yet has the probability 0."""
        labels = _labels(y)
        known = [self.classes_] if self.__sklearn_is_fitted__() else []
        if classes is not None:
            known.append(np.unique(_labels(classes)))
            if len(strangers := np.setdiff1d(labels, known[-1])):
                raise InvalidData(f"y has {named(map(class_text, strangers.tolist()))}, which classes lacks.")
        every_class = unique_labels(*known, labels)
        with as_value_errors():
            # Two batches may spell a class differently, which neither would show alone.
            class_keys(every_class)
        super().partial_fit(X, labels, sample_weight)
        self.classes_ = every_class
        return self

    def predict_proba(self, X: ArrayLike) -> Array:
        """Rows by `classes_`."""
        scores = self._scores(X)
        unscored = np.isnan(scores).any(axis=1)
        if unscored.any():
            place = place_in_x(int(unscored.argmax()))
            raise InvalidData(f"{place} has gaps that are not filled, so it has no class. Fill them, or remove it.")
        return self._by_class(self._solution.fit.model.posteriors(scores))

    def predict(self, X: ArrayLike) -> Array:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    @property
    def scalings_(self) -> Array:
        """Columns by axes: the command's `coefficients`. They apply to x − mean_."""
        return self.components_.T

    @property
    def components_(self) -> Array:
        return self._widened(self._solution.model.weights.T)

    @property
    def priors_(self) -> Array:
        return self._by_class(self._solution.fit.model.priors)

    @property
    def means_(self) -> Array:
        """Classes by columns. NaN stands for a class without rows, and for a column that the model does not use."""
        known = self._by_class(self._widened(self._solution.fit.means).T).T
        has_rows = self._by_class(self._solution.fit.counts) > 0
        return np.where(np.outer(has_rows, self.support_), known, np.nan)

    def _by_class(self, values: Array) -> Array:
        """With a last axis over `classes_`, whose order may not be the model's."""
        arranged = np.zeros((*values.shape[:-1], len(self.classes_)))
        arranged[..., positions_of(self._solution.fit.model.classes, class_keys(self.classes_))] = values
        return arranged

    def _option_values(self) -> dict[str, object]:
        values = super()._option_values()
        if self.shrinkage is None:
            del values["shrink_toward"]
        if isinstance(self.priors, Mapping):
            values["priors"] = {class_text(label): share for label, share in self.priors.items()}
        return values

    def _target(self, y: ArrayLike | None, brief: Brief) -> tuple[Array | None, Array | None]:
        return np.asarray(y), None

    def _fit_summary(self, reading: Reading) -> tuple[_Classes, Model, tuple[AnalysisWarning, ...]]:
        fit = fit_lda(reading.summary, self._options, top=self._options.top)
        return _Classes(fit.model, fit.moments.counts, fit.moments.means), fit.model, fit.warnings


def _labels(y: ArrayLike | None) -> Array:
    if y is None:
        raise InvalidParameters("LDA requires y to be passed, but the target y is None.")
    labels = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
    check_classification_targets(labels)
    return labels
