"""What summarising is asked to do. The plan writes it, and it names no command."""

from collections.abc import Callable
from dataclasses import dataclass, field

from dimred_cli.core.options import FitOptions
from dimred_cli.summary.correlations import CORRELATIONS, Correlation
from dimred_cli.summary.guard import Guard
from dimred_cli.summary.missing import POLICIES
from dimred_cli.summary.partition import ViewName
from dimred_cli.summary.policy import MissingPolicy


@dataclass(frozen=True)
class Brief:
    options: FitOptions
    correlation: Correlation = CORRELATIONS["pearson"]
    # Whether to keep the moments of each class of the target.
    by_class: bool = False
    # Whether a target that folds predict is classes. Unset, it is unless it holds numbers.
    classifies: bool | None = None
    folds: tuple[ViewName, ...] = ()
    # None for leaving out one row, or one group, at a time.
    fold_count: int | None = None
    # The column of --cv-group.
    group: str | None = None
    # The column of --by.
    by: str | None = None
    holds_rows: bool = False
    # Whether to describe each variable by itself too.
    profiles: bool = False
    only_profiles: bool = False
    # Whether the summary is to be saved, for fits that are not known yet.
    for_saving: bool = False
    # How many variables to keep, by their variance.
    top: int | None = None
    # The same where the fit chooses them. The others are then left out only if they would cost rows.
    top_in_fit: int | None = None
    # The selections of --covariates.
    covariates: tuple[str, ...] = ()
    # The possible answers, if they were declared.
    answer_range: tuple[float, float] | None = None
    # Whether some later pass will read the source again.
    rereads: bool = False
    # If one will only where rows are few: the n, for a number of variables, from which they are not.
    rereads_below: Callable[[int], int] | None = None
    checks_for_totals: bool = True
    # The values of --missing that keep incomplete rows and go with the other options, for advice.
    ways_to_keep_gaps: tuple[str, ...] = ()
    guard: Guard = field(default_factory=Guard)

    @property
    def missing(self) -> MissingPolicy:
        return POLICIES[self.options.missing]
