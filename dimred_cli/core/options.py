"""What can be set when the rules for k are compared."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self, cast

from dimred_cli.core.flags import (
    CHOOSING,
    COLUMNS,
    COMPARING,
    FILE,
    GAPS,
    METHOD,
    OUTPUT,
    PREPARING,
    RUN,
    SCALES,
    Flag,
    Flags,
    count_or_share,
    decimal_mark,
    dimension,
    distinct_names,
    path,
    real,
    separator,
    span,
    text_encoding,
    whole,
    word_or,
)
from dimred_cli.core.text import counted, listing
from dimred_cli.core.warnings import WARNING_CODES

# PART: What a model remembers of how its rows were read, so that `apply` needs no flags for it.


class AnswerScale(NamedTuple):
    """One list of --levels."""

    # Lowest first.
    words: tuple[str, ...]
    # The columns that are known to be answered on it.
    columns: tuple[str, ...] = ()


def digest_of(line: str) -> str:
    """Return the hash by which a skipped line is known again. The line itself may be private, so it is never saved."""
    from hashlib import sha256

    return sha256(line.encode(errors="replace")).hexdigest()[:16]


def digests_of_earlier_format(stored: Sequence[Sequence[str]]) -> list[str]:
    """Return the hashes of the skipped lines in a model of format 2 or a summary of format 1, which held their text."""
    if not isinstance(stored, list) or not all(isinstance(line, str) for _, line in stored):
        raise TypeError
    return [digest_of(line) if line else "" for _, line in stored]


@dataclass(frozen=True)
class Remembered:
    variables: tuple[str, ...] = ()
    levels: tuple[AnswerScale, ...] = ()
    header_rows: int = 1
    # A hash of each line of --skip-after-header, or "" for a line that a row of data repeats.
    skipped_lines: tuple[str, ...] = ()


# PART: The text of --transform: steps with commas between, and a step's numbers after colons.


# Each name has its entry in rows/transforms.py, and a test keeps the two in step.
VALUE_STEPS = ("log", "log1p")
ROW_STEPS = ("cpm", "clr", "snv", "l2", "savgol")
_EXPECTED = "steps such as cpm,log1p, from log, log1p, cpm, clr, snv, l2 and savgol:WINDOW:ORDER:DERIVATIVE"


class Step(NamedTuple):
    name: str
    numbers: tuple[int, ...]

    def __str__(self) -> str:
        return ":".join([self.name, *map(str, self.numbers)])


def steps_in(chain: str | None) -> list[Step]:
    """Raises ValueError with what was expected."""
    return [_step(item.strip().lower()) for item in chain.split(",")] if chain is not None else []


def tidy_chain(value: object) -> str:
    written = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return ",".join(map(str, steps_in(written)))


def works_across_rows(chain: str | None) -> bool:
    return any(step.name in ROW_STEPS for step in steps_in(chain))


def _step(item: str) -> Step:
    name, *numbers = item.split(":")
    are_whole = all(number.isascii() and number.isdigit() for number in numbers)
    if name not in (*VALUE_STEPS, *ROW_STEPS) or not are_whole or len(numbers) != (3 if name == "savgol" else 0):
        raise ValueError(_EXPECTED)
    step = Step(name, tuple(map(int, numbers)))
    if numbers and not step.numbers[0] > step.numbers[1] >= step.numbers[2]:
        raise ValueError("savgol:WINDOW:ORDER:DERIVATIVE with WINDOW > ORDER >= DERIVATIVE, as in savgol:11:2:1")
    return step


# PART: The options that say how a table is read. A method's own are in its `settings.py`.
# No file of options may load a numerical library, since `--help` reads them all.


# Each name has its entry in a mapping, and a test keeps the two in step.
INPUT_FORMATS = ("csv", "tsv", "parquet", "feather", "npy", "xlsx", "xls", "ods", "sav", "dta", "sas7bdat")
MISSING_POLICIES = ("drop", "mean", "pairwise", "em", "error")
CORRELATIONS = ("pearson", "spearman", "polychoric")

Seed = Annotated[int, Flag(RUN, "Seeds noise, folds, random starts and samples.", "N", whole(0))]


def _selection(group: str, help: str) -> Flag:
    return Flag(group, help, "SEL", repeats=True)


_TRANSFORM_HELP = "In order: log, log1p, and across each row cpm, clr, snv, l2, savgol:WINDOW:ORDER:DERIVATIVE."
_MISSING_HELP = "What to do with gaps. Unset, incomplete rows are dropped with a warning."


@dataclass(frozen=True, kw_only=True)
class InputOptions(Flags):
    """What every command needs to read a table."""

    keep: Annotated[
        Sequence[str], _selection(OUTPUT, "Carry these into row tables too; they are then not variables.")
    ] = ()
    categorical: Annotated[
        Sequence[str],
        _selection(COLUMNS, "These numbers are codes, such as a batch: carried as labels, never variables."),
    ] = ()
    keep_all: Annotated[bool, Flag(OUTPUT, "Carry every column into row tables.")] = False
    bare: Annotated[bool, Flag(OUTPUT, "Carry no column into row tables.")] = False
    missing: Annotated[str | None, Flag(GAPS, _MISSING_HELP, "HOW", choices=MISSING_POLICIES)] = None
    na: Annotated[
        float | Sequence[str | float],
        Flag(GAPS, "One more spelling of a missing number, such as -99.", "TEXT", repeats=True),
    ] = ()
    levels: Annotated[
        Sequence[str],
        Flag(
            PREPARING, "Answers in words, lowest first, become 1, 2, 3...: Never,Often or @FILE.", "LIST", repeats=True
        ),
    ] = ()
    where: Annotated[
        Sequence[str],
        Flag(COLUMNS, "Keep the rows that pass: COLUMN=a,b, or with != < <= > >=.", "TEST", repeats=True),
    ] = ()
    transpose: Annotated[bool, Flag(FILE, "Variables are in rows and observations in columns.")] = False
    samples: Annotated[Sequence[str], _selection(FILE, "Under --transpose, the columns that are observations.")] = ()
    labels: Annotated[
        str | os.PathLike[str] | None, Flag(COLUMNS, "More columns, joined on each table's first column.", "FILE", path)
    ] = None
    input_format: Annotated[str | None, Flag(FILE, "Overrides the extension.", "FORMAT", choices=INPUT_FORMATS)] = None
    delimiter: Annotated[
        str | None, Flag(FILE, "Between fields: a sign, tab, or space for runs of spaces.", "SIGN", separator)
    ] = None
    decimal: Annotated[str | None, Flag(FILE, "The decimal mark: a point or a comma.", "SIGN", decimal_mark)] = None
    thousands: Annotated[str | None, Flag(FILE, "The thousands separator.", "SIGN", separator)] = None
    encoding: Annotated[
        str | None, Flag(FILE, "For text that is not UTF-8: cp949, cp1252, utf-16...", "NAME", text_encoding)
    ] = None
    skip_rows: Annotated[int | None, Flag(FILE, "Lines above the header.", "N", whole(0, 100_000))] = None
    header_rows: Annotated[
        int | None, Flag(FILE, "The header spans N lines, whose parts are joined.", "N", whole(1, 20))
    ] = None
    skip_after_header: Annotated[
        int | None, Flag(FILE, "Lines below the header that are not data.", "N", whole(0, 100_000))
    ] = None
    skip_footer: Annotated[int, Flag(FILE, "Filled lines below the data.", "N", whole(0, 100_000))] = 0
    no_header: Annotated[bool, Flag(FILE, "The first line is data; columns are V1, V2...")] = False
    sheet: Annotated[str | int | None, Flag(FILE, "A workbook's sheet: its name, or its number from 1.", "NAME")] = None
    threads: Annotated[
        int | None, Flag(RUN, "The most threads to use. Unset, one for each usable core.", "N", whole(1))
    ] = None
    scheduler: Annotated[str | None, Flag(RUN, "Read on a Dask cluster: tcp://HOST:PORT.", "ADDRESS")] = None
    seed: Seed = 0
    strict: Annotated[bool, Flag(RUN, "Fail on any warning, and write nothing.")] = False
    allow: Annotated[
        Sequence[str], Flag(RUN, "Silence one kind of warning.", "CODE", choices=tuple(WARNING_CODES), repeats=True)
    ] = ()
    # This is no flag: `apply` takes it from the model.
    remembered: Remembered = Remembered()

    @property
    def na_spellings(self) -> tuple[str, ...]:
        """`na` as it is once checked. Its annotation is wider, since Python callers may give numbers."""
        return cast(tuple[str, ...], self.na)

    @property
    def selections(self) -> tuple[str, ...]:
        """Every value that is a list, any item of which may name an @FILE."""
        return (*self.keep, *self.categorical, *self.samples, *self.levels)

    @property
    def side_files(self) -> tuple[str, ...]:
        """The files that options name, which no output may replace."""
        return (str(self.labels),) if self.labels else ()

    @property
    def earlier_model(self) -> str | None:
        """The one side file that this run's model may replace, since it succeeds it."""
        return None

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if self.bare and (self.keep or self.keep_all):
            yield "--bare carries no column, so it cannot go with --keep or --keep-all."
        if self.samples and not self.transpose:
            yield "--samples chooses among the columns that --transpose turns into rows. Add --transpose."
        if self.no_header and (self.header_rows or self.skip_after_header):
            yield "--no-header cannot go with --header-rows or --skip-after-header. Skip lines with --skip-rows."


