import gzip

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pigou
from pigou import InputError
from pigou.data import read
from tests.building import bound

SAVED = {
    "plain": lambda text: text.encode(),
    "tabs": lambda text: text.replace(",", "\t").encode(),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ",").encode(),
    "bom and crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "spaces": lambda text: text.replace(",", " , ").encode(),
    "title": lambda text: ("Trial export\n\n" + text).encode(),
    "empty rows": lambda text: (text + ",,,,,\n\n").encode(),
}


@pytest.mark.parametrize("style", SAVED)
def test_a_saved_file_gives_the_frames_result(frame, tmp_path, style):
    path = tmp_path / "trial [1].csv"
    path.write_bytes(SAVED[style](frame.write_csv()))
    assert bound(path) == bound(frame)


def test_gzip_and_parquet_give_the_frames_result(frame, tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(frame.write_csv().encode()))
    frame.write_parquet(tmp_path / "a.parquet")
    assert bound(tmp_path / "a.csv.gz") == bound(tmp_path / "a.parquet") == bound(frame)


def test_tables_come_back_in_the_users_library(frame):
    expected = bound(frame)
    for data, kind in [
        (frame.to_pandas().astype({"site": "category"}), pd.DataFrame),
        (frame.to_arrow(), pa.Table),
        (frame.lazy(), pl.DataFrame),
    ]:
        result = bound(data)
        assert result == expected
        assert isinstance(result.tidy(), kind)


def column(tmp_path, cells):
    path = tmp_path / "t.csv"
    path.write_text("k;v\n" + "".join(f"{k};{cell}\n" for k, cell in enumerate(cells)))
    return read(path)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "NA", "N/A", ".", "", "2.5"], [1, None, None, None, None, 2.5]),
        (["1"] * 60_000 + ["1.5"], [1] * 60_000 + [1.5]),
        (["007", "7"], ["007", "7"]),
        (["1,5", "1.234,25"], [1.5, 1234.25]),
        (["1,234.5", "12"], [1234.5, 12]),
        (["TRUE", "false"], [True, False]),
    ],
)
def test_a_column_is_typed_from_all_its_cells(tmp_path, cells, expected):
    assert column(tmp_path, cells).column("v").to_list() == expected


def test_an_ambiguous_comma_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"may mean 1\.234 or 1234"):
        column(tmp_path, ["1,234", "12"]).column("v")


@pytest.mark.parametrize("stray", ["refused", "inf"])
def test_a_stray_word_is_named_with_its_row(tmp_path, stray):
    with pytest.raises(InputError, match=f'row 3 of t.csv has "{stray}" in column "v"'):
        column(tmp_path, ["1", "2", stray]).numbers("v")


def test_other_encodings_need_to_be_named(tmp_path):
    path = tmp_path / "t.csv"
    path.write_bytes("a,b\nZürich,1\n".encode("latin-1"))
    with pytest.raises(InputError, match="--encoding"):
        read(path)
    assert read(path, "latin-1").column("a").to_list() == ["Zürich"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a;v\n" + "1,5;2,25\n" * 50, [2.25] * 50),
        ("a,v\n1,'t Hof\n2,x'\n", ["'t Hof", "x'"]),
        ("a,v\n" + "1,p\n" * 30_000 + '2,"x, y"\n', ["p"] * 30_000 + ["x, y"]),
        ("Report,,\n,,\na,b,v\r\n1,2,3\n  \n4,5,6\r\n", [3, 6]),
        ("a,v\n1,Zu\u0308rich\n", ["Z\u00fcrich"]),
    ],
    ids=["decimal commas", "apostrophes", "a late quote", "a padded title", "accents"],
)
def test_text_that_misleads_a_sniffer_is_read_rightly(tmp_path, text, expected):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert read(tmp_path / "t.csv").column("v").to_list() == expected


def test_a_row_with_too_many_cells_is_named(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n3,4\n5,6,7\n8,9\n")
    with pytest.raises(InputError, match=r"row 3 of t\.csv has more cells"):
        read(tmp_path / "t.csv")


def test_columns_of_unusual_types_are_read_or_left_alone(frame):
    import duckdb
    import pandas as pd

    def estimate(data, **roles):
        return pigou.estimate(pigou.Experiment(data, outcome="y", treatment="arm", **roles)).effects

    table = frame.with_row_index("k").to_arrow()
    relation = duckdb.from_arrow(table).select(
        "*, to_days(age::INT) AS wait, (1e18::DECIMAL(38, 0) + k // 200)::DECIMAL(38, 0) AS long"
    )
    expected = estimate(frame.with_columns(k=pl.int_range(pl.len()) // 200), strata="k")
    assert estimate(relation, strata="long") == expected
    cut = frame.to_pandas().assign(k=pd.qcut(range(len(frame)), 6), huge=2**70)
    assert estimate(cut, strata="k") == expected


@pytest.mark.parametrize("name", ["out.xlsx", "out.dta"])
def test_long_ids_keep_their_digits_in_formats_that_round(tmp_path, name):
    ids = pl.DataFrame({"id": [2**60 + 1, 2**60 + 2]})
    pigou.apply(pigou.Policy('"a"', ("a", "b"), {}, {}), ids, out=tmp_path / name)
    assert read(tmp_path / name).frame["id"].cast(int).to_list() == ids["id"].to_list()


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize(("last", "rows"), [(60.5, 3), (12.0, 4)])
def test_a_total_is_no_unit_but_a_firm_called_total_is(tmp_path, suffix, last, rows):
    firms = pl.DataFrame({"firm": ["a", "b", "c", "Total"], "staff": [10.0, 20.0, 30.5, last]})
    path = tmp_path / f"firms{suffix}"
    (firms.write_csv if suffix == ".csv" else firms.write_excel)(path)
    assert read(path).column("firm").to_list() == firms["firm"].to_list()[:rows]
