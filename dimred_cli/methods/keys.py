"""The names, order and signs that the user gives to factors, by --scales, --names and --orient."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import UsageError
from dimred_cli.core.text import named, quoted
from dimred_cli.methods.alignment import orienting_signs
from dimred_cli.methods.factors import Factors, Scales
from dimred_cli.stats.factor_solution import congruences


class ScoringKey(NamedTuple):
    """One key of --scales: a variable, the scale that it is an item of, and whether it is reverse-scored there."""

    variable: str
    scale: str
    # None if the user has not said, so that the item's correlations with the rest of its scale decide.
    reversed: bool | None


def apply_keys(factors: Factors, lines: Sequence[ScoringKey]) -> tuple[Factors, Scales]:
    """Return the factors with the names, order and signs that the keys of --scales give them, and those scales.

    A factor is matched to a scale by its items, because the order and signs of factors differ from sample to sample.
    Raise UsageError if --names contradicts the keys.
    """
    scale_names, keys = _key_matrix(lines, factors)
    scale_of = _match_scales(factors, keys)
    signs = np.ones(factors.k)
    for factor, scale in scale_of.items():
        signs[factor] = -1 if keys[:, scale] @ factors.solution.pattern[:, factor] < 0 else 1

    names = _factor_names(factors, scale_names, scale_of)
    order = _factor_order(factors, names, scale_of)
    if factors.options.names:
        order = _order_for_given_names(factors, names, order, scale_names)
        names = [factors.options.names[order.index(factor)] for factor in range(factors.k)]
    for factor, scale in scale_of.items():
        scale_names[scale] = names[factor]

    solution = factors.solution.reorder(np.array(order), signs[order])
    keyed = replace(factors, solution=solution, keyed_names=tuple(names[factor] for factor in order))
    if set(scale_names) <= set(keyed.names):
        by_factor = np.argsort([keyed.names.index(name) for name in scale_names])
        scale_names = [scale_names[at] for at in by_factor]
        keys = keys[:, by_factor]
    return keyed, keyed.scales_of(scale_names, keys)


def orient_factors(factors: Factors, keyed: Scales | None) -> Factors:
    """Return the factors with the signs of --orient, or raise UsageError if it would reverse one that has keys."""
    orient = factors.options.orient or ()
    signs = orienting_signs(factors.solution.structure, factors.variables, orient)
    for name, variable, sign in zip(factors.names, orient, signs):
        if sign < 0 and keyed and name in keyed.names:
            raise UsageError(
                f"By the keys of --scales, {quoted(name)} falls as {quoted(variable)} rises, and --orient says the "
                "opposite. Leave out --orient, or reverse the keys."
            )
    return replace(factors, solution=factors.solution.reorder(np.arange(factors.k), signs)) if orient else factors


def _key_matrix(lines: Sequence[ScoringKey], factors: Factors) -> tuple[list[str], Array]:
    """Return the scales' names, and variables by scales: 1 for an item, -1 for a reversed item, and 0 otherwise."""
    names = list(dict.fromkeys(line.scale for line in lines))
    positions = {name: at for at, name in enumerate(factors.variables)}
    keys = np.zeros((len(positions), len(names)))
    for line in lines:
        keys[positions[line.variable], names.index(line.scale)] = -1 if line.reversed else 1
    for scale in dict.fromkeys(line.scale for line in lines if line.reversed is None):
        items = [positions[line.variable] for line in lines if line.scale == scale]
        is_opposed = _opposed_items(factors.correlation[np.ix_(items, items)], factors.options.cutoff)
        keys[items, names.index(scale)] = np.where(is_opposed, -1, 1)
    return names, keys


def _opposed_items(correlation: Array, cutoff: float) -> Array:
    """Return whether each item of a scale has a loading of −cutoff or less on the scale's first principal component.

    The component points the way of most items, or of the first item if they are evenly split.
    """
    values, vectors = np.linalg.eigh(correlation)
    loadings = vectors[:, -1] * np.sqrt(values[-1])
    direction = np.sign(np.sign(loadings).sum()) or np.sign(loadings[0])
    return direction * loadings <= -cutoff


