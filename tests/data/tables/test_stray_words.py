"""Words among numbers are labels or slips, and infinity is neither."""

import numpy as np
import pytest

from biasvar import BiasvarError

SCALE = ["1", "2", "3", "4", "5"] * 40
AMOUNTS = [f"{n}.5" for n in range(200)]


@pytest.mark.parametrize(
    "cells",
    [
        ["1st", "2nd", "3rd", "3rd", "3rd"] * 20 + ["*"],
        ["4th", "5th", "6th"],
        [f"{n}th" for n in range(4, 21)] * 5 + ["1st"],
        ["K", "1", "2", "3"] * 5,
        ["PK", "K", *map(str, range(1, 13))] * 3,
        ["4", "6"] * 50 + ["rotary"],
        [*SCALE, ">5"],
        [*SCALE, "6+", "<1"],
        [*SCALE, *["1OT"] * 7],
        [*SCALE, *["unknown"] * 80],
        ["5 hours", "6 hours"] * 20 + ["4 or less hours"],
        ["6-MP", "control"] * 10,
        ["100m", "200m", "400m", "Mile"] * 10,
        ["2024-01-15", "2024-07-15", "never"] * 10,
        [*map(str, range(1000, 1100)), *(f"S{n}" for n in range(50))],
    ],
    ids=lambda cells: cells[-1],
)
def test_few_values_or_many_words_are_labels(column, cells):
    assert column(cells).tolist() == cells


def test_numbers_that_become_labels_are_told(read):
    table = read("grade,y\n" + "K,1\n1,2\n2,4\n" * 5)
    assert table.notes == ("'grade' is read as labels: it has 'K' among its numbers.",)


@pytest.mark.parametrize(
    ("numbers", "words"),
    [
        *((SCALE, [typo]) for typo in ("3x", "4..", "l", "O", "three", "3 kg", "1 2")),
        *((SCALE, [blank] * 5) for blank in ("unknown", "n.a", "TBD", "??", "*", "not recorded")),
        (list(map(str, range(18))) * 10, ["ask"]),
        (AMOUNTS, ["rotary"]),
        (AMOUNTS, ["1O.5", "2,,5", "about 3", "7..5", "ask"]),
        (AMOUNTS, ["unknown", "n.a", "tbd", "??", "error"] * 10),
        (AMOUNTS, ["unknown", "n.a", "tbd", "??", "error"] * 60),
        (AMOUNTS, [f"<{n}" for n in range(50)]),
        (AMOUNTS, [f"{n} g" for n in range(1, 50)]),
    ],
    ids=lambda cells: cells[-1],
)
def test_typos_and_placeholders_among_numbers_stop(column, numbers, words):
    with pytest.raises(BiasvarError, match=f"in line {len(numbers) + 2} .*--missing") as refusal:
        column([*numbers, *words])
    assert repr(words[0]) in str(refusal.value)


@pytest.mark.parametrize(
    "cells",
    [
        ["RE", "Re", "RE", "MO"],
        ["AA", "Aa", "aa", "Aa"],
        ["s", "S", "kg"],
        ["Y", "y"],
        ["AABB", "AaBb", "AaBB", "aabb", "Aabb"],
    ],
)
def test_codes_that_differ_in_case_stay_apart(read, cells):
    table = read("v,y\n" + "".join(f"{cell},{i * i}\n" for i, cell in enumerate(cells)))
    assert table.frame["v"].tolist() == cells
    assert "are two labels" in table.notes[0]


def test_initials_and_names_that_differ_in_case_are_one(column):
    assert column(["M", "F", "M", "m"]).tolist() == ["M", "F", "M", "M"]
    assert column(["McKay", "McKay", "MCKAY", "Li"]).tolist() == ["McKay"] * 3 + ["Li"]


def test_a_second_table_keeps_codes_apart_too(read):
    first = read("v,y\nAA,1\nAa,2\nCat,4\n")
    assert read("v,y\naa,1\ncat,2\n", like=first).frame["v"].tolist() == ["aa", "Cat"]


@pytest.mark.parametrize("word", ["inf", "Inf", "+INF", "Infinity", "∞", "1.#INF"])
@pytest.mark.parametrize("before", [0, 3_000])
def test_infinity_is_a_number(read, word, before):
    rows = "7;1\n" * before + f"{word};2\n2,5;5\n-{word.lstrip('+')};3\n?;9\n"
    table = read("date;y\n" + rows)
    np.testing.assert_array_equal(table.frame["date"][before:], [np.inf, 2.5, -np.inf, np.nan])
    assert f"'inf' in line {before + 2} " in table.notes[0]


def test_infinity_is_no_total_and_may_be_a_name_or_a_label(read):
    frame = read("inf,post\n1,INF\n2,OF\ninf,INF\n4,C\n5,P\n6,OF\n9,C\n").frame
    assert frame["inf"].tolist() == [1, 2, np.inf, 4, 5, 6, 9]
    assert frame["post"][0] == "INF"
