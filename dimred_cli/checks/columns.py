"""Checks of whole columns: identifiers, totals of other columns, and variables on another scale."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dimred_cli.checks.evidence import Evidence, rating_scale
from dimred_cli.core.arrays import Array
from dimred_cli.core.limits import MAX_JUDGED_COLUMNS, WIDEST_RATING_SCALE
from dimred_cli.core.text import listing, named, quoted
from dimred_cli.core.warnings import Finding, as_flags, selecting
from dimred_cli.readers.levels import MIN_ITEMS
from dimred_cli.summary.identifiers import ROW_COUNTER, guess_role
from dimred_cli.summary.roles import excluded_text_items

# The share of a column's variance that may be left unexplained: by an exact relation, by a total whose last digit is
# off, by a mean that was rounded, by a weighted total, and by one such as a decathlon's points that its name confirms.
_EXACT = 1e-9
_LAST_DIGIT = 1e-4
_ROUNDED = 5e-3
_WEIGHTED = 1e-3
_NAMED = 1e-2
# A column that is called a sum may have had parts that the table lacks.
_NAMED_SUM = 0.1
_SUM = r"(?i)(sub|grand )?total|sum|[합소총]계|총점"
_TOTAL = r"(?i)(.*[ _.])?(total|sum|points|pts|score|mean|average|avg|annual|overall)|subtotal|.*([합소총]계|총점|평균)"
# A relation that is not exact needs this many rows beyond the number of variables.
_SPARE_ROWS = 10
_MAX_RELATED_VARIABLES = 300
_MAX_RELATIONS = 4
# If a = b + c, the values cannot say whether a or c was computed, but the name of c may.
_DIFFERENCE = r"(?i)diff|change|delta|gain|error|spread|surplus|gap|net|차이|변화|증감"

_MIN_RATINGS = 5
_DEMOGRAPHIC = (
    r"(?i)(sex|gender|age|education|grade|group|class)(\b|_).*|.*(성별|연령대?|나이|학년|학력|직업|직급|전공|소득)"
)


def identifiers(evidence: Evidence) -> Iterator[Finding]:
    """Yield findings for the variables that look like counters or codes, but not surely enough to be left out."""
    if evidence.options.transpose:
        return
    counters = {evidence.schema.variables[at] for at in np.flatnonzero(evidence.columns.is_counter)}
    by_code: dict[str, list[str]] = {"row-counter": [], "looks-like-code": []}
    for name, values in zip(evidence.names[:MAX_JUDGED_COLUMNS], evidence.values.T):
        if name in evidence.schema.named:
            continue
        guess = guess_role(name, values, in_survey_export=False)
        if name in counters and evidence.columns.rows >= 5:
            by_code["row-counter"].append(name)
        elif guess and guess.reason != ROW_COUNTER and not evidence.is_array:
            by_code["looks-like-code"].append(name)
    facts = {"row-counter": "a count of the rows", "looks-like-code": "an identifier, a code or a date"}
    for code, names in by_code.items():
        if names:
            remedy = selecting("exclude", names)
            message = (
                f"The variables include what looks like {facts[code]}: {named(names)}. Leave that out with "
                f"{as_flags(remedy)}, or name it in --columns if it is a measurement."
            )
            yield Finding(code, message, tuple(names), remedy)


def ranks(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding for each variable that is the rank of another."""
    if len(evidence.values) < _SPARE_ROWS or len(evidence.names) > _MAX_RELATED_VARIABLES:
        return
    rows = evidence.columns.rows
    # Ties may share the mean of their ranks, which ends in a half.
    could_be_ranks = ~(evidence.values * 2 % 1 > 0).any(axis=0)
    could_be_ranks &= (evidence.low >= 1) & (evidence.low <= 2) & (evidence.high <= rows) & (2 * evidence.high > rows)
    for at in np.flatnonzero(could_be_ranks):
        own = evidence.values[:, at]
        ordered = evidence.values[np.argsort(own)[: np.count_nonzero(~np.isnan(own))]]
        steps = np.diff(ordered, axis=0)[np.diff(ordered[:, at]) > 0]
        is_monotonic = ((steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)) & ((steps != 0).mean(axis=0) > 0.5)
        # Of two columns of ranks in one order, the later is taken for the copy.
        is_monotonic[at:] &= ~could_be_ranks[at:]
        if 2 * len(steps) > len(own) and is_monotonic.any():
            yield _derived_finding({evidence.names[at]: f"the rank of {quoted(evidence.names[is_monotonic.argmax()])}"})


