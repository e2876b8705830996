"""The leading components alone, of a table that is large in both directions."""

from dimred_cli.core.frozen import frozen
from dimred_cli.core.notices import Notice
from dimred_cli.core.words import counted
from dimred_cli.methods.pca.library_size import looks_like_counts, variance_of_total
from dimred_cli.stats.spectrum.krylov import TOLERANCE, Leading, Operator, leading
from dimred_cli.summary.matrix import Matrix
from dimred_cli.summary.summary import Summary


@frozen
class LeadingComponents:
    """All that a fit needs of the products which its summary lacks."""

    solution: Leading
    # Of the rows' totals, where the values look like counts.
    total_variance: float | None

    @property
    def notices(self) -> tuple[Notice, ...]:
        solution = self.solution
        if solution.converged:
            return ()
        message = (
            f"After {counted(solution.passes, 'pass', 'passes')} the components' largest relative residual is "
            f"{solution.residual:.1e}, above {TOLERANCE:g}, so the last of them are rough. Their variances are nearly "
            "equal, as those of noise are, or tiny beside the first. Lower --k, or use --standardize if units differ."
        )
        return (Notice("not-converged", message),)


def find_leading(
    times: Operator, summary: Summary, matrix: Matrix, k: int, seed: int, as_exact: bool
) -> LeadingComponents:
    """`times` multiplies the analysed matrix by a block."""
    covariance = matrix.covariance
    scatter = covariance.standardized if matrix.standardize else covariance.scatter
    solution = leading(times, float(scatter.diagonal.sum()), k, matrix.by_name, seed, as_exact)
    if not looks_like_counts(summary):
        return LeadingComponents(solution, None)
    return LeadingComponents(solution, variance_of_total(times, matrix.scale))
