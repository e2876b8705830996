"""Discriminant axes from class moments: the same steps for all rows and inside each fold."""

from collections.abc import Sequence

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError, TooManyDimensions
from dimred_cli.core.frozen import frozen
from dimred_cli.core.notices import Notice
from dimred_cli.core.words import counted
from dimred_cli.engine.ordered import Engine
from dimred_cli.methods.choosing.answers import Answer, Ceiling, Choice, OnExcess
from dimred_cli.methods.choosing.evidence import Evidence
from dimred_cli.methods.choosing.rulebook import COMPONENT_RULES, Rulebook
from dimred_cli.methods.choosing.settings import Dimension, RuleSettings
from dimred_cli.methods.lda.checks import singular_error
from dimred_cli.methods.lda.settings import LdaSettings, Priors
from dimred_cli.stats.discriminant.axes import discriminant_axes, structure
from dimred_cli.stats.discriminant.significance import wilks_tests
from dimred_cli.stats.discriminant.singular import Singular
from dimred_cli.stats.moments.pooled import Moments
from dimred_cli.stats.signs import largest_entry_signs, name_order
from dimred_cli.stats.spectrum.rules import reaching
from dimred_cli.summary.matrix import Matrix


@frozen
class Components:
    """--pca: the principal components that the axes were found in."""

    # Variables by components: centred values times this are the scores.
    basis: Array
    choice: Choice


@frozen
class Discriminant:
    # Of every axis, kept or not.
    eigenvalues: Array
    # Original variables by kept axes.
    coefficients: Array
    loadings: Array
    choice: Choice
    shrinkage: float
    # How many variables or components the axes were found in.
    dimensions: int
    components: Components | None

    @property
    def notices(self) -> tuple[Notice, ...]:
        earlier = self.components.choice.notices if self.components else ()
        return (*earlier, *self.choice.notices)


def find_discriminant(
    moments: Moments, variables: Sequence[str], settings: LdaSettings, engine: Engine, on_excess: OnExcess = "refuse"
) -> Discriminant:
    by_name = name_order(variables)
    components = None
    reduced = moments
    if settings.pca and moments.rows > len(moments.labels):
        components = _components(moments, variables, settings.pca, settings, engine, on_excess)
        reduced = moments.projected(moments.mean, components.basis)
    try:
        axes = discriminant_axes(reduced, settings.shrinkage, settings.shrink_toward)
    except Singular as error:
        names = None if components else variables
        in_fold = on_excess == "clip"
        raise singular_error(error, reduced, names, in_fold, settings.shrinkage_advice) from None
    if on_excess == "refuse":
        _check_count(settings.k, len(axes.eigenvalues), reduced)
    choice = _axes_to_keep(settings.k, axes.eigenvalues, reduced)
    coefficients = axes.coefficients[:, : choice.k]
    if components:
        coefficients = components.basis @ coefficients
    loadings = structure(moments.within, coefficients)
    signs = largest_entry_signs(loadings[by_name])
    # Adding zero turns -0.0 into 0.0.
    return Discriminant(
        eigenvalues=axes.eigenvalues,
        coefficients=coefficients * signs + 0.0,
        loadings=loadings * signs + 0.0,
        choice=choice,
        shrinkage=axes.shrinkage,
        dimensions=reduced.size,
        components=components,
    )


def _components(
    moments: Moments,
    variables: Sequence[str],
    request: Dimension,
    settings: LdaSettings,
    engine: Engine,
    on_excess: OnExcess,
) -> Components:
    covariance = moments.covariance()
    matrix = Matrix(tuple(variables), covariance, covariance, settings.standardize, "Pearson")
    evidence = Evidence(matrix, settings.standardize, RuleSettings(seed=settings.seed), engine)
    rank = evidence.spectrum.rank
    if not rank:
        raise DataError("In a cross-validation fold every variable is constant. Use more rows, or leave out --cv.")
    ceiling = Ceiling(rank, f"the data has rank {rank}")
    freedom = moments.rows - len(moments.labels)
    if not settings.shrinkage and freedom < rank:
        ceiling = Ceiling(freedom, f"the rows less the classes number {freedom}")
    choice = Rulebook(evidence, COMPONENT_RULES, {}).choose(request, ceiling, "--pca", on_excess)
    basis = evidence.spectrum.axes(choice.k, matrix.by_name) / covariance.scale(settings.standardize)[:, None]
    return Components(basis, choice)


def _check_count(request: Dimension, most: int, moments: Moments) -> None:
    if not most:
        raise DataError("Every class has the same means, so no axis separates them. Check --target and --columns.")
    if not isinstance(request, int) or request <= most:
        return
    classes = len(moments.labels)
    cause = f"with {classes:,} classes in {counted(moments.size, 'dimension')}"
    if most < min(moments.size, classes - 1):
        cause = "the class means lie on one line, so" if most == 1 else f"the class means lie in {most} dimensions, so"
    exist = "one axis exists" if most == 1 else f"{most} axes exist"
    raise TooManyDimensions(f"--k {request} is too large: {cause} only {exist}. The maximum is {most}.")


def _axes_to_keep(request: Dimension, eigenvalues: Array, moments: Moments) -> Choice:
    """Inside a fold there may be no axis at all, and the priors alone then classify."""
    most = len(eigenvalues)
    if isinstance(request, int):
        return _keep(min(request, most), "fixed", "as asked")
    if request == "all" or not most:
        return _keep(most, "all", "all the axes there are")
    if isinstance(request, float):
        k = reaching(eigenvalues.cumsum() / eigenvalues.sum(), request)
        return _keep(k, "variance", f"the fewest axes that hold {100 * request:g}% of the separation")
    rejected = wilks_tests(eigenvalues, moments.n, moments.size, len(moments.labels)).p_value < 0.05
    k = most if rejected.all() else int(rejected.argmin())
    reason = f"Wilks' tests find separation on {counted(k, 'axis', 'axes')} at 5%"
    if k:
        return _keep(k, "auto", reason)
    notice = Notice("no-structure", "Wilks' test finds no separation at 5%. One axis was kept, which may be noise.")
    return _keep(1, "auto", reason, notice)


def _keep(k: int, rule: str, reason: str, *notices: Notice) -> Choice:
    return Choice(k, Answer(rule, k, reason), notices)


def priors_for(classes: Sequence[str], counts: Array, asked: Priors) -> Array:
    """A class without rows, as in a fold, gets none."""
    if isinstance(asked, str):
        shares = counts if asked == "proportional" else np.sign(counts)
    else:
        shares = np.where(counts > 0, [asked[label] for label in classes], 0)
    return shares / shares.sum() if shares.any() else counts / counts.sum()
