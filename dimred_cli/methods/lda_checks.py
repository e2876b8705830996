"""The checks of an LDA's classes, priors and variables, and the messages that explain a singular scatter."""

from collections.abc import Iterator, Sequence

import numpy as np

from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.options import Options, Priors, has_row_transform
from dimred_cli.core.table import numbered
from dimred_cli.core.text import counted, named, quoted, suggestion
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.methods.rules import unit_warnings
from dimred_cli.stats.discriminant import SingularCause, SingularScatter, constant_within_classes
from dimred_cli.stats.moments import Moments
from dimred_cli.summary.labels import LabelColumn, as_numbers, similar_label_warnings

# A numeric target with fractions is continuous if it has more distinct values than this.
_MAX_FRACTIONAL_CLASSES = 10
# A target with more distinct values than this is tested for being an identifier, or a measurement in whole units.
_MANY_CLASSES = 20


def check_classes(moments: Moments, target: str, counts_rows: bool) -> list[AnalysisWarning]:
    """Return warnings of labels that differ only in case and of classes with one row, or raise if LDA cannot apply.

    It cannot apply to a target that has one class, or that looks continuous or like an identifier. `counts_rows` says
    that a class's weight is its number of rows.
    """
    labels = moments.labels
    if len(labels) < 2:
        raise DataError(
            f"{quoted(target)} has only one class ({quoted(labels[0])}) in the usable rows, and lda needs two or more."
        )
    if appearance := _why_not_classes(moments):
        raise DataError(
            f"{quoted(target)} looks {appearance}: it has {len(labels):,} different values in {moments.rows:,} rows. "
            "Give --target a column of classes, or group its values first."
        )
    warnings = list(similar_label_warnings(target, labels, "classes"))
    single = [labels[at] for at in np.flatnonzero(moments.counts == 1)]
    if counts_rows and single:
        message = (
            f"Only one row is in class {named(single)}, so its centroid is that row, and cross-validation "
            "cannot predict it. Check the label, or merge the class with another."
        )
        warnings.append(AnalysisWarning("single-row-class", message))
    return warnings


def check_priors(requested: Priors, classes: Sequence[str], target: LabelColumn) -> Priors:
    """Return --priors with its labels spelt as the classes are, or raise unless it names exactly those classes."""
    if isinstance(requested, str):
        return requested
    priors = {target.tidy(label): share for label, share in requested.items()}
    if unknown := [label for label in priors if label not in classes]:
        hint = suggestion(unknown[0], classes) or f" The classes are {named(classes)}."
        raise UsageError(f"--priors: there is no class {quoted(unknown[0])}.{hint}")
    if absent := [label for label in classes if label not in priors]:
        raise UsageError(f"--priors gives no share to {named(absent)}. Give every class one.")
    return priors


def variable_warnings(moments: Moments, variables: Sequence[str], options: Options) -> Iterator[AnalysisWarning]:
    """Yield warnings of variables that are constant within every class, and of units that decide the result of --pca.

    A fit survives such a constant variable only through shrinkage, principal components or stepwise selection.
    """
    if constant := [variables[at] for at in constant_within_classes(moments)]:
        yield AnalysisWarning(
            "perfect-separator",
            f"{named(constant)} never varies within a class, so it gives the class away. "
            "If it is a code for the class, use --exclude.",
        )
    if options.pca and not options.standardize:
        yield from unit_warnings(variables, moments.covariance())


def redundancy_warnings(names: Sequence[str], dimensions: int, p: int, options: Options) -> Iterator[AnalysisWarning]:
    """Yield a warning if the named variables make up directions in which no row varies, which leaves fewer than p."""
    if not names:
        return
    remedy = "To read them, --exclude one column from each relation."
    if has_row_transform(options.transform):
        remedy = "A transform across the row always ties them so, and --allow rank-deficient accepts that."
    yield AnalysisWarning(
        "rank-deficient",
        f"{named(names, 10)} are duplicates or combinations of each other, so the fit uses "
        f"{counted(dimensions, 'dimension')} of {p:,}. The scores and the tests are unaffected, but those variables' "
        f"coefficients are not unique. {remedy}",
    )


def singular_error(
    error: SingularScatter,
    moments: Moments,
    variables: Sequence[str] | None,
    in_fold: bool,
    shrink: str = "--shrinkage auto",
) -> DataError:
    """Return the error that says why the within-class scatter is singular, and which flags would help.

    `variables` is None where the variables are principal components. `shrink` is the flags to suggest for shrinkage.
    """
    names = [(variables or numbered("PC", moments.size))[at] for at in error.positions]
    classes = len(moments.labels)
    for_wide = f"Use {shrink}, or --pca K."
    for_separators = "Leave out --pca, which shows the variables at fault."
    for_dependent = f"Use a lower --pca, or {shrink}."
    if variables and names:
        # An indicator's name is not that of its column.
        is_one_column = len(names) == 1 and "=" not in names[0]
        for_separators = (
            f"Use --exclude {quoted(names[0])}."
            if is_one_column
            else "Use --exclude for the columns that those are from."
        )
        for_dependent = f"Use {shrink}, or --exclude one column from each relation."
    causes = {
        SingularCause.NO_REPLICATES: (
            "no class has two rows, so there is no spread within classes. Check --target, or add rows."
        ),
        SingularCause.SEPARATOR: (
            f"{named(names)} {'is' if len(names) == 1 else 'are'} constant within every class: a perfect "
            f"separator, such as a code for the class. {for_separators}"
        ),
        SingularCause.TOO_WIDE: (
            f"there are {moments.size:,} variables, but {moments.rows:,} rows in {classes:,} classes can "
            f"support only {moments.rows - classes:,}. {for_wide}"
        ),
        SingularCause.DEPENDENT: (
            f"within classes, {named(names, 10)} are duplicates or combinations of each other, in a way that gives "
            f"the class away. {for_dependent}"
        ),
        SingularCause.FAINT_SHRINKAGE: (
            f"the shrinkage is lost in rounding beside the spread of the variables. Use {shrink}."
        ),
    }
    start = "In a cross-validation fold the" if in_fold else "The"
    return DataError(f"{start} within-class scatter is singular: {causes[error.cause]}")


def _why_not_classes(moments: Moments) -> str | None:
    """Return "continuous" or "like an identifier" if the target looks so, or None if its values can be classes."""
    count = len(moments.labels)
    values = as_numbers(moments.labels)
    if count == moments.n or (count > _MANY_CLASSES and 2 * count > max(moments.rows, moments.n)):
        return "continuous" if values else "like an identifier"
    if not values:
        return None
    if count > _MAX_FRACTIONAL_CLASSES and any(value % 1 for value in values):
        return "continuous"
    # Codes are close together and each is used often; measurements in whole units are neither.
    scattered = max(values) - min(values) > 2 * count and 10 * np.count_nonzero(moments.counts == 1) > count
    return "continuous" if count > _MANY_CLASSES and scattered else None