def _complete_rows(evidence: Evidence) -> tuple[Sequence[str], Array]:
    """Return the names and complete rows of the variables that vary and are mostly present, or none if too many."""
    is_used = (np.isnan(evidence.values).mean(axis=0) < 0.2) & (evidence.high > evidence.low)
    if not 2 <= is_used.sum() <= _MAX_RELATED_VARIABLES or evidence.schema.inputs:
        return [], np.empty((0, 0))
    values = evidence.values[:, is_used]
    return evidence.names_where(is_used), values[~np.isnan(values).any(axis=1)]


def logarithms_and_squares(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding for the variables that are the logarithm or the square of another, as made for a regression."""
    names, values = _complete_rows(evidence)
    if len(values) < _SPARE_ROWS:
        return
    scores = (values - values.mean(axis=0)) / values.std(axis=0)

    def unexplained(sources: Array) -> Array:
        return 1 - ((sources - sources.mean(axis=0)).T @ scores / (len(scores) * sources.std(axis=0)[:, None])) ** 2

    # Over a short range every function is nearly a line, so a function must fit far better than a line does.
    tolerance = np.minimum(_LAST_DIGIT, unexplained(values) / 100) - _EXACT / 100
    relations = {
        names[derived]: f"the {kind} of {quoted(names[source])}"
        for kind, sources in (("logarithm", np.log(values)), ("square", values**2))
        for source, derived in np.argwhere(np.abs(unexplained(sources)) < tolerance)
    }
    if relations:
        yield _derived_finding(relations)


class _Columns(NamedTuple):
    """The correlations and standard deviations of a sample's complete rows, for regressing variables on each other."""

    names: Sequence[str]
    correlations: Array
    deviations: Array
    rows: int
    # Whether each variable is all 0 and 1. It is false throughout for PCA, where indicators may add up to 1.
    are_indicators: Array


class _Relation(NamedTuple):
    """A column that is a linear function of others. All are given by their positions."""

    derived: int
    parts: list[int]
    kind: str


def totals(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding for the variables that are totals, means or copies of others, exactly or but for rounding."""
    names, complete = _complete_rows(evidence)
    if not complete.size:
        return
    # PCA inverts no matrix, and is often given an indicator for every category.
    are_indicators = ((complete == 0) | (complete == 1)).all(axis=0) & (evidence.options.command != "pca")
    columns = _Columns(names, np.corrcoef(complete.T), complete.std(axis=0), len(complete), are_indicators)
    if not np.isfinite(columns.correlations).all():
        return
    eigenvalues = np.linalg.eigvalsh(columns.correlations)
    # With as many independent columns as distinct rows, any further column is a combination of them.
    if len({row.tobytes() for row in complete}) < np.count_nonzero(eigenvalues > _EXACT) + 3:
        return
    independent: list[int] = list(range(len(names)))
    relations: list[_Relation] = []
    has_spare_rows = len(complete) >= len(names) + _SPARE_ROWS
    if eigenvalues[0] < _ROUNDED:
        # The closest relations go first, since among trending series they would be lost in the looser ones.
        for tolerance in (_EXACT, _LAST_DIGIT, _ROUNDED) if has_spare_rows else (_EXACT,):
            independent, found = _relations(columns, independent, tolerance)
            relations += found
    if has_spare_rows:
        relations += _named_totals(columns, independent)
    if relations:
        described = ((derived, kind, named((names[at] for at in parts), 4)) for derived, parts, kind in relations)
        yield _derived_finding({names[derived]: f"{kind} of {parts}" for derived, kind, parts in described})


def _regress(columns: _Columns, column: int, others: list[int]) -> tuple[float, list[int]]:
    """Return 1 − R² for a column regressed on the others, and the predictors whose weights are clearly not 0."""
    inverse = np.linalg.inv(columns.correlations[np.ix_(others, others)])
    weights = inverse @ columns.correlations[others, column]
    residual = float(1 - weights @ columns.correlations[others, column])
    errors = np.sqrt(max(residual, _EXACT) * inverse.diagonal() / (columns.rows - len(others)))
    return residual, [at for at, is_part in zip(others, np.abs(weights) > 4 * errors) if is_part]


def _relations(columns: _Columns, among: Sequence[int], tolerance: float) -> tuple[list[int], list[_Relation]]:
    """Return the independent columns, and the totals found by regressing each column on those before it."""
    independent: list[int] = []
    relations = []
    unexplained = 0
    for column in among:
        residual, parts = _regress(columns, column, independent)
        if residual > tolerance:
            independent.append(column)
            continue
        relation = _as_total(columns, [*parts, column]) if parts else None
        if relation and (tolerance != _LAST_DIGIT or relation.kind in ("the total", "the mean")):
            relations.append(relation)
            independent = [at for at in (*independent, column) if at != relation.derived]
        elif tolerance == _LAST_DIGIT:
            # A large part can follow this closely from its total alone, before the small parts have had their turn.
            independent.append(column)
        else:
            unexplained += 1
    # In spectra and in trending series many columns follow from the others, and none of those is a total.
    if unexplained > len(among) / 4 or (tolerance == _ROUNDED and len(relations) > len(among) / 2):
        return independent, []
    return independent, relations


def _named_totals(columns: _Columns, independent: list[int]) -> Iterator[_Relation]:
    """Yield a relation for the first or last column if its name is that of a total and the others nearly predict it."""
    totals_by_name = [at for at in independent if re.fullmatch(_TOTAL, columns.names[at])]
    for column in dict.fromkeys(independent[-1:] + independent[:1]):
        if column in totals_by_name and len(totals_by_name) <= 2 and len(independent) > 3:
            others = [at for at in independent if at != column]
            tolerance = _NAMED_SUM if re.fullmatch(_SUM, columns.names[column]) else _NAMED
            if _regress(columns, column, others)[0] < tolerance:
                yield _Relation(column, others, "named like a total, and is nearly a combination")
                return


def _as_total(columns: _Columns, members: list[int]) -> _Relation | None:
    """Return the relation among columns that are nearly dependent, if one is a total of the rest."""
    names, correlations, deviations, _, are_indicators = columns
    if len(members) == 2:
        is_copy = 1 - correlations[members[0], members[1]] ** 2 < _EXACT
        return _Relation(members[1], members[:1], "a copy") if is_copy else None
    with_mixed_signs = None
    # A total usually comes last or first. One in the middle needs its name, or more parts than a difference has.
    middle = [at for at in members[1:-1] if len(members) > 3 or re.fullmatch(_TOTAL, names[at])]
    largest = sorted(middle, key=lambda at: -correlations[at, members].sum())[:2]
    for derived in members[-1:] if re.search(_DIFFERENCE, names[members[-1]]) else (members[-1], members[0], *largest):
        parts = [at for at in members if at != derived]
        among_parts = correlations[np.ix_(parts, parts)]
        weights = np.linalg.lstsq(among_parts, correlations[parts, derived])[0]
        residual = 1 - weights @ correlations[parts, derived]
        # Parts that nearly follow from each other would explain any column that goes with them.
        if residual > _ROUNDED or np.linalg.eigvalsh(among_parts)[0] < 20 * residual:
            continue
        slopes = weights * deviations[derived] / deviations[parts]
        are_equal = np.ptp(np.abs(slopes)) < 0.1 * np.abs(slopes).mean()
        if (slopes > 0).all() and are_equal:
            return _Relation(derived, parts, "the mean" if abs(slopes.sum() - 1) < 0.05 else "the total")
        if (slopes > 0).all() and residual < _WEIGHTED:
            return _Relation(derived, parts, "a weighted total" if residual < _EXACT else "nearly a weighted total")
        if are_indicators[members].all() and np.allclose(slopes, -1):
            return _Relation(derived, parts, "1 minus the total")
        if (slopes > 0).any() and are_equal:
            # Reverse-scored items have negative signs in a total.
            with_mixed_signs = with_mixed_signs or _Relation(derived, parts, "a sum or a difference")
    return with_mixed_signs


def _derived_finding(relations: Mapping[str, str]) -> Finding:
    """Return the finding for variables that each have a relation to others, such as "the rank of 'x'"."""
    remedy = selecting("exclude", relations)
    facts = [f"{quoted(name)} is {relation}" for name, relation in relations.items()]
    if len(facts) > _MAX_RELATIONS:
        facts[_MAX_RELATIONS:] = [f"there are {len(facts) - _MAX_RELATIONS} more such variables"]
    message = f"{'; '.join(facts)}. The same information then counts twice, which {as_flags(remedy)} prevents."
    return Finding("derived-column", message, tuple(relations), remedy)


def other_scales(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding for a few variables, such as age, that are on another scale than the ratings around them."""
    schema = evidence.schema
    groups = excluded_text_items(schema.metadata, schema.excluded)
    ratings_in_words = sum(
        len(items.names) for items in groups if len(items.names) >= MIN_ITEMS and items.is_known_scale
    )
    are_ratings = _are_ratings(evidence)
    ratings = ratings_in_words + int(are_ratings.sum())
    # A sample in which a variable does not vary says nothing of its scale.
    are_others = ~are_ratings & (evidence.high > evidence.low)
    names = tuple(name for name in evidence.names_where(are_others) if name not in schema.named)
    if names and ratings >= max(_MIN_RATINGS, 2 * int(are_others.sum())) and not evidence.options.transpose:
        remedy = selecting("exclude", names)
        ranges = zip(evidence.names, evidence.low, evidence.high)
        described = listing(f"{quoted(name)} ({low:g} to {high:g})" for name, low, high in ranges if name in names)
        message = (
            f"Beside {ratings:,} ratings, the variables include {described}, on another scale. Leave such columns out "
            f"with {as_flags(remedy)}, or name them in --columns if they are items."
        )
        yield Finding("mixed-scales", message, names, remedy)


def _are_ratings(evidence: Evidence) -> Array:
    """Return whether each variable is an item: on the commonest rating scale, or on another that several share."""
    low, high = evidence.low, evidence.high
    scale = rating_scale(evidence.values)
    if scale is None:
        return np.zeros(len(low), dtype=bool)
    could_be = evidence.are_whole & (low >= min(scale.low, 0)) & (high <= WIDEST_RATING_SCALE)
    has_shared_top = (high[:, None] == high[could_be]).sum(axis=1) >= MIN_ITEMS
    # The two lowest answers alone, on a long scale, are the codes of something like sex.
    is_binary = (high - low <= 1) & (low <= 1) & (scale.high - scale.low >= 3)
    is_demographic = np.array([bool(re.fullmatch(_DEMOGRAPHIC, name)) for name in evidence.names])
    is_demographic &= (low != scale.low) | (high != scale.high)
    # In a small sample, most items may fall one short of the top.
    return could_be & (has_shared_top | ((high <= scale.high + 1) & ~is_binary)) & ~is_demographic
