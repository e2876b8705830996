"""--help: examples first, then the options in groups. The manual's reference is this same text."""

from collections.abc import Iterable
from textwrap import fill
from typing import Any

from dimred_cli.cli.commands import COMMANDS, Command
from dimred_cli.cli.output_options import OUTPUT
from dimred_cli.core.catalogue import CATALOGUES
from dimred_cli.core.flags import Flag, flag_name
from dimred_cli.core.options import CHOOSING, COLUMNS, FILE, MATRIX, METHOD, RUN

GROUPS = (METHOD, COLUMNS, OUTPUT, CHOOSING, MATRIX, FILE, RUN)
_LEFT, _WIDTH = 27, 80
_MOST_CHOICES = 15
_HELP = ("-h, --help", "Show this help.")
_INPUT = (
    "FILE is CSV or other delimited text, Parquet, Feather, a workbook, or an SPSS, Stata or SAS file. "
    "Several files are one table. Without FILE, standard input is read."
)


def spelling(name: str, flag: Flag) -> str:
    return f"{flag.spelling or flag_name(name)} {flag.metavar or ''}".strip()


def explanation(flag: Flag, default: Any) -> str:
    choices = f" One of: {', '.join(flag.choices)}." * (0 < len(flag.choices) <= _MOST_CHOICES)
    return flag.help + choices + " Repeats." * flag.repeats + f" Default: {default}." * bool(flag.metavar and default)


def _block(heading: str, entries: Iterable[tuple[str, str]], left: int = _LEFT) -> str:
    lines = [f"{heading}:"]
    for term, text in entries:
        wrapped = fill(text, _WIDTH, initial_indent=" " * left, subsequent_indent=" " * left, break_on_hyphens=False)
        lines.append(f"  {term}\n{wrapped}" if len(term) > left - 4 else f"  {term:<{left - 2}}{wrapped[left:]}")
    return "\n".join(lines)


def _examples(examples: Iterable[str]) -> str:
    return "\n  ".join(["Examples:", *examples])


def command_help(command: Command) -> str:
    catalogue = CATALOGUES[command.name]
    blocks = [f"Usage: dimred {command.name} {command.arguments} [OPTIONS]\n{command.purpose}"]
    blocks += [_examples(command.examples), fill(_INPUT, _WIDTH)]
    for group in GROUPS:
        entries = [
            (spelling(name, flag), explanation(flag, default))
            for name, flag, default in command.flags()
            if flag.group == group
        ]
        blocks += [_block(group, entries + [_HELP] * (group == RUN))] if entries else []
    names = [("--table", ", ".join(catalogue.tables)), ("--plot", ", ".join(catalogue.figures))]
    return "\n\n".join([*blocks, _block("Names", names, 12)])


def main_help() -> str:
    options = [
        _HELP,
        ("--version", "Show the version."),
        ("--install-completion", "Set up tab completion for this shell."),
        ("--show-completion", "Print the completion script instead."),
    ]
    return "\n\n".join(
        [
            "Usage: dimred COMMAND [FILE...] [OPTIONS]\nPCA, factor analysis and LDA on tables of any length.",
            _examples(command.examples[0] for command in COMMANDS.values()),
            _block("Commands", ((name, command.purpose) for name, command in COMMANDS.items()), 12),
            _block("Options", options),
            "Run dimred COMMAND -h for a command's options.",
        ]
    )
