import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks
from support import ROOT, close, noise, read, sample, values

import dimred_cli as dimred
from dimred_cli.estimators import LDA, PCA, DimredWarning, FactorAnalysis

pytestmark = pytest.mark.filterwarnings("ignore::dimred_cli.estimators.DimredWarning")

WINES = sample("wine")
CULTIVARS = read(ROOT / "sample_data/wine.csv")["cultivar"]
ITEMS = read(ROOT / "sample_data/bfi.csv").loc[:499, "A1":"E5"]
FUNCTIONS = {PCA: dimred.pca, FactorAnalysis: dimred.fa, LDA: dimred.lda}

TOO_FEW_VARIABLES = "A common factor needs at least three variables"
SINGULAR = "is singular"
# These checks bring data for which the default method has no answer, and which the commands refuse too.
EXPECTED_FAILURES = {
    "LDA()": {
        "check_sample_weights_shape": SINGULAR,
        "check_sample_weights_not_overwritten": SINGULAR,
        "check_sample_weight_equivalence_on_dense_data": SINGULAR,
    },
    "FactorAnalysis()": {
        "check_sample_weight_equivalence_on_dense_data": SINGULAR,
        "check_estimators_overwrite_params": TOO_FEW_VARIABLES,
        "check_estimators_fit_returns_self": TOO_FEW_VARIABLES,
        "check_readonly_memmap_input": TOO_FEW_VARIABLES,
        "check_sample_weights_pandas_series": TOO_FEW_VARIABLES,
        "check_sample_weights_not_an_array": TOO_FEW_VARIABLES,
        "check_sample_weights_shape": TOO_FEW_VARIABLES,
        "check_sample_weights_not_overwritten": TOO_FEW_VARIABLES,
        "check_fit2d_1feature": TOO_FEW_VARIABLES,
        "check_fit_idempotent": TOO_FEW_VARIABLES,
        "check_fit_check_is_fitted": TOO_FEW_VARIABLES,
        "check_n_features_in": TOO_FEW_VARIABLES,
    },
}
WITHOUT_EXCEPTION = [
    PCA(),
    PCA(missing="mean"),
    FactorAnalysis(method="pc"),
    LDA(shrinkage=0.1, shrink_toward="sphere"),
]


@pytest.mark.parametrize("estimator", [*WITHOUT_EXCEPTION, LDA(), FactorAnalysis()], ids=repr)
def test_the_checks_of_scikit_learn(estimator):
    outcomes = estimator_checks.check_estimator(estimator, on_fail=None, on_skip=None)
    failed = {each["check_name"]: each["exception"] for each in outcomes if each["status"] == "failed"}
    expected = EXPECTED_FAILURES.get(repr(estimator), {})
    assert failed.keys() <= expected.keys(), failed
    for name, error in failed.items():
        assert expected[name] in f"{error} {error.__context__}"


@pytest.mark.filterwarnings("ignore:X .*feature names")
@pytest.mark.parametrize("estimator", WITHOUT_EXCEPTION, ids=repr)
def test_names_and_frames(estimator):
    for check in (
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_set_output_transform_polars,
    ):
        check(type(estimator).__name__, estimator)


