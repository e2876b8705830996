"""Measure the driver's and a worker's time per chunk on Dask, which gives how many workers one driver can keep busy."""

import subprocess
import sys
import time
from contextlib import ExitStack
from typing import NamedTuple

from distributed import Client, LocalCluster
from inputs import input_path
from timing import print_header, print_row

import dimred_cli
from dimred_cli.readers.csv import CHUNK_BYTES
from dimred_cli.readers.source import MAX_GROWTH

INPUTS = ("tall.csv", "taller.csv", "broad.csv")
WORKERS = 2
IDLE_SECONDS = 10


class Seconds(NamedTuple):
    wall: float
    workers: float
    # The scheduler runs in this process too.
    driver: float


def clocks(client):
    return time.perf_counter(), sum(client.run(time.process_time).values()), time.process_time()


def timed(client, work, *arguments):
    before = clocks(client)
    work(*arguments)
    return Seconds(*(end - start for start, end in zip(before, clocks(client))))


def analyse(path, address):
    # The kaiser rule costs almost nothing, so this times only the reading.
    dimred_cli.select_k(path, rule="kaiser", scheduler=address)


def measure(client, name):
    path = input_path(name)
    busy = timed(client, analyse, path, client.scheduler.address)
    idle = timed(client, time.sleep, IDLE_SECONDS)
    # Dask's timers take this share of a core however little there is to do. Only the rest grows with the work.
    idle_share = idle.driver / idle.wall
    feeding = busy.driver - idle_share * busy.wall
    chunks = path.stat().st_size / (MAX_GROWTH * CHUNK_BYTES)
    costs = [f"{1000 * seconds / chunks:.2f} ms" for seconds in (busy.workers, busy.driver)]
    counts = [f"{count:.0f}" for count in (busy.workers / busy.driver, (1 - idle_share) * busy.workers / feeding)]
    print_row(name, f"{busy.wall:.1f} s", *costs, counts[0], f"{idle_share:.1%}", counts[1])


def start_worker(stack, address):
    """Start a worker as a separate program. LocalCluster would monitor it from here, adding to the driver's time."""
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    command = [sys.executable, "-m", "dask", "worker", address, "--nthreads", "1", "--no-nanny", *local]
    process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
    stack.callback(process.kill)


if __name__ == "__main__":
    costs = ("A chunk: workers", "A chunk: driver and scheduler")
    print_header("Input", "Time", *costs, "Workers to saturate", "Idle load", "With the idle load counted once")
    with ExitStack() as stack:
        cluster = stack.enter_context(LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0"))
        client = stack.enter_context(Client(cluster))
        for _ in range(WORKERS):
            start_worker(stack, cluster.scheduler_address)
        client.wait_for_workers(WORKERS, timeout=120)
        # The first run pays for the imports.
        analyse(input_path("survey.csv"), cluster.scheduler_address)
        for name in sys.argv[1:] or INPUTS:
            measure(client, name)
