"""What became of new rows, as tables, sentences and figures."""

from dimred_cli.core.results.catalogue import Wanted
from dimred_cli.core.results.report import Section
from dimred_cli.core.results.result import Result
from dimred_cli.core.results.table import Scalar
from dimred_cli.core.words import counted
from dimred_cli.methods.apply.drift import DriftFindings
from dimred_cli.methods.presenting.associations import association_tables
from dimred_cli.methods.presenting.confusion import confusion_parts, confusion_tables
from dimred_cli.methods.presenting.data import filter_lines, layout_lines
from dimred_cli.methods.presenting.outliers import outlier_findings
from dimred_cli.methods.presenting.row_figures import row_figures
from dimred_cli.models.lda import LdaModel
from dimred_cli.models.model import Model
from dimred_cli.models.scoring.confusion import Confusion
from dimred_cli.models.scoring.tally import Tally
from dimred_cli.sources.base import Outline


def present_apply(model: Model, outline: Outline, tally: Tally, wanted: Wanted, drift: DriftFindings | None) -> Result:
    outliers = outlier_findings(model, tally, wanted)
    summary: dict[str, Scalar] = {
        "n": tally.scored,
        "n_dropped": tally.rows - tally.scored,
        "p": len(model.variables),
        "k": model.k,
        "k_rule": "model",
        **outliers.statistics,
    }
    description = (
        f"Read {counted(tally.rows, 'row')} from {outline.name} and scored {tally.scored:,}, on "
        f"{counted(model.k, 'axis', 'axes')} of {counted(len(model.variables), 'variable')}."
    )
    report = [
        Section(
            f"A saved {model.kind} model, applied",
            [description, *filter_lines(outline, tally.filtered_out, "row"), *layout_lines(outline)],
        )
    ]
    report += outliers.sections
    tables = dict(association_tables(model, tally))
    if drift:
        summary["n_drifted"] = drift.count
        tables |= {"drift": drift.table, "variable-drift": drift.variable_table}
        report.append(drift.section())
    if isinstance(model, LdaModel) and tally.classified:
        confusion = tally.classified.confusion
        summary["accuracy"] = confusion.accuracy
        tables |= confusion_tables(confusion, model.classes, "confusion")
        if confusion.total:
            report.append(_classification(model, confusion))
    return Result(
        summary=summary,
        tables=tables,
        report=report,
        figures=row_figures(model, tally, None),
        methods=f"{counted(tally.scored, 'observation')} were scored with a saved {model.kind} model.",
        outliers=outliers.complaint,
        drift=drift.complaint if drift else None,
    )


def _classification(model: LdaModel, confusion: Confusion) -> Section:
    accuracy = f"Right for {confusion.accuracy:.1%} of the {counted(confusion.total, 'row')} whose class is known."
    return Section("Classification", [accuracy, *confusion_parts(confusion, model.classes, "confusion", "Those rows")])
