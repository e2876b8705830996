"""What a run needs, checked against its options before any data is read. Refusals of that kind all live here."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from typing import Literal

from dimred_cli.core.catalogue import CATALOGUES, ROW_FIGURES, Wanted
from dimred_cli.core.errors import UsageError
from dimred_cli.core.flags import flag_name
from dimred_cli.core.options import (
    PCA_RULES,
    FaOptions,
    FitOptions,
    InputOptions,
    LdaOptions,
    MatrixOptions,
    PcaOptions,
    SelectKOptions,
)

# Which rows are cross-validated: every complete one, or those that also have a target.
View = Literal["plain", "labelled"]

_NO_ROWS = "--matrix gives no rows"
_ROW_OPTIONS = ("weights", "sampling_weights", "transform", "transpose", "labels", "target", "bootstrap", "cv_group")


@dataclass(frozen=True)
class Plan:
    folds: tuple[View, ...] = ()
    # The option that needs every row in memory.
    holds_rows_for: str | None = None
    # Whether the rows may be read more than once.
    replay: bool = False
    # Why some tables, figures and rules, and the model, cannot be had.
    no_table: dict[str, str] = field(default_factory=dict)
    no_figure: dict[str, str] = field(default_factory=dict)
    no_rule: dict[str, str] = field(default_factory=dict)
    no_model: str | None = None


def make_plan(command: str, options: InputOptions, wanted: Wanted, model_rows: tuple[str, ...] = ()) -> Plan:
    """`model_rows` are the row tables of the model that `apply` was given."""
    for conflict in _conflicts(options):
        raise UsageError(conflict)
    catalogue, matrix = CATALOGUES[command], isinstance(options, MatrixOptions) and options.matrix
    no_table = dict(_missing_tables(command, options, model_rows))
    no_figure = dict.fromkeys(ROW_FIGURES, _NO_ROWS) if matrix else {}
    if command == "apply" and "outliers" in no_table:
        no_figure["outliers"] = no_table["outliers"]
    no_rule = dict(_missing_rules(options))
    no_model = "--matrix gives no means, which scoring new rows needs" if matrix else None

    rules = _rules_needed(options, no_rule)
    refusals = [
        *((f"The {name} table", no_table.get(name)) for name in sorted(wanted.tables)),
        *((f"The {name} figure", no_figure.get(name)) for name in sorted(wanted.figures)),
        *((f"The {name} rule", no_rule.get(name)) for name in rules),
        ("--fail-on-outliers", wanted.outlier_count and no_table.get("outliers")),
        ("--save", wanted.model and no_model),
    ]
    for what, reason in refusals:
        if reason:
            raise UsageError(f"{what} is not available: {reason}.")

    folds: tuple[View, ...] = ("labelled",) * ("target" in rules) + ("plain",) * ("cv" in rules)  # type: ignore[assignment]
    if isinstance(options, LdaOptions) and options.cv:
        folds = ("labelled",)
    correlation = options.correlation if isinstance(options, MatrixOptions) else "pearson"
    holder = "--correlation spearman" if correlation == "spearman" else None
    holder = "--bootstrap" if isinstance(options, FaOptions) and options.bootstrap else holder
    second_pass = wanted.all_tables & set(catalogue.rows) or wanted.all_figures & ROW_FIGURES
    counted = wanted.accuracy or wanted.outlier_count or "confusion" in wanted.tables
    extra_pass = folds or correlation == "polychoric" or options.missing in ("mean", "pairwise")
    replay = wanted.rereads or (command != "apply" and bool(second_pass or counted or extra_pass))
    return Plan(folds, holder, replay, no_table, no_figure, no_rule, no_model)


def ways_to_keep_gaps(options: InputOptions) -> list[str]:
    """The values of --missing that keep incomplete rows and go with these options, so that advice can be taken."""

    def works(policy: str) -> bool:
        changed = copy(options)
        changed.missing = policy
        no_rule = dict(_missing_rules(changed))
        return not any(_conflicts(changed)) and no_rule.keys().isdisjoint(_rules_needed(changed, no_rule))

    return [policy for policy in ("mean", "pairwise") if works(policy)]


def _rules_needed(options: InputOptions, no_rule: dict[str, str]) -> list[str]:
    if isinstance(options, PcaOptions | FaOptions):
        return [str(options.k)]
    if not isinstance(options, SelectKOptions):
        return []
    return [options.rule] if options.rule else ["cv"] * ("cv" not in no_rule) + ["target"] * bool(options.target)


def _missing_tables(command: str, options: InputOptions, model_rows: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    if isinstance(options, MatrixOptions) and options.matrix:
        yield from ((name, _NO_ROWS) for name in (*CATALOGUES[command].rows, "outliers"))
    if isinstance(options, FaOptions) and not options.bootstrap:
        yield "intervals", "it needs --bootstrap N"
    if isinstance(options, LdaOptions) and not options.cv:
        yield from ((name, "it needs --cv") for name in ("cv-confusion", "cv-predictions"))
    if command == "apply":
        yield from ((name, "it needs a pca model") for name in ("reconstruction", "outliers") if name not in model_rows)
        if "predictions" not in model_rows:
            yield from ((name, "it needs an lda model") for name in ("predictions", "confusion"))


def _missing_rules(options: InputOptions) -> Iterator[tuple[str, str]]:
    if not isinstance(options, MatrixOptions):
        return
    obstacles = {
        "--matrix gives no rows to hold out": options.matrix,
        "--missing pairwise leaves no complete rows to hold out": options.missing == "pairwise",
        "--missing mean would leak held-out rows into training": options.missing == "mean",
        f"folds need Pearson correlations, not --correlation {options.correlation}": options.correlation != "pearson",
    }
    if not options.target:
        yield "target", "it needs --target COLUMN"
    for reason in [reason for reason, applies in obstacles.items() if applies][:1]:
        yield from ((rule, reason) for rule in ("cv", "target"))


def _conflicts(options: InputOptions) -> Iterator[str]:
    if options.bare and (options.keep or options.keep_all):
        yield "--bare carries no column, so it cannot go with --keep or --keep-all."
    if not isinstance(options, FitOptions):
        return
    if options.weights and options.sampling_weights:
        yield "--weights and --sampling-weights cannot go together. Choose the one that describes the column."
    if (options.weights or options.sampling_weights) and getattr(options, "cv", None) == "loo":
        yield "--cv loo cannot go with weights, since a weighted row is not one observation. Use --cv 10."
    if isinstance(options, MatrixOptions):
        yield from _matrix_conflicts(options)
    if isinstance(options, LdaOptions):
        yield from _lda_conflicts(options)


def _matrix_conflicts(options: MatrixOptions) -> Iterator[str]:
    if options.matrix != bool(options.n):
        yield "--matrix and --n go together: --n is the number of rows that the matrix came from."
    if options.matrix:
        given = [flag_name(name) for name in _ROW_OPTIONS if getattr(options, name, None)]
        given += [f"--correlation {options.correlation}"] * (options.correlation != "pearson")
        given += [f"--missing {options.missing}"] * (options.missing in ("mean", "pairwise"))
        yield from (f"{flag} needs rows of data, so it cannot go with --matrix." for flag in given)
    if options.missing == "mean" and options.correlation == "polychoric":
        yield ("--missing mean would add a category to each item. With polychoric correlations use pairwise or drop.")
    if options.task and not options.target:
        yield "--task says how to predict --target, which is not given."
    if isinstance(options, FaOptions):
        if options.bootstrap and options.missing == "pairwise":
            yield ("--bootstrap resamples complete rows, so it cannot go with --missing pairwise. Use drop or mean.")
        if not options.standardize and options.correlation != "pearson":
            yield (f"--correlation {options.correlation} has no covariances, so it cannot go with --no-standardize.")
    if isinstance(options, SelectKOptions) and options.for_ == "pca" and options.rule not in (None, *PCA_RULES):
        yield f"The {options.rule} rule counts factors. Add --for fa."


def _lda_conflicts(options: LdaOptions) -> Iterator[str]:
    if not options.target:
        yield "lda needs --target COLUMN, the column that holds the classes."
    if options.missing == "pairwise":
        yield "lda needs whole rows, so it cannot go with --missing pairwise. Use drop or mean."
    if options.missing == "mean" and options.cv:
        yield ("--missing mean would leak held-out rows into training, so it cannot go with --cv. Use --missing drop.")
    if options.k == "auto" and options.shrinkage:
        yield "--k auto uses Wilks' tests, which do not hold under --shrinkage. Give a count, a share or all."
    if options.cv_group and not options.cv:
        yield "--cv-group needs --cv, such as --cv 10."
    if options.standardize and not options.pca and options.shrinkage and options.shrink_toward != "diagonal":
        yield ("--standardize applies to --pca only. For shrinkage that ignores units, use --shrink-toward diagonal.")
