"""Answers in words: the scales of --levels, and which of them a column is on."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from unicodedata import normalize

from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.options import AnswerScale
from dimred_cli.core.text import named, quoted
from dimred_cli.readers.selection import lines_in

# A column with more different values than this is not answered on a scale.
MAX_WORDS = 12
# The code of a word that has different places on the scales that its column may be on.
AMBIGUOUS = 0
# An answer's own number, as in "2. perhaps", "(2) perhaps" or "2 = perhaps". A quantity such as "2 hours" is not one.
_NUMBERED_ANSWER = re.compile(r"\(?([0-9]+) ?[-–.):=] ?[^\W\d].*|([①-⑳]).*|.*\(([0-9]+)\)")


def folded(word: str) -> str:
    """Return an answer in the one spelling by which answers are compared. A column of floats writes 2 as 2.0."""
    return re.sub(r"^(-?[0-9]+)(?:\.0+|,00?)$", r"\1", normalize("NFC", " ".join(word.split())).casefold())


def in_own_order(words: Iterable[str]) -> list[str] | None:
    """Return the answers sorted by the numbers that they are marked with, or None unless each has one."""
    numbers = {word: _NUMBERED_ANSWER.fullmatch(word) for word in words}
    ranks = {
        word: int(found[1] or found[3] or ord(found[2]) - ord("①") + 1) for word, found in numbers.items() if found
    }
    return sorted(ranks, key=ranks.__getitem__) if len(ranks) == len(numbers) else None


def changes_numbers(codes: Mapping[str, int]) -> bool:
    """Return whether a scale of --levels gives some numeric answer a different number as its code.

    For example, the scale "0, 1, 2, 3, 4 or more" gives the answer 0 the code 1.
    """
    return any(re.fullmatch(r"[-+]?[0-9.]+", word) and word != str(code) for word, code in codes.items())


def read_scale(listed: str) -> AnswerScale:
    """Return the scale that one --levels gives."""
    words: list[str] = []
    for item in map(str.strip, listed.split(",")):
        if item.startswith("@"):
            words += map(str.strip, lines_in(item[1:], "--levels"))
        elif item:
            words.append(item)
    if len(words) < 2:
        raise UsageError(f"--levels {quoted(listed)} needs two words or more. List a whole scale, as in Never,Often.")
    repeated = [word for word, count in Counter(map(folded, words)).items() if count > 1]
    if repeated:
        raise UsageError(f"--levels has {named(repeated)} twice. If words hold commas, give one on each line of @FILE.")
    ordered = in_own_order(words)
    if ordered and words not in (ordered, ordered[::-1]):
        raise UsageError(f"--levels {quoted(listed)} contradicts its answers' own numbers. Use '{','.join(ordered)}'.")
    return AnswerScale(tuple(words))


def words_of(scales: Iterable[AnswerScale]) -> set[str]:
    return {folded(word) for scale in scales for word in scale.words}


def codes_of(scales: Iterable[AnswerScale]) -> dict[str, int]:
    """Return each folded word's place on these scales, from 1."""
    codes: dict[str, int] = {}
    for scale in scales:
        for code, word in enumerate(map(folded, scale.words), 1):
            if codes.setdefault(word, code) != code:
                codes[word] = AMBIGUOUS
    return codes


def likeliest_scales(scales: Sequence[AnswerScale], answers: set[str]) -> list[AnswerScale]:
    """Return those that hold the most of these folded answers. One whose every word occurs beats a longer one."""

    def merit(scale: AnswerScale) -> tuple[int, bool]:
        words = words_of([scale])
        return len(words & answers), words <= answers

    best = max(map(merit, scales))
    return [scale for scale in scales if merit(scale) == best]


def not_a_level(place: str, column: str, value: str, is_ambiguous: bool) -> DataError:
    cell = f"{place}, column {quoted(column)}: {quoted(value.strip())}"
    if is_ambiguous:
        return DataError(
            f"{cell} has different places on two scales of --levels, and the column fits both. "
            "Give only its own scale, or leave the column out with --exclude."
        )
    return DataError(
        f"{cell} is not on the column's scale. Correct it, add it to --levels, add --na {quoted(value.strip())} "
        "if it means missing, or leave the column out with --exclude."
    )


def codings_conflict(first: Mapping[str, int], second: Mapping[str, int]) -> bool:
    if not first or not second:
        return changes_numbers(first or second)
    return any(code != second.get(word, code) and AMBIGUOUS not in (code, second[word]) for word, code in first.items())
