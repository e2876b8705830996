"""What a report says about single rows: the highest and lowest on each axis, and the outliers."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dimred_cli.core.document import Cell, Column, Hint, Medium, Number, ReportFigure, ReportTable, Section, Variable
from dimred_cli.core.outputs import RequestedOutputs
from dimred_cli.core.phrases import Phrase, Text, joined, phrase, plural
from dimred_cli.core.result import Statistics
from dimred_cli.core.table import Table
from dimred_cli.core.text import counted, quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.model.model import Model, PcaModel
from dimred_cli.model.sampling import RankedRow, Ranking
from dimred_cli.model.scoring import ScoreStatistics
from dimred_cli.report.figures import row_label
from dimred_cli.report.findings import MAX_DESCRIBED_AXES
from dimred_cli.report.sections import cut_note

# Normal data would not by chance give this many outliers at this multiple of the rate that --alpha sets.
_MIN_OUTLIERS_TO_WARN = 10
_MAX_OUTLIER_RATE_RATIO = 5


class OutlierFindings(NamedTuple):
    """What the check for outliers adds to a result."""

    # These are entries of the summary table.
    statistics: Statistics
    # The paragraph that says how many outliers there are, and the blocks with which a page names and draws them.
    paragraphs: Sequence[Text] = ()
    details: Sequence[ReportTable | ReportFigure] = ()
    # How many outliers there are and where the first is, for the message of --fail-on-outliers. None if there are none.
    message: str | None = None


def extremes_table(axes: Sequence[str], score_stats: ScoreStatistics) -> Table:
    """Return the `extremes` table: the five highest and lowest rows of each axis, by name or else by number."""
    assert score_stats.extremes is not None
    rows = [
        (axes[axis], end, rank, row.name or row.number, -row.key if end == "high" else row.key)
        for (axis, end), ranking in score_stats.extremes.items()
        for rank, row in enumerate(ranking.rows, start=1)
    ]
    names = ["component", "end", "rank", "row", "score"]
    return Table(names, [[row[at] for row in rows] for at in range(len(names))])


def extremes_section(model: Model | None, score_stats: ScoreStatistics | None) -> Section:
    """Return the section of a page that names the highest and the lowest rows of the first axes."""
    heading = phrase("Highest and lowest rows")
    if model is None or score_stats is None or score_stats.extremes is None:
        return Section(heading, [])
    rows: list[list[Cell]] = []
    for axis, name in enumerate(model.axis_names[:MAX_DESCRIBED_AXES]):
        rows.append([name, phrase("Highest"), _names_with_scores(score_stats.extremes[axis, "high"].rows, -1)])
        rows.append([None, phrase("Lowest"), _names_with_scores(score_stats.extremes[axis, "low"].rows, 1)])
    columns = [Column(phrase("Axis")), Column(phrase("End"), "names"), Column(phrase("Rows (score)"), "prose")]
    return Section(heading, [ReportTable(columns, rows)], Medium.PAGE)


def many_outliers_warnings(alpha: float, score_stats: ScoreStatistics | None) -> Iterator[AnalysisWarning]:
    """Yield a warning if at least 10 fitted rows exceed the outlier limits, at over five times the rate `alpha`."""
    if score_stats is None or score_stats.outliers is None:
        return
    count = score_stats.outliers.count
    if count >= _MIN_OUTLIERS_TO_WARN and count > _MAX_OUTLIER_RATE_RATIO * alpha * score_stats.scored:
        yield AnalysisWarning(
            "many-outliers",
            f"{count:,} of the {score_stats.scored:,} fitted rows pass the outlier limits, where normal data would "
            f"give {alpha * score_stats.scored:.2g}, and ordinary new rows will pass them as often. For skewed data "
            "use --transform log or log1p; if these rows really are faulty, use --robust.",
        )


def outlier_findings(
    model: Model | None, score_stats: ScoreStatistics | None, requested: RequestedOutputs
) -> OutlierFindings:
    """Return the outlier limits, count and text, which are empty unless a PCA's outliers were asked for."""
    if not isinstance(model, PcaModel) or not model.has_limits:
        return OutlierFindings({})
    if not (requested.counts_outliers or "outliers" in requested.all_tables):
        return OutlierFindings({})
    limits = {"t2_limit": model.limits.t2, "q_limit": model.limits.q}
    if score_stats is None or score_stats.outliers is None:
        return OutlierFindings(limits)

    count, first, furthest = score_stats.outliers.count, score_stats.outliers.first, score_stats.outliers.furthest
    statistics = {**limits, "n_outliers": count}
    if all(map(math.isinf, limits.values())):
        exact = phrase("No row can be an outlier, since this many components fit so few rows exactly.")
        return OutlierFindings(statistics, [exact, Hint("Lower --k.")])

    paragraphs: list[Text] = [joined(_outlier_sentences(model, score_stats, count))]
    figure = ReportFigure(
        "outliers",
        phrase("Outlier map"),
        phrase(
            "*T*² is a row's distance within the components, and *Q* its distance from them. Dashes mark the limits."
        ),
    )
    if not first:
        return OutlierFindings(statistics, paragraphs, [figure])
    where = f"{first.line}, mostly through {quoted(first.column)}"
    paragraphs.append(Hint(f"The first is at {where}."))
    message = f"{counted(count, 'outlier')}, the first at {where}"
    return OutlierFindings(statistics, paragraphs, [_outliers_table(furthest, count), figure], message)


def _outlier_sentences(model: PcaModel, score_stats: ScoreStatistics, count: int) -> Iterator[Phrase]:
    """Yield the sentences that say how many rows are outliers, by which limits, and how many could not be checked."""
    limits = phrase("Hotelling's *T*² of {limit}", limit=Number(model.limits.t2, "size"))
    if math.isfinite(model.limits.q):
        limits = phrase("{t2} or a squared residual *Q* of {limit}", t2=limits, limit=Number(model.limits.q, "size"))
    yield plural(
        "{outliers:,} of {count:,} row exceeded a limit for outliers ({limits}).",
        "{outliers:,} of {count:,} rows exceeded a limit for outliers ({limits}).",
        score_stats.scored,
        outliers=count,
        limits=limits,
    )
    yield phrase("Clean normal data would give about {percent:g}%.", percent=100 * model.alpha)
    if unchecked := score_stats.rows - score_stats.scored:
        yield plural(
            "{count:,} incomplete row could not be checked.",
            "{count:,} incomplete rows could not be checked.",
            unchecked,
        )


def _outliers_table(furthest: Ranking, count: int) -> ReportTable:
    """Return the table that names the furthest of `count` outliers, each with the variable that sets it apart."""
    columns = [
        Column(phrase("Row")),
        Column(phrase("Distance, in multiples of the limit")),
        Column(phrase("Mostly through"), "prose"),
    ]
    rows: list[list[Cell]] = [
        [row_label(row.name, row.number), Number(-row.key, "tenths"), Variable(row.variable)] for row in furthest.rows
    ]
    return ReportTable(columns, rows, notes=cut_note(len(rows), count, "outliers"))


def _names_with_scores(rows: Sequence[RankedRow], sign: int) -> Phrase:
    """Return a list such as "Texas (2.1), Ohio (1.9)". `sign` turns the rows' keys back into scores."""
    entries = (
        phrase("{name} ({value})", name=row_label(row.name, row.number), value=Number(sign * row.key, "size"))
        for row in rows
    )
    return joined(entries, ", ")
