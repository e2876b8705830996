"""dimred summarize"""

from dataclasses import replace
from functools import partial

from dimred_cli.commands.inputs import Run, summarize_for_saving
from dimred_cli.commands.scoring import screening_tables
from dimred_cli.core.result import Result
from dimred_cli.model.summary_file import summary_to_text
from dimred_cli.report.data import report_summary
from dimred_cli.summary.dataset import row_warnings
from dimred_cli.summary.saved import merge_summaries


def run(run: Run) -> Result:
    """Summarise the rows, or merge saved summaries, into one summary that can be saved."""
    options = run.options
    summary = summarize_for_saving(run) if run.source else merge_summaries(run.summaries, run.metadata.name, options)
    run.warnings.add(row_warnings(summary, options))
    # The report describes the file's layout too, which a saved summary does not keep.
    described = replace(summary, schema=replace(summary.schema, metadata=run.metadata))
    return replace(
        report_summary(described, options),
        tables=screening_tables(run, summary.schema, summary.statistics.columns),
        model=summary,
        model_text=partial(summary_to_text, summary),
    )
