"""Against SeaweedFS. Without its `weed` these are skipped, unless DIMRED_REQUIRE_S3 is set."""

import gc
import gzip
import io
import os
import uuid
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import csv, feather, fs
from s3_server import BUCKET, HOST, WEED, Relay, client, environment, free_ports, keys_of, seaweed
from support import ENVIRONMENT, IRIS, cli, close, eigenvalues_of, noise, shell, small_chunks, written

import dimred_cli
from dimred_cli.runtime.executor import forked_map
from dimred_cli.runtime.location import Location
from dimred_cli.runtime.process import CAN_FORK
from dimred_cli.writers.files import Staging

FIT = "--k 2 --variance - --scores s.csv"
LARGE = noise(40_000, 8)


@pytest.fixture(scope="module")
def port():
    if not WEED:
        (pytest.fail if os.environ.get("DIMRED_REQUIRE_S3") else pytest.skip)("SeaweedFS's weed is not on the PATH")
    # Between tests too, a thread that a failed run has abandoned must find only this server.
    with (
        patch.dict(os.environ, AWS_EC2_METADATA_DISABLED="true"),
        seaweed() as port,
        patch.dict(os.environ, environment(port)),
    ):
        yield port


class Folder:
    """One test's own prefix, reached without the relay."""

    def __init__(self, port):
        self._store = client(port)
        self._prefix = f"{BUCKET}/{uuid.uuid4().hex}"

    def __str__(self):
        return f"s3://{self._prefix}"

    def put(self, name, content=None):
        with self._store.open_output_stream(f"{self._prefix}/{name}", compression=None) as stream:
            stream.write(Path(name).read_bytes() if content is None else content)
        return f"{self}/{name}"

    def get(self, name):
        return self._store.open_input_file(f"{self._prefix}/{name}").read()

    def names(self):
        found = self._store.get_file_info(fs.FileSelector(self._prefix, allow_not_found=True, recursive=True))
        return sorted(entry.path.removeprefix(f"{self._prefix}/") for entry in found if entry.is_file)


@pytest.fixture
def relay(port):
    with Relay(port) as relay:
        variables = environment(relay.server_address[1])
        with patch.dict(os.environ, variables), patch.dict(ENVIRONMENT, variables):
            yield relay


@pytest.fixture
def s3(port, relay):
    return Folder(port)


def as_csv(data):
    """The bytes of a data frame as CSV. Arrow writes them ten times as fast as pandas."""
    sink = io.BytesIO()
    csv.write_csv(pa.table(data), sink)
    return sink.getvalue()


def forget_clients():
    """Make this process connect again, with the keys that its environment has by then."""
    from dimred_cli.runtime.s3 import _filesystem, _state_of

    _filesystem.cache_clear()
    _state_of.cache_clear()


@contextmanager
def as_user(user):
    forget_clients()
    try:
        with patch.dict(os.environ, keys_of(user)):
            yield
    finally:
        forget_clients()


def save(name, data):
    """Write a data frame in the format that the name's extension gives, and return the name."""
    kind = name.rpartition(".")[2]
    if kind == "parquet":
        pq.write_table(pa.table(data), name, row_group_size=10_000)
    elif kind == "feather":
        feather.write_feather(data, name)
    elif kind == "gz":
        written(name, gzip.compress(as_csv(data), 0))
    elif kind == "npy":
        np.save(name, data.to_numpy())
    elif kind == "xlsx":
        data[:200].to_excel(name, index=False)
    elif kind == "dta":
        data.to_stata(name, write_index=False)
    else:
        written(name, as_csv(data))
    return name


def assert_same_fit(local, remote, flags=""):
    expected = cli(f"pca {local} {FIT} {flags}").ok().out, Path("s.csv").read_bytes()
    assert (cli(f"pca '{remote}' {FIT} {flags}").ok().out, Path("s.csv").read_bytes()) == expected


@pytest.mark.parametrize("rows", [50, len(LARGE)])
@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet", "a.feather", "a.npy", "a.xlsx", "a.dta"])
def test_every_format_gives_the_same_bytes(s3, name, rows):
    assert_same_fit(name, s3.put(save(name, LARGE[:rows])), "--skip-footer 2")


def test_chunks_cost_no_head_request(s3, relay):
    url = s3.put(save("a.csv", LARGE))
    with small_chunks(200_000):
        assert_same_fit("a.csv", url, "--threads 2")
    assert relay.count("GET") > 60 and relay.count("HEAD") < 10
    url = s3.put(save("a.parquet", noise(40_000, 50)))
    relay.requests.clear()
    cli(f"pca {url} --k 2").ok()
    assert len(relay.requests) < 15


def test_a_partitioned_folder(s3, relay):
    for day in range(3):
        os.makedirs(f"t/day=d {day}")
        s3.put(save(f"t/day=d {day}/part.parquet", noise(50, 4, day)))
    s3.put("t/_SUCCESS", b"")
    for url in (f"{s3}/t", f"{s3}/t/"):
        assert_same_fit("t", url, "--keep day")
    cli(f"pca {s3}/t --scores {s3}/t/more.parquet").fails(2, "also an input")
    s3.put("t/_delta_log/0.json", b"{}")
    cli(f"pca {s3}/t").fails(1, "Delta Lake")


