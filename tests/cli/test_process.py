"""The real executable, in pipelines and terminals."""

import os
import pty
import subprocess
from contextlib import suppress

import pytest
from support import ENVIRONMENT, HOLZINGER, IRIS, WINE, cli, factor_data, noise, read, shell, written

import dimred_cli


@pytest.fixture(scope="module")
def long_file(tmp_path_factory):
    data = noise(120_000, 8).round(4).assign(y=["a", "b", "c"] * 40_000)
    return written(str(tmp_path_factory.mktemp("data") / "long.csv"), data)


def on_a_terminal(line, **variables):
    master, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    process = subprocess.Popen(
        line, shell=True, env=ENVIRONMENT | {"TERM": "xterm", "NO_COLOR": ""} | variables, **streams
    )
    os.close(terminal)
    shown = b""
    with open(master, "rb", buffering=0) as screen, suppress(OSError):
        while data := screen.read(1 << 16):
            shown += data
    return process.wait(), shown.decode().replace("\r\n", "\n")


def test_every_way_in_and_any_threads_give_the_same_bytes(long_file):
    line = "dimred pca --k 2 --scores -"
    ways = [
        f"{line} - --threads 64 < {long_file}",
        f"gzip -1 < {long_file} | zcat | {line}",
        f"{line} <(cat {long_file})",
    ]
    (output,) = {cli("pca --k 2 --scores - --threads 1", long_file).ok().out, *(shell(way).ok().out for way in ways)}
    assert output.count("\n") == 120_001


def test_cross_validation_from_a_pipe(long_file):
    line = "lda --target y --cv 5 --json"
    assert shell(f"cat {long_file} | dimred {line} --threads 1").json() == cli(line, long_file).json()


def test_refits_do_not_depend_on_the_workers():
    data = written("a.csv", factor_data([0.8, 0.7, 0.6, 0.5], 100))
    for line in (f"fa {HOLZINGER} --k 3 --bootstrap 8 --table intervals", f"select-k {data} --for fa --json"):
        assert cli(f"{line} --threads 1").ok().out == cli(line).ok().out


def test_a_closed_pipe_is_silent_and_files_are_finished(long_file):
    for more in ("", "--table outliers=o.csv"):
        outcome = shell(f"dimred pca {long_file} --k 2 --scores - {more} | head -1").ok()
        assert (outcome.out, outcome.err) == ("y,PC1,PC2\n", "")
    assert len(read("o.csv")) == 120_000
    assert shell("dimred pca -h | true").ok().err == ""


def test_output_to_a_named_pipe():
    assert shell(f"dimred pca {IRIS} --k 1 --quiet --scores >(wc -l) | cat").ok().out.strip() == "151"


def test_an_output_that_is_the_redirected_input():
    shell(f"cp {IRIS} a.csv; dimred pca --scores a.csv < a.csv").fails(2, "also an input")


def test_an_ascii_locale():
    written("자료.csv", noise(20, 2).set_axis(["키", "몸무게"], axis=1))
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    report = shell("dimred pca 자료.csv --columns 키,몸무게 --k 1 --out 결과", **locale).ok().out
    assert report.isascii() and "####" in report
    assert read("결과/loadings.csv")["variable"].tolist() == ["키", "몸무게"]


def test_a_terminal_gets_colour_but_gives_no_input():
    line = f"pca {WINE} --standardize --k 2"
    assert "\x1b[1m" in on_a_terminal(f"dimred {line}")[1]
    assert on_a_terminal(f"dimred {line}", NO_COLOR="1") == (0, cli(line).out)
    code, shown = on_a_terminal("dimred pca")
    assert code == 2 and "FILE" in shown


def test_a_terminal_is_shown_control_codes_and_progress(long_file):
    written("a.csv", "a,b,note\n1,2,\x1b[2J\n3,5,x\n")
    assert "\x1b" not in on_a_terminal("dimred pca a.csv --scores -")[1]
    slow = f"(cat {long_file}; sleep 1; tail -n +2 {long_file}) | dimred pca --k 1 --variance v.csv"
    assert "Reading" in on_a_terminal(slow)[1]


def test_help_version_and_completion():
    assert shell("python -m dimred_cli --version").ok().out.startswith(f"dimred {dimred_cli.__version__} (")
    text = cli("fa --help").ok().out
    assert text.index("Examples:") < text.index("Method:") < text.index("Output:")
    assert "select-k" in cli("--help").ok().out
    words = {"_DIMRED_COMPLETE": "complete_bash", "COMP_WORDS": "dimred fa --rotation pro", "COMP_CWORD": "3"}
    assert shell("dimred", **words).ok().out == "promax\n"
    cli("pcaa").fails(2, "'pca'")


@pytest.mark.parametrize(
    ("line", "unwanted"),
    [
        ("dimred pca --help", {"numpy", "pyarrow", "pandas"}),
        ("dimred --version", {"numpy", "pyarrow", "pandas"}),
        ("python -c 'import dimred_cli'", {"numpy", "pyarrow", "pandas", "typer"}),
        (f"dimred pca {IRIS} --standardize", {"pandas", "scipy", "matplotlib", "pydantic"}),
        (f"dimred fa {HOLZINGER} --out o", {"pandas", "scipy.stats", "scipy.optimize"}),
    ],
)
def test_small_jobs_load_little(line, unwanted):
    loaded = {entry.split("|")[-1].strip() for entry in shell(line, PYTHONPROFILEIMPORTTIME="1").ok().err.splitlines()}
    assert "dimred_cli" in loaded and not loaded & unwanted
