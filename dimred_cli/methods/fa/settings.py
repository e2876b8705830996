"""What can be set in a factor analysis."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Self

from dimred_cli.core.flag_values import count_or_share, dimension, distinct_names, real, span, whole
from dimred_cli.core.flags import METHOD, PREPARING, SCALES, Flag
from dimred_cli.core.frozen import frozen_with_keywords
from dimred_cli.core.words import counted, listing
from dimred_cli.methods.choosing.settings import FA_RULES, K_HELP, Dimension, RuleSettings

# Each name has its entry in a mapping under stats/factor, and a test keeps the two in step.
METHODS = ("ml", "paf", "minres", "pc")
OBLIQUE_ROTATIONS = ("promax", "oblimin", "geomin", "target")
ROTATIONS = ("varimax", "none", "quartimax", "equamax", "parsimax", "bifactor", *OBLIQUE_ROTATIONS)
PROMAX_RECIPES = ("spss", "stats", "psych")
SCORE_METHODS = ("regression", "thomson", "bartlett", "anderson-rubin", "ten-berge", "mean", "weighted-mean")


@frozen_with_keywords
class FaSettings(RuleSettings):
    k: Annotated[Dimension, Flag(METHOD, K_HELP, "K", dimension(FA_RULES))] = "auto"
    method: Annotated[
        str, Flag(METHOD, "How factors are extracted; uls is minres.", "M", choices=METHODS, aliases={"uls": "minres"})
    ] = "ml"
    rotation: Annotated[
        str, Flag(METHOD, f"Factors correlate under {listing(OBLIQUE_ROTATIONS)}.", "R", choices=ROTATIONS)
    ] = "varimax"
    standardize: Annotated[
        bool,
        Flag(PREPARING, "Fit correlations (the default) or covariances.", spelling="--standardize/--no-standardize"),
    ] = True
    no_normalize: Annotated[bool, Flag(METHOD, "Rotate without Kaiser normalisation.")] = False
    starts: Annotated[int, Flag(METHOD, "Random starts for the rotation.", "N", whole(0, 10_000))] = 20
    promax_recipe: Annotated[str, Flag(METHOD, "Whose promax to match.", "NAME", choices=PROMAX_RECIPES)] = "spss"
    promax_power: Annotated[float, Flag(METHOD, "The power in promax.", "X", real(1, 20))] = 4
    score_method: Annotated[str, Flag(METHOD, "How rows are scored.", "S", choices=SCORE_METHODS)] = "regression"
    cutoff: Annotated[float, Flag(METHOD, "Smaller loadings are blank and join no group.", "X", real(0, 1))] = 0.3
    bootstrap: Annotated[
        int | None, Flag(METHOD, "Refits for 95% intervals of the loadings.", "N", whole(2, 100_000))
    ] = None
    hierarchical: Annotated[
        bool, Flag(METHOD, "A general factor behind three or more oblique ones; the rotation is then oblimin.")
    ] = False
    names: Annotated[
        str | Sequence[str] | None, Flag(SCALES, "Names in place of F1, F2...", "LIST", distinct_names)
    ] = None
    range: Annotated[
        str | tuple[float, float] | None,
        Flag(SCALES, "The possible answers, for reversing. Unset, the lowest and highest seen.", "LOW:HIGH", span),
    ] = None
    min_answered: Annotated[
        int | float | str,
        Flag(SCALES, "How many of a scale's items its score needs: a count or a share.", "N", count_or_share),
    ] = 0.5

    @classmethod
    def from_values(cls, values: Mapping[str, object]) -> Self:
        if values.get("hierarchical") and not values.get("rotation"):
            values = {**values, "rotation": "oblimin"}
        return super().from_values(values)

    @property
    def requested_k(self) -> Dimension:
        return self.k

    @property
    def answer_range(self) -> tuple[float, float] | None:
        return span(self.range) if self.range else None

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if self.hierarchical and self.rotation not in OBLIQUE_ROTATIONS:
            yield "--hierarchical needs factors that correlate. Use an oblique --rotation, such as oblimin."
        if self.rotation != "promax" and (self.promax_recipe, self.promax_power) != ("spss", 4):
            yield "--promax-recipe and --promax-power apply to --rotation promax only. Add it, or leave them out."
        if self.rotation == "bifactor" and self.score_method in ("mean", "weighted-mean"):
            yield "Under --rotation bifactor a variable has two factors, so for their means use --table scale-scores."
        if self.rotation == "target" and self.k != "auto" and not isinstance(self.k, int):
            yield "--rotation target has a factor for each column of --align-to, so k is not chosen. Leave out --k."
        if isinstance(self.k, int):
            yield from self.conflicts_with(self.k)

    def conflicts_with(self, k: int) -> Iterator[str]:
        """A rule's k is known only after reading."""
        if self.names and len(self.names) != k:
            given = len(self.names)
            yield f"--names has {counted(given, 'name')}, but k is {k}. Give {k}, or use --k {given}."
        if self.hierarchical and k < 3:
            yield f"--hierarchical needs three factors or more to define a general one, but k is {k}. Use --k 3."
