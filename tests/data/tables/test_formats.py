"""ARFF, JSON, Parquet and archives give the clean file's table, with values as they were stored."""

import bz2
import datetime
import decimal
import gzip
import io
import json
import tarfile
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pytest
from pandas.testing import assert_frame_equal

from biasvar import BiasvarError
from biasvar.data import limits

CSV = """city,sold,area,rooms,lift,sale note,paid
Zürich,2024-01-02 10:30:00,1.234,3,true,"it's new, 5% off",0
San José,2024-03-04 00:00:00,,4,false,,1
東京,,0.5,9,true,old,1
"""
ARFF = r"""% Flats, by the city's office
@RELATION 'flats for sale'

@attribute city {Zürich, 'San José', 東京}
@attribute sold date "dd/MM/yyyy HH:mm"
@ATTRIBUTE	area	INTEGER % of a kind
@attribute rooms real [1, 9]
@attribute lift{TRUE,FALSE}
@attribute "sale note" string
@attribute paid {0,1}

@data
Zürich, '02/01/2024 10:30', 1.234, 3, TRUE, 'it\'s new, 5\% off', 0
% the second
'San José',"04/03/2024 00:00",?,4,FALSE,?,1

{0 東京, 1 ?, 2 0.5, 3 9, 5 old, 6 1}
"""
RECORDS = [
    dict(zip(CSV.partition("\n")[0].split(","), row, strict=True))
    for row in [
        ["Zürich", "2024-01-02T10:30:00.000Z", 1.234, 3, True, "it's new, 5% off", 0],
        ["San José", "2024-03-04", None, 4, False, None, 1],
        ["東京", None, 0.5, 9, True, "old", 1],
    ]
]
JSON = json.dumps(RECORDS, ensure_ascii=False)
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
IDS = [10**17 + i for i in range(40)]


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred(name, content):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo(name)
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(columns, **options):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    pq.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue()


def records(columns):
    rows = zip(*columns.values(), strict=True)
    return json.dumps([dict(zip(columns, row, strict=True)) for row in rows])


def arff(declaration, *rows):
    return f"@relation r\n@attribute v {declaration}\n@attribute y real\n@data\n" + "\n".join(rows)


