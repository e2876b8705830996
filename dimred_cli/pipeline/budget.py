"""What each part of an analysis holds in memory, and the limits on its size. Each is checked before the work starts.

Amounts are counts of float64 values.
"""

from dataclasses import dataclass

from dimred_cli.core.errors import DataError, Unavailable
from dimred_cli.core.limits import MAX_FACTOR_VARIABLES, MAX_MATRIX_SIDE, MAX_ORDINAL_VARIABLES
from dimred_cli.core.text import counted
from dimred_cli.pipeline.command import Needs
from dimred_cli.pipeline.truncation import Truncation
from dimred_cli.runtime.process import has_memory, require_memory, usable_memory
from dimred_cli.stats.krylov import is_cheaper, values_held
from dimred_cli.summary.guard import Guard
from dimred_cli.summary.policy import MissingPolicy

# Sorting, ranking or resampling held rows makes a few copies of them.
_COPIES_OF_HELD_ROWS = 6
# EM holds its rows in several forms, and several matrices for each of the steps that it mixes.
_COPIES_IN_EM = 16
_MATRICES_IN_EM = 80
# The groups' sums are held for the total, for the run and for the blocks that wait to be added.
_COPIES_OF_GROUPS = 6
_MATRICES_IN_RESERVE = 7
# Leaving out a constant column copies the rows, and the threads and the solver need room beside them.
_SHARE_FOR_ROWS = 0.25
_FEWER_FOLDS = "Use fewer folds."
_FILL_INSTEAD = "Use --missing mean, or fewer variables."


