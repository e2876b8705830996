"""The memory that each part of an analysis needs, and the limits on its size. Each is checked before the work starts.

Amounts are numbers of float64 values.
"""

from typing import NamedTuple

from dimred_cli.core.compatibility import fold_rules, obstacles_to_truncation
from dimred_cli.core.errors import DataError, Unavailable
from dimred_cli.core.limits import MAX_FACTOR_VARIABLES, MAX_MATRIX_SIDE, MAX_ORDINAL_VARIABLES
from dimred_cli.core.options import Options
from dimred_cli.core.outputs import SCREENING, RequestedOutputs
from dimred_cli.core.text import counted
from dimred_cli.runtime.process import has_memory, require_memory, usable_memory
from dimred_cli.stats.krylov import is_cheaper, peak_values

# Sorting, ranking or resampling rows in memory makes a few copies of them.
_COPIES_OF_ROWS = 6
# EM holds its rows in several forms, and several matrices for each of the steps that it mixes.
_COPIES_IN_EM = 16
_MATRICES_IN_EM = 80
# The groups' statistics are held for the total, for the current run and for the batches that wait to be added.
_COPIES_OF_GROUPS = 6
_MATRICES_OF_INCOMPLETE_ROWS = 7
# Leaving out a constant column copies the rows, and the threads and the solver need room beside them.
_SHARE_FOR_ROWS = 0.25

FEWER_FOLDS = "Use fewer folds."
_IMPUTE_INSTEAD = "Use --missing mean, or fewer variables."
# These tables of pca are the same whether or not the other components are known.
_TABLES_OF_LEADING_COMPONENTS = frozenset(
    (
        *("scores", "reconstruction", "contributions"),
        *("loadings", "correlations", "communalities", "congruence", "associations", *SCREENING),
        *("variable-contributions", "extremes"),
    )
)


class Truncation(NamedTuple):
    """Whether pca may find only the leading components, as it must for a table that is large in both directions."""

    # The number of components, if they may be found alone.
    k: int | None = None
    # Otherwise, a sentence on how to change the command so that they may.
    remedy: str | None = None
    # Whether the requested outputs are the same without the other components, so that the quicker way may be taken.
    changes_no_output: bool = False

    @classmethod
    def of(cls, options: Options, requested: RequestedOutputs) -> "Truncation":
        """Return whether pca may find only the leading k components and, if not, how to change the command."""
        if options.matrix or options.input_kind != "rows":
            return cls()
        if changes := obstacles_to_truncation(options, requested):
            return cls(remedy=f"To find the leading components alone, {'; and '.join(changes)}.")
        changes_no_output = requested.only_tables and requested.all_tables <= _TABLES_OF_LEADING_COMPONENTS
        # A cluster holds no rows, and reading them for each pass may cost more than the whole spectrum.
        return cls(int(options.k), changes_no_output=changes_no_output and not options.scheduler)

    def is_required(self, p: int, rows: int) -> bool:
        """Return whether only leading components can be found: the options allow it, and the `Scatter` is too large."""
        return self.k is not None and not has_room_for_scatter(rows, p)

    def is_quicker(self, p: int, rows: int) -> bool:
        """Return whether finding only the leading components is quicker than a full fit, and changes no output."""
        if self.k is None or not self.changes_no_output:
            return False
        return rows * p <= self.room_for_rows(p) and is_cheaper(rows, p, self.k)

    def room_for_rows(self, p: int) -> float:
        """Return how many values may be kept in memory for the passes of the solver."""
        return _SHARE_FOR_ROWS * (usable_memory() / 8 - peak_values(p, self.k or 0))


NO_TRUNCATION = Truncation()


def check_before_reading(options: Options, p: int, expected_rows: int, truncation: Truncation = NO_TRUNCATION) -> None:
    """Raise if p variables are past a limit or need too much memory. `expected_rows` errs low, and is 0 for a pipe."""
    check_factor_size(options, p)
    flag = f"--missing {options.missing}"
    if options.missing == "em":
        require_square(p, flag, _IMPUTE_INSTEAD)
        require_memory(_MATRICES_IN_EM * p**2, flag, _IMPUTE_INSTEAD)
    is_saved = options.input_kind == "summaries" or (options.command == "summarize" and options.input_kind == "rows")
    if options.keeps_incomplete_rows and is_saved:
        remedy = "Use --missing drop, or fewer variables."
        require_square(p, f"A summary under {flag}", remedy)
        require_memory(30 * p**2, f"A summary under {flag}", remedy)
    check_folds(options, p, expected_rows)
    check_while_reading(p, expected_rows, truncation)
    check_held_rows(options, p, expected_rows)
    if options.missing == "pairwise":
        # This comes first, since the remedy for pairwise deletion does not go with polychoric correlations.
        check_polychoric_size(options, p)
        require_square(p, flag, _IMPUTE_INSTEAD)
        require_memory(30 * p**2, flag, _IMPUTE_INSTEAD)


