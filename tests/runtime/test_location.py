"""Paths, patterns and URLs. Nothing here reaches a server."""

import os

import pytest
from support import IRIS, cli, shell, written

import dimred_cli
from dimred_cli.runtime.location import Location, expand_patterns


@pytest.fixture(autouse=True)
def never_a_real_store(monkeypatch):
    monkeypatch.setattr("dimred_cli.runtime.s3._filesystem", None)
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", "http://127.0.0.1")


@pytest.mark.parametrize(
    "url", ["s3://id:hunter2@b/a.csv", "s3://id:hunter2/x@b/a.csv", "s3://b/a.csv?secret_key=hunter2"]
)
def test_keys_in_a_url_are_refused_and_never_repeated(url):
    for line in (f"pca '{url}'", f"pca {IRIS} --table '{url}'", f"pca {IRIS} --columns '@{url}'"):
        assert "hunter2" not in cli(line).fails(2, "AWS_SECRET_ACCESS_KEY").err
    with pytest.raises(dimred_cli.UsageError) as refusal:
        dimred_cli.pca(url)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("scheme", ["gs", "https", "s3a", "file"])
def test_other_schemes_are_refused(scheme):
    for line in ("pca", f"pca {IRIS} --save"):
        assert "hunter2" not in cli(line, f"{scheme}://127.0.0.1/a?hunter2").fails(2, f"not {scheme}://").err
    assert os.listdir() == []


@pytest.mark.parametrize("url", ["s3://", "s3://b*/a.csv", "s3://b/a//c.csv", "s3://b/a/../c.csv"])
def test_a_url_that_names_no_object_is_refused(url):
    cli("pca", url).fails(2)


def test_an_endpoint_that_holds_keys_is_not_repeated(monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", "http://id:hunter2@127.0.0.1")
    assert "hunter2" not in cli("pca s3://b/a.csv").fails(2, "AWS_ENDPOINT_URL").err


def test_a_local_run_does_not_load_the_client():
    imports = shell(f"dimred pca {IRIS} --k 2 --out results", PYTHONPROFILEIMPORTTIME="1").ok().err
    assert "pyarrow.lib" in imports and "pyarrow.fs" not in imports and "runtime.s3" not in imports


@pytest.mark.posix
def test_local_patterns_are_expanded_only_where_no_shell_does_it(monkeypatch):
    os.mkdir("d")
    for name in ("b.csv", "a.csv", ".c.csv", "a.txt"):
        written(f"d/{name}", "")
    assert expand_patterns(["d/*.csv"]) == ["d/*.csv"]
    monkeypatch.setattr(Location, "shell_expands", False)
    assert expand_patterns(["d/*.csv", "-"]) == ["d/a.csv", "d/b.csv", "-"]
