"""The settings and the names of the rules for k."""

from typing import Annotated

from dimred_cli.core.flag_values import real, whole
from dimred_cli.core.flags import CHOOSING, Flag, Flags
from dimred_cli.core.frozen import frozen_with_keywords
from dimred_cli.core.options import Seed

SPECTRUM_RULES = ("auto", "variance", "kaiser", "elbow", "parallel", "ekc", "map", "gavish-donoho")
PCA_RULES = (*SPECTRUM_RULES, "cv", "target")
FA_RULES = (*PCA_RULES, "parallel-smc", "chi2", "bic", "hull", "nest")

# A count, a share of variance, "all", or a rule's name.
Dimension = int | float | str
K_HELP = "A count, a share of variance (80%), all, auto, or a rule of select-k."


@frozen_with_keywords
class RuleSettings(Flags):
    seed: Seed = 0
    threshold: Annotated[float, Flag(CHOOSING, "The share that the variance rule must reach.", "SHARE", real(0, 1))] = (
        0.8
    )
    draws: Annotated[
        int | None,
        Flag(CHOOSING, "Noise draws for parallel analysis. Unset, 200; fewer on large data.", "N", whole(1, 10_000)),
    ] = None
    max_k: Annotated[int | None, Flag(CHOOSING, "The largest k that a rule may try or choose.", "N", whole(1))] = None
    task: Annotated[
        str | None,
        Flag(CHOOSING, "How to predict --target. Unset, text is classified.", "TASK", choices=("classify", "regress")),
    ] = None
