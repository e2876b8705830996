"""How well a fit agrees with what it was aligned to. Without an alignment there is nothing to show."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from dimred_cli.core.notices import Notice
from dimred_cli.core.results.report import Cell, Grid, Part, Section
from dimred_cli.core.results.result import Tables
from dimred_cli.core.results.table import Table
from dimred_cli.core.words import counted, listing
from dimred_cli.methods.aligning import Alignment
from dimred_cli.methods.presenting.loadings import MOST_ROWS, rest_note

# Below this, Lorenzo-Seva and ten Berge's (2006) judges saw two factors as different.
FAIR = 0.85


def alignment_notices(alignment: Alignment | None, names: Sequence[str]) -> Iterator[Notice]:
    if alignment is None:
        return
    if weak := [f"{name} ({value:.2f})" for name, value in zip(names, alignment.congruences) if value < FAIR]:
        yield Notice(
            "weak-alignment",
            f"The congruence with {alignment.reference.title} is below {FAIR} for {listing(weak)}, so those scores "
            "cannot be compared with its scores. Check what has changed in the data, or leave out --align-to.",
        )


def alignment_tables(alignment: Alignment | None, names: Sequence[str]) -> Tables:
    if alignment is None:
        return {}
    return {"congruence": partial(Table.of, component=list(names), congruence=alignment.congruences)}


def alignment_sections(alignment: Alignment | None, names: Sequence[str], variables: int) -> list[Section]:
    """`variables` is how many the fit has."""
    if alignment is None:
        return []
    reference = alignment.reference
    partners = alignment.partner_names
    rows: list[list[Cell]] = [
        [name, partner, float(congruence) if partner else None]
        for name, partner, congruence in zip(names, partners, alignment.congruences)
    ]
    parts: list[Part] = [
        f"Aligned to {reference.title} by {counted(alignment.shared, 'shared variable')}, of {variables:,} here and "
        f"{len(reference.variables):,} there.",
        Grid(["component", "compared with", "congruence"], rows[:MOST_ROWS], bounded=["congruence"]),
        *rest_note(MOST_ROWS, len(rows), "components", "congruence"),
    ]
    if np.isnan(alignment.congruences[alignment.partners >= 0]).any():
        parts.append("Congruence with a column of zeros is undefined.")
    if reference.holds_coefficients:
        parts.append("That model has no loadings, so they are those that its axes have in these rows.")
    if unused := [name for name in reference.names if name not in partners]:
        parts.append(f"Without a counterpart here: {listing(unused, 12)}.")
    return [Section("Congruence", parts)]


def alignment_for_methods(alignment: Alignment | None, taken: str) -> list[str]:
    """`taken` says what the fit took from the reference, as in "The components took their signs"."""
    if alignment is None:
        return []
    return [
        f"{taken} from a reference solution, with which they were compared by Tucker's (1951) congruence over "
        f"{counted(alignment.shared, 'shared variable')}."
    ]
