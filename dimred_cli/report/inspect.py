"""The report, the tables and the settings file of `inspect`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from dimred_cli.core.config import settings_text
from dimred_cli.core.document import Block, Cell, Column, Document, Flags, ReportTable, Section
from dimred_cli.core.options import Options
from dimred_cli.core.result import Result, Statistics
from dimred_cli.core.table import Table
from dimred_cli.core.text import counted, listing
from dimred_cli.core.warnings import AnalysisWarning, Finding, Setting, as_flags, selecting
from dimred_cli.readers import source
from dimred_cli.report.data import filter_lines
from dimred_cli.summary.distinct import NumberCounts, TextCounts
from dimred_cli.summary.identifiers import ROLES
from dimred_cli.summary.roles import CATEGORY_REASONS
from dimred_cli.summary.schema import TOO_MANY_MISSING, Schema

# Beyond this many columns, consecutive ones with the same role share a line of the report.
_MAX_SINGLE_LINES = 200
# --one-hot is suggested for a column of text with up to this many values.
_MAX_SUGGESTED_CATEGORIES = 30
_ROLE_BY_REASON = {
    **ROLES,
    **{"the target": "target", "weights": "weight", "constant": "constant", "--where": "constant"},
    **{"empty": "empty", TOO_MANY_MISSING: "empty", "date": "time"},
}
_DATE = r"[0-9]{4} ?[-/.년] ?[0-9]{1,2}\b.*|[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2,4}\b.*"


class ColumnDescription(NamedTuple):
    """One row of the `columns` table."""

    position: int
    column: str
    role: str
    reason: str
    missing: int | None = None
    distinct: int | None = None
    min: float | None = None
    max: float | None = None


def report_inspection(
    schema: Schema,
    options: Options,
    warnings: Sequence[AnalysisWarning],
    lines: Sequence[ColumnDescription],
    rows: int,
    filtered_out: int,
    max_distinct: int,
) -> Result:
    """Return the result of `inspect`. Distinct values were counted up to `max_distinct` in each column."""
    findings = [own if isinstance(own, Finding) else Finding(own.code, own.message) for own in warnings]
    suggested = _suggested_settings(findings)
    metadata = schema.metadata
    noun = "sample" if options.transpose else "row"
    size = f"{counted(rows, noun)} and {counted(len(lines), 'column')}"
    verdict = f"There {'is' if len(findings) == 1 else 'are'} {counted(len(findings), 'doubt')} about the table"
    if stopping := sum(finding.stops for finding in findings):
        verdict += f", of which {stopping} would stop a fit"
    opening = [
        f"Read {size} from {metadata.name}, with {counted(len(schema.variables), 'variable')} to analyse.",
        f"{verdict}." if findings else "Nothing about the table is in doubt.",
        *filter_lines(metadata, filtered_out, noun),
        f"Read as: {'; '.join(metadata.notes) or 'a plain table with a header'}.",
    ]
    advice: list[Block] = [] if findings else ["None are needed."]
    if unsolved := [finding.code for finding in findings if not finding.remedy]:
        advice.append(f"No flag is suggested for [{unsolved[0]}], whose message gives the choices.")
    if suggested:
        advice += ["Add these to any fit, unless a finding is mistaken:", Flags(as_flags(suggested))]
    one_hot = as_flags(selecting("one_hot", _category_columns(findings, lines, rows)))
    categories: list[Block] = [
        "These columns have few values. For pca, lda or select-k to analyse them, add:",
        Flags(one_hot),
    ]
    doubts: list[Block] = [f"[{own.code}{', stops a fit' if own.stops else ''}] {own.message}" for own in findings]
    sections = [
        Section("Columns", [_report_table(lines, max_distinct)]),
        Section("Findings", doubts),
        Section("Categories", categories if one_hot else []),
        Section("Suggested flags", advice),
    ]
    summary: Statistics = {
        "n": rows,
        "p": len(schema.variables),
        "n_columns": len(lines),
        "n_findings": len(findings),
        "suggested_flags": as_flags(suggested),
        "suggested_one_hot": one_hot,
    }
    tables = {"columns": partial(_columns_table, lines), "findings": partial(_findings_table, findings)}
    report = Document("Inspection", opening, sections)
    return Result(summary, tables, report, model_text=partial(settings_text, options, findings, suggested))


def _category_columns(findings: Sequence[Finding], lines: Sequence[ColumnDescription], rows: int) -> list[str]:
    """Return the columns that were left out as text, have a few values that recur, and need no other remedy."""
    with_remedy = {name for finding in findings if finding.remedy for name in finding.columns}
    return [
        line.column
        for line in lines
        if line.reason in CATEGORY_REASONS
        and line.role != "time"
        and line.column not in with_remedy
        and 2 <= (line.distinct or 0) <= min(_MAX_SUGGESTED_CATEGORIES, (rows - (line.missing or 0)) / 2)
    ]


def _suggested_settings(findings: Sequence[Finding]) -> list[Setting]:
    """Return the remedies without repeats. Of two counts of lines to skip, only the larger stays."""
    # A column that one finding leaves out needs no other remedy.
    excluding = [own for own in findings if any(setting.option == "exclude" for setting in own.remedy)]
    excluded = {name for finding in excluding for name in finding.columns}
    needed = (own for own in findings if own in excluding or not own.columns or not excluded.issuperset(own.columns))
    settings = list(dict.fromkeys(setting for finding in needed for setting in finding.remedy))
    for option in ("skip_footer", "skip_after_header"):
        smaller = sorted((own for own in settings if own.option == option), key=lambda own: int(own.value or 0))[:-1]
        settings = [setting for setting in settings if setting not in smaller]
    return settings


def describe_columns(
    schema: Schema, rows: int, numeric: Sequence[str], numbers: NumberCounts, texts: Mapping[str, TextCounts]
) -> Iterator[ColumnDescription]:
    """Yield the role and the counts of each column of the source. `numeric` names the columns of `numbers`."""
    distinct = np.count_nonzero(~np.isnan(numbers.distinct), axis=1).tolist()
    by_name = dict(zip(numeric, zip(numbers.missing.tolist(), distinct, numbers.low.tolist(), numbers.high.tolist())))
    variables = set(schema.variables)
    for position, column in enumerate(schema.metadata.columns, 1):
        name = column.name
        reason = "numbers" if name in variables else schema.excluded.get(name, "a list, whose elements follow")
        if name in schema.categorical_variables:
            reason = "categories"
        elif name in variables and column.value_labels:
            reason = f"codes for {listing((label for _, label in column.value_labels), 3)}"
        role = "variable" if name in variables else _role_of(column, reason)
        if column.kind == "empty":
            yield ColumnDescription(position, name, "empty", "empty", rows, 0)
        elif column.kind == "number":
            yield ColumnDescription(position, name, role, reason, *by_name[name])
        elif counts := texts.get(name):
            yield ColumnDescription(position, name, role, reason, counts.missing, len(counts.distinct))
        else:
            yield ColumnDescription(position, name, role, reason)


def _role_of(column: source.Column, reason: str) -> str:
    """Return the role of a column that is not a variable. Numbers that are only left out count as a code."""
    if reason in _ROLE_BY_REASON:
        return _ROLE_BY_REASON[reason]
    if column.kind == "date" or (column.first_text and re.fullmatch(_DATE, column.first_text.value)):
        return "time"
    return "code" if column.kind == "number" else "text"


def _columns_table(lines: Sequence[ColumnDescription]) -> Table:
    """Return the `columns` table."""
    return Table(list(ColumnDescription._fields), [list(column) for column in zip(*lines)])


def _findings_table(findings: Sequence[Finding]) -> Table:
    """Return the `findings` table."""
    return Table.of(
        code=[finding.code for finding in findings],
        columns=[",".join(finding.columns) for finding in findings],
        message=[finding.message for finding in findings],
        remedy=[as_flags(finding.remedy) for finding in findings],
    )


def _role_in_words(line: ColumnDescription) -> str:
    """Return a column's role for the report, with its reason. A column that a flag left out shows only the reason."""
    if line.role == "code" and line.reason not in _ROLE_BY_REASON:
        return line.reason
    return line.role if line.reason in ("numbers", "text", "the target", line.role) else f"{line.role} ({line.reason})"


