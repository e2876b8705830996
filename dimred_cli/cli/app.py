"""The typer application, built from the options' declarations."""

from collections.abc import Callable, Sequence
from inspect import Parameter, Signature
from typing import TYPE_CHECKING

import typer
from typer.core import TyperCommand, TyperGroup

from dimred_cli.cli.help import command_help, main_help, short_help
from dimred_cli.cli.outputs import flags_of
from dimred_cli.commands.catalogue import COMMANDS, Command
from dimred_cli.core import VERSION
from dimred_cli.core.flags import Declared, flag_name

if TYPE_CHECKING:
    from typer._click import Context

_SETTINGS = {"help_option_names": ["-h", "--help"]}


class _Group(TyperGroup):
    """The top-level command, with dimred's own help text."""

    def get_help(self, ctx: "Context") -> str:
        """Return the text of `dimred --help`."""
        return main_help()


class _Command(TyperCommand):
    """A subcommand, with dimred's own help text and without typer's conversion of values."""

    def get_help(self, ctx: "Context") -> str:
        """Return the text of this command's --help."""
        return command_help(COMMANDS[self.name or ""])

    def parse_args(self, ctx: "Context", args: list[str]) -> list[str]:
        """Store the unconverted arguments in the context, or print the help and exit if it is requested.

        `Options` checks the values, and typer's own checks would load pydantic, which takes 0.1 s.
        """
        if ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        given, _, _ = self.make_parser(ctx).parse_args(list(args))
        if given.pop("help", False):
            typer.echo(self.get_help(ctx) if "--help" in args else short_help(COMMANDS[self.name or ""]))
            raise typer.Exit
        ctx.params = given
        return []


def run_app(arguments: list[str]) -> int:
    """Run the command line with these arguments, and return the exit code.

    If the arguments name a command, only that one is built, since building commands is most of what typer costs. Errors
    are not caught here: `exit_code` turns them into messages.
    """
    named_command = COMMANDS.get(arguments[0]) if arguments else None
    app = typer.Typer(cls=_Group, context_settings=_SETTINGS, add_completion=not named_command, rich_markup_mode=None)
    for command in [named_command] if named_command else COMMANDS.values():
        app.command(command.name, cls=_Command, help=command.purpose, context_settings=_SETTINGS)(_callback(command))
    if not named_command:
        app.callback()(_root)
    built = typer.main.get_command(app)
    return built.main(arguments[1:] if named_command else arguments, "dimred", standalone_mode=False) or 0


def _completer(words: Sequence[str]) -> Callable[[str], list[str]]:
    """Return a function for tab completion that lists those of the words that begin with what was typed."""

    def complete(incomplete: str) -> list[str]:
        return [word for word in words if word.startswith(incomplete)]

    return complete


def _parameter(command: Command, declared: Declared) -> Parameter:
    """Return the function parameter from which typer builds one flag."""
    name, flag, _ = declared
    words = flag.choices or {"table": command.catalogue.tables, "plot": command.catalogue.figures}.get(name)
    completer = _completer(words) if words else None
    option = typer.Option(None, flag.spelling or flag_name(name), help=flag.help, autocompletion=completer)
    kind: type = str
    if flag.metavar is None:
        kind = bool
    elif flag.repeats:
        kind = list[str]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=option, annotation=kind)


def _callback(command: Command) -> Callable[..., None]:
    """Return the function that typer calls to run a command. Its signature declares the command's flags."""

    def run(files: Sequence[str] | None = None, **given: str | bool | list[str] | None) -> None:
        from dimred_cli.cli.run import run_from_shell

        run_from_shell(command, list(files or ()), {name: value for name, value in given.items() if value is not None})

    files = Parameter("files", Parameter.KEYWORD_ONLY, default=typer.Argument(None), annotation=list[str])
    parameters = [files, *(_parameter(command, declared) for declared in flags_of(command))]
    run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _show_version(requested: bool) -> None:
    """Print the version and exit, if --version was given."""
    if requested:
        from dimred_cli.kernel import description

        typer.echo(f"dimred {VERSION} ({description()})")
        raise typer.Exit


def _root(version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True)) -> None:
    """Declare --version, which typer reads from this signature."""
