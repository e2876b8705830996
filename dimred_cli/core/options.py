"""Every option of every command, declared once.

`--help` reads this module, so it must load no numerical library. That is why the names of rotations, rules and the like
are listed here, apart from the mappings that implement them; tests/test_structure.py keeps the two in step.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import filterfalse
from typing import Annotated, Literal, NamedTuple, Self

from dimred_cli.core import flags
from dimred_cli.core.flags import (
    CHOOSING,
    COLUMNS,
    COMPARING,
    FILE,
    METHOD,
    MISSING_VALUES,
    NAMING,
    OUTPUT,
    PREPARING,
    RUN,
    Flag,
    Flags,
    dimension,
    path,
    real,
    whole,
    word_or,
)
from dimred_cli.core.limits import MAX_FOLDS
from dimred_cli.core.text import listing
from dimred_cli.core.warnings import WARNING_CODES

INPUT_FORMATS = ("csv", "tsv", "jsonl", "parquet", "feather", "npy", "xlsx", "xls", "ods", "sav", "dta", "sas7bdat")
# The values of --missing that put one fill value in place of each missing value of a variable.
IMPUTATIONS = ("mean", "half-min")
KEEP_INCOMPLETE_ROWS = (*IMPUTATIONS, "pairwise", "em")
MISSING_POLICIES = ("drop", *KEEP_INCOMPLETE_ROWS, "error")
CORRELATIONS = ("pearson", "spearman", "polychoric")
ELEMENTWISE_TRANSFORMS = ("log", "log1p", "asinh")
ROW_TRANSFORMS = ("cpm", "clr", "snv", "l2", "savgol")
# The switches that divide each variable by something other than its standard deviation.
SCALING_OPTIONS = ("pareto",)

SPECTRUM_RULES = ("auto", "variance", "kaiser", "elbow", "parallel", "ekc", "map", "gavish-donoho")
PCA_RULES = (*SPECTRUM_RULES, "cv", "target")
FA_RULES = (*PCA_RULES, "parallel-smc", "chi2", "bic", "hull", "nest")

METHODS = ("ml", "paf", "minres", "pc")
OBLIQUE_ROTATIONS = ("promax", "oblimin", "geomin", "target")
ROTATIONS = ("varimax", "none", "quartimax", "equamax", "parsimax", "bifactor", *OBLIQUE_ROTATIONS)
PROMAX_RECIPES = ("spss", "stats", "psych")
SCORE_METHODS = ("regression", "thomson", "bartlett", "anderson-rubin", "ten-berge", "mean", "weighted-mean")
SHRINKAGE_TARGETS = ("diagonal", "sphere", "identity")

# A count, a share of variance, "all", or the name of a rule.
Dimension = int | float | str
# "proportional", "equal", or a share for each class.
Priors = str | Mapping[str, float]


class TransformStep(NamedTuple):
    """One step of --transform, such as log, log(price,area) or savgol:11:2:1."""

    name: str
    arguments: tuple[int, ...] = ()
    # The selector in the parentheses, or "" if the step takes every column.
    selection: str = ""

    def __str__(self) -> str:
        return f"{self.name}({self.selection})" if self.selection else ":".join([self.name, *map(str, self.arguments)])


def transform_steps(transform: str | None) -> list[TransformStep]:
    """Return the steps in the text of --transform, or raise ValueError with what was expected."""
    items: list[str] = []
    for part in [] if transform is None else transform.split(","):
        if items and items[-1].count("(") > items[-1].count(")"):
            items[-1] += f",{part}"
        else:
            items.append(part)
    return [_transform_step(item.strip()) for item in items]


def _transform_step(text: str) -> TransformStep:
    """Return one step of --transform, or raise ValueError with what was expected."""
    head, parenthesis, selection = text.partition("(")
    name, *numbers = head.strip().lower().split(":")
    is_known = name in (*ELEMENTWISE_TRANSFORMS, *ROW_TRANSFORMS) and len(numbers) == (3 if name == "savgol" else 0)
    if not is_known or not all(number.isascii() and number.isdigit() for number in numbers):
        names = listing((*ELEMENTWISE_TRANSFORMS, *ROW_TRANSFORMS), 20)
        raise ValueError(f"steps such as cpm,log1p or log(price,area), from {names}:WINDOW:ORDER:DERIVATIVE")
    if parenthesis and not (name in ELEMENTWISE_TRANSFORMS and selection.endswith(")") and selection[:-1].strip()):
        raise ValueError(f"columns only after {listing(ELEMENTWISE_TRANSFORMS, joiner='or')}, as in log(price,area)")
    arguments = tuple(map(int, numbers))
    if arguments and not arguments[0] > arguments[1] >= arguments[2]:
        raise ValueError("savgol:WINDOW:ORDER:DERIVATIVE with WINDOW > ORDER >= DERIVATIVE, as in savgol:11:2:1")
    return TransformStep(name, arguments, selection[:-1].strip())


def parse_transform(value: object) -> str:
    """Return the value of --transform, which may be a list, in its one standard spelling."""
    written = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return ",".join(map(str, transform_steps(written)))


def has_row_transform(transform: str | None) -> bool:
    """Return whether --transform has a step that combines the values of a row, such as cpm."""
    return any(step.name in ROW_TRANSFORMS for step in transform_steps(transform))


class AnswerScale(NamedTuple):
    """One list of --levels: its answers from the lowest up, and the columns that are known to use it."""

    words: tuple[str, ...]
    columns: tuple[str, ...] = ()


class Recode(NamedTuple):
    """One rule of --recode: in these columns the cell `old` is read as the number `new`, or as missing for None."""

    columns: tuple[str, ...]
    old: str
    new: float | None


class Reversal(NamedTuple):
    """A column of --reverse, in which the answer x is read as low + high − x."""

    column: str
    low: float
    high: float
    # Whether --range gave the ends, so that any other answer is an error.
    is_declared: bool = False


def split_recode(rule: str) -> tuple[str, str, float | None]:
    """Return the selector, the old text and the new number of SEL:OLD=NEW, or raise ValueError."""
    selection, _, change = rule.rpartition(":")
    old, equals, new = map(str.strip, change.rpartition("="))
    try:
        number = None if new.upper() == "NA" else float(new)
    except ValueError:
        number = math.nan
    if not selection.strip() or not equals or not math.isfinite(number or 0):
        raise ValueError("SEL:OLD=NEW, where NEW is a number or NA, as in glucose,insulin:0=NA")
    return selection, old, number


def _parse_recode(value: object) -> str:
    """Return a value of --recode once it is known to be well formed."""
    split_recode(rule := flags.text(value))
    return rule


@dataclass(frozen=True)
class Parsing:
    """How a file's cells became numbers. A schema stores this, so that new rows are parsed alike without any flag."""

    na: tuple[str, ...] = ()
    decimal: str | None = None
    levels: tuple[AnswerScale, ...] = ()
    recodes: tuple[Recode, ...] = ()
    # The columns of --extract-numbers, each with its unit, or with "" if no cell had one.
    extracted: tuple[tuple[str, str], ...] = ()
    # The columns whose answers begin or end with their own numbers, as in "5. Always".
    numbered: tuple[str, ...] = ()
    # The columns that had percent signs, or None if that is not known.
    percentages: tuple[str, ...] | None = ()
    header_rows: int = 1
    # A hash of each line of --skip-after-header, or "" for a line that a row of data repeats.
    skipped_lines: tuple[str, ...] = ()
    # Each list column that was expanded into variables, with its length.
    list_lengths: tuple[tuple[str, int], ...] = ()
    # The columns that were read as numbers. A model's file has these among the other fields of its schema.
    variables: tuple[str, ...] = field(default=(), metadata={"saved": False})


