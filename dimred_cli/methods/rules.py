"""The check, shared by every method, that the variables' units do not decide an unstandardised result."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.limits import MAX_FACTOR_VARIABLES
from dimred_cli.core.options import RuleSettings
from dimred_cli.core.text import quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.runtime.executor import Executor, SerialExecutor
from dimred_cli.stats.component_count import Noise, noise_line
from dimred_cli.stats.crossval import scaling_for
from dimred_cli.stats.eigen import LostInRounding, ScalesTooDifferent, Spectrum, decompose
from dimred_cli.stats.factor_solution import EmptyGroup
from dimred_cli.stats.rotation import CollapsedFactors
from dimred_cli.stats.scatter import Covariance
from dimred_cli.summary.matrix import Matrix, PublishedMatrix
from dimred_cli.summary.summary import Summary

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


@dataclass(frozen=True)
class Support:
    # Spreads draws and refits over the cores, which never changes a result.
    executor: Executor = field(default_factory=SerialExecutor)
    # Of the rules that the plan ruled out, or that needed a pass over the rows.
    answers: Mapping[str, RuleResult] = field(default_factory=dict)
    # Whether the scree plot must have its line of noise, whatever that costs.
    needs_noise_line: bool = False


NO_SUPPORT = Support()


# PART: What the rules for k look at, each computed once and only if some rule asks.


class Evidence:
    """It lives within one fit, and remembers what it has computed."""

    def __init__(
        self,
        matrix: Matrix,
        standardize: bool,
        settings: RuleSettings,
        executor: Executor,
        origin: Summary | PublishedMatrix | None = None,
        pareto: bool = False,
    ) -> None:
        self.covariance = matrix.covariance
        self.why_untestable = matrix.why_untestable
        self.standardize = standardize
        self.scaling = scaling_for(standardize, pareto)
        self.by_name = matrix.by_name
        self.settings = settings
        self.executor = executor
        self._origin = origin
        self._noises: dict[tuple[bool, bool], Noise] = {}

    @property
    def summary(self) -> Summary:
        """For the rules that hold rows out."""
        if not isinstance(self._origin, Summary):
            raise Unavailable("there are no rows to hold out")
        return self._origin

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

    def noise(self, standardize: bool, reduced: bool = False) -> Noise:
        if (standardize, reduced) not in self._noises:
            self._noises[standardize, reduced] = noise_line(
                self.covariance, standardize, reduced, self.settings.draws, self.settings.seed, self._spread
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
