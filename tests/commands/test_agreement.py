"""Random tables and flags give one answer, however the rows arrive."""

import gzip
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from piping import through_a_pipe
from support import cli, noise, read, small_chunks, written

READING = ["", "--missing mean", "--missing drop", "--transform log1p", "--na 7", "--where site!=c", "--where x1>2"]
FLAGS = {
    "pca --k 2": ["--standardize", "--whiten", "--missing pairwise", "--correlation spearman", "--k 80%", "--k cv"],
    "fa --k 1": ["--method minres", "--method pc --k 2 --rotation promax", "--score-method bartlett"],
    "lda --target y": ["--cv 3", "--cv 4 --cv-group site", "--shrinkage auto --cv 3", "--pca 3 --cv 3", "--k 1"],
}


@st.composite
def jobs(draw):
    rows, seed = draw(st.sampled_from([40, 90])), draw(st.integers(0, 999))
    random = np.random.default_rng(seed)
    data = (noise(rows, 5, seed) + noise(rows, 1, seed + 1).to_numpy()).abs().mul(4).round(draw(st.integers(0, 3)))
    data = data.mask(random.random(data.shape) < draw(st.sampled_from([0, 0.03])))
    data = data.assign(y=np.resize(list("pqr"), rows), site=random.choice(list("abcde"), rows))
    command = draw(st.sampled_from(list(FLAGS)))
    flags = [draw(st.sampled_from(READING)), *draw(st.lists(st.sampled_from(FLAGS[command]), max_size=2))]
    return data, " ".join([command, *flags]), random.integers(0, 5, rows)


def numbers(outcome):
    found = outcome.json()
    cells = [
        *found["summary"].items(),
        *(pair for rows in found["tables"].values() for row in rows for pair in row.items()),
    ]
    return [value for name, value in cells if not isinstance(value, str) and name != "iterations"]


def agree(first, second):
    assert first.code == second.code, (first.err, second.err)
    if not first.code:
        np.testing.assert_allclose(*(np.array(numbers(each), dtype=float) for each in (first, second)), 1e-6, 1e-6)


@pytest.mark.posix
@given(jobs(), st.integers(150, 2_000))
def test_formats_pipes_threads_and_apply_agree(job, chunk):
    data, line, _ = job
    line += " --json --scores s.csv --save m.json"
    data.to_parquet("a.parquet", row_group_size=17, index=False)
    text = data.to_csv(index=False)
    expected = cli(f"{line} a.parquet")
    with small_chunks(chunk):
        agree(expected, cli(line, written("a.csv.gz", gzip.compress(text.encode()))))
        from_file = cli(f"{line} --threads 1", written("a.csv", text))
        assert cli(f"{line} a.csv") == from_file
        agree(expected, from_file)
        assert through_a_pipe(line, text).out == from_file.out
    if not expected.code:
        where = " ".join(re.findall(r"--where \S+", line))
        pd.testing.assert_frame_equal(cli(f"apply m.json a.parquet {where}").table(), read("s.csv"), atol=1e-9)


@given(jobs())
def test_weights_equal_repeated_rows(job):
    data, line, weights = job
    repeated = written("repeated.csv", data.loc[data.index.repeat(weights)])
    weighted = written("weighted.csv", data.assign(w=weights))
    agree(cli(f"{line} --json {repeated}"), cli(f"{line} --json {weighted} --weights w"))
