"""Checks of text: lines and cells that cannot be read, and numbers or answers in columns that were taken for text."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dimred_cli.checks.evidence import Evidence, rating_scale
from dimred_cli.core.text import counted, named, quoted
from dimred_cli.core.warnings import Finding, Setting, as_flags, selecting
from dimred_cli.readers.bad_cells import BadCells, PlaceWithAdvice, not_a_number, special_advice
from dimred_cli.readers.levels import MIN_ITEMS
from dimred_cli.readers.numbers import is_number_like
from dimred_cli.readers.recoding import units_in
from dimred_cli.readers.source import Column
from dimred_cli.summary.roles import doubtful_columns, excluded_text_items

# A column with more kinds of text than this does not just have several spellings of a missing value.
_MAX_SPELLINGS = 4
_DASH = "[-–—−]{1,2}"
# What people and instruments write for a missing value.
_PLACEHOLDER = r"(?i)\W+|#.*|n\.?[/ ]?[dat]\.?|x+|missing|unknown|err(or|:.*)|refused|결측|없음|모름|무응답|미상"
_MAX_LISTED = 10


def unreadable_lines(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding for the first line that is not a row of the table."""
    if bad_line := evidence.inspection.bad_line:
        finding = bad_line()
        if evidence.options.command == "inspect":
            finding = replace(finding, message=f"{finding.message} The counts here may lack the rows from there on.")
        yield finding


