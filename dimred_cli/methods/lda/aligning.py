"""Giving the discriminant axes the signs of a reference."""

from dataclasses import replace

import numpy as np

from dimred_cli.core.errors import DataError
from dimred_cli.core.words import named
from dimred_cli.methods.aligning import Alignment, Reference, align_axes
from dimred_cli.methods.lda.discriminant import Discriminant
from dimred_cli.methods.lda.selection import Selection
from dimred_cli.stats.discriminant.axes import structure


def aligned(found: Discriminant, selection: Selection, reference: Reference) -> tuple[Discriminant, Alignment]:
    if reference.holds_coefficients:
        reference = _with_loadings(reference, selection)
    alignment = align_axes(found.loadings, selection.variables, reference)
    turned = replace(
        found, coefficients=alignment.applied(found.coefficients), loadings=alignment.applied(found.loadings)
    )
    return turned, alignment


def _with_loadings(reference: Reference, selection: Selection) -> Reference:
    """The loadings that its axes have in these rows. Coefficients work together, so every variable must be here."""
    present = set(selection.candidates)
    if absent := [name for name in reference.variables if name not in present]:
        raise DataError(
            f"{reference.title} was saved in format 1, without loadings, and they cannot be worked out without "
            f"{named(absent)}. Fit its data again with --save, or give --align-to its loadings table."
        )
    loadings = structure(selection.moments.within, np.nan_to_num(reference.rows_for(selection.candidates)))
    positions = {name: at for at, name in enumerate(selection.candidates)}
    return replace(reference, loadings=loadings[[positions[name] for name in reference.variables]])
