"""What a run writes: the columns of every table, the --out folder, JSON, and warnings of stale files."""

import os
from pathlib import Path

import numpy as np
import pytest
from support import HOLZINGER, IRIS, PENGUINS, ROOT, WINE, cli, read, shell, with_correlations, written

from dimred_cli.commands.catalogue import COMMANDS

PCA = f"pca {WINE} --standardize --k 2"
COLUMNS = {
    f"pca {IRIS} --k 2": {
        "variance": "component,eigenvalue,proportion,cumulative",
        "loadings correlations variable-contributions": "variable,PC1,PC2",
        "communalities": "variable,communality",
        "scores": "species,PC1,PC2",
        "reconstruction contributions": "species,sepal_length,sepal_width,petal_length,petal_width",
        "outliers": "species,t2,q,outlier,contributor",
        "covariance": "variable,sepal_length,sepal_width,petal_length,petal_width",
    },
    f"fa {HOLZINGER} --columns visual:lozenges --k 1 --bootstrap 5": {
        "loadings structure unrotated score-weights": "variable,F1",
        "communalities": "variable,communality,uniqueness,complexity",
        "variance": "factor,ss_loadings,proportion,cumulative",
        "eigenvalues": "component,eigenvalue,reduced,proportion,cumulative",
        "factor-correlations": "factor,F1",
        "correlation-matrix residuals anti-image": "variable,visual,cubes,lozenges",
        "adequacy": "variable,msa",
        "groups": "variable,factor,loading,cross_loading,reversed",
        "items": "variable,factor,mean,sd,missing,item_total,alpha_if_dropped",
        "reliability": "factor,items,alpha,standardized_alpha,omega,determinacy,ordinal_alpha,ordinal_omega",
        "intervals": "variable,factor,estimate,low,high",
        "scale-statistics": "factor,n,mean,sd,F1",
        "scores scale-scores": "id,school,F1",
    },
    f"fa {HOLZINGER} --hierarchical": {"hierarchy": "variable,g,F1,F2,F3", "levels": "level,k,reason"},
    **{
        f"{command} {HOLZINGER} --k 1 --by school": {
            "by-loadings": f"group,variable,{axis}",
            "by-congruence": "group,n,component,proportion,congruence",
        }
        for command, axis in (("pca", "PC1"), ("fa", "F1"))
    },
    f"pca {WINE} --standardize": {"levels": "level,k,reason"},
    f"lda {IRIS} --target species --stepwise": {
        "steps": "step,action,variable,f,wilks_lambda",
        "classification-functions": "variable,setosa,versicolor,virginica",
        "class-statistics": "class,variable,mean,sd",
        "box-m": "m,chi2,df,p_value",
    },
    **{
        f"{command} {IRIS} --target species --k 1": {
            "associations": "column,component,r2,p_value",
            "extremes": "component,end,rank,row,score",
        }
        for command in ("pca", "fa", "lda")
    },
    **{
        f"{command} {WINE} --target cultivar --k 2 --align-to {ROOT}/tests/model/pca-1.json": {
            "congruence": "component,congruence"
        }
        for command in ("pca", "fa", "lda")
    },
    f"lda {WINE} --columns ash,hue --target cultivar --cv 3": {
        "variance": "component,eigenvalue,proportion,cumulative,canonical_correlation,wilks_lambda,chi2,df,p_value",
        "coefficients standardized-coefficients loadings": "variable,LD1,LD2",
        "constants": "component,constant",
        "centroids": "class,n,prior,LD1,LD2",
        "univariate": "variable,wilks_lambda,f,p_value",
        "confusion cv-confusion": "actual,A,B,C",
        "within-scatter between-scatter": "variable,ash,hue",
        "scores": "cultivar,LD1,LD2",
        "predictions cv-predictions": "cultivar,predicted,p_A,p_B,p_C",
    },
    f"apply {ROOT}/tests/model/pca-1.json {WINE}": {"drift": "component,mean_shift,sd_ratio,drifted"},
    f"select-k {IRIS}": {
        "rules": "rule,k,reason",
        "levels": "level,k,reason",
        "variance": "component,eigenvalue,proportion,cumulative",
        "curves": "k,eigenvalue,gavish_donoho,cumulative,noise,ekc_reference,map,projection_error,cv_error",
    },
}


@pytest.mark.parametrize("line", COLUMNS)
def test_every_table_keeps_its_promised_columns(line):
    expected = {name: header for names, header in COLUMNS[line].items() for name in names.split()}
    expected["summary"] = "statistic,value"
    expected["descriptives"] = "variable,n,missing,mean,sd,min,max,skewness,kurtosis"
    expected["frequencies"] = "variable,value,count"
    cli(line + "".join(f" --table {name}={name}.csv" for name in expected)).ok()
    assert {name: Path(f"{name}.csv").read_text("utf-8").split("\n")[0] for name in expected} == expected
    assert {"n", "n_dropped", "p", "k", "k_rule"} <= set(read("summary.csv")["statistic"])


