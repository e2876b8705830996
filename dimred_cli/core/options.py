"""The options of each analysis. Nothing here may load a numerical library, since `--help` reads it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from dimred_cli.core.flags import Flag, Flags, dimension, path, real, separator, text_encoding, whole, word_or
from dimred_cli.core.limits import MAX_FOLDS
from dimred_cli.core.notices import WARNING_CODES

# Each name has its function in a mapping under stats/ or sources/; a test keeps the two in step.
INPUT_FORMATS = ("csv", "tsv", "parquet", "feather", "xlsx", "xls", "ods", "sav", "dta", "sas7bdat")
MISSING_POLICIES = ("drop", "mean", "pairwise", "error")
TRANSFORMS = ("log", "log1p")
CORRELATIONS = ("pearson", "spearman", "polychoric")
METHODS = ("ml", "paf", "minres", "pc")
ROTATIONS = ("varimax", "none", "quartimax", "equamax", "parsimax", "promax", "oblimin", "geomin")
PROMAX_RECIPES = ("spss", "stats", "psych")
SCORE_METHODS = ("regression", "thomson", "bartlett", "anderson-rubin", "ten-berge", "mean", "weighted-mean")
SHRINKAGE_TARGETS = ("diagonal", "sphere", "identity")
SPECTRUM_RULES = ("auto", "variance", "kaiser", "elbow", "parallel", "ekc", "map", "gavish-donoho")
PCA_RULES = (*SPECTRUM_RULES, "cv", "target")
FA_RULES = (*PCA_RULES, "parallel-smc", "chi2", "bic")

COLUMNS, FILE, RUN = "Columns and rows", "How the file was saved", "Running"
MATRIX, CHOOSING, METHOD = "Other matrices", "Choosing k", "Method"

Names = str | Sequence[str]
Dimension = int | float | str
Folds = int | str


def _selection(help: str) -> Flag:
    return Flag(COLUMNS, help, "SEL", repeats=True)


def _decimal_mark(value: Any) -> str:
    if value not in (".", ","):
        raise ValueError("'.' or ','")
    return value


def _priors(value: Any) -> str | dict[str, float]:
    if value in ("proportional", "equal"):
        return value
    try:
        pairs = value.items() if isinstance(value, Mapping) else [item.rsplit("=", 1) for item in value.split(",")]
        priors = {str(label): real(0, 1)(share) for label, share in pairs}
    except (ValueError, AttributeError):
        raise ValueError("'proportional', 'equal', or shares such as a=0.2,b=0.8") from None
    if len(priors) != len(pairs) or abs(sum(priors.values()) - 1) > 0.011:
        raise ValueError("one share for each class, adding up to 1")
    return priors


_CV_GROUP = Flag(CHOOSING, "Rows that share a value here stay in one fold.", "COLUMN")
_FOLDS = word_or("loo", whole(2, MAX_FOLDS))
_STANDARDIZE = Flag(METHOD, "Give every variable variance 1 first: analyse correlations.")
_K_HELP = "A count, a share of variance (80%), all, auto, or a rule of select-k."


@dataclass(kw_only=True)
class InputOptions(Flags):
    """What every command needs to read a table."""

    keep: Annotated[Names, _selection("Carry these into row tables too; they are then not variables.")] = ()
    keep_all: Annotated[bool, Flag(COLUMNS, "Carry every column into row tables.")] = False
    bare: Annotated[bool, Flag(COLUMNS, "Carry no column into row tables.")] = False
    missing: Annotated[
        str | None,
        Flag(
            COLUMNS,
            "What to do with gaps. Unset, incomplete rows are dropped with a warning.",
            "HOW",
            choices=MISSING_POLICIES,
        ),
    ] = None
    na: Annotated[
        str | float | Sequence[str | float],
        Flag(COLUMNS, "One more spelling of a missing number, such as -99.", "TEXT", repeats=True),
    ] = ()
    transpose: Annotated[bool, Flag(COLUMNS, "Variables are in rows and observations in columns.")] = False
    labels: Annotated[
        str | os.PathLike[str] | None, Flag(COLUMNS, "More columns, joined on each table's first column.", "FILE", path)
    ] = None
    input_format: Annotated[str | None, Flag(FILE, "Overrides the extension.", "FORMAT", choices=INPUT_FORMATS)] = None
    delimiter: Annotated[
        str | None, Flag(FILE, "Between fields: a sign, tab, or space for runs of spaces.", "SIGN", separator)
    ] = None
    decimal: Annotated[str | None, Flag(FILE, "The decimal mark: a point or a comma.", "SIGN", _decimal_mark)] = None
    thousands: Annotated[str | None, Flag(FILE, "The thousands separator.", "SIGN", separator)] = None
    encoding: Annotated[
        str | None, Flag(FILE, "For text that is not UTF-8: cp949, cp1252, utf-16...", "NAME", text_encoding)
    ] = None
    skip_rows: Annotated[int | None, Flag(FILE, "Lines above the header.", "N", whole(0, 100_000))] = None
    skip_footer: Annotated[int, Flag(FILE, "Filled lines below the data.", "N", whole(0, 100_000))] = 0
    no_header: Annotated[bool, Flag(FILE, "The first line is data; columns are V1, V2...")] = False
    sheet: Annotated[str | int | None, Flag(FILE, "A workbook's sheet: its name, or its number from 1.", "NAME")] = None
    threads: Annotated[
        int | None, Flag(RUN, "The most threads to use. Unset, one for each usable core.", "N", whole(1))
    ] = None
    scheduler: Annotated[str | None, Flag(RUN, "Read on a Dask cluster: tcp://HOST:PORT.", "ADDRESS")] = None
    seed: Annotated[int, Flag(RUN, "Seeds noise, folds, random starts and samples.", "N", whole(0))] = 0
    strict: Annotated[bool, Flag(RUN, "Fail on any warning, and write nothing.")] = False
    allow: Annotated[
        Names, Flag(RUN, "Silence one kind of warning.", "CODE", choices=tuple(WARNING_CODES), repeats=True)
    ] = ()


@dataclass(kw_only=True)
class ApplyOptions(InputOptions):
    alpha: Annotated[
        float | None, Flag(METHOD, "Replaces the model's outlier share.", "SHARE", real(0, 1, ends=False))
    ] = None


@dataclass(kw_only=True)
class FitOptions(InputOptions):
    columns: Annotated[Names, _selection("The variables: names, first:last, globs or @FILE.")] = ()
    exclude: Annotated[Names, _selection("Columns that are not variables.")] = ()
    target: Annotated[str | None, Flag(COLUMNS, "The classes or the outcome; never a variable.", "COLUMN")] = None
    transform: Annotated[
        str | None, Flag(COLUMNS, "Applied to the variables as they are read.", "NAME", choices=TRANSFORMS)
    ] = None
    weights: Annotated[str | None, Flag(COLUMNS, "Frequency weights: 3 means three copies.", "COLUMN")] = None
    sampling_weights: Annotated[str | None, Flag(COLUMNS, "Survey weights; tests use the effective n.", "COLUMN")] = (
        None
    )


@dataclass(kw_only=True)
class MatrixOptions(FitOptions):
    """Options of the analyses that start from a covariance or correlation matrix."""

    correlation: Annotated[str, Flag(MATRIX, "The last two imply --standardize.", "KIND", choices=CORRELATIONS)] = (
        "pearson"
    )
    matrix: Annotated[bool, Flag(MATRIX, "The file is a correlation or covariance matrix.")] = False
    n: Annotated[int | None, Flag(MATRIX, "The number of rows behind --matrix.", "N", whole(2))] = None
    threshold: Annotated[float, Flag(CHOOSING, "The share that the variance rule must reach.", "SHARE", real(0, 1))] = (
        0.8
    )
    draws: Annotated[
        int | None,
        Flag(CHOOSING, "Noise draws for parallel analysis. Unset, 200; fewer on large data.", "N", whole(1, 10_000)),
    ] = None
    max_k: Annotated[int | None, Flag(CHOOSING, "The largest k that a rule may try or choose.", "N", whole(1))] = None
    cv: Annotated[Folds, Flag(CHOOSING, "Folds for the cv and target rules, or loo.", "FOLDS", _FOLDS)] = 10
    cv_group: Annotated[str | None, _CV_GROUP] = None
    task: Annotated[
        str | None,
        Flag(CHOOSING, "How to predict --target. Unset, text is classified.", "TASK", choices=("classify", "regress")),
    ] = None


@dataclass(kw_only=True)
class PcaOptions(MatrixOptions):
    standardize: Annotated[bool, _STANDARDIZE] = False
    k: Annotated[Dimension, Flag(METHOD, _K_HELP, "K", dimension(PCA_RULES))] = "auto"
    whiten: Annotated[bool, Flag(METHOD, "Give each score variance 1.")] = False
    alpha: Annotated[
        float, Flag(METHOD, "The share of clean rows that the outlier limits flag.", "SHARE", real(0, 1, ends=False))
    ] = 0.01


@dataclass(kw_only=True)
class FaOptions(MatrixOptions):
    k: Annotated[Dimension, Flag(METHOD, _K_HELP, "K", dimension(FA_RULES))] = "auto"
    method: Annotated[str, Flag(METHOD, "How factors are extracted.", "M", choices=METHODS)] = "ml"
    rotation: Annotated[str, Flag(METHOD, "The last three let factors correlate.", "R", choices=ROTATIONS)] = "varimax"
    standardize: Annotated[
        bool, Flag(METHOD, "Fit correlations (the default) or covariances.", spelling="--standardize/--no-standardize")
    ] = True
    no_normalize: Annotated[bool, Flag(METHOD, "Rotate without Kaiser normalisation.")] = False
    starts: Annotated[int, Flag(METHOD, "Random starts for the rotation.", "N", whole(0, 10_000))] = 20
    promax_recipe: Annotated[str, Flag(METHOD, "Whose promax to match.", "NAME", choices=PROMAX_RECIPES)] = "spss"
    promax_power: Annotated[float, Flag(METHOD, "The power in promax.", "X", real(1, 20))] = 4
    score_method: Annotated[str, Flag(METHOD, "How rows are scored.", "S", choices=SCORE_METHODS)] = "regression"
    cutoff: Annotated[float, Flag(METHOD, "Smaller loadings are blank and join no group.", "X", real(0, 1))] = 0.3
    bootstrap: Annotated[
        int | None, Flag(METHOD, "Refits for 95% intervals of the loadings.", "N", whole(2, 100_000))
    ] = None


@dataclass(kw_only=True)
class LdaOptions(FitOptions):
    k: Annotated[
        Dimension,
        Flag(METHOD, "Axes to keep: a count, a share, all, or auto (by Wilks' tests).", "K", dimension(("auto",))),
    ] = "all"
    priors: Annotated[str | Mapping[str, float], Flag(METHOD, "proportional, equal, or a=0.2,b=0.8.", "P", _priors)] = (
        "proportional"
    )
    shrinkage: Annotated[
        float | str | None,
        Flag(METHOD, "Shrink the within-class scatter: 0 to 1, or auto.", "G", word_or("auto", real(0, 1))),
    ] = None
    shrink_toward: Annotated[str, Flag(METHOD, "What the scatter shrinks toward.", "T", choices=SHRINKAGE_TARGETS)] = (
        "diagonal"
    )
    pca: Annotated[
        Dimension | None,
        Flag(METHOD, "Reduce by PCA first: a count, a share, all or a rule.", "K", dimension(SPECTRUM_RULES)),
    ] = None
    standardize: Annotated[bool, Flag(METHOD, "Standardise the variables for --pca.")] = False
    cv: Annotated[Folds | None, Flag(METHOD, "Cross-validate: a number of folds, or loo.", "FOLDS", _FOLDS)] = None
    cv_group: Annotated[str | None, Flag(METHOD, _CV_GROUP.help, "COLUMN")] = None


@dataclass(kw_only=True)
class SelectKOptions(MatrixOptions):
    for_: Annotated[str, Flag(METHOD, "Count components or factors.", "ANALYSIS", choices=("pca", "fa"))] = "pca"
    standardize: Annotated[bool, Flag(METHOD, "Analyse correlations; --for fa always does.")] = False
    rule: Annotated[str | None, Flag(METHOD, "Compute one rule and print only its k.", "RULE", choices=FA_RULES)] = None
