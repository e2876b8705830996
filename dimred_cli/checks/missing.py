"""Checks of missing values: codes and zeros that stand for them, and variables that have too many."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from dimred_cli.checks.evidence import Evidence, rating_scale
from dimred_cli.core.arrays import Array
from dimred_cli.core.compatibility import policies_that_keep_rows
from dimred_cli.core.text import counted, listing, named
from dimred_cli.core.warnings import Finding, Setting, as_flags, selecting
from dimred_cli.summary.schema import positions_of

# The usual codes for a missing value: 99, 998, 777, 999.9, the limits of an integer type, and round negative numbers.
_CODE = r"-?(9+[6-9]|6{2,}|7{2,}|8{2,}|9+\.9+|3276[78]|65535|2147483647|1e\+\d+)|-[1-9]0+|-1{2,}|-9"
_CODE_IF_IT_RECURS = r"-1|-\d{2,}|10{4,}"
_ONE_DIGIT_CODES = (7, 8, 9, -1, -2, -3, -7, -8, -9)
_MAX_CODES = 4
# A code must lie this many times the range of the other values beyond them, or half as far if it recurs.
_RANGES_APART = 3
# A value recurs if it occurs this often, and a range is trusted if it is that of this many values.
_SEVERAL = 5

# Zero stands apart if the other values' mean is this many deviations above it, and their minimum is not far below that.
_DEVIATIONS_ABOVE_ZERO = 3.5
_LEAST_SHARE_OF_MEAN = 0.3
_MIN_DISTINCT_BESIDE_ZERO = 10
_MANY_VARIABLES = 20

_NEARLY_ALL = 0.8
_MAX_MISSING_CHOICES = (0.5, 0.4, 0.3, 0.2, 0.1, 0.05, 0)


def codes_apart(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding for the codes such as −200 or 9999 that stand far apart from their variables' other values."""
    # For each code, how often it occurs in each variable where it stands apart.
    counts: dict[float, Array] = defaultdict(lambda: np.zeros(len(evidence.names), dtype=int))
    with_other_outliers = 0
    for at, sampled in enumerate(evidence.sorted_values):
        extremes = evidence.extremes[:, at]
        beyond_sample = {*extremes[(extremes < evidence.low[at]) | (extremes > evidence.high[at])].tolist()}
        values = np.sort(np.append(sampled, list(beyond_sample))) if beyond_sample else sampled
        for outliers in (_apart_at_the_top(values), -_apart_at_the_top(-values[::-1])):
            codes = [value for value in dict.fromkeys(outliers.tolist()) if _is_code(value, outliers)]
            with_other_outliers += len(outliers) > 0 and not codes
            for code in codes:
                counts[code][at] = np.count_nonzero(outliers == code)
    # Among heavy tails, such as those of read counts, some outlier is 99 by chance.
    found = {code: own for code, own in counts.items() if not 0 < code < 1000 or own.sum() > with_other_outliers / 2}
    if found:
        is_sure = any(own.sum() > 1 or code < 0 or code >= 999 for code, own in found.items())
        marks = {code: (own > 0) | _is_outlying(code, evidence) for code, own in found.items()}
        yield _codes_finding(evidence, marks, is_sure)


def _apart_at_the_top(values: Array) -> Array:
    """Return the highest of the ascending values, up to `_MAX_CODES` distinct ones, if they are far above the rest."""
    apart = start = len(values)
    for _ in range(_MAX_CODES if len(values) else 0):
        start = int(values.searchsorted(values[start - 1]))
        if start < _SEVERAL or values[0] == values[start - 1]:
            break
        low, high, outlier = values[0], values[start - 1], values[start]
        recurs = np.count_nonzero(values[start:] == outlier) >= _SEVERAL
        ranges = _RANGES_APART / 2 if recurs else _RANGES_APART
        is_far = outlier - high > ranges * (high - low) and abs(outlier) > 2 * min(abs(low), abs(high))
        # The caller mirrors the values to look at their bottom, so this is the one negative number among quantities.
        has_its_own_sign = high <= 0 < outlier
        if has_its_own_sign and not re.fullmatch(_CODE, _written(-outlier)):
            # −1 may be the next value after 0, so it must recur and be several steps away.
            has_its_own_sign = (
                recurs
                and (outlier == 1 or outlier > 9)
                and outlier - high > _SEVERAL * (high - low) / len(set(values[:start].tolist()))
            )
        if is_far or has_its_own_sign:
            apart = start
    return values[apart:]


