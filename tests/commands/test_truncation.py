"""Tables that are large in both directions, which here means over 20 rows and variables."""

import gzip
import io
import json
import pickle
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from support import cli, close, close_in_ratio, noise, read, small_chunks, values, written

import dimred_cli as dimred
from dimred_cli.commands import pca
from dimred_cli.readers.streams import PipedText


def structured(rows=90, columns=60):
    strengths = np.array([8, 5, 3, 2])
    return noise(rows, columns) + noise(rows, 4, 1).to_numpy() * strengths @ noise(4, columns, 2).to_numpy()


def past_the_limit():
    return patch("dimred_cli.summary.memory.MAX_MATRIX_SIDE", 20)


def without_room_for_rows():
    return patch("dimred_cli.summary.memory._SHARE_FOR_ROWS", 0)


def with_missing_values():
    data = structured()
    data.iloc[[3, 40], [5, 9]] = np.nan
    data.iloc[7] = np.nan
    return data


def counts():
    means = np.outer(np.geomspace(1, 30, 90), np.geomspace(1, 3000, 60))
    return noise(90, 60) * 0 + np.random.default_rng(0).poisson(means)


CASES = [
    (structured(), ""),
    (structured(40, 70), "--standardize"),
    (structured(), "--pareto --whiten"),
    (structured().assign(w=np.arange(90) % 4), "--weights w"),
    (structured().assign(w=np.linspace(0.1, 7, 90)), "--sampling-weights w --standardize"),
    (np.exp(structured() / 10), "--transform log"),
    (structured(), "--top 30"),
    (with_missing_values(), ""),
    (with_missing_values(), "--missing mean --standardize"),
    (structured().assign(x3=0.1, x9=np.nan), "--standardize"),
    (structured().assign(x3=0.1), ""),
    (structured().assign(x1=lambda data: 3 * data.x1, x2=lambda data: -data.x1), ""),
    (structured() + 1e9, ""),
    (structured().assign(x1=lambda data: data.x1 * 1e-15), ""),
    (structured() + 1e4, "--standardize"),
    (counts(), ""),
    (with_missing_values().round() + 1e6, "--missing mean"),
]


@pytest.mark.parametrize(("data", "flags"), CASES)
def test_the_leading_components_are_those_of_the_whole_spectrum(data, flags):
    tables = ("scores", "loadings", "correlations", "reconstruction", "variance")

    def run(folder):
        Path(folder).mkdir()
        outputs = " ".join(f"--table {name}={folder}/{name}.csv" for name in tables)
        with small_chunks(20_000):
            outcome = cli(f"pca a.csv --k 3 --json {flags} {outputs}").ok()
        return outcome, {name: read(f"{folder}/{name}.csv").select_dtypes("number") for name in tables}

    written("a.csv", data)
    exact, expected = run("exact")
    with past_the_limit():
        in_memory, actual = run("in_memory")
        with without_room_for_rows():
            reread, _ = run("reread")
    assert in_memory.err == exact.err
    assert in_memory.out == reread.out
    expected["variance"] = expected["variance"][:3]
    for name in tables:
        close(actual[name], expected[name], 1e-6 * expected[name].std().max())
    for key in ("n", "p", "cumulative", "reconstruction_error"):
        close_in_ratio(in_memory.json()["summary"][key], exact.json()["summary"][key], 1e-7)
    assert in_memory.json()["summary"]["rank"] is None


def test_single_precision_far_from_zero_loses_nothing():
    np.save("a.npy", (structured() + 1e5).to_numpy(np.float32))
    expected = np.linalg.eigvalsh(np.cov(np.load("a.npy").astype(float).T))[::-1][:3]
    with past_the_limit():
        close_in_ratio(cli("pca a.npy --k 3 --variance -").table()["eigenvalue"], expected)
        described = dimred.pca("a.npy", k=3).tables["descriptives"]
    close_in_ratio(described["sd"], np.load("a.npy").astype(float).std(axis=0, ddof=1))


def test_neither_threads_nor_a_pipe_change_the_bytes():
    text = structured(400, 30).to_csv(index=False).encode()
    written("a.csv", text)
    written("a.csv.gz", gzip.compress(text))
    with past_the_limit(), small_chunks(5_000):
        expected = cli("pca a.csv --k 2 --loadings - --threads 1").ok().out
        assert cli("pca a.csv --k 2 --loadings - --threads 2").ok().out == expected
        close(cli("pca a.csv.gz --k 2 --loadings -").table().PC2, read(io.StringIO(expected)).PC2)


