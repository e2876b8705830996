"""Which of a run of quick fits deserve the full search, because a rule may turn on them."""

from collections.abc import Sequence

import numpy as np

from dimred_cli.stats.factor.indices import FitIndices, chi2_tail

# The chi2 rule rejects a model at this level.
LEVEL = 0.05


def close_calls(fits: Sequence[FitIndices]) -> list[int]:
    """Return each k above 0 that `chi2` or `bic` would choose if its χ² were somewhat lower. `fits` start at k = 0.

    Another local optimum exchanges one factor for a similar one, so it is allowed half of what a further factor gains.
    """
    gains = np.nan_to_num(np.abs(np.diff([fit.chi2 for fit in fits])))
    # The last model has no further factor, so it is measured by its own.
    allowances = np.append(gains, gains[-1]) / 2
    lowest_bic = np.fmin.reduce([fit.bic for fit in fits])
    first_accepted = next((k for k, fit in enumerate(fits) if fit.p_value > LEVEL), len(fits))
    calls = []
    for k in range(1, len(fits)):
        fit = fits[k]
        may_pass = k <= first_accepted and chi2_tail(max(0, fit.chi2 - allowances[k]), fit.df or 0) > LEVEL
        if may_pass or fit.bic - allowances[k] <= lowest_bic:
            calls.append(k)
    return calls
