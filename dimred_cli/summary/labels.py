"""The labels of classes and groups.

Labels are the same class if they differ only in spacing, in Unicode composition, or in how a number is written.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from unicodedata import normalize

import numpy as np

from dimred_cli.core.arrow import factorize
from dimred_cli.core.text import listing, named, quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.numbers import PLAIN, NumberStyle
from dimred_cli.readers.source import Column
from dimred_cli.stats.rows import Categorical


@dataclass(frozen=True)
class LabelColumn:
    """A column whose values are the labels of classes or groups."""

    name: str
    # The notation of the labels if they are numbers, or else None.
    style: NumberStyle | None
    # The label of each word, in lower case, that is not its own label. That of a missing value is "".
    synonyms: Mapping[str, str] = field(default_factory=dict)

    def tidy(self, text: str | None) -> str:
        """Return a cell's label with its spacing, Unicode form and any number normalised, or "" if it is missing."""
        spelling = _normalize_text(text)
        if self.style is None:
            return self.synonyms.get(spelling.lower(), spelling)
        key = number_key(spelling, self.style.decimal)
        is_missing_code = re.fullmatch(PLAIN, key) and float(key) in self.style.missing_numbers
        return "" if is_missing_code or spelling.lower() in self.style.missing else key

    def spellings(self, batch: Batch) -> frozenset[tuple[str, str, str]]:
        """Return each (column, canonical label, spelling) in a batch if the labels are numbers, or else none."""
        if self.style is None:
            return frozenset()
        texts = batch.labels[self.name].unique().to_pylist()
        return frozenset((self.name, key, _normalize_text(text)) for text in texts if (key := self.tidy(text)))

    def encode(self, batch: Batch) -> Categorical:
        """Return each row's position among the batch's canonical labels, or -1 if it has none, and those labels."""
        distinct, codes = factorize(batch.labels[self.name])
        positions = {"": -1}
        recoding = [positions.setdefault(self.tidy(text), len(positions) - 1) for text in distinct.to_pylist()]
        return Categorical(np.array(recoding, dtype=int)[codes], list(positions)[1:])


def has_numeric_labels(column: Column, style: NumberStyle) -> bool:
    """Return whether a column's labels are numbers, so that 1 and 1.0 are one label. Answers in words are not."""
    return column.kind == "number" and column.name not in style.level_codes


def number_key(label: str, decimal: str | None) -> str:
    """Return the canonical spelling of a number, such as 250 for 250.0 and 0250. Any other text is returned as it is.

    `decimal` is the decimal mark. If it is None, both 1.5 and 1,50 give 1.5.
    """
    # Where the mark is unknown, a comma before three digits may divide thousands.
    mark = re.escape(decimal) if decimal else r"(?:\.|,(?![0-9]{3}$))"
    found = re.fullmatch(rf"([-+]?)0*([0-9]*)(?:{mark}([0-9]*?)0*)?", label)
    if not found or not re.search("[0-9]", label):
        return label
    sign, whole, fraction = found.groups()
    digits = f"{whole or 0}.{fraction}" if fraction else whole or "0"
    return f"-{digits}" if sign == "-" and digits != "0" else digits


def similar_label_warnings(column: str, labels: Iterable[str], noun: str) -> Iterator[AnalysisWarning]:
    """Yield a warning if labels differ only in case, width or a final full stop. `noun` names them, as "classes"."""
    by_word: dict[str, list[str]] = {}
    for label in labels:
        by_word.setdefault(normalize("NFKC", label).casefold().rstrip("."), []).append(label)
    if alike := [named(group) for group in by_word.values() if len(group) > 1]:
        yield AnalysisWarning(
            "similar-labels",
            f"In {quoted(column)}, {listing(alike, 3)} differ only in case, letter width or a final full stop, and "
            f"were taken as different {noun}. Correct them if they are one.",
        )


def class_name(spellings: Iterable[str]) -> str:
    """Return the name to show for a numeric class: its shortest spelling, without the ".0" that floats add."""
    names = (re.sub(r"^([-+]?[0-9]+)[.,]0{1,2}$", r"\1", spelling) for spelling in spellings)
    return min(names, key=lambda name: (len(name), name))


def as_numbers(labels: Iterable[str]) -> list[float] | None:
    """Return the labels as numbers, or None unless all of them are numbers."""
    texts = [label.replace(",", ".") for label in labels]
    if not all(re.fullmatch(PLAIN, text) for text in texts):
        return None
    return [float(text) for text in texts]


def sorted_labels(labels: Iterable[str]) -> list[str]:
    """Return the labels in numeric order if all of them are numbers, or else in text order."""
    in_text_order = sorted(labels)
    if quantities := as_numbers(in_text_order):
        return [label for _, label in sorted(zip(quantities, in_text_order))]
    return in_text_order


def _normalize_text(text: str | None) -> str:
    """Return the text in Unicode's composed form, with single spaces between its words and none around them."""
    return normalize("NFC", " ".join((text or "").split()))
