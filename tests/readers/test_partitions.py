"""A folder gives all its rows, or an error."""

import pytest
from readers.iris import DATA, EIGENVALUES, eigenvalues
from support import *


@pytest.fixture(autouse=True)
def folder(in_an_empty_folder):
    for species, rows in DATA.groupby("species"):
        os.makedirs(f"t/species={species}")
        rows.drop(columns="species").to_parquet(f"t/species={species}/part.parquet", index=False)


@pytest.mark.posix
def test_a_linked_partition_is_read_and_never_overwritten():
    os.rename("t/species=setosa", "elsewhere")
    os.symlink("../elsewhere", "t/species=setosa")
    close(eigenvalues("t"), EIGENVALUES)
    cli("pca t --scores elsewhere/part.parquet").fails(2, "also an input")


@pytest.mark.parametrize("name", ["000000_0", "part-0.c000", "part.snappy", "part.gz", "part.parquet.gzip", "0.parq"])
def test_a_part_without_the_usual_extension(name):
    os.rename("t/species=setosa/part.parquet", f"t/species=setosa/{name}")
    for other in ("README", "_SUCCESS", "notes.txt", ".part.crc"):
        written(f"t/{other}", "PAR1 is no part")
    close(eigenvalues("t"), EIGENVALUES)
    cli(f"pca t --scores t/species=setosa/{name}").fails(2)


def test_a_file_that_may_be_a_backup():
    os.rename("t/species=setosa/part.parquet", "t/species=setosa/part.old")
    cli("pca t").fails(1, "part.old", "end its name with .parquet")
    os.rename("t/species=setosa/part.old", "t/species=setosa/part.old.parquet")
    close(eigenvalues("t"), EIGENVALUES)


@pytest.mark.posix
@pytest.mark.parametrize(("target", "words"), [("nowhere", "link"), (".", "twice"), ("species=setosa", "twice")])
def test_a_link_that_loses_or_repeats_rows(target, words):
    os.symlink(target, "t/latest")
    cli("pca t").fails(1, "t/latest", words)


def test_an_unreadable_partition(monkeypatch):
    listdir = os.listdir

    def refusing(path):
        # Real permissions would not stop a superuser.
        if path.endswith("setosa"):
            raise PermissionError(13, "Permission denied")
        return listdir(path)

    monkeypatch.setattr(os, "listdir", refusing)
    cli("pca t").fails(1, f"t{os.sep}species=setosa", "Permission denied")


@pytest.mark.parametrize("given", ["t", "t/species=setosa", "."])
@pytest.mark.parametrize(
    ("mark", "name"),
    [("_delta_log/0.json", "Delta"), (".hoodie/hoodie.properties", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")],
)
def test_a_table_with_a_log_is_refused(mark, name, given):
    os.mkdir(f"t/{os.path.dirname(mark)}")
    written(f"t/{mark}", "{}")
    cli("pca", given).fails(1, name, "deleted")
