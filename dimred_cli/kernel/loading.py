"""Whether the compiled module is in use."""

import os
from functools import cache
from importlib import import_module


@cache
def _why_absent() -> str | None:
    """Return why the compiled module cannot be used, or None if it loads."""
    try:
        import_module("dimred_cli.kernel._compiled")
    except ModuleNotFoundError:
        return "no compiled kernel"
    except ImportError as error:
        return f"no compiled kernel, since it does not load [{error}]"
    return None


def is_in_use() -> bool:
    return os.environ.get("DIMRED_KERNEL") != "0" and _why_absent() is None


def description() -> str:
    if not is_in_use():
        return f"{_why_absent() or 'no compiled kernel'}: Arrow reads text"
    from dimred_cli.kernel import _compiled

    return f"compiled kernel, {_compiled.VECTORS}"
