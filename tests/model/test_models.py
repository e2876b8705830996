import json

import pytest
from support import *

import dimred_cli as dimred
from dimred_cli.model.file import FORMAT_VERSION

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
    close(shell(f"head -2 {IRIS} | dimred apply m.json").table()[["PC1", "PC2"]], scores[["PC1", "PC2"]][:1])


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_models_of_every_format_version_still_give_the_reference_numbers(version):
    """tests/model/README.md says how they were made."""

    def applied(kind, name):
        return dimred.load(SAVED / f"{kind}-{version}.json").apply(sample(name))

    def same_but_for_sign(found, expected, tolerance):
        close(found[:5], lined_up(found[:5], expected), tolerance)

    pca, lda = applied("pca", "wine"), applied("lda", "iris")
    same_but_for_sign(values(pca, "scores"), R["prcomp"]["wine"]["correlation"]["scores"], 1e-8)
    close(pca.tables["outliers"]["t2"].sum(), 4 * 177)
    same_but_for_sign(values(applied("fa", "holzinger"), "scores"), R["scores"]["holzinger"]["regression"], 1e-3)
    close(values(lda, "predictions")[R["lda"]["iris"]["rows"]], R["lda"]["iris"]["posteriors"], 1e-7)
    assert lda.tables["predictions"]["predicted"][0] == "setosa"


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.json")), ids=lambda path: path.stem)
def test_a_model_with_any_field_damaged_is_refused(path):
    model = json.loads(path.read_text("utf-8"))
    for key in model.keys() - {"format", "dimred_version"}:
        shortened = [model[key][:1]] if isinstance(model[key], list) and len(model[key]) > 1 else []
        for damage in [{"a": 1}, [[float("nan")]], *shortened]:
            cli("apply", written("m.json", json.dumps(model | {key: damage})), IRIS).fails(1, "damaged")


def test_files_that_are_no_model():
    text = (SAVED / "pca-1.json").read_text("utf-8")
    cli("apply", written("m.json", text[:200]), WINE).fails(1, "damaged")
    cli("apply", written("m.json", text.replace('"format_version": 1', '"format_version": 99')), WINE).fails(1, "newer")
    cli("apply", WINE, WINE).fails(1, "not a dimred model")
    cli("apply").fails(2, "MODEL")


def test_rows_that_do_not_suit_the_model():
    model, data = SAVED / "lda-1.json", read(IRIS)
    cli("apply", model, written("a.csv", data.rename(columns={"petal_width": "Petal.Width"}))).fails(
        1, "'petal_width'", "'Petal.Width'"
    )
    assert cli("apply", model, written("a.csv", data.assign(petal_width=None))).fails(1, "No row").out == ""
    cli("apply", model, written("a.csv", data.replace("setosa", "new"))).warns("unknown-class", "'new'")
    cli("apply --table confusion", model, written("a.csv", sample("iris"))).fails(1, "'species'")
    cli("apply --table outliers", model, IRIS).fails(2, "pca model")
