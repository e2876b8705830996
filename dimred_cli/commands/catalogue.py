"""The name, the help text and the outputs of each command. `--help` reads this, so it loads no numerical library."""

from collections.abc import Mapping
from typing import NamedTuple

from dimred_cli.core.formats import SETTINGS_FILE, SUMMARY_FILE
from dimred_cli.core.outputs import DRIFT_TABLES, SCREENING, Catalogue


class Command(NamedTuple):
    """What is known of a command before it runs. Its steps are in the module of the same name."""

    name: str
    purpose: str
    examples: tuple[str, ...]
    # The options that most runs use, each with the one line that -h gives it.
    common: Mapping[str, str]
    catalogue: Catalogue
    # Whether the first argument is a saved model.
    takes_model: bool = False
    # The table that goes to standard output in place of the report, if nothing is requested.
    default_table: str | None = None
    # The other options that the manual's guides use, which -h names without describing them.
    in_guides: tuple[str, ...] = ()
    # The options that this command's users seldom need, which --help lists last.
    seldom: tuple[str, ...] = ()


_FINE_POINTS = (
    *("starts", "promax_recipe", "promax_power", "shrink_toward", "threshold", "draws", "task", "max_shift"),
    *("protect", "samples", "input_format", "thousands", "bare", "scree", "scheduler", "seed"),
)
_FOR_SURVEYS = ("levels", "reverse", "range", "codebook", "correlation", "matrix", "n", "sampling_weights")
_FOR_LAB_TABLES = ("transpose", "labels", "transform", "top", "covariates", "point_labels", "cv", "cv_group")

_GROUP_TABLES = ("by-loadings", "by-congruence")
PCA = Command(
    name="pca",
    purpose="Principal components: the directions that keep the most variance.",
    examples=(
        "dimred pca wine.csv --standardize --k auto",
        "zcat big.csv.gz | dimred pca --k 3 --scores - | head",
        "dimred pca train.parquet --standardize --k 90% --save model.json",
    ),
    common={
        "standardize": "Give each variable variance 1. Use it if units differ.",
        "k": "How many to keep: 3, 80%, all, or auto (the default).",
        "columns": "The variables: a,b or first:last. Default: all numeric.",
        "one_hot": "Columns to analyse as categories, such as sex,region.",
        "target": "A class or outcome, which colours the figures.",
        "missing": "drop (the default), mean, half-min, pairwise or em.",
        "scores": "Each row's scores; - is standard output.",
        "table": "One table, such as loadings, variance or outliers.",
        "plot": "A figure, such as biplot=b.png or scree=s.svg.",
        "out": "Everything, in a folder, a .xlsx or a .docx.",
        "save": "The model, for dimred apply.",
    },
    in_guides=(
        *("exclude", "transpose", "labels", "categorical", "transform", "top", "covariates", "robust", "align_to"),
        *("html", "axes", "point_labels", "vector", "digits", "quiet"),
    ),
    seldom=(*_FINE_POINTS, *_FOR_SURVEYS),
    catalogue=Catalogue(
        small=("variance", "loadings", "correlations", "communalities", "levels", "congruence", *_GROUP_TABLES),
        square=("covariance",),
        named=(*SCREENING, "associations", "variable-contributions", "extremes"),
        rows=("scores", "reconstruction", "outliers", "contributions"),
        figures=("scree", "scores", "biplot", "loadings", "projection", "outliers", "associations"),
    ),
)

