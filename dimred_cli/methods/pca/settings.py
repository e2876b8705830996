"""What can be set in a principal component analysis."""

from typing import Annotated

from dimred_cli.core.flag_values import dimension, real
from dimred_cli.core.flags import COMPARING, METHOD, PREPARING, Flag
from dimred_cli.core.frozen import frozen_with_keywords
from dimred_cli.methods.choosing.settings import K_HELP, PCA_RULES, Dimension, RuleSettings


@frozen_with_keywords
class PcaSettings(RuleSettings):
    standardize: Annotated[bool, Flag(PREPARING, "Give every variable variance 1 first: analyse correlations.")] = False
    pareto: Annotated[bool, Flag(PREPARING, "Divide each variable by the root of its standard deviation.")] = False
    k: Annotated[Dimension, Flag(METHOD, K_HELP, "K", dimension(PCA_RULES))] = "auto"
    robust: Annotated[bool, Flag(METHOD, "A fit that outliers cannot pull (ROBPCA). Holds the rows.")] = False
    whiten: Annotated[bool, Flag(METHOD, "Give each score variance 1.")] = False
    alpha: Annotated[
        float, Flag(COMPARING, "The share of clean rows that the outlier limits flag.", "SHARE", real(0, 1, ends=False))
    ] = 0.01

    @property
    def requested_k(self) -> Dimension:
        return self.k
