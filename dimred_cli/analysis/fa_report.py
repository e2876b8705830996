"""A factor analysis told as a results section."""

from math import isnan

import numpy as np

from dimred_cli.analysis.choosing import choice_for_methods, choice_sentence
from dimred_cli.analysis.evidence import Answer
from dimred_cli.analysis.excerpts import MOST_AXES, MOST_ROWS, by_variable, rest_note
from dimred_cli.analysis.fa_findings import Findings
from dimred_cli.analysis.pictures import strongest
from dimred_cli.core.arrays import Array
from dimred_cli.core.figures import Scree
from dimred_cli.core.report import Cell, Grid, Part, Section, Sentence, Styled, percents
from dimred_cli.core.table import Table
from dimred_cli.core.words import counted, listing
from dimred_cli.stats.factor.extraction import METHODS
from dimred_cli.stats.factor.rotation import ROTATIONS

# A questionnaire is read whole, so more of its rows are shown than of other tables.
_MOST_ITEMS = 60
_KMO_WORDS = ((0.9, "excellent"), (0.8, "good"), (0.7, "fair"), (0.6, "mediocre"), (0.5, "poor"), (0, "too low"))
_LOW_COMMUNALITY, _LARGE_RESIDUAL = 0.2, 0.05


def sections(found: Findings, answer: Answer, plot: Scree, intervals: Table | None) -> list[Section]:
    solution = found.solution
    outcome = f" (converged in {counted(solution.iterations, 'iteration')})" * bool(solution.iterations)
    outcome = outcome if solution.converged else " (NOT converged)"
    method = f"Extracted by {METHODS[found.options.method].title}{outcome}, {_rotation(found)}."
    candidates = [
        Section(f"Factor analysis of {found.matrix.kind}", [*found.matrix.parts, method]),
        Section("Adequacy", _adequacy(found)),
        Section("Scree plot", [choice_sentence(found.k, answer), plot]),
        _loadings(found),
        Section("Loadings' 95% bootstrap intervals", _intervals(found, intervals) if intervals else []),
        Section("Variance and reliability", _factors(found)),
        Section("Factor correlations", _factor_correlations(found)),
        Section("Fit", [*_fit(found), *_residuals(found)]),
        Section("Worth a look", _remarks(found)),
    ]
    return [section for section in candidates if section.parts]


def _is_oblique(found: Findings) -> bool:
    return found.k > 1 and ROTATIONS[found.options.rotation].oblique


def _rotation(found: Findings) -> str:
    options = found.options
    if found.k == 1 or options.rotation == "none":
        return "without rotation"
    details = [f"power {options.promax_power:g}, {options.promax_recipe} recipe"] * (options.rotation == "promax")
    details.append("no Kaiser normalisation" if options.no_normalize else "Kaiser normalisation")
    return f"with {options.rotation} rotation ({', '.join(details)})"


def _adequacy(found: Findings) -> list[Part]:
    parts: list[Part] = ["KMO is undefined for this matrix."]
    if not isnan(found.kmo):
        word, lowest = (next(word for floor, word in _KMO_WORDS if found.kmo >= floor), int(np.nanargmin(found.msa)))
        numbers: list[Cell] = [found.kmo, found.variables[lowest], found.msa[lowest]]
        parts = [Sentence(f"KMO = {{}} ({word}); the lowest variable is {{}}, with {{}}.", numbers)]
    if not isnan((test := found.sphericity).p_value):
        numbers = [test.df, test.chi2, Styled(test.p_value, "p=")]
        parts.append(Sentence("Bartlett's test of sphericity: chi2({}) = {}, {}.", numbers))
    return parts


def _shown(found: Findings) -> Array:
    order = found.groups.display_order
    if len(order) <= _MOST_ITEMS:
        return order
    chosen = set(strongest(found.solution.pattern[:, :MOST_AXES], MOST_ROWS).tolist())
    return np.array([at for at in order if at in chosen])


def _loadings(found: Findings) -> Section:
    cutoff, shown, solution = found.options.cutoff, _shown(found), found.solution
    cells = [
        [
            None
            if abs(size) < cutoff - 1e-9
            else Styled(value, "strong")
            if factor == found.groups.nearest[at]
            else value
            for factor, (size, value) in enumerate(zip(solution.pattern[at], found.pattern[at]))
        ]
        for at in shown
    ]
    kind = "pattern" if _is_oblique(found) else "correlations with the factors"
    kind = kind if found.matrix.standardize else "pattern, in the variables' units"
    blank = f"{'Loadings' if found.matrix.standardize else 'Standardised loadings'} below {cutoff:g} are blank."
    communalities = solution.communalities * found.units**2
    parts = by_variable(found.variables, found.names, cells, shown, "loadings", communality=communalities)
    return Section(f"Loadings ({kind})", [*parts, *[blank] * bool(cutoff)])


