"""Readers of a flag's value. Each takes text or a Python value, and raises ValueError with what it expected."""

import math
import os
from collections.abc import Callable
from numbers import Integral
from unicodedata import normalize

_MOST_DIGITS = 18
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " ", "comma": ",", "semicolon": ";"}


def text(value: object) -> str:
    """Under an ASCII locale, Python hands over an argument's UTF-8 bytes undecoded."""
    return str(value).encode(errors="surrogateescape").decode(errors="replace")


def whole(low: int, high: int | None = None) -> Callable[[object], int]:
    expected = f"a whole number from {low} to {high:,}" if high else f"a whole number from {low} up"

    def parse(value: object) -> int:
        digits = str(value).strip()
        is_whole = digits.isascii() and digits.isdigit() and len(digits) <= _MOST_DIGITS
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
