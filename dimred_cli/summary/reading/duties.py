"""The columns to which a flag gives some duty other than that of a variable."""

from collections.abc import Mapping
from dataclasses import dataclass

from dimred_cli.core.errors import UsageError
from dimred_cli.core.text import quoted
from dimred_cli.readers.selection import Selector
from dimred_cli.readers.source import Column
from dimred_cli.summary.brief import Brief


@dataclass(frozen=True)
class Duties:
    target: Column | None
    weights: Column | None
    # That of --cv-group.
    group: Column | None
    by: Column | None
    categorical: tuple[str, ...]
    covariates: tuple[Column, ...]

    @classmethod
    def of(cls, columns: Mapping[str, Column], selector: Selector, brief: Brief) -> "Duties":
        def named_by(flag: str, given: str | None) -> Column | None:
            return columns[selector.one(given, flag)] if given else None

        options = brief.options
        duties = cls(
            target=named_by("--target", options.target),
            weights=named_by("--weights", options.weights) or named_by("--sampling-weights", options.sampling_weights),
            group=named_by("--cv-group", brief.group),
            by=named_by("--by", brief.by),
            categorical=tuple(selector.many(options.categorical, "--categorical")),
            covariates=tuple(columns[name] for name in selector.many(brief.covariates, "--covariates")),
        )
        duties._check()
        return duties

    def _check(self) -> None:
        if self.by and self.by.kind == "nested":
            raise UsageError(f"--by needs one value in each row, and {quoted(self.by.name)} holds lists or records.")
        if self.weights is None:
            return
        name = quoted(self.weights.name)
        if self.weights is self.target:
            raise UsageError(f"{name} cannot be both the target and the weights.")
        if self.weights is self.by:
            raise UsageError(f"{name} cannot be both the groups of --by and the weights.")
        if self.weights.name in self.categorical or self.weights in self.covariates:
            raise UsageError(f"{name} holds the weights, so it cannot be a covariate or categorical.")

    @property
    def by_name(self) -> dict[str, str]:
        """Each column's duty, as a report names it."""
        single = ((self.by, "--by"), (self.target, "the target"), (self.weights, "weights"), (self.group, "--cv-group"))
        duties = dict.fromkeys(self.categorical, "categorical")
        duties |= {column.name: "a covariate" for column in self.covariates}
        return duties | {column.name: duty for column, duty in single if column}

    @property
    def passthrough(self) -> list[str]:
        """Those that row tables carry even if they hold numbers."""
        return [*self.categorical, *(column.name for column in (self.target, self.by) if column)]
