"""How an option is declared, and the parsers of options' values.

An option is a dataclass field that is annotated with a `Flag`. That one declaration serves the command line, the Python
API and the manual. A parser takes text or a Python value, and raises ValueError with a phrase for what it expected.
"""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from functools import cache
from numbers import Integral
from typing import Any, NamedTuple, Self, cast, get_args
from unicodedata import normalize

from dimred_cli.core.errors import UsageError
from dimred_cli.core.text import listing, quoted, suggestion

# The headings under which --help lists the flags.
METHOD = "Method"
COLUMNS = "Choosing columns and rows"
PREPARING = "Preparing"
MISSING_VALUES = "Missing values and weights"
CHOOSING = "Choosing k"
NAMING = "Names, directions and scales"
COMPARING = "Comparing and checking"
OUTPUT = "Output"
FIGURES = "Figures"
FILE = "Reading the file"
RUN = "Running"
GROUPS = (METHOD, COLUMNS, PREPARING, MISSING_VALUES, CHOOSING, NAMING, COMPARING, OUTPUT, FIGURES, FILE, RUN)

_MAX_DIGITS = 18
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " ", "comma": ",", "semicolon": ";"}


def text(value: object) -> str:
    """Return a value as text, decoding the UTF-8 bytes that Python leaves in an argument under an ASCII locale."""
    return str(value).encode(errors="surrogateescape").decode(errors="replace")


class Flag(NamedTuple):
    """How an option is shown in the help, and how its value is checked. A flag without a `metavar` is a switch."""

    group: str
    help: str
    metavar: str | None = None
    parse: Callable[[object], object] = text
    choices: tuple[str, ...] = ()
    # Other names for some of the choices.
    aliases: Mapping[str, str] = {}
    repeats: bool = False
    # How the flag is typed, if that does not follow from the field's name.
    spelling: str | None = None
    # The commands that offer the flag. None means all of them.
    commands: tuple[str, ...] | None = None
    # The default of those commands, if it is not the field's own.
    default: object = ...


class Declared(NamedTuple):
    """One option of a command: the name of its field, its flag and its default."""

    field: str
    flag: Flag
    default: object


class Flags:
    """The base of a dataclass whose fields are annotated with flags."""

    @classmethod
    def from_values(cls, values: Mapping[str, object], command: str = "") -> Self:
        """Return a command's parsed options, or raise UsageError. None means the default. Unknown keys are ignored."""
        checked = {
            name: default if values.get(name) is None else _checked_value(flag, flag_name(name), values[name])
            for name, flag, default in declared(cast(type, cls), command)
        }
        return cls(**checked)


@cache
def declared(options: Any, command: str = "") -> tuple[Declared, ...]:
    """Return the options of a dataclass that a command offers. A field may have a different flag for each command."""
    return tuple(
        Declared(field.name, flag, field.default if flag.default is ... else flag.default)
        for field in fields(options)
        for flag in get_args(field.type)[1:]
        if isinstance(flag, Flag) and (flag.commands is None or command in flag.commands)
    )


def flag_name(field: str) -> str:
    """Return the flag of a field, such as --max-k for `max_k`."""
    return "--" + field.rstrip("_").replace("_", "-")


def _checked_value(flag: Flag, name: str, value: object) -> object:
    """Return the parsed value of the flag `name`, as a tuple if the flag repeats, or raise UsageError."""
    if flag.metavar is None:
        if value not in (True, False):
            raise UsageError(f"{name} takes True or False, not {value!r}.")
        return bool(value)
    if not flag.repeats:
        return _checked_item(flag, name, value)
    if isinstance(value, Mapping):
        value = [f"{key}={','.join(name_list(own))}" for key, own in value.items()]
    items = [value] if isinstance(value, str) or not isinstance(value, Iterable) else value
    return tuple(_checked_item(flag, name, item) for item in items)


def _checked_item(flag: Flag, name: str, value: object) -> object:
    """Return one value of a flag, parsed or matched to its choices, or raise UsageError with what the flag takes."""
    if isinstance(value, str) and value.startswith("--") and value[2:3].isalpha():
        raise UsageError(f"{name} needs a {flag.metavar}, but the option {value} follows it.")
    if flag.choices:
        choice = flag.aliases.get(str(value).lower(), str(value))
        if choice.lower() not in flag.choices:
            offered = listing(flag.choices, 20, "or")
            raise UsageError(f"{name} takes {offered}, not {quoted(choice)}.{suggestion(choice, flag.choices)}")
        return choice.lower()
    try:
        return flag.parse(value)
    except ValueError as error:
        raise UsageError(f"{name} takes {error}, not {quoted(str(value))}.") from None


def whole(low: int, high: int | None = None) -> Callable[[object], int]:
    """Return a parser of whole numbers from `low` to `high` inclusive. It takes digits alone, so never a negative."""
    expected = f"a whole number from {low} to {high:,}" if high else f"a whole number from {low} up"

    def parse(value: object) -> int:
        digits = str(value).strip()
        is_whole = digits.isascii() and digits.isdigit() and len(digits) <= _MAX_DIGITS
        if not (is_whole and low <= int(digits) <= (high or math.inf)):
            raise ValueError(expected)
        return int(digits)

    return parse


