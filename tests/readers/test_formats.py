"""Compressions and formats that are known by their contents, and those that are refused by name."""

import bz2
import gzip
import lzma
import shutil
import zipfile

import pyarrow.parquet as pq
import pyreadstat
import pytest
import scipy.io
import scipy.sparse
from readers.iris import DATA, EIGENVALUES, eigenvalues
from support import *

TEXT = DATA.to_csv(index=False).encode()
NUMBERS = DATA.iloc[:, :4]
PACKED = {
    "gz": gzip.compress(TEXT),
    # bgzip writes many members, of which the last is empty.
    "bgz": b"".join(gzip.compress(TEXT[start : start + 999]) for start in range(0, len(TEXT) + 999, 999)),
    "bz2": bz2.compress(TEXT),
    "xz": lzma.compress(TEXT),
    "zst": pa.compress(TEXT, "zstd", asbytes=True),
}


@pytest.mark.posix
@pytest.mark.parametrize("extension", PACKED)
def test_compressed_text_by_name_by_contents_and_through_a_pipe(extension):
    close(eigenvalues(written(f"a.csv.{extension}", PACKED[extension])), EIGENVALUES)
    close(eigenvalues(written("plain", PACKED[extension])), EIGENVALUES)
    assert shell("cat plain | dimred pca --k 2 --scores -").ok().out == cli("pca --k 2 --scores -", IRIS).out


@pytest.mark.parametrize("extension", PACKED)
def test_compressed_text_that_is_cut_short_is_an_error(extension):
    cli("pca", written(f"a.{extension}", PACKED[extension][:-40])).fails(1, f"a.{extension}", "whole")


def test_a_pipe_that_sends_its_signature_in_parts():
    written("a.gz", PACKED["gz"])
    found = shell("(head -c 1 a.gz; sleep 1; tail -c +2 a.gz) | dimred pca --variance -").table()
    close(found["eigenvalue"], EIGENVALUES)


@pytest.mark.parametrize("name", ["a.parquet.gzip", "a.parquet.gz", "a.snappy.parq", "000000_0"])
def test_parquet_under_any_name(name):
    pq.write_table(pa.table(DATA), name, compression="gzip")
    close(eigenvalues(name), EIGENVALUES)


def test_text_that_begins_like_parquet():
    close(eigenvalues(written("a", DATA.rename(columns={"sepal_length": "PAR1"}))), EIGENVALUES)


def test_compressed_spss():
    pyreadstat.write_sav(DATA, "a.zsav", compress=True)
    close(eigenvalues("a.zsav"), EIGENVALUES)


@pytest.mark.parametrize("name", ["a.arrows", "a.arrow", "a"])
def test_an_arrow_stream(name, monkeypatch):
    table = pa.table(DATA)
    with pa.ipc.new_stream(name, table.schema) as stream:
        stream.write_table(table, max_chunksize=7)
    line = "lda --target species --predictions -"
    assert shell(f"gzip < {name} | dimred {line}").ok().out == cli(line, name).ok().out
    monkeypatch.setattr("dimred_cli.readers.source.CHUNK_CELLS", 5)
    close(eigenvalues(name), EIGENVALUES)
    assert cli(line, name).table()["species"].equals(DATA["species"])
    cli("pca", written(name, Path(name).read_bytes()[:-100])).fails(1, name, "whole")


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
def test_a_foreign_format_is_named(name, content, word):
    cli("pca", written(name, content)).fails(1, name, "does not read", word)


def test_a_foreign_format_is_named_in_a_pipe():
    shell(f"cat {written('a', arff())} | dimred pca").fails(1, "standard input", "Weka")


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
