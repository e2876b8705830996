"""The optional C++ module, and whether it is in use. `--version` imports this file, so it must not load NumPy."""

import os
from functools import cache
from importlib import import_module


def is_in_use() -> bool:
    """Return whether the compiled module loads, and DIMRED_KERNEL=0 has not switched it off."""
    return os.environ.get("DIMRED_KERNEL") != "0" and _load_failure() is None


def description() -> str:
    """Return what `--version` says of the compiled module: its vector instructions, or why it is not in use."""
    if not is_in_use():
        return f"{_load_failure() or 'no compiled kernel'}: Arrow reads text"
    return f"compiled kernel, {import_module('dimred_cli.kernel._compiled').VECTORS}"


@cache
def _load_failure() -> str | None:
    """Return why the compiled module cannot be used, or None if it loads."""
    try:
        import_module("dimred_cli.kernel._compiled")
    except ModuleNotFoundError:
        return "no compiled kernel"
    except ImportError as error:
        return f"no compiled kernel, since it does not load [{error}]"
    return None
