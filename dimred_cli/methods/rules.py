"""The check, shared by every method, that the variables' units do not decide an unstandardised result."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Literal

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.limits import MAX_FACTOR_VARIABLES
from dimred_cli.core.options import Options
from dimred_cli.core.text import quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.runtime.executor import Executor, SerialExecutor
from dimred_cli.stats.component_count import ParallelAnalysis, parallel_analysis
from dimred_cli.stats.eigen import LostInRounding, ScalesTooDifferent, Spectrum, decompose
from dimred_cli.stats.factor_solution import EmptyGroup
from dimred_cli.stats.rotation import CollapsedFactors
from dimred_cli.stats.scatter import Covariance
from dimred_cli.summary.dataset import Dataset
from dimred_cli.summary.folds import FoldRows, Folds
from dimred_cli.summary.matrix import Matrix
from dimred_cli.summary.preprocessing import variable_scales

# PART: What a rule says, and what is made of that.


# What to do with a count that is too large. Inside a fold it is lowered, since the whole data allowed it.
OnExcess = Literal["refuse", "clip"]


@dataclass(frozen=True)
class ScreeLines:
    """Eigenvalues, and the line of noise that a rule held them against."""

    kind: Literal["parallel", "reduced", "threshold"]
    values: Array
    noise: Array | None


@dataclass(frozen=True)
class Alternative:
    """Another k that the data supports."""

    k: int
    reason: str


@dataclass(frozen=True)
class Level:
    name: Literal["broad", "recommended", "narrow"]
    k: int
    reason: str


@dataclass(frozen=True)
class RuleResult:
    rule: str
    # None where the rule cannot say, for the reason given.
    k: int | None
    reason: str
    # What the rule looked at for k = 1, 2..., by its column in the `curves` table.
    curves: Mapping[str, Array] = field(default_factory=dict)
    scree: ScreeLines | None = None
    warnings: tuple[AnalysisWarning, ...] = ()
    # In order of preference.
    alternatives: tuple[Alternative, ...] = ()
    # Why the evidence is weak, if it is.
    doubt: str | None = None

    def at_most(self, most: int | None, cause: str) -> "RuleResult":
        if most is None or self.k is None:
            return self
        allowed = replace(self, alternatives=tuple(other for other in self.alternatives if other.k <= most))
        if self.k <= most:
            return allowed
        return replace(allowed, k=most, reason=f"{self.reason}; {cause} allows only {most}", doubt=None)

    def levels(self, k: int) -> list[Level]:
        """The k that was kept, with the best alternative on each side."""
        reason = self.reason if k == self.k else f"{self.reason}, so one was kept"
        broad = [Level("broad", other.k, other.reason) for other in self.alternatives if other.k < k]
        narrow = [Level("narrow", other.k, other.reason) for other in self.alternatives if other.k > k]
        return [*broad[:1], Level("recommended", k, reason), *narrow[:1]]


@dataclass(frozen=True)
class UpperBound:
    most: int
    # Why there are no more.
    reason: str


@dataclass(frozen=True)
class Choice:
    # At least 1, even where the answer is 0.
    k: int
    answer: RuleResult
    warnings: tuple[AnalysisWarning, ...] = ()

    @property
    def by_rule(self) -> bool:
        return self.answer.rule not in ("fixed", "all")


# PART: What the pipeline may lend a fit. A fit needs none of it, and so can be called by itself.


# When a fit works out the line of noise for its scree plot, if its own rule for k has not drawn one.
NoiseLine = Literal["always", "if cheap", "never"]
SERIAL = SerialExecutor()


# PART: What the rules for k look at, each computed once and only if some rule asks.


class Evidence:
    """It lives within one fit, and remembers what it has computed."""

    def __init__(
        self, matrix: Matrix, standardize: bool, options: Options, executor: Executor, data: Dataset | None = None
    ) -> None:
        self.covariance = matrix.covariance
        self.why_untestable = matrix.why_untestable
        self.standardize = standardize
        self.scaling = partial(variable_scales, options=options, standardize=standardize)
        self.by_name = matrix.by_name
        self.options = options
        self.executor = executor
        self._data = data
        self._noises: dict[tuple[bool, bool], ParallelAnalysis] = {}
        self._folds: dict[FoldRows, Folds] = {}

    @property
    def data(self) -> Dataset:
        """Return the data behind the matrix, for the rules that hold rows out."""
        if self._data is None:
            raise Unavailable("there are no rows to hold out")
        return self._data

    def folds(self, which_rows: FoldRows) -> Folds:
        """Return the folds of the complete or of the labelled rows, or raise Unavailable."""
        if which_rows not in self._folds:
            self._folds[which_rows] = self.data.folds(which_rows)
        return self._folds[which_rows]

    @cached_property
    def spectrum(self) -> Spectrum:
        return decompose(self.covariance, self.standardize)

    @cached_property
    def unit_spectrum(self) -> Spectrum:
        """Of the correlations, whichever matrix is analysed."""
        return self.spectrum if self.standardize else decompose(self.covariance, True)

    @property
    def correlation(self) -> Array:
        if self.covariance.size > MAX_FACTOR_VARIABLES:
            raise Unavailable(
                f"it needs the whole correlation matrix, which is limited to {MAX_FACTOR_VARIABLES:,} variables"
            )
        return self.covariance.correlation

    def noise(self, standardize: bool, reduced: bool = False) -> ParallelAnalysis:
        if (standardize, reduced) not in self._noises:
            self._noises[standardize, reduced] = parallel_analysis(
                self.covariance, standardize, reduced, self.options.draws, self.options.seed, self._spread
            )
        return self._noises[standardize, reduced]

    def _spread(self, work: Callable[[int], Array], items: range, bytes_each: float) -> Iterable[Array]:
        return self.executor.map(work, items, "Drawing noise", len(items), bytes_each)


# PART: The flags that get round each way in which the mathematics can fail. `stats` itself knows no flags.


_REMEDIES: dict[type[Unavailable], str] = {
    ScalesTooDifferent: "Use --standardize.",
    LostInRounding: "Use --standardize, or fewer components.",
    CollapsedFactors: "Lower --k or --promax-power, or use --rotation oblimin without the --promax flags.",
    EmptyGroup: "Use --score-method regression, or a lower --k or --cutoff.",
}


@contextmanager
def with_remedies() -> Iterator[None]:
    try:
        yield
    except tuple(_REMEDIES) as failure:
        raise Unavailable(f"{failure} {_REMEDIES[type(failure)]}") from None


# PART: The check, shared by every method, that the variables' units do not decide an unstandardised result.


_LARGEST_SHARE = 0.9
_LARGEST_RATIO = 100


def unit_warnings(
    variables: Sequence[str], covariance: Covariance, remedy: str = "Use --standardize"
) -> Iterator[AnalysisWarning]:
    if len(variables) < 2:
        return
    deviations = covariance.deviations
    largest = int(deviations.argmax())
    share = deviations[largest] ** 2 / (deviations @ deviations)
    ratio = deviations[largest] / np.median(deviations)
    if share > _LARGEST_SHARE:
        fact = f"holds {share:.1%} of the variance"
    elif ratio >= _LARGEST_RATIO:
        fact = f"has {ratio:,.0f} times the median spread"
    else:
        return
    yield AnalysisWarning(
        "scale-dominates",
        f"{quoted(variables[largest])} {fact}, so its unit decides the result. {remedy} unless "
        "the variables share a unit.",
    )
