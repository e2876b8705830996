"""The table of loadings as a scale's paper prints it."""

import re
from collections.abc import Iterable
from math import isnan

from dimred_cli.core.document import Cell, Grid, Part, Styled, percents
from dimred_cli.methods.fa import FaFit
from dimred_cli.methods.factors import Factors, Scales
from dimred_cli.report.data import DataDescription, matrix_in_words
from dimred_cli.report.sections import alignment_for_methods, choice_for_methods
from dimred_cli.stats.extraction import METHODS
from dimred_cli.stats.rotation import ROTATIONS

# PART: The methods paragraph of a factor analysis. Each work that it cites is in output/paper/works.py.


_EXTRACTIONS = {
    "ml": "Jöreskog, 1967",
    "paf": "Harman, 1976",
    "minres": "Harman & Jones, 1966",
    "pc": "Hotelling, 1933",
}
_ROTATIONS = {
    "varimax": "Kaiser, 1958",
    "quartimax": "Neuhaus & Wrigley, 1954",
    "equamax": "Crawford & Ferguson, 1970",
    "parsimax": "Crawford & Ferguson, 1970",
    "promax": "Hendrickson & White, 1964",
    "oblimin": "Jennrich & Sampson, 1966",
    "geomin": "Browne, 2001; Yates, 1987",
    "bifactor": "Jennrich & Bentler, 2011, 2012",
    "target": "Browne, 1972",
}
_SCORES = {
    "regression": "Thurstone, 1935",
    "bartlett": "Bartlett, 1937",
    "anderson-rubin": "Anderson & Rubin, 1956",
    "ten-berge": "ten Berge et al., 1999",
}


def methods_paragraph(fit: FaFit, data: DataDescription) -> str:
    factors = fit.factors
    options = factors.options
    taken = "target" if options.rotation == "target" else "order and signs"
    sentences = [
        data.sentence,
        *_adequacy(factors),
        choice_for_methods(fit.choice, "factor"),
        *_extraction(factors),
        *alignment_for_methods(factors.alignment, f"The factors took their {taken}"),
        f"The share of variance explained was {factors.shares.sum():.1%}.",
        *_fit(factors, data),
        *_general_factor(factors),
        _reliability(factors),
    ]
    if fit.model:
        source = _cited(_SCORES.get(options.score_method))
        sentences.append(f"Scores were computed by the {options.score_method} method{source}.")
    if options.bootstrap:
        sentences.append(f"Intervals are percentiles of {options.bootstrap:,} bootstrap refits (Efron, 1979).")
    return " ".join(sentences)


def rotation_in_words(factors: Factors, cites: bool = False) -> str:
    options = factors.options
    if factors.k == 1 or options.rotation == "none":
        return "without rotation"
    is_raw = options.no_normalize or options.rotation == "target"
    details = "no Kaiser normalisation" if is_raw else "Kaiser normalisation"
    if options.rotation == "promax":
        details = f"power {options.promax_power:g}, {options.promax_recipe} recipe, {details}"
    if cites and options.rotation in _ROTATIONS:
        details += f"; {_ROTATIONS[options.rotation]}"
    return f"with {options.rotation} rotation ({details})"


def _cited(source: str | None) -> str:
    return f" ({source})" if source else ""


def _bounded(value: float, decimals: int = 3) -> str:
    """APA drops the leading zero of a number that cannot pass 1."""
    return re.sub(r"\b0\.", ".", f"{value:z.{decimals}f}")


def _test(chi2: float, df: int | None, p_value: float) -> str:
    p = "p < .001" if p_value < 0.001 else f"p = {_bounded(p_value)}"
    return f"χ²({df}) = {chi2:,.2f}, {p}"


def _adequacy(factors: Factors) -> list[str]:
    sentences = []
    if not isnan(kmo := factors.adequacy.kmo):
        sentences.append(
            f"The Kaiser-Meyer-Olkin measure of sampling adequacy (Kaiser & Rice, 1974) was {_bounded(kmo, 2)}."
        )
    test = factors.sphericity
    if not isnan(test.p_value):
        tested = " on the Pearson correlations" if _is_polychoric(factors) else ""
        outcome = _test(test.chi2, test.df, test.p_value)
        sentences.append(f"Bartlett's (1950) test of sphericity{tested} gave {outcome}.")
    return sentences


def _extraction(factors: Factors) -> list[str]:
    name = factors.options.method
    matrix = matrix_in_words(factors.matrix)
    if _is_polychoric(factors):
        matrix += " (Olsson, 1979)"
    method = METHODS[name].title + _cited(_EXTRACTIONS.get(name))
    sentences = [f"Factors were extracted from the {matrix} by {method}, {rotation_in_words(factors, cites=True)}."]
    if not factors.solution.converged:
        sentences.append("The extraction did not converge.")
    return sentences


