"""What the fits share: how a rule for k is run and what it returns, and the advice that is common to every method.

The rules themselves are in component_rules.py, factor_rules.py and cross_validation.py.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Generic, Literal, NamedTuple, TypeVar

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.compatibility import unavailable_rules
from dimred_cli.core.errors import DataError, TooManyDimensions, Unavailable
from dimred_cli.core.figures import Scree
from dimred_cli.core.limits import MAX_FACTOR_VARIABLES
from dimred_cli.core.options import Dimension, Options
from dimred_cli.core.phrases import Phrase, Text, phrase
from dimred_cli.core.text import quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.runtime.executor import Executor, SerialExecutor
from dimred_cli.stats.component_count import ParallelAnalysis, components_for_variance, parallel_analysis
from dimred_cli.stats.eigen import LostInRounding, ScalesTooDifferent, Spectrum, decompose
from dimred_cli.stats.factor_solution import EmptyGroup
from dimred_cli.stats.rotation import CollapsedFactors
from dimred_cli.stats.scatter import Covariance
from dimred_cli.summary.dataset import Dataset
from dimred_cli.summary.folds import FoldRows, Folds
from dimred_cli.summary.matrix import Matrix
from dimred_cli.summary.scaling import variable_scales

# What to do if the requested k is too large. Inside a fold it is clipped, since the whole data allowed it.
OnExcess = Literal["refuse", "clip"]
# Whether a fit also computes the scree plot's noise line and other rules' answers, neither of which changes its k.
NoiseLine = Literal["always", "if cheap", "never"]
# The executor of a fit that is given none.
SERIAL = SerialExecutor()

# Parallel analysis of up to this many variables takes next to no time.
_MAX_VARIABLES_FOR_CHEAP_NOISE = 60
# A variable dominates if it has over this share of the variance, or this multiple of the median standard deviation.
_DOMINANT_SHARE = 0.9
_DOMINANT_RATIO = 100
# The flags that get round each way in which the mathematics can fail. They are here because `stats` names no flag.
_REMEDIES: dict[type[Unavailable], str] = {
    ScalesTooDifferent: "Use --standardize.",
    LostInRounding: "Use --standardize, or fewer components.",
    CollapsedFactors: "Lower --k or --promax-power, or use --rotation oblimin without the --promax flags.",
    EmptyGroup: "Use --score-method regression, or a lower --k or --cutoff.",
}


class Alternative(NamedTuple):
    """A k that the data supports besides the one that a rule chose."""

    k: int
    reason: Text


class Level(NamedTuple):
    """One row of the `levels` table: the recommended k, or a smaller (broad) or larger (narrow) alternative."""

    name: Literal["broad", "recommended", "narrow"]
    k: int
    reason: Text


class UpperBound(NamedTuple):
    """The largest k that a fit can have, and the reason that it can have no more."""

    maximum: int
    reason: str


@dataclass(frozen=True)
class RuleResult:
    """The number of components or factors that one rule finds, with its reason and the values behind it."""

    rule: str
    # None if the rule cannot apply or cannot decide. The reason then says why.
    k: int | None
    reason: Text
    # The rule's criteria at k = 1, 2..., by the names of their columns in the `curves` table.
    curves: Mapping[str, Array] = field(default_factory=dict)
    warnings: tuple[AnalysisWarning, ...] = ()
    # The preferred alternatives come first.
    alternatives: tuple[Alternative, ...] = ()
    # Why the evidence for this k is weak, or None if it is not.
    doubt: Text | None = None

    def at_most(self, max_k: int | None) -> "RuleResult":
        """Return the result with neither its k nor any alternative above `max_k`."""
        if max_k is None or self.k is None:
            return self
        allowed = replace(self, alternatives=tuple(other for other in self.alternatives if other.k <= max_k))
        if self.k <= max_k:
            return allowed
        return replace(allowed, k=max_k, reason=limited(self.reason, max_k), doubt=None)

    def reason_for(self, k: int) -> Text:
        """Return the reason for keeping `k` dimensions, which is 1 where the rule found none."""
        return self.reason if k == self.k else phrase("{reason}, so one was kept", reason=self.reason)

    def levels(self, k: int) -> list[Level]:
        """Return the rows of the `levels` table: the kept `k`, between any preferred smaller and larger alternative."""
        broad = [Level("broad", other.k, other.reason) for other in self.alternatives if other.k < k]
        narrow = [Level("narrow", other.k, other.reason) for other in self.alternatives if other.k > k]
        return [*broad[:1], Level("recommended", k, self.reason_for(k)), *narrow[:1]]


@dataclass(frozen=True)
class Choice:
    """The number of dimensions that a fit keeps, and the result of the rule or request that it follows."""

    # One dimension is kept even where the rule finds none.
    k: int
    rule_result: RuleResult
    warnings: tuple[AnalysisWarning, ...] = ()
    # The k that each of the customary rules finds, if they were asked for a second opinion.
    other_rules: Mapping[str, int] = field(default_factory=dict)

    @property
    def by_rule(self) -> bool:
        """Return whether a rule chose k, as opposed to a request for a count or for all dimensions."""
        return self.rule_result.rule not in ("fixed", "all")


class RuleInputs:
    """The matrix of one fit, and what the rules for k derive from it. Each part is computed once, on first use."""

    def __init__(
        self, matrix: Matrix, standardize: bool, options: Options, executor: Executor, data: Dataset | None = None
    ) -> None:
        self.matrix = matrix
        self.covariance = matrix.covariance
        self.standardize = standardize
        self.options = options
        self.executor = executor
        self._data = data
        self._noises: dict[tuple[bool, bool], ParallelAnalysis] = {}
        self._folds: dict[FoldRows, Folds] = {}

    @property
    def data(self) -> Dataset:
        """Return the data behind the matrix, for the rules that hold rows out, or raise Unavailable."""
        if self._data is None:
            raise Unavailable("there are no rows to hold out")
        return self._data

    def scaling(self, training: Covariance) -> Array:
        """Return the scale of each variable, given a training set's covariances."""
        training = replace(training, blocks=self.covariance.blocks)
        return variable_scales(training, self.matrix.variables, self.options, self.standardize)

    def folds(self, which_rows: FoldRows) -> Folds:
        """Return the folds of the complete or of the labelled rows, or raise Unavailable."""
        if which_rows not in self._folds:
            self._folds[which_rows] = self.data.folds(which_rows)
        return self._folds[which_rows]

    @cached_property
    def spectrum(self) -> Spectrum:
        """Return the eigendecomposition of the correlations if `standardize` is set, and else of the covariances."""
        return decompose(self.covariance, self.standardize)

    @cached_property
    def correlation_spectrum(self) -> Spectrum:
        """Return the eigendecomposition of the correlations, whichever matrix is analysed."""
        return self.spectrum if self.standardize else decompose(self.covariance, True)

    @property
    def correlation(self) -> Array:
        """Return the p × p correlation matrix, or raise Unavailable if there are too many variables to form it."""
        if self.covariance.size > MAX_FACTOR_VARIABLES:
            raise Unavailable(
                f"it needs the whole correlation matrix, which is limited to {MAX_FACTOR_VARIABLES:,} variables"
            )
        return self.covariance.correlation

    def noise(self, standardize: bool, reduced: bool = False) -> ParallelAnalysis:
        """Return the 95th percentile of each eigenvalue for independent variables, by parallel analysis (Horn 1965).

        With `reduced`, the simulated matrices have squared multiple correlations on the diagonal.
        """
        if (standardize, reduced) not in self._noises:
            self._noises[standardize, reduced] = parallel_analysis(
                self.covariance, standardize, reduced, self.options.draws, self.options.seed, self._map_draws
            )
        return self._noises[standardize, reduced]

    @property
    def has_noise(self) -> bool:
        """Return whether some rule has already made a parallel analysis of the matrix."""
        return (self.standardize, False) in self._noises

    def _map_draws(self, work: Callable[[int], Array], items: range, bytes_each: float) -> Iterable[Array]:
        """Run the simulations of parallel analysis on the executor, and return their results in order."""
        return self.executor.map(work, items, "Drawing noise", len(items), bytes_each)