@pytest.mark.parametrize(
    ("kind", "data", "k", "keywords"),
    [
        (PCA, WINES, "auto", {"standardize": True}),
        (PCA, WINES, "80%", {"pareto": True, "whiten": True}),
        (PCA, WINES, "cv", {"standardize": True, "cv": 5}),
        (PCA, WINES, "target", {"standardize": True}),
        (PCA, WINES, 3, {"robust": True, "standardize": True}),
        (PCA, WINES, 3, {"transforms": "cpm,log1p", "top": 6}),
        (PCA, WINES, 3, {"correlation": "spearman"}),
        *((PCA, ITEMS, 3, {"missing": policy}) for policy in ("drop", "mean", "pairwise", "em")),
        (PCA, ITEMS.assign(A1=[1] * 400 + [None] * 100), 3, {"missing": "drop"}),
        (FactorAnalysis, ITEMS, "auto", {"missing": "drop", "rotation": "oblimin"}),
        (FactorAnalysis, ITEMS, 3, {"missing": "pairwise", "correlation": "polychoric", "names": "a,b,c"}),
        (LDA, WINES, "all", {"priors": "equal"}),
        (LDA, WINES, 1, {"stepwise": True}),
        (LDA, WINES, 2, {"shrinkage": "auto", "top": 8}),
        (LDA, WINES.mask(noise(*WINES.shape).to_numpy() > 2), 2, {"missing": "mean"}),
    ],
)
def test_the_commands_numbers(kind, data, k, keywords):
    target = CULTIVARS if kind is LDA or k == "target" else None
    flags = {name.replace("transforms", "transform"): value for name, value in keywords.items()}
    result = FUNCTIONS[kind](data, k=k, target=target, bare=True, **flags)
    estimator = kind(k, **keywords).set_output(transform="pandas").fit(data, target)
    pd.testing.assert_frame_equal(estimator.transform(data), result.tables["scores"], rtol=0, atol=1e-8)
    if kind is LDA:
        close(estimator.predict_proba(data), values(result, "predictions"))
    if kind is FactorAnalysis:
        close(estimator.components_.T, values(result, "loadings")[:, : estimator.n_components_])


def test_the_parameters_have_the_flags_defaults():
    for kind, function in FUNCTIONS.items():
        flags = {name: each.default for name, each in function.__signature__.parameters.items()}
        flags |= {"n_components": flags["k"], "transforms": flags["transform"], "sampling_weights": False}
        flags |= {name: None for name, default in flags.items() if default == ()} | {"random_state": None}
        assert kind().get_params().items() <= flags.items()


@pytest.mark.parametrize("size", [1, 50])
@pytest.mark.parametrize("estimator", [PCA(standardize=True), PCA(3, top=6), FactorAnalysis(3), LDA()], ids=repr)
def test_batches_equal_one_fit(estimator, size):
    # The wines are sorted, so two classes are absent at first.
    data = WINES.assign(late=[0] * 100 + list(noise(78, 1)["x1"]), never=7).to_numpy()
    weights = np.arange(len(data)) % 3
    whole = clone(estimator).fit(data, CULTIVARS, weights)
    parts = clone(estimator)
    for start in range(0, len(data), size):
        rows = slice(start, start + size)
        parts = pickle.loads(pickle.dumps(parts.partial_fit(data[rows], CULTIVARS[rows], weights[rows])))
    close(parts.transform(data), whole.transform(data))
    close(parts.components_, whole.components_)
    close(parts.mean_, np.average(data, axis=0, weights=weights))
    assert parts.components_.shape == (parts.n_components_, data.shape[1])
    assert not parts.components_[:, -1].any()


@pytest.mark.parametrize("policy", ["drop", "mean", "pairwise"])
def test_batches_with_missing_values_continue_a_fit(policy):
    data = ITEMS.assign(A1=ITEMS["A1"][120:])
    parts = PCA(3, missing=policy).fit(data[:100]).partial_fit(data[100:101]).partial_fit(data[101:])
    close(parts.transform(data), PCA(3, missing=policy).fit_transform(data))


def test_what_batches_cannot_do_is_refused():
    with pytest.raises(ValueError, match="keeps no rows"):
        PCA("cv").partial_fit(WINES)
    with pytest.raises(NotFittedError, match="only one sample"):
        PCA().partial_fit(WINES[:1]).transform(WINES)
    with pytest.raises(NotFittedError, match="cannot leave out 'A1'"):
        PCA(2, missing="drop").partial_fit(ITEMS.assign(A1=np.nan)).transform(ITEMS)
    with pytest.raises(ValueError, match="prepared differently"):
        PCA().partial_fit(WINES).set_params(transforms="log").partial_fit(WINES)


def test_batches_may_or_may_not_have_weights():
    parts = PCA(2).partial_fit(WINES[:100]).partial_fit(WINES[100:], sample_weight=[2] * 78)
    close(parts.explained_variance_, PCA(2).fit(pd.concat([WINES, WINES[100:]])).explained_variance_, 1e-7)


