"""Numbers, dates and labels in their many spellings."""

import numpy as np
import pandas as pd
import pytest

from biasvar import BiasvarError

nan = np.nan


@pytest.mark.parametrize(
    ("cells", "sep", "expected"),
    [
        (["1,234.5", "12", "1,000,000"], ",", [1234.5, 12, 1e6]),
        (["1,234", "12", "45,000"], ",", [1234, 12, 45000]),
        (["$1,234", "$45,000"], ",", [1234, 45000]),
        (["1.234,5", "1.234", "7"], ";", [1234.5, 1234, 7]),
        (["1.234.567", "1.234"], ";", [1234567, 1234]),
        (["1\xa0234,5", "2\u202f000", "3 000"], ";", [1234.5, 2000, 3000]),
        (["1'234.5", "2\u2019000"], ";", [1234.5, 2000]),
        (["12,34,567", "1,000"], ",", [1234567, 1000]),
        (["0,125", "1,234"], ";", [0.125, 1.234]),
        (["0.125", "1.234"], ";", [0.125, 1.234]),
        (["1.234", "5.678"], ",", [1.234, 5.678]),
        (["1.234", "5678"], ",", [1.234, 5678]),
        (["$1.50", "-$2", "$-3", "($4.25)", "5"], ",", [1.5, -2, -3, -4.25, 5]),
        (["1,50 €", "2 €"], ";", [1.5, 2]),
        (["USD 12", "USD 3.5"], ",", [12, 3.5]),
        (["7.1%", "50 %", "0", "-2%"], ",", [0.071, 0.5, 0, -0.02]),
        (["−1.5", "2.5-", "(3)", "+4", "\uff15"], ",", [-1.5, -2.5, -3, 4, 5]),
        (["1,5E-3", "2e2"], ";", [0.0015, 200]),
        (["1.0D+02", "2.5D-01"], ",", [100, 0.25]),
        (["12 kg", "3.5kg"], ",", [12, 3.5]),
        (["12 m²", "3.5 m²"], ",", [12, 3.5]),
        (["'12", "'3.5"], ",", [12, 3.5]),
        (["1", "?", "NA", "#DIV/0!", "n/a", "-", "NULL", "None", " "], ",", [1, *[nan] * 8]),
        (["10:30", "9:15:00 PM", "12:00 am"], ",", [10.5, 21.25, 0]),
    ],
)
def test_numbers(column, cells, sep, expected):
    np.testing.assert_array_equal(column(cells, sep), expected)


@pytest.mark.parametrize(
    ("cells", "sep", "message"),
    [
        (["950", "1.234", "12.500"], ";", r"'v' has '1\.234' in line 3.*--decimal"),
        (["950", "1.234", "12.500"], ",", r"'v' has '1\.234' in line 3.*--decimal"),
        (["1.234", "5.678"], ";", r"'1\.234' in line 2.*thousands"),
        (["1,234", "5,678"], "\t", "'1,234' in line 2.*thousands"),
        (["2,5", "1.234", "3,75"], ";", r"'1\.234' in line 3.*thousands"),
        (["2,5", "1.5", "3,75"], ";", r"'1\.5' in line 3.*one way"),
        (["12 kg", "300 g", "4 kg"], ",", "'300 g' in line 3"),
        (["12", "3 kg", "4"], ",", "'3 kg' in line 3"),
        (["$1", "€2", "$3"], ",", "'€2' in line 3"),
        (["5%", "0.5", "7%"], ",", r"'0\.5' in line 3"),
        (["0.7", "<0.5", "1.2"], ",", r"'<0\.5' in line 3"),
        ([*map(str, range(30)), *["unknown"] * 60], ",", "'unknown' in line 32"),
        (["01/02/2024", "03/04/2024"], ",", "'01/02/2024' in line 2.*--dates dmy"),
        (["Thu 01/02/2024", "Wed 03/04/2024"], ",", "line 2.*--dates dmy"),
        (["24-01-15", "24-02-20"], ",", "--dates ymd"),
        (["13/02/2024", "14/02/2024", "02/15/2024"], ",", "'02/15/2024' in line 4.*one order"),
        (["2024-01-15", "2024-02-30", "2024-03-01"], ",", "'2024-02-30' in line 3.*dates"),
        (["2024-01-15", "2024-13-01", "2024-03-01"], ",", "'2024-13-01' in line 3.*dates"),
        (["2024-01-15", "today", "2024-03-01"], ",", "'today' in line 3"),
        (["2024-01-15", "2024", "2024-03-01"], ",", "'2024' in line 3"),
        (["15. März 2024", "3. Okt. 2024"], ",", "line 2.*can't read"),
    ],
)
def test_doubt_names_the_line_and_value(column, cells, sep, message):
    with pytest.raises(BiasvarError, match=message):
        column(cells, sep)


