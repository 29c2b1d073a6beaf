"""Workbooks, Parquet, names, limits, and a second table read like the first."""

import datetime
import decimal
import gzip
import sys
import tracemalloc

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from biasvar import BiasvarError
from biasvar.data import limits
from biasvar.data.tables import read_table

TEXT = (
    "day,kind,x,n,ok\n2024-01-02,a,1.234,3,True\n2024-03-04,b,,4,False\n2024-05-06,a,0.5,9,True\n"
)
ROWS = [
    ["day", "kind", "x", "n", "ok"],
    [datetime.date(2024, 1, 2), "a", 1.234, 3, True],
    [datetime.datetime(2024, 3, 4), "b ", "#DIV/0!", "4", False],
    ["2024-05-06", "a", 0.5, 9, True],
]


def workbook(path, merge=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if merge:
        sheet.merge_cells(merge)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "sheets",
    [
        {"data": ROWS},
        {"blank": [], "notes": [["About", "flats"], ["By", "Ann"]], "data": ROWS},
        {
            "data": [
                [],
                [None, "Flats"],
                [],
                *([None, *row] for row in ROWS),
                [],
                [None, "Source: x"],
            ]
        },
        {"data": [*ROWS, [""] * 5]},
        {"data": [*ROWS[:2], [], ROWS[0], *ROWS[2:]]},
    ],
)
def test_a_workbook_is_the_same_as_the_clean_file(tmp_path, read, sheets):
    assert_frame_equal(read_table(workbook(tmp_path / "t.xlsx", **sheets)).frame, read(TEXT).frame)


def test_sheets_are_named_and_chosen(tmp_path):
    path = workbook(tmp_path / "t.xlsx", Small=ROWS[:3], Large=ROWS)
    assert "'Large'" in read_table(path).notes[0]
    assert len(read_table(path, sheet="small").frame) == 2
    with pytest.raises(BiasvarError, match=r"no sheet 'Smal'. Did you mean 'Small'"):
        read_table(path, sheet="Smal")


def test_a_merged_cell_fills_its_rows(tmp_path):
    path = workbook(
        tmp_path / "t.xlsx", merge="A2:A3", data=[["g", "x"], ["a", 1], [None, 2], ["b", 4]]
    )
    assert read_table(path).frame["g"].tolist() == ["a", "a", "b"]


def test_a_message_names_the_sheets_row(tmp_path):
    path = workbook(tmp_path / "t.xlsx", data=[[], ["Title"], ["a", "b"], [1, 2], [3, "x"], [5, 7]])
    with pytest.raises(BiasvarError, match="'b' has 'x' in row 5"):
        read_table(path)


def test_numbers_typed_as_text_are_in_doubt_in_a_workbook_too(tmp_path):
    path = workbook(tmp_path / "t.xlsx", data=[["a", "b"], [0.5, "950"], [1.5, "1.234"]])
    with pytest.raises(BiasvarError, match=r"'b' has '1\.234' in row 3.*--decimal"):
        read_table(path)


