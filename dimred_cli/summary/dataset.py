"""From a summary to the data that a fit takes.

`preprocess` is the one route. The pooled rows, a group, a bootstrap draw, saved summaries and an estimator's arrays all
become a `Summary` and go through it, and each fold goes through the same `Preprocessor`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress, groupby

import numpy as np

from dimred_cli.core.compatibility import policies_that_keep_rows
from dimred_cli.core.errors import DataError, Unavailable
from dimred_cli.core.limits import MAX_FACTOR_VARIABLES
from dimred_cli.core.options import Options
from dimred_cli.core.phrases import Phrase, phrase
from dimred_cli.core.text import counted, listing, named, quoted
from dimred_cli.core.warnings import AnalysisWarning, as_flags, selecting
from dimred_cli.runtime.process import require_memory
from dimred_cli.stats.em import MAX_STEPS
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.scatter import Covariance, Scatter
from dimred_cli.summary.folds import FoldRows, Folds, balance_folds
from dimred_cli.summary.labels import similar_label_warnings
from dimred_cli.summary.matrix import OTHER_CORRELATIONS, Matrix
from dimred_cli.summary.memory import FEWER_FOLDS, check_polychoric_size
from dimred_cli.summary.passes import RowSet
from dimred_cli.summary.preprocessing import Preprocessor
from dimred_cli.summary.schema import Schema
from dimred_cli.summary.statistics import by_missing_count, describe_missing
from dimred_cli.summary.summary import SampleSize, Summary

# The share of missing values up to which the chi-square test of fit keeps its level, under each policy that keeps
# incomplete rows. benchmarks/accuracy/fit_test.py measures these.
_MAX_MISSING_FOR_A_TEST = {"mean": 0.01, "half-min": 0.01, "pairwise": 0.01, "em": 0.05}


@dataclass(frozen=True)
class Dataset:
    """A summary after preprocessing."""

    summary: Summary
    options: Options
    preprocessor: Preprocessor
    size: SampleSize
    matrix: Matrix
    # The moments of the fitted rows, by class for lda. None under pairwise deletion and EM, which have no such rows.
    moments: Moments | None
    # The factor by which the weights were multiplied. It makes sampling weights add up to the effective n.
    weight_scale: float

    @property
    def schema(self) -> Schema:
        """Return the schema."""
        return self.summary.schema

    @property
    def rows(self) -> RowSet:
        """Return the rows for another pass. The options that need one are refused for input that has no rows."""
        assert self.summary.rows
        return self.summary.rows

    def leaves_single_rows(self, which_rows: FoldRows) -> bool:
        """Return whether cross-validation leaves out one row at a time, and not folds, groups or equal rows."""
        encoding = self.preprocessor.encoding
        category_counts = [block.stop - block.start for block in encoding.blocks.values()] if encoding else []
        return self.summary.folds[which_rows].leaves_single_rows(self.summary.columns, category_counts)

    def folds(self, which_rows: FoldRows) -> Folds:
        """Return the folds of cross-validation, which may take a pass, or raise Unavailable if there can be none."""
        summary = self.summary
        if which_rows not in summary.folds:
            raise Unavailable("The rows were not split into folds.")
        assignment, statistics = balance_folds(
            summary.folds[which_rows], self.rows, self.leaves_single_rows(which_rows), self.schema, self.options
        )
        folds = Folds(assignment, statistics, self.schema, self.options, self.preprocessor)
        p = len(self.matrix.variables)
        if which_rows == "complete" and self.options.counts_factors and p <= MAX_FACTOR_VARIABLES:
            require_memory(4 * len(folds.statistics) * p**2, "Keeping a matrix for each fold", FEWER_FOLDS)
        return folds


def preprocess(
    summary: Summary, options: Options, allow_constants: bool = False, whole: Preprocessor | None = None
) -> Dataset:
    """Return the summary imputed, encoded, adjusted for covariates and scaled, or raise DataError if that fails.

    A constant numeric variable is an error unless `allow_constants` is set. For a group or a resample, `whole` is the
    preprocessor of all the rows.
    """
    check_polychoric_size(options, len(summary.variables))
    constant = summary.constant_in_fitted_rows(options)
    if constant is None:
        raise _too_few_rows_error(summary, options)
    schema = summary.schema
    unusable = [name for name in summary.constant_or_empty_variables(options) | constant if name not in schema.one_hot]
    if unusable and not allow_constants:
        raise DataError(f"{named(unusable)} cannot be analysed, being constant in the rows that count. Use --exclude.")
    if patterns := summary.statistics.patterns:
        summary = replace(summary, statistics=replace(summary.statistics, patterns=patterns.pooled()))

    preprocessor = Preprocessor.fit(summary.statistics, schema, options, whole)
    size = summary.sample_size(options)
    standardize = options.standardize or options.correlation != "pearson" or options.for_ == "fa"
    moments = None
    weight_scale = 1.0
    if options.missing == "em":
        matrix = _em_matrix(summary, preprocessor, size, standardize)
    elif options.missing == "pairwise":
        matrix = _pairwise_matrix(summary, preprocessor, size, standardize)
    else:
        moments = preprocessor.moments(summary.statistics)
        if summary.schema.sampling_weights:
            weight_scale = moments.n / moments.squared_weights
        if preprocessor.regression:
            _check_residuals(summary, preprocessor, moments, size)
        moments = moments.reweighted(weight_scale)
        covariance = moments.covariance()
        if preprocessor.encoding and not preprocessor.encoding.omitted:
            covariance = replace(covariance, blocks=preprocessor.encoding.blocks_after(len(schema.numeric_variables)))
        matrix = Matrix(preprocessor.variables(schema), covariance, covariance, standardize, "Pearson")

    matrix = _with_test_corrections(matrix, summary, preprocessor, size)
    if options.correlation != "pearson":
        assert summary.rows
        matrix = OTHER_CORRELATIONS[options.correlation](matrix, summary.rows, preprocessor)
    if options.missing == "pairwise" or options.correlation == "polychoric":
        matrix = matrix.positive_definite()
    return Dataset(summary, options, preprocessor, size, matrix.with_scaling(options), moments, weight_scale)


def row_warnings(summary: Summary, options: Options) -> Iterator[AnalysisWarning]:
    """Yield warnings about doubtful labels and fill values, and about rows that could not be used."""
    columns = summary.columns
    target = quoted(summary.schema.target or "")
    for name in sorted({column for column, _, _ in columns.spellings}):
        if merged := [named(alike) for alike in columns.spellings_by_label(name).values() if len(alike) > 1]:
            yield AnalysisWarning(
                "merged-labels",
                f"In {quoted(name)}, {listing(merged, 3)} are the same number, and were taken as one class. If they "
                "are different codes, put a letter before each.",
            )
    terms = sorted({term for part in summary.statistics.parts for term in part.terms})
    for name, labels in groupby(terms, key=lambda term: term[0]):
        if name in summary.schema.categorical_variables:
            yield from similar_label_warnings(name, (label for _, label in labels), "categories")
    is_negative = ((columns.missing > 0) & (columns.low < 0))[: len(summary.schema.numeric_variables)]
    if options.missing == "half-min" and is_negative.any():
        yield AnalysisWarning(
            "negative-minimum",
            f"There are negative values in {named(compress(summary.variables, is_negative))}, so half of the smallest "
            "is no amount too small to detect. Give --missing half-min the values before any logarithm, or use "
            "--missing mean.",
        )
    if columns.incomplete and options.missing is None:
        yield AnalysisWarning(
            "missing-rows",
            f"Left out {counted(columns.incomplete, 'incomplete row')} of {columns.observations:,.0f}; the missing "
            f"values are in {_where_missing(summary)}. Accept that with --missing drop"
            f"{_advice_to_keep_rows(summary, options)}.",
        )
    if columns.weightless and options.missing != "drop":
        yield AnalysisWarning("missing-rows", f"Left out {counted(columns.weightless, 'row')} with no weight.")
    if columns.unlabelled and options.missing != "drop":
        yield AnalysisWarning(
            "missing-labels",
            f"{counted(columns.unlabelled, 'row')} without a value of {target} took no part in learning to predict it.",
        )


def _em_matrix(summary: Summary, preprocessor: Preprocessor, size: SampleSize, standardize: bool) -> Matrix:
    """Return the matrix of the EM estimates, whose tests use the harmonic mean of the pairs' counts for n."""
    assert summary.statistics.patterns and preprocessor.covariance is not None
    n = summary.statistics.patterns.coverage.size(bool(summary.schema.sampling_weights))
    pearson = Covariance(n, preprocessor.fill, Scatter.of_matrix(preprocessor.covariance))
    message = (
        f"--missing em had not converged after {MAX_STEPS} steps, so the covariances are not the maximum likelihood "
        "estimates. Too few rows have the variables together: --exclude those with the most missing values, or use "
        "--missing pairwise."
    )
    warnings = () if preprocessor.converged else (AnalysisWarning("not-converged", message),)
    return Matrix(summary.variables, replace(pearson, n=size.effective), pearson, standardize, "Pearson", warnings)


