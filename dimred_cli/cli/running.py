"""One command, from checked flags to written files."""

import os
import shlex
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from dimred_cli.cli.commands import Command
from dimred_cli.cli.messages import say
from dimred_cli.cli.ordering import check_places, orders_for, wanted_by
from dimred_cli.cli.output_options import OutputOptions
from dimred_cli.core.catalogue import CATALOGUES
from dimred_cli.core.errors import OutliersFound, UsageError
from dimred_cli.core.flags import declared, flag_name
from dimred_cli.core.notices import Warnings
from dimred_cli.core.options import InputOptions
from dimred_cli.core.words import counted
from dimred_cli.system.forking import CAN_FORK
from dimred_cli.system.location import Location
from dimred_cli.system.resources import usable_cores

# They change nothing in the result.
_NOT_IN_METHODS = ("threads", "scheduler")


def run_command(command: Command, files: list[str], given: dict[str, Any]) -> None:
    own = {name: given.pop(name) for name, _, _ in declared(command.options) if name in given}
    options, flags, catalogue = command.options(**own), OutputOptions(**given), CATALOGUES[command.name]
    if command.name == "apply" and not files:
        raise UsageError("apply needs a MODEL: the file that --save wrote. Add -h for examples.")
    model_path, data = (files[0], files[1:]) if command.name == "apply" else (None, files)
    default_table = "scores" if command.name == "apply" else None
    orders = orders_for(command.name, catalogue, flags, bool(getattr(options, "rule", None)), default_table)
    check_places(orders, [Location(path) for path in (*files, *["-"] * (not data), *_other_inputs(options))])

    # Arrow sizes its own pool from this when it is loaded, and knows nothing of --threads or a container's limit.
    os.environ["OMP_NUM_THREADS"] = str(min(options.threads or usable_cores(), usable_cores()))
    # Only now is a numerical library loaded, so a slip in the flags is reported at once.
    from dimred_cli.analysis.model_file import load_model, to_json
    from dimred_cli.analysis.run import analyse
    from dimred_cli.engine.ordered import Engine, no_progress
    from dimred_cli.output.delivery import Delivery
    from dimred_cli.output.documents import Context
    from dimred_cli.output.progress import progress_bar
    from dimred_cli.output.staging import PipeClosed, Staging

    model = load_model(model_path) if model_path else None
    warnings, result = Warnings(options.allow, options.strict), None
    progress = progress_bar if sys.stderr.isatty() and not flags.quiet else no_progress
    engine = Engine(options.threads, progress, may_fork=CAN_FORK)
    only_output = len(orders) == 1 and not flags.fail_on_outliers
    with suppress(PipeClosed), Staging(options.strict, only_output) as staging:
        context = Context(catalogue, warnings, flags.digits, _command_line(command, files, own), to_json)
        delivery = Delivery(orders, staging, context)
        wanted = wanted_by(orders, catalogue, flags)
        result = analyse(command.name, options, data, wanted, warnings, delivery.sinks, engine, model)
        delivery.deliver(result)
    for notice in warnings:
        say(str(notice))
    if result and result.first_outlier and flags.fail_on_outliers:
        count = counted(result.summary["n_outliers"], "outlier")
        lists = [order.place for order in orders if (order.kind, order.name) == ("table", "outliers")]
        where = f"{lists[0]} marks each" if lists and not lists[0].is_standard else "The outliers table marks each"
        raise OutliersFound(f"{count}, the first at {result.first_outlier}. {where}.")


def _other_inputs(options: InputOptions) -> list[str]:
    selections = [selection for name in ("columns", "exclude", "keep") for selection in getattr(options, name, ())]
    lists = [
        item.strip()[1:] for selection in selections for item in selection.split(",") if item.strip().startswith("@")
    ]
    return [*lists, *([str(options.labels)] if options.labels else [])]


def _command_line(command: Command, files: list[str], given: Mapping[str, Any]) -> str:
    words = ["dimred", command.name, *files]
    for name, value in given.items():
        if isinstance(value, bool):
            words.append(flag_name(name if value else f"no_{name}"))
        elif name not in _NOT_IN_METHODS:
            words += [
                word for item in (value if isinstance(value, list) else [value]) for word in (flag_name(name), item)
            ]
    return shlex.join(words)
