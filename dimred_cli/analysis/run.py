"""Options and data in, a result out: what the commands and the Python API both call."""

from collections.abc import Sequence
from contextlib import closing
from copy import copy
from importlib import import_module

import pyarrow as pa

from dimred_cli.analysis.job import Job
from dimred_cli.analysis.models import Model
from dimred_cli.analysis.plan import Plan, make_plan
from dimred_cli.core.catalogue import Wanted
from dimred_cli.core.errors import UsageError, require_extra
from dimred_cli.core.notices import Warnings
from dimred_cli.core.options import InputOptions
from dimred_cli.core.report import Section
from dimred_cli.core.result import Result, RowSink
from dimred_cli.engine.ordered import Engine
from dimred_cli.sources.base import Source
from dimred_cli.sources.opening import open_input


def analyse(
    command: str,
    options: InputOptions,
    data: Sequence[str] | pa.Table,
    wanted: Wanted,
    warnings: Warnings,
    sinks: Sequence[tuple[str, RowSink]] = (),
    local: Engine | None = None,
    model: Model | None = None,
) -> Result:
    """`local` does whatever no cluster does. `model` is the one that `apply` uses."""
    plan = make_plan(command, options, wanted, model.row_tables if model else ())
    if model:
        options = copy(options)
        options.na = (*model.na, *options.na)  # type: ignore[misc]
    with closing(_engine(options, local or Engine(options.threads))) as engine:
        source = open_input(
            data, options, engine, matrix=getattr(options, "matrix", False), exclude=getattr(options, "exclude", ())
        )
        _check_reach(source, engine)
        sinks = [(name, sink) for name, sink in sinks if name not in plan.no_table]
        job = Job(options, plan, source, engine, wanted, sinks, warnings)
        for notice in source.notices:
            # A header that names a model's variables is a header, whatever it looks like.
            if not (model and notice.code == "header-looks-like-data"):
                job.warn(notice.code, notice.message)
        # Each analysis is imported only when it runs, which keeps a small job quick.
        run = import_module(f"{__package__}.{command.replace('-', '_')}").run
        result: Result = run(job, model) if model else run(job)
    job.check_strict()
    result.unavailable = plan.no_table
    result.report += [] if model else _skipped(plan, wanted)
    return result


def _engine(options: InputOptions, local: Engine) -> Engine:
    if not options.scheduler:
        return local
    require_extra("cluster", "distributed", "--scheduler")
    from dimred_cli.engine.cluster import Cluster

    return Cluster(local.threads, local.progress, address=options.scheduler)


def _check_reach(source: Source, engine: Engine) -> None:
    if engine.remote and not source.stamps:
        raise UsageError(
            f"--scheduler needs files that its workers can read in parts, and {source.name} is not one: "
            "pipes, compressed or re-encoded text, workbooks and --transpose have a single reader. Use "
            "Parquet or plain CSV."
        )
    engine.require_files({stamp.path: stamp.size for stamp in source.stamps or ()})


def _skipped(plan: Plan, wanted: Wanted) -> list[Section]:
    """What --out would have written, had it been available."""
    skipped = {name: plan.no_table.get(name) for name in sorted(wanted.optional_tables)}
    skipped["model"] = plan.no_model
    lines = [f"{name}: {reason}." for name, reason in skipped.items() if reason]
    return [Section("Not written", lines)] if lines and wanted.explains_gaps else []
