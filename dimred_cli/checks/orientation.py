"""Checks of which way round a table is: variables in its rows, a matrix, and stray rows or columns once transposed."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress, takewhile

import numpy as np

from dimred_cli.checks.evidence import Evidence
from dimred_cli.checks.rows import MAX_EXTREME_ROWS, MIN_OTHER_ROWS, are_far_outside
from dimred_cli.core.arrays import Array
from dimred_cli.core.text import named, quoted
from dimred_cli.core.warnings import Finding, Setting, as_flags, selecting
from dimred_cli.readers.numbers import TOTAL_LABEL

# The heading of a column that names variables, the names of genes and the like, and the names of samples.
_FEATURE_HEADING = (
    r"(?i)\W*(gene|probe|transcript|protein|peptide|metabolite|compound|analyte|lipid|feature|taxon|taxa|otu|asv|mirna"
    r"|symbol|id_ref|wave ?(length|number)|m/z|ppm|nm|variable|indicator|parameter"
    r"|항목|지표|유전자|변수|파장)s?(?![a-z]{3})"
)
_FEATURE_NAME = (
    r"ENS[A-Z]*\d{6,}.*|\d+(_[a-z])?_at|ILMN_\d+|cg\d{8}|[NX][MPR]_\d+.*|AT\dG\d+|FBgn\d+"
    r"|(?i:otu|asv|gene|probe)[_ ]?\d+"
)
_SAMPLE_NAME = (
    r"(?i)(gsm|srr|err)\d+.*|tcga.*"
    r"|.*(sample|rep(licate)?|ctrl|control|treated|tumou?r|(?<![a-z])(wt|ko))[ _.-]?\w{0,3}"
)
_DATE = (
    r"(?i).*(1[89]|20)\d\d.*|\W*[\d/.-]+\W*|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
    r"|\d+월|.*(day|week)\W?\d+"
)
# Columns that are samples have similar means, so that little of the variance lies between them, and most between rows.
_MAX_SHARE_BETWEEN_COLUMNS = 0.15
_MIN_SHARE_BETWEEN_ROWS = 0.7
_ROWS_OVER_COLUMNS = 3
_RANGE_OF_ABUNDANCE = 500
_MANY_SAMPLES = 10
_MANY_FEATURES = 200

# Samples whose magnitudes jump by this ratio, with none in between, hold two different measures.
_RATIO_OF_MEASURES = 100
# Read counters such as HTSeq write a few summary counts, such as `__no_feature`, beside the counts of the genes.
_MAX_SUMMARY_COUNTS = 5
_RATIO_OF_SUMMARY_COUNTS = 8
_MIN_COUNT_VARIABLES = 20


def variables_in_rows(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding if the table looks transposed: the columns are alike in size and the rows are not."""
    options = evidence.options
    if options.transpose or options.target or evidence.is_array or len(evidence.names) < 3 or len(evidence.values) < 5:
        return
    first, second = evidence.schema.metadata.columns[:2]
    # An unnamed index may come before the column that names the rows.
    heading = second.name if not first.name and first.kind == "number" else first.name
    row_names = [
        evidence.inspection.sample.labels(row).get(heading, "") for row in range(min(20, len(evidence.values)))
    ]
    is_sample = ~evidence.are_among([heading])
    # A column of numbers names the rows only if it is an axis. Otherwise `protein` is just a variable.
    steps = np.diff(evidence.values[:, ~is_sample], axis=0)
    can_name_rows = (steps > 0).all() or (steps < 0).all()
    names_features = (can_name_rows and re.match(_FEATURE_HEADING, heading)) or _mostly(_FEATURE_NAME, row_names)

    remedy = [Setting("transpose")]
    if names_features and (is_large := _above_a_jump(evidence.values.T) & is_sample).sum() >= 3:
        is_sample = is_large
        remedy += _selecting_one_measure(evidence.names_where(is_sample), evidence.names)
    elif heading != first.name and not is_sample.all():
        remedy += selecting("exclude", [heading])
    samples = evidence.names_where(is_sample)
    values = evidence.values[:, is_sample]
    between_rows, between_columns = _shares_of_variance(np.arcsinh(values))
    if len(samples) < 3 or not between_columns < _MAX_SHARE_BETWEEN_COLUMNS:
        return

    present = values[~np.isnan(values)]
    are_abundances = present.min() >= 0 and present.max() > _RANGE_OF_ABUNDANCE * max(np.quantile(present, 0.1), 1)
    is_long = evidence.columns.rows >= _MANY_FEATURES
    names_samples = _mostly(_SAMPLE_NAME, samples) or (is_long and _are_replicates(samples))
    # The values alone cannot tell genes by samples from countries by years, but those have dates for names.
    has_shape = len(samples) >= _MANY_SAMPLES and len(set(row_names)) == len(row_names) and not _mostly(_DATE, samples)
    by_values = are_abundances and has_shape and between_rows > _ROWS_OVER_COLUMNS * between_columns
    if not (names_features or by_values or (names_samples and between_rows > _MIN_SHARE_BETWEEN_ROWS)):
        return

    advice = f"Add {as_flags(remedy)}"
    if are_abundances and is_long and len(remedy) == 1 and not (values % 1).any() and not options.transform:
        remedy.append(Setting("transform", "cpm,log1p"))
        advice += f" and, if the values are read counts, {remedy[-1]}"
    elif 0 < np.isnan(values).any(axis=1).mean() < 3 / 4 and options.missing is None:
        remedy.append(Setting("max_missing", "0"))
        advice += f" and, for the variables with missing values, {remedy[-1]}"
    message = (
        f"The rows look like variables, and the columns ({named(samples, 3)}) like observations of them. {advice}. "
        "If the rows are the observations, add --allow looks-transposed."
    )
    yield Finding("looks-transposed", message, remedy=tuple(remedy))


