"""Running a command, as the command line and the Python API both do: checking its options, and opening its input."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from typing import Any

import pyarrow as pa

from dimred_cli.commands.catalogue import COMMANDS
from dimred_cli.commands.inputs import Run, load_summaries, open_rows, summarize_for_saving
from dimred_cli.core.compatibility import (
    NO_MODEL_OF_MATRIX,
    check_options,
    check_outputs,
    tables_of_unused_options,
    unavailable_tables,
)
from dimred_cli.core.document import Medium, Section
from dimred_cli.core.errors import DataError, NoRows, StrictWarning, TooManyDimensions, UsageError
from dimred_cli.core.options import Options
from dimred_cli.core.outputs import RequestedOutputs
from dimred_cli.core.result import Result, RowSink
from dimred_cli.core.text import quoted
from dimred_cli.core.warnings import WarningLog
from dimred_cli.methods.rules import with_remedies
from dimred_cli.model.model import Model
from dimred_cli.readers.side_tables import variable_labels
from dimred_cli.readers.source import Metadata
from dimred_cli.report.labels import with_variable_labels, without_question_stems
from dimred_cli.runtime.executor import Progress, no_progress, open_executor
from dimred_cli.runtime.files import verifying_inputs
from dimred_cli.runtime.location import Location
from dimred_cli.summary.agreement import check_alike, inherit_options
from dimred_cli.summary.saved import merged_metadata, options_for_rows_beside
from dimred_cli.summary.summary import Summary


def run_command(
    options: Options,
    data: Sequence[str] | pa.Table,
    requested: RequestedOutputs,
    warnings: WarningLog,
    *,
    summaries: Sequence[Summary] = (),
    model: Model | None = None,
    sinks: Sequence[tuple[str, RowSink[Any]]] = (),
    is_array: bool = False,
    progress: Progress = no_progress,
    may_fork: bool = False,
) -> Result:
    """Return the result of `options.command`, having written each named row table to its sink.

    `data` is a table, or the paths of data files and summaries. With neither paths nor `summaries`, standard input is
    read. `is_array` says that the table was a NumPy array. `may_fork` allows child processes as well as threads.
    """
    with verifying_inputs() as remote_inputs:
        data, summaries = load_summaries(data, summaries, options)
        if summaries:
            options = inherit_options(options, summaries)
            requested = requested._replace(accuracy=False, lazy_tables=False)
        elif model:
            parsing = replace(model.schema.parsing, variables=model.schema.columns)
            options = replace(options, na=(*parsing.na, *options.na), stored_parsing=parsing)
        check_options(options)
        unavailable = unavailable_tables(options) | (model.unavailable_tables() if model else {})
        check_outputs(options, requested, unavailable)

        with open_executor(options.threads, options.scheduler, progress, may_fork) as executor, with_remedies():
            source = open_rows(data, options, executor, warnings, model, summaries) if data or not summaries else None
            run = Run(
                options=options,
                requested=requested,
                unavailable=unavailable,
                source=source,
                summaries=summaries,
                metadata=source.metadata if source else Metadata("", ()),
                file_names=[Location(path).name for path in data] if isinstance(data, Sequence) else [],
                is_array=is_array,
                model=model,
                sinks=[(name, sink) for name, sink in sinks if name not in unavailable],
                executor=executor,
                warnings=warnings,
            )
            if summaries:
                run = _with_only_summaries(run)
            codebook = Location(options.codebook) if options.codebook else None
            labels = variable_labels(run.metadata.columns, run.metadata.name, codebook, options.encoding)
            with _explaining_errors(run):
                result: Result = import_module(f"{__package__}.{options.command.replace('-', '_')}").run(run)

    warnings.check_strict()
    unavailable |= result.unavailable
    offered = COMMANDS[options.command].catalogue.tables
    result = replace(
        result,
        report=result.report.with_sections(*_skipped_outputs(options, requested, unavailable)),
        unavailable={name: why for name, why in unavailable.items() if name in offered},
        input_headers=source.metadata.headers if source else frozenset(),
        remote_inputs=remote_inputs,
    )
    names = [column.name for column in run.metadata.columns]
    return without_question_stems(with_variable_labels(result, labels), warnings, names)


def _with_only_summaries(run: Run) -> Run:
    """Return the run with any rows that were given beside the summaries turned into one more summary."""
    summaries = list(run.summaries)
    name = summaries[0].name if len(summaries) == 1 else f"{len(summaries):,} summaries"
    if run.source:
        options = options_for_rows_beside(summaries, run.source.metadata, run.options)
        summaries.append(summarize_for_saving(replace(run, options=options)))
        check_alike(summaries)
        name += f" and {run.source.metadata.name}"
    return replace(run, source=None, summaries=summaries, metadata=merged_metadata(summaries, name))


def _skipped_outputs(options: Options, requested: RequestedOutputs, unavailable: Mapping[str, str]) -> list[Section]:
    """Return the section of the report that lists what --out would have written, had it been available."""
    if not requested.lists_skipped or options.command == "apply":
        return []
    names = sorted(requested.optional_tables - tables_of_unused_options(options))
    lines = [f"{name}: {unavailable[name]}." for name in names if name in unavailable]
    if options.matrix:
        lines.append(f"model: {NO_MODEL_OF_MATRIX}.")
    return [Section("Not written", lines, Medium.TERMINAL)]


@contextmanager
def _explaining_errors(run: Run) -> Iterator[None]:
    """Add to a fit's error the findings about its table, which may be the cause, and the advice to run `inspect`."""
    try:
        yield
    except UsageError as error:
        # A name may match no column only because the header was misjudged.
        error.args = (*error.args, *(finding.message for finding in run.warnings.findings if not finding.columns))
        raise
    except DataError as error:
        if not run.source or run.options.command in ("apply", "inspect") or run.options.matrix:
            raise
        if isinstance(error, NoRows | StrictWarning):
            raise
        lines = [finding.message for finding in run.warnings.findings if finding.message not in error.args]
        if isinstance(error, TooManyDimensions) and (vectors := run.metadata.unexpanded_lists):
            lines.append(
                f"The list column {quoted(vectors[0])} was left out; --columns {quoted(vectors[0])} analyses it."
            )
        error.args = (*error.args, *lines, "dimred inspect shows each column's role, and every doubt about the table.")
        raise
