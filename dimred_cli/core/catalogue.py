"""The names that each command can write, known before any data is read, and those that one run asks for."""

from dataclasses import dataclass

# These are drawn from a sample of the rows, which takes a second pass.
ROW_FIGURES = frozenset(("scores", "biplot", "projection", "outliers"))


@dataclass(frozen=True)
class Catalogue:
    small: tuple[str, ...] = ()
    # Too large for `--out` and `--json`.
    named_only: tuple[str, ...] = ()
    rows: tuple[str, ...] = ()
    figures: tuple[str, ...] = ()
    has_model: bool = True

    @property
    def tables(self) -> tuple[str, ...]:
        return (*self.small, *self.named_only, *self.rows, "summary")


CATALOGUES = {
    "pca": Catalogue(
        small=("variance", "loadings", "correlations", "communalities"),
        named_only=("covariance",),
        rows=("scores", "reconstruction", "outliers"),
        figures=("scree", "scores", "biplot", "loadings", "projection", "outliers"),
    ),
    "fa": Catalogue(
        small=(
            *("loadings", "structure", "unrotated", "score-weights", "communalities", "variance", "eigenvalues"),
            *("factor-correlations", "correlation-matrix", "residuals", "adequacy", "groups", "items"),
            *("reliability", "intervals"),
        ),
        rows=("scores",),
        figures=("scree", "scores", "biplot", "loadings"),
    ),
    "lda": Catalogue(
        small=(
            *("variance", "coefficients", "standardized-coefficients", "loadings", "centroids", "univariate"),
            *("confusion", "cv-confusion"),
        ),
        named_only=("within-scatter", "between-scatter"),
        rows=("scores", "predictions", "cv-predictions"),
        figures=("scree", "scores", "biplot", "loadings"),
    ),
    "select-k": Catalogue(small=("rules", "variance", "curves"), figures=("scree", "curves"), has_model=False),
    "apply": Catalogue(
        small=("confusion",),
        rows=("scores", "reconstruction", "outliers", "predictions"),
        figures=("scores", "outliers"),
        has_model=False,
    ),
}


@dataclass(frozen=True)
class Wanted:
    """Whatever is asked for by name must be delivered. What is optional is skipped, with a note, if unavailable."""

    tables: frozenset[str] = frozenset()
    figures: frozenset[str] = frozenset()
    optional_tables: frozenset[str] = frozenset()
    optional_figures: frozenset[str] = frozenset()
    model: bool = False
    # Whether the report should say which optional outputs were skipped.
    explains_gaps: bool = False
    # Whether to classify the rows, which takes a second pass.
    accuracy: bool = False
    outlier_count: bool = False
    # Whether row tables may be asked for after the run.
    rereads: bool = False

    @property
    def all_tables(self) -> frozenset[str]:
        return self.tables | self.optional_tables

    @property
    def all_figures(self) -> frozenset[str]:
        return self.figures | self.optional_figures