SAME = {
    "arff": ARFF,
    "arff from windows": ARFF.replace("\n", "\r\n").encode("utf-8-sig"),
    "arff with pages of comments": "% about, the, table\n" * 2_000 + ARFF,
    "arff in gzip": gzip.compress(ARFF.encode()),
    "json": JSON,
    "json with indents": json.dumps(RECORDS, indent=2),
    "json in utf-16": JSON.encode("utf-16"),
    "json under a key": json.dumps({"count": 3, "tags": ["a"], "links": [], "rows": RECORDS}),
    "json without nulls": JSON.replace('"area": null, ', "").replace('"sold": null, ', ""),
    "json of text alone": json.dumps(
        [{key: "" if v is None else str(v) for key, v in each.items()} for each in RECORDS]
    ),
    "json as it was pasted": f"```json\n// flats\n{JSON}\n```\n",
    "json with half an emoji": JSON.replace('"old"', r'"old\ud83d"'),
    "json lines": LINES,
    "json lines with gaps": LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "json lines with indents": "".join(json.dumps(record, indent=1) for record in RECORDS),
    "json lines in bzip2": bz2.compress(LINES.encode()),
    "gzip": gzip.compress(CSV.encode()),
    "gzip twice": gzip.compress(gzip.compress(CSV.encode())),
    "zip": zipped({"flats": CSV}),
    "zip from a mac": zipped(
        {"a/": "", "a/t.csv": CSV, "a/.DS_Store": "\0", "__MACOSX/a/._t.csv": "\0"}
    ),
    "zip with notes": zipped(
        {"README.txt": "a,b", "t.txt": CSV, "LICENSE": "", "t.names": "", "metadata.json": "{}"}
    ),
    "zip of arff": zipped({"t.arff": ARFF, "Read me.md": "", "paper.pdf": ""}),
    "zip of a gzip of json": zipped({"t.json.gz": gzip.compress(JSON.encode()), "README": ""}),
    "zip of a workbook": zipped(
        {"t.xlsx": workbook([list(RECORDS[0]), *(list(each.values()) for each in RECORDS)])}
    ),
    "tar": tarred("t.csv", CSV.encode()),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_same_as_the_clean_file_under_any_name(read, content):
    assert_frame_equal(read(content, "download").frame, read(CSV).frame)


REFUSED = {
    "several tables": (
        zipped({"train.json": JSON, "test.csv": CSV, "README.txt": ""}),
        "2 tables: 'train.json' and 'test.csv'. Unpack",
    ),
    "no table": (zipped({"a.png": "", "README": ""}), "no table, only 'a.png' and 'README'"),
    "empty zip": (zipped({}), "no table"),
    "zip cut off": (zipped({"t.csv": CSV})[:-30], "Can't read"),
    "zip with a password": (
        zipped({"t.csv": CSV}).replace(b"\x14\x00\x00\x00\x08", b"\x14\x00\x01\x00\x08"),
        "password.*Unpack it yourself",
    ),
    "json cut off": (LINES[:-9], "as JSON.*line 3"),
    "json by columns": ('{"a": {"0": 1, "1": 2}, "b": {"0": 3, "1": 4}}', "orient='records'"),
    "json of lists": ("[[1, 2], [3, 4]]", "^t.csv is JSON, but not a list of records"),
    "json of two tables": (json.dumps({"train": RECORDS, "test": RECORDS}), "'train' and 'test'"),
    "json nested without end": ("[" * 100_000, "as JSON"),
    "empty json": ("[]", "no rows"),
    "empty records": ("[{}, {}]", "no rows"),
    "a list in a record": ('[{"a": [1], "b": 2}, {"a": [], "b": 3}]', "holds lists.*--drop 'a'"),
    "a word in json": (JSON.replace("0.5", '"ask"').replace("null", "7"), "in record "),
    "arff of tables": (arff("relational"), "'v' in line 2.*'relational'"),
    "arff without data": (ARFF.partition("@data")[0], "lacks its @attribute or @data"),
    "arff without rows": (arff("real"), "no rows"),
    "a short arff row": (arff("real", "1,2", "% c", "3"), "line 7 .*'3'.* 2 values"),
    "a weighted arff row": (arff("real", "1,2,{5}"), "line 5 .* 2 values"),
    "an undeclared label": (arff("{a,b}", "a,2", "c,3"), "line 6 .*'c,3'.*label"),
    "labels without quotes": (arff("{a b,c}", "c,2"), "line 2 .*label"),
    "a word in arff": (arff("real", "1,2", "ask,3", "4,1"), "'v' has 'ask' in line 6"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_refused_with_the_cause(read, content, message):
    with pytest.raises(BiasvarError, match=message):
        read(content)


def test_the_arff_parser_is_where_and_as_scikit_learn_had_it():
    from sklearn.externals import _arff

    lines = arff("{a,b}", "b,1", "{1 2}", "c,3").split("\n")
    rows = _arff.load(iter(lines), return_type=_arff.DENSE_GEN)["data"]
    assert [next(rows), next(rows)] == [["b", 1], ["a", 2]]
    with pytest.raises(_arff.BadNominalValue):
        next(rows)
    assert issubclass(_arff.BadNominalValue, _arff.ArffException)


def test_nominal_numbers_are_labels(read):
    table = read(arff("{1,2,03}", "2,1", "03,2", "?,4", "{1 8}"))
    assert table.frame["v"].fillna("").tolist() == ["2", "03", "", "1"]
    assert "'v' is read as labels" in table.notes[0]


def test_sparse_arff_leaves_out_zeros(read):
    frame = read(arff("real", "{0 2.5}", "{}", "{1 3}")).frame
    assert frame.to_dict("list") == {"v": [2.5, 0, 0], "y": [0, 0, 3]}


@pytest.mark.parametrize("save", [parquet, records])
@pytest.mark.parametrize(
    "cells", [["007", "7", None], ["1", "2", "3"], ["1.10", "1.1", "2"], ["007", "A1", "12", "13"]]
)
def test_codes_stored_as_text_stay_text(read, save, cells):
    frame = read(save({"code": cells, "y": [0.5] * len(cells)})).frame
    assert frame["code"].fillna("").tolist() == [cell or "" for cell in cells]


def test_a_leading_zero_marks_a_code_wherever_cells_have_types(read):
    columns = {"code": ["007", "12"], "y": ["1", "5"]}
    for content in records(columns), workbook([["code", "y"], ["007", "1"], ["12", 5]]):
        assert read(content).frame.to_dict("list") == {"code": ["007", "12"], "y": [1, 5]}


@pytest.mark.parametrize("save", [parquet, records])
def test_amounts_stored_as_text_are_numbers(read, save):
    columns = {"price": [f"{n}.50" for n in range(30)], "hp": ["?", *map(str, range(1, 30))]}
    frame = read(save(columns | {"y": [0.5] * 30})).frame
    np.testing.assert_array_equal(frame["price"], np.arange(30) + 0.5)
    np.testing.assert_array_equal(frame["hp"], [np.nan, *range(1, 30)])


@pytest.mark.parametrize("save", [parquet, records])
def test_many_whole_numbers_stored_as_text_are_amounts_unless_they_look_like_codes(read, save):
    rng = np.random.default_rng(0)
    amounts = {"price": rng.lognormal(3, 1, 400), "value": rng.uniform(1e5, 1e6, 400)}
    codes = {
        "store": 1 + np.arange(400) % 120,
        "area": 10_001 + 97 * rng.integers(100, size=400),
        "OrderID": amounts["value"],
    }
    texts = {name: [str(int(v)) for v in values] for name, values in (amounts | codes).items()}
    table = read(save(texts | {"y": [0.5] * 400}))
    for name in amounts:
        assert table.frame[name].tolist() == list(map(int, texts[name]))
        assert any(f"--text '{name}'" in note for note in table.notes)
    assert all(table.frame[name].tolist() == texts[name] for name in codes)


@pytest.mark.parametrize(
    "ids",
    [IDS, [*IDS, None], [*(-i for i in IDS), None], [*range(300), *IDS[:2], None]],
    ids=["full", "null", "negative", "a few long"],
)
@pytest.mark.parametrize("form", ["parquet", "decimals", "json", "arff"])
def test_long_ids_keep_every_digit(read, form, ids):
    y, texts = [0.5] * len(ids), ["?" if i is None else str(i) for i in ids]
    if form == "decimals":
        content = parquet({"v": [i and decimal.Decimal(f"{i}.00") for i in ids], "y": y})
    elif form == "arff":
        content = arff("numeric", *(f"{text},0.5" for text in texts))
    else:
        content = {"parquet": parquet, "json": records}[form]({"v": ids, "y": y})
    frame = read(content).frame
    assert frame["v"].fillna("?").astype(str).tolist() == texts
    assert_frame_equal(frame, read("v,y\n" + "".join(f"{text},0.5\n" for text in texts)).frame)


def test_a_second_table_has_numbers_where_the_first_has(read):
    first = read("v,y\n1,0.5\n2,1.5\n")
    second = read(records({"v": ["1", "2"], "y": [0.5, 1.5]}), like=first)
    assert_frame_equal(second.frame, first.frame)
    with pytest.raises(BiasvarError, match="'v' has 'K' in line 12"):
        read("v,y\n" + "1,2\n" * 10 + "K,3\n", like=first)


def test_a_number_stored_as_text_among_numbers_is_a_number(read):
    assert read(records({"v": [1, "2", "03"], "y": [0.5] * 3})).frame["v"].tolist() == [1, 2, 3]


def test_parquet_decimals_are_the_nearest_floats(read):
    texts = ["1.234", "-0.007", "123456.789"]
    frame = read(parquet({"v": list(map(decimal.Decimal, texts)), "y": [1, 2, 4]})).frame
    assert frame["v"].tolist() == list(map(float, texts))


@pytest.mark.parametrize("int96", [True, False])
def test_parquet_times_far_from_today(read, int96):
    times = [datetime.datetime(9999, 12, 31), datetime.datetime(1, 1, 1), datetime.datetime.now()]
    content = parquet({"t": times, "y": [1, 2, 4]}, use_deprecated_int96_timestamps=int96)
    assert read(content).frame["t"].to_numpy().tolist() == times


@pytest.mark.parametrize("save", [parquet, records])
def test_nested_records_become_columns(read, save):
    flats = [{"size": {"area": 4.5}, "kind": "a"}, {"size": {"area": 2.0}, "kind": "b"}, None]
    frame = read(save({"flat": flats, "y": [1, 2, 4]})).frame
    assert_frame_equal(
        frame, read("flat.size.area,flat.kind,y\n4.5,a,1\n2,b,2\n,,4").frame[[*frame]]
    )
    assert frame.shape == (3, 3)


BOMBS = {
    "zip": lambda: zipped({"t.csv": "1,2\n" * 10**7}),
    "json in gzip": lambda: gzip.compress(b'{"a": 1, "b": 2}\n' * 10**5) * 30,
    "arff in gzip": lambda: gzip.compress(ARFF.encode()) + gzip.compress(b"%\n" * 10**6) * 30,
    "parquet in gzip": lambda: gzip.compress(b"PAR1\x15" * 10**6) * 10,
    "zip in gzip": lambda: gzip.compress(b"PK\x03\x04" * 10**6) * 10,
    "parquet": lambda: parquet({"a": np.zeros(10**6), "b": np.zeros(10**6)}),
    "sparse arff": lambda: "@attribute a real\n" * 1_000 + "@data\n" + "{}\n" * 10_000,
    "json with keys of its own in each record": lambda: json.dumps([{i: 1} for i in range(5_000)]),
}


@pytest.mark.parametrize("make", BOMBS.values(), ids=BOMBS)
def test_the_limit_holds_for_what_a_file_unpacks_to(read, monkeypatch, make):
    monkeypatch.setattr(limits, "MOST_FILE_BYTES", 10**6)
    content = make()
    assert len(content) < 10**6
    tracemalloc.start()
    try:
        with pytest.raises(BiasvarError, match="more than 1,000,000 bytes"):
            read(content)
        assert tracemalloc.get_traced_memory()[1] < 35e6
    finally:
        tracemalloc.stop()


def test_json_is_measured_in_records_and_keys_not_in_lines_and_commas(read, monkeypatch):
    monkeypatch.setattr(limits, "MOST_COLUMNS", 7)
    assert read(JSON).frame.shape == (3, 7)
    monkeypatch.setattr(limits, "MOST_ROWS", 2)
    with pytest.raises(BiasvarError, match="more than 2 rows"):
        read(JSON)