@dataclass(frozen=True, kw_only=True)
class FitOptions(InputOptions):
    """What a command that fits needs besides: which columns are the variables, and how rows are prepared."""

    columns: Annotated[Sequence[str], _selection(COLUMNS, "The variables: names, first:last, globs or @FILE.")] = ()
    exclude: Annotated[Sequence[str], _selection(COLUMNS, "Columns that are not variables.")] = ()
    target: Annotated[str | None, Flag(COLUMNS, "The classes or the outcome; never a variable.", "COLUMN")] = None
    transform: Annotated[str | None, Flag(PREPARING, _TRANSFORM_HELP, "STEP,...", tidy_chain)] = None
    top: Annotated[
        int | None,
        Flag(PREPARING, "After any transform, keep the N variables with the largest variance.", "N", whole(1)),
    ] = None
    weights: Annotated[str | None, Flag(GAPS, "Frequency weights: 3 means three copies.", "COLUMN")] = None
    sampling_weights: Annotated[str | None, Flag(GAPS, "Survey weights; tests use the effective n.", "COLUMN")] = None

    @property
    def selections(self) -> tuple[str, ...]:
        return (*self.columns, *self.exclude, *super().selections)

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if self.weights and self.sampling_weights:
            yield "--weights and --sampling-weights cannot go together. Choose the one that describes the column."


