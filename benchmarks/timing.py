"""Whole processes, timed from outside."""

import os
import platform
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

DIMRED = str(Path(sys.executable).with_name("dimred"))
# A child's peak memory starts from its parent's, so each is started by a parent that has loaded nothing.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp("sh", ["sh", "-c", sys.argv[2]], os.environ), 0)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - start, usage.ru_maxrss, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str


def timed(command):
    line = command if isinstance(command, str) else "exec " + shlex.join(map(str, command))
    with tempfile.NamedTemporaryFile("r") as figures:
        done = subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCHER, figures.name, line], capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(f"{line} failed:\n{done.stderr}")
        seconds, peak = map(float, figures.read().split())
    return Run(seconds, peak / 1e6 * (1 if sys.platform == "darwin" else 1024), done.stdout)


def median_run(runs):
    return Run(median(run.seconds for run in runs), max(run.megabytes for run in runs), runs[-1].output)


def interleaved(commands, repeats):
    """Return each command's median run. The commands alternate, so that background load slows them equally."""
    rounds = [[timed(command) for command in commands] for _ in range(repeats)]
    return [median_run(runs) for runs in zip(*rounds)]


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names):
    print(
        f"{time.strftime('%Y-%m-%d')}, {platform.machine()}, {os.cpu_count()} cores, Python "
        f"{platform.python_version()}\n"
    )
    print_row(*names)
    print_row(*["---"] * len(names))
