"""Checks for rows that are not observations: totals, subtotals, and rows of codes at the ends of a file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dimred_cli.checks.evidence import Evidence
from dimred_cli.core.arrays import Array
from dimred_cli.core.text import counted, listing, quoted
from dimred_cli.core.warnings import Finding, Setting, as_flags, selecting
from dimred_cli.readers.numbers import TOTAL_LABEL
from dimred_cli.summary.inspection import END_ROWS, SUMMARY_LABEL, RowSample
from dimred_cli.summary.schema import positions_of

# A total may be followed by a mean, a deviation and the extremes.
_LAST_ROWS = 7
_FIRST_ROWS = 3
# The share of a row's values that must be sums. The others may be means or rates, if a label or a long run agrees.
_SHARE = 3 / 4
_SHARE_OF_MANY_ROWS = 1 / 4
_SHARE_IF_LABELLED = 1 / 3
# The relative tolerance of a sum or a mean. A spreadsheet's totals are often of values that were rounded afterwards.
_ROUNDING = 2e-3
# Precise measurements are all close to their mean, so a row of means must also be within this share of the range.
_SHARE_OF_RANGE = 0.01
_MAX_AGGREGATES = 10
_MAX_SEARCHED_ROWS = 4_000
_STATISTIC = (
    rf"(?i){SUMMARY_LABEL}|(median|min(imum)?|max(imum)?|s\.?[de]|st\.?d?\.? ?dev\w*|variance|n|count|%|share"
    r"|표준\s*편차|최[소솟대댓]값?|중앙값|비율)\W*"
)
_SURE_TOTAL = "is a totals row, not an observation"

# How far beyond the others a value must be, in multiples of their range. Heavy tails are shorter on a log scale.
_RANGES_ON_A_LOG_SCALE = 1.5
_RANGES = 3
# The range of fewer rows than this is often small by chance, so the distance must be larger.
_ENOUGH_ROWS = 20
MIN_OTHER_ROWS = 4
MAX_EXTREME_ROWS = 3


def total_rows(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding for a row at either end of a file that is the total or the mean of the file's other rows."""
    for sample in _files(evidence):
        values = sample.values
        filled = np.nan_to_num(values)
        # The last rows are enough to show each variable's spread.
        ranges = np.fmax.reduce(values[-_LAST_ROWS:]) - np.fmin.reduce(values[-_LAST_ROWS:])
        # A row near the bottom is compared with all the rows above it, and one near the top with all those below.
        ends = [(at, True) for at in range(len(values))[-_LAST_ROWS:]]
        ends += [(at, False) for at in range(len(values))[:_FIRST_ROWS]]
        for at, is_bottom in ends:
            position = int(sample.positions[at])
            is_labelled = position in sample.labelled
            others = position if is_bottom else sample.count - position - 1
            sums = sample.sums - (filled[at:] if is_bottom else filled[: at + 1]).sum(axis=0)
            min_share = _SHARE_IF_LABELLED if is_labelled else _SHARE_OF_MANY_ROWS if others >= _ENOUGH_ROWS else _SHARE
            is_total = others >= (2 if is_labelled else 3) and bool(_are_sums(values[at], sums, min_share))
            is_mean = others >= 3 and _is_mean(values[at], sums / others, ranges, is_labelled)
            if is_total or (is_mean and is_labelled):
                # A total may have other statistics below it, or that of a larger region above.
                if is_bottom:
                    outer = range(position, sample.count) if _ends_in_statistics(sample, at) else range(0)
                else:
                    is_summed = np.isclose(sums, values[at], rtol=_ROUNDING)
                    outer = range(position + 1 if (values[:at] > values[at])[:, is_summed].all() else 0)
                yield _rows_finding(evidence, sample, [position], _SURE_TOTAL, True, outer)
                return
            if is_mean and position == sample.count - 1:
                yield _rows_finding(evidence, sample, [position], "is the mean of the other rows", False)
                return


def _ends_in_statistics(sample: RowSample, at: int) -> bool:
    """Return whether each sampled row below the one at this index is a note, or is labelled like a statistic."""
    below = zip(sample.positions[at + 1 :].tolist(), sample.values[at + 1 :])
    return all(np.isnan(row).all() or re.fullmatch(_STATISTIC, sample.label(position)) for position, row in below)


