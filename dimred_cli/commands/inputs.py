"""What a command is given, and the steps from its input to the data that it fits."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from dimred_cli.checks.evidence import Evidence
from dimred_cli.checks.run import run_checks
from dimred_cli.commands.catalogue import COMMANDS
from dimred_cli.core.errors import UsageError
from dimred_cli.core.formats import SUMMARY_EXTENSION, SUMMARY_START, split_extension
from dimred_cli.core.options import Options
from dimred_cli.core.outputs import SCREENING, RequestedOutputs
from dimred_cli.core.result import RowSink
from dimred_cli.core.warnings import WarningLog
from dimred_cli.methods.rules import NoiseLine
from dimred_cli.model.model import Model
from dimred_cli.readers.opening import open_source
from dimred_cli.readers.source import Metadata, Source
from dimred_cli.report.data import DataDescription, describe_matrix, describe_rows
from dimred_cli.runtime.executor import Executor
from dimred_cli.runtime.location import Location
from dimred_cli.summary.confounding import confounding_warnings
from dimred_cli.summary.dataset import Dataset, preprocess, row_warnings
from dimred_cli.summary.matrix import Matrix
from dimred_cli.summary.memory import NO_TRUNCATION, Truncation
from dimred_cli.summary.published import read_matrix
from dimred_cli.summary.reading import Reader
from dimred_cli.summary.roles import resolve_schema
from dimred_cli.summary.saved import for_saving, merge_summaries
from dimred_cli.summary.summary import Summary
from dimred_cli.summary.vectors import expand_vectors


@dataclass(frozen=True, kw_only=True)
class Run:
    """One run of a command, with its options checked and its input open."""

    options: Options
    requested: RequestedOutputs
    # The tables that the options or the model rule out, each with the reason.
    unavailable: Mapping[str, str]
    # The input is either a source of rows or saved summaries. The metadata is that of either.
    source: Source | None
    summaries: Sequence[Summary]
    metadata: Metadata
    file_names: Sequence[str]
    # Whether the rows came from a NumPy array in the Python API.
    is_array: bool
    # The model that `apply` uses.
    model: Model | None
    # The row tables to write during the run, each by its name.
    sinks: Sequence[tuple[str, RowSink[Any]]]
    executor: Executor
    warnings: WarningLog

    @property
    def noise_line(self) -> NoiseLine:
        """Return when to compute the eigenvalues of random data: always for a scree plot, or else only if cheap."""
        return "always" if "scree" in self.requested.all_figures else "if cheap"

    @property
    def measures_associations(self) -> bool:
        """Return whether the scoring pass should compute the R² of the scores with columns such as the target."""
        options = self.options
        if "associations" in self.unavailable or "associations" not in COMMANDS[options.command].catalogue.named:
            return False
        # A discriminant is related to its target by design, so the report of lda leaves associations out.
        names_columns = options.labels or options.target or options.categorical or options.keep
        is_reported = self.requested.report and options.command in ("pca", "fa") and names_columns
        return bool(is_reported or "associations" in self.requested.all_tables | self.requested.figures)

    @property
    def reads_rows_again(self) -> bool:
        """Return whether some output takes a pass over the rows after the fit, so that a pipe must be kept."""
        requested = self.requested
        catalogue = COMMANDS[self.options.command].catalogue
        takes_pass = {"confusion", *catalogue.named}.difference(
            SCREENING, ["variable-contributions", "anti-image", "constants"]
        )
        for_tables = (
            requested.lazy_tables or requested.all_tables & set(catalogue.rows) or requested.tables & takes_pass
        )
        for_counts = requested.samples_rows or requested.accuracy or requested.fail_on_outliers
        checks_confounding = self.options.covariates and self.options.target
        return bool(for_tables or for_counts or self.measures_associations or checks_confounding)


class FitInput(NamedTuple):
    """What a command fits. A published matrix has no `data` behind it."""

    matrix: Matrix
    data: Dataset | None
    description: DataDescription


def read_input(
    run: Run, truncation: Truncation = NO_TRUNCATION, needs_rows: Callable[[Summary], bool] | None = None
) -> FitInput:
    """Return the preprocessed input of a fit, from rows, from saved summaries or from --matrix.

    Given the summary of the rows so far, `needs_rows` says whether the command may want a pass that depends on them.
    """
    options = run.options
    if run.source and options.matrix:
        published = read_matrix(run.source, options)
        return FitInput(published.matrix, None, describe_matrix(published, run.metadata, options.n or 0))

    if run.source:
        reader = Reader(
            run.source,
            options,
            run.executor,
            describes=run.requested.describes_variables,
            is_array=run.is_array,
            truncation=truncation,
            needs_rows=lambda so_far: run.reads_rows_again or bool(needs_rows and needs_rows(so_far)),
        )
        summary = _read_and_check(run, reader)
    else:
        summary = merge_summaries(run.summaries, run.metadata.name, options)
    data = preprocess(summary, options)

    run.warnings.add([*summary.warnings, *row_warnings(summary, options)])
    if run.source:
        run.warnings.add(confounding_warnings(run.source, summary.schema, options, run.executor))
    description = describe_rows(summary, options, data.size, data.preprocessor)
    remarks = _remarks_on_summaries(run.summaries, summary, options)
    return FitInput(data.matrix, data, description._replace(lines=(*description.lines, *remarks)))


def summarize_for_saving(run: Run) -> Summary:
    """Return the summary of the run's rows, in the form that serves any later fit."""
    assert run.source
    summary = _read_and_check(run, Reader(run.source, run.options, run.executor, describes=True, is_array=run.is_array))
    run.warnings.add(summary.warnings)
    return for_saving(summary, run.options, run.file_names)