def test_summaries_by_a_pattern_take_three_requests_each(s3, relay):
    days = [save(f"{day:02}.csv", noise(50, 4, day)) for day in range(10)]
    for day in days:
        cli(f"summarize {day} --save {s3}/days/{day}.dimred").ok()
    relay.requests.clear()
    close(eigenvalues_of(f"{s3}/days/*.dimred"), eigenvalues_of(" ".join(days)))
    assert len(relay.requests) <= 3 * len(days) + 3
    close(eigenvalues_of(f"{s3}/d?ys/?1.*"), eigenvalues_of("01.csv"))
    cli(f"pca {s3}/*.dimred").fails(1, "Nothing matches")


def test_reference(s3):
    data = noise(60, 4).rename(lambda at: f"r{at}").reset_index(names="id")
    cli(f"pca {save('a.csv', data)} --k 2 --columns x1:x3 --save m.json").ok()
    written("labels.csv", data[["id"]].assign(kind="k")[::-1])
    written("book.csv", "variable,label\nx1,First\n")
    written("names.txt", "x1\nx2\nx3\n")
    for name in ("m.json", "labels.csv", "book.csv", "names.txt"):
        s3.put(name)
    line = (
        "pca a.csv --k 2 --columns @{0}/names.txt --labels {0}/labels.csv --codebook {0}/book.csv "
        "--align-to {0}/m.json --table loadings"
    )
    assert cli(line.format(s3)).ok().out == cli(line.format(".")).ok().out
    cli(line.format(s3) + f" --scores {s3}/labels.csv").fails(2, "also an input")


def test_outputs_are_the_local_ones_and_hold_no_keys(s3, relay):
    url = s3.put("iris.csv", Path(IRIS).read_bytes())
    line = f"pca {url} --k 2 --out {{0}}/out --scores {{0}}/s.csv.gz --html {{0}}/p.html"
    cli(line.format(".")).ok()
    cli(line.format(s3)).ok()
    names = sorted(str(path) for path in Path().rglob("*") if path.is_file())
    assert s3.names() == ["iris.csv", *names]
    for name in names:
        assert s3.get(name) == Path(name).read_bytes()
        assert not any(key.encode() in s3.get(name) for key in keys_of("owner").values())
    assert not any(path.endswith("/") for method, path in relay.requests if method == "PUT")
    assert cli(f"apply {s3}/out/model.json {url}").ok().out == cli(f"apply out/model.json {IRIS}").ok().out
    cli(f"pca {url} --scores {url}").fails(2, "also an input")
    cli(f"pca {url} --scores {s3}/out").fails(2, "is a folder")


def test_python(s3):
    url = s3.put(save("a.parquet", LARGE))
    result = dimred_cli.pca(f"{s3}/*.parquet", k=2)
    result.model.save(f"{s3}/m.json")
    assert dimred_cli.load(f"{s3}/m.json").apply(url).tables["scores"].shape == (len(LARGE), 2)
    s3.put(save("a.parquet", LARGE[::-1].reset_index(drop=True)))
    for name in ("scores", "descriptives"):
        with pytest.raises(dimred_cli.DataError, match="changed while"):
            result.tables[name]
    dimred_cli.pca(url, k=2)


def test_a_failed_run_leaves_no_object(s3):
    written("a.csv", as_csv(LARGE) + b"1,2\n")
    cli(f"pca {save('b.csv', LARGE[:50])} --k 2 --save m.json").ok()
    cli(f"apply m.json a.csv --scores {s3}/s.csv").fails(1)
    gc.collect()
    assert s3.names() == []


def test_a_missing_key_or_bucket(s3):
    s3.put(save("wine.csv", LARGE[:50]))
    cli(f"pca {s3}/wien.csv").fails(1, f"{s3}/wien.csv does not exist", "wine.csv")
    cli(f"apply {s3}/m.json {IRIS}").fails(1, "no such object")
    cli("pca s3://absent/a.csv").fails(1, "no bucket absent")
    cli(f"pca {IRIS} --k 2 --save s3://absent/m.json").fails(1, "no bucket absent")


@pytest.mark.parametrize(
    ("user", "verb"), [("writer", "read"), ("unknown", "read"), ("reader", "write"), ("unknown", "write")]
)
def test_refused_access(s3, user, verb, capfd):
    url = s3.put(save("a.csv", LARGE[:50]))
    # The input that is absent shows that writing is tried first.
    line = f"pca {url}" if verb == "read" else f"pca absent.csv --k 2 --save {s3}/m.json"
    with as_user(user):
        message = cli(line).fails(1, f"Cannot {verb} {s3}", "access was refused").err
    assert user not in message + capfd.readouterr().err and s3.names() == ["a.csv"]


def test_keys_that_may_only_write(s3):
    with as_user("writer"):
        cli(f"pca {IRIS} --k 2 --out {s3}/out").ok()
    assert "out/model.json" in s3.names()


