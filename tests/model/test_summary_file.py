"""Summary files of every released format. tests/model/README.md says how they were made."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kurtosis, skew
from support import BFI, PENGUINS, ROOT, cli, close, expected_eigenvalues, noise, read, written

SAVED = ROOT / "tests/model"
ITEMS = read(BFI).loc[:, "A1":"A5"]
# Other means, other correlations and more missing values, so that a merge moves the fill values.
NEW_ROWS = read(BFI).loc[:399, "N1":"N5"].set_axis(ITEMS.columns, axis=1).mask(noise(400, 5).to_numpy() > 1)


def test_a_damaged_or_newer_file_is_a_clear_error():
    cli("summarize --save a.dimred", written("a.csv", noise(40, 4))).ok()
    text = Path("a.dimred").read_text("utf-8")
    for content in (text[: len(text) // 2], text.replace('"rows": 40', '"rows": 41'), text[:40], "", "a,b\n1,2\n"):
        cli("pca", written("bad.dimred", content)).fails(1, "bad.dimred", "damaged")
    newer = text.replace('"format_version": 2', '"format_version": 3')
    cli("pca", written("new.dimred", newer)).fails(1, "newer release")
    cli("pca", written("windows.dimred", text.replace("\n", "\r\n"))).ok()


@pytest.mark.parametrize("version", [1, 2])
def test_every_released_format_still_opens(version):
    found, expected = (
        cli("lda --target species --json", SAVED / f"summary-{version}.dimred").json(),
        # Release 1.1.0 took the year for a variable, and its summary keeps it.
        cli(f"lda --target species --json --columns '*_mm,*_g{',year' if version == 1 else ''}'", PENGUINS).json(),
    )
    for key in ("n", "n_dropped", "p", "k"):
        assert found["summary"][key] == expected["summary"][key]
    for name in ("coefficients", "centroids"):
        first, second = (pd.DataFrame(result["tables"][name]) for result in (found, expected))
        pd.testing.assert_frame_equal(first, second, rtol=1e-9, atol=0)
    pairwise = cli("pca --standardize --variance -", SAVED / f"summary-gaps-{version}.dimred").table()
    close(pairwise["eigenvalue"], np.linalg.eigvalsh(ITEMS.corr())[::-1])


def test_a_released_summary_keeps_the_spellings_of_numeric_classes():
    outcome = cli("lda --table centroids", SAVED / "summary-numbered-1.dimred")
    assert outcome.table(dtype=str)["class"].tolist() == ["1.5", "7.10"]
    outcome.warns("merged-labels", "In 'dx', '1.5' and '1.50'")


@pytest.fixture(params=product([1, 2], ["alone", "first", "last"]), ids=lambda case: "{}-{}".format(*case))
def incomplete(request):
    """Return the paths of a released summary of incomplete rows and perhaps of a new one, and all their rows."""
    version, position = request.param
    released = SAVED / f"summary-gaps-{version}.dimred"
    if position == "alone":
        return [released], ITEMS
    cli("summarize --missing pairwise --save new.dimred", written("new.csv", NEW_ROWS)).ok()
    paths = [released, "new.dimred"] if position == "first" else ["new.dimred", released]
    return paths, pd.concat([ITEMS, NEW_ROWS])


@pytest.mark.parametrize("missing", ["mean", "pairwise"])
def test_a_released_summary_of_incomplete_rows_serves_either_policy(incomplete, missing):
    paths, rows = incomplete
    if missing == "mean":
        rows = rows.dropna(how="all").fillna(rows.mean())
    line = f"pca --k 2 --missing {missing} --variance variance.csv --table covariance"
    close(cli(line, *paths).table(index_col=0), rows.cov())
    close(read("variance.csv")["eigenvalue"], expected_eigenvalues(rows))
    close(cli(f"{line} --standardize", *paths).table(index_col=0), rows.corr())


def test_a_released_summary_of_incomplete_rows_describes_its_variables(incomplete):
    paths, rows = incomplete
    descriptives = cli("pca --k 2 --table descriptives --table frequencies=counts.csv", *paths).table(index_col=0)
    assert list(descriptives.index) == list(rows)
    close(descriptives[["n", "mean", "sd", "min", "max"]].T, rows.agg(["count", "mean", "std", "min", "max"]))
    close(descriptives["missing"], rows.isna().sum(), 0)
    close(descriptives["skewness"], skew(rows, bias=False, nan_policy="omit"))
    close(descriptives["kurtosis"], kurtosis(rows, bias=False, nan_policy="omit"))
    counts = rows.melt().value_counts().sort_index().reset_index()
    assert read("counts.csv").to_numpy().tolist() == counts.to_numpy().tolist()
