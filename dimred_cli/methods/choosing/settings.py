"""The settings and the names of the rules for k."""

from collections.abc import Iterator
from typing import Annotated

from dimred_cli.core.flag_values import real, whole
from dimred_cli.core.flags import CHOOSING, Flag, Flags
from dimred_cli.core.frozen import frozen_with_keywords
from dimred_cli.core.options import Seed

SPECTRUM_RULES = ("auto", "variance", "kaiser", "elbow", "parallel", "ekc", "map", "gavish-donoho")
THRESHOLD_RULES = ("variance", "kaiser")
PCA_RULES = (*SPECTRUM_RULES, "cv", "target")
FA_RULES = (*PCA_RULES, "parallel-smc", "chi2", "bic", "hull", "nest")

# A count, a share of variance, "all", or a rule's name.
Dimension = int | float | str
K_HELP = "A count, a share of variance (80%), all, auto, or a rule of select-k."


@frozen_with_keywords
class RuleSettings(Flags):
    seed: Seed = 0
    threshold: Annotated[
        float | None,
        Flag(CHOOSING, "The variance rule's share (0.8), or the kaiser rule's eigenvalue (1).", "X", real(0, 1000)),
    ] = None
    draws: Annotated[
        int | None,
        Flag(CHOOSING, "Noise draws for parallel analysis. Unset, 200; fewer on large data.", "N", whole(1, 10_000)),
    ] = None
    max_k: Annotated[int | None, Flag(CHOOSING, "The largest k that a rule may try or choose.", "N", whole(1))] = None
    task: Annotated[
        str | None,
        Flag(CHOOSING, "How to predict --target. Unset, text is classified.", "TASK", choices=("classify", "regress")),
    ] = None

    @property
    def requested_k(self) -> Dimension | None:
        """Return the count, share or rule that decides k, or None if every rule is asked."""
        return None

    @property
    def variance_share(self) -> float:
        return 0.8 if self.threshold is None or self.requested_k == "kaiser" else self.threshold

    @property
    def kaiser_multiple(self) -> float:
        return self.threshold if self.threshold is not None and self.requested_k == "kaiser" else 1

    def conflicts(self) -> Iterator[str]:
        yield from super().conflicts()
        if self.threshold is not None and self.requested_k not in (None, *THRESHOLD_RULES):
            yield "--threshold belongs to the variance and kaiser rules. Choose one of those, or leave it out."
        if self.variance_share > 1:
            yield f"--threshold {self.threshold:g} is not a share of variance. Give one such as 0.8 or 80%."
        if isinstance(self.requested_k, int) and self.max_k and self.requested_k > self.max_k:
            yield f"--k {self.requested_k} is above --max-k {self.max_k}. Leave out one of the two."
