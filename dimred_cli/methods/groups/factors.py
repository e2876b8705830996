"""The factors of one group."""

from dataclasses import replace

import numpy as np

from dimred_cli.core.frozen import frozen
from dimred_cli.methods.fa.fit import FaFit, fit_fa
from dimred_cli.methods.groups.refits import WITHOUT_SCREE, Axes
from dimred_cli.summary.summary import Summary

# Random restarts take about fifty times as long as one extraction.
_MOST_GROUPS_WITH_RESTARTS = 10


@frozen
class FactorRefit:
    fit: FaFit
    group_count: int
    allows_constants = False
    keeps_order = False

    @property
    def pooled(self) -> Axes:
        return _axes(self.fit)

    def of(self, summary: Summary) -> Axes:
        factors = self.fit.factors
        # Only the loadings are wanted, so neither scores nor a general factor may cost a group its fit.
        settings = replace(factors.settings, k=factors.k, score_method="regression", hierarchical=False)
        reference = self.pooled.as_reference
        if settings.rotation == "target":
            # The pooled fit's own target puts the factors in its order too.
            assert factors.alignment
            reference = factors.alignment.reference
        restarts = self.group_count <= _MOST_GROUPS_WITH_RESTARTS
        axes = _axes(fit_fa(summary, settings, WITHOUT_SCREE, reference=reference, restarts=restarts))
        # The keys of --scales may have turned a pooled factor away from the target's sign.
        is_opposed = (axes.loadings * factors.pattern).sum(axis=0) < 0
        return replace(axes, loadings=np.where(is_opposed, -axes.loadings, axes.loadings))


def _axes(fit: FaFit) -> Axes:
    factors = fit.factors
    return Axes(factors.variables, factors.names, factors.pattern, factors.shares, fit.notices)
