"""Every format, whole or damaged."""

import numpy as np
import pyreadstat
import pytest
from readers.iris import DATA, EIGENVALUES, eigenvalues
from support import *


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
    unwanted = ("sources.typed.columnar", "sources.typed.imported", "sources.typed.workbook", "sources.wrappers")
    assert [name for name in unwanted if f"dimred_cli.{name}" in loaded] == []
