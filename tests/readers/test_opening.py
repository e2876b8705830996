"""Every format is detected, whole or damaged, and an unsupported format is refused with a way to convert it."""

import gzip
import os
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pyreadstat
import pytest
import scipy.io
import scipy.sparse
from readers.answers import CODES, saved
from readers.direct import through_pipe
from readers.iris import DATA, EIGENVALUES, eigenvalues
from support import IRIS, cli, close, sample, written

TEXT = DATA.to_csv(index=False).encode()
NUMBERS = DATA.iloc[:, :4]


def test_text_that_begins_like_parquet():
    close(eigenvalues(written("a", DATA.rename(columns={"sepal_length": "PAR1"}))), EIGENVALUES)


def arff():
    attributes = "".join(f"@attribute {name} numeric\n" for name in NUMBERS)
    classes = "@attribute species {setosa,versicolor,virginica}\n"
    return f"% Irises\n\n@RELATION iris\n{attributes}{classes}@data\n{DATA.to_csv(index=False, header=False)}"


@pytest.mark.parametrize(
    ("name", "content", "word"),
    [
        ("a.h5ad", b"\x89HDF\r\n\x1a\n\0", "anndata"),
        ("a.dat", b"\x89HDF\r\n\x1a\n\0", "HDF5"),
        ("a.mtx.gz", gzip.compress(b"%%MatrixMarket matrix coordinate real general\n1 1 1\n1 1 1\n"), "mmread"),
        ("a", gzip.compress(b"X\n\0\0\0\3"), "readRDS"),
        ("a.txt", arff(), "Weka"),
        ("a.csv.zip", b"PK\3\4\0", "unzip"),
        ("a.tar.gz", gzip.compress(b"a.csv\0\0"), "tar -xf"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_an_unsupported_format_is_named(name, content, word):
    cli("pca", written(name, content)).fails(1, name, "does not read", word)


def test_an_unsupported_format_is_named_in_a_pipe():
    through_pipe("pca", arff()).fails(1, "standard input", "Weka")


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.arff", lambda name: written(name, arff())),
        ("a.mtx", lambda name: scipy.io.mmwrite(name, scipy.sparse.coo_array(NUMBERS.to_numpy().T))),
        ("csr.npz", lambda name: scipy.sparse.save_npz(name, scipy.sparse.csr_array(NUMBERS.to_numpy()))),
        ("coo.npz", lambda name: scipy.sparse.save_npz(name, scipy.sparse.coo_array(NUMBERS.to_numpy()))),
    ],
)
def test_a_conversion_in_python_works(name, write):
    write(name)
    exec(cli("pca", name).fails(1).err.partition("in Python: ")[2], {})
    close(eigenvalues("data.parquet"), EIGENVALUES)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
@pytest.mark.parametrize(("name", "save"), [("a.rds", "saveRDS"), ("a.RData", "save")])
def test_a_conversion_in_r_works(name, save):
    subprocess.run(["Rscript", "-e", f"x <- read.csv('{IRIS}'); {save}(x, file = '{name}')"], check=True)
    subprocess.run(["Rscript", "-e", cli("pca", name).fails(1).err.partition("in R: ")[2].strip()], check=True)
    close(eigenvalues("data.csv"), EIGENVALUES)


def test_advice_on_formats_works():
    DATA.to_excel("a.xlsx", index=False)
    os.rename("a.xlsx", "book")
    assert zipfile.is_zipfile("book")
    cli("pca book").fails(1, "--input-format xlsx")
    close(eigenvalues("book --input-format xlsx"), EIGENVALUES)
    for name in ("a.parquet", "a.sav"):
        cli("pca", written(name, TEXT)).fails(1, "--input-format")
        close(eigenvalues(f"{name} --input-format csv"), EIGENVALUES)
    close(eigenvalues(f"{written('a.arff', arff())} --skip-rows 9 --no-header"), EIGENVALUES)


@pytest.mark.parametrize("name", ["a.parquet", "a.PQ", "a.feather", "a.xlsx", "a.ods", "a.dta", "a.sav"])
def test_every_format_gives_the_same_result(name):
    writers = {
        "parquet": lambda: DATA.to_parquet(name, row_group_size=40),
        "PQ": lambda: DATA.set_index(np.arange(150) ** 2).to_parquet(name),
        "feather": lambda: DATA.to_feather(name, chunksize=40),
        "xlsx": lambda: DATA.to_excel(name, index=False),
        "ods": lambda: DATA.to_excel(name, index=False),
        "dta": lambda: DATA.to_stata(name, write_index=False),
        "sav": lambda: pyreadstat.write_sav(DATA, name),
    }
    writers[name[2:]]()
    close(eigenvalues(name), EIGENVALUES)
    assert cli("lda --target species --predictions -", name).table()["species"].equals(DATA["species"])


@pytest.mark.parametrize("name", ["a.parquet", "a.feather", "a.xlsx", "a.sav", "a.sas7bdat", "a.csv.gz", "a.csv.zst"])
def test_a_damaged_file_is_named(name):
    cli("pca", written(name, b"PAR1 and then nothing")).fails(1, name)


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setattr("dimred_cli.core.errors.find_spec", lambda module: None)
    cli("pca", written("a.xlsx", "")).fails(1, "pip install", "[formats]")
    cli("pca --html a.html", IRIS).fails(1, "pip install", "[plot]")
    cli("pca --plot scores=-", IRIS).ok()


def test_a_transform_is_applied_remembered_and_checked():
    logs = np.log(sample("iris"))
    close(eigenvalues(f"{IRIS} --transform log --k all --save m.json"), np.linalg.eigvalsh(logs.cov())[::-1])
    close(cli("apply m.json --table reconstruction --bare", IRIS).table(), sample("iris"))
    cli("apply m.json", written("a.csv", DATA.replace(4.9, 0))).fails(1, "line 3", "'sepal_length'", "log1p")


def test_a_plain_text_file_loads_no_other_kind_of_source():
    script = (
        "import sys; from dimred_cli.cli.main import exit_code; "
        f"exit_code(['pca', {IRIS!r}]); print(*sys.modules, file=sys.stderr)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr.split()
    assert "dimred_cli.readers.csv" in loaded
    unwanted = ("combine", "conversion", "excel", "filter", "npy", "parquet", "spss", "transpose")
    assert [name for name in unwanted if f"dimred_cli.readers.{name}" in loaded] == []


def test_a_file_counts_once():
    os.mkdir("parts")
    saved("parts/a.parquet", CODES)
    cli("pca", IRIS, IRIS).fails(1, "twice")
    cli("pca parts ./parts/a.parquet").fails(1, "one file", "twice")