def test_a_long_array_is_taken_in_chunks():
    data = noise(6000, 130).abs()
    classes = np.arange(len(data)) // 2500
    close(LDA().fit_transform(data, classes), values(dimred.lda(data, target=classes, bare=True), "scores"))
    data.iloc[4999, 1] = 0
    with pytest.raises(ValueError, match="row 5000, column 'x2'"):
        PCA(transforms="log").fit(data)


def test_values_that_overflow_are_refused():
    with pytest.raises(ValueError, match="Rescale"):
        PCA().fit(WINES * 1e200)


def test_sampling_weights_must_be_asked_for():
    weights = np.linspace(0.5, 2, len(WINES))
    with pytest.raises(ValueError, match="sampling_weights=True"):
        PCA().fit(WINES, sample_weight=weights)
    result = dimred.lda(WINES.assign(w=weights), target=CULTIVARS, sampling_weights="w", bare=True)
    close(LDA(sampling_weights=True).fit(WINES, CULTIVARS, weights).transform(WINES), values(result, "scores"))


def test_a_constant_column_warns_and_comes_back():
    data = WINES.assign(same=3.0)
    with pytest.warns(DimredWarning, match=r"\[constant-column\] Left out 'same'"):
        fitted = PCA("all", standardize=True, whiten=True, transforms="log").fit(data)
    close(fitted.inverse_transform(fitted.transform(data)), data, 1e-8)
    assert list(fitted.support_) == [True] * 13 + [False]


def test_probabilities_follow_classes():
    # As text, "10" comes first, and the model has it last.
    labels = pd.Series(pd.factorize(CULTIVARS)[0]).map({0: "9", 1: "10", 2: "8"})
    fitted = LDA().partial_fit(WINES, labels, classes=["10", "7", "8", "9"])
    assert fitted.score(WINES, labels) == 1
    close(fitted.priors_, np.array([71, 0, 48, 59]) / 178)
    close(fitted.means_[0], WINES[labels == "10"].mean())
    assert not fitted.predict_proba(WINES)[:, 1].any()


def test_a_row_without_scores_gets_no_class():
    with pytest.raises(ValueError, match="row 1 has missing values"):
        LDA(missing="drop").fit(WINES, CULTIVARS).predict(WINES * np.nan)


def test_a_grid_search_over_a_pipeline():
    pipeline = make_pipeline(PCA(standardize=True), LDA()).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"pca__n_components": [1, "auto", 0.9]}, error_score="raise").fit(WINES, CULTIVARS)
    assert search.best_params_["pca__n_components"] != 1
    assert list(search.transform(WINES)) == ["LD1", "LD2"]


def test_the_extra_is_named_and_only_the_estimators_need_it():
    script = "import sys; sys.modules['sklearn'] = None; import dimred_cli; print('ok'); import dimred_cli.estimators"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT)
    assert done.stdout.strip() == "ok"
    assert "dimred-cli[sklearn]" in done.stderr


def test_no_number_of_components_means_all():
    assert PCA(n_components=None).fit(sample("wine")).n_components_ == 13


@pytest.mark.parametrize("estimator", [PCA(2), PCA(2, robust=True), FactorAnalysis(2, method="pc"), LDA(shrinkage=0.5)])
@pytest.mark.filterwarnings("ignore::dimred_cli.estimators.DimredWarning")
def test_a_pickled_fit_to_wide_data_holds_no_rows(estimator):
    X, y = noise(150, 300).to_numpy(), np.arange(150) % 2
    saved = pickle.dumps(estimator.fit(X, y))
    assert len(saved) < X.nbytes / 4
    close(pickle.loads(saved).transform(X), estimator.transform(X))
    with pytest.raises(ValueError, match="partial_fit"):
        pickle.loads(saved).partial_fit(X, y)


@pytest.mark.parametrize(("missing", "correlation"), [("drop", "pearson"), ("mean", "pearson"), ("drop", "spearman")])
def test_top_chooses_by_the_variance_of_all_the_values_that_are_there(missing, correlation):
    chosen = ITEMS.loc[:, ITEMS.columns.isin(ITEMS.var().nlargest(6).index)]
    prepared = chosen.dropna() if missing == "drop" else chosen.fillna(chosen.mean())
    fitted = PCA(6, top=6, standardize=True, missing=missing, correlation=correlation).fit(ITEMS)
    assert list(ITEMS.columns[fitted.support_]) == list(chosen.columns)
    close(fitted.explained_variance_, np.linalg.eigvalsh(prepared.corr(correlation))[::-1])


