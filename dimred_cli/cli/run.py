"""One command, from checked flags to written files."""

import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from dimred_cli.cli.outputs import OutputOptions, leftovers, orders_for, requested_by
from dimred_cli.core.errors import CheckFailed, UsageError
from dimred_cli.core.flags import declared, flag_name
from dimred_cli.core.formats import SUMMARY_FILE
from dimred_cli.core.options import InputOptions
from dimred_cli.core.text import printable
from dimred_cli.core.warnings import WarningLog
from dimred_cli.pipeline.command import Command, Task
from dimred_cli.runtime.executor import CAN_FORK
from dimred_cli.runtime.files import remembering
from dimred_cli.runtime.location import STANDARD, Location, expanded
from dimred_cli.runtime.process import limit_arrow
from dimred_cli.writers.paths import FORGOTTEN_PATH, OutputFile, check_places, check_saved_files

# PART: Warnings and errors, on standard error.


def say(*lines: str) -> None:
    # With standard error closed there is nobody to tell.
    with suppress(OSError):
        print("\n".join(map(printable, lines)), file=sys.stderr, flush=True)


# PART: One command, from checked flags to written files.


if TYPE_CHECKING:
    from dimred_cli.core.result import Result
    from dimred_cli.pipeline.run import Analysis
    from dimred_cli.writers.delivery import Delivery

# What the shell gave for each flag: its text, a switch's state, or the texts of one that repeats.
Given = Mapping[str, str | bool | list[str]]

# They change nothing in the result.
_NOT_IN_METHODS = ("threads", "scheduler")


@dataclass(frozen=True)
class _Invocation:
    command: Command[InputOptions]
    options: InputOptions
    flags: OutputOptions
    model: Location | None
    data: Sequence[str]
    orders: Sequence[OutputFile]
    leftovers: Sequence[Location]
    # For the page and the Word file.
    command_line: str


def run_command(command: Command[InputOptions], files: list[str], given: Given) -> None:
    with remembering():
        invocation = _checked(command, files, given)
        warnings = WarningLog(invocation.options.allow, invocation.options.strict)
        result = _deliver(invocation, warnings)
    for warning in warnings:
        say(str(warning))
    if result and (complaints := list(_complaints(result, invocation))):
        raise CheckFailed(" ".join(complaints))


def _complaints(result: "Result", invocation: _Invocation) -> Iterator[str]:
    if result.outliers and invocation.flags.fail_on_outliers:
        yield f"{result.outliers}. {_list_of_outliers(invocation.orders)} marks each."
    if result.drift and invocation.flags.fail_on_drift:
        yield f"{result.drift}. Check the data, or refit the model if the change is real."


def _checked(command: Command[InputOptions], files: list[str], given: Given) -> _Invocation:
    """This loads no numerical library, so a slip in the flags is reported at once."""
    own_fields = [option.field for option in declared(command.options)]
    own = {name: given[name] for name in own_fields if name in given}
    options = command.options.from_values(own)
    flags = OutputOptions.from_values({name: value for name, value in given.items() if name not in own})
    model = None
    data = files
    if command.takes_model:
        if not files:
            raise UsageError(f"{command.name} needs a MODEL: the file that --save wrote. Add -h for examples.")
        model = Location(files[0])
        data = files[1:]
    answers = command.needs(options, None).one_answer
    orders = orders_for(command.name, command.catalogue, flags, answers, command.default_table)
    if options.keep or options.keep_all:
        orders = [replace(order, keeps=True) for order in orders]
    data = expanded(data)
    inputs = [*data, *_other_inputs(options)]
    if model:
        inputs.append(model.path)
    if not data:
        inputs.append(STANDARD)
    read = [Location(path) for path in inputs]
    check_places(orders, read, options.earlier_model)
    check_saved_files(orders, "summary" if command.catalogue.saved_as == SUMMARY_FILE else "model")
    stale = leftovers(flags, orders, read)
    return _Invocation(command, options, flags, model, data, orders, stale, _command_line(command.name, files, own))


