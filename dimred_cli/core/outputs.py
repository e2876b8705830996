"""The names that a command can write, known before any data is read, and those that one run asks for."""

from dataclasses import dataclass

# These are drawn from a sample of the rows, which takes a second pass.
ROW_FIGURES = frozenset(("scores", "biplot", "projection", "outliers"))
# Every command has these, which describe each variable by itself.
SCREENING = ("descriptives", "frequencies")
DRIFT_TABLES = ("drift", "variable-drift")


@dataclass(frozen=True)
class Catalogue:
    small: tuple[str, ...] = ()
    # Variables by variables, which is too large for `--out` and `--json`.
    square: tuple[str, ...] = ()
    # These are written only when named, since they cost extra work or few want them.
    named: tuple[str, ...] = ()
    rows: tuple[str, ...] = ()
    figures: tuple[str, ...] = ()
    # The name under --out of the file that --save writes, if there is one.
    saved_as: str | None = "model.json"
    # Those of `small` and `named` that take a pass over the rows.
    from_rows: tuple[str, ...] = ("associations",)
    # Those of `named` that --out writes nonetheless.
    also_in_out: tuple[str, ...] = ()

    @property
    def tables(self) -> tuple[str, ...]:
        return (*self.small, *self.square, *self.named, *self.rows, "summary")


@dataclass(frozen=True)
class RequestedOutputs:
    """Whatever is asked for by name must be delivered. What is optional is skipped, with a note, if unavailable."""

    tables: frozenset[str] = frozenset()
    figures: frozenset[str] = frozenset()
    optional_tables: frozenset[str] = frozenset()
    optional_figures: frozenset[str] = frozenset()
    # The tables that go into a workbook.
    sheets: frozenset[str] = frozenset()
    model: bool = False
    # Whether the report should say which optional outputs were skipped.
    explains_gaps: bool = False
    # Whether to classify the rows, which takes a second pass.
    accuracy: bool = False
    outlier_count: bool = False
    # Whether the run fails on drift.
    drift_verdict: bool = False
    # Whether row tables may be asked for after the run.
    rereads: bool = False
    # Whether anyone will read the report, as text, a page or a document.
    report: bool = False
    # Whether tables are all that is written.
    only_tables: bool = False
    # The two axes that figures of scores show, counted from 1, if they were chosen.
    axes: tuple[int, int] | None = None
    # The column whose text stands beside the points.
    point_labels: str | None = None

    @property
    def all_tables(self) -> frozenset[str]:
        return self.tables | self.optional_tables

    @property
    def all_figures(self) -> frozenset[str]:
        return self.figures | self.optional_figures

    @property
    def samples_rows(self) -> bool:
        return bool(self.all_figures & ROW_FIGURES)

    @property
    def places_rows(self) -> bool:
        return bool(self.all_figures & {"scores", "biplot"})

    @property
    def names_associations(self) -> bool:
        return "associations" in self.tables | self.figures

    @property
    def screens(self) -> bool:
        return not self.rereads and not self.all_tables.isdisjoint(SCREENING)

    @property
    def needs_whole_rows(self) -> bool:
        """False where all that is asked for can be had of incomplete rows too."""
        if self.drift_verdict:
            return True
        return not self.all_tables or bool(self.all_tables - {"scale-scores", *SCREENING} or self.all_figures)

    @property
    def watches_drift(self) -> bool:
        return self.drift_verdict or not self.all_tables.isdisjoint(DRIFT_TABLES)

    @property
    def counts_outliers(self) -> bool:
        return self.outlier_count or "outliers" in self.tables | self.all_figures
