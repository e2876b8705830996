"""One command on the command line, from its flags to its written files."""

import os
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from dimred_cli.cli.outputs import OutputOptions, flags_of, output_files_for, requested_outputs, stale_files
from dimred_cli.commands.catalogue import COMMANDS, Command
from dimred_cli.core.errors import CheckFailed, DimredError, UsageError, reason_of
from dimred_cli.core.flags import declared, flag_name
from dimred_cli.core.formats import SETTINGS_FILE, SUMMARY_FILE, holds_model
from dimred_cli.core.options import Options
from dimred_cli.core.text import printable
from dimred_cli.core.warnings import WarningLog
from dimred_cli.runtime.executor import Executor, no_progress
from dimred_cli.runtime.files import caching_metadata
from dimred_cli.runtime.location import STANDARD, Location, expand_patterns, refuse_credentials
from dimred_cli.runtime.process import limit_arrow
from dimred_cli.writers.paths import FORGOTTEN_PATH, OutputFile, check_output_paths, check_saved_files

if TYPE_CHECKING:
    from dimred_cli.core.result import Result
    from dimred_cli.writers.delivery import Delivery

# What the shell gave for each flag: its text, a switch's state, or the texts of a flag that repeats.
Given = Mapping[str, str | bool | list[str]]

# These options change nothing in a result, so a document's command line leaves them out.
_NOT_IN_METHODS = ("threads", "scheduler")
_SAVED_KINDS: dict[str | None, str] = {SUMMARY_FILE: "summary", SETTINGS_FILE: "settings file"}


def say(*lines: str) -> None:
    """Write lines to standard error, with any control characters escaped. If it is closed, there is nobody to tell."""
    with suppress(OSError):
        print("\n".join(map(printable, lines)), file=sys.stderr, flush=True)


def run_from_shell(command: Command, files: list[str], given: Given) -> None:
    """Check a command's flags, run it, write its outputs all or nothing, and then show its warnings.

    Raise CheckFailed, after writing, if --fail-on-outliers or --fail-on-drift found anything.
    """
    if "config" in given:
        given = {**_read_config(str(given["config"]), command), **given}
    own = {option.field: given[option.field] for option in declared(Options, command.name) if option.field in given}
    options = Options.from_values(own, command.name)
    flags = OutputOptions.from_values({name: value for name, value in given.items() if name not in own})
    if command.takes_model and not files:
        raise UsageError(f"{command.name} needs a MODEL: the file that --save wrote. Add -h for examples.")
    model_path, data = (files[0], files[1:]) if command.takes_model else (None, files)
    warnings = WarningLog(options.allow, options.strict)
    result = None

    with caching_metadata():
        outputs = output_files_for(command.name, command.catalogue, flags, bool(options.rule), command.default_table)
        if options.keep or options.keep_all:
            outputs = [replace(output, has_kept_columns=True) for output in outputs]
        data = expand_patterns(data)
        inputs = [
            Location(path)
            for path in (*(data or [STANDARD]), *options.other_input_files, model_path, flags.config)
            if path
        ]
        check_output_paths(outputs, inputs, _replaceable_model(options))
        check_saved_files(outputs, _SAVED_KINDS.get(command.catalogue.saved_as, "model"))
        stale = stale_files(flags, outputs, inputs)

        # The numerical libraries are loaded only now, so that a slip in the flags is reported at once.
        limit_arrow(options.threads)
        from dimred_cli.commands.run import run_command
        from dimred_cli.writers.delivery import Delivery
        from dimred_cli.writers.documents import Context
        from dimred_cli.writers.files import PipeClosed, Staging
        from dimred_cli.writers.terminal import progress_bar

        model = None
        if model_path is not None:
            from dimred_cli.model.file import load_model

            model = load_model(Location(model_path))
        is_only_output = len(outputs) == 1 and not (flags.fail_on_outliers or flags.fail_on_drift)
        with suppress(PipeClosed), Staging(options.strict, is_only_output) as staging:
            line = _command_line(command.name, files, own)
            context = Context(command.catalogue, warnings, flags.digits, line, flags.title, flags.language)
            delivery = Delivery(outputs, staging, context, stale)
            result = run_command(
                options,
                data,
                requested_outputs(outputs, command.catalogue, flags),
                warnings,
                model=model,
                sinks=delivery.sinks,
                progress=progress_bar if sys.stderr.isatty() and not flags.quiet else no_progress,
                may_fork=True,
            )
            _refuse_to_replace_data(outputs, options, result, delivery)
            delivery.deliver(result)

    for warning in warnings:
        say(str(warning))
    if result and (failures := list(_failed_checks(result, flags, outputs))):
        raise CheckFailed(" ".join(failures))