def test_an_endpoint_that_is_not_there(s3, monkeypatch):
    monkeypatch.setattr("dimred_cli.runtime.s3._ATTEMPTS", 1)
    endpoint = f"{HOST}:{free_ports(1)[0]}"
    with patch.dict(os.environ, AWS_ENDPOINT_URL=f"http://{endpoint}", AWS_ENDPOINT_URL_S3=""):
        cli(f"pca {s3}/a.csv").fails(1, f"{endpoint} does not answer")


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet"])
@pytest.mark.parametrize("rows", [100, len(LARGE)])
@pytest.mark.parametrize("share", [0.4, 1])
def test_an_object_that_changes_during_or_between_passes(s3, relay, name, rows, share):
    line = f"pca {s3.put(save(name, LARGE))} --k 2 --threads 1 --scores {s3}/s.csv"
    # The first run fetches some bytes that later ones remember.
    for _ in range(2):
        relay.requests.clear()
        cli(line.replace(f"{s3}/s.csv", "s.csv")).ok()
    moment = max(1, int(share * relay.count("GET")))
    relay.requests.clear()
    save(name, LARGE[::-1][:rows].reset_index(drop=True))

    def change(method, path):
        reads = sum(own == "GET" and name in path for own, path in relay.requests)
        if method == "GET" and name in path and reads == moment:
            s3.put(name)

    relay.before = change
    cli(line).fails(1, f"{name} changed while it was being read")
    assert s3.names() == [name]


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_server_that_stops_while_it_is_read(s3, relay, name):
    url = s3.put(save(name, LARGE))
    relay.before = lambda method, path: relay.count("GET") > 3
    shell(f"dimred pca {url} {FIT}").fails(1, url, "does not answer")
    assert not Path("s.csv").exists()


def upload(url, content):
    with Staging() as staging:
        staging.reserve(Location("local")).write(b"x")
        staging.reserve(Location(url)).write(content)
        with staging.committing():
            pass


def test_a_large_object_is_whole_or_absent(s3, relay):
    content = os.urandom(25 << 20)
    relay.before = lambda method, path: "partNumber=2" in path
    with pytest.raises(dimred_cli.DataError, match="does not answer"):
        upload(f"{s3}/big", content)
    relay.before = lambda method, path: False
    gc.collect()
    assert s3.names() == os.listdir() == []
    upload(f"{s3}/big", content)
    assert s3.get("big") == content


@pytest.mark.parametrize(("lost", "code"), [("nothing", 7), ("partNumber=2", 1)])
def test_python_exits_after_a_failed_upload_and_its_parts_never_appear(s3, relay, lost, code):
    relay.before = lambda method, path: lost in path
    script = f"""
from dimred_cli.writers.files import Staging
from dimred_cli.runtime.location import Location
with Staging() as staging:
    staging.reserve(Location("{s3}/big")).write(bytes(21 << 20))
    with staging.committing():
        raise SystemExit(7)
"""
    assert shell(f"python {written('failing.py', script)}").code == code
    assert any("partNumber=1" in path for _, path in relay.requests) and s3.names() == []


@pytest.mark.skipif(not CAN_FORK, reason="Nothing forks here")
def test_a_child_inherits_no_client(s3):
    from dimred_cli.runtime.s3 import _filesystem, _state_of

    def cached(_):
        return _filesystem.cache_info().currsize + _state_of.cache_info().currsize

    location = Location(s3.put("a", b"abc"))
    assert location.first_bytes() == b"abc" and cached(0)
    assert list(forked_map(cached, range(2), 2)) == [0, 0]
    assert location.first_bytes() == b"abc"


def test_workers_read_with_their_own_keys(s3):
    from distributed import Client, LocalCluster

    def switch_keys(keys):
        from dimred_cli.runtime.s3 import _filesystem, _state_of

        os.environ.update(keys)
        _filesystem.cache_clear()
        _state_of.cache_clear()

    urls = {name: s3.put(save(name, LARGE)) for name in ("a.csv", "a.parquet")}
    settings = {"host": HOST, "dashboard_address": None, "worker_dashboard_address": f"{HOST}:0"}
    settings["scheduler_kwargs"] = {"dashboard_address": f"{HOST}:0", "dashboard": False}
    with LocalCluster(n_workers=1, threads_per_worker=2, env=keys_of("reader"), **settings) as cluster:
        flags = f"--k 2 --variance - --scheduler {cluster.scheduler_address}"
        for name, url in urls.items():
            assert cli(f"pca {url} {flags}").ok().out == cli(f"pca {name} --k 2 --variance -").out
        with Client(cluster, set_as_default=False) as dask:
            dask.run(switch_keys, keys_of("unknown"))
        for url in urls.values():
            cli(f"pca {url} {flags}").fails(1, "The worker", "access was refused")


def test_an_output_past_the_limit_is_refused_before_any_upload(s3):
    with patch("dimred_cli.runtime.s3.Upload.max_bytes", 1_000):
        cli(f"pca --k 2 --scores {s3}/scores.csv", IRIS).fails(1, "limit for one output")
    assert s3.names() == []