def _is_polychoric(factors: Factors) -> bool:
    return factors.matrix.covariance.inflation is not None


def _fit(factors: Factors, data: DataDescription) -> list[str]:
    test = factors.indices
    residual = [] if isnan(test.rmsr) else [f"The root mean square residual was {_bounded(test.rmsr)}."]
    if isnan(test.p_value):
        reason = f", because {factors.why_untestable}" if factors.why_untestable else ""
        return [f"The model had no test of fit{reason}.", *residual]
    indices = [
        (test.rmsea, f"RMSEA = {test.rmsea:.3f}, 90% CI [{test.rmsea_low:.3f}, {test.rmsea_high:.3f}] (Steiger, 1990)"),
        (test.tli, f"TLI = {test.tli:z.3f} (Tucker & Lewis, 1973)"),
        (test.cfi, f"CFI = {_bounded(test.cfi)} (Bentler, 1990)"),
    ]
    defined = [_test(test.chi2, test.df, test.p_value), *(text for value, text in indices if not isnan(value))]
    sentences = [f"The model's fit was {'; '.join(defined)}."]
    if (n := round(factors.matrix.covariance.n)) != data.counts["n"]:
        sentences.append(f"The tests used n = {n:,}.")
    return [*sentences, *residual]


def _general_factor(factors: Factors) -> list[str]:
    found = factors.hierarchy
    if found is None:
        return []
    return [
        "A general factor was fitted to the factors' correlations and separated from them (Schmid & Leiman, 1957); "
        f"omega hierarchical was {_bounded(found.omega_h, 2)}, omega total {_bounded(found.omega_total, 2)}, "
        f"and the explained common variance {_bounded(found.ecv, 2)}."
    ]


def _reliability(factors: Factors) -> str:
    sentence = "Reliability was estimated by alpha (Cronbach, 1951) and omega (McDonald, 1999)"
    if _is_polychoric(factors):
        sentence += ", and by their ordinal forms (Zumbo et al., 2007)"
    return f"{sentence}."


# PART: The table of loadings as a scale's paper prints it.


# Beyond these a table would run to dozens of pages, so the report's own is used.
_MAX_VARIABLES = 500
_MAX_FACTORS = 30


def fits_on_paper(factors: Factors) -> bool:
    return len(factors.variables) <= _MAX_VARIABLES and factors.k <= _MAX_FACTORS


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
        beneath.append(("Reliability", _loadings_reliability(fit.scales)))
        items = "each scale as it was keyed" if fit.has_own_scales else "the items assigned to each factor"
        notes.append(f"Reliability is that of {items}, with reversed items reverse-scored.")
    if _is_oblique(factors):
        beneath.append(("Factor correlations", _correlations(factors)))
    bounded = factors.names if factors.matrix.standardize else ()
    grid = Grid(["variable", *factors.names, "communality"], rows, bounded=bounded, beneath=beneath)
    return [grid, *notes]


def _is_oblique(factors: Factors) -> bool:
    return factors.k > 1 and ROTATIONS[factors.options.rotation].oblique


def _loading(factors: Factors, variable: int, factor: int) -> Cell:
    cutoff = factors.options.cutoff
    if cutoff:
        is_salient = abs(factors.solution.pattern[variable, factor]) >= cutoff - 1e-9
    else:
        is_salient = factor == factors.groups.nearest[variable]
    return Styled(factors.pattern[variable, factor], "strong" if is_salient else "plain")


def _row(name: str, cells: Iterable[Cell]) -> list[Cell]:
    """The column of communalities stays blank."""
    return [name, *cells, None]


def _loadings_bounded(values: Iterable[float]) -> list[Styled]:
    return [Styled(value, "bounded") for value in values]


def _variance(factors: Factors) -> list[list[Cell]]:
    return [
        _row("Sum of squared loadings", factors.ss_loadings.tolist()),
        _row("Share of variance", percents(factors.shares)),
    ]


def _loadings_reliability(scales: Scales) -> list[list[Cell]]:
    return [
        _row("Cronbach's α", _loadings_bounded(scale.alpha for scale in scales.reliabilities)),
        _row("McDonald's ω", _loadings_bounded(scale.omega for scale in scales.reliabilities)),
    ]


def _correlations(factors: Factors) -> list[list[Cell]]:
    phi = factors.solution.phi
    return [
        _row(name, [*_loadings_bounded(phi[row, :row]), "—", *[None] * (factors.k - row - 1)])
        for row, name in enumerate(factors.names)
    ]


def _what_is_bold(factors: Factors) -> str:
    if not factors.options.cutoff:
        return "Each variable's largest loading is bold."
    size = f"{factors.options.cutoff:g}".removeprefix("0")
    kind = "Loadings" if factors.matrix.standardize else "Standardised loadings"
    return f"{kind} of at least {size} in size are bold."
