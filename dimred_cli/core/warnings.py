"""Warnings and their stable codes, and findings, which are warnings about a table that come with a remedy."""

import shlex
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from dimred_cli.core.errors import DataError, StrictWarning
from dimred_cli.core.flags import flag_name

# Each code with its meaning. Scripts and --allow rely on the codes, so a released one never changes.
WARNING_CODES = {
    "missing-rows": "Incomplete rows were left out.",
    "missing-labels": "Rows without a target value were left out of the fit.",
    "constant-column": "A column with one value was left out.",
    "empty-column": "A column with no values was left out.",
    "row-counter": "A variable merely counts the rows.",
    "looks-like-code": "A variable looks like an identifier, a code or a date, and not like a measurement.",
    "derived-column": "A variable is the total, the mean, the rank or a copy of others.",
    "mixed-scales": "A few variables are on another scale than the ratings around them.",
    "mostly-missing": "Some variables have so many missing values that they cost most rows, or cannot be estimated.",
    "lost-class": "Every row of some class has a missing value, so that the class drops out of `lda`.",
    "looks-transposed": "The table seems to have its variables in rows, but `--transpose` was not given.",
    "zero-as-missing": "A variable's zeros stand apart from its other values, as if they meant not measured.",
    "late-key": "A key of JSON Lines holds numbers, but is absent from the first lines and so is not read.",
    "numbers-as-text": "A column that was left out as text holds many numbers, or answers on a scale.",
    "header-looks-like-data": "The line taken for the header may be the first row of data.",
    "row-looks-like-header": "The first row of data may be the real header, or its second line.",
    "summary-row": "Rows that look like summaries were analysed. Allowing it also lifts the error for totals.",
    "extreme-row": "A first or last row, or a sample, lies far outside all the others in most variables.",
    "missing-code": "A value such as 9 among ratings looks like a code. Allowing it also lifts the error for −200.",
    "quoted-rows": "A quoted field holds what look like whole rows.",
    "looks-like-matrix": "The table is a triangle, or square and symmetric, but `--matrix` was not given.",
    "doubtful-diagonal": "A matrix was read as covariances, but its diagonal looks like reliabilities.",
    "unmatched-labels": "Some identifiers are in only one of the data and `--labels`.",
    "duplicate-identifiers": "Several rows of data share an identifier that `--labels` joins on.",
    "scale-dominates": "The variables' units decide an unstandardised result.",
    "library-size": "The unequal row totals of counts decide the first component.",
    "rank-deficient": "Some variables are combinations of others, in all the rows or in a fold of `lda`.",
    "no-structure": "The rule found nothing, so one dimension was kept.",
    "heywood": "A uniqueness is at its lower bound.",
    "not-converged": "An extraction, a rotation, `--missing em` or a Krylov iteration stopped before it converged.",
    "weak-factor": "A factor has fewer than three variables.",
    "few-rows": "There are too few rows for a stable result.",
    "low-adequacy": "The variables share too little variance for factor analysis.",
    "cross-loading": "Group scores use variables that also load on another factor.",
    "approximate-scores": "After a Spearman or polychoric fit, scores are sums of the values and not of their ranks.",
    "many-outliers": "The fitted rows pass the outlier limits far more often than `--alpha` says.",
    "weak-alignment": "An axis's congruence with its counterpart in `--align-to` is below 0.85.",
    "confounded": "`--covariates` explain over half of the `--target`, so removing them removes it.",
    "unmatched-value": "A value that `--where` lists matches no row.",
    "not-positive-definite": "The matrix had negative eigenvalues and was smoothed.",
    "empty-cell": "An empty cell of a 2 × 2 table was counted as 0.5.",
    "bootstrap-failures": "Some bootstrap refits failed and were left out.",
    "group-not-fitted": "A group of `--by` could not be fitted, and is absent from its tables.",
    "single-row-class": "A class has one row.",
    "similar-labels": "Class labels or categories differ only in case, letter width or a final full stop.",
    "negative-minimum": "`--missing half-min` filled in a variable that has negative values.",
    "merged-labels": "Different spellings of a number were taken as one class or category.",
    "perfect-separator": "A variable is constant within every class, in all the rows or in a fold.",
    "unknown-class": "New rows have a class that the model never saw.",
    "unknown-category": "A value of `--one-hot` that the fit never saw was taken as missing, under the model's policy.",
    "target-looks-categorical": "A target of a few whole numbers was treated as a quantity.",
    "missing-font": "No installed font can draw some labels.",
    "stale-output": "`--out` holds a table from an earlier run that this run did not write.",
    "output-replaced": "Another job wrote an output file while this one ran.",
}
# The codes of the findings that always stop a fit, which --allow therefore does not take.
FAULT_CODES = {
    "not-a-number": "A variable has cells that cannot be read as numbers.",
    "bad-line": "A line cannot be read as a row of the table.",
    "no-variables": "No column can be analysed.",
    "encoding": "The text is not UTF-8.",
}


