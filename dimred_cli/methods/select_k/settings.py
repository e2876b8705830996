"""What can be set when the rules for k are compared."""

from collections.abc import Iterator
from typing import Annotated

from dimred_cli.core.flags import METHOD, PREPARING, Flag
from dimred_cli.core.frozen import frozen_with_keywords
from dimred_cli.methods.choosing.settings import FA_RULES, PCA_RULES, RuleSettings


@frozen_with_keywords
class SelectKSettings(RuleSettings):
    for_: Annotated[str, Flag(METHOD, "Count components or factors.", "ANALYSIS", choices=("pca", "fa"))] = "pca"
    standardize: Annotated[bool, Flag(PREPARING, "Analyse correlations; --for fa always does.")] = False
    rule: Annotated[str | None, Flag(METHOD, "Compute one rule and print only its k.", "RULE", choices=FA_RULES)] = None

    @property
    def requested_k(self) -> str | None:
        return self.rule

    @property
    def counts_factors(self) -> bool:
        return self.for_ == "fa"

    @property
    def uses_correlations(self) -> bool:
        return self.standardize or self.counts_factors

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if not self.counts_factors and self.rule not in (None, *PCA_RULES):
            yield f"The {self.rule} rule counts factors. Add --for fa."
