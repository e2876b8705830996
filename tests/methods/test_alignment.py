"""--align-to and --rotation target."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from route import dataset_of, options_of
from support import HOLZINGER, IRIS, ROOT, WINE, cli, close, factor_data, read, sample, values, written

import dimred_cli as dimred
from dimred_cli.core.outputs import RequestedOutputs
from dimred_cli.methods.alignment import Reference
from dimred_cli.methods.pca import fit_pca, with_extra_axes

R_ALIGNMENT = json.loads((ROOT / "tests/reference/aligning.json").read_text("utf-8"))
MODELS = ROOT / "tests/model"
TESTS = list(sample("holzinger"))
FA = f"fa {HOLZINGER} --rotation oblimin"
ABILITIES = ["spatial", "verbal", "speed"]
# These numbers change sign with the axis that their row is about.
SIGNED = {"groups": ["loading"], "intervals": ["estimate", "low", "high"]}
FITS = {
    "pca": (dimred.pca, WINE, {"standardize": True, "whiten": True, "target": "cultivar"}),
    "robust": (dimred.pca, IRIS, {"robust": True}),
    "lda": (dimred.lda, WINE, {"target": "cultivar", "k": 2, "cv": 3}),
    "stepwise": (dimred.lda, WINE, {"target": "cultivar", "k": 2, "stepwise": True}),
    "hierarchy": (dimred.fa, HOLZINGER, {"hierarchical": True, "bootstrap": 4, "target": "school"}),
    "units": (dimred.fa, HOLZINGER, {"standardize": False, "method": "minres", "score_method": "ten-berge"}),
    "unrotated": (dimred.fa, HOLZINGER, {"rotation": "none", "score_method": "bartlett"}),
    "means": (dimred.fa, HOLZINGER, {"rotation": "promax", "score_method": "mean", "by": "school"}),
}


def loadings(matrix, names=ABILITIES, variables=TESTS):
    return pd.DataFrame(np.array(matrix, dtype=float), pd.Index(variables, name="variable"), names).reset_index()


def with_signs(name, table, signs, answer_ranges):
    """What a table should become when its axes, which keep their names, are multiplied by these signs."""
    table = table.copy()
    axes = [axis for axis in signs if axis in table]
    table[axes] *= [signs[axis] for axis in axes]
    if name == "scale-scores":
        for axis in answer_ranges:
            table[axis] += sum(answer_ranges[axis]) * (signs[axis] < 0)
    if name == "scale-statistics":
        flipped = table["factor"].map(signs) < 0
        table.loc[flipped, "mean"] = table["factor"].map(answer_ranges).map(sum) - table["mean"]
    if name == "constants":
        table["constant"] *= table["component"].map(signs)
    if name == "extremes":
        table["score"] *= table["component"].map(signs)
        table.loc[table["component"].map(signs) < 0, "end"] = table["end"].map({"high": "low", "low": "high"})
    if name in ("factor-correlations", "scale-statistics"):
        table[axes] = table[axes].mul(table["factor"].map(signs), axis=0)
    if name in SIGNED:
        flipped = table["factor"].map(signs) < 0
        table.loc[flipped, SIGNED[name]] *= -1
        if name == "intervals":
            table.loc[flipped, ["low", "high"]] = table.loc[flipped, ["high", "low"]].to_numpy(copy=True)
        else:
            table["reversed"] ^= flipped
    return table


def in_order(table):
    keys = [key for key in ("group", "variable", "column", "factor", "component", "end", "rank") if key in table]
    return table.sort_values(keys, ignore_index=True) if keys else table


@pytest.mark.parametrize("kind", FITS)
@settings(max_examples=3)
@given(
    st.permutations(range(3)), st.lists(st.sampled_from([-1, 1]), min_size=3, max_size=3).filter(lambda s: -1 in s[:2])
)
def test_every_table_the_scores_and_the_model_follow_together(kind, order, flips):
    analyse, data, options = FITS[kind]
    options = {"k": 3, **options}
    plain = analyse(data, **options)
    reference = plain.tables["loadings"].set_index("variable")
    signs = dict(zip(reference, flips))
    reference = reference * list(signs.values())
    if analyse is dimred.fa:
        reference = reference.iloc[:, order]
    aligned = analyse(data, align_to=reference.iloc[::-1], **options)

    assert list(aligned.tables["congruence"]["component"]) == list(reference) == list(aligned.tables["loadings"])[1:]
    close(aligned.tables["congruence"]["congruence"], np.ones(len(signs)))
    groups = plain.tables["groups"].groupby("factor")["variable"] if analyse is dimred.fa else ()
    answers = {factor: sample("holzinger")[list(items)].to_numpy() for factor, items in groups}
    answer_ranges = {factor: (own.min(), own.max()) for factor, own in answers.items()}
    for name in set(plain.tables) - {"summary"}:
        expected, found = plain.tables[name], aligned.tables[name]
        if name not in ("unrotated", "variable-contributions") or kind == name:
            expected = with_signs(name, expected, signs, answer_ranges)
        if name == "variance":
            close(found["cumulative"], found["proportion"].cumsum())
            expected = expected.drop(columns="cumulative")
        if name == "groups":
            second = np.abs(values(aligned, "loadings")).argsort(axis=1)[:, -2]
            close(found["cross_loading"], values(aligned, "loadings")[np.arange(len(found)), second])
            expected = expected.drop(columns="cross_loading")
        pd.testing.assert_frame_equal(in_order(found[list(expected)]), in_order(expected), atol=1e-6, obj=name)

    aligned.model.save("m.json")
    scores = dimred.load("m.json").apply(data).tables["scores"]
    close(scores[list(reference)], aligned.tables["scores"][list(reference)])
    close(values(analyse(data, align_to="m.json", **options), "loadings"), reference)


def test_spare_axes_take_their_signs_too():
    data = dataset_of(sample("iris"))
    axes = fit_pca(data.matrix, options_of(k=3), data).axes * [1, -1, -1]
    fit = fit_pca(data.matrix, options_of(k=1), data, reference=Reference(data.schema.variables, axes, ("a", "b", "c")))
    close(with_extra_axes(fit, RequestedOutputs(figures=frozenset({"scores"}), axes=(2, 3))).model.weights, axes)


def test_axes_keep_their_order_and_are_found_by_number():
    plain = dimred.pca(IRIS, k=3).tables["loadings"].set_index("variable")
    result = dimred.pca(IRIS, k=3, align_to=-plain[["PC3", "PC2"]])
    close(values(result, "loadings"), plain * [1, -1, -1])
    close(result.tables["congruence"]["congruence"], [np.nan, 1, 1])


def test_congruence_is_that_of_psych():
    result = dimred.fa(
        HOLZINGER, k=3, rotation="oblimin", where="school=Grant-White", align_to=loadings(R_ALIGNMENT["pasteur"])
    )
    assert list(result.tables["congruence"]["component"]) == ABILITIES
    close(result.tables["congruence"]["congruence"], np.abs(R_ALIGNMENT["congruence"]).max(axis=1), 1e-5)


@pytest.mark.parametrize("kind", ["zeros", "partial"])
def test_target_rotation_is_that_of_gparotation(kind):
    path = written("t.csv", loadings(R_ALIGNMENT[kind]["target"]))
    result = dimred.fa(HOLZINGER, rotation="target", align_to=path, bootstrap=20)
    close(values(result, "loadings"), R_ALIGNMENT[kind]["pattern"], 1e-5)
    close(values(result, "factor-correlations"), R_ALIGNMENT[kind]["phi"], 1e-5)
    assert "no Kaiser normalisation" in str(result) and "levels" not in result.tables
    assert result.tables["congruence"]["congruence"].isna().all() == (kind == "zeros")
    assert result.tables["intervals"].eval("high - low").max() < 0.7


@pytest.mark.parametrize("method", ["ml", "minres"])
def test_a_target_that_can_be_reached_is_reached_in_its_own_units(method):
    options = {"standardize": False, "method": method}
    target = values(dimred.fa(HOLZINGER, k=3, rotation="promax", **options), "loadings")[:, ::-1] * [1, -1, 1]
    result = dimred.fa(HOLZINGER, rotation="target", align_to=loadings(target).iloc[:0:-1], **options)
    close(values(result, "loadings"), target, 1e-7)


def test_k_may_differ_either_way():
    three = dimred.fa(HOLZINGER, k=3, rotation="oblimin").tables["loadings"]
    more = dimred.fa(HOLZINGER, k=3, rotation="oblimin", align_to=three[["variable", "F3", "F1"]])
    assert list(more.tables["congruence"]["component"]) == ["F3", "F1", "F4"]
    close(more.tables["congruence"]["congruence"], [1, 1, np.nan])
    keys = written("keys.csv", "variable,factor\nvisual,F1\ncubes,F1\naddition,F2\ncounting,F2\n")
    fewer = dimred.fa(HOLZINGER, k=1, scales=keys, align_to=three[["variable", "F3", "F1"]].assign(F3=0))
    assert list(fewer.tables["loadings"]) == ["variable", "F1"] and "counterpart here: F3" in str(fewer)
    named = dimred.fa(HOLZINGER, k=3, names="a,b,c", align_to=three)
    assert list(named.tables["congruence"]["component"]) == ["a", "b", "c"]


def test_the_general_factor_stays_first():
    plain = dimred.fa(HOLZINGER, k=4, rotation="bifactor", starts=2)
    reference = loadings(-values(plain, "loadings")[:, ::-1], ["c", "b", "a", "g"])
    result = dimred.fa(HOLZINGER, k=4, rotation="bifactor", starts=2, align_to=reference)
    close(values(result, "loadings"), reference[["g", "c", "b", "a"]])


def test_an_empty_cell_is_zero_and_the_report_counts_what_is_shared():
    marks = loadings(np.kron(np.eye(3), np.ones((3, 1))), variables=[*TESTS[:8], "other"])
    full, sparse = (
        cli(f"{FA} --k 3 --align-to", written("t.csv", table)) for table in (marks, marks.replace(0, np.nan))
    )
    assert full.ok().out == sparse.ok().out and "8 shared variables, of 9 here and 9 there" in full.out


@pytest.mark.parametrize(
    "output",
    [
        f"--table loadings=t.{end}"
        for end in ("csv", "tsv", "csv.gz", "jsonl", "jsonl.zst", "md", "parquet", "feather", "xlsx")
    ]
    + ["--out t.xlsx", "--save t.json", "--save t.model"],
)
def test_whatever_dimred_wrote_can_be_aligned_to(output):
    names = ["NA", "007", "a|b_", "Total", "x, y", "é*", "1.50", "TRUE", "a\\b"]
    data = written("d.csv", sample("holzinger").set_axis(names, axis=1))
    cli(f"fa {data} --k 3 --names Aa,2,b {output}").ok()
    outcome = cli(f"fa {data} --k 3 --table congruence=c.csv --align-to t.{output.rpartition('t.')[2]}").ok()
    assert "9 shared" in outcome.out and list(read("c.csv")["component"]) == ["Aa", "2", "b"]
    close(read("c.csv")["congruence"], np.ones(3), 1e-5)


def test_only_a_model_replaces_a_model_and_nothing_a_table():
    pca = f"pca {IRIS} --k 2"
    cli(f"{pca} --save m --loadings t.csv --out o").ok()
    assert "congruence" in cli(f"{pca} --align-to m --save m --json").json()["tables"]
    cli(f"{pca} --align-to o/model.json --out o").ok()
    assert Path("o/congruence.csv").exists()
    cli(f"{pca} --align-to m --scores m").fails(2, "also an input")
    cli(f"{pca} --align-to t.csv --save t.csv").fails(2, "also an input")
    cli(f"{pca} --align-to t.csv --loadings t.csv").fails(2, "also an input")


def test_models_of_format_1():
    cli(f"{FA} --align-to", MODELS / "fa-1.json").fails(1, "holds no loadings", "--save")
    cli(f"pca {IRIS} --align-to", MODELS / "lda-1.json").fails(1, "holds no loadings", "--save")
    close(
        values(dimred.pca(WINE, standardize=True, k=4, align_to=MODELS / "pca-1.json"), "congruence"), np.ones((4, 1))
    )
    shutil.copy(MODELS / "lda-1.json", "m.json")
    saved = json.loads(Path("m.json").read_text("utf-8"))
    saved["weights"] = (np.array(saved["weights"]) * [-1, 1]).tolist()
    result = dimred.lda(IRIS, target="species", align_to=dimred.load(written("m.json", json.dumps(saved))))
    close(values(result, "coefficients"), saved["weights"])
    close(values(result, "congruence"), np.ones((2, 1)))
    cli(f"lda {IRIS} --target species --exclude sepal_width --align-to m.json").fails(
        1, "holds no loadings", "'sepal_width'"
    )


@pytest.mark.parametrize(
    ("table", "flags", "code", "words"),
    [
        ("variable,a\nvisual,1\ncubes,1\nx,1\n", "", 1, "shares 2 variables"),
        ("variable,a\nvisual,1\nvisual,1\n", "", 1, "line 3"),
        ("variable,a\nvisual,1\ncubes,high\n", "", 1, "'high'"),
        ("variable,a\nvisual,inf\n", "", 1, "'inf'"),
        ("item,a\nvisual,1\n", "", 1, "'variable'"),
        ("variable\nvisual\n", "", 1, "no loadings"),
        ("| variable | a |\n| --- | --- |\n| visual |\n", "", 1, "as a table"),
        ("variable,a,b\nvisual,1,\ncubes,1,\nlozenges,1,\n", "--rotation target", 1, "0 filled cells"),
        ("variable,a,b\nvisual,,\ncubes,0,0\nlozenges,1,1\n", "--rotation target", 1, "are the same"),
        ("variable,a,b\nvisual,1,0\n", "--rotation target --k 3", 1, "Leave out --k"),
        ("variable,a,b\nvisual,1,0\n", "--rotation target --k kaiser", 2, "Leave out --k"),
    ],
)
def test_what_cannot_be_aligned_to_is_refused(table, flags, code, words):
    cli(f"fa {HOLZINGER} {flags} --align-to", written("t.csv", table)).fails(code, words)


def test_what_needs_a_reference_says_so():
    cli(f"fa {HOLZINGER} --rotation target").fails(2, "--align-to")
    cli(f"pca {IRIS} --table congruence").fails(2, "--align-to")
    cli(f"pca {IRIS} --align-to absent.json").fails(1, "does not exist")
    with pytest.raises(dimred.UsageError, match="not list"):
        dimred.pca(IRIS, align_to=[1, 2])


def test_an_axis_that_has_changed_is_a_weak_alignment():
    cli("pca --standardize --k 1 --save m.json", written("a.csv", factor_data([0.8] * 4 + [0] * 4, 500))).ok()
    align = "pca --standardize --k 1 --align-to m.json --quiet"
    cli(f"{align} --strict", written("b.csv", factor_data([0.8] * 4 + [0] * 4, 500, 1))).ok()
    cli(align, written("c.csv", factor_data([0] * 4 + [0.8] * 4, 500))).warns("weak-alignment", "PC1")
    cli("fa --k 1 --align-to m.json --quiet c.csv").warns("weak-alignment")
