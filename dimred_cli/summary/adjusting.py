"""Removing covariates, which turns one `Summary` into another."""

from collections import Counter
from dataclasses import replace

import numpy as np

from dimred_cli.core.errors import DataError
from dimred_cli.core.text import counted, named
from dimred_cli.rows.covariates import check_categories
from dimred_cli.stats.regression import regressed
from dimred_cli.summary.summary import Summary

# With less of its variance left than this, a variable's residuals are rounding.
_NOTHING_LEFT = 1e-11


def without_covariates(summary: Summary) -> Summary:
    joint = summary.sums.joint
    moments = summary.sums.moments
    if joint is None or moments is None:
        return summary
    check_categories(*Counter(column for column, _ in joint.terms + joint.stratum_terms).most_common(1)[0])
    regression, residuals = regressed(joint)
    if min(moments.rows, summary.moments.n) <= regression.freedom + 1:
        raise DataError(
            f"--covariates take {counted(regression.freedom, 'degree')} of freedom from {moments.rows:,} rows, "
            "which leaves nothing to analyse. Use fewer, and none that names each row."
        )
    explained = np.flatnonzero(residuals.within.diagonal <= _NOTHING_LEFT * moments.within.diagonal)
    if len(explained):
        names = named(summary.variables[at] for at in explained)
        raise DataError(f"--covariates explain all of {names}, which leaves nothing to analyse. Use --exclude.")
    return replace(summary, sums=replace(summary.sums, moments=residuals, joint=None), regression=regression)