@dataclass(frozen=True)
class Budget(Guard):
    needs: Needs
    policy: MissingPolicy
    # How many sets of rows are split into folds.
    partitions: int
    # The option that needs every row in memory.
    holder: str | None
    truncation: Truncation

    def must_forgo_products(self, variables: int, rows: int) -> bool:
        return self.truncation.k is not None and not has_room_for_scatter(rows, variables)

    def gains_without_products(self, variables: int, rows: int) -> bool:
        k = self.truncation.k
        if k is None or not self.truncation.is_unseen:
            return False
        return rows * variables <= self.room_for_rows(variables) and is_cheaper(rows, variables, k)

    def room_for_rows(self, variables: int) -> float:
        return _SHARE_FOR_ROWS * (usable_memory() / 8 - values_held(variables, self.truncation.k or 0))

    def before_reading(self, variables: int, expected_rows: int) -> None:
        self.before_factoring(variables)
        if self.policy.infers_gaps:
            require_square(variables, self.policy.flag, _FILL_INSTEAD)
            require_memory(_MATRICES_IN_EM * variables**2, self.policy.flag, _FILL_INSTEAD)
        if self.policy.keeps_incomplete_rows and (self.needs.saves_summary or self.needs.from_summaries):
            work = f"A summary under {self.policy.flag}"
            require_square(variables, work, "Use --missing drop, or fewer variables.")
            require_memory(30 * variables**2, work, "Use --missing drop, or fewer variables.")
        folds = self.needs.fold_count
        if self.partitions and folds:
            side = min(variables, expected_rows / folds)
            require_memory(3 * folds * side * variables, "Cross-validation", _FEWER_FOLDS)
        self.while_reading(variables, expected_rows, expected_rows)

    def while_reading(self, variables: int, rows: int, fitted_rows: int) -> None:
        self._require_fit(fitted_rows, variables)
        if self.holder:
            held = _COPIES_OF_HELD_ROWS * rows * variables
            require_memory(held, f"{self.holder} holds every row, which", "Use fewer rows or columns.")

    def while_keeping_patterns(self, values: int) -> None:
        work = f"{self.policy.flag} holds every row whose pattern of gaps is rare, which"
        require_memory(_COPIES_IN_EM * values, work, "Use --missing pairwise or mean, or fewer rows.")

    def while_grouping(self, groups: int, variables: int, rows: int) -> None:
        work = f"--by, with {counted(groups, 'group')} of {variables:,} variables,"
        if self.policy.reads_twice and not self.needs.covariates:
            remedy = "Use fewer groups or variables, or --missing drop."
            require_memory(_COPIES_OF_GROUPS * _MATRICES_IN_RESERVE * groups * variables**2, work, remedy)
        else:
            values = min(rows, groups * variables) * variables
            require_memory(_COPIES_OF_GROUPS * values, work, "Use fewer groups or variables.")

    def before_later_passes(self, variables: int, rows: int) -> None:
        # This comes first, since the remedy for pairwise gaps does not go with polychoric correlations.
        if self.needs.correlation == "polychoric" and variables > MAX_ORDINAL_VARIABLES:
            raise DataError(
                f"Polychoric correlations are limited to {MAX_ORDINAL_VARIABLES:,} variables, and there are "
                f"{variables:,}. Choose fewer with --columns, or use --correlation spearman."
            )
        self._require_fit(rows if self.policy.keeps_incomplete_rows else 0, variables)
        if self.policy.is_pairwise:
            require_square(variables, self.policy.flag, _FILL_INSTEAD)
            require_memory(30 * variables**2, self.policy.flag, _FILL_INSTEAD)

    def before_crosstabs(self, side: int) -> None:
        require_memory(10 * side**2, "Cross-tabulating every pair", "Choose fewer with --columns.")

    def before_factoring(self, variables: int) -> None:
        if not self.needs.extracts_factors:
            return
        remedy = "Choose fewer with --columns, or use dimred pca."
        if variables > MAX_FACTOR_VARIABLES:
            limit = f"Factor analysis is limited to {MAX_FACTOR_VARIABLES:,} variables"
            raise DataError(f"{limit}, and there are {variables:,}. {remedy}")
        require_memory(25 * variables**2, f"Factoring {variables:,} variables", remedy)

    def before_bootstrap(self, refits: int, loadings: int) -> None:
        require_memory(3 * refits * loadings, f"--bootstrap {refits}", "Use fewer refits.")

    def before_fold_matrices(self, folds: int, variables: int) -> None:
        if self.needs.counts_factors and variables <= MAX_FACTOR_VARIABLES:
            require_memory(4 * folds * variables**2, "Keeping a matrix for each fold", _FEWER_FOLDS)

    def before_fold_models(self, folds: int, values_each: int) -> None:
        require_memory(folds * values_each, "Keeping a model for each fold", _FEWER_FOLDS)

    def _require_fit(self, rows: int, variables: int) -> None:
        k = self.truncation.k
        if k is None or has_room_for_scatter(rows, variables):
            require_scatter(rows, variables, self.truncation.remedy)
            return
        work = f"Finding {counted(k, 'component')} of {variables:,} variables"
        require_memory(values_held(variables, k), work, "Lower --k, or choose fewer variables with --columns.")


def _scatter_values(rows: int, variables: int) -> int:
    """A scatter is held as its rows or as a square matrix, whichever is the smaller."""
    side = min(rows, variables)
    return 4 * side * variables + 3 * side**2


def has_room_for_scatter(rows: int, variables: int) -> bool:
    return min(rows, variables) <= MAX_MATRIX_SIDE and has_memory(_scatter_values(rows, variables))


def require_scatter(rows: int, variables: int, other_remedy: str | None = None) -> None:
    remedy = "Choose fewer variables with --columns, or fewer rows."
    if other_remedy:
        remedy += f" {other_remedy}"
    if min(rows, variables) > MAX_MATRIX_SIDE:
        raise Unavailable(
            f"The table has {variables:,} variables and over {MAX_MATRIX_SIDE:,} rows, and for the whole "
            f"matrix only one of the two may pass that limit. {remedy}"
        )
    require_memory(_scatter_values(rows, variables), f"A table of {variables:,} variables", remedy)


def require_square(variables: int, work: str, remedy: str) -> None:
    """For work that forms the matrix of variables by variables, however few the rows are."""
    if variables > MAX_MATRIX_SIDE:
        raise Unavailable(f"{work} is limited to {MAX_MATRIX_SIDE:,} variables, and there are {variables:,}. {remedy}")
    require_scatter(variables, variables)
