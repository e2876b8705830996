"""The help texts. -h fits one screen, and --help has every option, by task."""

from collections.abc import Iterable
from textwrap import fill

from dimred_cli.cli.outputs import flags_of
from dimred_cli.commands.catalogue import COMMANDS, Command
from dimred_cli.core.flags import GROUPS, RUN, Declared, flag_name

# The columns at which the descriptions of the flags begin, in --help and in -h.
_INDENT = 27
_SHORT_INDENT = 24
_SHORT_EXAMPLES = 2
_EXAMPLE_COMMANDS = ("inspect", "pca")
_WIDTH = 80
# A longer list of choices is not printed.
_MAX_CHOICES = 15
_HELP = ("-h, --help", "-h shows the common options, and --help all.")
_INPUT = (
    "FILE is CSV or other delimited text, JSON Lines, Parquet, Feather, .npy, a workbook, or an SPSS, Stata or SAS "
    "file. Several files are one table, and a fit also takes .dimred summaries. Without FILE, standard input is read."
)


def main_help() -> str:
    """Return the text of `dimred --help`, which lists the commands."""
    options = [
        ("-h, --help", "Show this help."),
        ("--version", "Show the version."),
        ("--install-completion", "Set up tab completion for this shell."),
        ("--show-completion", "Print the completion script instead."),
    ]
    return "\n\n".join(
        [
            "Usage: dimred COMMAND [FILE...] [OPTIONS]\nPCA, factor analysis and LDA on tables of any length.",
            _examples(COMMANDS[name].examples[0] for name in _EXAMPLE_COMMANDS),
            _section("Commands", ((name, command.purpose) for name, command in COMMANDS.items()), 13),
            _section("Options", options),
            "Run dimred COMMAND -h for its common options, or --help for all of them.",
        ]
    )


def short_help(command: Command) -> str:
    """Return the text of a command's -h: its usage, a few examples, its common options and those of the guides."""
    terms = {declared.field: _term(declared) for declared in flags_of(command)}
    common = _section("Common options", ((terms[name], line) for name, line in command.common.items()), _SHORT_INDENT)
    last = f"For all options and tables, run dimred {command.name} --help."
    if command.in_guides:
        others = f"See also: {' '.join(map(flag_name, command.in_guides))}"
        last = f"{fill(others, _WIDTH, subsequent_indent='  ', break_on_hyphens=False)}\n{last}"
    return "\n\n".join([_usage(command), _examples(command.examples[:_SHORT_EXAMPLES]), f"{common}\n{last}"])


def command_help(command: Command) -> str:
    """Return the text of a command's --help: its options by task, its tables and figures, and then its rare options."""
    sections = [_usage(command), _examples(command.examples), fill(_INPUT, _WIDTH)]
    flags = _common_first(command)
    usual = [declared for declared in flags if declared.field not in command.seldom]
    for group in GROUPS:
        entries = [help_entry(declared) for declared in usual if declared.flag.group == group]
        if group == RUN:
            entries.append(_HELP)
        if entries:
            sections.append(_section(group, entries))
    names = [("--table", ", ".join(command.catalogue.tables)), ("--plot", ", ".join(command.catalogue.figures))]
    sections.append(_section("Tables and figures", [entry for entry in names if entry[1]], 12))
    seldom = sorted((own for own in flags if own not in usual), key=lambda own: GROUPS.index(own.flag.group))
    return "\n\n".join([*sections, _section("Seldom needed", map(help_entry, seldom))])


def _term(declared: Declared) -> str:
    """Return a flag as it is typed, with the placeholder for its value."""
    name, flag, _ = declared
    return f"{flag.spelling or flag_name(name)} {flag.metavar or ''}".strip()


def help_entry(declared: Declared) -> tuple[str, str]:
    """Return a flag as it is typed, and its description with its default and, unless over 15, its choices."""
    _, flag, default = declared
    sentences = [flag.help]
    if 0 < len(flag.choices) <= _MAX_CHOICES:
        sentences.append(f"One of: {', '.join(flag.choices)}.")
    if flag.repeats:
        sentences.append("Repeatable.")
    if flag.metavar and default:
        sentences.append(f"Default: {default}.")
    return _term(declared), " ".join(sentences)


def _section(heading: str, entries: Iterable[tuple[str, str]], indent: int = _INDENT) -> str:
    """Return a heading and its (term, description) entries in two columns, the second starting at `indent`."""
    lines = [f"{heading}:"]
    for term, text in entries:
        wrapped = fill(
            text, _WIDTH, initial_indent=" " * indent, subsequent_indent=" " * indent, break_on_hyphens=False
        )
        lines.append(f"  {term}\n{wrapped}" if len(term) > indent - 4 else f"  {term:<{indent - 2}}{wrapped[indent:]}")
    return "\n".join(lines)


def _examples(examples: Iterable[str]) -> str:
    """Return the example command lines under their heading."""
    return "\n  ".join(["Examples:", *examples])


def _usage(command: Command) -> str:
    """Return a command's usage line and its purpose."""
    arguments = "MODEL [FILE...]" if command.takes_model else "[FILE...]"
    return f"Usage: dimred {command.name} {arguments} [OPTIONS]\n{command.purpose}"


def _common_first(command: Command) -> list[Declared]:
    """Return all of a command's flags, with its common ones first."""
    flags = {declared.field: declared for declared in flags_of(command)}
    return [flags[name] for name in dict.fromkeys([*command.common, *flags])]