FA = Command(
    name="fa",
    purpose="Exploratory factor analysis: the factors behind correlations.",
    examples=(
        "dimred fa bfi.csv --columns A1:O5 --k 5 --rotation oblimin --out results/",
        "dimred fa survey.csv --correlation polychoric --missing pairwise",
        "dimred fa published.csv --matrix --n 300 --method paf --rotation promax",
    ),
    common={
        "k": "How many factors: a count, or auto (the default).",
        "rotation": "varimax (default), oblimin (correlated factors)...",
        "method": "ml (maximum likelihood; default), minres, paf or pc.",
        "columns": "The variables: a,b or first:last. Default: all numeric.",
        "exclude": "Columns that are not variables, such as codes.",
        "missing": "drop (the default), mean, pairwise, em or error.",
        "levels": "Answers in words, lowest first: Never,Sometimes,Often.",
        "scales": "A scale and its items, such as Calm=q1:q5. Repeatable.",
        "correlation": "pearson (default), spearman, or polychoric for ratings.",
        "table": "One table, such as loadings, reliability or scores.",
        "out": "Everything, in a folder, a .xlsx or a .docx.",
        "save": "The model, for dimred apply.",
    },
    in_guides=(
        *("config", "skip_after_header", "na", "reverse", "range", "sampling_weights", "cutoff", "by", "matrix", "n"),
        *("html", "title", "language", "digits", "quiet"),
    ),
    seldom=(*_FINE_POINTS, *_FOR_LAB_TABLES, "one_hot", "vector", "standardize"),
    catalogue=Catalogue(
        small=(
            *("loadings", "structure", "unrotated", "score-weights", "communalities", "variance", "eigenvalues"),
            *("factor-correlations", "correlation-matrix", "residuals", "adequacy", "groups", "items"),
            *("reliability", "intervals", "levels", "hierarchy", "congruence", *_GROUP_TABLES),
        ),
        named=(*SCREENING, "associations", "anti-image", "scale-statistics", "extremes"),
        also_in_out=SCREENING,
        rows=("scores", "scale-scores"),
        figures=("scree", "scores", "biplot", "loadings", "associations"),
        word_figures=("scree",),
    ),
)

LDA = Command(
    name="lda",
    purpose="Linear discriminant analysis: the directions that separate classes.",
    examples=(
        "dimred lda iris.csv --target species --cv loo",
        "dimred lda train.parquet --target label --cv 10 --save model.json",
        "dimred lda genes.tsv --transpose --labels y.csv --target type --pca 10",
    ),
    common={
        "target": "The classes. Required.",
        "cv": "Cross-validate: a number of folds, or loo.",
        "columns": "The variables: a,b or first:last. Default: all numeric.",
        "exclude": "Columns that are not variables, such as codes.",
        "one_hot": "Columns to analyse as categories, such as sex,region.",
        "priors": "proportional (default), equal, or a=0.2,b=0.8.",
        "shrinkage": "For many variables and few rows: 0 to 1, or auto.",
        "predictions": "Each row's class; - is standard output.",
        "table": "One table, such as coefficients or confusion.",
        "out": "Everything, in a folder, a .xlsx or a .docx.",
        "save": "The model, for dimred apply.",
    },
    in_guides=(
        *("missing", "na", "max_missing", "transpose", "labels", "categorical", "transform", "top", "covariates"),
        *("pca", "cv_group", "plot", "quiet"),
    ),
    seldom=(*_FINE_POINTS, *_FOR_SURVEYS, "vector"),
    catalogue=Catalogue(
        small=(
            *("variance", "coefficients", "standardized-coefficients", "loadings", "centroids", "univariate"),
            *("confusion", "cv-confusion", "steps", "congruence"),
        ),
        square=("within-scatter", "between-scatter"),
        named=(
            *SCREENING,
            "classification-functions",
            "class-statistics",
            "box-m",
            "associations",
            "constants",
            "extremes",
        ),
        rows=("scores", "predictions", "cv-predictions"),
        figures=("scree", "scores", "biplot", "loadings", "associations"),
    ),
)

