"""Components that were not kept, which a figure may still show."""

from dataclasses import replace

import numpy as np

from dimred_cli.core.results.catalogue import Wanted
from dimred_cli.methods.aligning import align_axes
from dimred_cli.methods.pca.fit import PcaFit, score_variances
from dimred_cli.stats.failures import LostInRounding


def with_spare_axes(fit: PcaFit, wanted: Wanted) -> PcaFit:
    """The fit with as many components as the figures of scores need, up to the rank."""
    count = min(max(wanted.axes or (1, 2)), fit.spectrum.rank)
    if fit.model is None or not wanted.places_rows or count <= fit.k:
        return fit
    try:
        spare = fit.spectrum.axes(count, fit.matrix.by_name)[:, fit.k :]
    except LostInRounding:
        if wanted.axes:
            raise
        return fit
    axes = np.hstack([fit.axes, spare])
    if fit.alignment:
        axes = align_axes(axes, fit.matrix.variables, fit.alignment.reference).applied(axes)
    model = replace(
        fit.model,
        weights=axes,
        shares=fit.spectrum.proportions[:count],
        score_variances=score_variances(fit.matrix, axes),
    )
    return replace(fit, choice=replace(fit.choice, k=count), axes=axes, model=model)