Inputs = TypeVar("Inputs", bound=RuleInputs, covariant=True)


class RuleRunner(Generic[Inputs]):
    """The choice of k for one fit, from a table of rules by name. Each rule is run at most once."""

    def __init__(self, inputs: Inputs, rules: Mapping[str, Callable[[Inputs], RuleResult]]) -> None:
        self.inputs = inputs
        self.rules = rules
        # The result of each rule that has been run so far.
        self.results: dict[str, RuleResult] = {}
        self._unavailable = unavailable_rules(inputs.options)

    def run(self, rule: str) -> RuleResult:
        """Return the named rule's result, limited by --max-k. A rule that cannot apply gives no k, and says why."""
        if rule not in self.results:
            try:
                if rule in self._unavailable:
                    raise Unavailable(self._unavailable[rule])
                with with_remedies():
                    result = self.rules[rule](self.inputs)
            except Unavailable as error:
                result = RuleResult(rule, None, str(error).rstrip("."))
            self.results[rule] = result.at_most(self.inputs.options.max_k)
        return self.results[rule]

    def run_or_raise(self, rule: str, remedy: str) -> RuleResult:
        """Return the named rule's result, or raise a DataError that ends with `remedy` if the rule gives no k."""
        result = self.run(rule)
        if result.k is None:
            raise DataError(f"The {rule} rule gives no answer: {result.reason}. {remedy}")
        return result

    def choose(
        self, request: Dimension, bound: UpperBound, flag: str = "--k", on_excess: OnExcess = "refuse"
    ) -> Choice:
        """Return the k to keep, from 1 to `bound`, for a count, a share of the variance, "all" or a rule's name.

        A count above `bound` raises TooManyDimensions, or is lowered if `on_excess` is "clip". A rule that gives no
        answer raises DataError, and one that finds 0 gives 1 with a warning. `flag` is what messages call the request.
        """
        if isinstance(request, int):
            if request > bound.maximum and on_excess == "refuse":
                raise TooManyDimensions(
                    f"{flag} {request} is too large: {bound.reason}. The maximum is {bound.maximum}."
                )
            result = RuleResult("fixed", request, "as asked")
        elif isinstance(request, float):
            result = variance_share_rule(self.inputs, request)
        elif request == "all":
            result = RuleResult("all", bound.maximum, f"all there are, as {bound.reason}")
        else:
            result = self.run_or_raise(request, f"Give {flag} another rule, or a count.")
        warnings = list(result.warnings)
        if not result.k:
            message = (
                f"The {result.rule} rule found nothing to keep: {result.reason}. One dimension was kept, which "
                f"may be noise; {flag} N keeps N."
            )
            warnings.append(AnalysisWarning("no-structure", message))
        result = result.at_most(self.inputs.options.max_k).at_most(bound.maximum)
        return Choice(result.k or 1, result, tuple(warnings))

    def scree(self, k: int, noise_line: NoiseLine) -> Scree:
        """Return the scree plot, whose eigenvalues and line of noise are the same however `k` was chosen."""
        inputs = self.inputs
        unit = phrase("Factor") if inputs.options.counts_factors else phrase("Component")
        values = inputs.spectrum.values
        is_cheap = self._is_small or not inputs.standardize or inputs.has_noise
        if noise_line == "never" or (noise_line == "if cheap" and not is_cheap):
            return Scree(values, k, unit)
        if inputs.standardize:
            return Scree(values, k, unit, self.run("parallel").curves.get("noise"), phrase("95th percentile of noise"))
        line = self.run("gavish-donoho").curves.get("gavish_donoho")
        return Scree(values, k, unit, line, phrase("Gavish-Donoho noise threshold"))

    def with_other_rules(self, choice: Choice, noise_line: NoiseLine) -> Choice:
        """Return the choice with the answers of the customary rules, unless they are costly or --max-k limits them."""
        is_wanted = noise_line == "always" or (noise_line == "if cheap" and self._is_small and not choice.by_rule)
        if not is_wanted or self.inputs.options.max_k:
            return choice
        rules = ("parallel", "map", "kaiser", "elbow") if self.inputs.standardize else ("gavish-donoho", "elbow")
        answers = {rule: self.run(rule).k for rule in rules if rule != choice.rule_result.rule}
        return replace(choice, other_rules={rule: k for rule, k in answers.items() if k is not None})

    @property
    def _is_small(self) -> bool:
        """Return whether the variables are so few that parallel analysis takes next to no time."""
        return self.inputs.covariance.size <= _MAX_VARIABLES_FOR_CHEAP_NOISE


