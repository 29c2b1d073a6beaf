"""The command line on tables in other formats, and on cells that no target may hold."""

import zipfile
from pathlib import Path

import numpy as np
import pytest

STUDY = "--target y --model linear --fits 6 --jobs 1"


def test_every_format_gives_the_numbers_of_the_csv(run, frame):
    frame.to_json("t.json", orient="records")
    frame.to_json("t.jsonl", orient="records", lines=True)
    types = {"x": "real", "z": "real", "Kind": "{cat,dog}", "y": "numeric"}
    header = "".join(f"@attribute {name} {kind}\n" for name, kind in types.items())
    rows = frame.to_csv(index=False, header=False)
    Path("t.arff").write_text(f"@relation t\n{header}@data\n{rows}")
    with zipfile.ZipFile("t.zip", "w") as archive:
        archive.write("t.csv")
        archive.writestr("README.txt", "Cats and dogs")
    names = ["t.csv", "t.json", "t.jsonl", "t.arff", "t.zip"]
    clean, *others = (run(f"decompose {name} {STUDY}")["loss"] for name in names)
    assert others == [clean] * 4


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        ("y", "", "the target needs finite numbers. Correct it, or add --missing=-inf"),
        ("z", "--weights z", "--weights needs finite numbers"),
        ("z", "--time z", "--time needs finite numbers"),
    ],
)
def test_infinity_is_refused_where_it_is_no_feature(refused, frame, column, options, message):
    frame.loc[7, column] = -np.inf
    frame.to_csv("t.csv", index=False)
    error = refused(f"decompose t.csv {STUDY} {options}")
    assert f"'{column}' has '-inf' in line 9 of t.csv, but {message}" in error


def test_a_word_in_a_target_of_few_numbers_is_named(refused, frame):
    frame.assign(y=["3", "4", "5"] * 39 + ["4", "good", "5"]).to_csv("t.csv", index=False)
    error = refused(f"decompose t.csv {STUDY} --task regression")
    assert "'good' in line 120" in error and "--missing 'good'" in error