def _report_table(lines: Sequence[ColumnDescription], limit: int) -> ReportTable:
    """Return the report's table of columns. If there are very many, neighbours with the same role share a line."""
    groups = [[line] for line in lines]
    if len(lines) > _MAX_SINGLE_LINES:
        groups = [list(group) for _, group in groupby(lines, key=lambda line: (line.role, line.reason))]
    rows: list[list[Cell]] = []
    for group in groups[:_MAX_SINGLE_LINES]:
        first, last = group[0], group[-1]
        name = f"{first.position} {first.column}"
        if first is not last:
            name = f"{first.position}:{last.position} {first.column}..."
        most = max(line.distinct or 0 for line in group)
        ends = [end for line in group for end in (line.min, line.max) if end is not None and not np.isnan(end)]
        missing = sum(line.missing or 0 for line in group)
        distinct = f"{most:,}{'+' if most == limit else ''}"
        low, high = (f"{min(ends):.6g}", f"{max(ends):.6g}") if ends else ("", "")
        rows.append([name, missing, distinct, low, high, _role_in_words(first)])
    notes = [f"--table columns lists all {len(lines):,} columns."] if len(rows) < len(lines) else []
    headings = [*map(Column, ("Column", "Missing", "Distinct", "Min", "Max")), Column("Role", "prose")]
    return ReportTable(headings, rows, notes=notes)
