"""A figure that does not hold for the analysis is withheld, and a flag that would be ignored is refused."""

import docx
import pytest
from support import *

import dimred_cli as dimred

LOADINGS = np.kron(np.eye(3), np.full((4, 1), 0.7))
DATA = factor_data(LOADINGS, 400)
BINARY = (DATA > 0.5).astype(int)
TEST_OF_FIT = ("chi2", "p_value", "rmsea", "rmsea_low", "rmsea_high", "tli", "cfi", "bic")


@pytest.mark.parametrize(
    ("data", "keywords"),
    [
        (BINARY, {"correlation": "polychoric"}),
        (DATA, {"method": "pc"}),
        (DATA.mask(noise(400, 12, 5) > 2), {"missing": "pairwise"}),
        (DATA.mask(noise(400, 12, 5) > 1), {"missing": "em"}),
    ],
)
def test_there_is_no_verdict_from_a_test_that_does_not_hold(data, keywords):
    result = dimred.fa(data, k=3, **keywords)
    assert [result.summary[name] for name in TEST_OF_FIT] == [None] * len(TEST_OF_FIT)
    assert result.summary["rmsr"] > 0 and result.summary["bartlett_p"] < 0.001
    assert "There is no test of fit" in str(result) and not re.search("rejected|RMSEA|approximate", str(result))
    assert ("determinacy" in str(result)) == ("missing" in keywords)


def test_the_rules_for_k_use_no_such_test():
    rules = dimred.select_k(BINARY, for_="fa", correlation="polychoric").tables["rules"].set_index("rule")["k"]
    assert rules[["chi2", "bic", "hull"]].isna().all() and rules["auto"] == 3


def test_few_missing_values_leave_the_test():
    assert dimred.fa(DATA.mask(noise(400, 12, 5) > 2), k=3, missing="em").summary["p_value"] > 0.05


@pytest.mark.parametrize("correlation", ["polychoric", "spearman"])
def test_scores_of_other_correlations_have_the_promised_variances_and_no_limits(correlation):
    close(dimred.pca(BINARY, k=2, correlation=correlation, whiten=True).tables["scores"].var(), [1, 1])
    scores = dimred.fa(BINARY, k=3, correlation=correlation, score_method="anderson-rubin").tables["scores"]
    close(scores.cov(), np.eye(3))

    fit = f"pca {written('a.csv', BINARY)} --k 2 --correlation {correlation}"
    cli(f"{fit} --table outliers").fails(2, "--correlation pearson")
    cli(f"{fit} --save m.json --html page.html").ok()
    cli("apply m.json a.csv --fail-on-outliers").fails(2, "--correlation pearson")


def test_uneven_sampling_weights_do_not_make_components_of_noise():
    def finds_one(seed):
        data = noise(1_000, 20, seed).assign(w=np.exp(noise(1_000, 1, seed + 500)["x1"]))
        return dimred.select_k(data, standardize=True, sampling_weights="w", rule="parallel", draws=60).summary["k"] > 0

    # Two are expected, and seven or more have a chance of 0.3%.
    assert sum(map(finds_one, range(40))) < 7


def test_the_threshold_is_kaisers_cut_off():
    data = sample("wine")
    expected = (np.linalg.eigvalsh(data.corr()) > 0.7).sum()
    assert dimred.fa(data, method="pc", k="kaiser", threshold=0.7).summary["k"] == expected == 5
    assert dimred.select_k(data, standardize=True, rule="kaiser", threshold=2).summary["k"] == 2


def test_max_k_also_limits_a_share():
    assert dimred.pca(DATA, k="99%", max_k=4).summary["k"] == 4


@pytest.mark.parametrize(
    ("line", "flag"),
    [
        ("pca --threshold 0.9", "--threshold"),
        ("pca --k variance --threshold 2", "--threshold"),
        ("pca --k 3 --max-k 2", "--max-k"),
        ("pca --cv 5", "--cv"),
        ("select-k --rule map --cv-group species", "--cv-group"),
        ("fa --promax-power 3", "--promax-power"),
        ("lda --target species --shrink-toward sphere", "--shrink-toward"),
        (f"apply {(ROOT / 'tests/model/lda-1.json').as_posix()} --alpha 0.1", "--alpha"),
        (f"apply {(ROOT / 'tests/model/lda-1.json').as_posix()} --max-shift 1", "--max-shift"),
    ],
)
def test_a_flag_that_would_be_ignored_is_refused(line, flag):
    cli(line, IRIS).fails(2, flag)


