"""Files of settings for --config: TOML whose keys are the flags without their leading dashes."""

import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from textwrap import wrap

from dimred_cli.core import flags
from dimred_cli.core.errors import UsageError
from dimred_cli.core.flags import Declared, Flag, declared, flag_name
from dimred_cli.core.formats import SETTINGS_START
from dimred_cli.core.options import Options, parse_transform
from dimred_cli.core.text import printable, quoted, suggestion
from dimred_cli.core.warnings import Finding, Setting

# What the shell gives for one flag: its text, a switch's state, or the texts of a flag that repeats.
Value = str | bool | list[str]

_LISTS_OF_NAMES = ("SEL", "LIST", "SEL:OLD=NEW")


def parse_config(
    text: str, name: str, command: str, offered: Mapping[str, Sequence[Declared]], resolve: Callable[[str], str]
) -> dict[str, Value]:
    """Return the option values that a TOML file gives to a command, in the form that the command line gives them.

    `offered` has the flags of every command. `resolve` turns a path in the file into one that can be opened.
    """
    import tomllib

    try:
        content = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(
            f'--config: {name} is not TOML: {error}. Put text in quotes, as in missing = "drop".'
        ) from None
    by_key = {own: _by_key(options) for own, options in offered.items()}
    tables = {own: table for own, table in content.items() if own in offered and isinstance(table, dict)}
    top_level = {key: value for key, value in content.items() if key not in tables}
    _check_keys(top_level, [key for keys in by_key.values() for key in keys], name, list(offered))
    for own, table in tables.items():
        _check_keys(table, list(by_key[own]), f"[{own}] of {name}")

    settings = {}
    for key, value in (*top_level.items(), *tables.get(command, {}).items()):
        key = key.replace("_", "-")
        if option := by_key[command].get(key):
            given = _as_given(value, option.flag, f"{quoted(key)} in {name}", resolve)
            settings[option.field] = given if f"--{key}" == flag_name(option.field) else not given
    return settings


def settings_text(options: Options, findings: Sequence[Finding], suggested: Sequence[Setting]) -> str:
    """Return the file for --config that has the options given to `inspect` and its suggestions, with their reasons."""
    values: dict[str, list[object]] = {}
    offered = {option.field: option for option in declared(Options, "inspect")}
    for name, flag, default in offered.values():
        if (value := getattr(options, name)) != default and (flag.group != flags.RUN or name == "allow"):
            items = value if flag.repeats else [value]
            values[name] = [_with_paths(item, flag, _absolute) if isinstance(item, str) else item for item in items]
    for name, value in suggested:
        earlier = values.get(name, []) if offered[name].flag.repeats else []
        values[name] = [*earlier, True if value is None else value]

    lines = [SETTINGS_START.decode()]
    for name, items in values.items():
        reasons = [finding for finding in findings if any(setting.option == name for setting in finding.remedy)]
        setting = items if offered[name].flag.repeats else items[0]
        # JSON's strings and arrays are valid TOML, except that TOML forbids the character DEL.
        value = json.dumps(setting, ensure_ascii=False).replace("\x7f", r"\u007f")
        lines += ["", *_comments(reasons), f"{flag_name(name)[2:]} = {value}"]
    if others := [finding for finding in findings if not finding.remedy]:
        lines += ["", *_comments(others)]
    return "\n".join([*lines, ""])


def _comments(findings: Sequence[Finding]) -> list[str]:
    """Return the findings as lines of comment."""
    paragraphs = (printable(f"[{finding.code}] {finding.message}") for finding in findings)
    return [
        f"# {line}" for text in paragraphs for line in wrap(text, 100, break_on_hyphens=False, break_long_words=False)
    ]


def _absolute(path: str) -> str:
    """Return a path that means the same from any folder."""
    return path if "://" in path else os.path.abspath(path)


def _by_key(options: Sequence[Declared]) -> dict[str, Declared]:
    """Return the options by each way in which their flags are spelt, without the leading dashes."""
    spellings = ((option.flag.spelling or flag_name(option.field), option) for option in options)
    return {flag[2:]: option for both, option in spellings for flag in both.split("/") if flag != "--config"}


def _check_keys(table: Mapping[str, object], known: Sequence[str], where: str, commands: Sequence[str] = ()) -> None:
    """Raise UsageError for the first key of a table that is no flag."""
    for key in table:
        if key.replace("_", "-") not in known:
            hint = suggestion(key, [*known, *commands]) or " A key is a flag without its leading dashes."
            raise UsageError(f"--config: {where} has the unknown key {quoted(key)}.{hint}")


def _as_given(value: object, flag: Flag, where: str, resolve: Callable[[str], str]) -> Value:
    """Return a value of TOML as the shell would give it for this flag. An array for one value is joined by commas."""
    items = value if isinstance(value, list) else [value]
    if flag.metavar is None and isinstance(value, bool):
        return value
    if flag.metavar is None or any(isinstance(item, bool | dict) for item in items):
        raise UsageError(f"--config: {where} takes {'text or a number' if flag.metavar else 'true or false'}.")
    texts = [",".join(map(str, item)) if isinstance(item, list) else str(item) for item in items]
    texts = [_with_paths(text, flag, resolve) for text in texts]
    return texts if flag.repeats else (":" if flag.parse is flags.span else ",").join(texts)


def _with_paths(text: str, flag: Flag, resolve: Callable[[str], str]) -> str:
    """Return a flag's value with each path in it resolved: the whole value, the part after NAME=, or an @FILE."""
    if flag.metavar in _LISTS_OF_NAMES:
        return ",".join(
            f"@{resolve(item.strip()[1:])}" if item.strip().startswith("@") else item for item in text.split(",")
        )
    if flag.parse is flags.path_or_scale and not flags.is_inline_scale(resolve(text)):
        return resolve(text)
    if flag.parse in (parse_transform, flags.path_or_scale):
        return re.sub(r"(?<=[(,=]@)[^,()]+", lambda found: resolve(found[0]), text)
    if flag.parse not in (flags.path, flags.path_or_object):
        return text
    name, equals, path = text.partition("=") if "=" in (flag.metavar or "") else ("", "", text)
    return name + equals + (resolve(path) if path not in ("", "-") else path)
