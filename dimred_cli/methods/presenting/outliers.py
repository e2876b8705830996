"""What pca and apply say of outliers."""

import math
from dataclasses import field

from dimred_cli.core.frozen import frozen
from dimred_cli.core.results.catalogue import Wanted
from dimred_cli.core.results.report import Part, Section, Sentence, Styled
from dimred_cli.core.results.result import Statistics
from dimred_cli.core.words import counted, quoted
from dimred_cli.models.model import Model
from dimred_cli.models.pca import PcaModel
from dimred_cli.models.scoring.tally import Tally


@frozen
class OutlierFindings:
    statistics: Statistics = field(default_factory=dict)
    sections: tuple[Section, ...] = ()
    # For the message of --fail-on-outliers, if there are any.
    complaint: str | None = None


def outlier_findings(model: Model | None, tally: Tally | None, wanted: Wanted) -> OutlierFindings:
    if not isinstance(model, PcaModel) or model.truncated:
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