def check_while_reading(p: int, fitted_rows: int, truncation: Truncation = NO_TRUNCATION) -> None:
    """Raise if the rows that a fit uses, of those read so far, are past a limit or need too much memory."""
    if truncation.k and truncation.is_required(p, fitted_rows):
        work = f"Finding {counted(truncation.k, 'component')} of {p:,} variables"
        require_memory(peak_values(p, truncation.k), work, "Lower --k, or choose fewer variables with --columns.")
    else:
        require_scatter(fitted_rows, p, truncation.remedy)


def check_folds(options: Options, p: int, rows: int) -> None:
    """Raise if the statistics of each fold of cross-validation need too much memory."""
    if options.fold_count and (options.command == "lda" or fold_rules(options)):
        width = _width_of_statistics(options, p)
        side = min(width, rows / options.fold_count)
        require_memory(3 * options.fold_count * side * width, "Cross-validation", FEWER_FOLDS)


def check_held_rows(options: Options, p: int, rows: int) -> None:
    """Raise if some option holds every row, and so many rows of p columns need too much memory."""
    if options.option_holding_rows:
        work = f"{options.option_holding_rows} holds every row, which"
        require_memory(_COPIES_OF_ROWS * rows * p, work, "Use fewer rows or columns.")


def check_groups(options: Options, groups: int, p: int, rows: int) -> None:
    """Raise if the statistics of this many groups of --by need too much memory."""
    work = f"--by, with {counted(groups, 'group')} of {p:,} variables,"
    if options.missing == "pairwise":
        remedy = "Use fewer groups or variables, or --missing drop."
        require_memory(_COPIES_OF_GROUPS * _MATRICES_OF_INCOMPLETE_ROWS * groups * p**2, work, remedy)
    else:
        width = _width_of_statistics(options, p)
        require_memory(_COPIES_OF_GROUPS * min(rows, groups * width) * width, work, "Use fewer groups or variables.")


def check_em_patterns(values: int) -> None:
    """Raise if the patterns of missing values, which hold this many numbers so far, need too much memory."""
    work = "--missing em holds every row whose pattern of missing values is rare, which"
    require_memory(_COPIES_IN_EM * values, work, "Use --missing pairwise or mean, or fewer rows.")


def check_factor_size(options: Options, p: int) -> None:
    """Raise if the command is fa and p variables are past its limit or need too much memory."""
    if options.command != "fa":
        return
    remedy = "Choose fewer with --columns, or use dimred pca."
    if p > MAX_FACTOR_VARIABLES:
        limit = f"Factor analysis is limited to {MAX_FACTOR_VARIABLES:,} variables"
        raise DataError(f"{limit}, and there are {p:,}. {remedy}")
    require_memory(25 * p**2, f"Factoring {p:,} variables", remedy)


def check_polychoric_size(options: Options, p: int) -> None:
    """Raise if the correlations are polychoric and p variables are past their limit."""
    if options.correlation == "polychoric" and p > MAX_ORDINAL_VARIABLES:
        raise DataError(
            f"Polychoric correlations are limited to {MAX_ORDINAL_VARIABLES:,} variables, and there are "
            f"{p:,}. Choose fewer with --columns, or use --correlation spearman."
        )


def has_room_for_scatter(rows: int, p: int) -> bool:
    """Return whether the scatter of a table of this size is within the limit and fits in memory."""
    return min(rows, p) <= MAX_MATRIX_SIDE and has_memory(_scatter_values(rows, p))


def require_scatter(rows: int, p: int, other_remedy: str | None = None) -> None:
    """Raise Unavailable unless the scatter of a table of this size is within the limit and fits in memory."""
    remedy = "Choose fewer variables with --columns, or fewer rows."
    if other_remedy:
        remedy += f" {other_remedy}"
    if min(rows, p) > MAX_MATRIX_SIDE:
        raise Unavailable(
            f"The table has {p:,} variables and over {MAX_MATRIX_SIDE:,} rows, and for the whole "
            f"matrix only one of the two may pass that limit. {remedy}"
        )
    require_memory(_scatter_values(rows, p), f"A table of {p:,} variables", remedy)


def require_square(p: int, work: str, remedy: str) -> None:
    """Raise Unavailable unless there is room for work that forms a p × p matrix, however few the rows are."""
    if p > MAX_MATRIX_SIDE:
        raise Unavailable(f"{work} is limited to {MAX_MATRIX_SIDE:,} variables, and there are {p:,}. {remedy}")
    require_scatter(p, p)


def _width_of_statistics(options: Options, p: int) -> int:
    """Return the number of columns in the statistics of p variables. Imputation adds an indicator for each variable."""
    return 2 * p if options.imputes else p


def _scatter_values(rows: int, p: int) -> int:
    """Return the peak size of a scatter, which is held as its rows or as a square matrix, whichever is the smaller."""
    side = min(rows, p)
    return 4 * side * p + 3 * side**2
