"""--missing em: maximum likelihood from the patterns of gaps, and why it sometimes cannot be had."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.text import counted, named, quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.rows.passes import RowSet, View
from dimred_cli.stats.em import MAX_STEPS, Coverage, EmEstimate, Patterns, SingularCovariance, fit_em, with_expectations
from dimred_cli.stats.rows import Rows
from dimred_cli.stats.scatter import Covariance, Scatter
from dimred_cli.summary.census import Census
from dimred_cli.summary.matrix import Matrix
from dimred_cli.summary.policy import Estimate, MissingPolicy, Size, Use
from dimred_cli.summary.sums import Sums

_NOT_CONVERGED = AnalysisWarning(
    "not-converged",
    f"--missing em had not converged after {MAX_STEPS} steps, so the covariances are not the likeliest. Too few rows "
    "have the variables together: --exclude those with most gaps, or use --missing pairwise.",
)


class Em(MissingPolicy):
    name = "em"
    warns_of_gaps = False
    keeps_incomplete_rows = True
    infers_gaps = True
    most_missing_for_a_test = 0.05
    obstacle_to_folds = "keeps no folds of complete rows to hold out"
    words_for_methods = "handled in two stages: the analysis used covariances estimated by the EM algorithm"

    def refusal(self, use: Use) -> str | None:
        if use in ("polychoric", "spearman"):
            return f"{self.flag} estimates Pearson correlations. With {use} correlations use pairwise or drop."
        if use == "classes":
            return f"{self.flag} fits one mean to all rows, and lda needs one for each class. Use drop or mean."
        if use == "summaries":
            return f"{self.flag} needs the incomplete rows themselves, which no summary holds. Use pairwise or mean."
        return super().refusal(use)

    def batch_sums(self, rows: Rows, fitted: View) -> Sums:
        return Sums(patterns=Patterns.of(rows))

    def finished_sums(self, sums: Sums, rows: RowSet, fitted: View, variables: Sequence[str]) -> Sums:
        assert sums.patterns
        patterns = sums.patterns.pooled()
        return Sums(patterns=patterns, likeliest=_estimated(patterns, variables))

    def estimate(self, sums: Sums, variables: Sequence[str], sampling: bool, standardize: bool) -> Estimate:
        assert sums.patterns
        # Merging two summaries keeps their patterns, but not the estimates from them.
        found = sums.likeliest or _estimated(sums.patterns, variables)
        raw = _unbiased(found, sums.patterns.coverage.size(sampling))
        warnings = () if found.converged else (_NOT_CONVERGED,)
        return Estimate(raw, replace(raw, n=self.size(sums, sampling).effective), warnings)

    def estimate_in_draw(self, rows: Rows, whole: Matrix) -> tuple[Rows, Covariance]:
        patterns = Patterns.of(rows)
        # A draw's estimates lie near those of the whole sample, so EM starts there.
        found = _estimated(patterns, whole.variables, EmEstimate(whole.raw.means, whole.raw.scatter.matrix))
        if not found.converged:
            raise DataError(_NOT_CONVERGED.message)
        return rows, _unbiased(found, patterns.coverage.size(sampling_weights=False))

    def size(self, sums: Sums, sampling: bool) -> Size:
        assert sums.patterns
        coverage = sums.patterns.coverage
        return Size(coverage.rows.sum(), coverage.weights.sum(), coverage.harmonic_size(sampling))

    def filled(self, rows: Rows, means: Array, covariance: Array | None = None) -> Rows:
        assert covariance is not None
        if not rows.has_missing:
            return rows
        return replace(rows, values=with_expectations(rows.values, means, covariance))

    def fate_of_gaps(self, census: Census) -> str:
        fate = "EM used every answer, and a gap is scored as its expected value"
        return f"{fate}; {counted(census.blank, 'row')} with no values left out" if census.blank else fate


def _estimated(patterns: Patterns, variables: Sequence[str], start: EmEstimate | None = None) -> EmEstimate:
    _check_coverage(patterns.coverage, variables)
    try:
        return fit_em(patterns, start)
    except SingularCovariance as failure:
        names = named((variables[at] for at in failure.positions), 4)
        if len(failure.positions) == 1:
            raise DataError(
                f"{names} cannot be analysed, being constant in the rows that count. Use --exclude."
            ) from None
        raise DataError(
            f"--missing em finds a singular matrix: {names} determine one another in the rows that have them all. "
            "Either one is made from the others, or those rows are too few. Use --exclude, or --missing pairwise."
        ) from None


def _unbiased(found: EmEstimate, n: float) -> Covariance:
    """With the divisor n − 1, so that rows without gaps give their usual covariances."""
    return Covariance(n, found.means, Scatter.of_matrix(found.covariance * (n / (n - 1))))


def _check_coverage(coverage: Coverage, variables: Sequence[str]) -> None:
    rows = coverage.rows.sum()
    if rows <= len(variables):
        raise DataError(
            f"--missing em needs more rows than variables, and has {counted(rows, 'usable row')} for "
            f"{len(variables):,}. Choose fewer with --columns, or use --missing mean."
        )
    if unseen := [name for name, weight in zip(variables, np.diag(coverage.pair_weights)) if not weight]:
        raise DataError(f"{named(unseen)} cannot be analysed, being empty in the rows that count. Use --exclude.")
    apart = np.argwhere(np.triu(coverage.pair_weights == 0))
    if len(apart):
        first, second = (quoted(variables[at]) for at in apart[0])
        others = f" The same goes for {counted(len(apart) - 1, 'other pair')}." if len(apart) > 1 else ""
        raise DataError(
            f"No row has both {first} and {second}, so --missing em cannot estimate their covariance.{others} "
            "Use --exclude for one of each such pair."
        )
