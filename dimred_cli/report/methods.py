"""The sentences of a methods section that every analysis shares: the data, its preparation, and the choice of k.

Each work that is cited here is in writers/references.py.
"""

from collections.abc import Iterable, Iterator

from dimred_cli.core.document import Variable
from dimred_cli.core.options import Options, TransformStep
from dimred_cli.core.phrases import Phrase, joined, listed, phrase, plural
from dimred_cli.methods.alignment import Alignment
from dimred_cli.methods.rules import Choice
from dimred_cli.summary.matrix import Matrix
from dimred_cli.summary.schema import TOO_MANY_MISSING, Schema
from dimred_cli.summary.selection import OUTSIDE_TOP, chooses_top_first
from dimred_cli.summary.summary import SampleSize, Summary

# A methods section names up to this many columns in one list.
MAX_NAMED = 20

# By the `correlation_name` of a matrix.
_CORRELATIONS = {
    None: phrase("correlations"),
    "Pearson": phrase("Pearson correlations"),
    "Spearman": phrase("Spearman correlations"),
    "polychoric": phrase("polychoric correlations"),
    "tetrachoric": phrase("tetrachoric correlations"),
    "polychoric and polyserial": phrase("polychoric and polyserial correlations"),
    "tetrachoric and polyserial": phrase("tetrachoric and polyserial correlations"),
}
TRANSFORM_NAMES = {
    "log": phrase("the natural logarithm"),
    "log1p": phrase("the natural logarithm of 1 + *x*"),
    "asinh": phrase("the inverse hyperbolic sine"),
    "cpm": phrase("scaling to counts per million"),
    "clr": phrase("the centred log ratio"),
    "snv": phrase("the standard normal variate"),
    "l2": phrase("scaling each observation to unit length"),
    "savgol": phrase("a Savitzky-Golay filter (Savitzky & Golay, 1964)"),
}
_TREATMENTS = {
    "mean": phrase("Each was replaced by its variable's mean."),
    "half-min": phrase("Each was replaced by half of its variable's smallest value."),
    "pairwise": phrase("They were deleted pairwise, and *N* is that of the smallest pair."),
    "em": phrase("The analysis had two stages, and first estimated the covariances by EM (Dempster et al., 1977)."),
}
RULE_NAMES = {
    "auto": phrase("an automatic rule"),
    "variance": phrase("their cumulative share"),
    "kaiser": phrase("Kaiser's (1960) rule"),
    "elbow": phrase("an automatic scree test (Cattell, 1966)"),
    "parallel": phrase("parallel analysis (Horn, 1965)"),
    "parallel-smc": phrase("parallel analysis (Horn, 1965) of the reduced matrix"),
    "ekc": phrase("the empirical Kaiser criterion (Braeken & van Assen, 2017)"),
    "map": phrase("the minimum average partial test (Velicer, 1976)"),
    "gavish-donoho": phrase("the optimal hard threshold (Gavish & Donoho, 2014)"),
    "chi2": phrase("sequential likelihood ratio tests"),
    "bic": phrase("the Bayesian information criterion (Schwarz, 1978)"),
    "hull": phrase("the Hull method (Lorenzo-Seva et al., 2011)"),
    "nest": phrase("the next eigenvalue sufficiency test (Achim, 2017)"),
    "cv": phrase("cross-validation"),
    "target": phrase("cross-validated prediction"),
}


def variables_in_words(count: int, are_items: bool = False) -> Phrase:
    """Return a phrase such as "25 variables", or "25 items" for those of a questionnaire."""
    if are_items:
        return plural("{count:,} item", "{count:,} items", count)
    return plural("{count:,} variable", "{count:,} variables", count)


def observations_in_words(count: float) -> Phrase:
    """Return a phrase such as "150 observations"."""
    return plural("{count:,.0f} observation", "{count:,.0f} observations", count)


def listed_variables(names: Iterable[str], max_items: int = MAX_NAMED) -> Phrase:
    """Return variables as "a, b and c". The phrase is empty, and so false, if there are none."""
    return listed(map(Variable, names), max_items)


def matrix_in_words(matrix: Matrix) -> Phrase:
    """Return what the analysed matrix holds, such as "Spearman correlations"."""
    if not matrix.standardize:
        return matrix.scaling_name or phrase("covariances")
    if matrix.covariance.blocks:
        return phrase("covariances after standardising")
    return _CORRELATIONS[matrix.correlation_name]


def data_paragraph(summary: Summary, options: Options, size: SampleSize, are_items: bool) -> Phrase:
    """Return the paragraph of a methods section that describes the data and its preparation."""
    schema = summary.schema
    opening = phrase(
        "The data were {observations} of {variables}.",
        observations=observations_in_words(size.n),
        variables=variables_in_words(len(schema.variables), are_items),
    )
    sentences = [opening]
    if where := schema.metadata.where:
        sentences.append(phrase("The observations were those with {conditions}.", conditions=listed(where)))
    sentences += [*_coding_sentences(schema), *_missing_sentences(summary, options, size)]
    return joined([*sentences, *_preparation_sentences(schema, options)])


