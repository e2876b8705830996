"""Ways to run dimred, and the data that the tests share."""

import io
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from dimred_cli.cli.main import exit_code

ROOT = Path(__file__).parent.parent
IRIS, WINE, PENGUINS, HOLZINGER, BFI, EXACT = (
    (ROOT / "sample_data" / f"{name}.csv").as_posix()
    for name in ("iris", "wine", "penguins", "holzinger", "bfi", "exact_factors")
)
R = json.loads((ROOT / "tests/reference/r.json").read_text("utf-8"))
ENVIRONMENT = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    def ok(self):
        assert self.code == 0, self.err
        return self

    def table(self, **options):
        return read(io.StringIO(self.ok().out), **options)

    def json(self):
        return json.loads(self.ok().out)

    def fails(self, code, *words):
        assert self.code == code, (self.code, self.err)
        assert self.err.count("error: ") == 1 and "Traceback" not in self.err, self.err
        for word in words:
            assert word in self.err, self.err
        return self

    def warns(self, code, *words):
        lines = [line for line in self.ok().err.splitlines() if f"[{code}]" in line]
        assert lines, self.err
        for word in words:
            assert word in " ".join(lines), self.err
        return self


def words_of(line):
    """As a shell splits it, except that the backslashes of a Windows path stay."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    if sys.platform == "win32":
        lexer.escape = ""
    return list(lexer)


def cli(line, *files):
    """The command's own code, in this process."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as out, redirect_stderr(io.StringIO()) as err:
        with redirect_stdout(out):
            code = exit_code([*words_of(line), *map(str, files)])
        out.seek(0)
        return Outcome(code, out.read(), err.getvalue())


def needs_posix():
    """A test says this with the `posix` marker, and a helper or a fixture by calling it."""
    if sys.platform == "win32":
        pytest.skip("it needs a POSIX shell, signal, link, mode or pipe")


def shell(line, **variables):
    """The installed executable, through real pipes."""
    needs_posix()
    command = ["bash", "-o", "pipefail", "-c", line]
    done = subprocess.run(
        command, env=ENVIRONMENT | variables, stdin=subprocess.DEVNULL, capture_output=True, timeout=120
    )
    return Outcome(done.returncode, done.stdout.decode(), done.stderr.decode())


def started(*arguments, launcher=("-m", "dimred_cli"), **variables):
    """A real process with three pipes and no shell. It fails if it opens a text file without an encoding."""
    python = [sys.executable, "-X", "warn_default_encoding", "-W", "error::EncodingWarning"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*python, *launcher, *arguments], env=ENVIRONMENT | variables, **pipes)


def piped(*arguments, given=b"", **variables):
    """The bytes that a real process writes to standard output and to standard error, once it has succeeded."""
    process = started(*arguments, **variables)
    out, err = process.communicate(given, timeout=120)
    assert process.returncode == 0, err
    return out, err


def read(path, **options):
    return pd.read_csv(path, **options)


def written(name, content):
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def sample(name):
    """A sample data set's variables, in complete rows."""
    data = read(ROOT / "sample_data" / f"{name}.csv")
    return (
        data.loc[:, "A1":"O5"] if name == "bfi" else data.select_dtypes("number").drop(columns="id", errors="ignore")
    ).dropna()


def noise(rows, columns, seed=0):
    values = np.random.default_rng(seed).standard_normal((rows, columns))
    return pd.DataFrame(values, columns=[f"x{at}" for at in range(1, columns + 1)])


def factor_data(loadings, rows, seed=0):
    """Normal rows of unit variance from uncorrelated factors, whose loadings are variables by factors."""
    loadings = np.reshape(loadings, (len(loadings), -1))
    common = noise(rows, loadings.shape[1], seed + 1_000).to_numpy() @ loadings.T
    return common + noise(rows, len(loadings), seed) * np.sqrt(1 - (loadings**2).sum(axis=1))


def with_correlations(matrix, rows=200):
    """Rows whose correlations are exactly these."""
    data = noise(rows, len(matrix))
    orthonormal = np.linalg.qr(data - data.mean())[0] * np.sqrt(rows - 1)
    return pd.DataFrame(orthonormal @ np.linalg.cholesky(matrix).T, columns=data.columns)


def values(result, table):
    return result.tables[table].select_dtypes("number").to_numpy(dtype=float)


def codes(result):
    return {warning.code for warning in result.warnings}


def message(result, code):
    return next(warning.message for warning in result.warnings if warning.code == code)


def close(actual, expected, tolerance=1e-9):
    actual, expected = np.asarray(actual, dtype=float), np.asarray(expected, dtype=float)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def close_in_ratio(actual, expected, tolerance=1e-9):
    np.testing.assert_allclose(np.asarray(actual, dtype=float), expected, rtol=tolerance, atol=0)


def lined_up(columns, reference):
    """The reference's columns in the order and signs of these, since tools differ in both."""
    reference = np.asarray(reference, dtype=float)
    choices = np.hstack([reference, -reference])
    return choices[:, [np.abs(choices - column[:, None]).max(axis=0).argmin() for column in np.asarray(columns).T]]


@contextmanager
def small_chunks(size, growth=1):
    """Text is cut about every `size` bytes, later `growth` times that, and is treated as a large file's would be."""
    with (
        patch("dimred_cli.readers.csv.CHUNK_BYTES", size),
        patch("dimred_cli.readers.csv.CHUNK_ROWS", 0),
        patch("dimred_cli.readers.source.MAX_GROWTH", growth),
        patch("dimred_cli.summary.reading._SMALL_TABLE", 0),
    ):
        yield


def advised(outcome, *flags):
    """The flags of these kinds that a message suggests, with their values, ready to be typed."""
    found = re.findall(rf"((?:{'|'.join(flags)}) (?:'[^']*'|[^\s,]+(?:,[^\s,]+)*))", outcome.err)
    assert found, outcome.err
    return " ".join(flag.rstrip(".") for flag in found)


def suggested(line):
    """The flags that `inspect` suggests."""
    return cli(f"inspect --json {line}").json()["summary"]["suggested_flags"]


def eigenvalues_of(line):
    return cli(f"pca --k 1 --variance - {line}").table()["eigenvalue"]


def expected_eigenvalues(data):
    return np.linalg.eigvalsh(data.cov())[::-1][: len(data) - 1]
