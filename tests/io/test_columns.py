"""A column's kind follows from its cells."""

import datetime
import hashlib
import uuid

import numpy as np
import pytest

from tests.reading import table

ROWS = range(60)
RNG = np.random.default_rng(0)
WORDS = ["".join(RNG.choice(list("abcdefgh"), 3 + n % 5)) for n in range(120)]
OTHER = [n / 4 for n in ROWS]


@pytest.mark.parametrize(
    "kind, cells",
    [
        ("text", [f"the {word} is not working" for word in WORDS[:60]]),
        ("text", [f"where is my {WORDS[n % 30]} order" for n in ROWS]),
        ("text", [f"{word} ltd" for word in WORDS[:60]]),
        ("text", [f"{n}号的快递还没有到请帮我查一下" for n in ROWS]),
        ("text", [f"www.{word}.com/news/{n}" for n, word in zip(ROWS, WORDS, strict=False)]),
        ("category", [("big red car", "van", "NA")[n % 3] for n in ROWS]),
        ("category", [f"SKU-{n % 40}" for n in ROWS]),
        ("category", [("0", "1", "2", "3+")[n % 4] for n in ROWS]),
        ("category", [f"1.{n % 3}.1{n % 2}" for n in ROWS]),
        ("number", list(ROWS)),
        ("number", [("TRUE", "false", "")[n % 3] for n in ROWS]),
        ("vector", [[n, *OTHER] for n in ROWS]),
        ("category", [("[1, 2]", "[1, 2, 3]")[n % 2] for n in ROWS]),
        ("date", [f"2021-03-{1 + n % 28:02}" for n in ROWS]),
        (None, [f"A{n}" for n in ROWS]),
        (None, [f"order {n * 7}" for n in ROWS]),
        (None, [hashlib.sha256(bytes([n])).hexdigest() for n in ROWS]),
        (None, [uuid.uuid5(uuid.NAMESPACE_OID, str(n)) for n in ROWS]),
        (None, ["same"] * 60),
    ],
)
@pytest.mark.parametrize("name", ["remark", "label_id"])
def test_kinds(read, name, kind, cells):
    read(table(**{name: cells}, other=OTHER))
    assert read.kinds.get(name) == kind
    assert (f"Not used as input: '{name}'" in " ".join(read.notes)) == (kind is None)


def test_flags_override_the_content(read):
    read(table(a=[f"A{n}" for n in ROWS], b=OTHER, c=OTHER), text=("a",), ignore=("c",))
    assert read.kinds == {"a": "text", "b": "number"}


def test_one_word_among_small_whole_numbers_is_named(read):
    text = table(a=[n % 5 if n != 4 else "tbd" for n in ROWS])
    with pytest.raises(ValueError, match="row 5, column 'a': 'tbd' is not a number"):
        read(text)
    assert read(text, missing=("tbd",)).x[3:5].tolist() == [[3, 0], [2, 1]]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M",
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%Y/%m/%d %H:%M:%S",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y %H:%M",
        "%d-%b-%y %H:%M",
        "%B %d, %Y %H:%M",
        "%a, %d %b %Y %H:%M:%S +0000",
    ],
)
def test_dates_are_days_since_1970(read, form):
    days = [10.25, 45.75, 400.5, 12000]
    start = datetime.datetime(1970, 1, 1)
    cells = [(start + datetime.timedelta(day)).strftime(form) for day in days]
    assert read(table(when=cells)).x[:, 0].tolist() == days


def test_a_date_that_reads_both_ways_is_not_guessed(read):
    text = table(when=["01/01/1970", "01/02/1970"])
    with pytest.raises(ValueError, match="row 2, column 'when': '01/02/1970'.*--date-order"):
        read(text)
    assert read(text, date_order="mdy").x[:, 0].tolist() == [0, 1]
    like = read.plan(table(when=["01/01/1970", "25/03/1970"]))
    assert read(text, like).x[:, 0].tolist() == [0, 31]


@pytest.mark.parametrize("cell", ["soon", "2021-02-30"])
def test_a_cell_that_is_no_date_is_named(read, cell):
    with pytest.raises(ValueError, match=f"row 21, column 'when': '{cell}' is not a date"):
        read(table(when=[f"2021-03-{day:02}" for day in range(1, 21)] + [cell]))


def test_a_shared_id_or_group_joins_rows_and_neither_is_input(read):
    ids = ["a", "a", "b", "", "", *map(str, range(9))]
    shops = ["", "x", "x", "y", "", *"yzzzzzzzz"]
    weights = ["1,5", *["2"] * 13]
    inputs = read(table(id=ids, shop=shops, w=weights, x=OTHER[:14]), group="shop", weight="w")
    assert inputs.groups.tolist() == [0, 0, 0, 1, 2, 1, *[3] * 8]
    assert inputs.weights.tolist() == [1.5, *[2] * 13]
    assert read.kinds == {"x": "number"}


@pytest.mark.parametrize(
    "cells, flag, message",
    [
        ([1, -2, 1], "weight", "'w' of .*data.csv has -2 in row 2"),
        ([1, 2, ""], "weight", "has nan in row 3"),
        ([0, 0, 0], "weight", "zero in every row"),
        ([1, "a", 1], "weight", "must hold numbers"),
        ([1, 1, 1], "group", "one group"),
    ],
)
def test_bad_weights_and_groups(read, cells, flag, message):
    with pytest.raises(ValueError, match=message):
        read(table(x=OTHER[:3], w=cells), **{flag: "w"})
