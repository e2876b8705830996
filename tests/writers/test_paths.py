"""Output paths that are refused. tests/cli/test_protection.py covers a path that was forgotten."""

import os
from pathlib import Path

import pytest
from support import cli, noise, written


@pytest.mark.posix
@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--scores a.csv", "also an input"),
        ("--scores link.csv", "also an input"),
        ("--scores s.csv --loadings ./s.csv", "both write"),
        ("--out o --scores o/scores.csv", "both write"),
        ("--json --scores -", "standard output"),
        ("--scores --quiet", "--quiet"),
        ("--scores .", "folder"),
        ("--table score", "'scores'"),
        ("--plot curves=c.png", "scree, scores, biplot"),
        ("--plot scree=c.jpg", ".png"),
        ("--k 0", "--k"),
        ("--standardise", "--standardize"),
        ("--allow everything", "--allow"),
    ],
)
def test_usage_errors_leave_the_input_intact(flags, words):
    os.symlink(written("a.csv", "a,b\n1,2\n3,5\n"), "link.csv")
    cli(f"pca a.csv {flags}").fails(2, words)
    assert Path("a.csv").read_text("utf-8") == "a,b\n1,2\n3,5\n" and len(os.listdir()) == 2


@pytest.mark.posix
@pytest.mark.parametrize("path", ["parts/new.parquet", "link.csv"])
def test_a_parquet_file_in_an_input_folder_is_an_input(path):
    os.mkdir("parts")
    noise(9, 2).to_parquet("parts/a.parquet")
    os.symlink("parts/a.parquet", "link.csv")
    cli(f"pca parts --scores {path}").fails(2, "also an input")
    cli("pca parts --k 1 --scores parts/scores.csv").ok()
