from datetime import date

import numpy as np
import openpyxl
import polars as pl
import pyreadstat
import pytest

import pigou
from pigou.data import read
from tests.building import bound

ROW = pl.int_range(pl.len())


def workbook(path, frame, title=(), sheets=()):
    book = openpyxl.Workbook()
    for row in (*title, frame.columns, *frame.iter_rows()):
        book.active.append(row)
    for name, rows in sheets:
        sheet = book.create_sheet(name, 0)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_sheet_with_a_title_and_notes_gives_the_frames_result(frame, tmp_path):
    extras = {"title": [[], ["Trial export"], []], "sheets": [("Notes", [["Read me"], ["first"]])]}
    assert bound(workbook(tmp_path / "t.xlsx", frame, **extras)) == bound(frame)


def test_two_sheets_of_data_need_a_choice(frame, tmp_path):
    half = frame.head(600)
    path = workbook(
        tmp_path / "t.xlsx", frame, sheets=[("Pilot", [half.columns, *half.iter_rows()])]
    )
    with pytest.raises(pigou.InputError, match="--sheet"):
        bound(path)
    assert bound(path, sheet="Pilot") == bound(half)


@pytest.mark.parametrize("suffix", [".dta", ".sav"])
def test_value_labels_name_arms_and_strata_and_missing_codes_are_missing(frame, tmp_path, suffix):
    coded = frame.with_columns(arm=pl.col("arm") + 1, zone=ROW % 2).to_pandas()
    labels = {"arm": {1: "Control", 2: "Course"}, "zone": {0: "North", 1: "South"}}
    path, holes = tmp_path / f"t{suffix}", np.arange(1_200) % 50 == 0
    if suffix == ".dta":
        coded["income"] = coded["income"].astype(object).mask(holes, "a")
        options = {"missing_user_values": {"income": ["a"]}}
    else:
        coded["income"], options = (
            coded["income"].mask(holes, -99),
            {"missing_ranges": {"income": [-99]}},
        )
    write = pyreadstat.write_dta if suffix == ".dta" else pyreadstat.write_sav
    write(coded, str(path), variable_value_labels=labels, **options)

    clean = bound(frame.with_columns(income=pl.when(ROW % 50 > 0).then("income")))
    assert bound(path).lower_bound == bound(path, control=1).lower_bound == clean.lower_bound
    assert (
        pigou.estimate(pigou.Experiment(path, outcome="y", treatment="arm")).effects[0].arm
        == "Course"
    )
    with pytest.raises(pigou.InputError, match='zone="North" lacks the arm "Course"'):
        bound(path, strata="zone", where="zone == 1 or arm == 1")
    pigou.design(path, column="wave2", out=tmp_path / f"out{suffix}")
    assert read(tmp_path / f"out{suffix}").labels == read(path).labels


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".dta", ".sav", ".parquet"])
def test_columns_that_pass_through_come_back_as_they_came(tmp_path, suffix):
    data = pl.DataFrame(
        {
            "id": ["007", "008", "010", "011"],
            "note": ["=SUM(A1)", '<script>"x"', "https://example.org", "{=A1}"],
            "day": [date(2024, 1, d) for d in (1, 2, 3, 4)],
            "pay": [1.25, None, 3.0, 1e-7],
        }
    )
    plan = pigou.design(data, id="id", out=tmp_path / f"out{suffix}")
    back = read(tmp_path / f"out{suffix}")
    assert pl.DataFrame([back.column(name) for name in data.columns]).equals(data)
    assert back.column("arm").to_list() == plan.arms.tolist()
    if suffix == ".xlsx":
        assert {
            cell.data_type for cell in openpyxl.load_workbook(tmp_path / "out.xlsx").active["B"]
        } == {"s"}


@pytest.mark.parametrize("suffix", [".xlsx", ".dta", ".sav", ".parquet", ".csv.gz"])
def test_a_file_that_is_not_what_it_says_is_refused(tmp_path, suffix):
    (tmp_path / f"t{suffix}").write_text("a,b\n1,2\n")
    with pytest.raises(pigou.InputError, match="cannot read"):
        read(tmp_path / f"t{suffix}")
