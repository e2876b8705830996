"""What a run must not overwrite or pass on, and how it tells a program of a failure."""

import json
import signal
from pathlib import Path
from unittest.mock import patch

import pytest
from support import IRIS, cli, close, noise, piped, read, sample, written

import dimred_cli as dimred


@pytest.fixture
def days():
    return [written(f"day{day}.csv", noise(20, 3, day)) for day in (1, 2, 3)]


@pytest.mark.parametrize(
    "line", ["summarize --save", "pca --save", "pca --k 1 --scores", "pca --loadings", "pca --scree", "fa --k 1 --html"]
)
def test_a_forgotten_path_does_not_cost_the_first_file(days, line):
    cli(line, *days).fails(2, "day1.csv", "missing from the command")
    close(read("day1.csv"), noise(20, 3, 1))


def test_nor_the_first_summary_or_a_file_in_another_format(days):
    summaries = [f"{day}.dimred" for day in days]
    for day, summary in zip(days, summaries):
        cli("summarize --save", summary, day).ok()
    for flag in ("--save", "--loadings"):
        cli(f"pca {flag}", *summaries).fails(2, "is a saved summary")
    noise(5, 3).iloc[:, ::-1].to_parquet("day0.parquet")
    cli("pca --scores day0.parquet day1.csv").fails(2, "the input's columns")


@pytest.mark.parametrize(
    ("flags", "first", "second"),
    [
        ("--transpose", "gene,a,b\ng1,1,2\ng2,4,3\n", "gene,c,d\ng1,1,2\ng2,5,3\n"),
        ("--no-header --k all", "1,2\n4,3\n5,7\n", "1,2\n5,3\n2,9\n"),
        ("", "a,b\n1,2\n4,3\n", "a,b,note\n1,2,x\n5,3,y\n"),
    ],
)
def test_nor_a_file_whose_header_differs_a_little(flags, first, second):
    cli(f"pca {flags} --scores", written("a.csv", first), written("b.csv", second)).fails(2, "a.csv")
    for _ in range(2):
        cli(f"pca {flags} --scores s.csv b.csv").ok()


@pytest.mark.parametrize("output", ["--save m.json", "--scores s.csv", "--table reconstruction=r.csv", "--out o"])
def test_a_run_replaces_its_own_output(days, output):
    for day in days:
        cli(f"pca --k 2 {output}", day).ok()
    assert len(list(Path().iterdir())) == len(days) + 1


@pytest.mark.parametrize(("kind", "separator"), [("csv", ","), ("tsv", "\t")])
def test_formulas_get_an_apostrophe_and_keys_do_not(kind, separator):
    formulas = ["=1+1", "@SUM(1)", "+1+1", "-2+3", " =A1", "-cmd|' /C calc'!A0"]
    keys = ["@handle", "-", "-5", "+1.5e3", "a=b", "+", "@first.last"]
    data = noise(13, 2).assign(**{"=name": formulas + keys})
    data.to_parquet("a.parquet")
    found = cli(f"pca a.parquet --k 1 --scores - --format {kind}").table(sep=separator, dtype=str)
    assert list(found["'=name"]) == [f"'{text}" for text in formulas] + keys


def test_a_table_with_such_a_name_can_be_read_back():
    data = written("a.csv", sample("iris").rename(columns={"petal_width": "=width"}))
    cli("pca --k 2 --loadings l.csv", data).ok()
    assert "4 shared variables" in cli("pca --k 2 --align-to l.csv", data).ok().out


@pytest.mark.parametrize(
    ("content", "flags", "exit_code", "code"),
    [
        ("a,b\n", "", 1, "no-rows"),
        ("", "", 1, "no-rows"),
        ("a,b\n1,2\n3,5\n", "--where a=7", 1, "no-rows"),
        ("a,b\n1,2\n3,5\n4,x\n", "", 1, "data"),
        ("a,b\n1,2\n3,5\n4,\n", "--strict", 1, "strict"),
        ("a,b\n1,2\n3,5\n", "--k none", 2, "usage"),
        ("a,b\n1,2\n3,5\n", "--unknown", 2, "usage"),
    ],
)
def test_a_failure_under_json_is_json(content, flags, exit_code, code):
    outcome = cli(f"pca --json {flags}", written("a.csv", content)).fails(exit_code)
    (error,) = json.loads(outcome.out).values()
    assert error == {"code": code, "message": outcome.err.removeprefix("error: ").rstrip()}


def test_saving_leaves_alone_a_signal_that_python_does_not_handle():
    model = dimred.pca(IRIS, k=1).model
    with patch.object(signal, "getsignal", return_value=None), patch.object(signal, "signal") as install:
        model.save("m.json")
    assert not install.called and dimred.load("m.json").kind == "pca"


def test_a_kernel_that_cannot_load_leaves_arrow_to_read():
    script = """
import sys
class Broken:
    def find_spec(self, name, path, target=None):
        if name.endswith("kernel._compiled"):
            raise ImportError("GLIBCXX_3.4.29 not found")
sys.meta_path.insert(0, Broken())
from dimred_cli.cli.main import main
main()
"""
    assert b"GLIBCXX_3.4.29 not found" in piped("--version", launcher=("-c", script))[0]
    arguments = ("pca", IRIS, "--k", "2", "--scores", "-")
    assert piped(*arguments, launcher=("-c", script))[0] == cli("", *arguments).ok().out.encode()