@dataclass(frozen=True)
class AnalysisWarning:
    """A warning: a stable `code` for scripts and a `message` for people."""

    code: str
    message: str

    def __post_init__(self) -> None:
        assert self.code in WARNING_CODES or self.code in FAULT_CODES, self.code

    def __str__(self) -> str:
        return f"warning [{self.code}]: {self.message}"


class Setting(NamedTuple):
    """One flag with its value, or with None if it is a switch. Its `str` is what to type in a shell."""

    # The name of the field of `Options`.
    option: str
    value: str | None = None

    def __str__(self) -> str:
        if self.value is None:
            return flag_name(self.option)
        value = shlex.quote(self.value)
        # Quotes also set a cell's text, or a value that ends in punctuation, apart from the sentence around it.
        is_text = self.option == "na" and not value.lstrip("-").replace(".", "").isdigit()
        needs_quotes = value == self.value and (is_text or not value[-1].isalnum())
        return f"{flag_name(self.option)} '{value}'" if needs_quotes else f"{flag_name(self.option)} {value}"


def selecting(option: str, names: Iterable[str], suffix: str = "") -> tuple[Setting, ...]:
    """Return the flags that give these columns to an option, each followed by `suffix`.

    A name that holds a comma needs a flag of its own.
    """
    names = list(names)
    together = ",".join(name for name in names if "," not in name)
    selections = [together, *(name for name in names if "," in name)]
    return tuple(Setting(option, selection + suffix) for selection in selections if selection)


def as_flags(settings: Iterable[Setting]) -> str:
    """Return the settings as one line for a shell."""
    return " ".join(map(str, settings))


@dataclass(frozen=True)
class Finding(AnalysisWarning):
    """A doubt about a table. The message says what was seen, and gives the remedy and any alternatives."""

    columns: tuple[str, ...] = ()
    # The flags that most probably correct it. There are none if the file itself must be corrected.
    remedy: tuple[Setting, ...] = ()
    # Whether the result would so surely be wrong that a fit stops, unless --allow names the code.
    stops: bool = False
    # For a finding about rows, their positions in the table, from 0.
    rows: tuple[int, ...] = ()


class UnreadableText(DataError):
    """The error for a fault in a text file that `inspect` reports as a finding."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.message)
        self.finding = finding

    def __reduce__(self) -> tuple[type["UnreadableText"], tuple[Finding]]:
        return UnreadableText, (self.finding,)


class WarningLog:
    """The warnings of one run, without repeats and without the codes that --allow names."""

    def __init__(self, allowed: Collection[str], strict: bool) -> None:
        self._allowed = allowed
        self.strict = strict
        self.warnings: list[AnalysisWarning] = []

    def __iter__(self) -> Iterator[AnalysisWarning]:
        return iter(self.warnings)

    @property
    def findings(self) -> list[Finding]:
        """Those of the warnings that are about the table."""
        return [warning for warning in self.warnings if isinstance(warning, Finding)]

    def add(self, warnings: Iterable[AnalysisWarning]) -> None:
        """Record these warnings, except repeats and those whose code --allow names. Only `check_strict` raises."""
        for warning in warnings:
            if warning.code not in self._allowed and warning not in self.warnings:
                self.warnings.append(warning)

    def warn(self, code: str, message: str) -> None:
        """Record one warning, as `add` does. `code` must be a key of `WARNING_CODES`."""
        self.add([AnalysisWarning(code, message)])

    def check_findings(self) -> None:
        """Raise DataError, with a line for each, if there are findings that stop a fit."""
        if stopping := [finding.message for finding in self.findings if finding.stops]:
            raise DataError(*stopping)

    def check_strict(self) -> None:
        """Raise StrictWarning if --strict was given and there is a warning. Call this before any slow work."""
        if self.strict and self.warnings:
            codes = " ".join(f"--allow {code}" for code in dict.fromkeys(warning.code for warning in self))
            error = StrictWarning(
                f"--strict stops at any warning, so nothing was written. Correct the cause, or add {codes}."
            )
            for warning in self:
                error.add_note(str(warning))
            raise error
