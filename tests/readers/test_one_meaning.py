"""A cell means the same in every file and format, and every row counts once."""

import datetime
import json

import openpyxl
import pyarrow.parquet as pq
import pyreadstat
import pytest
from pyarrow import feather
from support import *

import dimred_cli as dimred

COUNTS = "--levels '0,1,2,3,4 or more'"
CODES = pd.DataFrame(np.random.default_rng(0).integers(0, 4, (60, 3)), columns=["a", "b", "c"])
WORDED = CODES.astype(str).replace("3", "4 or more")
TWO_SCALES = "--levels Never,Rarely,Sometimes,Often,Always --levels Never,Sometimes,Often"


def means(line):
    return cli(f"pca {line} --table descriptives").table()["mean"]


def count(line):
    return cli(f"pca {line} --k 1 --json").json()["summary"]["n"]


def saved(name, data):
    if name.endswith(".parquet"):
        data.to_parquet(name)
        return name
    return written(name, data)


@pytest.mark.parametrize("kind", [int, float])
@pytest.mark.parametrize("name", ["b.csv", "b.parquet"])
def test_a_file_without_the_worded_answer_has_the_same_codes(name, kind):
    files = f"{written('a.csv', WORDED)} {saved(name, CODES.astype(kind))}"
    close(means(f"{files} {COUNTS}"), pd.concat([CODES.replace(3, 4), CODES]).mean() + 1)

    cli(f"pca a.csv {COUNTS} --k 1 --save m.json").ok()
    model = json.loads(Path("m.json").read_text("utf-8"))
    close(cli("apply m.json", name).table(), (CODES + 1 - model["center"]) @ np.array(model["weights"]))


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_scale_of_numbers_reverses_the_answers_but_not_weights_or_tests(name):
    data = (CODES + 1).assign(w=[1, 2, 3] * 20)
    kept = data.query("a >= 2")
    expected = np.average(6 - kept[["a", "b", "c"]], axis=0, weights=kept["w"])
    close(means(f"{saved(name, data)} --levels 5,4,3,2,1 --weights w --where 'a>=2'"), expected)


def test_a_scale_of_numbers_that_cannot_be_applied_everywhere_is_refused():
    cli("pca --levels 5,4,3,2,1", IRIS).fails(1, "No column")
    with_a_code = written("c.csv", (CODES + 1).assign(b=lambda data: data["b"].mask(data.index == 7, 9)))
    cli("pca --levels 5,4,3,2,1", with_a_code).fails(1, "line 9", "'b'", "--na '9'")
    close(means("c.csv --levels 5,4,3,2,1 --na 9")[1], 5 - CODES["b"].drop(7).mean())
    cli(f"pca {written('a.csv', WORDED)} {written('b.csv', CODES * 3)} {COUNTS}").fails(1, "b.csv", "'a'")


def test_a_models_coding_holds_however_the_new_numbers_are_written():
    cli(f"pca {written('a.csv', WORDED)} {COUNTS} --k 1 --save m.json").ok()
    with_decimals = written("c.csv", CODES.astype(float).to_csv(index=False, float_format="%.3f"))
    close(cli("apply m.json", with_decimals).table(), cli("apply m.json", written("b.csv", CODES)).table())
    cli("apply m.json", written("d.csv", CODES.assign(b=6))).fails(1, "'b'", "not on the column's scale")

    cli("pca b.csv --k 1 --save plain.json").ok()
    cli(f"apply plain.json a.csv {COUNTS}").fails(1, "'4 or more'")
    assert count(f"a.csv {COUNTS} --where 'a>=2'") == (CODES["a"] >= 2).sum()


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_column_that_begins_empty_is_not_left_on_another_scale(name):
    data = pd.concat([CODES + 1] * 8, ignore_index=True).assign(c=lambda data: data["c"].mask(data.index < 400))
    cli("pca --levels 5,4,3,2,1", saved(name, data)).fails(1, "'c'", "begins empty")


