"""An alias for the one import that still uses this path."""

from dimred_cli.stats.factor_diagnostics import Hierarchy  # noqa: F401
