"""Telling the user of columns that hold answers in words, which --levels would make variables."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from dimred_cli.core.text import named
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.readers.levels import MAX_WORDS, folded, in_own_order
from dimred_cli.readers.source import Column

MIN_ITEMS = 3
_MIN_WORDS = 3


@dataclass(frozen=True)
class Items:
    """Columns that share their few words."""

    names: list[str]
    # Each folded word, with a spelling of it.
    words: dict[str, str]

    @property
    def advice(self) -> str:
        words = in_own_order(self.words.values()) or self.words.values()
        return (
            f"The words in {named(self.names, 3)} are {named(words, 2 * MAX_WORDS)}. If they are "
            "answers on a scale, list them from lowest to highest with --levels, separated by commas."
        )


def items_in_words(columns: Iterable[Column]) -> list[Items]:
    """Return the groups of such columns, the largest first."""
    groups: list[Items] = []
    for column in sorted((column for column in columns if column.words), key=lambda column: -len(column.words)):
        words = {folded(word): word for word in column.words}
        group = next((group for group in groups if 2 * len(words.keys() & group.words) > len(words)), None)
        if group is None:
            groups.append(Items([column.name], words))
        else:
            group.names.append(column.name)
            group.words.update(words | group.words)
    return sorted(groups, key=lambda group: -len(group.names))


def word_warnings(groups: Sequence[Items], variables: int) -> Iterator[AnalysisWarning]:
    """Many tables have a few columns of categories, or of yes and no, so the items must be a good part of this one."""
    for group in groups:
        is_scale = len(group.words) >= _MIN_WORDS and "yes" not in group.words
        if is_scale and len(group.names) >= max(MIN_ITEMS, variables / 2):
            yield AnalysisWarning(
                "numbers-as-text",
                f"{len(group.names):,} columns were left out as text. {group.advice} If not, use --exclude.",
            )
