"""Class labels: one class however its name is padded or composed."""

import re
from collections.abc import Iterable
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import factorized
from dimred_cli.sources.cells.numbers import PLAIN, NumberStyle


def tidy_label(text: str | None, numeric: NumberStyle | None = None) -> str:
    """Empty if missing. In a column of numbers, 1.0 is 1 and the spellings of a missing number apply."""
    label = normalize("NFC", " ".join((text or "").split()))
    if numeric is None:
        return label
    label = re.sub(r"^([-+]?[0-9]+)[.,]0{1,2}$", r"\1", label)
    coded = re.fullmatch(PLAIN, label) and float(label) in numeric.missing_numbers
    return "" if coded or label.lower() in numeric.missing else label


def coded_labels(text: pa.Array, numeric: NumberStyle | None) -> tuple[Array, list[str]]:
    """Each row's position among the labels, or -1."""
    distinct, codes = factorized(text)
    positions = {"": -1}
    tidied = (tidy_label(value, numeric) for value in distinct.to_pylist())
    recoding = [positions.setdefault(label, len(positions) - 1) for label in tidied]
    return np.array(recoding, dtype=int)[codes], list(positions)[1:]


def as_quantities(labels: Iterable[str]) -> list[float] | None:
    texts = [label.replace(",", ".") for label in labels]
    return [float(text) for text in texts] if all(re.fullmatch(PLAIN, text) for text in texts) else None


def sorted_labels(labels: Iterable[str]) -> list[str]:
    labels = sorted(labels)
    quantities = as_quantities(labels)
    return [label for _, label in sorted(zip(quantities, labels))] if quantities else labels


def positions_in(known: Iterable[str], labels: Iterable[str], codes: Array) -> Array:
    """The same rows' positions among `known` labels; -1 where there is no label or an unknown one."""
    positions = {label: at for at, label in enumerate(known)}
    return np.array([*(positions.get(label, -1) for label in labels), -1], dtype=int)[codes]