def subtotals(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding for the rows that are sums of other rows, or that have a total's label and numbers to match."""
    sample = evidence.inspection.sample
    has_values = ~np.isnan(evidence.values).all(axis=1)
    values = evidence.values[has_values]
    positions = evidence.positions[has_values]
    if evidence.is_array or len(values) < 3:
        return
    is_labelled = np.isin(positions, list(sample.labelled))
    consecutive = int(np.count_nonzero(positions < min(sample.leading_rows, _MAX_SEARCHED_ROWS)))
    is_sum = np.zeros(len(values), dtype=bool)
    is_sum[:consecutive] = _sums_of_runs(values[:consecutive], is_labelled[:consecutive])
    is_marked = is_sum | _labelled_summaries(values, is_labelled & ~is_sum, ~is_labelled & ~is_sum)
    if sample.is_whole and not is_marked.any() and _are_unlikely_by_chance(values[~np.isnan(values)]).any():
        is_marked = _far_above_the_rest(values)
    is_sure = bool((is_sum & is_labelled).any())
    for at in (0, -1):
        # A total at an end may hold weighted means or rates, which no sum confirms.
        label = sample.label(int(positions[at]))
        if is_labelled.sum() == 1 and re.fullmatch(TOTAL_LABEL, label, re.IGNORECASE):
            is_sure |= at == -1 and (bool(is_marked[at]) or label != "Total")
            is_marked[at] = True
    if is_marked.any() and is_marked.sum() <= len(values) / 2:
        fact = _SURE_TOTAL if is_sure else "looks like a total or a mean of other rows"
        yield _rows_finding(evidence, sample, positions[is_marked].tolist(), fact, is_sure)


def extreme_ends(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding for each end of a file whose outer rows lie far outside their neighbours in most variables."""
    # Rows that --where selects are not at the ends of the file.
    if evidence.options.transpose or evidence.schema.metadata.where:
        return
    files = _files(evidence)
    if len(files) == 1:
        # This sample lacks the codes and the totals that were found already.
        files = [replace(files[0], values=evidence.values, positions=evidence.positions)]
    for sample in files[:1] + files[1:][-1:]:
        low = np.fmin.reduce(sample.values, initial=np.nan)
        high = np.fmax.reduce(sample.values, initial=np.nan)
        for direction in (1, -1):
            # A row is compared with its neighbours, since a series can drift far over a whole file.
            values = sample.values[::direction][:END_ROWS]
            for count in range(min(MAX_EXTREME_ROWS, len(values) - MIN_OTHER_ROWS), 0, -1):
                outer = values[:count]
                is_extreme = (np.fmin.reduce(outer) <= low) | (np.fmax.reduce(outer) >= high)
                if are_far_outside(outer, values[count:], is_extreme):
                    positions = sorted(sample.positions[::direction][:count].tolist())
                    fact = "lies far outside all the other rows in most variables, as a row of codes or totals would"
                    yield _rows_finding(evidence, sample, positions, fact, False, code="extreme-row")
                    break


def are_far_outside(values: Array, others: Array, is_eligible: Array | bool = True) -> bool:
    """Return whether each of some rows is far outside the others in two or more variables, and in most that vary.

    Distances are on a log scale where values are positive. Only the variables that `is_eligible` marks can be far.
    """
    low = np.fmin.reduce(others, axis=0)
    high = np.fmax.reduce(others, axis=0)
    margin = max(1, _ENOUGH_ROWS / len(others)) ** 1.5
    # Counts have zeros, so their smallest positive value is added before logarithms are taken.
    shift = np.where(low == 0, np.fmin.reduce(np.where(others > 0, others, np.nan), axis=0), 0)
    plain = _ranges_beyond(values, low, high) > margin * _RANGES
    logged = _ranges_beyond(np.log(values + shift), np.log(low + shift), np.log(high + shift))
    is_far = np.where((low >= 0) & (values > 0), logged > margin * _RANGES_ON_A_LOG_SCALE, plain)
    far = (is_far & (high > low) & is_eligible).sum(axis=1)
    comparable = ((high > low) & ~np.isnan(values)).sum(axis=1)
    return bool(((far >= 2) & (2 * far > comparable)).all())


def _ranges_beyond(values: Array, low: Array, high: Array) -> Array:
    """Return how far each value lies outside the interval from `low` to `high`, in multiples of its length."""
    return np.maximum(low - values, values - high) / (high - low)


def _files(evidence: Evidence) -> list[RowSample]:
    """Return one row sample for each input file, with only the evidence's variables. An array has none."""
    inspection = evidence.inspection
    if evidence.is_array or (inspection.is_unreadable and evidence.options.command != "inspect"):
        # A fit stops reading at a bad cell, so its last rows are not the file's.
        return []
    kept = positions_of(evidence.names, inspection.variables)
    samples = list(inspection.files.values()) or [inspection.sample]
    return [replace(sample, sums=sample.sums[kept], values=sample.values[:, kept]) for sample in samples]


def _are_sums(values: Array, sums: Array, min_share: Array | float, tolerance: Array | float = _ROUNDING) -> Array:
    """Return whether at least `min_share` of each row's values match its `sums`, so that the row is a total.

    Zeros are ignored, and small whole numbers are not enough.
    """
    is_informative = ~np.isnan(values) & (values != 0)
    is_equal = is_informative & (np.abs(sums - values) <= tolerance * np.abs(values))
    unlikely = (is_equal & _are_unlikely_by_chance(values)).sum(axis=-1)
    share = is_equal.sum(axis=-1) / is_informative.sum(axis=-1)
    one_is_enough = (share == 1) & (min_share < _SHARE)
    return np.asarray((share >= min_share) & (unlikely >= 2 - one_is_enough))


def _is_mean(values: Array, means: Array, ranges: Array, is_labelled: bool) -> bool:
    """Return whether a row's values equal the column means of the other rows.

    Whole numbers and halves are not enough, since the centre point of a designed experiment equals the means too.
    """
    tolerance = _ROUNDING * np.abs(values)
    if not is_labelled:
        tolerance = np.minimum(tolerance, _SHARE_OF_RANGE * ranges)
    return bool((np.abs(means - values) <= tolerance).all() and np.count_nonzero(values * 2 % 1) >= 2 - is_labelled)


def _sums_of_runs(values: Array, is_labelled: Array) -> Array:
    """Return which rows are the sum of consecutive other rows.

    Those rows must be directly above or below, except for the largest rows, whose parts may be anywhere.
    """
    is_sum = np.zeros(len(values), dtype=bool)
    filled = np.nan_to_num(values)
    # Runs are looked up by one column, whose running total must not fall. The largest is the least likely to be a rate.
    sizes = np.where((filled >= 0).all(axis=0), filled.sum(axis=0), 0)
    if not sizes.any() or not _are_unlikely_by_chance(filled).any():
        return is_sum
    key = int(sizes.argmax())

    def are_sums(rows: Array, totals: Array, starts: Array, stops: Array) -> Array:
        # Among thousands of runs some match roughly by chance, so an unlabelled row needs closer agreement.
        tolerance = np.where(is_labelled[rows], _ROUNDING, _ROUNDING / len(values))[:, None]
        min_share = np.where(is_labelled[rows], _SHARE_IF_LABELLED, _SHARE)
        # A row that merely repeats one other is no sum.
        terms = np.append(0, np.cumsum(np.diff(totals[:, key]) > 0))
        has_two_terms = terms[stops] - terms[starts] >= 2
        return has_two_terms & _are_sums(values[rows], totals[stops] - totals[starts], min_share, tolerance)

    # A second round finds a grand total, once the subtotals are out of its way.
    for _ in range(2):
        rows = np.flatnonzero(~is_sum)
        totals = _running_totals(filled[rows])
        at = np.arange(len(rows))
        starts = _nearest(totals[:, key], totals[:-1, key] - filled[rows, key])
        stops = _nearest(totals[:, key], totals[1:, key] + filled[rows, key])
        is_sum[rows] = are_sums(rows, totals, starts, at) | are_sums(rows, totals, at + 1, stops)
        if not is_sum.any():
            break

    are_large = ~is_sum & (filled[:, key] > 3 * np.median(filled[:, key]))
    largest = [row for row in np.argsort(-filled[:, key])[:_MAX_AGGREGATES] if are_large[row]]
    for count in range(1, len(largest) + 1):
        totals = _running_totals(np.delete(filled, [*largest[:count], *np.flatnonzero(is_sum)], axis=0))
        for row in largest[:count]:
            targets = totals[:-1, key] + filled[row, key]
            stops = _nearest(totals[:, key], targets)
            if len(starts := np.flatnonzero(np.abs(totals[stops, key] - targets) <= 1e-9 * targets)):
                is_sum[row] |= are_sums(np.full(len(starts), row), totals, starts, stops[starts]).any()
    # Small counts add up by chance now and then, so without a label such rows must be a good part of the table.
    is_chance = not (is_sum & is_labelled).any() and filled[is_sum, key].max(initial=0) < 1000
    return np.zeros_like(is_sum) if is_chance and is_sum.sum() < len(values) / 50 else is_sum


def _running_totals(values: Array) -> Array:
    """Return the column sums of no rows, of the first row, of the first two, and so on."""
    return np.vstack([np.zeros(values.shape[1]), values.cumsum(axis=0)])


def _are_unlikely_by_chance(values: Array) -> Array:
    """Return whether each value is a fraction or above 10 in size. Small integers often equal a sum by chance."""
    return (np.abs(values) > 10) | (values != np.round(values))


def _nearest(ascending: Array, targets: Array) -> Array:
    """Return the position of the nearest of the ascending values to each target."""
    above = ascending.searchsorted(targets).clip(1, len(ascending) - 1)
    return above - (targets - ascending[above - 1] < ascending[above] - targets)


def _labelled_summaries(values: Array, is_labelled: Array, is_ordinary: Array) -> Array:
    """Return which labelled rows exceed every ordinary row in most variables, as a total does, or lie at the mean."""
    is_summary = np.zeros(len(values), dtype=bool)
    ordinary = values[is_ordinary]
    # A label that is on over a fifth of the rows is an ordinary category.
    if is_labelled.any() and is_labelled.sum() <= max(3, len(values) / 5) and len(ordinary) > 1:
        means = np.nansum(ordinary, axis=0) / np.count_nonzero(~np.isnan(ordinary), axis=0)
        deviations = np.sqrt(np.nansum((ordinary - means) ** 2, axis=0) / len(ordinary))
        for at in np.flatnonzero(is_labelled):
            row = values[at]
            exceeds = 2 * np.count_nonzero(row > np.fmax.reduce(ordinary)) > np.count_nonzero(~np.isnan(row))
            is_central = np.mean(np.abs(row - means) / deviations) < 0.5
            is_summary[at] = exceeds or (is_central and is_labelled.sum() <= 3)
    return is_summary


def _far_above_the_rest(values: Array) -> Array:
    """Return which few rows are, in every variable, several times the largest of a set of rows that are alike in size.

    Sums of scattered rows cannot be confirmed, but differ from large observations in that no row is near them in size.
    """
    is_above = np.zeros(len(values), dtype=bool)
    if values.shape[1] < 3 or len(values) < _ENOUGH_ROWS or not (np.nan_to_num(values, nan=1) > 0).all():
        return is_above
    logs = np.log(values)
    order = np.argsort(-np.nansum(logs - np.fmin.reduce(logs), axis=1))
    for count in range(min(_MAX_AGGREGATES, len(values) // 5), 0, -1):
        top, rest = logs[order[:count]], logs[order[count:]]
        gaps = np.fmin.reduce(top) - np.fmax.reduce(rest)
        is_apart = gaps > np.maximum(np.log(2), (np.fmax.reduce(rest) - np.fmin.reduce(rest)) / 3)
        if is_apart.all() and (np.fmax.reduce(top) <= np.log(1.01 * np.nansum(np.exp(rest), axis=0))).all():
            is_above[order[:count]] = True
            break
    return is_above


def _rows_finding(
    evidence: Evidence,
    sample: RowSample,
    positions: list[int],
    fact: str,
    stops: bool,
    with_outer_rows: Sequence[int] = (),
    code: str = "summary-row",
) -> Finding:
    """Return a finding on the rows at these positions. Its remedy leaves out `with_outer_rows`, if given."""
    labels = list(map(sample.label, positions))
    where = sample.place(positions[0]) or f"{evidence.schema.metadata.name}, row {positions[0] + 1:,}"
    if labels[0]:
        where += f" ({quoted(labels[0])})"
    if others := labels[1:]:
        where += f", like {listing(map(quoted, others), 8) if all(others) else counted(len(others), 'more row')},"
    rows = list(with_outer_rows or positions)
    remedy = _leaving_out(evidence, sample, rows)
    advice = f"Leave it out with {as_flags(remedy)}" if remedy else "Delete it"
    message = f"{where} {fact}. {advice}. If it is an observation after all, add --allow {code}."
    is_pooled = not evidence.inspection.files
    return Finding(code, message, remedy=remedy, stops=stops, rows=tuple(rows) if is_pooled else ())


def _leaving_out(evidence: Evidence, sample: RowSample, positions: list[int]) -> tuple[Setting, ...]:
    """Return the flags that leave out the rows at these ascending positions and no other row, or none if none can."""
    options = evidence.options
    metadata = evidence.schema.metadata
    if not options.transpose and not metadata.where and metadata.skips_top_with:
        if positions == list(range(sample.count - len(positions), sample.count)):
            return (Setting("skip_footer", str(options.skip_footer + len(positions))),)
        if positions == list(range(len(positions))):
            return (Setting(metadata.skips_top_with, str(metadata.lines_skipped + len(positions))),)
    labels = [sample.labels(position) for position in positions]
    for column in labels[0]:
        texts = list(dict.fromkeys(own.get(column, "") for own in labels))
        if all(texts) and sample.count_labels(column, texts) == len(positions):
            if options.transpose:
                return selecting("exclude", texts)
            return tuple(Setting("where", f"{column}!={flag.value}") for flag in selecting("where", texts))
    return ()