@pytest.mark.parametrize("command", ["pca", "fa", "lda", "select-k"])
def test_no_table_is_without_that_promise(command):
    promised = " ".join(names for line in COLUMNS if line.split()[0] == command for names in COLUMNS[line]).split()
    assert {*promised, "summary", "descriptives", "frequencies"} == set(COMMANDS[command].catalogue.tables)


def test_out_writes_a_folder():
    assert "Scree plot" in cli(f"{PCA} --out o").ok().out
    tables = [f"{name}.csv" for name in ("communalities", "correlations", "loadings", "scores", "summary", "variance")]
    assert sorted(os.listdir("o")) == sorted([*tables, "model.json", "report.txt", "scree.txt"])
    assert Path("o/scree.txt").read_text("utf-8") == cli(f"{PCA} --scree -").out
    assert cli(f"lda {IRIS} --target species --out l --format parquet --quiet").ok().out == ""
    assert {"predictions.parquet", "confusion.parquet"} <= set(os.listdir("l"))


def test_a_table_left_by_an_earlier_run_is_named():
    cli(f"lda {IRIS} --target species --out o --cv 3").ok()
    cli(f"lda {IRIS} --target species --out o").warns("stale-output", f"o{os.sep}cv-confusion.csv")


def test_json_has_summary_tables_and_warnings():
    found = cli("pca --json --k 2", PENGUINS).json()
    assert list(found) == ["summary", "tables", "warnings"] and found["summary"]["n_dropped"] == 2
    assert list(found["tables"]) == ["variance", "loadings", "correlations", "communalities"]
    assert [warning["code"] for warning in found["warnings"]] == ["missing-rows", "scale-dominates"]


def test_strict_writes_nothing_unless_the_warning_is_allowed():
    assert cli("pca --strict --scores - --out o", WINE).fails(1, "scale-dominates").out == ""
    assert os.listdir() == []
    assert cli("pca --strict --allow scale-dominates", WINE).ok().err == ""


@pytest.mark.posix
def test_a_replaced_file_keeps_its_mode_and_its_links():
    os.chmod(written("s.csv", "old"), 0o640)
    os.symlink("s.csv", "latest.csv")
    cli(f"{PCA} --scores latest.csv").ok()
    assert len(read("s.csv")) == 178 and os.stat("s.csv").st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("flags", "unwanted"),
    [
        ("", {"excel", "tables", "figures", "html"}),
        ("--variance -", {"excel", "text", "text_plots"}),
    ],
)
def test_a_run_loads_only_the_output_that_it_writes(flags, unwanted):
    entries = shell(f"dimred {PCA} {flags}", PYTHONPROFILEIMPORTTIME="1").ok().err.splitlines()
    loaded = {
        entry.split("|")[-1].strip().removeprefix("dimred_cli.writers.")
        for entry in entries
        if "dimred_cli.writers." in entry
    }
    assert "delivery" in loaded and not loaded & unwanted


def test_tables_left_by_another_command_or_in_another_format_are_named():
    cli(f"fa {HOLZINGER} --k 3 --out o").ok()
    cli(f"{PCA} --out o").warns("stale-output", f"o{os.sep}reliability.csv", f"o{os.sep}structure.csv")
    cli(f"{PCA} --out p --strict").ok()
    cli(f"{PCA} --out p --format tsv").warns("stale-output", f"p{os.sep}loadings.csv")
    cli(f"select-k {WINE} --out p").warns("stale-output", f"p{os.sep}model.json")


def test_inputs_and_other_files_are_not_stale():
    written("items.csv", read(WINE))
    written("notes.csv", "mine")
    for _ in range(2):
        cli("pca items.csv --standardize --out . --table outliers=outliers.csv --strict").ok()


def test_markdown_keeps_the_last_zeros_of_results():
    written("a.csv", with_correlations(np.array([[1, 0.8], [0.8, 1]])).assign(dose=0.5))
    table = cli("pca a.csv --keep dose --variance - --digits 2 --format markdown").ok().out
    assert table.endswith("| PC1 | 1.80 | 0.90 | 0.90 |\n| PC2 | 0.20 | 0.10 | 1.00 |\n")
    assert "\n| 0.5 | " in cli("pca a.csv --keep dose --scores - --digits 2 --format markdown").out
    assert "| n | 200 |" in cli("pca a.csv --keep dose --table summary --digits 2 --format markdown").out


@pytest.mark.parametrize(("small", "texts"), [(0.00136, ["0.00900", "0.00136"]), (1.36e-7, ["9.00e-03", "1.36e-07"])])
def test_a_column_of_a_report_has_one_notation(small, texts):
    written("a.csv", with_correlations(np.eye(2)) * np.sqrt([0.009, small]))
    report = cli("pca a.csv --k 2 --html a.html").ok().out
    for text in (report, Path("a.html").read_text("utf-8"), cli("pca a.csv --scree -").out):
        assert texts[0] in text and texts[1] in text
