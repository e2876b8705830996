"""The plan of one run: what can be had, and which passes that takes. It is made before any data is read."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from dimred_cli.core.chains import works_across_rows
from dimred_cli.core.errors import UsageError
from dimred_cli.core.frozen import frozen
from dimred_cli.core.options import FitOptions, InputOptions
from dimred_cli.core.results.catalogue import ROW_FIGURES, SCREENING, Catalogue, Wanted
from dimred_cli.pipeline.budget import Budget
from dimred_cli.pipeline.command import Needs
from dimred_cli.pipeline.truncation import truncation_for
from dimred_cli.stats.spectrum.outliers import plentiful_rows
from dimred_cli.summary.correlations import CORRELATIONS
from dimred_cli.summary.missing import POLICIES
from dimred_cli.summary.partition import ViewName
from dimred_cli.summary.policy import MissingPolicy, Use

NO_OTHER_COLUMN = "it needs a column to compare the scores with, from --labels, --keep or --categorical"
# The rules that hold rows out, each with the rows that it uses.
RULE_VIEWS: Mapping[str, ViewName] = {"target": "labelled", "cv": "plain"}


@frozen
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
    # Why some tables and rules, and the model, cannot be had.
    no_table: Mapping[str, str]
    no_rule: Mapping[str, str]
    no_model: str | None

    def rereads_below(self, variables: int) -> int:
        """Until it has given this many usable rows, a pipe must be kept for that pass."""
        return plentiful_rows(variables, self.needs.components)


def make_plan(options: InputOptions, needs: Needs, catalogue: Catalogue, wanted: Wanted) -> Plan:
    """Raises `UsageError` for options that conflict, and for outputs that they rule out."""
    policy = POLICIES[options.missing]
    if isinstance(options, FitOptions):
        needs = replace(needs, row_steps=works_across_rows(options.transform))
    if conflict := next(options.conflicts(), None) or _policy_conflict(policy, needs) or _lack_of_rows(policy, needs):
        raise UsageError(conflict)
    no_table = {**needs.no_table, **needs.unasked}
    if needs.matrix and needs.no_rows:
        no_table |= dict.fromkeys(SCREENING, needs.no_rows)
    if needs.no_rows:
        no_table |= dict.fromkeys((*catalogue.rows, *catalogue.from_rows), needs.no_rows)
    elif needs.summarises and not (_has_outcome(options) or options.keep or options.categorical):
        no_table["associations"] = NO_OTHER_COLUMN
    associates = "associations" not in no_table and _associates(options, needs, catalogue, wanted)
    no_rule = _unavailable_rules(policy, needs)
    no_model = "--matrix gives no means, which scoring new rows needs" if needs.matrix else None
    if refusal := next(_refusals(needs, wanted, no_table, no_rule, no_model), None):
        raise UsageError(refusal)

    rules = {*needs.rules, *needs.optional_rules} - no_rule.keys()
    folds = tuple(view for rule, view in RULE_VIEWS.items() if rule in rules)
    if needs.validates:
        folds = ("labelled",)
    has_later_pass = associates or _has_later_pass(needs, policy, folds, catalogue, wanted)
    truncation = truncation_for(needs, policy, wanted, is_remote=bool(options.scheduler))
    return Plan(
        needs=needs,
        budget=Budget(needs, policy, len(folds), _holder(needs, policy), truncation),
        folds=folds,
        rereads=wanted.rereads or (needs.summarises and has_later_pass and not needs.saves_summary),
        associates=associates,
        measures_residuals=needs.limits_outliers and _uses_limits(wanted),
        ways_to_keep_gaps=tuple(_ways_to_keep_gaps(needs)),
        no_table=no_table,
        no_rule=no_rule,
        no_model=no_model,
    )


def _has_outcome(options: InputOptions) -> bool:
    return bool(options.labels or (isinstance(options, FitOptions) and options.target))


def _associates(options: InputOptions, needs: Needs, catalogue: Catalogue, wanted: Wanted) -> bool:
    if "associations" not in catalogue.named:
        return False
    # A discriminant goes with its target by design, so its report does not say so.
    is_reported = wanted.report and needs.summarises and not needs.by_class and _has_outcome(options)
    return is_reported or wanted.names_associations or "associations" in wanted.optional_tables


def _policy_conflict(policy: MissingPolicy, needs: Needs) -> str | None:
    uses: Mapping[Use, bool] = {
        "matrix": needs.matrix,
        "summaries": needs.from_summaries or needs.saves_summary,
        "polychoric": needs.correlation == "polychoric",
        "spearman": needs.correlation == "spearman",
        "bootstrap": needs.bootstraps,
        "classes": needs.by_class,
        "validation": needs.validates,
        "row steps": needs.row_steps,
        "covariates": bool(needs.covariates),
    }
    refusals = (policy.refusal(use) for use, applies in uses.items() if applies)
    return next(filter(None, refusals), None)


def _lack_of_rows(policy: MissingPolicy, needs: Needs) -> str | None:
    if not needs.from_summaries:
        return None
    if needs.matrix:
        return "--matrix reads a table of correlations, and a summary is none. Leave out --matrix and --n."
    if needs.by:
        return "--by needs the rows, and a summary keeps no groups apart. Give the data files instead."
    uses = {"--cv": needs.validates, f"--correlation {needs.correlation}": needs.correlation != "pearson"}
    flag = _holder(needs, policy) or next((flag for flag, applies in uses.items() if applies), None)
    return f"{flag} needs the rows, and a summary holds none. Give the data files instead." if flag else None


def _unavailable_rules(policy: MissingPolicy, needs: Needs) -> dict[str, str]:
    if needs.no_rows:
        obstacle = f"{needs.no_rows} to hold out"
    elif policy.obstacle_to_folds:
        obstacle = f"{policy.flag} {policy.obstacle_to_folds}"
    elif needs.covariates:
        obstacle = "--covariates are fitted to all the rows, so none can be held out"
    elif needs.correlation != "pearson":
        obstacle = f"folds need Pearson correlations, not --correlation {needs.correlation}"
    else:
        return dict(needs.no_rule)
    return {**needs.no_rule, **dict.fromkeys(RULE_VIEWS, obstacle)}


def _refusals(
    needs: Needs, wanted: Wanted, no_table: Mapping[str, str], no_rule: Mapping[str, str], no_model: str | None
) -> Iterator[str]:
    no_figure = dict.fromkeys(ROW_FIGURES, needs.no_rows) if needs.no_rows else {"outliers": no_table.get("outliers")}
    no_figure = {**no_figure, "associations": no_table.get("associations")}
    reasons = {f"The {name} table": no_table.get(name) for name in sorted(wanted.tables)}
    reasons |= {f"The {name} figure": no_figure.get(name) for name in sorted(wanted.figures)}
    reasons |= {f"The {name} rule": no_rule.get(name) for name in needs.rules}
    if wanted.outlier_count:
        reasons["--fail-on-outliers"] = no_table.get("outliers")
    if wanted.drift_verdict:
        reasons["--fail-on-drift"] = no_table.get("drift")
    if wanted.model:
        reasons["--save"] = no_model
    return (f"{what} is not available: {reason}." for what, reason in reasons.items() if reason)


def _holder(needs: Needs, policy: MissingPolicy) -> str | None:
    """The option that needs every row in memory, if one does."""
    if needs.bootstraps:
        return "--bootstrap"
    if needs.robust:
        return "--robust"
    if CORRELATIONS[needs.correlation].holds_rows:
        return f"--correlation {needs.correlation}"
    if needs.by and CORRELATIONS[needs.correlation].rereads:
        return f"--by with --correlation {needs.correlation}"
    if needs.by and needs.covariates and policy.reads_twice:
        return f"--by with --covariates and {policy.flag}"
    return None


def _has_later_pass(
    needs: Needs, policy: MissingPolicy, folds: tuple[ViewName, ...], catalogue: Catalogue, wanted: Wanted
) -> bool:
    to_summarise = bool(folds or needs.top) or CORRELATIONS[needs.correlation].rereads or policy.keeps_incomplete_rows
    to_write = bool(wanted.all_tables & set(catalogue.rows)) or wanted.samples_rows
    to_count = wanted.accuracy or wanted.outlier_count or "confusion" in wanted.tables
    to_describe = bool(wanted.tables & set(catalogue.named).difference(SCREENING))
    return to_summarise or to_write or to_count or to_describe


def _uses_limits(wanted: Wanted) -> bool:
    # What explains its gaps is --out, which writes the model too.
    keeps_model = wanted.model or wanted.explains_gaps
    return keeps_model or wanted.counts_outliers or "outliers" in wanted.all_tables


def _ways_to_keep_gaps(needs: Needs) -> Iterator[str]:
    for name, policy in POLICIES.items():
        if needs.robust and (policy.is_pairwise or policy.infers_gaps):
            continue
        rules_answer = _unavailable_rules(policy, needs).keys().isdisjoint(needs.rules)
        if name and policy.keeps_incomplete_rows and rules_answer and not _policy_conflict(policy, needs):
            yield name