def test_cross_validation_on_the_digits_equals_scikit_learns():
    x, y = load_digits(return_X_y=True)
    close(cross_val_score(LDA(), x, y), cross_val_score(LinearDiscriminantAnalysis(), x, y))


@pytest.mark.parametrize(("classes", "priors"), [(3, None), (3, [0.2, 0.3, 0.5]), (2, None), (2, [0.9, 0.1])])
def test_the_decision_function_is_that_of_a_linear_classifier(classes, priors):
    y = CULTIVARS.rank(method="dense").clip(upper=classes).astype(int)
    lda = LDA(priors=priors).fit(WINES, y)
    decisions = lda.decision_function(WINES)
    close(decisions, (WINES @ lda.coef_.T + lda.intercept_).to_numpy().squeeze(), 1e-8)
    close(np.exp(lda.predict_log_proba(WINES)), lda.predict_proba(WINES))
    assert np.isfinite(lda.predict_log_proba(WINES * 100)).all()

    means = WINES.groupby(y).mean()
    within = WINES - means.loc[y].to_numpy()
    precision = np.linalg.inv(within.T @ within / (len(y) - classes))
    shares = priors or y.value_counts(normalize=True).sort_index()
    logs = WINES.to_numpy() @ precision @ means.T.to_numpy() - np.diag(means @ precision @ means.T.to_numpy()) / 2
    logs += np.log(np.asarray(shares))
    close(decisions if classes == 2 else decisions[:, 1] - decisions[:, 0], logs[:, 1] - logs[:, 0], 1e-7)
    assert lda.coef_.shape == LinearDiscriminantAnalysis().fit(WINES, y).coef_.shape


def test_priors_as_a_list_need_one_for_each_class():
    with pytest.raises(ValueError, match="each of the 3 classes"):
        LDA(priors=[0.5, 0.5]).fit(WINES, CULTIVARS)


def test_random_state_is_the_seed():
    for seed in (1, 2):
        fits = [PCA(3, robust=True, **{name: seed}).fit(WINES) for name in ("seed", "random_state")]
        close(fits[0].components_, fits[1].components_, 0)
    first, second = (PCA(3, robust=True, random_state=np.random.RandomState(0)).fit(WINES) for _ in range(2))
    close(first.components_, second.components_, 0)


def test_attributes_go_by_the_columns_and_their_categories():
    penguins = read(ROOT / "sample_data/penguins.csv").dropna()
    x = penguins[["island", "bill_length_mm", "sex", "body_mass_g"]]
    encoded = pd.get_dummies(x, prefix_sep="=", dtype=float)
    lda = LDA(one_hot=["island", "sex"]).fit(x, penguins["species"])
    assert list(lda.variable_names_[2:5]) == ["island=Torgersen", "bill_length_mm", "sex=female"]
    encoded = encoded[lda.variable_names_]
    close(lda.mean_, encoded.mean())
    close(lda.decision_function(x), encoded @ lda.coef_.T + lda.intercept_, 1e-8)
    with pytest.raises(ValueError, match=r"row 1, column 'sex'.*'other'"):
        lda.predict(x.assign(sex="other"))
    pca = PCA("all", one_hot=[0, 2], transforms="log(V4)", standardize=True).fit(x.to_numpy())
    close(pca.inverse_transform(pca.transform(x.to_numpy())), encoded, 1e-7)


@pytest.mark.parametrize("kind", FUNCTIONS)
def test_a_saved_estimator_scores_a_file(kind):
    estimator = kind(2, transforms="log(proline)").fit(WINES, CULTIVARS)
    estimator.save("m.json")
    applied = dimred.load("m.json").apply(ROOT / "sample_data/wine.csv")
    close(applied.tables["scores"][estimator.get_feature_names_out()], estimator.transform(WINES))
    assert kind is not LDA or applied.summary["accuracy"] == estimator.score(WINES, CULTIVARS)
