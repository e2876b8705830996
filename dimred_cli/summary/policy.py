"""What a policy for --missing decides, and what the default one does. The others are listed in `missing.py`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from dimred_cli.core.arrays import Array
from dimred_cli.core.text import counted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.rows.cells import Cell
from dimred_cli.rows.passes import RowSet, View
from dimred_cli.stats.missing import ColumnMeans, Reserve
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.rows import Rows
from dimred_cli.stats.scatter import Covariance
from dimred_cli.summary.census import Census
from dimred_cli.summary.matrix import Matrix
from dimred_cli.summary.sums import Sums, sampling_scale

# The kinds of work that a policy may not go with.
Use = Literal[
    "matrix",
    "summaries",
    "polychoric",
    "spearman",
    "bootstrap",
    "classes",
    "validation",
    "row steps",
    "covariates",
    "robust",
]


@dataclass(frozen=True)
class Size:
    """How much data a fit rests on."""

    rows: float
    weight: float
    # The weight again, unless sampling weights or gaps make it less.
    effective: float


@dataclass(frozen=True)
class Estimate:
    # Of the values as they stand.
    raw: Covariance
    # The one to analyse. It differs where correlations do not follow from the covariances.
    pearson: Covariance
    warnings: tuple[AnalysisWarning, ...] = ()


@dataclass(frozen=True)
class MissingPolicy:
    """The default: incomplete rows are left out, with a warning. The other policies say how they differ from it."""

    name: ClassVar[str | None] = None
    # Whether leaving out an incomplete row, or one without a weight or a target, is worth a warning.
    warns_of_gaps: ClassVar[bool] = True
    warns_of_unusable_rows: ClassVar[bool] = True
    forbids_gaps: ClassVar[bool] = False
    # Keeping them may take a second pass.
    keeps_incomplete_rows: ClassVar[bool] = False
    # Whether the matrix is put together pair by pair, and so may have negative eigenvalues.
    is_pairwise: ClassVar[bool] = False
    # Whether gaps are inferred from the covariances, which a model must then keep. Tests then have an n of their own.
    infers_gaps: ClassVar[bool] = False
    # Why rows cannot be held out, if they cannot. It follows the flag in a sentence.
    obstacle_to_folds: ClassVar[str | None] = None
    # In the report, before "n =", and in a methods paragraph, after "missing values were".
    words_for_n: ClassVar[str] = "analysed"
    words_for_methods: ClassVar[str] = ""
    # If incomplete rows are kept, the share of missing values up to which the chi-square test of fit keeps its level.
    most_missing_for_a_test: ClassVar[float] = 0.01

    @property
    def fits_whole_rows(self) -> bool:
        """Whether the matrix is that of one set of complete rows, filled or not."""
        return not (self.is_pairwise or self.infers_gaps)

    @property
    def flag(self) -> str:
        return f"--missing {self.name}"

    @property
    def reads_twice(self) -> bool:
        """Whether `finished_sums` takes a pass, since it needs the means first."""
        return self.keeps_incomplete_rows and not self.infers_gaps

    def refusal(self, use: Use) -> str | None:
        """Why it cannot go with this kind of work, if it cannot."""
        if use == "matrix" and self.keeps_incomplete_rows:
            return f"{self.flag} needs rows of data, so it cannot go with --matrix."
        if use == "row steps" and self.keeps_incomplete_rows:
            return f"A step of --transform across the row needs all of it, so it cannot go with {self.flag}. Use drop."
        if use == "robust" and not self.fits_whole_rows:
            return f"--robust needs whole rows, so it cannot go with {self.flag}. Use --missing drop."
        if use == "covariates" and not self.fits_whole_rows:
            return f"--covariates are fitted to whole rows, so they cannot go with {self.flag}. Use drop or mean."
        if use == "validation" and self.obstacle_to_folds:
            return f"{self.flag} {self.obstacle_to_folds}, so it cannot go with --cv. Use --missing drop."
        return None

    def batch_sums(self, rows: Rows, fitted: View) -> Sums:
        """What the first pass keeps of one block. `fitted` selects the complete rows that the method uses."""
        if self.keeps_incomplete_rows:
            return Sums(means=ColumnMeans.of(rows))
        return Sums.of_complete(fitted(rows))

    def finished_sums(self, sums: Sums, rows: RowSet, fitted: View, variables: Sequence[str]) -> Sums:
        """The first pass's total, with whatever a second pass must add."""
        return sums

    def sums_from(self, reserve: Reserve) -> Sums:
        """What `finished_sums` would have given for the same rows, without another pass."""
        return Sums(reserve.complete)

    def estimate(self, sums: Sums, variables: Sequence[str], sampling: bool, standardize: bool) -> Estimate:
        covariance = scaled_moments(sums, sampling).covariance()
        return Estimate(covariance, covariance)

    def estimate_in_draw(self, rows: Rows, whole: Matrix) -> tuple[Rows, Covariance]:
        """A bootstrap draw's rows as they are fitted, and their covariances."""
        if rows.has_missing:
            rows = self.filled(rows, ColumnMeans.of(rows).means)
        return rows, Moments.of(rows).covariance()

    def size(self, sums: Sums, sampling: bool) -> Size:
        moments = scaled_moments(sums, sampling)
        return Size(moments.rows, moments.n, moments.n)

    def dropped(self, census: Census, n: int) -> float:
        return census.represented - n

    def counted_rows(self, sums: Sums) -> View:
        """Selects the rows that ranks and categories are taken from."""
        return Rows.plain

    def filled(self, rows: Rows, means: Array, covariance: Array | None = None) -> Rows:
        """Rows as they are scored. One that still has a gap gets no score."""
        return rows

    def check_gap(self, first_gap: Cell | None) -> None:
        """Raises if gaps are forbidden."""

    def fate_of_gaps(self, census: Census) -> str:
        return f"{counted(census.incomplete, 'incomplete row')} left out"


def scaled_moments(sums: Sums, sampling: bool) -> Moments:
    """Sums keep the weights as they were given, so that they merge. A fit needs them scaled."""
    assert sums.moments
    if sampling and sums.moments.rows:
        return sums.moments.reweighted(sampling_scale([sums.moments]))
    return sums.moments
