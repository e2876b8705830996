"""What turns rows into row-table columns. `--scores` and `apply` share it, and `--save` writes it."""

from collections import Counter
from typing import ClassVar

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen, frozen_with_keywords
from dimred_cli.core.remembered import Remembered, Scale
from dimred_cli.core.results.table import Table, numbered
from dimred_cli.models.scales import ScaleKeys
from dimred_cli.rows.covariates import Covariates
from dimred_cli.rows.labels import LabelColumn
from dimred_cli.sources.cells.numbers import NumberStyle
from dimred_cli.stats.moments.regression import Adjustment
from dimred_cli.summary.summary import Summary


@frozen
class Preparation:
    """How the fitted rows were read and prepared, so that new ones can be treated alike."""

    transform: str | None
    na: tuple[str, ...]
    decimal: str | None
    levels: tuple[Scale, ...]
    # The columns that had percent signs. A model of format 1 does not know.
    percentages: tuple[str, ...] | None
    header_rows: int
    skipped_lines: tuple[str, ...]
    missing: str | None
    # Each variable's mean, which a policy that fills gaps is given. `apply` may use another policy than the fit did.
    fill: Array
    # Variables by variables, where the fit inferred its gaps. A new row's gaps are then inferred from it too.
    covariance: Array | None
    target: str | None
    correlation: str
    # The columns that a step across the row takes, if there is one.
    inputs: tuple[str, ...]
    categorical: tuple[str, ...]
    adjustment: Adjustment | None
    # The covariates whose categories were numbers, of which 1 and 1.0 are one.
    numeric_categories: tuple[str, ...]
    # Each list column that was taken apart, with its length.
    list_lengths: tuple[tuple[str, int], ...]

    @classmethod
    def of(cls, summary: Summary, center: Array) -> "Preparation":
        recipe = summary.recipe
        means = summary.sums.means
        categories = recipe.intake.covariates.categories if recipe.intake.covariates else ()
        return cls(
            transform=recipe.intake.transform,
            na=recipe.na,
            decimal=recipe.decimal,
            levels=recipe.levels,
            percentages=recipe.percentages,
            header_rows=recipe.header_rows,
            skipped_lines=recipe.skipped_lines,
            missing=recipe.missing.name,
            fill=means.means if means else center,
            covariance=summary.matrix(False).raw.scatter.matrix if recipe.missing.infers_gaps else None,
            target=recipe.target,
            correlation=recipe.correlation.name,
            inputs=recipe.intake.inputs,
            categorical=recipe.categorical,
            adjustment=summary.regression.adjustment if summary.regression else None,
            numeric_categories=tuple(column.name for column in categories if column.style),
            list_lengths=recipe.list_lengths,
        )

    def covariates(self, style: NumberStyle) -> Covariates | None:
        """As they are read from new data, whose numbers are written in this style."""
        if self.adjustment is None:
            return None
        terms = self.adjustment.terms
        names = [name for name, _ in Counter(name for name, category in terms if category).most_common()]
        categories = (LabelColumn(name, style if name in self.numeric_categories else None) for name in names)
        return Covariates(tuple(name for name, category in terms if not category), tuple(categories))


@frozen_with_keywords
class Model:
    """Scores are ((x − center) / scale) · weights. A row with a gap has NaN throughout."""

    kind: ClassVar[str]
    prefix: ClassVar[str]
    # What `shares` are shares of.
    measure: ClassVar[str] = "variance"
    row_tables: ClassVar[tuple[str, ...]] = ("scores",)

    variables: tuple[str, ...]
    # One for each variable.
    center: Array
    scale: Array
    # Variables by axes.
    weights: Array
    # One for each axis, for the labels of a figure.
    shares: Array
    preparation: Preparation

    @property
    def k(self) -> int:
        return self.weights.shape[1]

    @property
    def axis_names(self) -> list[str]:
        return numbered(self.prefix, self.k)

    @property
    def scales(self) -> ScaleKeys | None:
        return None

    @property
    def columns(self) -> tuple[str, ...]:
        """The variables, or all that their transform reads."""
        return self.preparation.inputs or self.variables

    @property
    def remembered(self) -> Remembered:
        own = self.preparation
        return Remembered(self.columns, own.levels, own.header_rows, own.skipped_lines)

    def width(self, table: str) -> int:
        """How many values a row needs while this table is computed."""
        return self.k

    def standardized(self, values: Array) -> Array:
        centred = values - self.center
        centred /= self.scale
        return centred

    def scores(self, values: Array) -> Array:
        # Blocks are column-major, and this way round the product takes half the time.
        return (self.weights.T @ self.standardized(values).T).T

    def table(self, name: str, values: Array, scores: Array) -> Table:
        """One of `row_tables`, for rows with these values and scores."""
        return Table(self.axis_names, list(scores.T))


@frozen_with_keywords
class FaModel(Model):
    kind = "fa"
    prefix = "F"
    row_tables = ("scores", "scale-scores")

    # A model of format 1 has none of these. The loadings are the pattern, variables by factors.
    loadings: Array | None = None
    names: tuple[str, ...] | None = None
    scale_keys: ScaleKeys | None = None

    @property
    def axis_names(self) -> list[str]:
        return list(self.names) if self.names else super().axis_names

    @property
    def scales(self) -> ScaleKeys | None:
        return self.scale_keys
