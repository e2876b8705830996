"""The cores and the memory that this process may use."""

import math
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from dimred_cli.core.errors import Unavailable
from dimred_cli.core.words import size_in_words

_BYTES_IN_A_VALUE = 8
_SHARE_TO_SPEND = 0.8


def _cgroup_numbers(controller: str, *files: str) -> list[list[float]]:
    """The numbers in these files for this process's control group and each group above it."""
    found = []
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text("utf-8", "surrogateescape").splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            for folder in (Path(group), *Path(group).parents):
                place = Path("/sys/fs/cgroup", controllers, folder.relative_to("/"))
                # An absent file or the word "max" means that there is no limit here.
                with suppress(OSError, ValueError):
                    found.append([float(word) for name in files for word in (place / name).read_bytes().split()])
    return found


@cache
def usable_cores() -> int:
    if sys.platform == "win32":
        from dimred_cli.system.windows import allowed_cores

        return allowed_cores() or os.cpu_count() or 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = _cgroup_numbers("cpu", "cpu.max") + _cgroup_numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    return min([cores, *(math.ceil(quota / period) for quota, period in quotas if quota > 0)])


@cache
def usable_memory() -> float:
    if sys.platform == "win32":
        from dimred_cli.system.windows import physical_memory

        return physical_memory()
    import resource

    groups = _cgroup_numbers("memory", "memory.max") + _cgroup_numbers("memory", "memory.limit_in_bytes")
    limits = [limit for (limit,) in groups]
    limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min((limit for limit in limits if limit > 0), default=math.inf)


def has_memory(values: float) -> bool:
    """Whether work that holds this many float64 values at its peak may start."""
    return _BYTES_IN_A_VALUE * values <= _SHARE_TO_SPEND * usable_memory()


def require_memory(values: float, work: str, remedy: str) -> None:
    """Refuse work that would hold this many float64 values at its peak, before it starts."""
    size = _BYTES_IN_A_VALUE * values
    if not has_memory(values):
        raise Unavailable(
            f"{work} needs about {size_in_words(size)} of memory, and this process may use "
            f"{size_in_words(usable_memory())}. {remedy}"
        )