# PART: The settings and the names of the rules for k.


SPECTRUM_RULES = ("auto", "variance", "kaiser", "elbow", "parallel", "ekc", "map", "gavish-donoho")
THRESHOLD_RULES = ("variance", "kaiser")
PCA_RULES = (*SPECTRUM_RULES, "cv", "target")
FA_RULES = (*PCA_RULES, "parallel-smc", "chi2", "bic", "hull", "nest")

# A count, a share of variance, "all", or a rule's name.
Dimension = int | float | str
K_HELP = "A count, a share of variance (80%), all, auto, or a rule of select-k."


@dataclass(frozen=True, kw_only=True)
class RuleSettings(Flags):
    seed: Seed = 0
    threshold: Annotated[
        float | None,
        Flag(CHOOSING, "The variance rule's share (0.8), or the kaiser rule's eigenvalue (1).", "X", real(0, 1000)),
    ] = None
    draws: Annotated[
        int | None,
        Flag(CHOOSING, "Noise draws for parallel analysis. Unset, 200; fewer on large data.", "N", whole(1, 10_000)),
    ] = None
    max_k: Annotated[int | None, Flag(CHOOSING, "The largest k that a rule may try or choose.", "N", whole(1))] = None
    task: Annotated[
        str | None,
        Flag(CHOOSING, "How to predict --target. Unset, text is classified.", "TASK", choices=("classify", "regress")),
    ] = None

    @property
    def requested_k(self) -> Dimension | None:
        """Return the count, share or rule that decides k, or None if every rule is asked."""
        return None

    @property
    def variance_share(self) -> float:
        return 0.8 if self.threshold is None or self.requested_k == "kaiser" else self.threshold

    @property
    def kaiser_multiple(self) -> float:
        return self.threshold if self.threshold is not None and self.requested_k == "kaiser" else 1

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if self.threshold is not None and self.requested_k not in (None, *THRESHOLD_RULES):
            yield "--threshold belongs to the variance and kaiser rules. Choose one of those, or leave it out."
        if self.variance_share > 1:
            yield f"--threshold {self.threshold:g} is not a share of variance. Give one such as 0.8 or 80%."
        if isinstance(self.requested_k, int) and self.max_k and self.requested_k > self.max_k:
            yield f"--k {self.requested_k} is above --max-k {self.max_k}. Leave out one of the two."


# PART: What can be set in a principal component analysis.


@dataclass(frozen=True, kw_only=True)
class PcaSettings(RuleSettings):
    standardize: Annotated[bool, Flag(PREPARING, "Give every variable variance 1 first: analyse correlations.")] = False
    pareto: Annotated[bool, Flag(PREPARING, "Divide each variable by the root of its standard deviation.")] = False
    k: Annotated[Dimension, Flag(METHOD, K_HELP, "K", dimension(PCA_RULES))] = "auto"
    robust: Annotated[bool, Flag(METHOD, "A fit that outliers cannot pull (ROBPCA). Holds the rows.")] = False
    whiten: Annotated[bool, Flag(METHOD, "Give each score variance 1.")] = False
    alpha: Annotated[
        float, Flag(COMPARING, "The share of clean rows that the outlier limits flag.", "SHARE", real(0, 1, ends=False))
    ] = 0.01

    @property
    def requested_k(self) -> Dimension:
        return self.k


