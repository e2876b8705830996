from pathlib import Path

import pytest
from piping import through_a_pipe
from support import IRIS, ROOT, cli, close, noise, read, sample, written

SAVED = ROOT / "tests/model"
FITS = {
    "pca": ("pca --k 5 --whiten --standardize", ["scores", "reconstruction", "outliers"]),
    "fa": ("fa --k 3 --method minres --rotation promax --score-method bartlett --missing mean", ["scores"]),
    "lda": ("lda --target y --pca 9 --shrinkage 0.2 --priors equal", ["scores", "predictions", "confusion"]),
}


@pytest.mark.parametrize("kind", FITS)
def test_apply_gives_the_fitted_rows_their_own_results(kind):
    data = noise(600, 100).assign(y=["a", "b", "c"] * 200)
    data.iloc[3, 4] = -99
    line, tables = FITS[kind]
    cli(
        f"{line} --na -99 --save m.json" + "".join(f" --table {name}={name}.csv" for name in tables),
        written("a.csv", data),
    ).ok()
    written("b.csv", data.iloc[:, ::-1])
    for name in tables:
        applied = cli(f"apply m.json b.csv --table {name}")
        if name == "outliers":
            # New rows have other limits, so only the distances agree.
            assert applied.table()[["t2", "q"]].equals(read("outliers.csv")[["t2", "q"]])
        else:
            assert applied.ok().out == Path(f"{name}.csv").read_text("utf-8")


def test_one_new_row_is_scored_with_the_stored_means():
    scores = cli("pca --standardize --k 2 --save m.json --scores -", IRIS).table()
    applied = through_a_pipe("apply m.json", read(IRIS)[:1].to_csv(index=False)).table()
    close(applied[["PC1", "PC2"]], scores[["PC1", "PC2"]][:1])


def test_rows_that_do_not_suit_the_model():
    model, data = SAVED / "lda-1.json", read(IRIS)
    cli("apply", model, written("a.csv", data.rename(columns={"petal_width": "Petal.Width"}))).fails(
        1, "'petal_width'", "'Petal.Width'"
    )
    assert cli("apply", model, written("a.csv", data.assign(petal_width=None))).fails(1, "No row").out == ""
    cli("apply", model, written("a.csv", data.replace("setosa", "new"))).warns("unknown-class", "'new'")
    cli("apply --table confusion", model, written("a.csv", sample("iris"))).fails(1, "'species'")
    cli("apply --table outliers", model, IRIS).fails(2, "pca model")
