"""What a run's options rule out, and why. All of it is known before any data is read."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from dimred_cli.core.errors import UsageError
from dimred_cli.core.options import FitOptions, InputOptions
from dimred_cli.core.outputs import ROW_FIGURES, SCREENING, Catalogue, RequestedOutputs
from dimred_cli.pipeline.command import Needs
from dimred_cli.summary.correlations import CORRELATIONS
from dimred_cli.summary.missing import POLICIES
from dimred_cli.summary.partition import ViewName
from dimred_cli.summary.policy import MissingPolicy, Use

NO_OTHER_COLUMN = "it needs a column to compare the scores with, from --labels, --keep or --categorical"
# The rules that hold rows out, each with the rows that it uses.
RULE_VIEWS: Mapping[str, ViewName] = {"target": "labelled", "cv": "plain"}


@dataclass(frozen=True)
class Obstacles:
    """Why each of these tables, figures and rules, and perhaps the model, cannot be had."""

    tables: Mapping[str, str]
    figures: Mapping[str, str]
    rules: Mapping[str, str]
    model: str | None

    @classmethod
    def of(cls, options: InputOptions, needs: Needs, catalogue: Catalogue) -> "Obstacles":
        tables = {**needs.no_table, **needs.unasked}
        if needs.matrix and needs.no_rows:
            tables |= dict.fromkeys(SCREENING, needs.no_rows)
        if needs.no_rows:
            tables |= dict.fromkeys((*catalogue.rows, *catalogue.from_rows), needs.no_rows)
        elif needs.summarises and not (has_outcome(options) or options.keep or options.categorical):
            tables["associations"] = NO_OTHER_COLUMN
        figures: dict[str, str] = {name: tables[name] for name in ("outliers", "associations") if name in tables}
        if needs.no_rows:
            figures |= dict.fromkeys(ROW_FIGURES, needs.no_rows)
        model = "--matrix gives no means, which scoring new rows needs" if needs.matrix else None
        return cls(tables, figures, _unavailable_rules(POLICIES[options.missing], needs), model)

    def refuse(self, requested: RequestedOutputs, needs: Needs) -> None:
        """Raises for the first thing that is asked for by name and cannot be had."""
        reasons = {f"The {name} table": self.tables.get(name) for name in sorted(requested.tables)}
        reasons |= {f"The {name} figure": self.figures.get(name) for name in sorted(requested.figures)}
        reasons |= {f"The {name} rule": self.rules.get(name) for name in needs.rules}
        if requested.outlier_count:
            reasons["--fail-on-outliers"] = self.tables.get("outliers")
        if requested.drift_verdict:
            reasons["--fail-on-drift"] = self.tables.get("drift")
        if requested.model:
            reasons["--save"] = self.model
        for what, reason in reasons.items():
            if reason:
                raise UsageError(f"{what} is not available: {reason}.")


def refuse_conflicts(options: InputOptions, needs: Needs) -> None:
    policy = POLICIES[options.missing]
    if conflict := next(options.conflicts(), None) or _policy_conflict(policy, needs) or _lack_of_rows(policy, needs):
        raise UsageError(conflict)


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
        "robust": needs.robust,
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
    flag = row_holder(needs, policy) or next((flag for flag, applies in uses.items() if applies), None)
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


def row_holder(needs: Needs, policy: MissingPolicy) -> str | None:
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


def ways_to_keep_gaps(needs: Needs) -> Iterator[str]:
    for name, policy in POLICIES.items():
        rules_answer = _unavailable_rules(policy, needs).keys().isdisjoint(needs.rules)
        if name and policy.keeps_incomplete_rows and rules_answer and not _policy_conflict(policy, needs):
            yield name


def has_outcome(options: InputOptions) -> bool:
    return bool(options.labels or (isinstance(options, FitOptions) and options.target))