def test_a_document_keeps_three_decimals_for_tests_and_names_em_rightly():
    data = written("a.csv", DATA.mask(noise(400, 12, 5) > 2))
    with patch("dimred_cli.writers.word._add_picture"), patch("dimred_cli.writers.figures.draw_figure"):
        cli("fa --k 3 --missing em --digits 2 --out a.docx", data).ok()
    text = " ".join(paragraph.text for paragraph in docx.Document("a.docx").paragraphs)
    assert not re.search(r"(p [<=]|RMSEA =|TLI =|CFI =) \d?\.\d\d\b", text) and text.count("p < .001") == 2
    assert "two stages" in text and "full-information" not in text


def test_fitted_rows_that_pass_the_limits_too_often_are_told():
    skewed = written("a.csv", np.exp(factor_data(LOADINGS, 2_000)))
    fit = f"pca {skewed} --standardize --k 3 --alpha 0.0001 --table outliers"
    cli(fit).warns("many-outliers", "--transform log")
    cli(f"{fit} --transform log --strict").ok()


def test_an_axis_that_has_changed_is_a_weak_alignment():
    cli("pca --standardize --k 1 --save m.json", written("a.csv", factor_data([0.8] * 4 + [0] * 4, 500))).ok()
    align = "pca --standardize --k 1 --align-to m.json --quiet"
    cli(f"{align} --strict", written("b.csv", factor_data([0.8] * 4 + [0] * 4, 500, 1))).ok()
    cli(align, written("c.csv", factor_data([0] * 4 + [0.8] * 4, 500))).warns("weak-alignment", "PC1")
    cli("fa --k 1 --align-to m.json --quiet c.csv").warns("weak-alignment")


@pytest.mark.parametrize("target", ["state", "dose"])
@pytest.mark.parametrize("covariate", ["batch", "day"])
def test_covariates_that_explain_the_target_are_confounded(target, covariate):
    is_ill = np.arange(400) < 200
    in_first_batch = is_ill ^ (np.arange(400) % 10 == 0)
    data = DATA.assign(
        state=np.where(is_ill, "ill", "well"),
        dose=is_ill * 1.5,
        batch=np.where(in_first_batch, "a", "b"),
        day=in_first_batch * 7,
        site=["p", "q", "r", "s"] * 100,
    )
    fit = f"pca {written('a.csv', data)} --columns x1:x12 --k 1 --target {target} --quiet"
    share = np.corrcoef(is_ill, in_first_batch)[0, 1] ** 2
    cli(f"{fit} --covariates {covariate}").warns("confounded", f"{share:.0%}", target)
    cli(f"{fit} --covariates site,{covariate}").warns("confounded")
    cli(f"{fit} --covariates site --strict").ok()


@pytest.mark.parametrize("step", ["l2", "snv", "cpm", "clr"])
def test_folds_do_not_depend_on_the_order_of_the_columns(step):
    data = np.exp(DATA).assign(y=np.where(DATA["x1"] + noise(400, 1, 7)["x1"] > 0, "a", "b"))
    fits = (dimred.lda(own, target="y", transform=step, pca=5, cv=5) for own in (data, data.iloc[:, ::-1]))
    close(*(fit.tables["cv-predictions"]["p_a"] for fit in fits))


def test_a_robust_fit_of_filled_rows_does_not_depend_on_their_order():
    data = DATA.mask(noise(400, 12, 5) > 1.5)
    close(*(values(dimred.pca(own, k=2, robust=True, missing="mean"), "loadings") for own in (data, data[::-1])))


def test_lda_keeps_rows_that_lack_only_a_variable_outside_top():
    data = read(IRIS)
    with_gaps = data.assign(sepal_width=data["sepal_width"].mask(data.index % 3 == 0))
    result = dimred.lda(with_gaps, target="species", top=2, cv=5, strict=True)
    expected = dimred.lda(data, target="species", columns="sepal_length,petal_length")
    assert result.summary["n"] == 150
    close(values(result, "coefficients"), values(expected, "coefficients"))


def test_tables_past_their_limits_are_refused_at_once():
    classes = noise(4_200, 2).assign(y=[f"c{row // 2}" for row in range(4_200)])
    cli("lda --target y --table confusion", written("a.csv", classes)).fails(1, "2,000 classes")
    cli("fa --k 2 --out book.xlsx", written("b.csv", noise(20, 1_001))).fails(1, "1,000 variables", "folder")