def _pairwise_matrix(summary: Summary, preprocessor: Preprocessor, size: SampleSize, standardize: bool) -> Matrix:
    """Return the matrix under pairwise deletion, or raise DataError if some pair of variables has no correlation."""
    pairs = summary.statistics.all_pairs()
    correlations = pairs.correlations()
    if np.isnan(correlations).any():
        first, second = np.argwhere(np.isnan(correlations))[0]
        raise DataError(
            f"{quoted(summary.variables[first])} and {quoted(summary.variables[second])} have no correlation: they "
            f"share {counted(pairs.rows[first, second], 'row')}, in which one does not vary. Use --exclude."
        )
    scatter = Scatter.of_matrix(pairs.covariances(bool(summary.schema.sampling_weights)))
    pearson = Covariance(size.effective, preprocessor.fill, scatter)
    analysed = pearson.with_correlation(Scatter.of_matrix(correlations)) if standardize else pearson
    return Matrix(summary.variables, analysed, pearson, standardize, "Pearson")


def _with_test_corrections(matrix: Matrix, summary: Summary, preprocessor: Preprocessor, size: SampleSize) -> Matrix:
    """Return the matrix with its n less the covariates' degrees of freedom, and what else its tests must allow for."""
    covariance = matrix.covariance
    if summary.schema.sampling_weights:
        covariance = replace(covariance, heavy_shares=summary.columns.heavy_shares(covariance.n))
    if preprocessor.regression:
        # Residuals vary as if they came from fewer rows.
        spent = preprocessor.regression.degrees_of_freedom
        covariance = replace(covariance, n=covariance.n - spent, highest_rank=covariance.highest_rank - spent)
    cause = _why_test_fails(summary, preprocessor, size)
    why_untestable = cause and phrase("the chi-square test does not hold with {cause}", cause=cause)
    return replace(matrix, covariance=covariance, why_untestable=why_untestable)


