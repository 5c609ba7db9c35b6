"""Typed columns become the right features, and later rows are compared with the training rows."""

import datetime

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from peer_jax.data.features import Source
from peer_jax.encoders.table import without_columns
from tests.reading import table

RNG = np.random.default_rng(0)
ROWS = np.arange(400)
LABELS = np.array(list("ab"))[ROWS % 2]
SIZES = (40 + 3 * RNG.normal(size=400)).round(2)


def dates(days):
    return [datetime.date(1970, 1, 1) + datetime.timedelta(int(day)) for day in days]


def test_rare_categories_go_in_the_sparse_block(read):
    shops = ["big"] * 98 + ["once1", "once2"] + [f"s{n // 3:03}" for n in range(300)]
    assert read(table(shop=shops)).x.tolist() == [[1]] * 98 + [[0]] * 302
    expected = np.vstack([np.zeros((100, 100)), np.repeat(np.eye(100), 3, axis=0)])
    assert_array_equal(read.features.sparse.toarray(), expected)
    read("shop\nS007\nnew\n", read.encoding)
    assert_array_equal(read.features.sparse.toarray(), [np.eye(100)[7], np.zeros(100)])


def test_whole_numbers_are_codes_only_if_their_order_hides_the_label(read):
    code = age = ROWS % 40
    read(table(code=code * 10, label=RNG.permutation(40)[code] % 3))
    assert_array_equal(read.features.sparse.toarray(), np.eye(40)[code])
    read("code\n70\n75\n999\n", read.encoding)
    assert_array_equal(read.features.sparse.toarray(), np.eye(40)[[7, 0, 0]] * [[1], [0], [0]])
    read(table(age=age, label=age + 5 * RNG.normal(size=400) > 20))
    assert read.features.shape == (400, 1)


def test_dates_give_a_trend_that_stops_and_the_cycles_that_they_span(read):
    like = read.plan(table(day=dates(range(30))))
    x = read(table(day=dates([7, 8, 703])), like).x
    turns = 2 * np.pi * np.array([0, 1, 3]) / 7
    assert_allclose(x, np.c_[[7, 8, 29], np.cos(turns), np.sin(turns)], atol=1e-6)


def test_a_wild_cell_is_named_and_a_long_tail_is_not(read):
    read(table(a=[*SIZES[:7], 99999, *SIZES[8:]], b=np.exp(RNG.normal(size=400)).round(2)))
    assert len(read.notes) == 1 and "row 8, column 'a': 99999 is far outside" in read.notes[0]


def test_sources_can_be_removed_and_are_then_not_needed(read):
    columns = {
        "note": [f"my order {n % 7} is not here {n}" for n in ROWS],
        "vote": np.where(ROWS == 5, "unsure", np.char.upper(np.sort(LABELS))),
        "size": ["", *SIZES[1:]],
        "shop": [f"s{n // 2}" for n in ROWS],
    }
    read(table(**columns))
    assert tuple(own._replace(sparse=range(0)) for own in read.features.sources) == (
        Source("vote", "category", 0, 3, names_classes=True),
        Source("size", "number", 3, 5),
    )
    encoding, features = without_columns(read.encoding, read.features, ["vote", "note"])
    assert not encoding.arrays
    rest = table(size=columns["size"], shop=columns["shop"])
    for like in (None, encoding):
        read(rest, like)
        assert features.sources == read.features.sources
        assert_array_equal(features.dense, read.features.dense)
        assert_array_equal(features.sparse.toarray(), read.features.sparse.toarray())


SKEWED = np.exp(RNG.normal(size=400) + 6 * (ROWS % 2)).round(4)
GAPS_IN_B = np.where(ROWS % 2, "", SIZES)


@pytest.mark.parametrize(
    "old, new",
    [
        (SIZES, SIZES[:1] * 1000),
        (SIZES, np.sort(SIZES)[-12:]),
        (SIZES, [*SIZES[:50], 99999]),
        (SIZES, [""] * 3),
        (SKEWED, SKEWED[::2]),
        (SKEWED, SKEWED[1::2]),
        (GAPS_IN_B, [""] * 50),
        (ROWS, [5001, 7400, 9912]),
        (ROWS, 50_000 + np.arange(3000)),
        (RNG.permutation(400), 9000 + np.arange(0, 3000, 3)),
        (1.7e9 + SIZES * 1e4, 1.8e9 + SIZES * 1e5),
        (dates(ROWS), dates(ROWS * 9 + 5000)),
    ],
)
def test_honest_new_rows_are_accepted(read, old, new):
    like = read.plan(table(a=old))
    assert len(read(table(a=new), like).x) == len(new)


@pytest.mark.parametrize(
    "old, new, message",
    [
        (np.arange(20) + 0.5, np.arange(20) * 1000 + 500, "500 to 19500, but from 0.5 to 19.5"),
        (SIZES, SIZES[:3] * 1000, "unit"),
        (SIZES, (SIZES / 2.54).round(2), "unit"),
        (SIZES - 40, (SIZES - 40) / 1000, "unit"),
        (SKEWED, SKEWED * 1e4, "unit"),
        (ROWS, ROWS * 100, "unit"),
        (SIZES, [""] * 19 + [40], "empty in 95% of 20 rows, against 0% in training"),
        (LABELS, [""] * 20, "empty in 100%"),
        (["3.547", "4.199"], ["3.547,00"], "disagree about the decimal mark"),
    ],
)
def test_a_plain_change_is_refused_unless_allowed(read, old, new, message):
    like = read.plan(table(a=old))
    with pytest.raises(ValueError, match=f"Column 'a' of .*{message}.*--allow-drift"):
        read(table(a=new), like)
    read(None, like, allow_drift=True)
    assert message in read.notes[0]


def test_one_far_row_is_noted(read):
    read(table(a=[40_000]), read.plan(table(a=SIZES)))
    assert read.notes == ["Some values in 'a' are far outside the training range."]


def test_a_percent_sign_may_come_or_go(read):
    signed, plain = read.plan(table(a=["30%", "60%"])), read.plan(table(a=[30, 60]))
    for like, cell, expected in ((signed, "45", 0.45), (signed, "0.45", 0.45), (plain, "45%", 45)):
        assert read(table(a=[cell]), like).x[0, 0] == pytest.approx(expected)
