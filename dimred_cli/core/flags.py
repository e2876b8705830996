"""Options are dataclass fields annotated with a `Flag`: one declaration serves the CLI, the API and the docs."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral
from typing import NamedTuple, Self, get_args
from unicodedata import normalize

from dimred_cli.core.errors import UsageError
from dimred_cli.core.text import listing, quoted, suggestion

# PART: Readers of a flag's value. Each takes text or a Python value, and raises ValueError with what it expected.


_MAX_DIGITS = 18
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " ", "comma": ",", "semicolon": ";"}


def text(value: object) -> str:
    """Under an ASCII locale, Python hands over an argument's UTF-8 bytes undecoded."""
    return str(value).encode(errors="surrogateescape").decode(errors="replace")


def whole(low: int, high: int | None = None) -> Callable[[object], int]:
    expected = f"a whole number from {low} to {high:,}" if high else f"a whole number from {low} up"

    def parse(value: object) -> int:
        digits = str(value).strip()
        is_whole = digits.isascii() and digits.isdigit() and len(digits) <= _MAX_DIGITS
        if not (is_whole and low <= int(digits) <= (high or math.inf)):
            raise ValueError(expected)
        return int(digits)

    return parse


def real(low: float, high: float, *, ends: bool = True) -> Callable[[object], float]:
    expected = f"a number from {low:g} to {high:g}" if ends else f"a number between {low:g} and {high:g}"

    def parse(value: object) -> float:
        written = str(value).strip()
        try:
            number = float(written[:-1]) / 100 if written.endswith("%") else float(written)
        except ValueError:
            raise ValueError(expected) from None
        if not (low <= number <= high if ends else low < number < high):
            raise ValueError(expected)
        return number

    return parse


def word_or(word: str, otherwise: Callable[[object], float]) -> Callable[[object], float | str]:
    def parse(value: object) -> float | str:
        if str(value).lower() == word:
            return word
        try:
            return otherwise(value)
        except ValueError as error:
            raise ValueError(f"{error} or '{word}'") from None

    return parse


def dimension(rules: tuple[str, ...]) -> Callable[[object], int | float | str]:
    """A count becomes an int, a share of variance a float, and `all` or a rule its name."""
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


def path(value: object) -> str:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise ValueError("a path")
    return os.fspath(value)


def separator(value: object) -> str:
    sign = _NAMED_SEPARATORS.get(str(value).lower(), str(value))
    if len(sign) != 1 or not sign.isascii() or sign.isalnum() or sign in '"\r\n':
        raise ValueError("one ASCII sign, 'tab' or 'space'")
    return sign


def decimal_mark(value: object) -> str:
    if value not in (".", ","):
        raise ValueError("'.' or ','")
    return str(value)


def text_encoding(value: object) -> str:
    try:
        "".encode(str(value))
    except LookupError:
        raise ValueError("the name of an encoding, such as cp949, cp1252 or utf-16") from None
    return str(value)


def span(value: object) -> tuple[float, float]:
    ends = value if isinstance(value, tuple | list) else str(value).split(":")
    try:
        low, high = map(float, ends)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise ValueError("the lowest and the highest answer, as in 1:5")
    return low, high


def count_or_share(value: object) -> int | float:
    """A count becomes an int, and a share a float."""
    try:
        return whole(1)(value) if str(value).strip().isdigit() else real(0, 1)(value)
    except ValueError:
        raise ValueError("a count from 1 up, or a share such as 80%") from None


def distinct_names(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, tuple | list) else str(value).split(",")
    names = tuple(normalize("NFC", text(item).strip()) for item in items)
    if not all(names) or len(set(names)) < len(names):
        raise ValueError("a different name for each factor, with commas between")
    return names


# PART: Options are dataclass fields annotated with a `Flag`: one declaration serves the CLI, the API and the docs.


# The tasks by which --help groups the flags, in its order.
METHOD = "Method"
COLUMNS = "Choosing columns and rows"
PREPARING = "Preparing"
GAPS = "Gaps and weights"
CHOOSING = "Choosing k"
SCALES = "Scales"
COMPARING = "Comparing and checking"
OUTPUT = "Output"
FIGURES = "Figures"
FILE = "Reading the file"
RUN = "Running"
GROUPS = (METHOD, COLUMNS, PREPARING, GAPS, CHOOSING, SCALES, COMPARING, OUTPUT, FIGURES, FILE, RUN)


@dataclass(frozen=True)
class Flag:
    """How an option is shown and checked. Without a `metavar` it is a switch."""

    group: str
    help: str
    metavar: str | None = None
    # Raises ValueError with what was expected.
    parse: Callable[[object], object] = text
    choices: tuple[str, ...] = ()
    repeats: bool = False
    spelling: str | None = None
    # Other names for some choices.
    aliases: Mapping[str, str] = field(default_factory=dict)

    def checked(self, name: str, value: object) -> object:
        if self.metavar is None:
            if value not in (True, False):
                raise UsageError(f"{name} takes True or False, not {value!r}.")
            return bool(value)
        if not self.repeats:
            return self._checked_one(name, value)
        if isinstance(value, str) or not isinstance(value, Iterable):
            return (self._checked_one(name, value),)
        return tuple(self._checked_one(name, item) for item in value)

    def _checked_one(self, name: str, value: object) -> object:
        if isinstance(value, str) and value.startswith("--") and value[2:3].isalpha():
            raise UsageError(f"{name} needs a {self.metavar}, but the option {value} follows it.")
        if self.choices:
            return self._chosen(name, self.aliases.get(str(value).lower(), str(value)))
        try:
            return self.parse(value)
        except ValueError as error:
            raise UsageError(f"{name} takes {error}, not {quoted(str(value))}.") from None

    def _chosen(self, name: str, value: str) -> str:
        if value.lower() not in self.choices:
            offered = listing(self.choices, 20, "or")
            raise UsageError(f"{name} takes {offered}, not {quoted(value)}.{suggestion(value, self.choices)}")
        return value.lower()


@dataclass(frozen=True, kw_only=True)
class Flags:
    """Checks and converts every field on creation, so text from a shell and Python values end alike."""

    def __post_init__(self) -> None:
        for name, flag, default in declared(type(self)):
            given = getattr(self, name)
            value = default if given is None else flag.checked(flag_name(name), given)
            object.__setattr__(self, name, value)

    @classmethod
    def from_values(cls, values: Mapping[str, object]) -> Self:
        """For values whose types are not known until they have been checked."""
        return cls(**values)

    def conflicts(self) -> Iterator[str]:
        """Why some of these options cannot go together. A subclass adds its own to those of `super()`."""
        yield from ()


class Declared(NamedTuple):
    field: str
    flag: Flag
    default: object


def declared(options: type[Flags]) -> Iterator[Declared]:
    for own in fields(options):
        if annotated := get_args(own.type):
            yield Declared(own.name, annotated[1], own.default)


def flag_name(field: str) -> str:
    return "--" + field.rstrip("_").replace("_", "-")