def _why_test_fails(summary: Summary, preprocessor: Preprocessor, size: SampleSize) -> Phrase | None:
    """Return the feature of the data that invalidates a factor model's chi-square test, or None."""
    if preprocessor.correlation == "polychoric":
        return phrase("polychoric correlations")
    if summary.schema.sampling_weights and size.effective < size.n / 2:
        return phrase("weights so uneven that the effective *n* is under half of the rows")
    columns = summary.columns
    limit = _MAX_MISSING_FOR_A_TEST.get(preprocessor.missing or "")
    if limit and (columns.missing.mean() - columns.blank) / (columns.observations - columns.blank) > limit:
        return phrase("over {share:.0%} of the values missing and treated in this way", share=limit)
    return None


def _check_residuals(summary: Summary, preprocessor: Preprocessor, residuals: Moments, size: SampleSize) -> None:
    """Raise DataError if the covariates leave no degrees of freedom, or nothing of some variable."""
    assert preprocessor.regression
    spent = preprocessor.regression.degrees_of_freedom
    if min(residuals.rows, size.effective) <= spent + 1:
        raise DataError(
            f"--covariates take {counted(spent, 'degree')} of freedom from {residuals.rows:,} rows, "
            "which leaves nothing to analyse. Use fewer, and none that names each row."
        )
    before = replace(preprocessor, adjustment=None).moments(summary.statistics).sums_of_squares
    is_explained = (residuals.sums_of_squares == 0) & (before > 0)
    if is_explained.any():
        schema = summary.schema
        names = named(compress(preprocessor.variables(schema), is_explained))
        sources = (schema.variables[at] for at in np.unique(preprocessor.sources(schema)[is_explained]))
        raise DataError(
            f"--covariates explain all of {names}, which leaves nothing to analyse. Use fewer covariates, or "
            f"{as_flags(selecting('exclude', sources))}."
        )


def _too_few_rows_error(summary: Summary, options: Options) -> DataError:
    """Return the error for fewer than two usable rows, which says what cost the others."""
    columns = summary.columns
    usable = counted(summary.fitted_row_count(options), "usable row")
    fact = f"{summary.name} has {usable} of {columns.rows:,}, and at least two are needed."
    if not columns.incomplete:
        return DataError(f"{fact} The others have no weight or no target.")
    worst = named((summary.variables[at] for at in by_missing_count(columns.missing)), 3)
    if columns.without_covariates >= columns.observations - 1:
        return DataError(f"{fact} The others lack {named(summary.schema.regressors)}: use other covariates.")
    message = f"{fact} Most missing values are in {worst}: use --exclude{_advice_to_keep_rows(summary, options)}."
    if columns.rows == len(summary.variables):
        message += " If the file is a triangle of correlations, add --matrix --n N."
    return DataError(message)


def _where_missing(summary: Summary) -> str:
    """Return a phrase that names the variables with the most missing values, and the covariates if they have any."""
    columns = summary.columns
    places = []
    if columns.missing.any() or not columns.without_covariates:
        places.append(describe_missing(summary.variables, columns.missing))
    if columns.without_covariates:
        places.append(f"{listing(summary.schema.regressors, joiner='or')} ({columns.without_covariates:,.0f})")
    return ", and in ".join(places)


def _advice_to_keep_rows(summary: Summary, options: Options) -> str:
    """Return the end of a sentence that offers the values of --missing which would keep the incomplete rows."""
    if summary.columns.incomplete == summary.columns.without_covariates or options.keeps_incomplete_rows:
        return ""
    # EM needs a matrix of full rank.
    may_use_em = summary.columns.present.min() > len(summary.variables)
    policies = [policy for policy in policies_that_keep_rows(options) if may_use_em or policy != "em"]
    return f", or keep those rows with --missing {listing(policies, joiner='or')}" if policies else ""
