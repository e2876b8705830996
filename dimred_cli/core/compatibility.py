"""Which options cannot go together, and which outputs they rule out. All of this is known before any data is read.

The tables speak of conditions. A condition is a command's name, a flag that was given ("--robust"), a flag with its
value ("--missing em"), or an entry of `OTHER_CONDITIONS`. `make docs` writes the manual's table from `INCOMPATIBLE`.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from dimred_cli.core.errors import UsageError
from dimred_cli.core.flags import declared, flag_name
from dimred_cli.core.options import (
    FA_RULES,
    IMPUTATIONS,
    KEEP_INCOMPLETE_ROWS,
    OBLIQUE_ROTATIONS,
    PCA_RULES,
    SCALING_OPTIONS,
    Options,
    has_row_transform,
)
from dimred_cli.core.outputs import ROW_FIGURES, SCREENING, RequestedOutputs
from dimred_cli.core.text import counted, listing


class Rule(NamedTuple):
    """A restriction: each subject cannot go with any condition in `excludes`, and needs one of those in `needs`.

    The message may use {other} for the excluded condition, {o} for the options, and {policies} for the values of
    --missing that the other options allow.
    """

    subjects: tuple[str, ...]
    message: str
    excludes: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()


def _excludes(subjects: str | tuple[str, ...], others: str | tuple[str, ...], message: str) -> Rule:
    """Return the rule that none of the subjects can go with any of the other conditions."""
    return Rule(_as_tuple(subjects), message, excludes=_as_tuple(others))


def _needs(subjects: str | tuple[str, ...], others: str | tuple[str, ...], message: str) -> Rule:
    """Return the rule that each of the subjects needs at least one of the other conditions."""
    return Rule(_as_tuple(subjects), message, needs=_as_tuple(others))


def _as_tuple(names: str | tuple[str, ...]) -> tuple[str, ...]:
    """Return the names as a tuple, even if only one was given."""
    return (names,) if isinstance(names, str) else names


OTHER_CONDITIONS: dict[str, Callable[[Options], object]] = {
    "summaries as input": lambda o: o.input_kind == "summaries",
    "partial_fit": lambda o: o.input_kind == "batches",
    "partial_fit with --reverse": lambda o: o.input_kind == "batches" and o.reverse,
    "--no-standardize": lambda o: o.command == "fa" and not o.standardize,
    "--transform across the row": lambda o: has_row_transform(o.transform),
    "imputation with --transform across the row": lambda o: o.imputes_inputs,
    "--skip-after-header above 0": lambda o: o.skip_after_header,
    "--align-to -": lambda o: isinstance(o.align_to, str) and o.align_to == "-",
    "lda --cv": lambda o: o.command == "lda" and o.cv,
    "lda --k auto": lambda o: o.command == "lda" and o.k == "auto",
    "--shrinkage above 0": lambda o: o.shrinkage,
    "--standardize without --pca": lambda o: o.standardize and not o.pca,
    "--shrinkage toward sphere or identity": lambda o: o.shrinkage and o.shrink_toward != "diagonal",
    "--f-remove below --f-enter": lambda o: o.f_remove < o.f_enter,
    "select-k without --rule": lambda o: o.requested_k is None,
    "the auto rule": lambda o: o.requested_k == "auto",
    "the variance rule": lambda o: o.requested_k == "variance",
    "the kaiser rule": lambda o: o.requested_k == "kaiser",
    "the cv rule": lambda o: o.requested_k == "cv",
    "the target rule": lambda o: o.requested_k == "target" or (o.requested_k is None and o.target),
    "a --rule that counts factors": lambda o: o.rule in FA_RULES and o.rule not in PCA_RULES,
    "--threshold above 1": lambda o: (o.threshold or 0) > 1,
    "a count for --k": lambda o: isinstance(o.k, int),
    "a count for --k above --max-k": lambda o: isinstance(o.k, int) and o.max_k and o.k > o.max_k,
}

_WEIGHTS = ("--weights", "--sampling-weights")
_NOT_PEARSON = ("--correlation spearman", "--correlation polychoric")
_KEEP_INCOMPLETE = tuple(f"--missing {policy}" for policy in KEEP_INCOMPLETE_ROWS)
_IMPUTE = tuple(f"--missing {policy}" for policy in IMPUTATIONS)
# Under these the matrix is not that of one set of complete rows.
_NO_WHOLE_ROWS = ("--missing pairwise", "--missing em")
_FOLD_RULES = ("the cv rule", "the target rule")
_SCALINGS = tuple(map(flag_name, SCALING_OPTIONS))
# These need more than --matrix gives, which is covariances and n, with no rows and no means.
_NEED_ROWS = (
    *(*_WEIGHTS, "--transform", "--transpose", "--labels", "--target", "--cv-group", "--where", "--top"),
    *("--one-hot", "--reverse", "--covariates", *_NOT_PEARSON, "--by", "--robust", "--bootstrap", "--range"),
    *_KEEP_INCOMPLETE,
)

# The first rule that is broken gives the error.
INCOMPATIBLE = (
    # Reading and writing
    _excludes(
        "--bare", ("--keep", "--keep-all"), "--bare copies no column, so it cannot go with --keep or --keep-all."
    ),
    _needs(
        "--samples",
        "--transpose",
        "--samples chooses among the columns that --transpose turns into rows. Add --transpose.",
    ),
    _excludes(
        "--no-header",
        ("--header-rows", "--skip-after-header above 0"),
        "--no-header cannot go with --header-rows or --skip-after-header. Skip lines with --skip-rows.",
    ),
    _excludes(
        "--align-to", "--align-to -", "--align-to cannot read standard input, which is for the data. Give it a file."
    ),
    _excludes("--orient", "--align-to", "--orient and --align-to would both set the axes' signs. Leave one out."),
    _excludes(
        "--weights",
        "--sampling-weights",
        "--weights and --sampling-weights cannot go together. Choose the one that describes the column.",
    ),
    _needs("--matrix", "--n", "--matrix and --n go together: --n is the number of rows that the matrix came from."),
    _needs("--n", "--matrix", "--matrix and --n go together: --n is the number of rows that the matrix came from."),
    _excludes("--matrix", _NEED_ROWS, "{other} needs rows of data, so it cannot go with --matrix."),
    # Choosing k, and cross-validation
    _needs(
        "--threshold",
        ("the variance rule", "the kaiser rule", "select-k without --rule"),
        "--threshold belongs to the variance and kaiser rules. Choose one of those, or leave it out.",
    ),
    _needs(
        "--threshold above 1",
        "the kaiser rule",
        "--threshold {o.threshold:g} is not a share of variance. Give one such as 0.8 or 80%.",
    ),
    _excludes(
        "--max-k", "a count for --k above --max-k", "--k {o.k} is above --max-k {o.max_k}. Leave out one of the two."
    ),
    _needs("a --rule that counts factors", "--for fa", "The {o.rule} rule counts factors. Add --for fa."),
    _excludes(
        "--cv loo",
        "--sampling-weights",
        "--cv loo cannot go with --sampling-weights, under which a row is not one observation. Use --cv 10.",
    ),
    _needs(
        ("--cv", "--cv-group"),
        (*_FOLD_RULES, "select-k without --rule", "lda"),
        "--cv and --cv-group belong to the cv and target rules. Choose one of those, or leave them out.",
    ),
    _needs("--task", "--target", "--task says how to predict --target, which is not given."),
    # Preparing
    _excludes(
        "--one-hot",
        ("fa", "--for fa"),
        "Common factors cannot model the indicators of --one-hot, which add up to 1. For ordered categories leave it "
        "out, and use --correlation polychoric with any --levels; for others use dimred pca --standardize.",
    ),
    _excludes(
        "--one-hot", _NOT_PEARSON, "The categories of --one-hot have no order, which {other} needs. Leave one out."
    ),
    _excludes(
        "--one-hot", "--robust", "--robust would take each rare category of --one-hot for an outlier. Leave one out."
    ),
    _needs(
        "--range", ("fa", "--reverse"), "--range gives the ends of the scale for --reverse. Add it, or leave it out."
    ),
    _needs("--protect", "--covariates", "--protect keeps an effect while --covariates are removed. Add those."),
    _excludes(
        "--covariates", _NOT_PEARSON, "--covariates are removed by least squares, so they cannot go with {other}."
    ),
    _excludes(
        ("--standardize", *_NOT_PEARSON),
        _SCALINGS,
        "{other} scales the variables in its own way. Leave out --standardize and --correlation.",
    ),
    *(_excludes(a, b, f"{a} and {b} are two scalings. Choose one.") for a, b in combinations(_SCALINGS, 2)),
    _excludes("--no-standardize", _NOT_PEARSON, "{other} has no covariances, so it cannot go with --no-standardize."),
    _excludes(
        "summarize",
        "--top",
        "--top would choose other variables for each summary. Give it to the fit, which can choose from them.",
    ),
    # pca
    _excludes("--robust", _NOT_PEARSON, "--robust measures distances between values, so it cannot go with {other}."),
    _excludes("--robust", _WEIGHTS, "--robust keeps or leaves out single rows, so it cannot go with {other}."),
    _excludes(
        "--robust",
        "--covariates",
        "--robust cannot go with --covariates, whose regression the outliers would pull. Leave one out.",
    ),
    _excludes(
        "--robust",
        _SCALINGS,
        "--robust cannot go with {other}, whose scales the outliers would pull. Use --standardize, or neither.",
    ),
    _excludes(
        "--robust",
        _FOLD_RULES,
        "--robust cannot go with --k {o.k}, whose folds are ordinary fits. Use --k auto, or a count.",
    ),
    # fa
    _needs(
        "--hierarchical",
        tuple(f"--rotation {name}" for name in OBLIQUE_ROTATIONS),
        "--hierarchical needs factors that correlate. Use an oblique --rotation, such as oblimin.",
    ),
    _needs(
        ("--promax-recipe", "--promax-power"),
        "--rotation promax",
        "--promax-recipe and --promax-power apply to --rotation promax only. Add it, or leave them out.",
    ),
    _excludes(
        "--rotation bifactor",
        ("--score-method mean", "--score-method weighted-mean"),
        "Under --rotation bifactor a variable has two factors, so for their means use --table scale-scores.",
    ),
    _needs(
        "--rotation target",
        ("the auto rule", "a count for --k"),
        "--rotation target has a factor for each column of --align-to, so k is not chosen. Leave out --k.",
    ),
    _needs(
        "--rotation target",
        "--align-to",
        "--rotation target needs --align-to FILE: the loadings to aim for, with free cells left empty.",
    ),
    # lda
    _excludes(
        "lda --k auto",
        "--shrinkage above 0",
        "--k auto uses Wilks' tests, which do not hold under --shrinkage. Give a count, a share or all.",
    ),
    _excludes(
        "--standardize without --pca",
        "--shrinkage toward sphere or identity",
        "--standardize applies to --pca only. For shrinkage that ignores units, use --shrink-toward diagonal.",
    ),
    _needs(
        "--shrink-toward",
        "--shrinkage",
        "--shrink-toward applies to --shrinkage only. Add --shrinkage auto, or leave it out.",
    ),
    _excludes(
        "--stepwise",
        "--shrinkage above 0",
        "--stepwise uses F tests, which do not hold under --shrinkage. Leave out one of the two.",
    ),
    _excludes(
        "--stepwise", "--pca", "--stepwise chooses among the variables, which --pca replaces. Leave out one of the two."
    ),
    _needs(
        ("--f-enter", "--f-remove"),
        "--stepwise",
        "--f-enter and --f-remove apply to --stepwise only. Add it, or leave them out.",
    ),
    _needs(
        "--stepwise",
        "--f-remove below --f-enter",
        "--f-remove {o.f_remove:g} must be below --f-enter {o.f_enter:g}, or a variable could enter and leave for "
        "ever. Lower --f-remove, or raise --f-enter.",
    ),
    _needs("lda", "--target", "lda needs --target COLUMN, the column that holds the classes."),
    _needs("--cv-group", ("lda --cv", "pca", "fa", "select-k"), "--cv-group needs --cv, such as --cv 10."),
    # Missing values
    _excludes(
        "--missing em",
        ("summarize", "summaries as input"),
        "--missing em needs the incomplete rows themselves, which no summary holds. Use {policies}.",
    ),
    _excludes(
        "--correlation polychoric",
        _IMPUTE,
        "{other} would add a category to each item, which polychoric correlations would count. Use {policies}.",
    ),
    _excludes(
        "--missing em",
        _NOT_PEARSON,
        "--missing em estimates Pearson correlations, and not {o.correlation} ones. Use {policies}.",
    ),
    _excludes(
        "lda", "--missing pairwise", "lda needs whole rows, so it cannot go with --missing pairwise. Use {policies}."
    ),
    _excludes(
        "lda",
        "--missing em",
        "--missing em fits one mean to all rows, and lda needs one for each class. Use {policies}.",
    ),
    _excludes(
        "--one-hot",
        _NO_WHOLE_ROWS,
        "The indicators of --one-hot add up to 1, which the matrix of {other} cannot keep. Use {policies}.",
    ),
    _excludes(
        "--transform across the row",
        _NO_WHOLE_ROWS,
        "A step of --transform across the row needs all of it, so it cannot go with {other}. Use {policies}.",
    ),
    _excludes(
        "imputation with --transform across the row",
        ("summarize", "summaries as input", "partial_fit"),
        "A step across the row mixes the fill values into every variable, and they change with each new row, so such "
        "sums cannot be merged. Fit all the rows at once, or use {policies}.",
    ),
    _excludes(
        "--covariates",
        _NO_WHOLE_ROWS,
        "--covariates are fitted to whole rows, so they cannot go with {other}. Use {policies}.",
    ),
    _excludes("--robust", _NO_WHOLE_ROWS, "--robust needs whole rows, so it cannot go with {other}. Use {policies}."),
    # Input without rows
    _excludes(
        "summaries as input",
        "--matrix",
        "--matrix reads a table of correlations, and a summary is none. Leave out --matrix and --n.",
    ),
    _excludes(
        "summaries as input",
        "--by",
        "--by needs the rows, and a summary keeps no groups apart. Give the data files instead.",
    ),
    _excludes(
        "summaries as input",
        ("--bootstrap", "--robust", *_NOT_PEARSON, "lda --cv"),
        "{other} needs the rows, and a summary holds none. Give the data files instead.",
    ),
    _excludes(
        "partial_fit",
        ("--robust", *_NOT_PEARSON, "--missing em", *_FOLD_RULES),
        "partial_fit keeps no rows, which robust, correlation, missing='em' and the rules 'cv' and 'target' need. "
        "Use fit.",
    ),
    _needs(
        "partial_fit with --reverse",
        "--range",
        "One batch may not show the ends of the scale that reverse needs. Give them in range, as in range=(1, 5).",
    ),
)

NO_OTHER_COLUMN = "it needs a column to compare the scores with, from --labels, --keep or --categorical"
LIMITS_NEED_PEARSON = (
    "the limits need the scores' variances, which a fit to {o.correlation} correlations does not give; "
    "fit with --correlation pearson"
)
_TABLES_FROM_ROWS = (
    *("scores", "reconstruction", "outliers", "contributions", "scale-scores", "predictions", "cv-predictions"),
    *("associations", "confusion", "class-statistics", "box-m", "extremes", "scale-statistics"),
)

# The subjects of the remaining rules are outputs. The first rule that is broken gives the reason for each.
# A table in this first list belongs to an option, so --out does not mention that it was not written.
_TABLES_OF_OPTIONS = (
    _excludes("levels", "--rotation target", "--rotation target takes k from --align-to"),
    _needs("levels", ("the auto rule", "select-k"), "it needs --k auto"),
    _needs(("by-loadings", "by-congruence"), "--by", "it needs --by COLUMN"),
    _needs("congruence", "--align-to", "it needs --align-to"),
    _needs("hierarchy", "--hierarchical", "it needs --hierarchical"),
    _needs("steps", "--stepwise", "it needs --stepwise"),
)
_UNAVAILABLE_TABLES = (
    _excludes((*_TABLES_FROM_ROWS, *SCREENING), "--matrix", "--matrix gives no rows"),
    _excludes(_TABLES_FROM_ROWS, "summaries as input", "a summary holds no rows"),
    _needs("associations", ("--target", "--labels", "--keep", "--categorical", "apply"), NO_OTHER_COLUMN),
    _excludes("outliers", _NOT_PEARSON, LIMITS_NEED_PEARSON),
    _excludes("intervals", "--matrix", "--matrix gives no rows to resample"),
    _needs("intervals", "--bootstrap", "it needs --bootstrap N"),
    _needs(("cv-confusion", "cv-predictions"), "lda --cv", "it needs --cv, such as --cv 10"),
)
_UNAVAILABLE_FIGURES = (
    _excludes(tuple(ROW_FIGURES), "--matrix", "--matrix gives no rows"),
    _excludes(tuple(ROW_FIGURES), "summaries as input", "a summary holds no rows"),
)
_UNAVAILABLE_RULES = (
    _excludes(("cv", "target"), "--matrix", "--matrix gives no rows to hold out"),
    _excludes(("cv", "target"), "summaries as input", "a summary holds no rows to hold out"),
    _excludes(("cv", "target"), "--missing pairwise", "--missing pairwise leaves no complete rows to hold out"),
    _excludes(("cv", "target"), "--missing em", "--missing em keeps no folds of complete rows to hold out"),
    _excludes(("cv", "target"), _NOT_PEARSON, "folds need Pearson correlations, not {other}"),
    _needs("target", "--target", "it needs --target COLUMN"),
)
NO_MODEL_OF_MATRIX = "--matrix gives no means, which scoring new rows needs"
# With any of these, pca needs the whole matrix, and not only its leading components.
_NEED_WHOLE_MATRIX = ("--robust", "--by", "--covariates", "--one-hot", *_NOT_PEARSON, *_NO_WHOLE_ROWS)


def check_options(options: Options) -> None:
    """Raise UsageError if some of the options cannot go together."""
    if message := _first_conflict(options):
        raise UsageError(_filled_in(message, options))
    if isinstance(options.k, int):
        check_axis_count(options, options.k)


def check_axis_count(options: Options, k: int) -> None:
    """Raise UsageError if --names, --orient or --hierarchical does not suit k axes, which a rule may have chosen."""
    if options.names and len(options.names) != k:
        given = len(options.names)
        raise UsageError(f"--names has {counted(given, 'name')}, but k is {k}. Give {k}, or use --k {given}.")
    if options.orient and len(options.orient) > k:
        raise UsageError(f"--orient has {len(options.orient)} variables, but k is {k}. Give at most one for each axis.")
    if options.hierarchical and k < 3:
        raise UsageError(
            f"--hierarchical needs three factors or more to define a general one, but k is {k}. Use --k 3."
        )


def check_outputs(options: Options, requested: RequestedOutputs, tables: dict[str, str]) -> None:
    """Raise UsageError for the first output or rule for k that is asked for by name and is not available.

    `tables` has the reason for each table that is not available. --save and the --fail-on flags count as outputs.
    """
    figures: dict[str, str] = {name: tables[name] for name in ("outliers", "associations") if name in tables}
    figures |= _unavailable_outputs(_UNAVAILABLE_FIGURES, options)
    reasons = {f"The {name} table": tables.get(name) for name in sorted(requested.tables)}
    reasons |= {f"The {name} figure": figures.get(name) for name in sorted(requested.figures)}
    reasons |= {f"The {name} rule": unavailable_rules(options).get(name) for name in _required_fold_rules(options)}
    if requested.fail_on_outliers:
        reasons["--fail-on-outliers"] = tables.get("outliers")
    if requested.fail_on_drift:
        reasons["--fail-on-drift"] = tables.get("drift")
    if requested.model and options.matrix:
        reasons["--save"] = NO_MODEL_OF_MATRIX
    for output, reason in reasons.items():
        if reason:
            raise UsageError(f"{output} is not available: {reason}.")


def unavailable_tables(options: Options) -> dict[str, str]:
    """Return the tables that the options rule out, each with the reason."""
    return _unavailable_outputs((*_TABLES_OF_OPTIONS, *_UNAVAILABLE_TABLES), options)


def tables_of_unused_options(options: Options) -> set[str]:
    """Return the tables that belong to an option which was not given, such as `congruence` without --align-to."""
    return set(_unavailable_outputs(_TABLES_OF_OPTIONS, options))


def unavailable_rules(options: Options) -> dict[str, str]:
    """Return the rules for k that the options rule out, each with the reason."""
    return _unavailable_outputs(_UNAVAILABLE_RULES, options)


def fold_rules(options: Options) -> list[str]:
    """Return which of the rules "target" and "cv" this run will compute. They are the rules for k that need folds."""
    asked = _required_fold_rules(options) + (["cv"] if options.requested_k is None else [])
    return [rule for rule in asked if rule not in unavailable_rules(options)]


def policies_that_keep_rows(options: Options) -> list[str]:
    """Return the values of --missing that keep incomplete rows and go with the other options, to offer as advice."""
    # half-min suits only values below a limit of detection, so it is offered only where it was chosen.
    changed = {policy: replace(options, missing=policy) for policy in KEEP_INCOMPLETE_ROWS if policy != "half-min"}
    return [
        policy
        for policy, other in changed.items()
        if not _first_conflict(other) and unavailable_rules(other).keys().isdisjoint(_required_fold_rules(other))
    ]


def obstacles_to_truncation(options: Options, requested: RequestedOutputs) -> list[str]:
    """Return the changes that a pca command needs before it can find the leading components alone, as phrases."""
    conditions = _true_conditions(options)
    need_matrix = [name for name in _NEED_WHOLE_MATRIX if name in conditions]
    if "covariance" in requested.tables:
        need_matrix.append("the covariance table")
    need_limits = {
        "--fail-on-outliers": requested.fail_on_outliers,
        "the outliers table": "outliers" in requested.tables,
        "the outliers figure": "outliers" in requested.figures,
    }
    changes = [f"leave out {name}, which needs the whole matrix" for name in need_matrix]
    changes += [f"leave out {name}, whose limits need every eigenvalue" for name, is_on in need_limits.items() if is_on]
    if not isinstance(options.k, int):
        changes.insert(0, "give a count with --k N, since a rule or a share needs every eigenvalue")
    return changes


def _required_fold_rules(options: Options) -> list[str]:
    """Return those of the rules "target" and "cv" whose result decides k."""
    return [rule for rule in ("target", "cv") if OTHER_CONDITIONS[f"the {rule} rule"](options)]


def _true_conditions(options: Options) -> set[str]:
    """Return the names of the conditions that hold. A flag that is set to its default counts as not given."""
    conditions = {options.command, *(name for name, holds in OTHER_CONDITIONS.items() if holds(options))}
    for name, _, default in declared(Options, options.command):
        value = getattr(options, name)
        if value is None or (isinstance(value, str | int | float | tuple) and value in (default, "")):
            continue
        conditions.add(flag_name(name))
        if isinstance(value, str):
            conditions.add(f"{flag_name(name)} {value}")
    return conditions


def _broken_rules(rules: Sequence[Rule], conditions: set[str]) -> Iterator[tuple[str, str]]:
    """Yield (subject, message) for each rule whose `excludes` or `needs` is broken, even for subjects not given."""
    for rule in rules:
        other = next((name for name in rule.excludes if name in conditions), None)
        if other or (rule.needs and conditions.isdisjoint(rule.needs)):
            for subject in rule.subjects:
                yield subject, rule.message.replace("{other}", other or "")


def _filled_in(message: str, options: Options) -> str:
    """Return a rule's message with the options' values in its fields."""
    if "{policies}" in message:
        policies = listing(["drop", *policies_that_keep_rows(options)], joiner="or")
        message = message.replace("{policies}", f"--missing {policies}")
    return message.format(o=options)


def _first_conflict(options: Options) -> str | None:
    """Return the message of the first rule in `INCOMPATIBLE` that the options break, or None."""
    conditions = _true_conditions(options)
    messages = (message for subject, message in _broken_rules(INCOMPATIBLE, conditions) if subject in conditions)
    return next(messages, None)


def _unavailable_outputs(rules: Sequence[Rule], options: Options) -> dict[str, str]:
    """Return the outputs that these rules make unavailable, each with the first reason."""
    reasons: dict[str, str] = {}
    for output, message in _broken_rules(rules, _true_conditions(options)):
        reasons.setdefault(output, _filled_in(message, options))
    return reasons
