"""--one-hot, against FactoMineR and pandas."""

import json
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from oracle import mixed_scales, mixed_table
from support import PENGUINS, ROOT, cli, close, codes, lined_up, noise, piped, read, small_chunks, values, written

import dimred_cli as dimred
from dimred_cli.readers import scan

R = json.loads((ROOT / "tests/reference/mixed.json").read_text("utf-8"))
CATEGORIES = ["species", "island", "sex"]
COMPLETE = read(PENGUINS).dropna().drop(columns="year")
FAMD = f"pca {PENGUINS} --one-hot species,island,sex --standardize --missing drop"


def independent(rows, seed, counts=(2, 3, 5, 12), numbers=3):
    random = np.random.default_rng(seed)
    columns = {f"c{at}": random.choice(count, rows, p=random.dirichlet([4] * count)) for at, count in enumerate(counts)}
    return noise(rows, numbers, seed).assign(**columns)


def test_mixed_data_equals_factominer():
    result = dimred.pca(COMPLETE, one_hot=CATEGORIES, standardize=True, k=3)
    close(result.tables["variance"]["eigenvalue"], R["famd"]["eigenvalues"])
    assert result.summary["rank"] == 9 and result.summary["p"] == 12 and "combinations" not in str(result)
    assert list(result.tables["variable-contributions"]["variable"]) == R["famd"]["variables"]
    close(values(result, "variable-contributions"), R["famd"]["contributions"])
    # FactoMineR divides by n where dimred divides by n − 1.
    scores = values(result, "scores")[:5] * np.sqrt(333 / 332)
    close(scores, lined_up(scores, R["famd"]["scores"]))


def test_categories_alone_equal_multiple_correspondence_analysis():
    result = dimred.pca(COMPLETE[CATEGORIES], one_hot="*", standardize=True)
    close(result.tables["variance"]["eigenvalue"] / 3, R["mca"]["eigenvalues"])


def test_unstandardised_indicators_are_left_as_they_are():
    indicators = pd.get_dummies(COMPLETE[CATEGORIES], prefix_sep="=", dtype=float)
    result = dimred.pca(COMPLETE[CATEGORIES], one_hot="*", k=2)
    close(values(result, "covariance"), indicators.cov())
    described = result.tables["descriptives"].set_index("variable")
    assert list(described.index) == list(indicators)
    close(described[["mean", "sd", "skewness", "kurtosis"]].T, indicators.agg(["mean", "std", "skew", "kurt"]))
    frequencies = result.tables["frequencies"].query("value == 1")
    close(frequencies["count"], indicators.sum())


def test_protected_covariates_equal_limma():
    result = dimred.pca(COMPLETE, covariates="island,body_mass_g", protect="species,sex", k=2, target="species")
    close(result.tables["variance"]["eigenvalue"], R["protected"])
    assert "more distinct than they are" in " ".join(str(result).split()) and "confounded" not in codes(result)


@pytest.mark.parametrize("figure", ["scores", "biplot"])
def test_figures_draw_each_category_at_the_mean_of_its_rows(figure):
    with patch("dimred_cli.writers.scatter_plots._draw_categories", return_value=[]) as draw, small_chunks(3_000):
        cli(f"{FAMD} --plot {figure}=a.png").ok()
    points = draw.call_args.args[1]
    found = {name.split("=")[1]: mean * np.sqrt(333 / 332) for name, mean in points.categories.items()}
    means = np.array([found[name] for name in R["famd"]["categories"]])
    close(means, lined_up(means, R["famd"]["category_means"]))
    assert len(points.arrows) == (4 if figure == "biplot" else 0)


@pytest.mark.parametrize("flags", ["", "--exclude 'b*,f*'", "--exclude 'b*,f*,island,sex' --one-hot year"])
def test_every_output_can_be_written(flags):
    cli(f"{FAMD} {flags} --out results --html a.html --plot projection=a.png --table variable-contributions=v.csv").ok()
    close(read("v.csv").set_index("variable").sum(), 1)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("missing", ["drop", "mean"])
