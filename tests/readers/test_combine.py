"""Several files as one table."""

from readers.iris import DATA, EIGENVALUES, eigenvalues
from support import cli, close, written


def test_several_files_are_matched_by_name():
    written("a.csv", DATA[:60])
    DATA[60:].iloc[:, ::-1].to_parquet("b.parquet", index=False)
    close(eigenvalues("a.csv b.parquet"), EIGENVALUES)
    cli("pca a.csv", written("c.csv", DATA.iloc[:, 1:])).fails(1, "c.csv", "'sepal_length'")


def test_partition_folders_become_text_columns():
    DATA.assign(year=2023 + DATA.index // 75).to_parquet("folder", partition_cols=["year"], index=False)
    written("folder/_SUCCESS", "")
    close(eigenvalues("folder"), EIGENVALUES)
    assert cli("pca folder --scores -").table()["year"].tolist() == [2023] * 75 + [2024] * 75
    cli("pca folder --scores folder/s.parquet").fails(2, "input")


def test_files_that_choose_different_scales_are_refused():
    written("a.csv", "x,y\nNever,1\nRarely,2\nOften,4\n")
    written("b.csv", "x,y\nNever,3\nOften,1\nNever,5\n")
    cli("pca a.csv b.csv --levels Never,Rarely,Often --levels Never,Often").fails(1, "'x'", "another scale")