def choice_sentences(choice: Choice, options: Options, axes: Phrase) -> Iterator[Phrase]:
    """Yield the sentences that say how k was chosen, and which rules support it. `axes` is a word such as "factors"."""
    result = choice.rule_result
    if choice.by_rule:
        yield phrase(
            "The number of {axes}, {count}, was chosen by {rule}: {reason}.",
            axes=axes,
            count=choice.k,
            rule=rule_in_words(result.rule, options),
            reason=result.reason_for(choice.k),
        )
    elif result.rule == "all":
        yield phrase("All possible {axes} were kept.", axes=axes)
    else:
        yield phrase("The number of {axes} was set to {count}.", axes=axes, count=choice.k)
    if result.doubt:
        yield phrase("The evidence for that number is weak: {reason}.", reason=result.doubt)

    supporting = [RULE_NAMES[rule] for rule, k in choice.other_rules.items() if k == choice.k]
    others = listed(
        phrase("{rule} gave {count}", rule=RULE_NAMES[rule], count=k)
        for rule, k in choice.other_rules.items()
        if k != choice.k
    )
    if supporting:
        yield phrase("That number is supported by {rules}.", rules=listed(supporting))
    if len(supporting) < len(choice.other_rules):
        yield phrase("By contrast, {answers}.", answers=others)


def rule_in_words(rule: str, options: Options) -> Phrase:
    """Return a rule for k as a paper names it, with its source."""
    if rule == "auto" and options.counts_factors:
        return phrase("a parallel analysis (after Horn, 1965) that discards minor factors")
    return RULE_NAMES[rule]


def alignment_sentences(alignment: Alignment | None) -> Iterator[Phrase]:
    """Yield the sentence that describes --align-to, if the fit was aligned."""
    if alignment:
        yield phrase(
            "The solution was aligned to a reference solution, and compared with it by Tucker's (1951) congruence over "
            "the {variables} that they share.",
            variables=variables_in_words(alignment.shared),
        )


def _coding_sentences(schema: Schema) -> Iterator[Phrase]:
    """Yield the sentences that say how answers became numbers: --levels, --na, --recode and --reverse."""
    parsing = schema.parsing
    for scale in parsing.levels:
        yield phrase(
            "Answers were scored from 1 ({low}) to {count} ({high}).",
            low=scale.words[0],
            high=scale.words[-1],
            count=len(scale.words),
        )
    if parsing.na:
        yield phrase("Any value of {values} was treated as missing.", values=listed(parsing.na, MAX_NAMED, "or"))
    for columns, old, new in parsing.recodes:
        yield phrase(
            "In {names}, {old} was read as {new}.",
            names=listed(map(Variable, columns)),
            old=old,
            new=phrase("missing") if new is None else f"{new:g}",
        )
    if schema.reversals:
        names = listed_variables(reversal.column for reversal in schema.reversals)
        yield phrase("The answers to {names} were reverse-scored before the analysis.", names=names)


def _missing_sentences(summary: Summary, options: Options, size: SampleSize) -> Iterator[Phrase]:
    """Yield the sentences on missing values, and on the observations that were left out."""
    columns = summary.columns
    left_out = size.dropped
    if columns.missing.any() and options.missing in _TREATMENTS:
        share = columns.missing.sum() / columns.observations / len(summary.variables)
        yield plural(
            "There was {count:,.0f} missing value ({share:.2%}).",
            "There were {count:,.0f} missing values ({share:.2%}).",
            columns.missing.sum(),
            share=share,
        )
        yield _TREATMENTS[options.missing]
    elif not columns.missing.any() and not left_out:
        yield phrase("No value was missing.")
    if left_out:
        yield plural(
            "Another {count:,} observation was incomplete, and was left out.",
            "Another {count:,} observations were incomplete, and were left out.",
            left_out,
        )


def _preparation_sentences(schema: Schema, options: Options) -> Iterator[Phrase]:
    """Yield a sentence for each step between the values as they were read and the matrix that is analysed."""

    def excluded(*reasons: str) -> list[Variable]:
        return [Variable(name) for name, reason in schema.excluded.items() if reason in reasons]

    if names := excluded("constant"):
        yield phrase("The analysis left out {names}, which did not vary.", names=listed(names))
    if names := excluded(TOO_MANY_MISSING):
        yield phrase("The analysis left out {names}, which had too many missing values.", names=listed(names))
    for step, columns in schema.steps:
        transform = _transform_in_words(step)
        if columns:
            chosen = listed_variables(columns)
            yield phrase("The values of {names} were transformed by {step}.", names=chosen, step=transform)
        else:
            yield phrase("The values were transformed by {step}.", step=transform)
    if chooses_top_first(options) and excluded(OUTSIDE_TOP):
        total = len(schema.variables) + len(excluded(OUTSIDE_TOP))
        yield phrase("The variables were those with the largest variance among {count:,}.", count=total)
    if schema.categorical_variables:
        categorical = listed(schema.categorical_variables, MAX_NAMED)
        yield phrase("Each category of {names} was represented by an indicator.", names=categorical)
    if schema.covariates:
        yield phrase("The effects of {names} were removed by regression.", names=listed(schema.covariates, MAX_NAMED))
    if schema.protected:
        yield phrase(
            "That regression kept the effects of {names}, which therefore look larger than they are.",
            names=listed(schema.protected, MAX_NAMED),
        )
    if schema.frequency_weights:
        yield phrase("Each row counted as many times as {name} gave.", name=schema.frequency_weights)
    if schema.sampling_weights:
        yield phrase("The observations were weighted by {name}.", name=schema.sampling_weights)


def _transform_in_words(step: TransformStep) -> Phrase:
    """Return one step of --transform as a paper names it."""
    if not step.arguments:
        return TRANSFORM_NAMES[step.name]
    window, order, derivative = step.arguments
    return phrase(
        "{step} with window {window}, order {order} and derivative {derivative}",
        step=TRANSFORM_NAMES[step.name],
        window=window,
        order=order,
        derivative=derivative,
    )