def digest_of(line: str) -> str:
    """Return the hash by which a skipped line is recognised. The line itself may be private, so it is never saved."""
    from hashlib import sha256

    return sha256(line.encode(errors="replace")).hexdigest()[:16]


# A plain `Flag` is offered by every command. These are flags of some commands only.
_Pca = partial(Flag, commands=("pca",))
_Fa = partial(Flag, commands=("fa",))
_Lda = partial(Flag, commands=("lda",))
_SelectK = partial(Flag, commands=("select-k",))
_Apply = partial(Flag, commands=("apply",))
# The commands that start from a covariance or correlation matrix.
_MatrixFit = partial(Flag, commands=("pca", "fa", "select-k"))
_WithAxes = partial(Flag, commands=("pca", "fa", "lda"))
_Fit = partial(Flag, commands=("pca", "fa", "lda", "select-k"))
_FitOrSummarize = partial(Flag, commands=("pca", "fa", "lda", "select-k", "summarize"))
_WithRowTables = partial(Flag, commands=("pca", "fa", "lda", "select-k", "summarize", "apply"))
_ChoosingColumns = partial(Flag, commands=("pca", "fa", "lda", "select-k", "summarize", "inspect"))

_K_HELP = "A count, a share of variance (80%), all, auto, or a rule such as parallel, kaiser or map."
_CV_GROUP_HELP = "Rows that share a value here stay in one fold."
_FOLDS = word_or("loo", whole(2, MAX_FOLDS))
_SHARE = real(0, 1, inclusive=False)