def variance_share_rule(inputs: RuleInputs, share: float) -> RuleResult:
    """Return the smallest number of components that together explain this share of the variance."""
    cumulative = inputs.spectrum.cumulative
    k = components_for_variance(cumulative, share)
    reason = phrase(
        "the fewest components that hold {percent:g}% of the variance ({share:.1%})",
        percent=100 * share,
        share=cumulative[k - 1],
    )
    return RuleResult("variance", k, reason, {"cumulative": cumulative})


def limited(reason: Text, max_k: int) -> Phrase:
    """Return a rule's reason, followed by the limit that its k was lowered to."""
    return phrase("{reason}; no more than {count} can be kept", reason=reason, count=max_k)


@contextmanager
def with_remedies() -> Iterator[None]:
    """Raise any numerical failure from `stats` in the block again, with the flags that get round it in its message."""
    try:
        yield
    except tuple(_REMEDIES) as failure:
        raise Unavailable(f"{failure} {_REMEDIES[type(failure)]}") from None


def unit_warnings(
    variables: Sequence[str], covariance: Covariance, remedy: str = "Use --standardize"
) -> Iterator[AnalysisWarning]:
    """Yield a warning if one variable's variance is so large that its unit decides an unstandardised result."""
    if len(variables) < 2:
        return
    deviations = covariance.deviations
    largest = int(deviations.argmax())
    share = deviations[largest] ** 2 / (deviations @ deviations)
    ratio = deviations[largest] / np.median(deviations)
    if share > _DOMINANT_SHARE:
        fact = f"holds {share:.1%} of the variance"
    elif ratio >= _DOMINANT_RATIO:
        fact = f"has {ratio:,.0f} times the median spread"
    else:
        return
    yield AnalysisWarning(
        "scale-dominates",
        f"{quoted(variables[largest])} {fact}, so its unit decides the result. {remedy} unless "
        "the variables share a unit.",
    )
