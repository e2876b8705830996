import json

import pytest
from support import IRIS, ROOT, WINE, R, cli, close, lined_up, sample, values, written

import dimred_cli as dimred
from dimred_cli.model.file import FORMAT_VERSION

SAVED = ROOT / "tests/model"
MODELS = sorted(SAVED.glob("*.json"))
# These keys are for a person who opens the file, and loading ignores them.
INFORMATIVE_KEYS = {"format", "dimred_version"}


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


def assert_refused(model, words):
    with pytest.raises(dimred.DataError, match=words):
        dimred.load(written("m.json", json.dumps(model)))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_model_with_any_field_damaged_is_refused(path):
    model = json.loads(path.read_text("utf-8"))
    for key in model.keys() - INFORMATIVE_KEYS:
        shortened = [model[key][:1]] if isinstance(model[key], list) and len(model[key]) > 1 else []
        for damage in [{"a": 1}, [[float("nan")]], *shortened]:
            assert_refused(model | {key: damage}, "damaged")
    cli("apply m.json", IRIS).fails(1, "damaged")


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_model_without_any_one_key_is_refused(path):
    model = json.loads(path.read_text("utf-8"))
    for key in model.keys() - INFORMATIVE_KEYS:
        others = {name: value for name, value in model.items() if name != key}
        # The version is what marks a JSON file as a model.
        assert_refused(others, "not a dimred model" if key == "format_version" else "damaged")


def test_files_that_are_not_models():
    text = (SAVED / "pca-1.json").read_text("utf-8")
    cli("apply", written("m.json", text[:200]), WINE).fails(1, "damaged")
    cli("apply", written("m.json", text.replace('"format_version": 1', '"format_version": 99')), WINE).fails(1, "newer")
    cli("apply", WINE, WINE).fails(1, "not a dimred model")
    cli("apply").fails(2, "MODEL")
