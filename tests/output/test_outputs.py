import json
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from support import *

import dimred_cli as dimred
from dimred_cli.core.catalogue import CATALOGUES

AWKWARD = ["007", "a,b", 'say "hi"', "two\nlines", "=1+1", "<r>x</r>", "한글 |", "http://a.b"]
PCA = f"pca {WINE} --standardize --k 2"
COLUMNS = {
    f"pca {IRIS} --k 2": {
        "variance": "component,eigenvalue,proportion,cumulative",
        "loadings correlations": "variable,PC1,PC2",
        "communalities": "variable,communality",
        "scores": "species,PC1,PC2",
        "reconstruction": "species,sepal_length,sepal_width,petal_length,petal_width",
        "outliers": "species,t2,q,outlier,contributor",
        "covariance": "variable,sepal_length,sepal_width,petal_length,petal_width",
    },
    f"fa {HOLZINGER} --columns visual:lozenges --k 1 --bootstrap 5": {
        "loadings structure unrotated score-weights": "variable,F1",
        "communalities": "variable,communality,uniqueness,complexity",
        "variance": "factor,ss_loadings,proportion,cumulative",
        "eigenvalues": "component,eigenvalue,reduced",
        "factor-correlations": "factor,F1",
        "correlation-matrix residuals": "variable,visual,cubes,lozenges",
        "adequacy": "variable,msa",
        "groups": "variable,factor,loading,cross_loading,reversed",
        "items": "variable,factor,mean,sd,missing,item_total,alpha_if_dropped",
        "reliability": "factor,items,alpha,standardized_alpha,omega,determinacy",
        "intervals": "variable,factor,estimate,low,high",
        "scores": "id,school,F1",
    },
    f"lda {WINE} --columns ash,hue --target cultivar --cv 3": {
        "variance": "component,eigenvalue,proportion,cumulative,canonical_correlation,wilks_lambda,chi2,df,p_value",
        "coefficients standardized-coefficients loadings": "variable,LD1,LD2",
        "centroids": "class,n,prior,LD1,LD2",
        "univariate": "variable,wilks_lambda,f,p_value",
        "confusion cv-confusion": "actual,A,B,C",
        "within-scatter between-scatter": "variable,ash,hue",
        "scores": "cultivar,LD1,LD2",
        "predictions cv-predictions": "cultivar,predicted,p_A,p_B,p_C",
    },
    f"select-k {IRIS}": {
        "rules": "rule,k,reason",
        "variance": "component,eigenvalue,proportion,cumulative",
        "curves": "k,eigenvalue,gavish_donoho,cumulative,noise,ekc_reference,map,projection_error,cv_error",
    },
}


@pytest.mark.parametrize("line", COLUMNS)
def test_every_table_keeps_its_promised_columns(line):
    expected = {name: header for names, header in COLUMNS[line].items() for name in names.split()}
    expected["summary"] = "statistic,value"
    assert set(expected) == set(CATALOGUES[line.split()[0]].tables)
    cli(line + "".join(f" --table {name}={name}.csv" for name in expected)).ok()
    assert {name: Path(f"{name}.csv").read_text().split("\n")[0] for name in expected} == expected
    assert {"n", "n_dropped", "p", "k", "k_rule"} <= set(read("summary.csv")["statistic"])


@pytest.mark.parametrize(
    ("name", "reader"),
    [
        ("s.csv", lambda path: read(path, dtype={"note": str})),
        ("s.csv.gz", lambda path: read(path, dtype={"note": str})),
        ("s.TSV.zst", lambda path: read(pa.input_stream(path), sep="\t", dtype={"note": str})),
        ("s.jsonl", lambda path: pd.DataFrame(map(json.loads, Path(path).read_text().splitlines()))),
        ("s.parquet", pd.read_parquet),
        ("s.feather", pd.read_feather),
        ("s.xlsx", lambda path: pd.read_excel(path, dtype={"note": str})),
    ],
)
def test_text_and_numbers_come_back_from_every_format(name, reader):
    data = noise(8, 2).assign(note=AWKWARD)
    data.loc[2, "x1"] = None
    with small_pieces(90):
        cli(f"pca --k 2 --scores deep/er/{name}", written("a.csv", data)).ok()
    found = reader(f"deep/er/{name}")
    assert found["note"].tolist() == AWKWARD
    close(found[["PC1", "PC2"]], values(dimred.pca(data, k=2), "scores"), 1e-14)


