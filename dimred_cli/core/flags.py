"""Options are dataclass fields annotated with a `Flag`: one declaration serves the CLI, the API and the docs."""

import math
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any

from dimred_cli.core.errors import UsageError
from dimred_cli.core.words import listing, quoted, suggestion


def text(value: Any) -> str:
    """Under an ASCII locale, Python hands over an argument's UTF-8 bytes undecoded."""
    return str(value).encode(errors="surrogateescape").decode(errors="replace")


@dataclass(frozen=True)
class Flag:
    """How an option is shown and checked. Without a `metavar` it is a switch."""

    group: str
    help: str
    metavar: str | None = None
    # Raises ValueError with what was expected.
    parse: Callable[[Any], Any] = text
    choices: tuple[str, ...] = ()
    repeats: bool = False
    spelling: str | None = None

    def checked(self, name: str, value: Any) -> Any:
        if self.metavar is None:
            if value not in (True, False):
                raise UsageError(f"{name} takes True or False, not {value!r}.")
            return bool(value)
        if self.repeats:
            several = isinstance(value, Iterable) and not isinstance(value, str)
            return tuple(self._checked_one(name, item) for item in (value if several else [value]))
        return self._checked_one(name, value)

    def _checked_one(self, name: str, value: Any) -> Any:
        if isinstance(value, str) and value.startswith("--") and value[2:3].isalpha():
            raise UsageError(f"{name} needs a {self.metavar}, but the option {value} follows it.")
        if self.choices:
            if str(value).lower() in self.choices:
                return str(value).lower()
            raise UsageError(
                f"{name} takes {listing(self.choices, 20, 'or')}, not {quoted(str(value))}."
                + suggestion(str(value), self.choices)
            )
        try:
            return self.parse(value)
        except ValueError as error:
            raise UsageError(f"{name} takes {error}, not {quoted(str(value))}.") from None


@dataclass(kw_only=True)
class Flags:
    """Checks and converts every field on creation, so text from a shell and Python values end alike."""

    def __post_init__(self) -> None:
        for name, flag, default in declared(type(self)):
            value = getattr(self, name)
            setattr(self, name, default if value is None else flag.checked(flag_name(name), value))


def declared(options: type[Flags]) -> Iterator[tuple[str, Flag, Any]]:
    for field in fields(options):
        annotation: Any = field.type
        yield field.name, annotation.__metadata__[0], field.default


def flag_name(field: str) -> str:
    return "--" + field.rstrip("_").replace("_", "-")


def whole(low: int, high: int | None = None) -> Callable[[Any], int]:
    def parse(value: Any) -> int:
        text = str(value).strip()
        if not (text.isascii() and text.isdigit() and len(text) < 19 and low <= int(text) <= (high or math.inf)):
            raise ValueError(f"a whole number from {low}" + (f" to {high:,}" if high else " up"))
        return int(text)

    return parse


def real(low: float, high: float, *, ends: bool = True) -> Callable[[Any], float]:
    def parse(value: Any) -> float:
        text = str(value).strip()
        try:
            number = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        except ValueError:
            number = math.nan
        if not (low <= number <= high if ends else low < number < high):
            raise ValueError(f"a number from {low:g} to {high:g}" if ends else f"a number between {low:g} and {high:g}")
        return number

    return parse


def word_or(word: str, otherwise: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def parse(value: Any) -> Any:
        try:
            return word if str(value).lower() == word else otherwise(value)
        except ValueError as error:
            raise ValueError(f"{error} or '{word}'") from None

    return parse


def dimension(rules: tuple[str, ...]) -> Callable[[Any], int | float | str]:
    """A count becomes an int, a share of variance a float, and `all` or a rule its name."""

    def parse(value: Any) -> int | float | str:
        text = str(value).strip().lower()
        if text in ("all", *rules):
            return text
        try:
            if isinstance(value, Integral) or text.isdigit():
                return whole(1)(text)
            if share := real(0, 1)(text):
                return share
        except ValueError:
            pass
        raise ValueError(f"a count, a share such as 80% or 0.8, 'all', or a rule ({', '.join(rules)})")

    return parse


def path(value: Any) -> str:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise ValueError("a path")
    return os.fspath(value)


def separator(value: Any) -> str:
    names = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " ", "comma": ",", "semicolon": ";"}
    text = names.get(str(value).lower(), str(value))
    if len(text) != 1 or not text.isascii() or text.isalnum() or text in '"\r\n':
        raise ValueError("one ASCII sign, 'tab' or 'space'")
    return text


def text_encoding(value: Any) -> str:
    try:
        "".encode(str(value))
    except LookupError:
        raise ValueError("the name of an encoding, such as cp949, cp1252 or utf-16") from None
    return str(value)
