"""What can be set in a discriminant analysis."""

from collections.abc import Iterator, Mapping
from typing import Annotated

from dimred_cli.core.flag_values import dimension, real, word_or
from dimred_cli.core.flags import METHOD, PREPARING, Flag, Flags
from dimred_cli.core.frozen import frozen_with_keywords
from dimred_cli.core.options import Seed
from dimred_cli.methods.choosing.settings import SPECTRUM_RULES, Dimension

# Each name has its entry in stats/discriminant/shrinkage.py, and a test keeps the two in step.
SHRINKAGE_TARGETS = ("diagonal", "sphere", "identity")
# Shares that were rounded to two decimals may be this far from adding up to 1.
_ROUNDING = 0.011
# The 5% and 10% points of F on 1 and many degrees of freedom, as in SPSS.
_F_ENTER = 3.84
_F_REMOVE = 2.71
_F = real(0, 1e9)

Priors = str | Mapping[str, float]


def _priors(value: object) -> Priors:
    if isinstance(value, str) and value in ("proportional", "equal"):
        return value
    pairs = (
        list(value.items()) if isinstance(value, Mapping) else [item.rsplit("=", 1) for item in str(value).split(",")]
    )
    try:
        priors = {str(label): real(0, 1)(share) for label, share in pairs}
    except ValueError:
        raise ValueError("'proportional', 'equal', or shares such as a=0.2,b=0.8") from None
    if len(priors) != len(pairs) or abs(sum(priors.values()) - 1) > _ROUNDING:
        raise ValueError("one share for each class, adding up to 1")
    return priors


def cv_advice(missing: str | None) -> str:
    """The flags that cross-validate a fit which has this --missing. Folds need complete rows."""
    return "--cv 10" if missing in (None, "drop", "error") else "--cv 10 with --missing drop"


@frozen_with_keywords
class LdaSettings(Flags):
    seed: Seed = 0
    k: Annotated[
        Dimension,
        Flag(METHOD, "Axes to keep: a count, a share, all, or auto (by Wilks' tests).", "K", dimension(("auto",))),
    ] = "all"
    priors: Annotated[Priors, Flag(METHOD, "proportional, equal, or a=0.2,b=0.8.", "P", _priors)] = "proportional"
    shrinkage: Annotated[
        float | str | None,
        Flag(METHOD, "Shrink the within-class scatter: 0 to 1, or auto.", "G", word_or("auto", real(0, 1))),
    ] = None
    shrink_toward: Annotated[str, Flag(METHOD, "What the scatter shrinks toward.", "T", choices=SHRINKAGE_TARGETS)] = (
        "diagonal"
    )
    pca: Annotated[
        Dimension | None,
        Flag(METHOD, "Reduce by PCA first: a count, a share, all or a rule.", "K", dimension(SPECTRUM_RULES)),
    ] = None
    standardize: Annotated[bool, Flag(PREPARING, "Standardise the variables for --pca.")] = False
    stepwise: Annotated[bool, Flag(METHOD, "Choose the variables one at a time, by Wilks' lambda.")] = False
    f_enter: Annotated[float, Flag(METHOD, "The partial F that a variable needs to enter.", "F", _F)] = _F_ENTER
    f_remove: Annotated[float, Flag(METHOD, "The partial F below which it is removed.", "F", _F)] = _F_REMOVE

    @property
    def shrinks_across_units(self) -> bool:
        """Whether the scatter is shrunk toward a target that treats all variables alike."""
        return bool(self.shrinkage) and self.shrink_toward != "diagonal"

    @property
    def shrinkage_advice(self) -> str:
        """The flags that shrink the scatter, with those that keep the other settings from refusing them."""
        flags = ["--shrinkage auto"]
        if self.shrink_toward != "diagonal":
            flags.append("--shrink-toward diagonal")
        if self.k == "auto":
            flags.append("--k all")
        return " ".join(flags)

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if self.k == "auto" and self.shrinkage:
            yield "--k auto uses Wilks' tests, which do not hold under --shrinkage. Give a count, a share or all."
        if self.standardize and not self.pca and self.shrinks_across_units:
            yield "--standardize applies to --pca only. For shrinkage that ignores units, use --shrink-toward diagonal."
        if self.shrinkage is None and self.shrink_toward != "diagonal":
            yield "--shrink-toward applies to --shrinkage only. Add --shrinkage auto, or leave it out."
        if self.stepwise and self.shrinkage:
            yield "--stepwise uses F tests, which do not hold under --shrinkage. Leave out one of the two."
        if self.stepwise and self.pca:
            yield "--stepwise chooses among the variables, which --pca replaces. Leave out one of the two."
        if not self.stepwise and (self.f_enter, self.f_remove) != (_F_ENTER, _F_REMOVE):
            yield "--f-enter and --f-remove apply to --stepwise only. Add it, or leave them out."
        if self.f_remove >= self.f_enter:
            yield (
                f"--f-remove {self.f_remove:g} must be below --f-enter {self.f_enter:g}, or a variable could enter "
                "and leave for ever. Lower --f-remove, or raise --f-enter."
            )
