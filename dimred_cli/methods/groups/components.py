"""The principal components of one group."""

from dataclasses import replace

from dimred_cli.core.frozen import frozen
from dimred_cli.core.results.table import numbered
from dimred_cli.methods.groups.refits import WITHOUT_SCREE, Axes
from dimred_cli.methods.pca.fit import PcaFit, fit_pca
from dimred_cli.summary.summary import Summary


@frozen
class ComponentRefit:
    fit: PcaFit
    keeps_order = True

    @property
    def pooled(self) -> Axes:
        return _axes(self.fit)

    @property
    def allows_constants(self) -> bool:
        """Covariances divide by no deviation. In a table of counts, nearly every group has such a variable."""
        return not self.fit.matrix.standardize and not self.fit.settings.pareto

    def of(self, summary: Summary) -> Axes:
        settings = replace(self.fit.settings, k=self.fit.k)
        reference = self.pooled.as_reference
        if not settings.robust:
            return _axes(fit_pca(summary, settings, WITHOUT_SCREE, reference))
        from dimred_cli.methods.pca.robust import fit_robust_pca, fitted_values

        assert summary.rows
        return _axes(fit_robust_pca(summary, fitted_values(summary, summary.rows), settings, WITHOUT_SCREE, reference))


def _axes(fit: PcaFit) -> Axes:
    return Axes(fit.matrix.variables, numbered("PC", fit.k), fit.axes, fit.spectrum.proportions[: fit.k], fit.notices)