def test_summaries_on_different_scales_do_not_merge_and_a_models_scale_wins():
    five = written("a.csv", CODES.replace({0: "Never", 1: "Rarely", 2: "Sometimes", 3: "Often"}))
    three = written("b.csv", CODES.replace({0: "Never", 1: "Never", 2: "Sometimes", 3: "Often"}))
    for name in (five, three):
        cli(f"summarize {name} {TWO_SCALES} --save {name}.dimred").ok()
    cli("pca a.csv.dimred b.csv.dimred").fails(1, "'a'", "different scales")

    cli(f"pca a.csv {TWO_SCALES} --k 1 --save m.json").ok()
    as_numbers = written("c.csv", CODES.replace(1, 0) + 1)
    close(cli(f"apply m.json b.csv {TWO_SCALES}").table(), cli("apply m.json", as_numbers).table())


def test_numbered_answers_are_split_at_commas_and_keep_their_order():
    data = written("a.csv", (2 - CODES % 3).replace({0: "1. no", 1: "2. perhaps", 2: "3. yes"}))
    for path in (data, written("titled.csv", f"Our survey\n{Path(data).read_text('utf-8')}")):
        cli("pca", path).fails(1, "'1. no', '2. perhaps' and '3. yes'")
    cli("pca --levels '2. perhaps,3. yes,1. no'", data).fails(2, "'1. no,2. perhaps,3. yes'")
    close(means(f"{data} --levels '1. no,2. perhaps,3. yes'"), (3 - CODES % 3).mean())


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
@pytest.mark.parametrize("test", ["flag!=TRUE", "flag=false", "flag=1", "day=2024-03-01", "'day<=2024-03-01 00:00'"])
def test_where_finds_booleans_and_days_in_every_format(name, test):
    days = pd.to_datetime(["2024-03-01 00:00", "2024-03-02 09:30"] * 30)
    data = saved(name, CODES.assign(flag=[True, False] * 30, day=days))
    assert count(f"{data} --where {test} --strict") == 30


def test_a_listed_value_that_matches_no_row_is_told():
    cli("pca --where species!=Setosa --save m.json", IRIS).warns("unmatched-value", "'Setosa' in 'species'")
    cli("apply m.json --where species=setosa,virginca", IRIS).warns("unmatched-value", "'virginca'")
    with small_chunks(500):
        cli("pca --where species=setosa,virginica --where sepal_width=3 --strict --k 1", IRIS).ok()


def test_a_file_counts_once():
    os.mkdir("parts")
    saved("parts/a.parquet", CODES)
    cli("pca", IRIS, IRIS).fails(1, "twice")
    cli("pca parts ./parts/a.parquet").fails(1, "one file", "twice")


def test_apply_keeps_a_row_that_only_shares_a_name_with_the_skipped_one():
    def run(name, seed):
        names = [f"S{row}" for row in range(5)]
        return written(name, pd.concat([pd.Series(names, name="sample"), noise(5, 3, seed)], axis=1))

    cli("pca --skip-after-header 1 --k 1 --save m.json", run("a.csv", 0)).ok()
    assert len(cli("apply m.json a.csv").table()) == 4
    assert len(cli("apply m.json", run("b.csv", 1)).table()) == 5


def test_nothing_saved_holds_a_skipped_row():
    data = CODES.assign(**{name: [f"private {name} of row {row}" for row in range(60)] for name in "wxyz"})
    cli("pca --skip-after-header 1 --k 1 --save m.json", written("a.csv", data)).ok()
    cli("summarize a.csv --skip-after-header 1 --save s.dimred").ok()
    assert "private" not in Path("m.json").read_text("utf-8") + Path("s.dimred").read_text("utf-8")


def test_a_skipped_row_in_an_old_file_is_known_but_not_written_again():
    data = written("a.csv", "sample,a,b,remark\nS1,1.5,2,private\nS2,3,1,\nS3,4,6,\n")
    old = ROOT / "tests/model"
    assert "private" in (old / "pca-skipping-2.json").read_text("utf-8")
    dimred.load(old / "pca-skipping-2.json").save("m.json")
    cli("summarize --save s.dimred", old / "summary-skipping-1.dimred").ok()
    assert "private" not in Path("m.json").read_text("utf-8") + Path("s.dimred").read_text("utf-8")
    assert list(cli("apply m.json", data).table()["sample"]) == ["S2", "S3"]


