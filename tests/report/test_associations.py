"""The associations of other columns with the scores."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support import IRIS, cli, close, close_in_ratio, noise, read, shell, small_chunks, values, written

import dimred_cli


def described(rows=300):
    data = noise(rows, 6)
    data += noise(rows, 1, seed=1).to_numpy()
    batch = np.arange(rows) % 4
    data["x1"] += batch % 2 * 3
    return data.assign(batch=batch, site=np.where(data.x2 > 0, "a", "b"), age=1e6 + data.x3.round(2))


def expected(scores, column, is_number):
    if is_number:
        line = stats.linregress(column, scores)
        return line.rvalue**2, line.pvalue
    groups = [group for _, group in scores.groupby(column)]
    f, p_value = stats.f_oneway(*groups)
    between = f * (len(groups) - 1)
    return between / (between + len(scores) - len(groups)), p_value


@pytest.mark.parametrize("line", ["pca --target age", "fa --method pc --target age", "lda --target batch --keep age"])
def test_associations_are_scipys_regression_and_analysis_of_variance(line):
    data = described()
    flags = "--k 2 --columns x* --categorical batch --keep site --scores s.csv --table associations"
    with small_chunks(2_000):
        found = cli(f"{line} {flags}", written("a.csv", data)).table()
    assert list(found) == ["column", "component", "r2", "p_value"] and len(found) == 6
    scores = read("s.csv")
    for row in found.itertuples():
        reference = expected(scores[row.component], data[row.column], row.column == "age")
        close_in_ratio([row.r2, row.p_value], reference, 1e-6)


def test_frequency_weights_are_copies_and_sampling_weights_have_no_scale():
    data = described(60).assign(w=np.arange(60) % 3)
    options = {"k": 2, "columns": "x*", "keep": "site,age"}
    copies = dimred_cli.pca(data.loc[data.index.repeat(data.w)], **options)
    close(values(dimred_cli.pca(data, weights="w", **options), "associations"), values(copies, "associations"))
    even = dimred_cli.pca(data.assign(w=7.5), sampling_weights="w", **options)
    close(values(even, "associations"), values(dimred_cli.pca(data, **options), "associations"))


@pytest.mark.parametrize("rows", [50, 3_000])
def test_odd_columns_stop_nothing(rows):
    data = described(rows).assign(name=[f"r{row}" for row in range(rows)], same=0.1, none="")
    ages = data.age.copy()
    data["age"] = [*ages[:-1], "unknown"]
    line = "pca --k 1 --columns x* --target age --keep name,same,none --scores s.csv --table associations"
    with small_chunks(20_000):
        found = cli(line, written("a.csv", data)).table().set_index("column")
    assert found.loc[["name", "same", "none"], ["r2", "p_value"]].isna().all(axis=None)
    close(found.r2["age"], expected(read("s.csv").PC1[:-1], ages[:-1], is_number=True)[0])


def test_the_report_of_a_pipe_says_what_goes_with_each_component():
    # By R: summary(lm(prcomp(iris[1:4])$x[, 1] ~ iris$Species))$r.squared.
    report = " ".join(shell(f"cat {IRIS} | dimred pca --k 2 --target species").ok().out.split())
    assert "PC1 goes with species (R² = 93.0%): it is highest for virginica and lowest for setosa." in report


def test_apply_finds_what_the_fit_found():
    fitted = cli("pca --k 2 --target species --save m.json --table associations", IRIS).table()
    close(cli("apply m.json --table associations", IRIS).table().r2, fitted.r2)


@pytest.mark.parametrize("flag", ["--table associations", "--plot associations=a.png"])
def test_associations_need_a_column(flag):
    outcome = cli(f"pca {flag}", IRIS)
    assert outcome.code == 2 and "--keep" in outcome.err


def test_covariates_take_their_degrees_of_freedom():
    # Each batch has both arms equally often, so the test is that of a two-way analysis of variance.
    data = described(24).assign(arm=np.arange(24) // 4 % 2)
    line = "pca --k 1 --columns x* --categorical batch,arm --covariates batch --scores s.csv --table associations"
    found = cli(line, written("a.csv", data)).table().set_index("column")
    r2 = expected(read("s.csv").PC1, data.arm, is_number=False)[0]
    residual_df = 24 - 1 - 3 - 1
    close(found.p_value["arm"], stats.f.sf(r2 / (1 - r2) * residual_df, 1, residual_df))
    close(found.r2["batch"], 0)


def test_a_model_remembers_which_numbers_are_categories():
    path = written("a.csv", described())
    fitted = cli("pca --k 2 --columns x* --categorical batch --save m.json --table associations", path).table()
    close(cli("apply m.json --table associations", path).table().r2, fitted.r2)


def test_counts_from_a_pipe_give_what_the_file_gives():
    folder = Path(IRIS).parent
    line = f"pca --transpose --transform cpm,log1p --top 500 --labels {folder}/samples.csv --table associations"
    cli(f"{line}=file.csv --scores s.csv {folder}/counts.tsv").ok()
    shell(f"cat {folder}/counts.tsv | dimred {line}=pipe.csv").ok()
    assert read("pipe.csv").equals(read("file.csv"))
    scores = read("s.csv")
    close(read("file.csv").r2[0], expected(scores.PC1, scores.tissue, is_number=False)[0])