def test_sparse_indicators_give_the_dense_result(weights, missing):
    table = mixed_table(300).assign(w=np.resize([1, 2, 0, 5], 300))
    table["x1"] += 1e6
    options = {"one_hot": "colour,size", "covariates": "batch,site", "weights": weights, "missing": missing}

    def fits():
        pca = dimred.pca(table, standardize=True, k=3, exclude="w", **options)
        return values(pca, "loadings"), values(dimred.lda(table, target="y", exclude="w", **options), "coefficients")

    with patch("dimred_cli.stats.joint_moments._MAX_DENSE_INDICATORS", 0):
        sparse = fits()
    for found, expected in zip(sparse, fits()):
        close(found, expected, 1e-8)


def test_a_pipe_is_read_once_though_categories_come_late():
    table = independent(150_000, 0).round(3).sort_values("c3")
    flags = ["pca", "--one-hot", "c*", "--standardize", "--k", "2", "--variance", "-"]
    with patch("dimred_cli.readers.scan._read_chunk", side_effect=scan._read_chunk) as reading:
        from_file = cli(" ".join(flags), written("a.csv", table)).ok().out
    assert sum(len(raw.table) for call in reading.call_args_list for raw in call.args[2].read()) == len(table)
    assert piped(*flags, given=table.to_csv(index=False).encode())[0].decode() == from_file
    variables = pd.get_dummies(table, columns=["c0", "c1", "c2", "c3"], prefix_sep="=", dtype=float)
    expected = np.linalg.eigvalsh((variables / mixed_scales(variables)).cov())[::-1]
    close(cli(" ".join(flags), "a.csv").table()["eigenvalue"], expected[:21])


def test_rules_count_dimensions_and_find_none_in_independent_columns():
    answers = []
    for seed in range(20):
        rules = dimred.select_k(independent(400, seed), one_hot="c*", standardize=True).tables["rules"]
        answers.append(rules.set_index("rule")["k"])
    found = (pd.DataFrame(answers) > 0).mean()
    assert found["parallel"] <= 0.15 and found[["ekc", "map", "cv", "gavish-donoho"]].max() <= 0.05
    assert "mean eigenvalue of 1" in rules.set_index("rule")["reason"]["kaiser"]


@pytest.mark.parametrize("standardize", [True, False])
def test_the_noise_of_rare_categories_is_that_of_shuffled_rows(standardize):
    random = np.random.default_rng(0)
    shares = 1 / np.arange(1, 13) ** 2
    table = noise(400, 2).assign(**{name: random.choice(12, 400, p=shares / shares.sum()) for name in ("a", "b", "c")})
    result = dimred.select_k(table, one_hot="a,b,c", standardize=standardize, rule="parallel", draws=400)
    columns = [pd.get_dummies(table[name], prefix=name, prefix_sep="=", dtype=float) for name in "abc"]
    variables = pd.concat([table[["x1", "x2"]], *columns], axis=1)
    variables /= mixed_scales(variables) if standardize else 1
    parts = np.hsplit(variables.to_numpy(), np.cumsum([1, 1, *(own.shape[1] for own in columns[:-1])]))
    draws = [np.linalg.eigvalsh(np.cov(np.hstack(list(map(random.permutation, parts))).T))[::-1] for _ in range(400)]
    close(result.tables["curves"]["noise"][:8], np.quantile(draws, 0.95, axis=0)[:8], 0.1)


def test_rules_find_the_dimensions_that_categories_share():
    latent = noise(1_000, 2, 1).to_numpy()
    answers = noise(1_000, 8) + 1.5 * np.repeat(latent, 4, axis=1)
    rules = dimred.select_k(answers > 0, one_hot="*", standardize=True).tables["rules"].set_index("rule")["k"]
    assert set(rules[["auto", "kaiser", "parallel", "ekc", "map", "cv"]]) == {2}


def test_binary_columns_give_the_rules_of_their_codes():
    table = (noise(300, 1, 1).to_numpy() + noise(300, 6) > 0.5).astype(int)
    as_categories, as_numbers = (dimred.select_k(table, standardize=True, one_hot=own) for own in ("*", None))
    for column in ("eigenvalue", "ekc_reference", "map", "gavish_donoho"):
        close(as_categories.tables["curves"][column], as_numbers.tables["curves"][column])


