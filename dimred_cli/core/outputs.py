"""The outputs that a command can write, and those that one run requests. Both are known before any data is read."""

from typing import NamedTuple

# These figures are drawn from a sample of the rows, which takes a second pass.
ROW_FIGURES = frozenset(("scores", "biplot", "projection", "outliers"))
# These tables describe each variable by itself. Every command has them.
SCREENING = ("descriptives", "frequencies")
DRIFT_TABLES = ("drift", "variable-drift")
SCALE_TABLES = ("scale-scores", "scale-statistics")


class Catalogue(NamedTuple):
    """The names of the tables and figures that a command can write."""

    # The tables that --out and --json write.
    small: tuple[str, ...] = ()
    # The tables of variables by variables, which are too large for --out and --json.
    square: tuple[str, ...] = ()
    # The tables that are written only when named, since they cost extra work or few users want them.
    named: tuple[str, ...] = ()
    # Those of `named` that --out writes nonetheless.
    also_in_out: tuple[str, ...] = ()
    # The tables that have a row for each row of the input.
    rows: tuple[str, ...] = ()
    figures: tuple[str, ...] = ()
    # The figures of a Word file, if it has fewer than a page.
    word_figures: tuple[str, ...] | None = None
    # The name under --out of the file that --save writes, if there is one.
    saved_as: str | None = "model.json"

    @property
    def tables(self) -> tuple[str, ...]:
        """Return the names of all the tables, with "summary", which every command has."""
        return (*self.small, *self.square, *self.named, *self.rows, "summary")


class RequestedOutputs(NamedTuple):
    """What one run is to compute.

    An output that is requested by name must be written; an optional one may be skipped.
    """

    tables: frozenset[str] = frozenset()
    figures: frozenset[str] = frozenset()
    optional_tables: frozenset[str] = frozenset()
    optional_figures: frozenset[str] = frozenset()
    # The tables that go into a workbook.
    sheets: frozenset[str] = frozenset()
    model: bool = False
    # Whether --out writes a folder or a workbook, whose report then lists the optional outputs that were skipped.
    lists_skipped: bool = False
    # Whether to classify the fitted rows, which takes a second pass.
    accuracy: bool = False
    # Whether --fail-on-outliers and --fail-on-drift were given.
    fail_on_outliers: bool = False
    fail_on_drift: bool = False
    # Whether tables may be requested after the run, as they may in the Python API.
    lazy_tables: bool = False
    # Whether the report is written, as text, a page or a document.
    report: bool = False
    # Whether a page is written, and whether a Word file is.
    page: bool = False
    word: bool = False
    # Whether tables are all that is written.
    only_tables: bool = False
    # The two axes that figures of scores show, counted from 1, if they were chosen.
    axes: tuple[int, int] | None = None
    # The column whose text stands beside the points.
    point_labels: str | None = None

    @property
    def all_tables(self) -> frozenset[str]:
        """Return the names of the required and the optional tables."""
        return self.tables | self.optional_tables

    @property
    def all_figures(self) -> frozenset[str]:
        """Return the names of the required and the optional figures."""
        return self.figures | self.optional_figures

    @property
    def paper(self) -> bool:
        """Return whether a page or a Word file is written. Both have more tables than the text report has."""
        return self.page or self.word

    @property
    def ranks_rows(self) -> bool:
        """Return whether the rows with the highest and lowest scores are to be named."""
        return self.page or "extremes" in self.tables

    @property
    def samples_rows(self) -> bool:
        """Return whether some figure needs a sample of the scored rows."""
        return bool(self.all_figures & ROW_FIGURES)

    @property
    def plots_scores(self) -> bool:
        """Return whether the scores plot or the biplot is drawn."""
        return bool(self.all_figures & {"scores", "biplot"})

    @property
    def names_associations(self) -> bool:
        """Return whether the table or the figure of associations is requested by name."""
        return "associations" in self.tables | self.figures

    @property
    def describes_variables(self) -> bool:
        """Return whether the first pass gathers data for a `SCREENING` table. It never does under `lazy_tables`."""
        return not self.lazy_tables and not self.all_tables.isdisjoint(SCREENING)

    @property
    def needs_complete_rows(self) -> bool:
        """Return whether complete rows are needed, as they are unless only scale scores or `SCREENING` are wanted."""
        if self.fail_on_drift:
            return True
        return not self.all_tables or bool(self.all_tables - {*SCALE_TABLES, *SCREENING} or self.all_figures)

    @property
    def checks_drift(self) -> bool:
        """Return whether a drift table or --fail-on-drift is requested."""
        return self.fail_on_drift or not self.all_tables.isdisjoint(DRIFT_TABLES)

    @property
    def counts_outliers(self) -> bool:
        """Return whether to count outliers: for --fail-on-outliers, the figure, or the table if requested by name."""
        return self.fail_on_outliers or "outliers" in self.tables | self.all_figures