def _deliver(invocation: _Invocation, warnings: WarningLog) -> "Result | None":
    """The result, unless the reader of the only output left before the end."""
    options = invocation.options
    flags = invocation.flags
    catalogue = invocation.command.catalogue
    limit_arrow(options.threads)

    from dimred_cli.pipeline.run import analyse, open_model
    from dimred_cli.runtime.executor import Executor, no_progress
    from dimred_cli.writers.delivery import Delivery
    from dimred_cli.writers.documents import Context
    from dimred_cli.writers.files import PipeClosed, Staging
    from dimred_cli.writers.terminal import progress_bar

    model = open_model(invocation.model) if invocation.model else None
    progress = progress_bar if sys.stderr.isatty() and not flags.quiet else no_progress
    executor = Executor(options.threads, progress, may_fork=CAN_FORK)
    only_output = len(invocation.orders) == 1 and not (flags.fail_on_outliers or flags.fail_on_drift)
    with suppress(PipeClosed), Staging(options.strict, only_output) as staging:
        context = Context(catalogue, warnings, flags.digits, invocation.command_line)
        delivery = Delivery(invocation.orders, staging, context, invocation.leftovers)
        task = Task(options, invocation.data, requested_by(invocation.orders, catalogue, flags), delivery.sinks, model)
        analysis = analyse(invocation.command, task, warnings, executor)
        _refuse_to_replace_data(invocation, analysis, delivery)
        delivery.deliver(analysis.result)
        return analysis.result
    return None


def _refuse_to_replace_data(invocation: _Invocation, analysis: "Analysis", delivery: "Delivery") -> None:
    """Raise UsageError if an output would replace a file that has an input's header and not the output's own."""
    from dimred_cli.core.table import numbered
    from dimred_cli.pipeline.inputs import header_as_input

    is_matrix = invocation.command.needs(invocation.options, None).matrix
    # The sheets of a workbook share one place.
    for order in {order.place: order for order in invocation.orders}.values():
        if not order.place.is_file() or order.place.descriptor() is not None:
            continue
        header = header_as_input(order.place, invocation.options, is_matrix)
        names = delivery.header_of(order, analysis.result) if header else []
        if not any(_is_alike(header, own, names, invocation.options.transpose) for own in analysis.headers):
            continue
        # An array's columns have no names, so only their number can be compared.
        written = numbered("V", len(names)) if order.format == "npy" else names
        if not names or header_as_input(order.place, InputOptions(), matrix=False) != set(written):
            raise UsageError(
                f"{order.flag}: {order.place} has the input's columns, so it looks like data that would be "
                f"lost. {FORGOTTEN_PATH}"
            )


def _is_alike(header: frozenset[str], of_input: frozenset[str], of_output: Sequence[str], transposed: bool) -> bool:
    """Return whether a file's header is an input's, or most of it. Transposed files share only a first heading."""
    if transposed:
        return bool((header & of_input).difference(of_output, [""]))
    return header <= of_input and 2 * len(header) > len(of_input)


def _list_of_outliers(orders: Sequence[OutputFile]) -> str:
    places = [order.place for order in orders if order.kind == "table" and order.name == "outliers"]
    return str(places[0]) if places and not places[0].is_standard else "The outliers table"


def _other_inputs(options: InputOptions) -> list[str]:
    items = [item.strip() for selection in options.selections for item in selection.split(",")]
    paths = [item.removeprefix("@") for item in items if item.startswith("@")]
    return [*paths, *options.side_files]


def _command_line(command: str, files: list[str], given: Given) -> str:
    words = ["dimred", command, *files]
    for name, value in given.items():
        if isinstance(value, bool):
            words.append(flag_name(name if value else f"no_{name}"))
        elif name not in _NOT_IN_METHODS:
            for item in value if isinstance(value, list) else [value]:
                words += [flag_name(name), item]
    return shlex.join(words)
