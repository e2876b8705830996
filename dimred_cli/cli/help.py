"""-h is one screen, and --help has every option, by task. The manual's reference is the text of --help."""

from collections.abc import Iterable
from textwrap import fill

from dimred_cli.cli.outputs import flags_of
from dimred_cli.commands.catalogue import COMMANDS, Command
from dimred_cli.core.flags import GROUPS, RUN, Declared, flag_name

_LEFT = 27
_SHORT_LEFT = 24
_SHORT_EXAMPLES = 2
_FIRST_COMMANDS = ("pca", "fa", "lda")
_WIDTH = 80
_MAX_CHOICES = 15
_HELP = ("-h, --help", "Show the common options; or all of them.")
_INPUT = (
    "FILE is CSV or other delimited text, Parquet, Feather, .npy, a workbook, or an SPSS, Stata or SAS file. "
    "Several files are one table, and a fit also takes .dimred summaries. Without FILE, standard input is read."
)


def _term(declared: Declared) -> str:
    name, flag, _ = declared
    return f"{flag.spelling or flag_name(name)} {flag.metavar or ''}".strip()


def _entry(declared: Declared) -> tuple[str, str]:
    """The flag as it is typed, and what it means."""
    _, flag, default = declared
    sentences = [flag.help]
    if 0 < len(flag.choices) <= _MAX_CHOICES:
        sentences.append(f"One of: {', '.join(flag.choices)}.")
    if flag.repeats:
        sentences.append("Repeats.")
    if flag.metavar and default:
        sentences.append(f"Default: {default}.")
    return _term(declared), " ".join(sentences)


def _block(heading: str, entries: Iterable[tuple[str, str]], left: int = _LEFT) -> str:
    lines = [f"{heading}:"]
    for term, text in entries:
        wrapped = fill(text, _WIDTH, initial_indent=" " * left, subsequent_indent=" " * left, break_on_hyphens=False)
        lines.append(f"  {term}\n{wrapped}" if len(term) > left - 4 else f"  {term:<{left - 2}}{wrapped[left:]}")
    return "\n".join(lines)


def _examples(examples: Iterable[str]) -> str:
    return "\n  ".join(["Examples:", *examples])


def _usage(command: Command) -> str:
    arguments = "MODEL [FILE...]" if command.takes_model else "[FILE...]"
    return f"Usage: dimred {command.name} {arguments} [OPTIONS]\n{command.purpose}"


def short_help(command: Command) -> str:
    terms = {declared.field: _term(declared) for declared in flags_of(command)}
    return "\n\n".join(
        [
            _usage(command),
            _examples(command.examples[:_SHORT_EXAMPLES]),
            _block("Common options", ((terms[name], line) for name, line in command.common.items()), _SHORT_LEFT),
            f"For all options and tables, run dimred {command.name} --help.",
        ]
    )


def _common_first(command: Command) -> list[Declared]:
    flags = {declared.field: declared for declared in flags_of(command)}
    return [flags[name] for name in dict.fromkeys([*command.common, *flags])]


def command_help(command: Command) -> str:
    blocks = [_usage(command), _examples(command.examples), fill(_INPUT, _WIDTH)]
    flags = _common_first(command)
    for group in GROUPS:
        entries = [_entry(declared) for declared in flags if declared.flag.group == group]
        if group == RUN:
            entries.append(_HELP)
        if entries:
            blocks.append(_block(group, entries))
    names = [("--table", ", ".join(command.catalogue.tables)), ("--plot", ", ".join(command.catalogue.figures))]
    return "\n\n".join([*blocks, _block("Names", [entry for entry in names if entry[1]], 12)])


def main_help() -> str:
    options = [
        ("-h, --help", "Show this help."),
        ("--version", "Show the version."),
        ("--install-completion", "Set up tab completion for this shell."),
        ("--show-completion", "Print the completion script instead."),
    ]
    return "\n\n".join(
        [
            "Usage: dimred COMMAND [FILE...] [OPTIONS]\nPCA, factor analysis and LDA on tables of any length.",
            _examples(COMMANDS[name].examples[0] for name in _FIRST_COMMANDS),
            _block("Commands", ((name, command.purpose) for name, command in COMMANDS.items()), 13),
            _block("Options", options),
            "Run dimred COMMAND -h for its common options, or --help for all of them.",
        ]
    )