# PART: What can be set in a factor analysis.


# Each name has its entry in a mapping under stats/factor, and a test keeps the two in step.
METHODS = ("ml", "paf", "minres", "pc")
OBLIQUE_ROTATIONS = ("promax", "oblimin", "geomin", "target")
ROTATIONS = ("varimax", "none", "quartimax", "equamax", "parsimax", "bifactor", *OBLIQUE_ROTATIONS)
PROMAX_RECIPES = ("spss", "stats", "psych")
SCORE_METHODS = ("regression", "thomson", "bartlett", "anderson-rubin", "ten-berge", "mean", "weighted-mean")


@dataclass(frozen=True, kw_only=True)
class FaSettings(RuleSettings):
    k: Annotated[Dimension, Flag(METHOD, K_HELP, "K", dimension(FA_RULES))] = "auto"
    method: Annotated[
        str, Flag(METHOD, "How factors are extracted; uls is minres.", "M", choices=METHODS, aliases={"uls": "minres"})
    ] = "ml"
    rotation: Annotated[
        str, Flag(METHOD, f"Factors correlate under {listing(OBLIQUE_ROTATIONS)}.", "R", choices=ROTATIONS)
    ] = "varimax"
    standardize: Annotated[
        bool,
        Flag(PREPARING, "Fit correlations (the default) or covariances.", spelling="--standardize/--no-standardize"),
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
    hierarchical: Annotated[
        bool, Flag(METHOD, "A general factor behind three or more oblique ones; the rotation is then oblimin.")
    ] = False
    names: Annotated[
        str | Sequence[str] | None, Flag(SCALES, "Names in place of F1, F2...", "LIST", distinct_names)
    ] = None
    range: Annotated[
        str | tuple[float, float] | None,
        Flag(SCALES, "The possible answers, for reversing. Unset, the lowest and highest seen.", "LOW:HIGH", span),
    ] = None
    min_answered: Annotated[
        int | float | str,
        Flag(SCALES, "How many of a scale's items its score needs: a count or a share.", "N", count_or_share),
    ] = 0.5

    @classmethod
    def from_values(cls, values: Mapping[str, object]) -> Self:
        if values.get("hierarchical") and not values.get("rotation"):
            values = {**values, "rotation": "oblimin"}
        return super().from_values(values)

    @property
    def requested_k(self) -> Dimension:
        return self.k

    @property
    def answer_range(self) -> tuple[float, float] | None:
        return span(self.range) if self.range else None

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if self.hierarchical and self.rotation not in OBLIQUE_ROTATIONS:
            yield "--hierarchical needs factors that correlate. Use an oblique --rotation, such as oblimin."
        if self.rotation != "promax" and (self.promax_recipe, self.promax_power) != ("spss", 4):
            yield "--promax-recipe and --promax-power apply to --rotation promax only. Add it, or leave them out."
        if self.rotation == "bifactor" and self.score_method in ("mean", "weighted-mean"):
            yield "Under --rotation bifactor a variable has two factors, so for their means use --table scale-scores."
        if self.rotation == "target" and self.k != "auto" and not isinstance(self.k, int):
            yield "--rotation target has a factor for each column of --align-to, so k is not chosen. Leave out --k."
        if isinstance(self.k, int):
            yield from self.conflicts_with(self.k)

    def conflicts_with(self, k: int) -> Iterator[str]:
        """A rule's k is known only after reading."""
        if self.names and len(self.names) != k:
            given = len(self.names)
            yield f"--names has {counted(given, 'name')}, but k is {k}. Give {k}, or use --k {given}."
        if self.hierarchical and k < 3:
            yield f"--hierarchical needs three factors or more to define a general one, but k is {k}. Use --k 3."


# PART: What can be set in a discriminant analysis.


# Each name has its entry in stats/discriminant/shrinkage.py, and a test keeps the two in step.
SHRINKAGE_TARGETS = ("diagonal", "sphere", "identity")
# Shares that were rounded to two decimals may be this far from adding up to 1.
_ROUNDING = 0.011
# The 5% and 10% points of F on 1 and many degrees of freedom, as in SPSS.
_F_ENTER = 3.84
_F_REMOVE = 2.71
_F = real(0, 1e9)

Priors = str | Mapping[str, float]


def _priors(value: object) -> Priors:
    if isinstance(value, str) and value in ("proportional", "equal"):
        return value
    pairs = (
        list(value.items()) if isinstance(value, Mapping) else [item.rsplit("=", 1) for item in str(value).split(",")]
    )
    try:
        priors = {str(label): real(0, 1)(share) for label, share in pairs}
    except ValueError:
        raise ValueError("'proportional', 'equal', or shares such as a=0.2,b=0.8") from None
    if len(priors) != len(pairs) or abs(sum(priors.values()) - 1) > _ROUNDING:
        raise ValueError("one share for each class, adding up to 1")
    return priors


def cv_advice(missing: str | None) -> str:
    """The flags that cross-validate a fit which has this --missing. Folds need complete rows."""
    return "--cv 10" if missing in (None, "drop", "error") else "--cv 10 with --missing drop"


@dataclass(frozen=True, kw_only=True)
class LdaSettings(Flags):
    seed: Seed = 0
    k: Annotated[
        Dimension,
        Flag(METHOD, "Axes to keep: a count, a share, all, or auto (by Wilks' tests).", "K", dimension(("auto",))),
    ] = "all"
    priors: Annotated[Priors, Flag(METHOD, "proportional, equal, or a=0.2,b=0.8.", "P", _priors)] = "proportional"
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
    standardize: Annotated[bool, Flag(PREPARING, "Standardise the variables for --pca.")] = False
    stepwise: Annotated[bool, Flag(METHOD, "Choose the variables one at a time, by Wilks' lambda.")] = False
    f_enter: Annotated[float, Flag(METHOD, "The partial F that a variable needs to enter.", "F", _F)] = _F_ENTER
    f_remove: Annotated[float, Flag(METHOD, "The partial F below which it is removed.", "F", _F)] = _F_REMOVE

    @property
    def shrinks_across_units(self) -> bool:
        """Whether the scatter is shrunk toward a target that treats all variables alike."""
        return bool(self.shrinkage) and self.shrink_toward != "diagonal"

    @property
    def shrinkage_advice(self) -> str:
        """The flags that shrink the scatter, with those that keep the other settings from refusing them."""
        flags = ["--shrinkage auto"]
        if self.shrink_toward != "diagonal":
            flags.append("--shrink-toward diagonal")
        if self.k == "auto":
            flags.append("--k all")
        return " ".join(flags)

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if self.k == "auto" and self.shrinkage:
            yield "--k auto uses Wilks' tests, which do not hold under --shrinkage. Give a count, a share or all."
        if self.standardize and not self.pca and self.shrinks_across_units:
            yield "--standardize applies to --pca only. For shrinkage that ignores units, use --shrink-toward diagonal."
        if self.shrinkage is None and self.shrink_toward != "diagonal":
            yield "--shrink-toward applies to --shrinkage only. Add --shrinkage auto, or leave it out."
        if self.stepwise and self.shrinkage:
            yield "--stepwise uses F tests, which do not hold under --shrinkage. Leave out one of the two."
        if self.stepwise and self.pca:
            yield "--stepwise chooses among the variables, which --pca replaces. Leave out one of the two."
        if not self.stepwise and (self.f_enter, self.f_remove) != (_F_ENTER, _F_REMOVE):
            yield "--f-enter and --f-remove apply to --stepwise only. Add it, or leave them out."
        if self.f_remove >= self.f_enter:
            yield (
                f"--f-remove {self.f_remove:g} must be below --f-enter {self.f_enter:g}, or a variable could enter "
                "and leave for ever. Lower --f-remove, or raise --f-enter."
            )


# PART: What can be set when the rules for k are compared.


@dataclass(frozen=True, kw_only=True)
class SelectKSettings(RuleSettings):
    for_: Annotated[str, Flag(METHOD, "Count components or factors.", "ANALYSIS", choices=("pca", "fa"))] = "pca"
    standardize: Annotated[bool, Flag(PREPARING, "Analyse correlations; --for fa always does.")] = False
    rule: Annotated[str | None, Flag(METHOD, "Compute one rule and print only its k.", "RULE", choices=FA_RULES)] = None

    @property
    def requested_k(self) -> str | None:
        return self.rule

    @property
    def counts_factors(self) -> bool:
        return self.for_ == "fa"

    @property
    def uses_correlations(self) -> bool:
        return self.standardize or self.counts_factors

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if not self.counts_factors and self.rule not in (None, *PCA_RULES):
            yield f"The {self.rule} rule counts factors. Add --for fa."
