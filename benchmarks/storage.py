"""The same commands on local files and on an S3 server at 127.0.0.1, which shares this machine's cores."""

import os
import sys
import tempfile
from pathlib import Path

from inputs import input_path
from pyarrow import fs
from timing import DIMRED, interleaved, print_header, print_row

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from s3_server import BUCKET, WEED, Relay, client, environment, seaweed

REPEATS = 3
CASES = [("tall.csv", ""), ("tall.parquet", ""), ("tall.parquet", "--scores {}/scores.parquet")]


def requests_of(command, port):
    """Return the number of S3 requests that a command makes. This is a separate run, since the relay is slow."""
    with Relay(port) as relay:
        os.environ.update(environment(relay.server_address[1]))
        interleaved([command], 1)
    os.environ.update(environment(port))
    return len(relay.requests)


def main():
    if not WEED:
        print("The S3 cases are skipped: SeaweedFS's weed is not on the PATH.")
        return
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    with seaweed() as port, tempfile.TemporaryDirectory() as folder:
        os.environ.update(environment(port))
        for name in dict(CASES):
            fs.copy_files(str(input_path(name)), f"{BUCKET}/{name}", destination_filesystem=client(port))
        print_header("pca --k 10", "Local", "S3", "Requests")
        for name, flags in CASES:
            local = [DIMRED, "pca", input_path(name), "--k", "10", *flags.format(folder).split()]
            remote = [DIMRED, "pca", f"s3://{BUCKET}/{name}", "--k", "10", *flags.format(f"s3://{BUCKET}").split()]
            cells = [f"{run.seconds:.1f} s, {run.megabytes:.0f} MB" for run in interleaved([local, remote], REPEATS)]
            print_row(f"{name}, with scores" if flags else name, *cells, requests_of(remote, port))


if __name__ == "__main__":
    main()