def test_a_stray_far_cell_is_refused_before_it_fills_memory(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "a", 1
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(BiasvarError, match=r"XFD1048576.*stray cells"):
        read_table(tmp_path / "t.xlsx")


def test_the_content_decides_the_format(read):
    assert_frame_equal(read(TEXT, "export.xls").frame, read(TEXT).frame)


@pytest.mark.parametrize(
    ("content", "name"),
    [(b"PK\x03\x04 cut", "t.xlsx"), (b"\xd0\xcf\x11\xe0 cut", "t.xls"), (b"\x1f\x8b cut", "t.gz")],
)
def test_damaged_files(read, content, name):
    with pytest.raises(BiasvarError, match=f"Can't .*{name}"):
        read(content, name)


def test_paths_that_are_no_file(tmp_path):
    with pytest.raises(BiasvarError, match="no file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(BiasvarError, match=r"Give the table's file|Can't read"):
        read_table(tmp_path)


def test_parquet(tmp_path, read):
    pytest.importorskip("pyarrow")
    clean = read(TEXT).frame
    saved = clean.set_axis([7, 3, 5]).assign(
        day=clean["day"].dt.date.to_numpy(),
        n=[decimal.Decimal(n) for n in (3, 4, 9)],
        v=[[1], [2], []],
    )
    saved.to_parquet(tmp_path / "t.parquet")
    assert_frame_equal(read_table(tmp_path / "t.parquet", drop=["v"]).frame, clean)
    with pytest.raises(BiasvarError, match=r"holds lists.*--drop 'v'"):
        read_table(tmp_path / "t.parquet")


def test_parquet_names_its_extra(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(BiasvarError, match=r"biasvar\[parquet\]"):
        read(b"PAR1\x15\x04", "t.parquet")


def test_columns_are_found_as_people_type_them(read):
    table = read("Sale  Price ,x,X,notes,id\n1,2,3,,a\n4,5,7,,1\n3,1,1,,2\n", drop=["ID"])
    assert table.column("sale price") == "Sale Price"
    assert table.column("X") == "X"
    for name, message in [
        ("sale prize", "Did you mean 'Sale Price'"),
        ("price", "Did you mean 'Sale Price'"),
        ("qqq", "It has 'Sale Price', 'x'"),
        ("notes", "is empty"),
        ("id", "is dropped"),
    ]:
        with pytest.raises(BiasvarError, match=message):
            table.column(name)


@pytest.mark.parametrize(
    ("limit", "most", "content", "name", "message"),
    [
        ("MOST_ROWS", 1_000, (b"1,2\n", 20_000_000), "t.csv", "1,000 rows"),
        ("MOST_ROWS", 2, (b"a,b\n1,2\n3,4\n5,7\n", 1), "t.csv", "2 rows"),
        ("MOST_COLUMNS", 1_000, (b"1,", 40_000_000), "t.csv", "1,000 columns"),
        ("MOST_FILE_BYTES", 1_000, (b"1,2\n", 1_000), "t.csv", "1,000 bytes"),
        ("MOST_FILE_BYTES", 10**6, (gzip.compress(b"1,2\n" * 10**6), 20), "t.csv.gz", "000 bytes"),
    ],
    ids=["rows", "a few rows", "columns", "bytes", "unpacked bytes"],
)
def test_limits_refuse_in_little_memory(tmp_path, monkeypatch, limit, most, content, name, message):
    monkeypatch.setattr(limits, limit, most)
    (tmp_path / name).write_bytes(content[0] * content[1])
    tracemalloc.start()
    try:
        with pytest.raises(BiasvarError, match=f"more than .*{message}"):
            read_table(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 35e6
    finally:
        tracemalloc.stop()


def test_a_second_table_takes_the_columns_and_types_of_the_first(read):
    first = read(
        "code,day,x,kind,gap\n007,25/01/2024,1.5,Cat,1\nA1,26/01/2024,2,Dog,2\nB2,27/01/2024,3,Cat,4\n"
    )
    second = read(
        "extra,KIND,x,day,code,gap\nq,cat,1,01/02/2024,007,\nr,Eel,2,03/02/2024,12,\n", like=first
    )
    assert second.frame.drop(columns="gap").to_dict("list") == {
        "code": ["007", "12"],
        "day": [pd.Timestamp("2024-02-01"), pd.Timestamp("2024-02-03")],
        "x": [1.0, 2.0],
        "kind": ["Cat", "Eel"],
    }
    assert second.frame.dtypes[:4].equals(first.frame.dtypes[:4])
    assert np.isnan(second.frame["gap"]).all()


def test_a_second_table_that_differs_is_refused(read):
    first = read("x,y\n1,2\n3,5\n")
    with pytest.raises(BiasvarError, match=r"test.csv has no column 'y'"):
        read("x,z\n1,2\n3,5\n", "test.csv", like=first)
    with pytest.raises(BiasvarError, match=r"'y' has 'a' in line 2 of test.csv.*numbers in t.csv"):
        read("x,y\n1,a\n3,b\n", "test.csv", like=first)