def test_sparks_last_day_stays_in_the_future():
    ends = [datetime.datetime(9999, 12, 31), datetime.datetime(2020, 1, 1), datetime.datetime(2027, 1, 1)] * 20
    table = pa.table(CODES).append_column("end", pa.array(ends, pa.timestamp("us")))
    pq.write_table(table, "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert count("a.parquet --where 'end>2026-06-01'") == 40


def test_a_page_that_fails_its_checksum_is_refused():
    data = noise(50, 2)
    pq.write_table(pa.table(data), "a.parquet", compression="none", use_dictionary=False, write_page_checksum=True)
    content = Path("a.parquet").read_bytes().replace(data["x1"][20].tobytes(), np.float64(7).tobytes())
    cli("pca", written("a.parquet", content)).fails(1, "checksum")


def test_columns_without_names_read_alike_from_parquet_and_feather():
    table = pa.table(noise(30, 4)).rename_columns(["a", "", "b", ""])
    pq.write_table(table, "a.parquet")
    feather.write_feather(table, "a.feather")
    close(means("a.parquet"), noise(30, 4).mean())
    assert cli("pca --k 2 --loadings - a.parquet").ok().out == cli("pca --k 2 --loadings - a.feather").ok().out


def test_only_committed_files_of_a_folder_count():
    os.mkdir("table")
    names = {number: f"part-0-tid-{number}-c000.parquet" for number in (1, 2, 3)}
    for number, name in names.items():
        saved(f"table/{name}", CODES[: 10 * number])
        written(f"table/_started_{number}", "")
    written("table/_committed_1", json.dumps({"added": [names[1]], "removed": []}))
    assert count("table") == 10
    written("table/_committed_3", json.dumps({"added": [names[3]], "removed": [names[1]]}))
    assert count("table") == 30
    os.mkdir("table/_spark_metadata")
    cli("pca table").fails(1, "Spark", "Export")


def test_a_long_time_and_an_impossible_date_in_spss_and_stata():
    data = noise(3, 2).assign(taken=[90_000.0, 60, 0], born=[1e15, 0, 86_400])
    pyreadstat.write_sav(data, "a.sav", variable_format={"taken": "TIME8", "born": "DATE11"})
    scores = cli("pca a.sav --k 1 --scores -").table()
    assert list(scores["taken"]) == ["25:00:00", "00:01:00", "00:00:00"] and scores["born"][2] == "1582-10-15"

    pyreadstat.write_dta(noise(3, 2).assign(born=[9e8, 0, 1]), "a.dta", variable_format={"born": "%td"})
    assert cli("pca a.dta --k 1 --scores -").table()["born"][1] == "1960-01-01"
    for name, encoding in [("a.sav", "latin-1"), ("a.dta", "euc_kr")]:
        assert count(f"{name} --encoding {encoding}") == 3


def test_a_carriage_return_in_a_cell_does_not_split_its_row():
    book = openpyxl.Workbook()
    for row in [["note", "a", "b"], ["x_x000D_y", 1, 2], ["z", 3, 1], ["w", 4, 7]]:
        book.active.append(row)
    book.save("a.xlsx")
    assert list(dimred.pca("a.xlsx", k=1).tables["scores"]["note"]) == ["x\ry", "z", "w"]


@pytest.mark.parametrize(
    ("text", "shown"),
    [("4,6.2\x1a", r"\x1a"), ("4,6.2\n\x1a", r"\x1a"), ("4,6\x002\n", r"\x00"), ("4,\x076.2\n", r"\x07")],
)
def test_a_control_character_is_shown(text, shown):
    outcome = cli("pca", written("a.csv", f"a,b\n1,2\n3,5\n2,2\n{text}")).fails(1, "control character", shown)
    assert "encoding" not in outcome.err


def test_a_feather_batch_too_large_for_memory_gets_an_estimate_and_a_remedy():
    data = noise(300_000, 20)
    with patch("dimred_cli.runtime.process.usable_memory", return_value=60e6):
        feather.write_feather(data, "a.feather", chunksize=len(data))
        cli("pca a.feather --k 1").fails(1, "72 MB", "chunksize=65536")
        feather.write_feather(data, "a.feather", chunksize=65536)
        assert count("a.feather") == len(data)
