"""From the input to the matrix that pca, fa and select-k start from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from dimred_cli.analysis.correlations import CORRELATIONS, Ingredients, positive_definite
from dimred_cli.analysis.dataset import Dataset, read_dataset
from dimred_cli.analysis.description import data_parts, data_sentence, layout_notes, row_counts
from dimred_cli.analysis.job import Job
from dimred_cli.analysis.passes import Held
from dimred_cli.analysis.published import read_matrix
from dimred_cli.analysis.room import require_room
from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.options import MatrixOptions
from dimred_cli.core.report import Part
from dimred_cli.core.words import counted, quoted
from dimred_cli.stats.moments.covariance import Covariance
from dimred_cli.stats.moments.pairwise import PairSums
from dimred_cli.stats.moments.rows import Rows, stacked
from dimred_cli.stats.moments.scatter import Scatter
from dimred_cli.stats.signs import name_order
from dimred_cli.system.resources import require_memory


@dataclass(frozen=True)
class Matrix:
    variables: list[str]
    covariance: Covariance
    # Of the values as they stand, whatever correlation is analysed.
    raw: Covariance
    standardize: bool
    # Such as "Pearson correlations".
    kind: str
    counts: dict[str, Any]
    parts: list[Part]
    sentence: str
    # None for --matrix.
    dataset: Dataset | None

    @cached_property
    def by_name(self) -> Array:
        return name_order(self.variables)


def read_covariance(
    job: Job[MatrixOptions], standardize: bool, check_size: Callable[[int], None] | None = None
) -> Matrix:
    options = job.options
    if options.matrix:
        return _published(job, standardize)
    dataset, standardize = read_dataset(job, check_size), standardize or options.correlation != "pearson"
    _warn_if_square(dataset)
    if dataset.moments:
        moments, view = dataset.moments, partial(counted_rows, dataset.fill)
        raw = pearson = moments.covariance()
        counts = row_counts(dataset, moments.rows, moments.n, moments.n)
    else:
        (raw, pearson, counts), view = _pairwise(dataset, standardize), Rows.weighted  # type: ignore[assignment]
    covariance, kind = CORRELATIONS[options.correlation](
        Ingredients(dataset.variables, pearson, dataset.rows, view, job.warn)
    )
    if options.missing == "pairwise" or covariance.inflation is not None:
        covariance = positive_definite(covariance, job.warn)
    parts, census = data_parts(dataset, counts), dataset.census
    scale_like = census.rating.all() and (census.high - census.low).max() < 10 and not options.transform
    if options.correlation == "pearson" and scale_like and 1 < len(dataset.variables) < census.rows:
        parts.append("Every variable looks like a rating scale; --correlation polychoric is made for those.")
    kind = f"{kind} correlations" if standardize else "covariances"
    return Matrix(
        dataset.variables, covariance, raw, standardize, kind, counts, parts, data_sentence(dataset, counts), dataset
    )


def counted_rows(fill: Array | None, rows: Rows) -> Rows:
    return rows.filled(fill).plain()


def _published(job: Job[MatrixOptions], standardize: bool) -> Matrix:
    names, matrix = read_matrix(job)
    n, unit_diagonal = job.options.n or 0, bool(np.allclose(np.diag(matrix), 1, rtol=1e-9, atol=0))
    raw = Covariance(n, np.full(len(names), np.nan), Scatter.of_matrix(matrix))
    given = f"a {'correlation' if unit_diagonal else 'covariance'} matrix of {counted(len(names), 'variable')}"
    standardize = standardize or unit_diagonal
    return Matrix(
        names,
        positive_definite(raw, job.warn),
        raw,
        standardize,
        "correlations" if standardize else "covariances",
        {"n": n, "n_dropped": 0},
        [f"Read {given} from {job.source.name}, with n = {n:,}.", *layout_notes(job.source)],
        f"The data were {given} from {counted(n, 'observation')}.",
        None,
    )


def _pairwise(dataset: Dataset, standardize: bool) -> tuple[Covariance, Covariance, dict[str, Any]]:
    names, means, sampling = (dataset.variables, dataset.column_means, bool(dataset.job.options.sampling_weights))
    assert means is not None
    require_room(len(names), len(names))
    require_memory(30 * len(names) ** 2, "--missing pairwise", "Use --missing mean, or fewer variables.")
    sums = dataset.rows.collect(partial(PairSums.of, means), "Pairing")
    correlations, sizes = sums.correlations(), sums.sizes(sampling)
    for i, j in np.argwhere(np.isnan(correlations)):
        raise DataError(
            f"{quoted(names[i])} and {quoted(names[j])} have no correlation: they share "
            f"{counted(sums.rows[i, j], 'row')}, in which one does not vary. Use --exclude, or --missing "
            "mean."
        )
    raw = Covariance(float(sizes.min()), means, Scatter.of_matrix(sums.covariances(sampling)))
    pearson = raw.with_correlation(Scatter.of_matrix(correlations)) if standardize else raw
    return raw, pearson, row_counts(dataset, sums.rows.min(), sums.weights.min(), raw.n)


def _warn_if_square(dataset: Dataset) -> None:
    if dataset.census.rows == len(dataset.variables) and isinstance(dataset.rows, Held):
        values = stacked(dataset.rows.blocks).values
        if np.allclose(values, np.where(np.isnan(values.T), values, values.T), rtol=1e-3, atol=0, equal_nan=True):
            dataset.job.warn(
                "looks-like-matrix",
                f"{dataset.job.source.name} is square and symmetric, but was analysed as rows of data. If "
                "it is a correlation or covariance matrix, add --matrix --n N.",
            )


def warn_if_units_decide(job: Job[Any], variables: list[str], covariance: Covariance) -> None:
    deviations = covariance.deviations
    largest, ordered = int(deviations.argmax()), np.sort(deviations)
    share = deviations[largest] ** 2 / (deviations @ deviations)
    ratio = 2 * ordered[-1] / (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2])
    if len(variables) > 1 and (share > 0.9 or ratio >= 100):
        fact = f"holds {share:.1%} of the variance" if share > 0.9 else f"has {ratio:,.0f} times the median spread"
        job.warn(
            "scale-dominates",
            f"{quoted(variables[largest])} {fact}, so its unit decides the result. Use --standardize unless "
            "the variables share a unit.",
        )
