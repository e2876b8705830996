"""Whether the compiled module is in use."""

import os
from importlib.util import find_spec

# It is absent where the install found no compiler.
IS_BUILT = find_spec("dimred_cli.kernel._compiled") is not None


def is_in_use() -> bool:
    return IS_BUILT and os.environ.get("DIMRED_KERNEL") != "0"


def description() -> str:
    if not is_in_use():
        return "no compiled kernel: Arrow reads text"
    from dimred_cli.kernel import _compiled

    return f"compiled kernel, {_compiled.VECTORS}"
