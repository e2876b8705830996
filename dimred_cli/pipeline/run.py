"""A command and a task in, a result out: what the command line and the Python API both call."""

from collections.abc import Callable, Collection, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from dimred_cli.core.document import Section
from dimred_cli.core.options import InputOptions
from dimred_cli.core.outputs import Catalogue, RequestedOutputs
from dimred_cli.core.result import Result, Tables
from dimred_cli.core.table import Table
from dimred_cli.core.warnings import WarningLog
from dimred_cli.methods.rules import with_remedies
from dimred_cli.model.model import Model
from dimred_cli.pipeline.budget import require_square
from dimred_cli.pipeline.command import Command, Options, Task
from dimred_cli.pipeline.commands.shared import WordingOptions
from dimred_cli.pipeline.engines import open_executor
from dimred_cli.pipeline.inputs import open_source, pointing_to_left_out, with_what_is_stored
from dimred_cli.pipeline.job import Job, RowTables
from dimred_cli.pipeline.plan import Plan, make_plan
from dimred_cli.readers.side_tables import variable_labels as read_variable_labels
from dimred_cli.report.labels import with_wording
from dimred_cli.runtime.executor import Executor
from dimred_cli.runtime.location import Location
from dimred_cli.runtime.watching import Watched, watching
from dimred_cli.summary.saved.part import Saved


@dataclass(frozen=True)
class Analysis:
    result: Result
    model: Model | None
    rows: RowTables | None
    # Why a table of the catalogue is absent.
    unavailable: Mapping[str, str]
    saved: Saved | None
    # The names of the columns in each input file.
    headers: frozenset[frozenset[str]]
    # The remote objects that were read, which a later pass must find unchanged.
    opened: Collection[Watched] = ()


def analyse(command: Command[Options], task: Task[Options], warnings: WarningLog, local: Executor) -> Analysis:
    """`local` does whatever no cluster does."""
    with watching() as opened:
        return replace(_analysed(command, task, warnings, local), opened=opened)


def _analysed(command: Command[Options], task: Task[Options], warnings: WarningLog, local: Executor) -> Analysis:
    task = with_what_is_stored(task, command.needs(task.options, task.model))
    options = task.options
    needs = replace(command.needs(options, task.model), from_summaries=bool(task.saved))
    plan = make_plan(options, needs, command.catalogue, task.requested)
    task = replace(task, sinks=[(name, sink) for name, sink in task.sinks if name not in plan.no_table])

    with closing(open_executor(options.scheduler, local)) as executor, with_remedies():
        source = open_source(task, plan, executor, warnings)
        variable_labels = read_variable_labels(
            source.metadata.columns, source.metadata.name, _codebook(options), options.encoding
        )
        with pointing_to_left_out(source.metadata):
            outcome = command.run(Job(task, plan, source, executor, warnings))
    warnings.check_strict()

    if outcome.rows:
        plan = replace(plan, no_table={**plan.no_table, **outcome.rows.unavailable})
    report = list(outcome.result.report)
    if plan.needs.summarises:
        report += _not_written(plan, task.requested)
    result = replace(
        outcome.result,
        tables={**_within_budget(outcome.result, command.catalogue), **outcome.screening},
        report=report,
        model_text=partial(_model_text, outcome.model) if outcome.model else outcome.result.model_text,
    )
    result = with_wording(result, variable_labels)
    return Analysis(result, outcome.model, outcome.rows, plan.no_table, outcome.saved, source.metadata.headers)


def _codebook(options: InputOptions) -> Location | None:
    if isinstance(options, WordingOptions) and options.codebook:
        return Location(str(options.codebook))
    return None


def open_model(place: Location) -> Model:
    from dimred_cli.model.file import load_model

    return load_model(place)


def _model_text(model: Model) -> str:
    from dimred_cli.model.file import to_json

    return to_json(model)


def _not_written(plan: Plan, requested: RequestedOutputs) -> list[Section]:
    """What --out would have written, had it been available."""
    reasons = {name: plan.no_table.get(name) for name in sorted(requested.optional_tables - plan.needs.unasked.keys())}
    reasons["model"] = plan.no_model
    lines = [f"{name}: {reason}." for name, reason in reasons.items() if reason]
    return [Section("Not written", lines)] if lines and requested.explains_gaps else []


def _within_budget(result: Result, catalogue: Catalogue) -> Tables:
    """A fit to wide data forms no square matrix, so there may be no room for a table that is one."""
    variables = result.summary["p"]
    assert isinstance(variables, int)
    guarded = {name: partial(_square_table, result.tables[name], variables) for name in catalogue.square}
    return {**result.tables, **guarded}


def _square_table(make: Callable[[], Table], variables: int) -> Table:
    require_square(variables, "A table of every pair", "Choose fewer with --columns.")
    return make()
