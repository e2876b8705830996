"""Whether the target's values are fit to be classes, and the priors fit them."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from dimred_cli.analysis.dataset import Dataset
from dimred_cli.analysis.labels import as_quantities, tidy_label
from dimred_cli.analysis.matrices import warn_if_units_decide
from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.options import LdaOptions
from dimred_cli.core.words import listing, named, quoted, suggestion
from dimred_cli.stats.discriminant.axes import separators
from dimred_cli.stats.moments.pooled import Moments

_MOST_FRACTIONS, _MANY_CLASSES = 10, 20


def check_classes(dataset: Dataset, moments: Moments) -> None:
    assert dataset.intake.classes
    job, target, labels = dataset.job, quoted(dataset.intake.classes.name), moments.labels
    if len(labels) < 2:
        raise DataError(
            f"{target} has only one class ({quoted(labels[0])}) in the usable rows, and lda needs two or more."
        )
    if likeness := _not_classes(moments):
        raise DataError(
            f"{target} looks {likeness}: it has {len(labels):,} different values in {moments.rows:,} rows. "
            "Give --target a column of classes, or group its values first."
        )
    spellings = defaultdict(list)
    for label in labels:
        spellings[label.casefold()].append(label)
    if alike := [named(group) for group in spellings.values() if len(group) > 1]:
        job.warn(
            "similar-labels",
            f"In {target}, {listing(alike, 3)} differ only in case, and were taken as different classes. "
            "Correct them if they are one.",
        )
    if not job.options.sampling_weights and (single := [labels[at] for at in np.flatnonzero(moments.counts == 1)]):
        job.warn(
            "single-row-class",
            f"Only one row is in class {named(single)}, so its centroid is that row, and cross-validation "
            "cannot predict it. Check the label, or merge the class with another.",
        )


def _not_classes(moments: Moments) -> str | None:
    count, values = len(moments.labels), as_quantities(moments.labels)
    if count == moments.n or (count > _MANY_CLASSES and 2 * count > max(moments.rows, moments.n)):
        return "continuous" if values else "like an identifier"
    if not values:
        return None
    if count > _MOST_FRACTIONS and any(value % 1 for value in values):
        return "continuous"
    # Codes are close together and each is used often; measurements in whole units are neither.
    scattered = max(values) - min(values) > 2 * count and 10 * np.count_nonzero(moments.counts == 1) > count
    return "continuous" if count > _MANY_CLASSES and scattered else None


def checked_priors(
    dataset: Dataset, classes: tuple[str, ...], asked: str | Mapping[str, float]
) -> str | dict[str, float]:
    if isinstance(asked, str):
        return asked
    assert dataset.intake.classes
    priors = {tidy_label(label, dataset.intake.classes.style): share for label, share in asked.items()}
    for label in priors:
        if label not in classes:
            hint = suggestion(label, classes) or f" The classes are {named(classes)}."
            raise UsageError(f"--priors: there is no class {quoted(label)}.{hint}")
    if absent := [label for label in classes if label not in priors]:
        raise UsageError(f"--priors gives no share to {named(absent)}. Give every class one.")
    return priors


def warn_about_variables(dataset: Dataset, moments: Moments, options: LdaOptions) -> None:
    """For what the fit survived, through shrinkage or components."""
    if len(constant := separators(moments)):
        dataset.job.warn(
            "perfect-separator",
            f"{named(dataset.variables[at] for at in constant)} never varies within a class, so it gives "
            "the class away. If it is a code for the class, use --exclude.",
        )
    if options.pca and not options.standardize:
        warn_if_units_decide(dataset.job, dataset.variables, moments.covariance())
