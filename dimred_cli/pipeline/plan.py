"""The plan of one run: which passes it takes. It is made before any data is read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from dimred_cli.core.options import FitOptions, InputOptions, works_across_rows
from dimred_cli.core.outputs import SCREENING, Catalogue, RequestedOutputs
from dimred_cli.pipeline.budget import Budget
from dimred_cli.pipeline.command import Needs
from dimred_cli.pipeline.obstacles import (
    RULE_VIEWS,
    Obstacles,
    has_outcome,
    refuse_conflicts,
    row_holder,
    ways_to_keep_gaps,
)
from dimred_cli.pipeline.truncation import truncation_for
from dimred_cli.stats.outliers import plentiful_rows
from dimred_cli.summary.correlations import CORRELATIONS
from dimred_cli.summary.missing import POLICIES
from dimred_cli.summary.partition import ViewName
from dimred_cli.summary.policy import MissingPolicy


@dataclass(frozen=True)
class Plan:
    needs: Needs
    budget: Budget
    # The sets of rows that are split into folds.
    folds: tuple[ViewName, ...]
    # Whether the rows are read more than once, so that a pipe must be kept.
    rereads: bool
    # Whether to take a pass for the limits of outliers, if the rows prove few.
    measures_residuals: bool
    # Whether to sum the scores against the columns that describe the rows.
    associates: bool
    # The values of --missing that keep incomplete rows and go with the other options, so that advice can be taken.
    ways_to_keep_gaps: tuple[str, ...]
    # From `Obstacles`: why some tables and rules, and the model, cannot be had.
    no_table: Mapping[str, str]
    no_rule: Mapping[str, str]
    no_model: str | None

    def rereads_below(self, variables: int) -> int:
        """Until it has given this many usable rows, a pipe must be kept for that pass."""
        return plentiful_rows(variables, self.needs.components)


def make_plan(options: InputOptions, needs: Needs, catalogue: Catalogue, requested: RequestedOutputs) -> Plan:
    """Raises `UsageError` for options that conflict, and for outputs that they rule out."""
    policy = POLICIES[options.missing]
    if isinstance(options, FitOptions):
        needs = replace(needs, row_steps=works_across_rows(options.transform))
    refuse_conflicts(options, needs)
    obstacles = Obstacles.of(options, needs, catalogue)
    obstacles.refuse(requested, needs)
    associates = "associations" not in obstacles.tables and _associates(options, needs, catalogue, requested)
    rules = {*needs.rules, *needs.optional_rules} - obstacles.rules.keys()
    folds = tuple(view for rule, view in RULE_VIEWS.items() if rule in rules)
    if needs.validates:
        folds = ("labelled",)
    checks_confounding = bool(needs.covariates and isinstance(options, FitOptions) and options.target)
    has_later_pass = associates or checks_confounding or _has_later_pass(needs, policy, folds, catalogue, requested)
    truncation = truncation_for(needs, policy, requested, is_remote=bool(options.scheduler))
    return Plan(
        needs=needs,
        budget=Budget(needs, policy, len(folds), row_holder(needs, policy), truncation),
        folds=folds,
        rereads=requested.rereads or (needs.summarises and has_later_pass and not needs.saves_summary),
        associates=associates,
        measures_residuals=needs.limits_outliers and not needs.no_rows and _uses_limits(requested),
        ways_to_keep_gaps=tuple(ways_to_keep_gaps(needs)),
        no_table=obstacles.tables,
        no_rule=obstacles.rules,
        no_model=obstacles.model,
    )


def _associates(options: InputOptions, needs: Needs, catalogue: Catalogue, requested: RequestedOutputs) -> bool:
    if "associations" not in catalogue.named:
        return False
    # A discriminant goes with its target by design, so its report does not say so.
    is_reported = requested.report and needs.summarises and not needs.by_class and has_outcome(options)
    return is_reported or requested.names_associations or "associations" in requested.optional_tables


def _has_later_pass(
    needs: Needs, policy: MissingPolicy, folds: tuple[ViewName, ...], catalogue: Catalogue, requested: RequestedOutputs
) -> bool:
    to_summarise = (
        bool(folds or needs.top or needs.top_in_fit)
        or CORRELATIONS[needs.correlation].rereads
        or policy.keeps_incomplete_rows
    )
    to_write = bool(requested.all_tables & set(catalogue.rows)) or requested.samples_rows
    to_count = requested.accuracy or requested.outlier_count or "confusion" in requested.tables
    to_describe = bool(requested.tables & set(catalogue.named).difference(SCREENING))
    return to_summarise or to_write or to_count or to_describe


def _uses_limits(requested: RequestedOutputs) -> bool:
    # What explains its gaps is --out, which writes the model too.
    keeps_model = requested.model or requested.explains_gaps
    return keeps_model or requested.counts_outliers or "outliers" in requested.all_tables
