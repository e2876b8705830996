"""What can be set in a factor analysis."""

from typing import Annotated

from dimred_cli.core.flag_values import dimension, real, whole
from dimred_cli.core.flags import METHOD, Flag
from dimred_cli.core.frozen import frozen_with_keywords
from dimred_cli.core.words import listing
from dimred_cli.methods.choosing.settings import FA_RULES, K_HELP, Dimension, RuleSettings

# Each name has its entry in a mapping under stats/factor, and a test keeps the two in step.
METHODS = ("ml", "paf", "minres", "pc")
OBLIQUE_ROTATIONS = ("promax", "oblimin", "geomin")
ROTATIONS = ("varimax", "none", "quartimax", "equamax", "parsimax", *OBLIQUE_ROTATIONS)
PROMAX_RECIPES = ("spss", "stats", "psych")
SCORE_METHODS = ("regression", "thomson", "bartlett", "anderson-rubin", "ten-berge", "mean", "weighted-mean")


@frozen_with_keywords
class FaSettings(RuleSettings):
    k: Annotated[Dimension, Flag(METHOD, K_HELP, "K", dimension(FA_RULES))] = "auto"
    method: Annotated[str, Flag(METHOD, "How factors are extracted.", "M", choices=METHODS)] = "ml"
    rotation: Annotated[
        str, Flag(METHOD, f"Factors correlate under {listing(OBLIQUE_ROTATIONS)}.", "R", choices=ROTATIONS)
    ] = "varimax"
    standardize: Annotated[
        bool, Flag(METHOD, "Fit correlations (the default) or covariances.", spelling="--standardize/--no-standardize")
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