def _read_and_check(run: Run, reader: Reader) -> Summary:
    """Return the summary of the rows, having run the checks. Raise DataError with each finding that stops a fit."""
    options = run.options
    # A fault of the header comes first, since the rows would only show its effects.
    run.warnings.check_findings()
    reader.source.expect_replay()
    summary = reader.summarize(resolve_schema(reader.source, options, is_array=run.is_array))
    assert summary.inspection
    findings, _ = run_checks(Evidence.of(summary.schema, options, summary.inspection, summary.columns, run.is_array))
    run.warnings.add(findings)
    run.warnings.check_findings()
    return summary


def load_summaries(
    data: Sequence[str] | pa.Table, given: Iterable[Summary], options: Options
) -> tuple[Sequence[str] | pa.Table, list[Summary]]:
    """Return the data without the paths of summaries, and the `given` and loaded summaries. `apply` refuses any."""
    summaries = list(given)
    paths = [path for path in data if _is_summary(Location(path))] if isinstance(data, Sequence) else []
    if (paths or summaries) and options.command == "apply":
        raise UsageError("A model scores rows, and a summary holds none. Give the data file instead.")
    if not paths:
        return data, summaries
    from dimred_cli.model.summary_file import load_summary

    return [path for path in data if path not in paths], summaries + [load_summary(Location(path)) for path in paths]


def open_rows(
    data: Sequence[str] | pa.Table,
    options: Options,
    executor: Executor,
    warnings: WarningLog,
    model: Model | None,
    summaries: Sequence[Summary],
) -> Source:
    """Return the data as one source, or raise if it does not suit --scheduler, the model or the summaries."""
    source = open_source(data, options, executor, matrix=options.matrix, exclude=options.exclude)
    metadata = source.metadata
    if executor.remote and not metadata.file_versions:
        raise UsageError(
            f"--scheduler needs files that its workers can read in parts, and {metadata.name} is not one: "
            "pipes, compressed or re-encoded text, workbooks and --transpose have a single reader. Use "
            "Parquet or plain CSV."
        )
    executor.require_files({version.path: version.size for version in metadata.file_versions or ()})

    stored = {f"{part.name} was made from": part.schema for part in summaries}
    source = expand_vectors(source, options, {"the model was fitted to": model.schema} if model else stored)
    if model and (percentages := model.schema.parsing.percentages) is not None:
        from dimred_cli.readers.combine import require_percentages

        require_percentages(source, model.schema.columns, percentages, "the data that the model was fitted to")
    # A header that names a model's variables is a header, whatever it looks like.
    needless = {"header-looks-like-data": model, "looks-like-matrix": model or options.matrix}
    warnings.add(warning for warning in source.metadata.warnings if not needless.get(warning.code))
    return source


def _is_summary(place: Location) -> bool:
    """Return whether a file is a saved summary, by its extension or its first bytes."""
    return split_extension(place.path)[0] == SUMMARY_EXTENSION or place.first_bytes().startswith(SUMMARY_START)


def _remarks_on_summaries(parts: Sequence[Summary], merged: Summary, options: Options) -> Iterator[str]:
    """Yield the lines that a report adds when its input was saved summaries."""
    if parts:
        yield "A summary holds no rows, so scores, accuracy and cross-validation need the data files."
    is_narrowed = any(len(part.variables) > len(merged.variables) for part in parts)
    if is_narrowed and options.missing == "pairwise" and merged.columns.incomplete:
        yield "Rows are counted as incomplete or empty by all the summarised variables, not by these alone."