def test_lda_compares_with_the_commonest_value_and_saves_only_what_it_chose():
    result = dimred.lda(COMPLETE, target="species", one_hot="island,sex")
    assert result.model.variables[4:] == ["island=Dream", "island=Torgersen", "sex=female"] and not codes(result)
    table = COMPLETE.assign(coin=np.resize(["heads", "tails"], 333)[np.random.default_rng(0).permutation(333)])
    chosen = dimred.lda(table, target="species", one_hot="island,coin", stepwise=True, top=2, f_enter=30, cv=5)
    chosen.model.save("m.json")
    assert chosen.model.variables == ["flipper_length_mm", "island=Dream", "island=Torgersen"]
    needed = COMPLETE[["island", "flipper_length_mm"]]
    close(values(dimred.load("m.json").apply(needed), "scores"), values(chosen, "scores"))


def test_a_value_that_the_fit_never_saw():
    cli(f"pca {written('a.csv', COMPLETE)} --one-hot island --standardize --k 2 --save m.json").ok()
    written("new.csv", COMPLETE[:3].assign(island=["Dream", "Anvers", None]))
    for flags, advice in (("", "--missing mean or drop."), ("--missing error", "--missing drop.")):
        written("odd.csv", COMPLETE[:2].assign(island=["Dream", "Anvers"]))
        cli(f"apply m.json odd.csv {flags}").fails(1, "line 3", "'island'", "'Anvers'", advice)
    assert cli("apply m.json new.csv --missing drop").table()["PC1"].isna().tolist() == [False, True, True]
    written("new.csv", COMPLETE.iloc[[0, 0]].assign(island=["Anvers", None]))
    scores = cli("apply m.json new.csv --missing mean --bare").table()
    assert scores.notna().all(axis=None) and scores.duplicated().any()
    cli("apply m.json", written("new.csv", COMPLETE.drop(columns="island"))).fails(1, "lacks 'island'")


def test_drift_shows_a_category_that_has_become_commoner():
    model = dimred.pca(COMPLETE, one_hot="sex", standardize=True, k=2).model
    assert not model.apply(COMPLETE.sample(150, random_state=0)).summary["n_drifted"]
    drift = model.apply(COMPLETE.assign(sex="male")).tables["variable-drift"]
    assert list(drift.query("drifted")["variable"]) == ["sex=female", "sex=male"]


def test_values_are_one_category_however_they_are_spelt():
    table = noise(8, 2).assign(
        kind=["a b", " a  b", "None", "None", "N/A", ".", "?", "a b"], code=[*"1122", *["2.0"] * 4]
    )
    loadings = cli(f"pca {written('a.csv', table)} --one-hot kind,code --na ? --k 1 --loadings -").table()
    assert list(loadings["variable"][2:]) == ["kind=None", "kind=a b", "code=1", "code=2"]
    for slip in ("A", "a.", "\uff41"):
        written("a.csv", table.assign(kind=["a", slip, "b", "b"] * 2))
        cli("pca a.csv --one-hot kind --k 1").warns("similar-labels", f"'{slip}'")


def test_a_mistyped_category_is_noticed_in_a_row_that_is_imputed():
    table = noise(8, 2).assign(kind=["a", "A", "b", "b", "a", "a", "b", "b"])
    table.iloc[1, 0] = np.nan
    cli(f"pca {written('a.csv', table)} --one-hot kind --missing mean --k 1").warns("similar-labels", "'A'")


@pytest.mark.parametrize("spelling", [["True", "False"], ["TRUE", "FALSE"], ["true", "false"]])
def test_booleans_are_the_same_categories_in_every_format(spelling):
    table = noise(20, 2).assign(paid=np.resize([True, False, False], 20))
    result = dimred.pca(table, one_hot="paid", k=2)
    result.model.save("m.json")
    written("a.csv", table.assign(paid=np.where(table["paid"], *spelling)))
    close(cli("apply m.json a.csv --bare").table(), values(result, "scores"))


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("fa --one-hot kind", 2, ["--correlation polychoric"]),
        ("select-k --for fa --one-hot kind", 2, ["--correlation polychoric"]),
        ("lda --target kind --one-hot kind", 2, ["'kind'", "the target"]),
        ("pca --one-hot name", 1, ["'name'", "2,000 categories", "--one-hot"]),
        ("pca --one-hot kind --transform 'log(kind)'", 2, ["not a numeric variable"]),
        ("pca --one-hot kind --missing pairwise", 2, ["--missing drop or mean"]),
        ("pca --exclude x1,x2", 1, ["--one-hot"]),
    ],
)
def test_refusals(line, code, words):
    table = noise(2_100, 2).assign(kind=np.resize(["a", "b"], 2_100), name=[f"n{at}" for at in range(2_100)])
    cli(line, written("a.csv", table)).fails(code, *words)


