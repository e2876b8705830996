"""Everything that follows from a factor solution, and the tables that show it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dimred_cli.analysis.evidence import Evidence
from dimred_cli.analysis.matrices import Matrix
from dimred_cli.core.arrays import Array
from dimred_cli.core.options import FaOptions
from dimred_cli.core.table import Table, numbered, padded
from dimred_cli.stats.factor.groups import Groups
from dimred_cli.stats.factor.indices import FitIndices, fit_indices, residuals, sampling_adequacy
from dimred_cli.stats.factor.reliability import Scale, describe_scale
from dimred_cli.stats.factor.rotation import RotationSettings
from dimred_cli.stats.factor.scores import SCORE_METHODS, determinacy
from dimred_cli.stats.factor.solution import Solution, explained, solve
from dimred_cli.stats.matrices import inverse
from dimred_cli.stats.moments.covariance import Covariance


def fit_factors(
    covariance: Covariance, k: int, options: FaOptions, by_name: Array, standardize: bool, restarts: bool = True
) -> Solution:
    rotation = RotationSettings(
        options.rotation,
        not options.no_normalize,
        options.starts,
        options.seed,
        options.promax_recipe,
        options.promax_power,
    )
    deviations = None if standardize else covariance.deviations
    return solve(covariance.correlation, k, options.method, rotation, by_name, deviations, restarts)


def units_of(covariance: Covariance, standardize: bool) -> Array:
    """What standardised loadings are multiplied by in the tables."""
    return covariance.deviations / covariance.scale(standardize)


@dataclass
class Findings:
    options: FaOptions
    matrix: Matrix
    evidence: Evidence
    solution: Solution

    def __post_init__(self) -> None:
        covariance, solution = self.matrix.covariance, self.solution
        self.variables, self.correlation = self.matrix.variables, covariance.correlation
        self.k = solution.pattern.shape[1]
        self.names = numbered("F", self.k)
        self.units = units_of(covariance, self.matrix.standardize)
        self.pattern = solution.pattern * self.units[:, None]
        self.ss_loadings = explained(self.pattern, solution.phi)
        self.shares = self.ss_loadings / (self.units @ self.units)
        self.groups = Groups.of(solution.pattern, self.options.cutoff)
        self.residuals = residuals(self.correlation, solution.unrotated)
        self.kmo, self.msa = sampling_adequacy(self.correlation, inverse(self.correlation))
        self.fit = self._indices(solution.unrotated, solution.uniquenesses)
        self.sphericity = self._indices(solution.unrotated[:, :0], np.ones(len(self.variables)))

    def _indices(self, loadings: Array, uniquenesses: Array) -> FitIndices:
        n, singular = self.matrix.covariance.n, self.evidence.is_singular
        return fit_indices(self.correlation, loadings, uniquenesses, n, singular)

    @cached_property
    def score_weights(self) -> Array:
        return SCORE_METHODS[self.options.score_method](self.correlation, self.solution, self.groups)

    @cached_property
    def _scales(self) -> list[tuple[Array, Scale]]:
        raw, loadings, uniquenesses = (self.matrix.raw.scatter.matrix, self.groups.loading, self.solution.uniquenesses)
        return [
            (members, describe_scale(raw[np.ix_(members, members)], loadings[members], uniquenesses[members]))
            for members in map(self.groups.members, range(self.k))
        ]

    @property
    def _factor_of(self) -> list[str | None]:
        return [self.names[at] if joined else None for at, joined in zip(self.groups.nearest, self.groups.joined)]

    def summary(self) -> dict[str, Any]:
        return {
            **asdict(self.fit),
            "kmo": self.kmo,
            "bartlett_chi2": self.sphericity.chi2,
            "bartlett_df": self.sphericity.df,
            "bartlett_p": self.sphericity.p_value,
            "converged": self.solution.converged,
            "iterations": self.solution.iterations,
        }

    def tables(self) -> dict[str, Callable[[], Table]]:
        solution, variables, units, groups = self.solution, self.variables, self.units, self.groups

        def by_factor(values: Array) -> Table:
            return Table.of_matrix("variable", variables, self.names, values)

        return {
            "loadings": lambda: by_factor(self.pattern),
            "structure": lambda: by_factor(solution.structure * units[:, None]),
            "unrotated": lambda: by_factor(solution.unrotated * units[:, None]),
            "score-weights": lambda: by_factor(self.score_weights),
            "communalities": lambda: Table.of(
                variable=variables,
                communality=solution.communalities * units**2,
                uniqueness=solution.uniquenesses * units**2,
                complexity=solution.complexity,
            ),
            "variance": lambda: Table.of(
                factor=self.names, ss_loadings=self.ss_loadings, proportion=self.shares, cumulative=self.shares.cumsum()
            ),
            "eigenvalues": self._eigenvalues,
            "factor-correlations": lambda: Table.of_matrix("factor", self.names, self.names, solution.phi),
            "correlation-matrix": lambda: Table.of_matrix("variable", variables, variables, self.correlation),
            "residuals": lambda: Table.of_matrix("variable", variables, variables, self.residuals),
            "adequacy": lambda: Table.of(variable=variables, msa=self.msa),
            "groups": lambda: Table.of(
                variable=variables,
                factor=self._factor_of,
                loading=groups.loading * units,
                cross_loading=groups.cross_loading * units,
                reversed=groups.reversed,
            ),
            "items": self._items,
            "reliability": self.reliability,
        }

    def _eigenvalues(self) -> Table:
        evidence, p = self.evidence, len(self.variables)
        return Table.of(
            component=np.arange(1, p + 1),
            eigenvalue=padded(evidence.unit_spectrum.values, p, 0),
            reduced=np.full(p, np.nan) if evidence.is_singular else evidence.reduced_eigenvalues,
        )

    def _items(self) -> Table:
        raw, dataset = self.matrix.raw, self.matrix.dataset
        item_total, if_dropped = np.full((2, len(self.variables)), np.nan)
        for members, scale in self._scales:
            item_total[members], if_dropped[members] = scale.item_total, scale.alpha_if_dropped
        return Table.of(
            variable=self.variables,
            factor=self._factor_of,
            mean=raw.means,
            sd=raw.deviations,
            missing=dataset.census.missing.round().astype(int) if dataset else np.full(raw.size, np.nan),
            item_total=item_total,
            alpha_if_dropped=if_dropped,
        )

    def reliability(self) -> Table:
        coefficients = {
            name: np.array([getattr(scale, name) for _, scale in self._scales])
            for name in ("alpha", "standardized_alpha", "omega")
        }
        return Table.of(
            factor=self.names,
            items=self.groups.sizes(self.k),
            **coefficients,
            determinacy=determinacy(self.correlation, self.solution),
        )