def _read_config(path: str, command: Command) -> Given:
    """Return the flags that the file of --config gives to this command. Paths in it are relative to its folder."""
    from dimred_cli.core.config import parse_config

    try:
        with Location("./-" if path == STANDARD else path).open() as file:
            text = file.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"--config: {path} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise UsageError(f"--config: cannot read {path}: {reason_of(error)}. Check the path.") from None

    def resolve(inner: str) -> str:
        refuse_credentials(inner)
        return inner if "://" in inner else os.path.join(os.path.dirname(path), inner)

    return parse_config(text, path, command.name, {name: flags_of(own) for name, own in COMMANDS.items()}, resolve)


def _failed_checks(result: "Result", flags: OutputOptions, outputs: Sequence[OutputFile]) -> Iterator[str]:
    """Yield what --fail-on-outliers and --fail-on-drift found, each with what to do about it."""
    if result.outliers and flags.fail_on_outliers:
        places = [output.place for output in outputs if output.kind == "table" and output.name == "outliers"]
        table = str(places[0]) if places and not places[0].is_standard else "The outliers table"
        yield f"{result.outliers}. {table} marks each."
    if result.drift and flags.fail_on_drift:
        yield f"{result.drift}. Check the data, or refit the model if the change is real."


def _replaceable_model(options: Options) -> str | None:
    """Return the path of --align-to if it holds a model. That is the one input which --save may replace."""
    path = options.align_to
    return path if isinstance(path, str) and holds_model(path, Location(path).first_bytes()) else None


def _refuse_to_replace_data(
    outputs: Sequence[OutputFile], options: Options, result: "Result", delivery: "Delivery"
) -> None:
    """Raise UsageError if an output would replace a file whose columns resemble an input's, as `_is_alike` says."""
    from dimred_cli.core.table import numbered

    as_input = replace(options, transpose=False, samples=(), labels=None, where=())
    # The sheets of a workbook share one place.
    for output in {output.place: output for output in outputs}.values():
        if not output.place.is_file() or output.place.descriptor() is not None:
            continue
        header = _read_header(output.place, as_input)
        names = delivery.header_of(output, result) if header else []
        if not any(_is_alike(header, of_input, names, options.transpose) for of_input in result.input_headers):
            continue
        # An array's columns have no names, so only their number can be compared.
        written = numbered("V", len(names)) if output.format == "npy" else names
        if not names or _read_header(output.place, Options()) != set(written):
            raise UsageError(
                f"{output.flag}: {output.place} has the input's columns, so it looks like data that would be "
                f"lost. {FORGOTTEN_PATH}"
            )


def _read_header(place: Location, options: Options) -> frozenset[str]:
    """Return the names of a file's columns when it is read under these options, or no names if it cannot be read."""
    from dimred_cli.readers.opening import header_of, open_source

    try:
        return header_of(open_source([place.path], options, Executor(1), matrix=options.matrix))
    except DimredError:
        return frozenset()


def _is_alike(header: frozenset[str], of_input: frozenset[str], of_output: Sequence[str], transposed: bool) -> bool:
    """Return whether a file's header is over half of an input's header, with no other names.

    If `transposed`, one shared name is enough, unless that name is empty or in `of_output`.
    """
    if transposed:
        return bool((header & of_input).difference(of_output, [""]))
    return header <= of_input and 2 * len(header) > len(of_input)


def _command_line(command: str, files: list[str], given: Given) -> str:
    """Return the command line for an HTML page or a Word file, with the `given` flags but --threads and --scheduler."""
    words = ["dimred", command, *files]
    for name, value in given.items():
        if isinstance(value, bool):
            words.append(flag_name(name if value else f"no_{name}"))
        elif name not in _NOT_IN_METHODS:
            for item in value if isinstance(value, list) else [value]:
                words += [flag_name(name), item]
    return shlex.join(words)
