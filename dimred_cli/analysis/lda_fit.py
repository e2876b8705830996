"""One discriminant fit from class moments: the same steps for all rows and inside each fold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dimred_cli.analysis.choosing import choose
from dimred_cli.analysis.evidence import Answer, Evidence
from dimred_cli.analysis.job import Job
from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.options import LdaOptions, MatrixOptions
from dimred_cli.core.table import numbered
from dimred_cli.core.words import counted, named, quoted
from dimred_cli.engine.ordered import Inline
from dimred_cli.stats.discriminant.axes import discriminant_axes, structure
from dimred_cli.stats.discriminant.significance import wilks_tests
from dimred_cli.stats.discriminant.singular import Cause, Singular
from dimred_cli.stats.moments.pooled import Moments
from dimred_cli.stats.signs import largest_entry_signs, name_order
from dimred_cli.stats.spectrum.rules import reaching

_WIDE_REMEDY = "Use --shrinkage auto, or --pca K."


@dataclass(frozen=True)
class Discriminant:
    # Of every axis, kept or not.
    eigenvalues: Array
    # The rest are of the kept axes, in the original variables.
    coefficients: Array
    loadings: Array
    answer: Answer
    shrinkage: float
    # How many variables or components the axes were found in.
    dimensions: int
    pca: Answer | None


def fit_discriminant(
    moments: Moments, variables: Sequence[str], options: LdaOptions, job: Job[LdaOptions] | None
) -> Discriminant:
    """Without a job, as in a fold, counts that are too large are lowered rather than refused."""
    by_name, basis, pca, reduced = name_order(variables), None, None, moments
    if options.pca and moments.rows > len(moments.labels):
        basis, pca = _components(moments, by_name, options, job)
        reduced = moments.projected(moments.mean, basis)
    try:
        axes = discriminant_axes(reduced, options.shrinkage, options.shrink_toward)
    except Singular as error:
        raise explained(error, reduced, variables if basis is None else None, in_fold=not job) from None
    answer = _axes_to_keep(axes.eigenvalues, reduced, options, job)
    coefficients = axes.coefficients[:, : answer.k] if basis is None else basis @ axes.coefficients[:, : answer.k]
    loadings = structure(moments.within, coefficients)
    signs = largest_entry_signs(loadings[by_name])
    coefficients, loadings = coefficients * signs + 0.0, loadings * signs + 0.0
    return Discriminant(axes.eigenvalues, coefficients, loadings, answer, axes.shrinkage, reduced.size, pca)


def _components(
    moments: Moments, by_name: Array, options: LdaOptions, job: Job[LdaOptions] | None
) -> tuple[Array, Answer]:
    assert options.pca
    covariance, engine = moments.covariance(), job.engine if job else Inline()
    evidence = Evidence(covariance, options.standardize, by_name, MatrixOptions(seed=options.seed), engine)
    if not (most := evidence.spectrum.rank):
        raise DataError("In a cross-validation fold every variable is constant. Use more rows, or leave out --cv.")
    limit = f"the data has rank {most}"
    if not options.shrinkage and (freedom := moments.rows - len(moments.labels)) < most:
        most, limit = freedom, f"the rows less the classes number {freedom}"
    k, answer = choose(evidence, options.pca, most, limit, job, "--pca")
    return evidence.spectrum.axes(k, by_name) / covariance.scale(options.standardize)[:, None], answer


def _axes_to_keep(eigenvalues: Array, moments: Moments, options: LdaOptions, job: Job[LdaOptions] | None) -> Answer:
    request, most, classes = options.k, len(eigenvalues), len(moments.labels)
    if job and not most:
        raise DataError("Every class has the same means, so no axis separates them. Check --target and --columns.")
    if isinstance(request, int):
        if job and request > most:
            cause = f"with {classes:,} classes in {counted(moments.size, 'dimension')}"
            if most < min(moments.size, classes - 1):
                cause = f"the class means lie {'on one line' if most == 1 else f'in {most} dimensions'}, so"
            exist = "one axis exists" if most == 1 else f"{most} axes exist"
            raise DataError(f"--k {request} is too large: {cause} only {exist}. The maximum is {most}.")
        return Answer("fixed", min(request, most), "as asked")
    if request == "all" or not most:
        return Answer("all", most, "all the axes there are")
    if isinstance(request, float):
        k = reaching(eigenvalues.cumsum() / eigenvalues.sum(), request)
        return Answer("variance", k, f"the fewest axes that hold {100 * request:g}% of the separation")
    rejected = wilks_tests(eigenvalues, moments.n, moments.size, classes).p_value < 0.05
    k = most if rejected.all() else int(rejected.argmin())
    if job and not k:
        job.warn("no-structure", "Wilks' test finds no separation at 5%. One axis was kept, which may be noise.")
    return Answer("auto", max(k, 1), f"Wilks' tests find separation on {counted(k, 'axis', 'axes')} at 5%")


def explained(error: Singular, moments: Moments, variables: Sequence[str] | None, in_fold: bool) -> DataError:
    """`variables` is None where they are principal components."""
    names = [(variables or numbered("PC", moments.size))[at] for at in error.positions]
    classes, first = len(moments.labels), quoted(names[0]) if names else ""
    without = "Use a lower --pca" if variables is None else f"Use --exclude {first}"
    causes = {
        Cause.NO_REPLICATES: (
            "no class has two rows, so there is no spread within classes. Check --target, or add rows."
        ),
        Cause.SEPARATOR: (
            f"{named(names)} {'is' if len(names) == 1 else 'are'} constant within every class: a perfect "
            f"separator, such as a code for the class. {without}."
        ),
        Cause.TOO_WIDE: (
            f"there are {moments.size:,} variables, but {moments.rows:,} rows in {classes:,} classes can "
            f"support only {moments.rows - classes:,}. {_WIDE_REMEDY}"
        ),
        Cause.DEPENDENT: f"within classes, {named(names, 10)} are duplicates or combinations of each other. "
        f"{without}, or --shrinkage auto.",
        Cause.FAINT_SHRINKAGE: "the shrinkage is lost in rounding beside the spread of the variables. "
        "Use --shrinkage auto with --shrink-toward diagonal.",
        Cause.ONE_ROW: f"some variable varies within classes through one row alone. {_WIDE_REMEDY}",
    }
    start = "In a cross-validation fold the" if in_fold else "The"
    return DataError(f"{start} within-class scatter is singular: {causes[error.cause]}")


def priors_for(classes: Sequence[str], counts: Array, asked: str | Mapping[str, float]) -> Array:
    """A class without rows, as in a fold, gets none."""
    if isinstance(asked, str):
        shares = counts if asked == "proportional" else np.sign(counts)
    else:
        shares = np.array([asked[label] for label in classes]) * (counts > 0)
    return shares / shares.sum() if shares.any() else counts / counts.sum()