SELECT_K = Command(
    name="select-k",
    purpose="How many components or factors to keep: every rule, side by side.",
    examples=(
        "dimred select-k wine.csv --standardize",
        "dimred select-k bfi.csv --columns A1:O5 --for fa",
        "K=$(dimred select-k wine.csv --standardize --rule parallel)",
    ),
    common={
        "for_": "Count components (pca, the default) or factors (fa).",
        "standardize": "Give each variable variance 1. Use it if units differ.",
        "rule": "Print only this rule's k: auto, parallel, map...",
        "columns": "The variables: a,b or first:last. Default: all numeric.",
        "exclude": "Columns that are not variables, such as codes.",
        "target": "Also find the k that best predicts this column.",
        "missing": "drop (the default), mean, pairwise, em or error.",
        "plot": "A figure: scree=s.png or curves=c.png.",
        "html": "The report and figures as one page.",
    },
    seldom=(*_FINE_POINTS, "reverse", "range", "codebook"),
    catalogue=Catalogue(
        small=("rules", "variance", "curves", "levels"), named=SCREENING, figures=("scree", "curves"), saved_as=None
    ),
)

SUMMARIZE = Command(
    name="summarize",
    purpose="Read rows once into a small file, which fits take in their place.",
    examples=(
        "dimred summarize 2026-12-01.csv --save 2026-12-01.dimred",
        "dimred summarize 2026-12-*.dimred --save december.dimred",
        "dimred pca 2026-12-*.dimred --standardize --k 5",
    ),
    common={
        "save": "The summary, a .dimred file.",
        "columns": "The variables: a,b or first:last. Default: all numeric.",
        "exclude": "Columns that are not variables, such as codes.",
        "target": "The classes, for a later lda.",
        "missing": "drop (the default), mean, pairwise or error.",
        "strict": "Fail on any warning, and write nothing.",
        "quiet": "No report and no progress bar.",
    },
    seldom=(*_FINE_POINTS, *_FOR_SURVEYS),
    catalogue=Catalogue(named=SCREENING, saved_as=SUMMARY_FILE),
)

APPLY = Command(
    name="apply",
    purpose="Score new rows with a saved model.",
    examples=(
        "dimred apply model.json new.csv > scores.csv",
        "dimred apply model.json new.csv --predictions predicted.csv",
        "dimred apply model.json today.csv --table outliers=o.csv --fail-on-outliers",
        "dimred apply model.json today.csv --table drift --fail-on-drift",
    ),
    common={
        "scores": "Each row's scores. Unset, to standard output.",
        "predictions": "Each row's class, with a model of lda.",
        "table": "One table, such as outliers, drift or scale-scores.",
        "keep": "More columns to copy into those tables.",
        "fail_on_outliers": "Exit with 3 if a row is an outlier.",
        "fail_on_drift": "Exit with 3 if the rows as a whole have changed.",
        "strict": "Fail on any warning, and write nothing.",
        "quiet": "No report and no progress bar.",
    },
    in_guides=("transpose", "alpha", "vector", "format", "digits"),
    seldom=(*_FINE_POINTS, *_FOR_SURVEYS),
    catalogue=Catalogue(
        small=("confusion",),
        named=(*SCREENING, "associations", "scale-statistics", "extremes", *DRIFT_TABLES),
        rows=("scores", "reconstruction", "outliers", "contributions", "predictions", "scale-scores"),
        figures=("scores", "outliers", "associations"),
        saved_as=None,
    ),
    takes_model=True,
    default_table="scores",
)

INSPECT = Command(
    name="inspect",
    purpose="Each column's role, every doubt about a table, and flags for a fit.",
    examples=(
        "dimred inspect survey.csv",
        "dimred inspect survey.csv --save survey.toml",
        "dimred fa survey.csv --config survey.toml",
    ),
    common={
        "save": "The suggested flags as a .toml file, for --config.",
        "columns": "The variables: a,b or first:last. Default: all numeric.",
        "exclude": "Columns that are not variables, such as codes.",
        "target": "A class or outcome, which is not a variable.",
        "table": "One table: columns, findings or summary.",
        "json": "All three tables as JSON.",
    },
    seldom=_FINE_POINTS,
    catalogue=Catalogue(small=("columns", "findings"), saved_as=SETTINGS_FILE),
)

COMMANDS = {command.name: command for command in (INSPECT, PCA, FA, LDA, SELECT_K, SUMMARIZE, APPLY)}
