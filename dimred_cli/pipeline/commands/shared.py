"""The options that several commands share: cross-validation, wording, and starting from a matrix."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

from dimred_cli.core.flags import CHOOSING, COMPARING, FILE, OUTPUT, PREPARING, Flag, flag_name, path, whole, word_or
from dimred_cli.core.limits import MAX_FOLDS
from dimred_cli.core.options import CORRELATIONS, Dimension, FitOptions, RuleSettings
from dimred_cli.pipeline.command import Needs

FOLDS = word_or("loo", whole(2, MAX_FOLDS))
GROUP_HELP = "Rows that share a value here stay in one fold."
GROUP_TABLES = ("by-loadings", "by-congruence")
_ROW_OPTIONS = (
    "weights",
    "sampling_weights",
    "transform",
    "transpose",
    "labels",
    "target",
    "cv_group",
    "where",
    "top",
    "covariates",
)


def fold_count(cv: int | str | None) -> int | None:
    return cv if isinstance(cv, int) else None


def fold_conflicts(options: FitOptions, cv: int | str | None) -> Iterator[str]:
    if cv == "loo" and (options.weights or options.sampling_weights):
        yield "--cv loo cannot go with weights, since a weighted row is not one observation. Use --cv 10."


def unasked_levels(k: Dimension) -> dict[str, str]:
    return {} if k == "auto" else {"levels": "it needs --k auto"}


def needs_rows(flag: str) -> str:
    return f"{flag} needs rows of data, so it cannot go with --matrix."


@dataclass(frozen=True, kw_only=True)
class WordingOptions(FitOptions):
    codebook: Annotated[
        str | os.PathLike[str] | None,
        Flag(OUTPUT, "Wording for reports and figures, as variable,label.", "FILE", path),
    ] = None

    @property
    def side_files(self) -> tuple[str, ...]:
        return (*super().side_files, str(self.codebook)) if self.codebook else super().side_files


@dataclass(frozen=True, kw_only=True)
class MatrixOptions(RuleSettings, WordingOptions):
    """Options of the commands that start from a covariance or correlation matrix."""

    correlation: Annotated[
        str, Flag(PREPARING, "All but pearson imply --standardize.", "KIND", choices=CORRELATIONS)
    ] = "pearson"
    covariates: Annotated[
        Sequence[str], Flag(PREPARING, "Analyse what is left after regressing these out.", "SEL", repeats=True)
    ] = ()
    matrix: Annotated[bool, Flag(FILE, "The file is a correlation or covariance matrix.")] = False
    n: Annotated[int | None, Flag(FILE, "The number of rows behind --matrix.", "N", whole(2))] = None
    cv: Annotated[int | str, Flag(CHOOSING, "Folds for the cv and target rules, or loo.", "FOLDS", FOLDS)] = 10
    cv_group: Annotated[str | None, Flag(CHOOSING, GROUP_HELP, "COLUMN")] = None

    @property
    def selections(self) -> tuple[str, ...]:
        return (*self.covariates, *super().selections)

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        yield from fold_conflicts(self, self.cv)
        if self.matrix != bool(self.n):
            yield "--matrix and --n go together: --n is the number of rows that the matrix came from."
        if self.matrix:
            yield from (needs_rows(flag_name(name)) for name in _ROW_OPTIONS if getattr(self, name))
        if self.matrix and self.correlation != "pearson":
            yield needs_rows(f"--correlation {self.correlation}")
        if self.covariates and self.correlation != "pearson":
            yield f"--covariates are removed by least squares, so they cannot go with --correlation {self.correlation}."
        if (self.cv != 10 or self.cv_group) and self.requested_k not in (None, "cv", "target"):
            yield "--cv and --cv-group belong to the cv and target rules. Choose one of those, or leave them out."
        if self.task and not self.target:
            yield "--task says how to predict --target, which is not given."


@dataclass(frozen=True, kw_only=True)
class GroupOptions(MatrixOptions):
    by: Annotated[
        str | None, Flag(COMPARING, "Also fit each group of this column, and compare it with the pooled fit.", "COLUMN")
    ] = None

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if self.matrix and self.by:
            yield needs_rows("--by")


def unasked_groups(by: str | None) -> dict[str, str]:
    return {} if by else dict.fromkeys(GROUP_TABLES, "it needs --by COLUMN")


def matrix_needs(options: MatrixOptions) -> Needs:
    return Needs(
        matrix=options.matrix,
        correlation=options.correlation,
        top=options.top,
        covariates=tuple(options.covariates),
        excluded=options.exclude,
        fold_count=fold_count(options.cv),
        group=options.cv_group,
        classifies=options.task == "classify" if options.task else None,
        no_rule={} if options.target else {"target": "it needs --target COLUMN"},
    )


def needs_pearson(correlation: str) -> str:
    return (
        f"the limits need the scores' variances, which a fit to {correlation} correlations does not give; "
        "fit with --correlation pearson"
    )