def unreadable_cells(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding for each kind of cell that is not a number, with all the variables that have such cells."""
    variables = {*evidence.schema.columns, *evidence.schema.covariates, evidence.schema.weights, evidence.schema.target}
    by_kind = defaultdict(list)
    for cells in evidence.inspection.all_bad_cells:
        if cells.column in variables:
            for kind, texts in _kinds_of(cells, evidence).items():
                by_kind[kind].append((cells, texts))
    for kind, found in by_kind.items():
        yield _bad_cells_finding(evidence, kind, found)


def _kinds_of(cells: BadCells, evidence: Evidence) -> dict[str, list[str]]:
    """Return one column's bad texts by what they seem to be, such as "missing", "zero" or "with a unit"."""
    if cells.fault not in ("text", "not on the scale"):
        return {cells.fault: list(cells.texts)}
    kinds = defaultdict(list)
    for text in cells.texts:
        if cells.fault == "text" and text.isprintable() and units_in([text]) and not re.fullmatch(_PLACEHOLDER, text):
            is_extracted = cells.column in evidence.schema.metadata.style.extracted
            kinds["notation" if is_extracted else "with a unit"].append(text)
        elif special_advice(cells.column, text):
            kinds["out of place"].append(text)
        elif re.fullmatch(_DASH, text) and _is_count_without_zeros(cells.column, evidence):
            kinds["zero"].append(text)
        else:
            kinds["missing"].append(text)
    if len(units_in(kinds.get("with a unit", [])) or ()) > 1:
        kinds["several units"] = kinds.pop("with a unit")
    if len(kinds.get("missing", [])) > _MAX_SPELLINGS:
        return {"words": list(cells.texts)}
    return kinds


def _is_count_without_zeros(name: str, evidence: Evidence) -> bool:
    """Return whether a dash in a variable probably means 0: the table holds counts that come close to 0 but lack it."""
    if name not in evidence.names:
        return False
    with_dashes = {own.column for own in evidence.inspection.all_bad_cells if re.fullmatch(_DASH, own.texts[0])}
    is_alike = evidence.are_among({name, *with_dashes})
    low = evidence.extremes[0][is_alike]
    are_ratings = rating_scale(evidence.values)
    comes_close = (low <= np.maximum(1, evidence.high[is_alike] / 50)).any()
    return bool(evidence.are_whole[is_alike].all() and not (low <= 0).any() and comes_close and not are_ratings)


def _bad_cells_finding(evidence: Evidence, kind: str, found: Sequence[tuple[BadCells, list[str]]]) -> Finding:
    """Return the finding for the bad cells of one kind. Each column's cells in `found` come with their texts."""
    columns = {cells.column for cells, _ in found}
    names = tuple(column.name for column in evidence.schema.metadata.columns if column.name in columns)
    texts = list(dict.fromkeys(text for _, own in found for text in own))
    remedy, advice = _remedy_for(kind, names, texts, are_most=2 * len(names) > len(evidence.schema.variables))
    # Only the first bad cell of each column can be located.
    first = next((cells for cells, own in found if cells.texts[0] in own), None)
    if first is None:
        message = f"{named(texts, 3)} in {named(names)} is not a number. {special_advice(names[0], texts[0]) or advice}"
        return Finding("not-a-number", message, names, remedy, stops=True)

    place = first.first.place(first.first.row)
    # A line without any number is more probably a note or a title than a row of missing values.
    if isinstance(place, PlaceWithAdvice) and not all(re.fullmatch(_PLACEHOLDER, text) for text in texts):
        placeholders = (Setting("na", text) for text in texts if re.fullmatch(_PLACEHOLDER, text))
        remedy = (*place.remedy, *placeholders) if place.remedy else remedy
    message = str(not_a_number(place, first.column, first.texts[0], advice) if first.fault == "text" else first.error())
    if (count := sum(cells.count for cells, _ in found)) > 1:
        examples = f", such as {named(texts, 4)}" if len(texts) > 1 else ""
        message += f" The rows read have {count:,} bad cells in {named(names, 12)}{examples}."
    return Finding("not-a-number", message, names, remedy, stops=True)


def _remedy_for(
    kind: str, names: Sequence[str], texts: Sequence[str], are_most: bool
) -> tuple[tuple[Setting, ...], str]:
    """Return the suggested flags for bad cells of this kind, and a sentence that gives them with the alternatives.

    `are_most` says that the named columns are most of the variables.
    """
    as_missing = tuple(Setting("na", text) for text in texts)
    if kind == "zero":
        selected = ["*"] if are_most else names
        flags = tuple(flag for text in texts for flag in selecting("recode", selected, f":{text}=0"))
        return flags, (
            f"No 0 occurs there, so it probably means zero: add {as_flags(flags)}, or {as_flags(as_missing)} if it "
            "means missing."
        )
    if kind == "with a unit":
        flags = selecting("extract_numbers", names)
        return flags, f"Read the numbers with {as_flags(flags)}, or add {as_missing[0]} if it means missing."
    if kind == "missing" and len(texts) <= _MAX_LISTED:
        return as_missing, (
            f"Correct it, add {as_flags(as_missing)} if it means missing, give its number with --recode, or leave the "
            "column out with --exclude."
        )
    if kind == "notation":
        return (), "Its number is written unlike the others. Correct it, or set --decimal and --thousands."
    if kind in ("out of place", "thousands", "decimal"):
        # Only whoever wrote the file knows what these mean.
        return (), ""
    flags = selecting("exclude", names)
    if kind == "several units":
        return flags, f"Their units differ: convert them, give their numbers with --recode, or use {as_flags(flags)}."
    return flags, f"Correct such cells, add --na for each that means missing, or use {as_flags(flags)}."


def answers_in_words(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding for each group of text columns that look like the items of a rating scale.

    Many tables have a few columns of categories, so items on an unknown scale must be a good part of the table.
    """
    schema = evidence.schema
    groups = excluded_text_items(schema.metadata, schema.excluded)
    if sum(len(items.names) for items in groups) < MIN_ITEMS:
        return
    on_known_scales = sum(len(items.names) for items in groups if items.is_known_scale)
    for items in groups:
        is_scale = len(items.words) >= 3 and "yes" not in items.words
        is_large = len(items.names) >= max(MIN_ITEMS, len(schema.variables) / 2)
        # Yes and no are common among other columns, so they must be nearly all of the table.
        is_nearly_all = items.remedy and len(items.names) >= max(MIN_ITEMS, 4 * len(schema.variables))
        if (items.is_known_scale and on_known_scales >= MIN_ITEMS) or (is_scale and is_large) or is_nearly_all:
            message = f"Left out {counted(len(items.names), 'column')} as text. {items.advice} If not, use --exclude."
            yield Finding("numbers-as-text", message, tuple(items.names), items.remedy)


def numbers_with_units(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding for the columns that were excluded as text, although they are like "70 kg" throughout."""
    columns = [column for column in doubtful_columns(evidence.schema) if _has_one_unit(column)]
    if columns:
        names = tuple(column.name for column in columns)
        remedy = selecting("extract_numbers", names)
        examples = named((column.first_text.value for column in columns if column.first_text), 3)
        message = (
            f"Left out {named(names)} as text, though the cells are numbers with something attached ({examples}). Read "
            f"them with {as_flags(remedy)}, or use --exclude."
        )
        yield Finding("numbers-as-text", message, names, remedy)


def numbers_among_text(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding for each column excluded as text that is over a tenth numbers, or has numbers in two units."""
    for column in doubtful_columns(evidence.schema):
        numbers, filled = evidence.inspection.number_counts[column.name]
        # A few categories may have a number among them, as 4 is among the drives f and r.
        is_categorical = column.words and sum(map(is_number_like, column.words)) < 3
        if column.units and len(column.units) == 2:
            contents = f"numbers in the units {named(sorted(column.units))}"
        elif 10 * numbers > filled and numbers > 1 and not is_categorical and not _has_one_unit(column):
            contents = f"{numbers:,} numbers in {filled:,} values"
        else:
            continue
        if first := column.first_text:
            remedy = selecting("exclude", [column.name])
            message = (
                f"{quoted(column.name)} was left out as text ({quoted(first.value)} at {first.place}), but it holds "
                f"{contents}. If it is a variable, correct the text or add {Setting('na', first.value)}. If not, use "
                f"{as_flags(remedy)}."
            )
            yield Finding("numbers-as-text", message, (column.name,), remedy)


def _has_one_unit(column: Column) -> bool:
    """Return whether --extract-numbers could read a text column, whose cells have one unit or only multipliers."""
    return column.units is not None and len(column.units) <= 1