@dataclass(frozen=True, kw_only=True)
class Options(Flags):
    """The options of one run. An option that the command does not offer has its default."""

    # Choosing columns and rows
    columns: Annotated[
        Sequence[str],
        _ChoosingColumns(
            COLUMNS, "The variables: names, first:last, positions such as 6:25, globs or @FILE.", "SEL", repeats=True
        ),
    ] = ()
    exclude: Annotated[
        Sequence[str], _ChoosingColumns(COLUMNS, "Columns that are not variables.", "SEL", repeats=True)
    ] = ()
    target: Annotated[
        str | None, _ChoosingColumns(COLUMNS, "The classes or the outcome; never a variable.", "COLUMN")
    ] = None
    categorical: Annotated[
        Sequence[str],
        Flag(COLUMNS, "These numbers are codes, such as a batch: labels, never variables.", "SEL", repeats=True),
    ] = ()
    where: Annotated[
        Sequence[str], Flag(COLUMNS, "Keep the rows that pass: COLUMN=a,b, or with != < <= > >=.", "TEST", repeats=True)
    ] = ()
    labels: Annotated[str | None, Flag(COLUMNS, "More columns, joined on each table's first column.", "FILE", path)] = (
        None
    )

    # Preparing
    standardize: Annotated[
        bool,
        _Pca(PREPARING, "Give every variable variance 1 first: analyse correlations."),
        _Fa(
            PREPARING,
            "Fit correlations (the default) or covariances.",
            spelling="--standardize/--no-standardize",
            default=True,
        ),
        _Lda(PREPARING, "Standardise the variables for --pca."),
        _SelectK(PREPARING, "Analyse correlations; --for fa always does."),
    ] = False
    pareto: Annotated[bool, _Pca(PREPARING, "Divide each variable by the root of its standard deviation.")] = False
    levels: Annotated[
        Sequence[str],
        Flag(
            PREPARING, "Answers in words, lowest first, become 1, 2, 3...: Never,Often or @FILE.", "LIST", repeats=True
        ),
    ] = ()
    recode: Annotated[
        Sequence[str],
        Flag(
            PREPARING,
            "In those columns read the cell OLD as the number NEW, or as missing for NA: 'glucose:0=NA', '*:-=0'.",
            "SEL:OLD=NEW",
            _parse_recode,
            repeats=True,
        ),
    ] = ()
    extract_numbers: Annotated[
        Sequence[str],
        Flag(PREPARING, "Read the number in cells such as 167 cm or 2.5M; K, M and B multiply.", "SEL", repeats=True),
    ] = ()
    one_hot: Annotated[
        Sequence[str],
        _ChoosingColumns(
            PREPARING,
            "Analyse these columns as categories, with a variable COLUMN=VALUE for each.",
            "SEL",
            repeats=True,
        ),
    ] = ()
    reverse: Annotated[
        Sequence[str],
        _ChoosingColumns(
            PREPARING, "Reverse-score these first. No other item is then reversed for you.", "SEL", repeats=True
        ),
    ] = ()
    range: Annotated[
        tuple[float, float] | None,
        _FitOrSummarize(
            PREPARING,
            "The possible answers, for reverse-scoring. Unset, the lowest and highest seen.",
            "LOW:HIGH",
            flags.span,
        ),
    ] = None
    transform: Annotated[
        str | None,
        _ChoosingColumns(
            PREPARING,
            "In order: log, log1p or asinh, of all or of some as in 'log(price,area)'; and across each row cpm, clr, "
            "snv, l2, savgol:WINDOW:ORDER:DERIVATIVE.",
            "STEP,...",
            parse_transform,
        ),
    ] = None
    top: Annotated[
        int | None,
        _FitOrSummarize(
            PREPARING, "After any transform, keep the N variables with the largest variance.", "N", whole(1)
        ),
    ] = None
    correlation: Annotated[
        str, _MatrixFit(PREPARING, "All but pearson imply --standardize.", "KIND", choices=CORRELATIONS)
    ] = "pearson"
    covariates: Annotated[
        Sequence[str], _Fit(PREPARING, "Analyse what is left after regressing these out.", "SEL", repeats=True)
    ] = ()
    protect: Annotated[
        Sequence[str], _Fit(PREPARING, "Keep the effect of these while --covariates are removed.", "SEL", repeats=True)
    ] = ()

    # Missing values and weights
    missing: Annotated[
        str | None,
        Flag(
            MISSING_VALUES,
            "What to do with missing values. Unset, incomplete rows are dropped with a warning.",
            "HOW",
            choices=MISSING_POLICIES,
        ),
    ] = None
    na: Annotated[
        Sequence[str], Flag(MISSING_VALUES, "One more spelling of a missing number, such as -99.", "TEXT", repeats=True)
    ] = ()
    max_missing: Annotated[
        float | None,
        _ChoosingColumns(
            MISSING_VALUES,
            "Leave out variables with a larger share of missing values; 0 allows none.",
            "SHARE",
            real(0, 1),
        ),
    ] = None
    weights: Annotated[
        str | None, _ChoosingColumns(MISSING_VALUES, "Frequency weights: 3 means three copies.", "COLUMN")
    ] = None
    sampling_weights: Annotated[
        str | None, _ChoosingColumns(MISSING_VALUES, "Survey weights; tests use the effective n.", "COLUMN")
    ] = None

    # The method: first what several commands share, and then pca, fa, lda and select-k in turn
    k: Annotated[
        Dimension,
        _Pca(METHOD, _K_HELP, "K", dimension(PCA_RULES)),
        _Fa(METHOD, _K_HELP, "K", dimension(FA_RULES)),
        _Lda(
            METHOD,
            "Axes to keep: a count, a share, all, or auto (by Wilks' tests).",
            "K",
            dimension(("auto",)),
            default="all",
        ),
    ] = "auto"
    cv: Annotated[
        int | str | None,
        _MatrixFit(CHOOSING, "Folds for the cv and target rules, or loo.", "FOLDS", _FOLDS, default=10),
        _Lda(METHOD, "Cross-validate: a number of folds, or loo.", "FOLDS", _FOLDS),
    ] = None
    cv_group: Annotated[
        str | None, _MatrixFit(CHOOSING, _CV_GROUP_HELP, "COLUMN"), _Lda(METHOD, _CV_GROUP_HELP, "COLUMN")
    ] = None

    robust: Annotated[bool, _Pca(METHOD, "A fit that outliers cannot pull (ROBPCA). Holds the rows.")] = False
    whiten: Annotated[bool, _Pca(METHOD, "Give each score variance 1.")] = False

    method: Annotated[
        str,
        _Fa(
            METHOD,
            "Maximum likelihood, principal axes, least squares (also uls) or components.",
            "M",
            choices=METHODS,
            aliases={"uls": "minres"},
        ),
    ] = "ml"
    rotation: Annotated[
        str, _Fa(METHOD, f"Factors correlate under {listing(OBLIQUE_ROTATIONS)}.", "R", choices=ROTATIONS)
    ] = "varimax"
    no_normalize: Annotated[bool, _Fa(METHOD, "Rotate without Kaiser normalisation.")] = False
    starts: Annotated[int, _Fa(METHOD, "Random starts for the rotation.", "N", whole(0, 10_000))] = 20
    promax_recipe: Annotated[str, _Fa(METHOD, "Whose promax to match.", "NAME", choices=PROMAX_RECIPES)] = "spss"
    promax_power: Annotated[float, _Fa(METHOD, "The power in promax.", "X", real(1, 20))] = 4
    score_method: Annotated[str, _Fa(METHOD, "How rows are scored.", "S", choices=SCORE_METHODS)] = "regression"
    cutoff: Annotated[float, _Fa(METHOD, "Smaller loadings are blank and join no group.", "X", real(0, 1))] = 0.3
    bootstrap: Annotated[
        int | None, _Fa(METHOD, "Refits for 95% intervals of the loadings.", "N", whole(2, 100_000))
    ] = None
    hierarchical: Annotated[
        bool, _Fa(METHOD, "A general factor behind three or more oblique ones; the rotation is then oblimin.")
    ] = False

    priors: Annotated[Priors, _Lda(METHOD, "proportional, equal, or a=0.2,b=0.8.", "P", flags.class_priors)] = (
        "proportional"
    )
    shrinkage: Annotated[
        float | str | None,
        _Lda(METHOD, "Shrink the within-class scatter: 0 to 1, or auto.", "G", word_or("auto", real(0, 1))),
    ] = None
    shrink_toward: Annotated[str, _Lda(METHOD, "What the scatter shrinks toward.", "T", choices=SHRINKAGE_TARGETS)] = (
        "diagonal"
    )
    pca: Annotated[
        Dimension | None,
        _Lda(METHOD, "Reduce by PCA first: a count, a share, all or a rule.", "K", dimension(SPECTRUM_RULES)),
    ] = None
    stepwise: Annotated[bool, _Lda(METHOD, "Choose the variables one at a time, by Wilks' lambda.")] = False
    # These defaults are the 5% and 10% points of F on 1 and many degrees of freedom, as in SPSS.
    f_enter: Annotated[float, _Lda(METHOD, "The partial F that a variable needs to enter.", "F", real(0, 1e9))] = 3.84
    f_remove: Annotated[float, _Lda(METHOD, "The partial F below which it is removed.", "F", real(0, 1e9))] = 2.71

    for_: Annotated[str, _SelectK(METHOD, "Count components or factors.", "ANALYSIS", choices=("pca", "fa"))] = "pca"
    rule: Annotated[
        str | None, _SelectK(METHOD, "Compute one rule and print only its k.", "RULE", choices=FA_RULES)
    ] = None

    # Choosing k
    threshold: Annotated[
        float | None,
        _MatrixFit(
            CHOOSING, "The variance rule's share (0.8), or the kaiser rule's eigenvalue (1).", "X", real(0, 1000)
        ),
    ] = None
    draws: Annotated[
        int | None,
        _MatrixFit(
            CHOOSING, "Noise draws for parallel analysis. Unset, 200; fewer on large data.", "N", whole(1, 10_000)
        ),
    ] = None
    max_k: Annotated[
        int | None, _MatrixFit(CHOOSING, "The largest k that a rule may try or choose.", "N", whole(1))
    ] = None
    task: Annotated[
        str | None,
        _MatrixFit(
            CHOOSING, "How to predict --target. Unset, text is classified.", "TASK", choices=("classify", "regress")
        ),
    ] = None

    # Names, directions and scales
    names: Annotated[
        Sequence[str] | None, _WithAxes(NAMING, "Names in place of PC1, F1 or LD1...", "LIST", flags.distinct_names)
    ] = None
    orient: Annotated[
        Sequence[str] | None,
        _WithAxes(
            NAMING, "The first axis rises with the first of these variables, and so on.", "LIST", flags.name_list
        ),
    ] = None
    scales: Annotated[
        Sequence[str],
        _Fa(
            NAMING,
            "A scale and its items, as in Calm=q1:q5; or a file of variable,factor,reversed.",
            "NAME=SEL",
            flags.path_or_scale,
            repeats=True,
        ),
    ] = ()
    min_answered: Annotated[
        int | float,
        _Fa(NAMING, "How many of a scale's items its score needs: a count or a share.", "N", flags.count_or_share),
    ] = 0.5

    # Comparing and checking
    by: Annotated[
        str | None,
        Flag(
            COMPARING,
            "Also fit each group of this column, and compare it with the pooled fit.",
            "COLUMN",
            commands=("pca", "fa"),
        ),
    ] = None
    # The Python API may give a model or a data frame in place of a path.
    align_to: Annotated[
        object,
        _WithAxes(
            COMPARING,
            "A model or loadings table. Axes take its signs, and factors its order too.",
            "FILE",
            flags.path_or_object,
        ),
    ] = None
    alpha: Annotated[
        float | None,
        _Pca(COMPARING, "The share of clean rows that the outlier limits flag.", "SHARE", _SHARE, default=0.01),
        _Apply(COMPARING, "Replaces the model's outlier share.", "SHARE", _SHARE),
    ] = None
    max_shift: Annotated[
        float, _Apply(COMPARING, "The shift, in deviations, beyond which rows have drifted.", "X", real(0, 100))
    ] = 0.25

    # Output
    keep: Annotated[
        Sequence[str], Flag(OUTPUT, "Copy these into row tables too; they are then not variables.", "SEL", repeats=True)
    ] = ()
    keep_all: Annotated[bool, _WithRowTables(OUTPUT, "Copy every column into row tables.")] = False
    bare: Annotated[bool, _WithRowTables(OUTPUT, "Copy no column into row tables.")] = False
    codebook: Annotated[
        str | None,
        Flag(
            OUTPUT,
            "Variable labels for reports and figures, as variable,label.",
            "FILE",
            path,
            commands=("pca", "fa", "lda", "select-k"),
        ),
    ] = None

    # Reading the file
    transpose: Annotated[bool, Flag(FILE, "Variables are in rows and observations in columns.")] = False
    samples: Annotated[
        Sequence[str], Flag(FILE, "Under --transpose, the columns that are observations.", "SEL", repeats=True)
    ] = ()
    input_format: Annotated[str | None, Flag(FILE, "Overrides the extension.", "FORMAT", choices=INPUT_FORMATS)] = None
    delimiter: Annotated[
        str | None, Flag(FILE, "Between fields: a sign, tab, or space for runs of spaces.", "SIGN", flags.separator)
    ] = None
    decimal: Annotated[str | None, Flag(FILE, "The decimal mark: a point or a comma.", "SIGN", flags.decimal_mark)] = (
        None
    )
    thousands: Annotated[str | None, Flag(FILE, "The thousands separator.", "SIGN", flags.separator)] = None
    encoding: Annotated[
        str | None, Flag(FILE, "For text that is not UTF-8: cp949, cp1252, utf-16...", "NAME", flags.text_encoding)
    ] = None
    skip_rows: Annotated[int | None, Flag(FILE, "Lines above the header.", "N", whole(0, 100_000))] = None
    header_rows: Annotated[
        int | None, Flag(FILE, "The header spans N lines, whose parts are joined.", "N", whole(1, 20))
    ] = None
    skip_after_header: Annotated[
        int | None, Flag(FILE, "Lines below the header that are not data.", "N", whole(0, 100_000))
    ] = None
    skip_footer: Annotated[int, Flag(FILE, "Non-blank lines below the data.", "N", whole(0, 100_000))] = 0
    no_header: Annotated[bool, Flag(FILE, "The first line is data; columns are V1, V2...")] = False
    sheet: Annotated[str | None, Flag(FILE, "A workbook's sheet: its name, or its number from 1.", "NAME")] = None
    matrix: Annotated[bool, _MatrixFit(FILE, "The file is a correlation or covariance matrix.")] = False
    n: Annotated[int | None, _MatrixFit(FILE, "The number of rows behind --matrix.", "N", whole(2))] = None

    # Running
    threads: Annotated[
        int | None, Flag(RUN, "The most threads to use. Unset, one for each usable core.", "N", whole(1))
    ] = None
    scheduler: Annotated[str | None, Flag(RUN, "Read on a Dask cluster: tcp://HOST:PORT.", "ADDRESS")] = None
    seed: Annotated[int, Flag(RUN, "Seeds noise, folds, random starts and samples.", "N", whole(0))] = 0
    strict: Annotated[bool, Flag(RUN, "Fail on any warning, and write nothing.")] = False
    allow: Annotated[
        Sequence[str], Flag(RUN, "Silence one kind of warning.", "CODE", choices=tuple(WARNING_CODES), repeats=True)
    ] = ()

    # The remaining fields are not flags.
    command: str = ""
    # Whether the input is rows, saved summaries, or the batches of an estimator's `partial_fit`.
    input_kind: Literal["rows", "summaries", "batches"] = "rows"
    # How the rows of a model or of summaries were parsed, which new rows must follow.
    stored_parsing: Parsing = Parsing()
    # The reverse-scored columns of summaries, whose ranges new rows must follow.
    stored_reversals: tuple[Reversal, ...] = ()

    @classmethod
    def from_values(cls, values: Mapping[str, object], command: str = "") -> Self:
        """Return a command's options as `Flags.from_values` does. --hierarchical makes oblimin the default rotation."""
        if values.get("hierarchical") and not values.get("rotation"):
            values = {**values, "rotation": "oblimin"}
        return replace(super().from_values(values, command), command=command)

    @property
    def keeps_incomplete_rows(self) -> bool:
        """Return whether rows with missing values take part in the fit."""
        return self.missing in KEEP_INCOMPLETE_ROWS

    @property
    def imputes(self) -> bool:
        """Return whether each missing value is replaced by one fill value for its variable."""
        return self.missing in IMPUTATIONS

    @property
    def imputes_inputs(self) -> bool:
        """Return whether values are imputed before a transform across the row, which no sums can account for later."""
        return self.imputes and has_row_transform(self.transform)

    @property
    def scaling(self) -> str | None:
        """Return the one of `SCALING_OPTIONS` that was given, or None."""
        return next((name for name in SCALING_OPTIONS if getattr(self, name)), None)

    @property
    def option_holding_rows(self) -> str | None:
        """Return the option that needs every row in memory, or None if no option does."""
        if self.bootstrap:
            return "--bootstrap"
        if self.robust:
            return "--robust"
        if self.correlation == "spearman":
            return "--correlation spearman"
        has_folds = self.cv if self.command == "lda" else self.requested_k in ("cv", "target", None)
        if self.imputes_inputs and (self.by or has_folds):
            return f"{'--by' if self.by else 'Cross-validation'} with imputation and a --transform across the row"
        return "--by with --correlation polychoric" if self.by and self.correlation == "polychoric" else None

    @property
    def requested_k(self) -> Dimension | None:
        """Return the count, share or rule that decides k, or None if select-k is to ask every rule."""
        return self.rule if self.command == "select-k" else self.k

    @property
    def fold_count(self) -> int | None:
        """Return the number of folds, or None for leave-one-out and for no cross-validation."""
        return self.cv if isinstance(self.cv, int) else None

    @property
    def counts_factors(self) -> bool:
        """Return whether k is a number of factors, and not of components."""
        return self.command == "fa" or self.for_ == "fa"

    @property
    def recoded_selections(self) -> list[str]:
        """Return the column selectors, such as a:c or x*, that --recode and --extract-numbers were given."""
        return [*(split_recode(rule)[0] for rule in self.recode), *self.extract_numbers]

    @property
    def other_input_files(self) -> list[str]:
        """Return the paths of the inputs that options name, as with --labels or @FILE. No output may replace one."""
        lists = [*self.columns, *self.exclude, *self.keep, *self.categorical, *self.samples, *self.levels]
        lists += [*self.covariates, *self.protect, *self.one_hot, *self.reverse, *self.recoded_selections]
        lists += [step.selection for step in transform_steps(self.transform)]
        lists += [scale.partition("=")[2] for scale in self.scales if flags.is_inline_scale(scale)]
        items = [item.strip() for given in lists for item in given.split(",")]
        named = (self.labels, self.codebook, self.align_to, *filterfalse(flags.is_inline_scale, self.scales))
        return [item[1:] for item in items if item.startswith("@")] + [file for file in named if isinstance(file, str)]
