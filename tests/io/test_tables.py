"""Tables as people save them give the same features as a clean one, or a message that says why."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from peer_jax.io import limits
from tests.reading import table

CLEAN = "id,size,city,label\na,1.5,Zürich,NA\nb,,Oslo,01\nc,-2.25,Oslo,1\nd,1234.5,,\n"
# size, size is missing, no city, Oslo, Zürich. The missing size gets the median.
FEATURES = [[1.5, 0, 0, 0, 1], [1.5, 1, 0, 1, 0], [-2.25, 0, 0, 1, 0], [1234.5, 0, 1, 0, 0]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED_AS = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "grouped digits": GERMAN.replace("1234", "1.234"),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"')
    .replace("-2.25", '"-2,25"')
    .replace("1234.5", '"1 234,5"'),
    "money": CLEAN.replace("1.5", "$1.50")
    .replace("-2.25", "($2.25)")
    .replace("1234.5", '"$1,234.50"'),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "empty rows": CLEAN.replace("\nb", "\n\n,,,\n  \nb") + "\n\n",
    "title": "Survey, spring\n\n" + GERMAN,
    "padded title": "Survey,,,\n,,,\n" + CLEAN,
    "totals and a remark": CLEAN + "Total,1233.75,,\n\nExported on Monday\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "header case and spaces": CLEAN.replace("id,size,city,label", "ID, size ,city, Label"),
    "other spellings": CLEAN.replace("b,,Oslo", "b,n/a, OSLO").replace("ü", "u\u0308"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_rows(read, form):
    inputs = read(SAVED_AS[form])
    assert inputs.x.tolist() == FEATURES
    assert inputs.labels.to_pylist() == ["NA", "01", "1", ""]
    assert [cells.to_pylist() for cells in inputs.keys.values()] == [list("abcd")]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(read, encoding):
    with pytest.raises(ValueError, match="not utf-8 text.*--encoding"):
        read(CLEAN.encode(encoding))
    assert read(CLEAN.encode(encoding), encoding=encoding).x.tolist() == FEATURES


def test_a_file_name_is_not_a_pattern(read):
    read("x,label\n7,a\n9,b\n", name="data1.csv")
    assert read(CLEAN, name="data[1].csv").x.tolist() == FEATURES


def test_rows_that_look_like_comments_or_totals_are_kept(read):
    inputs = read('label,x\n#1,0.5\ntotal,1.5\n"two\nlines",2.5\ntotal,3.5\n')
    assert inputs.labels.to_pylist() == ["#1", "total", "two\nlines", "total"]
    assert inputs.keys["row"].to_pylist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "cells, other, flags, expected",
    [
        (["1,234", "2,500"], ["7", "9"], {"decimal": ","}, [1.234, 2.5]),
        (["1,234", "2,500"], ["7", "9"], {"decimal": "."}, [1234, 2500]),
        (["1,234", "2,500"], ["0,5", "9"], {}, [1.234, 2.5]),
        (["1.234", "987"], ["0,5", "9"], {}, [1234, 987]),
        (["1.234", "987"], ["0.5", "9"], {}, [1.234, 987]),
        (["1,234", "0,500"], ["7", "9"], {}, [1.234, 0.5]),
        (["1,234", "12,34,567"], ["7", "9"], {}, [1234, 1234567]),
        (["1.234", "2.500"], ["7", "9"], {}, [1.234, 2.5]),
        (["12,5 %", "−3e2"], ["7", "9"], {}, [0.125, -300]),
        (["1.234,5-", "2e-1"], ["7", "9"], {}, [-1234.5, 0.2]),
        (["-999", "4", "6"], ["7", "9", "7"], {"missing": ("-999",)}, [6, 4, 6]),
    ],
)
def test_numbers(read, cells, other, flags, expected):
    np.testing.assert_allclose(read(table(x=cells, y=other), **flags).x[:, 0], expected, 1e-6)


@pytest.mark.parametrize("cells", [["12", "1,234"], ["987", "1.234"]])
def test_a_number_that_reads_both_ways_is_not_guessed(read, cells):
    with pytest.raises(ValueError, match="row 2, column 'x'.*1.234 or 1234.*--decimal"):
        read(table(x=cells))


def test_large_numbers_that_differ_little_stay_distinct(read):
    assert read(table(time=[1700000001, 1700000003, 1700000008])).x[:, 0].tolist() == [-2, 0, 5]


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "no rows"),
        ("x,label\n,\n", "no rows"),
        ("x,lable\n1,a\n", "no column 'label', only 'x', 'lable': did you mean 'lable'"),
        ("x,kind\n1,a\n2,label\n3,b\n", "no column 'label', only 'x', 'kind'"),
        ("x,x,label\n1,2,a\n", "more than one column named 'x'"),
        ("x,label\n1,a\n-inf,b\n", "row 2, column 'x' holds an infinite"),
        ("x,label\n1,a\n1e300,b\n", "row 2, column 'x' holds an infinite or impossibly large"),
        ("x,y,label\n1,2,a\n1,2,5,b\n3,4,a\n", "row 2 .* has more cells"),
        ("x,y,label\n1,2,a\n2,b\n3,4,a\n", "row 2 .* has fewer cells"),
        ('x,y,label\n1,"2,a\n2,3,b\n3,4,a\n', "unclosed quote"),
        (
            table(x=["1,5", "2,5", "3,5", "4,5", "5 kg"]),
            "row 5, column 'x': '5 kg' is not a number",
        ),
        (table(x=["1,5", "2,5", "3.5"]), "row 3, column 'x': '3.5' is not a number"),
        (table(id=[5, 9], x=[3, 3]), "no column of numbers.*'x' .the same in every row"),
    ],
)
def test_bad_tables_are_refused_with_their_place(read, text, message):
    with pytest.raises(ValueError, match=f"data.csv.*{message}"):
        read(text)


def test_a_bad_row_far_down_is_not_dropped(read):
    with pytest.raises(ValueError, match="Line: 30002|row 30,001"):
        read("x,y,label\n" + "1,2,a\n" * 30_000 + "1,2,5,b\n")


def test_numbers_can_be_declared_categories(read):
    assert read(table(zip=[20, 10, 20]), categorical=("zip",)).x.tolist() == [
        [0, 1],
        [1, 0],
        [0, 1],
    ]


def test_repeated_ids_are_joined_by_row_numbers(read):
    assert list(read(table(id="aab", x=[0.5, 1, 2])).keys) == ["id", "row"]


def test_later_tables_are_matched_by_column_name(read):
    layout = read.plan(CLEAN)
    inputs = read("extra;CITY;size\n9;Oslo;2,5\n9;Lima;\n", layout)
    assert inputs.x.tolist() == [[2.5, 0, 0, 1, 0], [1.5, 1, 0, 0, 0]]
    assert "'lima'" in read.notes[0]
    with pytest.raises(ValueError, match="no column 'size', only 'city', 'x'"):
        read("city,x\nOslo,1\n", layout)
    with pytest.raises(ValueError, match="row 1, column 'size': 'big' is not a number"):
        read("city,size\nOslo,big\n", layout)


def test_one_later_row_follows_the_training_files_decimal_mark_or_asks(read):
    point, comma = read.plan(CLEAN), read.plan(GERMAN)
    assert read("size;city\n1,234;Oslo\n", comma).x[0, 0] == np.float32(1.234)
    assert read("size;city\n1.234;Oslo\n", point).x[0, 0] == np.float32(1.234)
    for layout, cell in ((point, "1,234"), (comma, "1.234")):
        with pytest.raises(ValueError, match="--decimal"):
            read(f"size;city\n{cell};Oslo\n", layout)


def parquet(**columns):
    pq.write_table(pa.table(columns), sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


def test_parquet_reads_like_csv(read):
    content = parquet(
        size=[1.5, np.nan, -2.25, 1234.5],
        city=pa.array(["Zürich", "Oslo", "Oslo", None]).dictionary_encode(),
        raw=[b"\xff", b"\xfe", b"\xff", b"\xfe"],
        label=[1.0, 3.0, 1.0, np.nan],
    )
    inputs = read(content, name="data.parquet")
    assert inputs.x.tolist() == read(CLEAN, read.encoding).x.tolist() == FEATURES
    assert inputs.labels.to_pylist() == ["1", "3", "1", ""]
    with pytest.raises(ValueError, match="data.parquet is damaged"):
        read(content[:-20], name="data.parquet")


def test_parquet_lists_are_embeddings(read):
    content = parquet(e=[[1.0, 2.0], [3.0, 4.0]], label=[True, False])
    assert read(content, name="e.parquet").x.tolist() == [[1, 2], [3, 4]]
    with pytest.raises(ValueError, match="row 2, column 'e' must be a list of 2"):
        read(parquet(e=[[1.0, 2.0], [3.0]], label=[1, 2]), name="e.parquet")


@pytest.mark.parametrize("what", ["rows", "rows × features", "bytes of data"])
def test_limits(read, monkeypatch, what):
    monkeypatch.setitem(limits.LIMITS, what, 3)
    with pytest.raises(ValueError, match=f"limit of 3 {what}"):
        read(CLEAN)