def test_options_settle_doubt(column):
    assert column(["950", "1.234"], ";", decimal=",").tolist() == [950, 1234]
    assert column(["950", "1.234"], ";", decimal=".").tolist() == [950, 1.234]
    assert column(["01/02/2024"], dates="dmy")[0] == pd.Timestamp("2024-02-01")
    assert column(["01/02/2024"], dates="mdy")[0] == pd.Timestamp("2024-01-02")
    assert column(["24-01-15"], dates="ymd")[0] == pd.Timestamp("2024-01-15")
    assert column(["007", "7", "NA", "a", "A"], text=["V"]).tolist() == ["007", "7", "NA", "a", "A"]
    missing = ["ask", "-999", "inf"]
    np.testing.assert_array_equal(
        column(["1", "ask", "-999.0", "inf"], missing=missing), [1, nan, nan, nan]
    )


def test_an_order_that_a_date_denies_is_refused(column):
    with pytest.raises(BiasvarError, match="'25/02/2024' in line 3"):
        column(["01/02/2024", "25/02/2024", "03/02/2024"], dates="mdy")


def test_one_column_settles_another(read):
    frame = read("a;b;c;d\n1,234;0,5;01/02/2024;25/02/2024\n5,678;1;03/04/2024;26/02/2024").frame
    assert frame["a"].tolist() == [1.234, 5.678]
    assert frame["c"][0] == pd.Timestamp("2024-02-01")


def test_points_beside_decimal_commas_are_not_guessed(read):
    with pytest.raises(BiasvarError, match=r"'a' has '1\.234' in line 2"):
        read("a;b\n1.234;0,5\n950;1,25")


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y"),
        *("%m/%d/%y", "%d.%m.%y", "%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%d%b%Y", "%a, %d %b %Y"),
        *("%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M"),
        *("%m/%d/%Y %I:%M:%S %p", "%Y-%m-%d %H:%M:%S UTC", "%b %d, %Y, %I:%M %p"),
    ],
)
def test_dates(column, form):
    dates = pd.to_datetime(["2024-05-02 15:30", "1999-12-31 00:05", "2024-03-04 09:00"])
    read = column([*dates.strftime(form), "n/a"])
    assert read[:3].tolist() == list(dates if "%M" in form else dates.normalize())
    assert read[3] is pd.NaT


def test_day_counts_are_dates_only_under_a_dates_name(read):
    frame = read("OrderDate,update,pay\n45306,45306,45306\n45307.5,45307,45307\n").frame
    assert frame["OrderDate"].astype(str).tolist() == ["2024-01-15 00:00:00", "2024-01-16 12:00:00"]
    assert read("date,y\n20240115,1\n,2\n").frame["date"][0] == pd.Timestamp("2024-01-15")
    assert frame["update"].tolist() == frame["pay"].tolist() == [45306, 45307]


def test_offsets_become_one_clock(column):
    read = column(["2024-03-31T01:30:00+01:00", "2024-03-31T03:00:00+02:00"])
    assert read.tolist() == list(pd.to_datetime(["2024-03-31 00:30", "2024-03-31 01:00"]))


@pytest.mark.parametrize(
    "cells", [["2024-02", "2024-11"], ["Feb 2024", "Nov 2024"], ["02/2024", "11/2024"]]
)
def test_months(column, cells):
    assert column(cells).tolist() == list(pd.to_datetime(["2024-02-01", "2024-11-01"]))


@pytest.mark.parametrize(
    "cells",
    [
        ["NA", "EU", "APAC"],
        ["None", "Mild", "Severe"],
        ["Na", "K", "Nan"],
        ["1st", "2nd", "3rd"],
        ["0", "1", "2", "3+"] * 3,
        ["18-24", "25-34", "65+"],
        ["1.2.10", "1.3.0", "2.0.1"],
        ["2010-11", "2011-12", "2012-13", "2013-14"],
        ["May", "June", "July"],
        ["A1", "B2", "7"],
        ["1A", "2B", "3C", "4D"],
        ["1234", "5678", "91", "92", "93", "PC 17", "A/5 21", "W.E.P. 5", "SC 4"],
        ["+", "-", "+"],
        ["123456789012345678901", "123456789012345678902"],
    ],
)
def test_labels_stay_labels(column, cells):
    assert column(cells).tolist() == cells


@pytest.mark.parametrize("token", ["NA", "?", "#N/A", "NULL", ""])
def test_missing_labels(column, token):
    assert column(["M", token, "F"]).isna().tolist() == [False, True, False]


def test_spellings_of_one_label_are_merged_and_told(read):
    table = read("y,x\nYes,1\nyes. ,2\n Yes,3\nNO,4\nNo,5\nNo,7\n")
    assert table.frame["y"].tolist() == ["Yes"] * 3 + ["No"] * 3
    assert "letter case" in table.notes[0]


def test_truth_values(column):
    assert column(["TRUE", "false", "True"]).dtype == bool
    assert column(["TRUE", "false", ""]).tolist()[:2] == [True, False]
