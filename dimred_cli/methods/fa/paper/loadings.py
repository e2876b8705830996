"""The table of loadings as a scale's paper prints it."""

from collections.abc import Iterable

from dimred_cli.core.results.report import Cell, Grid, Part, Styled, percents
from dimred_cli.methods.fa.factors import Factors
from dimred_cli.methods.fa.fit import FaFit
from dimred_cli.methods.fa.scales import Scales
from dimred_cli.stats.factor.rotation import ROTATIONS

# Beyond these a table would run to dozens of pages, so the report's own is used.
_MOST_VARIABLES = 500
_MOST_FACTORS = 30


def fits_on_paper(factors: Factors) -> bool:
    return len(factors.variables) <= _MOST_VARIABLES and factors.k <= _MOST_FACTORS


def loadings_for_paper(fit: FaFit, opening: str) -> list[Part] | None:
    """Every loading, sorted, with each factor's figures beneath its column. `opening` starts the note."""
    factors = fit.factors
    if not fits_on_paper(factors):
        return None
    communalities = factors.communalities
    rows: list[list[Cell]] = [
        [factors.variables[at], *(_loading(factors, at, factor) for factor in range(factors.k)), communalities[at]]
        for at in factors.groups.display_order
    ]
    beneath = [("Variance explained", _variance(factors))]
    notes = [opening, _what_is_bold(factors)]
    # Scales that do not match the factors one for one have a table of their own.
    if list(fit.scales.names) == factors.names:
        beneath.append(("Reliability", _reliability(fit.scales)))
        items = "each scale as it was keyed" if fit.has_own_scales else "the items assigned to each factor"
        notes.append(f"Reliability is that of {items}, with reversed items reverse-scored.")
    if _is_oblique(factors):
        beneath.append(("Factor correlations", _correlations(factors)))
    bounded = factors.names if factors.matrix.standardize else ()
    grid = Grid(["variable", *factors.names, "communality"], rows, bounded=bounded, beneath=beneath)
    return [grid, *notes]


def _is_oblique(factors: Factors) -> bool:
    return factors.k > 1 and ROTATIONS[factors.settings.rotation].oblique


def _loading(factors: Factors, variable: int, factor: int) -> Cell:
    cutoff = factors.settings.cutoff
    if cutoff:
        is_salient = abs(factors.solution.pattern[variable, factor]) >= cutoff - 1e-9
    else:
        is_salient = factor == factors.groups.nearest[variable]
    return Styled(factors.pattern[variable, factor], "strong" if is_salient else "plain")


def _row(name: str, cells: Iterable[Cell]) -> list[Cell]:
    """The column of communalities stays blank."""
    return [name, *cells, None]


def _bounded(values: Iterable[float]) -> list[Styled]:
    return [Styled(value, "bounded") for value in values]


def _variance(factors: Factors) -> list[list[Cell]]:
    return [
        _row("Sum of squared loadings", factors.ss_loadings.tolist()),
        _row("Share of variance", percents(factors.shares)),
    ]


def _reliability(scales: Scales) -> list[list[Cell]]:
    return [
        _row("Cronbach's α", _bounded(scale.alpha for scale in scales.reliabilities)),
        _row("McDonald's ω", _bounded(scale.omega for scale in scales.reliabilities)),
    ]


def _correlations(factors: Factors) -> list[list[Cell]]:
    phi = factors.solution.phi
    return [
        _row(name, [*_bounded(phi[row, :row]), "—", *[None] * (factors.k - row - 1)])
        for row, name in enumerate(factors.names)
    ]


def _what_is_bold(factors: Factors) -> str:
    if not factors.settings.cutoff:
        return "Each variable's largest loading is bold."
    size = f"{factors.settings.cutoff:g}".removeprefix("0")
    kind = "Loadings" if factors.matrix.standardize else "Standardised loadings"
    return f"{kind} of at least {size} in size are bold."
