"""However a text table is saved, it gives the clean frame or a message with the line."""

import bz2
import csv
import gzip
import lzma

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from biasvar import BiasvarError

CLEAN = pd.DataFrame(
    {
        "city": ["Zürich", "Köln", "Besançon", "Köln", "Málaga", "Zürich", "Köln", "Málaga"],
        "area": [41.5, 0.25, -17.125, 1234.5, 8.0, 63.75, 12.5, 99.5],
        "rooms": [3, 1, 2, 12, 1, 4, 2, 5],
        "price": [310, 120, 205, 990, 85, 470, 150, 620],
    }
)
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = TEXT.splitlines()


def lines(*parts):
    return "\n".join(parts) + "\n"


SAME = {
    "clean": TEXT,
    "semicolons": TEXT.replace(",", ";"),
    "decimal commas": TEXT.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "tabs": TEXT.replace(",", "\t"),
    "tabs and decimal commas": TEXT.replace(",", "\t").replace(".", ","),
    "spaces and decimal commas": TEXT.replace(",", " ").replace(".", ","),
    "bars": TEXT.replace(",", "|"),
    "runs of spaces": CLEAN.to_string(index=False),
    "printed frame": CLEAN.to_string(),
    "spaces and one tab": lines(
        *("\t".join(r.replace(",", "  ", 2).split(",")) for r in [HEADER, *ROWS])
    ),
    "space after comma": TEXT.replace(",", ", "),
    "space around comma": TEXT.replace(",", " , "),
    "all quoted": CLEAN.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "bom": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "cp1252": TEXT.encode("cp1252"),
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "cr cr lf": TEXT.replace("\n", "\r\r\n"),
    "ctrl-z": TEXT + "\x1a",
    "decomposed accents": TEXT.replace("ö", "o\u0308", 1),
    "sep line": "sep=;\n" + TEXT.replace(",", ";"),
    "title": lines("Flats for sale", "", HEADER, *ROWS),
    "title with commas": lines("Flats, houses, and plots", HEADER, *ROWS),
    "padded title": lines("Flats,,,", ",,,", HEADER, *ROWS),
    "details": lines("Exported,2024-01-15,,", "Rows,8,,", HEADER, *ROWS),
    "details as wide as the table": lines("By,Ann,On,2024-01-15", "", HEADER, *ROWS),
    "groups above": lines(",Size,,Money", HEADER, *ROWS),
    "units below": lines(HEADER, ",m²,count,k€", *ROWS),
    "one unit below": lines(HEADER, ",-,-,$", *ROWS),
    "comments": lines("# flats, all, of, them", HEADER, *ROWS[:3], "# second, half", *ROWS[3:]),
    "many comments": lines(*["# a remark"] * 500, HEADER, *ROWS),
    "comment with a quote": lines('# the 5" screens', HEADER, *ROWS),
    "numpy header": "# " + TEXT.replace(",", " "),
    "numpy csv header": "# " + TEXT,
    "footer": lines(HEADER, *ROWS, "", "Source: the city, 2024", "All rights reserved"),
    "padded footer": lines(HEADER, *ROWS, "Source: the city,,,"),
    "row count": lines(HEADER, *ROWS, "(8 rows)"),
    "repeated header": lines(HEADER, *ROWS[:4], HEADER, *ROWS[4:]),
    "files laid end to end": lines(HEADER, *ROWS[:4], "", "\ufeff" + HEADER, *ROWS[4:]),
    "empty rows": lines("", HEADER, "", *ROWS[:4], "", ",,,", "   ", *ROWS[4:], ",,,", ""),
    "empty columns": lines(*(f",{row.replace(',', ',,', 1)},," for row in [HEADER, *ROWS])),
    "named empty column": lines(HEADER + ",notes", *(row + "," for row in ROWS)),
    "rows end with a comma": lines(HEADER, *(row + "," for row in ROWS)),
    "header ends with a comma": lines(HEADER + ",", *ROWS),
    "one row ends with a comma": lines(HEADER, ROWS[0] + ",", *ROWS[1:]),
    "pandas index": CLEAN.to_csv(),
    "pandas index twice": CLEAN.reset_index(names="Unnamed: 0").to_csv(),
    "r row names": lines(HEADER, *(f'"r{i}",{row}' for i, row in enumerate(ROWS))),
    "same column twice": CLEAN[[*CLEAN, "rooms"]].to_csv(index=False),
    "spaces in the header": lines(" city ,area\xa0, rooms,price ", *ROWS),
    "markdown": lines(
        "```", *(f"| {r.replace(',', ' | ')} |" for r in [HEADER, "---,---,---,---", *ROWS]), "```"
    ),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_same_as_the_clean_file(read, content):
    assert_frame_equal(read(content).frame, CLEAN)


@pytest.mark.parametrize("module", [gzip, bz2, lzma])
def test_compressed_under_any_name(read, module):
    assert_frame_equal(read(module.compress(TEXT.encode()), "download").frame, CLEAN)


def test_long_cells_are_read_and_the_limit_of_csv_is_left_alone(read):
    limit = csv.field_size_limit()
    text = "w" * (limit + 1)
    assert read(lines("a,b", f"{text},1", "x,2", "# end")).frame["a"].tolist() == [text, "x"]
    with pytest.raises(BiasvarError, match="3 cells"):
        read(lines("a,b", "x,2", "y,3", f"{text},1,2"))
    assert csv.field_size_limit() == limit


def test_a_line_break_in_a_name_is_a_space(read):
    assert list(read('"sale\nprice",b\n1,2\n3,5\n').frame) == ["sale price", "b"]


def test_a_first_name_may_open_like_a_comment(read):
    assert list(read("# of rooms,b\n1.5%,$2\n3.5%,$5\n").frame) == ["# of rooms", "b"]


REFUSED = {
    "long row": (lines(HEADER, ROWS[0], "Köln,1,5,2,100", *ROWS), "5 cells in line 3.*quotes"),
    "long first row": (lines(HEADER, "Köln,1,5,2,100", *ROWS), "5 cells in line 2"),
    "short row": (lines(HEADER, *ROWS, "Köln,2,100", *ROWS), "3 cells in line 10"),
    "short first row": (lines(HEADER, "Köln,2,100", *ROWS), "3 cells in line 2"),
    "late short row": (lines(HEADER, *ROWS * 50, "Köln,2,100", *ROWS), "3 cells in line 402"),
    "late long row": (lines(HEADER, *ROWS * 50, "Köln,1,5,2,1", *ROWS), "5 cells in line 402"),
    "cut off": (TEXT + "Köln,1", "2 cells in line 10"),
    "unquoted decimal commas": (TEXT.replace(".", ","), "5 cells in line 2.*decimal comma"),
    "name with a comma": (lines("city,area, m2,rooms,price", *ROWS), "5 names.*4 cells"),
    "open quote": (lines(HEADER, *ROWS, '"' + ROWS[0], *ROWS), "quote opens in line 10"),
    "two open quotes": (lines(HEADER, *ROWS, '"' + ROWS[0], '"' + ROWS[1]), "opens in line 10"),
    "word": (TEXT.replace("205", "ask"), "'price' has 'ask' in line 4.*--missing 'ask'"),
    "word in the first row": (TEXT.replace("310", "ask"), "'price' has 'ask' in line 2"),
    "word after a long cell": (TEXT.replace("Zürich", '"a\nb"').replace("205", "ask"), "line 5"),
    "totals": (TEXT + "Total,1422.875,30,2950", "'city' has 'Total' in line 10.*totals"),
    "totals above a footer": (TEXT + "TOTAL:,,,2950\nSource: x", "line 10.*totals"),
    "totals without a label": (TEXT + ",1422.9,30,2950", "line 10.*totals"),
    "averages": (TEXT + "Average,177.86,3.75,368.75", "'Average' in line 10"),
    "subtotals": (lines(HEADER, *ROWS[:2], "A Total,41.75,4,430", *ROWS[2:]), "line 4.*totals"),
    "totals first": (lines(HEADER, "Total,1422.875,30,2950", *ROWS), "line 2.*totals"),
    "short row after a gap": (TEXT + "\nKöln,2,100", "3 cells in line 11"),
    "a second table": (TEXT + "\ne,f,g,h\n" + lines(*ROWS), "'f' in line 11"),
    "no header, a word first": (lines("Köln,ask,1,2", *ROWS), "no header.*--no-header"),
    "no header": (lines(*ROWS), "no header.*--no-header"),
    "no header, a gap first": (lines("Köln,?,1,", *ROWS), "no header.*--no-header"),
    "no header, words alone": ("a,x,p\nb,x,q\na,y,p\nb,y,p\n", "--no-header"),
    "no header, small numbers": ("1,2,3\n4,5,6\n7,8,9\n", "--no-header"),
    "same name twice": (TEXT.replace("rooms", "price"), "Columns 2 and 3.*'price'.*Rename"),
    "empty": ("", "is empty"),
    "blank": ("\n \n", "is empty"),
    "header alone": (HEADER, "no rows"),
    "one column": ("y\n1\n2\n", "single column"),
    "web page": ("<!DOCTYPE html>\n<p>a, b</p>", "not a table"),
    "picture": (b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x00\x01\x02", "not a table"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_refused_with_the_cause(read, content, message):
    with pytest.raises(BiasvarError, match=message):
        read(content)


def test_what_was_skipped_is_told(read):
    table = read(lines("Flats", HEADER, *ROWS[:4], HEADER, *ROWS[4:], "", "Source: x"))
    assert sorted(table.notes) == [
        "Skipped a repeat of the header (line 7).",
        "Skipped the text above the table (line 1).",
        "Skipped the text below the table (line 13).",
    ]
    assert table.lines.tolist() == [3, 4, 5, 6, 8, 9, 10, 11]
    assert read(TEXT).notes == ()


def test_without_a_header_columns_are_positions(read):
    assert_frame_equal(read(lines(*ROWS), header=False).frame, CLEAN.set_axis(list("0123"), axis=1))
    with pytest.raises(BiasvarError, match="Leave out --no-header"):
        read(TEXT, header=False)


@pytest.mark.parametrize("header", [True, False])
def test_a_sparse_first_row_is_data(read, header):
    rows = ["Köln,,,", ",,,7", *ROWS]
    assert (
        len(read(lines(*[HEADER] * header, *rows[not header :]), header=header).frame) == 9 + header
    )


@pytest.mark.parametrize("names", ["city,0,1,2", "city,2019,2020,2021", "city,400,410.5,y"])
def test_names_that_are_numbers(read, names):
    assert list(read(lines(names, *ROWS)).frame) == names.split(",")


def test_columns_without_a_name_are_kept_if_they_hold_data(read):
    assert list(read("a,b,\n1,2,0\n3,4,1\n3,5,1\n").frame) == ["a", "b", "column 2"]
    assert list(read(",b\n2024-01-01,1\n2024-01-02,3\n").frame) == ["column 0", "b"]


def test_header_line_settles_any_doubt(read):
    assert list(read(lines("x", "7,5,9,2", *ROWS), header_line=2).frame) == list("7592")


def test_groups_tell_repeated_names_apart(read):
    frame = read(lines("id,left,,right,", "id,x,y,x,y", "1,2,3,4,5", "2,3,1,4,9")).frame
    assert list(frame) == ["id", "left x", "left y", "right x", "right y"]


def test_text_is_not_taken_for_layout(read):
    texts = ["#1 fan", "a\n# b, c", "<script>", "=1+1", "Total", 'a "b"', "$x_1$", "Total", "x"]
    frame = pd.DataFrame({"<script>": texts, "$x_1$": [5, 1, 4, 9, 2, 7, 3, 3, 8]})
    expected = frame.replace("a\n# b, c", "a # b, c")
    assert_frame_equal(read(frame.to_csv(index=False)).frame, expected)


def test_a_decimal_far_down_is_read_exactly(read):
    frame = read("a,b\n" + "1,33\n" * 500_000 + "2,33.5\n3,?\n").frame
    assert frame["b"].iloc[-2] == 33.5
    assert np.isnan(frame["b"].iloc[-1])


def test_a_word_far_down_is_named(read):
    with pytest.raises(BiasvarError, match="'b' has 'x' in line 300002"):
        read("a,b\n" + "1,33\n" * 300_000 + "2,x\n")


@settings(
    derandomize=True,
    max_examples=60,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    rows=st.lists(
        st.tuples(
            st.from_regex(r'w[a-z,;"|]{0,4}( [a-z]{1,3})?', fullmatch=True),
            st.integers(-(10**6), 10**6).map(lambda n: n + 0.25),
            st.integers(-(10**9), 10**9),
        ),
        min_size=2,
        max_size=5,
    ),
    sep=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_any_dialect_comes_back(read, rows, sep, decimal, encoding, end):
    frame = pd.DataFrame(rows, columns=["wörd", "x", "n"])
    text = frame.to_csv(index=False, sep=sep, decimal=decimal, lineterminator=end)
    assert_frame_equal(read(text.encode(encoding)).frame, frame)


@settings(
    derandomize=True,
    max_examples=300,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.lists(st.sampled_from([*'ab12.,,;"# \t\n\n-%', "NA", "1/2/24", "Total"]), max_size=30),
    st.booleans(),
)
def test_any_text_gives_a_table_or_a_message(read, pieces, header):
    try:
        table = read("".join(pieces), header=header)
    except BiasvarError as error:
        assert "t.csv" in str(error)
    else:
        assert len(table.frame) == len(table.lines) > 0
