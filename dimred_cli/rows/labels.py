"""Class labels: one class however its name is padded or composed."""

import re
from collections.abc import Iterable
from unicodedata import normalize

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import factorized
from dimred_cli.core.frozen import frozen
from dimred_cli.sources.base import Column
from dimred_cli.sources.blocks import Block
from dimred_cli.sources.cells.numbers import PLAIN, NumberStyle


@frozen
class LabelColumn:
    name: str
    # Set where its values are numbers.
    style: NumberStyle | None

    @classmethod
    def of(cls, column: Column, style: NumberStyle) -> "LabelColumn":
        return cls(column.name, style if column.kind == "number" else None)

    def tidy(self, text: str | None) -> str:
        """The label, which is empty if missing. Among numbers, 1.0 is 1 and the spellings of a missing one apply."""
        label = normalize("NFC", " ".join((text or "").split()))
        if self.style is None:
            return label
        label = re.sub(r"^([-+]?[0-9]+)[.,]0{1,2}$", r"\1", label)
        is_missing_code = re.fullmatch(PLAIN, label) and float(label) in self.style.missing_numbers
        return "" if is_missing_code or label.lower() in self.style.missing else label

    def coded(self, block: Block) -> tuple[Array, list[str]]:
        """Each row's position among the block's labels, or -1, and those labels."""
        distinct, codes = factorized(block.labels[self.name])
        positions = {"": -1}
        recoding = [positions.setdefault(self.tidy(text), len(positions) - 1) for text in distinct.to_pylist()]
        return np.array(recoding, dtype=int)[codes], list(positions)[1:]


def as_quantities(labels: Iterable[str]) -> list[float] | None:
    """The labels' values, if all of them are numbers."""
    texts = [label.replace(",", ".") for label in labels]
    if not all(re.fullmatch(PLAIN, text) for text in texts):
        return None
    return [float(text) for text in texts]


def sorted_labels(labels: Iterable[str]) -> list[str]:
    in_text_order = sorted(labels)
    if quantities := as_quantities(in_text_order):
        return [label for _, label in sorted(zip(quantities, in_text_order))]
    return in_text_order


def positions_in(known: Iterable[str], labels: Iterable[str], codes: Array) -> Array:
    """The same rows' positions among `known` labels; -1 where there is no label or an unknown one."""
    positions = {label: at for at, label in enumerate(known)}
    recoding = [positions.get(label, -1) for label in labels]
    return np.array([*recoding, -1], dtype=int)[codes]
