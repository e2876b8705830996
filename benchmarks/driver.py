"""What one piece costs the driver and a worker on Dask, which tells how many workers one driver can feed."""

import time

from distributed import Client, LocalCluster
from inputs import made
from timing import print_header, print_row

import dimred_cli
from dimred_cli.sources.text.delimited import PIECE_BYTES

if __name__ == "__main__":
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    print_header("Input", "Time", "A piece: workers", "A piece: driver and scheduler", "Workers to saturate")
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster, Client(cluster) as client:

        def clocks():
            return time.perf_counter(), sum(client.run(time.process_time).values()), time.process_time()

        for name in ("tall.csv", "broad.csv"):
            path = made(name)
            # The first run pays for the workers' imports. The rule is one whose own cost is nothing.
            for _ in range(2):
                before = clocks()
                dimred_cli.select_k(path, rule="kaiser", scheduler=cluster.scheduler_address)
            wall, workers, driver = (end - start for start, end in zip(before, clocks()))
            pieces = path.stat().st_size / PIECE_BYTES
            costs = [f"{1000 * seconds / pieces:.1f} ms" for seconds in (workers, driver)]
            print_row(name, f"{wall:.1f} s", *costs, f"{workers / driver:.0f}")
