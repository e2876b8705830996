"""PCA, factor analysis and LDA as scikit-learn estimators. The names in `__all__` are public."""

from dimred_cli.core.errors import require_extra

require_extra("sklearn", "sklearn", "dimred_cli.estimators")

from dimred_cli.estimators.base import DimredWarning  # noqa: E402
from dimred_cli.estimators.classes import LDA, PCA, FactorAnalysis  # noqa: E402

__all__ = ["LDA", "PCA", "DimredWarning", "FactorAnalysis"]
