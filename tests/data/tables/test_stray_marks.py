"""Lone quotes, padding, stray CRs and NULs in text tables."""

import csv
import gzip

import pandas as pd
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from biasvar import BiasvarError

ROWS = "".join(f"{i},{i % 7}.5,w{i % 3}\n" for i in range(500))


@pytest.mark.parametrize("sep", "\t|")
@pytest.mark.parametrize("place", range(3))
@pytest.mark.parametrize(
    "texts",
    [
        ['"', "b"],
        ['"open', "b"],
        ['5" screen', "b"],
        ['"a', "b", 'c"'],
        ['"', '"', "b", '"'],
        ['"Hello" he said', "b"],
        ["b"] * 300 + ['"late, and open'],
    ],
    ids=lambda texts: texts[0],
)
def test_a_lone_quote_between_tabs_is_text(read, texts, place, sep):
    frame = pd.DataFrame({"x": [i % 5 for i in range(len(texts))], "y": 0.5})
    frame.insert(place, "text", texts)
    lines = [sep.join(map(str, row)) for row in [frame.columns, *frame.to_numpy()]]
    assert_frame_equal(read("\n".join(lines)).frame, frame)


def test_a_lone_quote_is_text_under_a_title_and_after_a_space(read):
    frame = read('Screens\n\nx | text\n1 | "open\n2 | b\n').frame
    assert frame["text"].tolist() == ['"open', "b"]


@pytest.mark.parametrize("mark", "\t|")
def test_quotes_between_commas_are_quotes_whatever_the_cells_hold(read, mark):
    frame = pd.DataFrame({"film": "Heat, The", "kinds": f"crime{mark}drama", "y": range(30)})
    assert_frame_equal(read(frame.to_csv(index=False)).frame, frame.replace("\t", " ", regex=True))


@settings(
    derandomize=True,
    max_examples=40,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.text('ab"\t\n', max_size=6), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_proper_quotes_between_tabs_are_still_quotes(read, text, quoting):
    assume(text.count("\t") < 2)  # with more, its lines can be full rows, and are read as such
    frame = pd.DataFrame({"x": range(30), "text": ["c"] * 29 + [f"w{text}"], "y": 0.5})
    table = read(frame.to_csv(sep="\t", index=False, quoting=quoting))
    assert table.frame["text"].iloc[-1] == " ".join(f"w{text}".split())


@pytest.mark.parametrize(
    "content",
    [
        "a;b;c;;,,,,,\n1,5;2,5;3;;,,,\n4;5,5;6,5;;,,,\n7;8;2;;,,,,,\n;;;;,,,,,\n",
        "a;b;c;;,,,,,\n1,5;2,5;3;;\n4;5,5;6,5;;\n7;8;2;;\n",
        "a;b;c;;,,,,,\n1,5;2,5;3\n4;5,5;6,5\n7;8;2\n",
        "a;b;c,,\n1,5;2,5;3\n4;5,5;6,5\n7;8;2,,\n",
        "a,b,c;;;\n1.5,2.5,3;;;\n4,5.5,6.5;;;\n7,8,2;;;\n",
        "a,b,c,,;;\n1.5,2.5,3,,;;\n4,5.5,6.5,,;;\n7,8,2,,;;\n",
        "a\tb\tc,,\n1.5\t2.5\t3,,\n4\t5.5\t6.5,,\n7\t8\t2,,\n",
        "Title,,\n\na;b;c;,,\n1,5;2,5;3;\n4;5,5;6,5;\n7;8;2;,,\n",
    ],
)
def test_padding_with_another_separator_is_left_out(read, content):
    clean = read("a,b,c\n1.5,2.5,3\n4,5.5,6.5\n7,8,2\n").frame
    assert_frame_equal(read(content).frame, clean)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_cr_inside_a_cell_ends_no_row(read, end):
    frame = read(("a,b,c\n" + ROWS + "7,1.5,two\rlines\n").replace("\n", end)).frame
    assert frame["c"].tolist()[499:] == ["w1", "two lines"]


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("a,b,c\n" + ROWS[: ROWS.index("115,")].ljust(len(ROWS), "\0"), 117),
        ("a,b,c\n" + ROWS[:-2] + "\0\0", 501),
        ("a,b,c\n" + ROWS + "\0" * 4096 + ROWS, 502),
        ("a,b,c\n" + ROWS + "\0" * 99 + "\n", 502),
        (("a,b,c\n" + ROWS + "\0" * 99).encode("utf-16"), 502),
        (gzip.compress(("a,b,c\n" + ROWS + "\0" * 99).encode()), 502),
        ('{"a": 1, "b": 2}\n' * 9 + "\0" * 99, 10),
        ("@relation r\n@attribute a real\n@data\n1\n2\n" + "\0" * 99, 6),
        ("\0" * 99, 1),
    ],
    ids=["end", "in a cell", "middle", "last line", "utf-16", "gzip", "json", "arff", "all"],
)
def test_nul_bytes_in_place_of_rows_stop(read, content, line):
    with pytest.raises(BiasvarError, match=f"NUL bytes from line {line} of t.csv"):
        read(content)


@pytest.mark.parametrize("rows", [ROWS + "\0", ROWS.replace("\n", "\0\0\0\n")], ids=["one", "pads"])
def test_nul_bytes_that_hide_no_row_are_ignored(read, rows):
    assert_frame_equal(read("a,b,c\n" + rows).frame, read("a,b,c\n" + ROWS).frame)
