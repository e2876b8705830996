"""What pca and apply say of outliers."""

import math
from collections.abc import Iterator
from dataclasses import field

from dimred_cli.core.frozen import frozen
from dimred_cli.core.notices import Notice
from dimred_cli.core.results.catalogue import Wanted
from dimred_cli.core.results.report import Part, Section, Sentence, Styled
from dimred_cli.core.results.result import Statistics
from dimred_cli.core.words import counted, quoted
from dimred_cli.models.model import Model
from dimred_cli.models.pca import PcaModel
from dimred_cli.models.scoring.tally import Tally

# So many outliers, at so many times the rate of --alpha, are no accident of normal data.
_FEWEST_TO_DOUBT_LIMITS = 10
_LARGEST_RATE_RATIO = 5


def limit_notices(alpha: float, tally: Tally | None) -> Iterator[Notice]:
    """Yield a warning if the rows of an ordinary fit pass its own limits far too often."""
    if tally is None or tally.outliers is None:
        return
    count = tally.outliers.count
    if count >= _FEWEST_TO_DOUBT_LIMITS and count > _LARGEST_RATE_RATIO * alpha * tally.scored:
        yield Notice(
            "many-outliers",
            f"{count:,} of the {tally.scored:,} fitted rows pass the outlier limits, where normal data would give "
            f"{alpha * tally.scored:.2g}, and ordinary new rows will pass them as often. For skewed data use "
            "--transform log or log1p; if these rows really are faulty, use --robust.",
        )


@frozen
class OutlierFindings:
    statistics: Statistics = field(default_factory=dict)
    sections: tuple[Section, ...] = ()
    # For the message of --fail-on-outliers, if there are any.
    complaint: str | None = None


def outlier_findings(model: Model | None, tally: Tally | None, wanted: Wanted) -> OutlierFindings:
    if not isinstance(model, PcaModel) or not model.has_limits:
        return OutlierFindings()
    if not (wanted.counts_outliers or "outliers" in wanted.all_tables):
        return OutlierFindings()
    limits = {"t2_limit": model.limits.t2, "q_limit": model.limits.q}
    if tally is None or tally.outliers is None:
        return OutlierFindings(limits)
    count = tally.outliers.count
    if all(map(math.isinf, limits.values())):
        reason = f"No row can be an outlier: {counted(model.k, 'component')} fit so few rows exactly. Lower --k."
        return OutlierFindings({**limits, "n_outliers": count}, (Section("Outliers", [reason]),))
    distances = "Hotelling's T2 of {}"
    if math.isfinite(model.limits.q):
        distances += " or squared residual Q of {}"
    template = (
        f"{count:,} of {counted(tally.scored, 'row')} exceeded a limit: {distances}. "
        f"Clean normal data would give about {100 * model.alpha:g}% (--alpha)."
    )
    parts: list[Part] = [Sentence(template, [Styled(limit, "size") for limit in limits.values()])]
    complaint = None
    if first := tally.outliers.first:
        where = f"{first.line}, mostly through {quoted(first.column)}"
        parts.append(f"The first is at {where}.")
        complaint = f"{counted(count, 'outlier')}, the first at {where}"
    if tally.scored < tally.rows:
        parts.append(f"{counted(tally.rows - tally.scored, 'incomplete row')} could not be checked.")
    return OutlierFindings({**limits, "n_outliers": count}, (Section("Outliers", parts),), complaint)