def test_tables_are_exact_unless_rounded():
    lines = cli(f"{PCA} --scores - --bare").ok().out.split()[1:]
    exact = values(dimred.pca(WINE, k=2, standardize=True), "scores")
    assert [[float(cell) for cell in line.split(",")] for line in lines] == exact.tolist()
    assert cli(f"{PCA} --variance - --digits 2").out.split()[1] == "PC1,4.71,0.36,0.36"
    assert "| PC1 | 4.7 | 0.4 | 0.4 |" in cli(f"{PCA} --variance - --digits 1 --format markdown").out
    assert "4.70585" in cli(f"{PCA} --digits 5").out


def test_a_lone_empty_score_still_takes_a_row():
    assert len(cli("pca --k 1 --bare --scores -", PENGUINS).table()) == 344


def test_out_writes_a_folder():
    assert "Scree plot" in cli(f"{PCA} --out o").ok().out
    tables = [f"{name}.csv" for name in ("communalities", "correlations", "loadings", "scores", "summary", "variance")]
    assert sorted(os.listdir("o")) == sorted([*tables, "model.json", "report.txt", "scree.txt"])
    assert Path("o/scree.txt").read_text() == cli(f"{PCA} --scree -").out
    assert cli(f"lda {IRIS} --target species --out l --format parquet --quiet").ok().out == ""
    assert {"predictions.parquet", "confusion.parquet"} <= set(os.listdir("l"))


def test_a_table_left_by_an_earlier_run_is_named():
    cli(f"lda {IRIS} --target species --out o --cv 3").ok()
    cli(f"lda {IRIS} --target species --out o").warns("stale-output", "o/cv-confusion.csv")


def test_out_writes_a_workbook_of_plain_text_and_numbers():
    line = "pca --k 2 --quiet " + written("a.csv", noise(8, 8).set_axis(AWKWARD, axis=1).assign(note=AWKWARD))
    cli(f"{line} --out a.xlsx").ok()
    book = openpyxl.load_workbook("a.xlsx")
    assert book.sheetnames == ["summary", "variance", "loadings", "correlations", "communalities", "scores"]
    for sheet in ("loadings", "scores"):
        assert [[cell.data_type for cell in row] for row in book[sheet].iter_rows(min_row=2)] == [["s", "n", "n"]] * 8
    assert b"hyperlink" not in zipfile.ZipFile("a.xlsx").read("xl/worksheets/sheet6.xml")
    cli(f"{line} --out b.xlsx").ok()
    assert Path("a.xlsx").read_bytes() == Path("b.xlsx").read_bytes()


def test_more_rows_than_a_sheet_holds():
    noise(1 << 20, 1).to_parquet("a.parquet")
    cli("pca a.parquet --out a.xlsx").fails(1, "1,048,576", "folder")
    assert os.listdir() == ["a.parquet"]


def test_json_has_summary_tables_and_warnings():
    found = cli("pca --json --k 2", PENGUINS).json()
    assert list(found) == ["summary", "tables", "warnings"] and found["summary"]["n_dropped"] == 2
    assert list(found["tables"]) == ["variance", "loadings", "correlations", "communalities"]
    assert [warning["code"] for warning in found["warnings"]] == ["missing-rows", "scale-dominates"]


def test_strict_writes_nothing_unless_the_warning_is_allowed():
    assert cli("pca --strict --scores - --out o", WINE).fails(1, "scale-dominates").out == ""
    assert os.listdir() == []
    assert cli("pca --strict --allow scale-dominates", WINE).ok().err == ""


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--scores a.csv", "also an input"),
        ("--scores link.csv", "also an input"),
        ("--scores s.csv --loadings ./s.csv", "both write"),
        ("--out o --scores o/scores.csv", "both write"),
        ("--json --scores -", "standard output"),
        ("--scores --quiet", "--quiet"),
        ("--scores .", "folder"),
        ("--table score", "'scores'"),
        ("--plot curves=c.png", "scree, scores, biplot"),
        ("--plot scree=c.jpg", ".png"),
        ("--k 0", "--k"),
        ("--standardise", "--standardize"),
        ("--allow everything", "--allow"),
    ],
)
def test_usage_errors_leave_the_input_intact(flags, words):
    os.symlink(written("a.csv", "a,b\n1,2\n3,5\n"), "link.csv")
    cli(f"pca a.csv {flags}").fails(2, words)
    assert Path("a.csv").read_text() == "a,b\n1,2\n3,5\n" and len(os.listdir()) == 2


def test_a_replaced_file_keeps_its_mode_and_its_links():
    os.chmod(written("s.csv", "old"), 0o640)
    os.symlink("s.csv", "latest.csv")
    cli(f"{PCA} --scores latest.csv").ok()
    assert len(read("s.csv")) == 178 and os.stat("s.csv").st_mode & 0o777 == 0o640
