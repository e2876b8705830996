import pytest
from rich.cells import cell_len
from support import cli, noise, written

NAMES = ["2020", "a-b", "x:y", "mass [kg]", "키", "Age", "user_id"]


@pytest.fixture(autouse=True)
def table(in_an_empty_folder):
    written("a.csv", noise(30, 7).set_axis(NAMES, axis=1).assign(PC1="text", code=["007", "010"] * 15))
    written("names.txt", "키\nAge\n")


@pytest.mark.parametrize(
    ("flags", "variables"),
    [
        ("--keep code", NAMES[:6]),
        ("--columns '2020,a-b,x:y,mass [kg]'", NAMES[:4]),
        ("--columns age --columns USER_ID", ["Age", "user_id"]),
        ("--columns x:y:키", NAMES[2:5]),
        ("--columns 'a*'", ["a-b"]),
        ("--columns @names.txt", ["키", "Age"]),
        ("--exclude 2020:키 --keep-all", ["Age", "code"]),
        ("--columns 키,Age --keep Age", ["키", "Age"]),
    ],
)
def test_selection(flags, variables):
    assert cli(f"pca a.csv --k 1 --loadings - {flags}").table(dtype=str)["variable"].tolist() == variables


@pytest.mark.parametrize(
    ("flags", "header"),
    [
        ("", "user_id,PC1_input,PC1"),
        ("--bare", "PC1"),
        ("--keep code --target Age", "Age,user_id,PC1_input,code,PC1"),
        ("--keep-all", ",".join(NAMES) + ",PC1_input,code,PC1"),
    ],
)
def test_which_columns_row_tables_pass_through(flags, header):
    lines = cli(f"pca a.csv --k 1 --scores - {flags}").ok().out.splitlines()
    assert lines[0] == header and len(lines) == 31
    assert (",007," in lines[1]) == ("code" in header)


def variables_under(header, flags=""):
    rows = noise(30, header.count(",") + 1).round(2).to_csv(index=False, header=False)
    found = cli(f"pca --k 1 --json {flags}", written("b.csv", f"{header}\n{rows}")).json()
    assert found["summary"]["n"] == 30
    return [row["variable"] for row in found["tables"]["loadings"]]


@pytest.mark.parametrize(
    ("header", "flags", "variables"),
    [
        ("RespondentID,Case ID,userId,응답자ID,lipid,COVID,Bid", "", ["lipid", "COVID", "Bid"]),
        (",,a,b", "", ["a", "b"]),
        ("Unnamed: 0.1,Unnamed: 0,a,Unnamed: 3", "", ["a", "Unnamed: 3"]),
        (",a,b", "--columns '*'", ["a", "b"]),
        ("id,Rate,,,,,", "", ["Rate", *(f"Unnamed: {at}" for at in range(2, 7))]),
        ("Rate,,,", "", ["Rate", "Unnamed: 1", "Unnamed: 2", "Unnamed: 3"]),
        ("age,Rate,,pay,size", "--columns 'Ra*'", ["Rate", "Unnamed: 2"]),
        ("age,Rate,,pay,size", "--columns Rate:pay", ["Rate", "Unnamed: 2", "pay"]),
        ("FID,IID,PAT,MAT,SEX,PHENOTYPE,rs1_A,rs2_G", "", ["rs1_A", "rs2_G"]),
        ("FID,IID,PAT,MAT,SEX,PHENOTYPE,rs1_A", "--columns SEX,rs1_A", ["SEX", "rs1_A"]),
        ("#FID,IID,SEX,AGE", "", ["SEX", "AGE"]),
        ("FID,MAT,SEX", "", ["FID", "MAT", "SEX"]),
    ],
)
def test_which_columns_a_header_makes_variables(header, flags, variables):
    assert variables_under(header, flags) == variables


def test_a_note_in_the_margin_is_not_a_variable():
    lines = noise(9, 2).assign(blank="", note=["", 3.5, *[""] * 7]).to_csv(index=False, header=False)
    summary = cli("pca --k 1 --strict --json", written("b.csv", f"x,y,,\n{lines}")).json()["summary"]
    assert (summary["n"], summary["p"]) == (9, 2)


def test_a_misspelt_column_gets_the_nearest_name():
    cli("pca a.csv --columns agee").fails(2, "'agee'", "'Age'")
    cli("pca a.csv --columns PC1").fails(1, "line 2", "'text'")


def test_the_report_keeps_names_as_they_are_and_aligns_them():
    report = cli("pca a.csv --k 2 --standardize").ok().out
    rows = report[report.index("Loadings") :].splitlines()[1:]
    assert len({cell_len(row) for row in rows}) == 1
    assert all(any(row.startswith(f"  {name} ") for row in rows) for name in NAMES[:6])


@pytest.mark.parametrize(
    "line", ["pca --k all", "fa --k 9 --rotation promax", "lda --target y --cv 3", "select-k --for fa --max-k 3"]
)
def test_reports_fit_80_columns_and_obey_no_control_codes(line):
    data = noise(200, 24).rename(columns=lambda name: f"\x1b[31m{'아주 긴 이름 ' * 9}{name}") * 1e8
    report = cli(line, written("b.csv", data.assign(y=[f"class {row % 11}" * 9 for row in range(200)]))).ok().out
    assert max(map(cell_len, report.splitlines())) <= 80 and "\x1b" not in report