def real(low: float, high: float, *, inclusive: bool = True) -> Callable[[object], float]:
    """Return a parser of numbers from `low` to `high`, which reads 80% as 0.8."""
    expected = f"a number from {low:g} to {high:g}" if inclusive else f"a number between {low:g} and {high:g}"

    def parse(value: object) -> float:
        written = str(value).strip()
        try:
            number = float(written[:-1]) / 100 if written.endswith("%") else float(written)
        except ValueError:
            raise ValueError(expected) from None
        if not (low <= number <= high if inclusive else low < number < high):
            raise ValueError(expected)
        return number

    return parse


def word_or(word: str, parse_number: Callable[[object], float]) -> Callable[[object], float | str]:
    """Return a parser that accepts one word, such as "auto", or a number."""

    def parse(value: object) -> float | str:
        if str(value).lower() == word:
            return word
        try:
            return parse_number(value)
        except ValueError as error:
            raise ValueError(f"{error} or '{word}'") from None

    return parse


def dimension(rules: tuple[str, ...]) -> Callable[[object], int | float | str]:
    """Return a parser of --k, which gives an int for a count, a float for a share, and the name of a rule or "all"."""
    expected = f"a count, a share such as 80% or 0.8, 'all', or a rule ({', '.join(rules)})"

    def parse(value: object) -> int | float | str:
        written = str(value).strip().lower()
        if written in ("all", *rules):
            return written
        is_count = isinstance(value, Integral) or written.isdigit()
        try:
            number = whole(1)(written) if is_count else real(0, 1)(written)
        except ValueError:
            raise ValueError(expected) from None
        if not number:
            raise ValueError(expected)
        return number

    return parse


def count_or_share(value: object) -> int | float:
    """Parse a count as an int, or a share as a float."""
    try:
        return whole(1)(value) if str(value).strip().isdigit() else real(0, 1)(value)
    except ValueError:
        raise ValueError("a count from 1 up, or a share such as 80%") from None


def span(value: object) -> tuple[float, float]:
    """Parse LOW:HIGH, or a pair of numbers. Both must be finite, and LOW must be below HIGH."""
    ends = value if isinstance(value, tuple | list) else str(value).split(":")
    try:
        low, high = map(float, ends)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise ValueError("the lowest and the highest answer, as in 1:5")
    return low, high


def class_priors(value: object) -> str | Mapping[str, float]:
    """Parse "proportional", "equal", or shares such as a=0.2,b=0.8, which must add up to about 1."""
    if isinstance(value, str) and value in ("proportional", "equal"):
        return value
    pairs = (
        list(value.items()) if isinstance(value, Mapping) else [item.rsplit("=", 1) for item in str(value).split(",")]
    )
    try:
        priors = {str(label): real(0, 1)(share) for label, share in pairs}
    except ValueError:
        raise ValueError("'proportional', 'equal', or shares such as a=0.2,b=0.8") from None
    # Shares that were rounded to two decimals may not add up to 1 exactly.
    if len(priors) != len(pairs) or abs(sum(priors.values()) - 1) > 0.011:
        raise ValueError("one share for each class, adding up to 1")
    return priors


def name_list(value: object) -> tuple[str, ...]:
    """Parse a list of names, or their text with commas between. A name may be empty."""
    items = value if isinstance(value, Iterable) and not isinstance(value, str) else str(value).split(",")
    return tuple(normalize("NFC", text(item).strip()) for item in items)


def distinct_names(value: object) -> tuple[str, ...]:
    """Parse a list of names, which must differ from each other."""
    names = name_list(value)
    if not all(names) or len(set(names)) < len(names):
        raise ValueError("a different name for each axis, with commas between")
    return names


def path(value: object) -> str:
    """Parse a path that is not empty."""
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise ValueError("a path")
    return os.fspath(value)


def path_or_scale(value: object) -> str:
    """Parse a value of --scales, which is a path or NAME=SEL."""
    return text(value) if is_inline_scale(path(value)) else path(value)


def is_inline_scale(value: str) -> bool:
    """Return whether a value of --scales is NAME=SEL, and not the path of a file, which may also hold "="."""
    return "=" in value and "://" not in value and not os.path.exists(value)


def path_or_object(value: object) -> object:
    """Parse a path, and let any other Python object through, to be checked where it is used."""
    return path(value) if isinstance(value, str | os.PathLike) else value


def separator(value: object) -> str:
    """Parse one ASCII character, or its name, such as "tab". Letters, digits, `"` and line ends are refused."""
    sign = _NAMED_SEPARATORS.get(str(value).lower(), str(value))
    if len(sign) != 1 or not sign.isascii() or sign.isalnum() or sign in '"\r\n':
        raise ValueError("one ASCII sign, 'tab' or 'space'")
    return sign


def decimal_mark(value: object) -> str:
    """Parse a point or a comma."""
    if value not in (".", ","):
        raise ValueError("'.' or ','")
    return str(value)


def text_encoding(value: object) -> str:
    """Parse the name of an encoding that Python knows."""
    try:
        "".encode(str(value))
    except LookupError:
        raise ValueError("the name of an encoding, such as cp949, cp1252 or utf-16") from None
    return str(value)
