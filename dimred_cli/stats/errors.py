"""An alias for the one import that still uses this path."""

from dimred_cli.stats.rotation import CollapsedFactors  # noqa: F401