def test_a_summary_must_have_been_made_with_the_categories():
    cli("summarize --one-hot sex --save s.dimred", written("a.csv", COMPLETE.assign(banded=True))).ok()
    for column in ("island", "banded", "body_mass_g"):
        cli(f"pca s.dimred --one-hot {column}").fails(2, f"'{column}'", "dimred summarize")
    cli("fa s.dimred --k 1").fails(2, "--exclude sex")
    cli("fa s.dimred --k 1 --exclude sex").ok()


def test_categories_remain_if_every_number_has_too_many_missing_values():
    options = {"one_hot": "species,island", "missing": "mean", "k": 2}
    found = dimred.pca(PENGUINS, transform="clr", max_missing=0, **options)
    close(values(found, "scores")[:, -2:], values(dimred.pca(PENGUINS, columns="species", **options), "scores")[:, -2:])


def test_inspect_suggests_the_flag_apart_from_those_for_every_fit():
    table = COMPLETE.assign(
        name=[f"bird {at}" for at in range(333)], seen="2020-01-01", banded=COMPLETE["sex"] == "male"
    )
    summary = cli("inspect --json", written("a.csv", table)).json()["summary"]
    assert (summary["suggested_flags"], summary["suggested_one_hot"]) == ("", "--one-hot species,island,sex,banded")
    followed = dimred.inspect("a.csv", one_hot="species,island,sex,banded")
    assert followed.summary["p"] == 8 and not followed.summary["suggested_one_hot"]


def test_a_models_own_policy_does_not_hide_an_unseen_value():
    cli(f"{FAMD} --save m.json").ok()
    written("new.csv", COMPLETE[:3].assign(island=["Dream", "dream", "Dream"]))
    cli("apply m.json new.csv").warns("unknown-category", "'island=dream'")
    cli("apply m.json new.csv --missing drop --strict").ok()


@pytest.mark.parametrize(
    ("fit", "given"), [("", ""), ("--transform clr", ""), ("--missing half-min", "--missing error")]
)
def test_each_policy_that_is_offered_for_an_unseen_value_is_accepted(fit, given):
    cli(f"pca --one-hot island --standardize --k 2 --save m.json {fit}", written("a.csv", COMPLETE)).ok()
    written("new.csv", COMPLETE[:3].assign(island=["Dream", "Anvers", "Dream"]))
    error = cli(f"apply m.json new.csv {given}").fails(1, "'Anvers'").err
    for policy in error.partition("with --missing ")[2].strip(".\n").split(" or "):
        cli(f"apply m.json new.csv --missing {policy}").ok()


def test_a_value_that_only_unusable_rows_have_does_not_stop_the_model_on_its_own_file():
    table = read(PENGUINS).assign(island=lambda table: table["island"].mask(table["body_mass_g"].isna(), "Anvers"))
    fitted = cli("pca --one-hot island --standardize --k 1 --save m.json --scores -", written("a.csv", table)).table()
    close(cli("apply m.json a.csv").table()["PC1"], fitted["PC1"])


def test_codes_that_are_the_same_number_are_merged_with_a_warning():
    table = noise(8, 2).assign(version=["1.1", "1.10", "2", "2"] * 2)
    cli("pca --one-hot version --k 1", written("a.csv", table)).warns("merged-labels", "'version'", "'1.10'")


def test_a_category_that_the_covariates_explain_is_named_with_its_column():
    table = COMPLETE.assign(is_large=(COMPLETE["species"] == "Gentoo") * 1.0)
    line = f"pca {written('a.csv', table)} --one-hot species --covariates is_large"
    cli(line).fails(1, "'species=Gentoo'", "--exclude species")
    cli(f"{line} --exclude species").ok()