def _match_scales(factors: Factors, keys: Array) -> dict[int, int]:
    """Return the position of the scale that measures each factor, for the factors that have such a scale.

    The factor must hold over half of the scale's grouped items. A total of several factors can match only a general
    factor. Where nested scales compete, the most congruent wins; separate scales that share a factor both lose.
    """
    is_item = (keys != 0).astype(int)
    shared = is_item.T @ np.abs(factors.groups.keys(factors.k))
    is_total = factors.factors_spanned(keys) > 1
    is_candidate = (2 * shared > shared.sum(axis=1, keepdims=True)) & ~is_total[:, None]
    if factors.general_count:
        is_candidate[is_total, 0] = True

    congruence = np.abs(congruences(keys, factors.solution.pattern))
    scale_of = {}
    for factor in range(factors.k):
        scales = np.flatnonzero(is_candidate[:, factor])
        if len(scales):
            best = int(scales[congruence[scales, factor].argmax()])
            if (is_item[:, best] @ is_item[:, scales]).all():
                scale_of[factor] = best
    return scale_of


def _is_numbered(name: str) -> bool:
    """Return whether a name is a default one, such as F2."""
    return re.fullmatch(r"F\d+", name) is not None


def _factor_names(factors: Factors, scale_names: Sequence[str], scale_of: dict[int, int]) -> list[str]:
    """Return each factor's name before --names applies. `scale_of` maps a factor's position to that of its scale."""
    names = factors.default_names
    unused = (f"F{number}" for number in count(1) if f"F{number}" not in {*scale_names, *names})
    for factor, name in enumerate(names):
        if factor in scale_of:
            scale = scale_names[scale_of[factor]]
            # The names from --align-to say more than the numbers in a saved `groups` table.
            yields_to_reference = factors.alignment and _is_numbered(scale) and name not in scale_names
            names[factor] = name if yields_to_reference else scale
        elif name in scale_names:
            names[factor] = next(unused)
    return names


def _factor_order(factors: Factors, names: Sequence[str], scale_of: dict[int, int]) -> list[int]:
    """Return the factors' positions in the order of the keys. Aligned, general and unmatched factors stay in place.

    If every name is like F2, the numbers give the order instead, for unmatched factors too.
    """
    order = list(range(factors.k))
    if factors.alignment:
        return order
    ranks = scale_of
    if all(map(_is_numbered, names)):
        ranks = {factor: int(name[1:]) for factor, name in enumerate(names)}
    places = sorted(factor for factor in ranks if factor >= factors.general_count)
    for place, factor in zip(places, sorted(places, key=ranks.__getitem__)):
        order[place] = factor
    return order


def _order_for_given_names(
    factors: Factors, names: Sequence[str], order: Sequence[int], scale_names: Sequence[str]
) -> list[int]:
    """Return the factors' positions in the order of --names, or raise if those names contradict the keys."""
    given = list(factors.options.names or ())
    keyed = {name: factor for factor, name in enumerate(names) if name in scale_names}
    if lost := [name for name in keyed if name not in given and not _is_numbered(name)]:
        raise UsageError(f"--scales names a factor {named(lost)}, which --names lacks. Leave out --names, or add it.")
    if unmatched := [name for name in given if name in scale_names and name not in keyed]:
        raise UsageError(
            f"--names has {named(unmatched)}, but the items that --scales gives that name form no single factor. "
            "Leave out --names, or change --k or the keys."
        )

    others = (factor for factor in order if not (names[factor] in keyed and names[factor] in given))
    new_order = [keyed[name] if name in keyed else next(others) for name in given]
    fixed = factors.k if factors.alignment else factors.general_count
    for place in range(fixed):
        if new_order[place] != place:
            raise UsageError(
                f"--names calls factor {place + 1} {quoted(given[place])}, but by its items it is "
                f"{quoted(names[place])}, and it cannot change places. Reorder --names, or leave it out."
            )
    return new_order