def _shares_of_variance(values: Array) -> tuple[float, float]:
    """Return the variance of the row means and that of the column means, as shares of the variance of all the cells."""
    deviations = np.nan_to_num(values - np.nansum(values) / np.count_nonzero(~np.isnan(values)))
    return deviations.mean(axis=1).var() / deviations.var(), deviations.mean(axis=0).var() / deviations.var()


def _above_a_jump(samples: Array) -> Array:
    """Return which samples, given in rows, lie above a hundredfold jump in mean absolute value, if there is one."""
    sizes = np.abs(np.nan_to_num(samples)).mean(axis=1)
    ordered = np.sort(sizes[sizes > 0])
    ratios = ordered[1:] / ordered[:-1]
    if len(ordered) < MIN_OTHER_ROWS or ratios.max() < _RATIO_OF_MEASURES:
        return np.zeros(len(sizes), dtype=bool)
    return sizes > ordered[ratios.argmax()]


def _are_replicates(names: Sequence[str]) -> bool:
    """Return whether the names are two or more sets of numbered replicates, such as root_1, root_2, leaf_1, leaf_2."""
    stems = Counter(re.sub(r"[ _.-]?\d+$", "", name) for name in names if re.search(r"\D\d{1,2}$", name))
    return len(stems) > 1 and min(stems.values()) > 1 and stems.total() == len(names)


def _mostly(pattern: str, names: Sequence[str]) -> bool:
    """Return whether the pattern matches over half of the names."""
    return 2 * sum(bool(re.fullmatch(pattern, name)) for name in names) > len(names)


