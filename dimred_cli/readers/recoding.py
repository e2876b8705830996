"""--recode and --extract-numbers: which columns they select, and what they make of a cell."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, scalar, strings, to_arrow, to_mask
from dimred_cli.core.options import Options, Recode, split_recode
from dimred_cli.readers.numbers import NumberStyle, is_number_like
from dimred_cli.readers.selection import Selector

# A number with a prefix or a suffix, such as 167 cm, $1.2M, <0.1 or Rs. 300. Both Python and Arrow read this pattern.
NUMBER_WITH_UNIT = (
    r"^\s*(?P<sign>[-−+]?)(?P<prefix>[^0-9]*?[^-−+0-9A-Za-z])??\s*(?P<number>[-−+]?[.,]?[0-9](?:[0-9.,']*[0-9])?"
    r"(?:[eE][-+]?[0-9]+)?)\s*(?:(?P<multiplier>[kKMB])(?:\s+|$))?(?P<suffix>[^0-9]*?|[^0-9]*[a-z]\^?[23])\s*$"
)
EXPONENTS = {"": "", "k": "e3", "K": "e3", "M": "e6", "B": "e9"}
# As the old value of --recode, each of these stands for every missing value, however the file stores it.
_ANY_MISSING = ("", "na")


def with_recoding(style: NumberStyle, options: Options, names: Sequence[str]) -> NumberStyle:
    """Return the style with the rules of a model, --recode and --extract-numbers for a table with these columns.

    A selector may match no column of this table, since it is checked against all the files together.
    """
    stored = options.stored_parsing
    selector = Selector(names)
    rules = map(split_recode, options.recode)
    recodes = (Recode(tuple(selector.matching([selection])), old, new) for selection, old, new in rules)
    return replace(
        style,
        recodes=tuple(dict.fromkeys((*stored.recodes, *(rule for rule in recodes if rule.columns)))),
        extracted=dict.fromkeys(selector.matching(options.extract_numbers), "") | dict(stored.extracted),
        numbered=frozenset(stored.numbered),
    )


def normalize_unit(prefix: str, suffix: str) -> str:
    """Return the form in which units are compared: without case, spaces, a final stop or the s of a plural."""
    unit = re.sub(r"\s+|\.$", "", f"{prefix.strip()}{suffix.strip()}".casefold())
    return unit.removesuffix("s") if len(unit) > 2 else unit


def units_in(texts: Iterable[str]) -> set[str] | None:
    """Return the units in cells such as "70 kg", or None unless --extract-numbers could read every cell."""
    matches = [re.match(NUMBER_WITH_UNIT, text) for text in texts]
    if not all(found and is_number_like(found["number"]) for found in matches):
        return None
    return {normalize_unit(found["prefix"] or "", found["suffix"]) for found in matches if found} - {""}


def recode_sample(sample: Mapping[str, Sequence[str | None]], style: NumberStyle) -> dict[str, Sequence[str | None]]:
    """Return the sampled cells for type inference, with a number in place of each that is recoded or has a unit."""
    recoded = dict(sample)
    for rule in style.recodes:
        stand_in = None if rule.new is None else "0"
        for name in filter(sample.__contains__, rule.columns):
            recoded[name] = [
                stand_in if (original or "").strip().lower() == rule.old.lower() else cell
                for original, cell in zip(sample[name], recoded[name])
            ]
    for name in filter(sample.__contains__, style.extracted):
        matches = ((re.match(NUMBER_WITH_UNIT, cell or ""), cell) for cell in recoded[name])
        recoded[name] = [found["number"] if found else cell for found, cell in matches]
    return recoded


def columns_read_as_text(style: NumberStyle) -> set[str]:
    """Return the columns in which a rule recodes one spelling of a missing value, which parsing to NaN would lose."""
    return {name for rule in style.recodes if rule.old.lower() in style.missing for name in rule.columns}


class Recoder:
    """Applies --recode to the numeric columns of one batch. Each cell is recoded once, by the last rule that fits."""

    def __init__(self, style: NumberStyle, names: Sequence[str], rows: int) -> None:
        self._style = style
        self._names = names
        self._is_recoded = np.zeros((rows, len(names)), dtype=bool)
        self._new = np.empty((rows, len(names)))

    def match_texts(self, table: pa.Table) -> pa.Table:
        """Note the cells of text that a rule names, and return the table with null in their place."""
        import pyarrow.compute as pc

        columns = dict(zip(table.column_names, table.columns))
        texts = {
            name: as_text(column.combine_chunks())
            for name, column in columns.items()
            if not pa.types.is_primitive(column.type)
        }
        for rule in self._style.recodes:
            for at in self._positions(rule):
                if (name := self._names[at]) in texts:
                    self._note(rule, [at], _is_text(texts[name], rule.old)[:, None])
                    columns[name] = pc.if_else(to_arrow(self._is_recoded[:, at]), scalar(None), texts[name])
        return pa.table(columns) if columns else table

    def match_numbers(self, values: Array) -> None:
        """Note the cells whose number a rule names. The codes of --levels are not numbers of the file."""
        for rule in self._style.recodes:
            if (old := self._style.number_in(rule.old)) is not None:
                positions = [at for at in self._positions(rule) if self._names[at] not in self._style.level_codes]
                # Single precision stores a number such as -99.9 only roughly.
                self._note(rule, positions, np.isin(values[:, positions], [old, float(np.float32(old))]))

    def write(self, values: Array) -> None:
        """Write the new values into the matrix, including those of any rule for missing values."""
        is_missing = np.isnan(values) & ~self._is_recoded
        for rule in self._style.recodes:
            if rule.old.lower() in _ANY_MISSING:
                positions = self._positions(rule)
                self._note(rule, positions, is_missing[:, positions])
        values[self._is_recoded] = self._new[self._is_recoded]

    def _positions(self, rule: Recode) -> list[int]:
        """Return the positions of the columns that a rule selects. A list column stands for its elements."""
        selected = set(rule.columns)
        return [at for at, name in enumerate(self._names) if name in selected or name.partition("[")[0] in selected]

    def _note(self, rule: Recode, positions: list[int], matches: Array) -> None:
        """Record the rule's new value for the cells that `matches` marks in the columns at these positions."""
        self._is_recoded[:, positions] |= matches
        self._new[:, positions] = np.where(matches, np.nan if rule.new is None else rule.new, self._new[:, positions])


def recode_labels(name: str, labels: pa.Array, style: NumberStyle) -> pa.Array:
    """Return a column of labels, such as the classes, with the rules of --recode applied."""
    recoded = labels
    for rule in style.recodes:
        if name in rule.columns:
            import pyarrow.compute as pc

            new = None if rule.new is None else f"{rule.new:.15g}"
            recoded = pc.if_else(to_arrow(_is_text(labels, rule.old)), scalar(new), recoded)
    return recoded


def _is_text(cells: pa.Array, text: str) -> Array:
    """Return whether each cell is this text, but for case, outer spaces and a whole number's ".0"."""
    import pyarrow.compute as pc

    spellings = [None, *_ANY_MISSING] if text.lower() in _ANY_MISSING else [text.lower(), f"{text}.0"]
    return to_mask(pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), strings(spellings)))