def _is_code(value: float, outliers: Array) -> bool:
    """Return whether an outlying value looks like a code for a missing value.

    A usual code, such as 999, always does. A number such as -1 does only if it recurs among the variable's `outliers`.
    """
    recurs = np.count_nonzero(outliers == value) >= _SEVERAL
    return bool(re.fullmatch(f"{_CODE}|{_CODE_IF_IT_RECURS}" if recurs else _CODE, _written(value)))


def _written(code: float) -> str:
    """Return a code as it was typed, although single precision may have stored a fraction only roughly."""
    return f"{code:.7g}" if code % 1 else f"{code:.15g}"


def _is_outlying(code: float, evidence: Evidence) -> Array:
    """Return whether a number that is a code elsewhere in the table lies well beyond each variable's other values."""
    is_code = evidence.values == code
    others = np.where(is_code, np.nan, evidence.values)
    low = np.fmin.reduce(others, axis=0)
    high = np.fmax.reduce(others, axis=0)
    is_close = np.maximum(low - code, code - high) < (high - low) / 2
    return (is_code.any(axis=0) | (evidence.extremes == code).any(axis=0)) & (~is_close | ((code < 0) & (low >= 0)))


def codes_among_ratings(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding for codes of one digit, such as 9 or −1, in the items of a scale that does not reach them."""
    values = evidence.values
    is_candidate = np.isin(values, _ONE_DIGIT_CODES)
    if not is_candidate.any():
        return
    others = np.where(is_candidate, np.nan, values)
    scale = rating_scale(others)
    if not scale:
        return
    are_items = evidence.are_whole & ~((others < scale.low) | (others > scale.high)).any(axis=0)
    present = set(values[:, are_items][is_candidate[:, are_items]].tolist())
    # On a scale that runs up to 9, or down to −3, the candidates next to the other values are answers too.
    low, high = scale
    while high + 1 in present:
        high += 1
    while low - 1 in present:
        low -= 1
    codes = {code: are_items & (values == code).any(axis=0) for code in sorted(present) if not low <= code <= high}
    if np.sum(list(codes.values())) >= 2:
        yield _codes_finding(evidence, codes, is_sure=False)


def _codes_finding(evidence: Evidence, codes: Mapping[float, Array], is_sure: bool) -> Finding:
    """Return the finding for these codes, each of which is given with the variables in which it is one."""
    schema = evidence.schema
    remedy: list[Setting] = []
    for code, marks in codes.items():
        may_occur = (evidence.extremes[0] <= code) & (code <= evidence.extremes[-1])
        if evidence.inspection.sample.is_whole:
            may_occur = (evidence.values == code).any(axis=0)
        # --na applies to every column, in some of which the number may be real.
        may_be_a_label = 0 < code < 100 and (schema.target or schema.weights or schema.covariates)
        if (may_occur & ~marks).any() or may_be_a_label:
            remedy += selecting("recode", evidence.names_where(marks), f":{_written(code)}=NA")
        else:
            remedy.append(Setting("na", _written(code)))
    marks = np.logical_or.reduce(list(codes.values()))
    others = evidence.values[:, marks][~np.isin(evidence.values[:, marks], list(codes))]
    names = evidence.names_where(marks)
    message = (
        f"{listing(map(_written, codes), 10)} in {named(names)} stands apart from the other values "
        f"({np.nanmin(others):g} to {np.nanmax(others):g}). If it means no value, add {as_flags(remedy)}. If it is "
        "real, add --allow missing-code."
    )
    return Finding("missing-code", message, names, tuple(remedy), stops=is_sure)


def zeros_apart(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding for the variables, such as a pulse, whose zeros are far below all their other values."""
    is_zero = evidence.values == 0
    zeros = is_zero.sum(axis=0)
    have_gap = np.zeros(len(evidence.names), dtype=bool)
    are_apart = np.zeros(len(evidence.names), dtype=bool)
    recoded = (name for rule in evidence.schema.parsing.recodes if rule.new == 0 for name in rule.columns)
    for at in np.flatnonzero((evidence.low == 0) & ~evidence.are_among(recoded)):
        others = evidence.sorted_values[at][zeros[at] :]
        steps = np.diff(others)
        if np.count_nonzero(steps) >= _MIN_DISTINCT_BESIDE_ZERO and others[0] > _SEVERAL * np.median(steps[steps > 0]):
            mean = others.mean()
            have_gap[at] = True
            are_apart[at] = mean > _DEVIATIONS_ABOVE_ZERO * others.std() and others[0] > _LEAST_SHARE_OF_MEAN * mean
    # Where many variables have zeros and few of those stand apart, the table is sparse and a zero is what it says.
    if not are_apart.any() or np.count_nonzero(zeros) > max(_MANY_VARIABLES, 2 * are_apart.sum()):
        return
    # A skewed variable's mean is few deviations above zero, but its zeros are in the same rows as another's.
    in_both = is_zero[:, have_gap].T.astype(float) @ is_zero
    goes_with = in_both >= np.maximum(_SEVERAL, _NEARLY_ALL * np.minimum(zeros[have_gap, None], zeros))
    are_apart[have_gap] |= goes_with[:, are_apart].any(axis=1)
    names = evidence.names_where(are_apart)
    remedy = selecting("recode", names if len(names) <= _MANY_VARIABLES else ["*"], ":0=NA")
    least = [evidence.sorted_values[at][zeros[at]] for at in np.flatnonzero(are_apart)]
    message = (
        f"0 stands apart from the other values of {named(names)}, which begin at "
        f"{listing(f'{value:g}' for value in least)}. If it means not measured, add {as_flags(remedy)}."
    )
    yield Finding("zero-as-missing", message, names, remedy)


def lost_classes(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding for the classes that have no complete row, where incomplete rows are left out."""
    options = evidence.options
    if options.command not in ("lda", "inspect") or options.keeps_incomplete_rows:
        return
    sampled = positions_of(evidence.names, evidence.inspection.variables)
    lost = {}
    for label, (complete, rows, *missing) in (evidence.inspection.class_counts or {}).items():
        lacks_all = np.array(missing)[sampled] == rows
        if not complete and rows >= _SEVERAL and lacks_all.any() and not lacks_all.all():
            lost[label] = lacks_all
    if lost:
        names = evidence.names_where(np.logical_or.reduce(list(lost.values())))
        remedy = selecting("exclude", names)
        message = (
            f"The class {named(lost)} has no value of {named(names)}, so none of its rows is complete and it drops out "
            f"of the fit. Keep it with {as_flags(remedy)}, or with --missing mean."
        )
        yield Finding("lost-class", message, names, remedy)


def mostly_missing(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding for variables that are nearly all missing, or whose missing values cost most of the rows."""
    options = evidence.options
    shares = evidence.missing / evidence.columns.observations
    is_missing = np.isnan(evidence.values) & (shares > 0)
    # With more variables than rows, pairwise deletion gives no valid matrix and no scores.
    is_wide = len(evidence.schema.variables) > evidence.columns.rows
    needs_complete_rows = options.missing is None or (is_wide and options.missing == "pairwise")
    limit = None
    if needs_complete_rows and shares.any() and is_missing.any(axis=1).mean() > 0.5:
        limit = _best_max_missing(is_missing, shares, [0] if is_wide else _MAX_MISSING_CHOICES)

    if limit is not None:
        names = evidence.names_where(shares > limit)
        flag = Setting("max_missing", f"{limit:g}")
        complete = 1 - is_missing[:, shares <= limit].any(axis=1).mean()
        keep_all = ", or keep them all with --missing mean" if "mean" in policies_that_keep_rows(options) else ""
        message = (
            f"Over half of the rows lack some value, but {complete:.0%} are complete without {named(names, 4)}. Leave "
            f"such variables out with {flag}{keep_all}."
        )
        yield Finding("mostly-missing", message, names, (flag,))
    elif (names := evidence.names_where(shares >= _NEARLY_ALL)) and np.median(shares) < 0.5:
        remedy = selecting("exclude", names)
        message = (
            f"{shares[shares >= _NEARLY_ALL].min():.0%} or more of the {counted(evidence.columns.rows, 'row')} have no "
            f"value of {named(names)}. Leave such variables out with {as_flags(remedy)}, or with --max-missing 0.5."
        )
        yield Finding("mostly-missing", message, names, remedy)


def _best_max_missing(is_missing: Array, shares: Array, choices: Sequence[float]) -> float | None:
    """Return the --max-missing that best trades rows for variables, in which a variable counts double.

    The result is None if no choice keeps half of the rows and a quarter of the variables.
    """
    scores = {}
    for limit in choices:
        is_kept = shares <= limit
        complete = 1 - is_missing[:, is_kept].any(axis=1).mean()
        if complete >= 0.5 and is_kept.sum() >= max(2, len(shares) / 4):
            scores[limit] = complete * is_kept.sum() ** 2
    return max(scores, key=scores.__getitem__, default=None)