def _intervals(found: Findings, intervals: Table) -> list[Part]:
    every = list(intervals.rows())
    rows = [every[at * found.k + found.groups.nearest[at]] for at in _shown(found)]
    note = "Each variable's largest loading; --table intervals has them all."
    return [Grid(intervals.names, rows), *[note] * (len(rows) < len(every))]


def _factors(found: Findings) -> list[Part]:
    reliability, shares = found.reliability(), found.shares
    columns = [found.names, found.ss_loadings, percents(shares), percents(shares.cumsum())]
    columns += [reliability[name] for name in ("items", "alpha", "omega", "determinacy")]
    header = ["factor", "SS loadings", "share", "cumulative", "items", "alpha", "omega", "determinacy"]
    rows = list(zip(*columns))[:MOST_ROWS]
    note = "Alpha and omega are the reliability of a factor's items; determinacy is how well a score can track it."
    return [Grid(header, rows), note, *rest_note(len(rows), found.k, "factors", "reliability")]


def _factor_correlations(found: Findings) -> list[Part]:
    if not _is_oblique(found):
        return []
    names, phi = found.names[:MOST_AXES], found.solution.phi
    rows = [[name, *phi[at, : at + 1], *[None] * (len(names) - at - 1)] for at, name in enumerate(names)]
    return [Grid(["factor", *names], rows), *rest_note(len(names), found.k, "factors", "factor-correlations")]


def _fit(found: Findings) -> list[Part]:
    fit, subject = found.fit, "one factor is" if found.k == 1 else f"{found.k} factors are"
    if isnan(fit.p_value):
        cause = "there are too few rows" if fit.df else "it has no degrees of freedom"
        return [f"The model has no test of fit: {'the matrix is singular' if found.evidence.is_singular else cause}."]
    verdict = "rejected" if fit.p_value < 0.05 else "not rejected"
    parts: list[Part] = [
        Sentence(
            f"The hypothesis that {subject} enough is {verdict} at 5%: chi2({{}}) = {{}}, {{}}. "
            "RMSEA = {} (90% interval {} to {}), TLI = {}, CFI = {}, BIC = {}.",
            [
                fit.df,
                fit.chi2,
                Styled(fit.p_value, "p="),
                fit.rmsea,
                fit.rmsea_low,
                fit.rmsea_high,
                fit.tli,
                fit.cfi,
                fit.bic,
            ],
        )
    ]
    causes = [f"{found.options.correlation} correlations"] * (found.options.correlation != "pearson")
    causes += [f"--missing {found.options.missing}"] * (found.options.missing in ("mean", "pairwise"))
    causes += ["sampling weights"] * bool(found.options.sampling_weights)
    causes += ["principal components"] * (not METHODS[found.options.method].common_factors)
    return parts + [f"With {listing(causes)}, chi2 and the indices built on it are approximate."] * bool(causes)


def _residuals(found: Findings) -> list[Part]:
    first, second = np.triu_indices(len(found.variables), 1)
    if not len(values := found.residuals[first, second]):
        return []
    largest = [at for at in np.argsort(-np.abs(values).round(9), kind="stable")[:3] if abs(values[at]) >= 5e-4]
    large = np.count_nonzero(np.abs(values) > _LARGE_RESIDUAL)
    template = f"Residual correlations: RMSR = {{}}, with {large:,} of {len(values):,} beyond {_LARGE_RESIDUAL}."
    template += f" The largest: {'; '.join(['{} with {} ({})'] * len(largest))}." * bool(largest)
    cells = [item for at in largest for item in (found.variables[first[at]], found.variables[second[at]], values[at])]
    return [Sentence(template, [found.fit.rmsr, *cells])]


def _remarks(found: Findings) -> list[Part]:
    groups, cutoff = found.groups, found.options.cutoff
    remarks = {
        f"Cross-loading (a second loading reaches {cutoff:g})": groups.crossing,
        "Reversed (reverse-scored for reliability and mean scores)": groups.reversed,
        f"Weak (no loading reaches {cutoff:g})": ~groups.joined,
        f"Low communality (under {_LOW_COMMUNALITY:.0%})": found.solution.communalities < _LOW_COMMUNALITY,
    }
    return [
        f"{remark}: {listing((found.variables[at] for at in np.flatnonzero(which)), 12)}."
        for remark, which in remarks.items()
        if which.any()
    ]


def methods(found: Findings, answer: Answer) -> str:
    options = found.options
    text = (
        f"{found.matrix.sentence} Factors were extracted from their {found.matrix.kind} by "
        f"{METHODS[options.method].title}, {_rotation(found)}. "
        f"{choice_for_methods(found.k, answer, 'factor')}"
    )
    text += f" The share of variance explained was {found.shares.sum():.1%}."
    text += f" Scores were computed by the {options.score_method} method." * bool(found.matrix.dataset)
    return text + f" Intervals are percentiles of {options.bootstrap} bootstrap refits." * bool(options.bootstrap)