def test_a_pipe_can_be_read_again_from_part_of_the_way():
    pipe = PipedText("pipe", iter([b"a\n", b"b\n", b"c\n"]))
    pipe.expect_replay()
    next(pipe.parts())
    assert b"".join(pipe.parts()) == b"a\nb\nc\n"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "--k N"),
        ("--k 90%", "--k N"),
        ("--k all", "--k N"),
        ("--k 2 --robust", "leave out --robust"),
        ("--k 2 --by g", "leave out --by"),
        ("--k 2 --covariates g", "leave out --covariates"),
        ("--k 2 --correlation spearman", "leave out --correlation spearman"),
        ("--k 2 --table covariance", "leave out the covariance table"),
        ("--k 2 --table outliers", "need every eigenvalue"),
        ("--k 2 --plot outliers=o.png", "need every eigenvalue"),
        ("--k 2 --fail-on-outliers", "need every eigenvalue"),
        ("--k 2 --missing pairwise", "--missing pairwise"),
    ],
)
def test_what_needs_the_whole_spectrum_is_refused_unread(monkeypatch, flags, words):
    monkeypatch.setattr("dimred_cli.summary.reading.subtotals", None)
    structured().assign(g=["a", "b"] * 45).to_parquet("a.parquet")
    with past_the_limit():
        cli(f"pca a.parquet {flags}").fails(1, words)


def test_a_saved_model_scores_and_aligns_but_finds_neither_outliers_nor_drift():
    written("a.csv", structured())
    with past_the_limit():
        fitted = cli("pca a.csv --k 3 --whiten --save m.json --scores -").ok()
        aligned = cli("pca a.csv --k 3 --seed 5 --align-to m.json --table congruence").table()
    close(np.abs(aligned.select_dtypes("number")).max(), 1)
    assert json.loads(Path("m.json").read_text("utf-8"))["truncated"]
    assert cli("apply m.json a.csv").ok().out == fitted.out
    cli("apply m.json a.csv --table reconstruction=r.csv --plot scores=s.png --html a.html").ok()
    for flags in ("--table outliers", "--table drift", "--fail-on-outliers", "--fail-on-drift"):
        cli(f"apply m.json a.csv {flags}").fails(2, "every eigenvalue")


def test_reports_say_what_is_missing_and_give_the_rest():
    written("a.csv", structured())
    with past_the_limit():
        assert "Krylov" in cli("pca a.csv --k 1 --out all --html a.html").ok().out
        cli("pca a.csv --k 2 --out a.docx").ok()
        result = pickle.loads(pickle.dumps(dimred.pca(structured(), k=2)))
    assert "Hotelling's T" not in Path("a.html").read_text("utf-8")
    assert values(result, "variance").shape == (2, 3)
    assert not {"t2_limit", "q_limit"} & result.summary.keys()
    assert "outliers" not in result.tables


def test_too_large_a_count_is_refused():
    low_rank = noise(40, 2) @ noise(2, 30).to_numpy()
    with past_the_limit():
        cli("pca --k 3", written("a.csv", low_rank.add_prefix("x"))).fails(1, "The maximum is 2")
        cli("pca --k 31 a.csv").fails(1, "The maximum is 30")


def test_running_out_of_passes_is_a_warning(monkeypatch):
    monkeypatch.setattr("dimred_cli.stats.krylov.MAX_PASSES", 2)
    with past_the_limit():
        cli("pca --k 2", written("a.csv", noise(90, 60))).warns("not-converged", "2 passes")


@pytest.fixture
def searches(monkeypatch):
    """Every table counts as cheaper by iteration, and each search is recorded."""
    monkeypatch.setattr("dimred_cli.summary.memory.is_cheaper", lambda n, p, k: True)
    written("a.csv", structured())
    with patch.object(pca, "find_leading_components", wraps=pca.find_leading_components) as spy:
        yield spy


def test_below_the_limit_iteration_is_used_only_if_no_output_would_differ(searches):
    for flags in (
        "",
        "--variance -",
        "--json",
        "--save m.json --quiet",
        "--out o --quiet",
        "--table summary",
        "--scree -",
    ):
        cli(f"pca a.csv --k 3 {flags}").ok()
    exact = dimred.pca("a.csv", k=3)
    assert not searches.called
    close(cli("pca a.csv --k 3 --loadings -").table().iloc[:, 1:], values(exact, "loadings"), 1e-8)
    assert searches.called


def test_below_the_limit_the_exact_solver_takes_over(searches, monkeypatch):
    monkeypatch.setattr("dimred_cli.stats.krylov.MAX_PASSES", 1)
    outcome = cli("pca a.csv --k 3 --loadings -")
    close(outcome.table().iloc[:, 1:], values(dimred.pca("a.csv", k=3), "loadings"), 1e-12)
    assert searches.called and not outcome.err