def symmetric_matrix(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding if the table is square and symmetric, except for the commands that take no --matrix."""
    values = evidence.values
    if evidence.options.command in ("lda", "summarize") or not 1 < len(values) == len(evidence.names):
        return
    if np.allclose(values, np.where(np.isnan(values.T), values, values.T), rtol=1e-3, atol=0, equal_nan=True):
        message = (
            f"{evidence.schema.metadata.name} is square and symmetric, but was analysed as rows of data. If it is a "
            "correlation or covariance matrix, add --matrix --n N."
        )
        yield Finding("looks-like-matrix", message)


def stray_samples(evidence: Evidence) -> Iterator[Finding]:
    """Yield a finding, under --transpose, for columns that are no samples, or that hold another measure."""
    if not evidence.options.transpose or not evidence.names:
        return
    values = evidence.values
    names = list(map(evidence.inspection.sample.label, evidence.positions.tolist()))
    if not all(names):
        return
    ranks = values.argsort(axis=0).argsort(axis=0)
    order = np.argsort(-np.abs(ranks - (len(ranks) - 1) / 2).sum(axis=1), kind="stable")
    for count in range(min(MAX_EXTREME_ROWS, len(order) - MIN_OTHER_ROWS), 0, -1):
        if are_far_outside(values[order[:count]], values[order[count:]]):
            extreme = [names[at] for at in sorted(order[:count])]
            remedy = selecting("exclude", extreme)
            message = (
                f"{named(extreme)} lies far outside all the other samples in most variables, as an axis or an "
                f"annotation would. If it is no sample, leave it out with {as_flags(remedy)}."
            )
            yield Finding("extreme-row", message, remedy=remedy, rows=tuple(evidence.positions[order[:count]].tolist()))
            return

    if (is_large := _above_a_jump(values)).any():
        large = list(compress(names, is_large))
        remedy = _selecting_one_measure(large, names)
        message = (
            f"The values of {named(large, 3)} are over {_RATIO_OF_MEASURES} times those of "
            f"{named(compress(names, ~is_large), 3)}, so the columns seem to hold "
            f"different measures. Choose one, as with {as_flags(remedy)}."
        )
        yield Finding("extreme-row", message, remedy=remedy, rows=tuple(evidence.positions[~is_large].tolist()))


def _selecting_one_measure(chosen: Sequence[str], samples: Sequence[str]) -> tuple[Setting, ...]:
    """Return --samples for the largest set of the chosen names with a common prefix, which is likely to be one measure.

    If no pattern selects just that set among the samples, all the chosen names are listed.
    """
    start = Counter(name[:3] for name in chosen).most_common(1)[0][0]
    alike = [name for name in chosen if name[:3] == start]
    prefix = "".join(first for first, *_ in takewhile(lambda letters: len(set(letters)) == 1, zip(*alike)))
    if len(alike) > 1 and sum(name.startswith(prefix) for name in samples) == len(alike):
        return (Setting("samples", f"{prefix}*"),)
    return selecting("samples", chosen)


def stray_variables(evidence: Evidence) -> Iterator[Finding]:
    """Yield findings, under --transpose, for a row of totals and for a read counter's summary counts."""
    variables = evidence.schema.variables
    if not evidence.options.transpose or len(variables) < 2:
        return
    high = evidence.columns.high
    total = variables[np.nan_to_num(high).argmax()]
    if re.fullmatch(TOTAL_LABEL, total, re.IGNORECASE):
        remedy = selecting("exclude", [total])
        message = f"The file's row {quoted(total)} became a variable. Leave it out with {as_flags(remedy)}."
        yield Finding("summary-row", message, (total,), remedy)
    if len(variables) < _MIN_COUNT_VARIABLES or not evidence.columns.row_totals:
        return
    for order in (np.arange(len(variables)), np.arange(len(variables))[::-1]):
        for count in range(_MAX_SUMMARY_COUNTS, 1, -1):
            rest = high[order[count:]]
            # A table that is sorted by abundance has its largest rows together too.
            is_sorted = np.corrcoef(np.argsort(rest), np.arange(len(rest)))[0, 1] < -0.9
            if high[order[:count]].min() > _RATIO_OF_SUMMARY_COUNTS * rest.max() and not is_sorted:
                names = tuple(variables[at] for at in sorted(order[:count]))
                remedy = selecting("exclude", names)
                message = (
                    f"{named(names)}, at one end of the file, are far larger than all the other counts, as a read "
                    f"counter's summary counts would be. If they are no variables, add {as_flags(remedy)}."
                )
                yield Finding("extreme-row", message, names, remedy)
                return
