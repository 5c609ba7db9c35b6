"""What PeerClassifier takes as X and y, and what it says about them."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from peer_jax import PeerClassifier
from peer_jax.run import fit as run_fit
from peer_jax.training import loop

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RNG = np.random.default_rng(0)
Y = np.arange(150) % 3
X = RNG.normal(size=(150, 3)) + 8 * np.eye(3)[Y]
FRAME = pd.DataFrame(X, columns=list("abc"), index=np.arange(150) + 1000)
NAMES = np.array(["ant", "bee", "cat"])


def without_first(labels, blank):
    return [blank, *labels[1:].tolist()]


@pytest.mark.parametrize(
    "y, classes",
    [
        (without_first(NAMES[Y], None), NAMES),
        (without_first(NAMES[Y], np.nan), NAMES),
        (np.array(without_first(Y, np.nan)), [0, 1, 2]),
        (np.array(without_first(Y, None), object), [0, 1, 2]),
        (pd.Series(without_first(Y, pd.NA), dtype="Int64"), [0, 1, 2]),
        (pd.Series(without_first(NAMES[Y], None), dtype="category"), NAMES),
    ],
)
def test_a_missing_label_is_an_unlabelled_row(y, classes):
    with pytest.warns(UserWarning, match="1 row without a label"):
        fitted = PeerClassifier().fit(FRAME, y)
    assert fitted.classes_.tolist() == list(classes)
    issues = fitted.label_issues_
    assert issues.index.equals(FRAME.index)
    assert issues.given.isna().tolist() == issues.score.isna().tolist() == [True] + [False] * 149
    assert issues.suggested.tolist() == np.take(classes, Y).tolist()


@pytest.mark.parametrize(
    "x, y, message",
    [
        (X, Y - 1, "Read as a class: '-1'"),
        (X, [7, *Y[1:]], "single example.*'7'"),
        (X, np.array(["a", "A", "b"])[Y], "kept apart: 'A', 'a'"),
        (X, RNG.permutation(Y), "learnt nothing"),
        (np.where(np.eye(150, 3), np.nan, X), Y, "filled with the median"),
        (FRAME.assign(d="same"), Y, "Not used as input: 'd'"),
    ],
)
def test_notes_are_warnings(x, y, message):
    with pytest.warns(UserWarning, match=message):
        PeerClassifier().fit(x, y)


@pytest.mark.parametrize(
    "x, y, extra, message",
    [
        (FRAME.assign(b=["tbd", *X[1:, 1]]), Y, {}, "X, row 1000, column 'b': 'tbd'.*None"),
        (FRAME.assign(b=[0, np.inf] * 75), Y, {}, "X, row 1001, column 'b' holds an infinite"),
        (np.where(np.eye(150, 3, -2), np.inf, X), Y, {}, "X, row 2, column 0 holds an infinity"),
        (X, [*Y[:-1].tolist(), "two"], {}, "mixes text and numbers, first in row 149"),
        (X, Y[1:], {}, "y has 149 values, but X has 150 rows"),
        (X, Y, {"groups": [1, 2]}, "groups has 2 values"),
        (X, Y, {"sample_weight": Y - 1}, "sample_weight has -1 in row 0"),
        (X, Y, {"sample_weight": Y == 0}, "one class"),
    ],
)
def test_errors_name_the_place(x, y, extra, message):
    with pytest.raises(ValueError, match=message):
        PeerClassifier().fit(x, y, **extra)


@pytest.mark.parametrize("y", [NAMES[Y], NAMES.astype(object)[Y], Y.astype(np.uint8), Y > 0])
def test_predictions_have_the_labels_type(y):
    assert PeerClassifier().fit(X, y).predict(X).dtype == y.dtype


def test_nothing_can_follow_the_labels_by_position():
    with pytest.raises(TypeError):
        PeerClassifier().fit(X, Y, np.ones(150))


def test_frames_and_arrays_stand_in_for_each_other():
    by_frame, by_array = PeerClassifier().fit(FRAME, Y), PeerClassifier().fit(X, Y)
    assert_allclose(by_frame.predict_proba(X), by_frame.predict_proba(FRAME[list("cab")]))
    assert_allclose(by_array.predict_proba(FRAME), by_array.predict_proba(X))
    with pytest.warns(UserWarning, match="filled"):
        assert by_array.predict([[np.nan, 8, 0]]) == [1]
    with pytest.raises(ValueError, match="X has no column 'c'"):
        by_frame.predict(FRAME[["a", "b"]])
    with pytest.raises(ValueError, match="Column 'a' of X runs from.*allow_drift=True"):
        by_frame.predict(FRAME * 1000)
    with pytest.warns(UserWarning, match="runs from"):
        by_frame.set_params(allow_drift=True).predict(FRAME * 1000)


@pytest.mark.parametrize(
    "column",
    [
        pd.cut(Y, 3),
        pd.period_range("2020-01", periods=3, freq="M")[Y],
        pd.to_timedelta(Y, "h"),
        pd.to_datetime(Y, unit="D").tz_localize("Asia/Tokyo"),
        pd.arrays.SparseArray(Y),
        pd.array(Y, "Int8"),
        np.array([1, "two", 3.5j], object)[Y],
        list(np.eye(3)[Y]),
    ],
)
def test_any_dtype_is_learnt_from(column):
    frame = pd.DataFrame({"x": column, "noise": RNG.normal(size=150)})
    assert PeerClassifier().fit(frame, Y).score(frame, Y) == 1


def test_a_plain_array_reaches_training_uncopied(monkeypatch):
    seen, fit = [], run_fit.fit
    monkeypatch.setattr(run_fit, "fit", lambda e, *a, **k: seen.append(e.x) or fit(e, *a, **k))
    PeerClassifier().fit(X, Y)
    assert np.shares_memory(seen[0], X)


@pytest.mark.parametrize("method", ["auto", "ce"])
def test_a_sparse_matrix_is_never_made_dense(method):
    y, width = np.arange(600) % 3, 300_000
    columns = np.c_[y, RNG.integers(3, width, size=(600, 2))].ravel()
    x = sparse.coo_matrix((np.ones(1800), (np.arange(1800) // 3, columns)), (600, width))
    tracemalloc.start()
    accuracy = PeerClassifier(method).fit(x, y).score(x.tocsc(), y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accuracy > 0.95 and peak < 600 * width * 4 / 2


def test_one_wild_cell_does_not_blind_a_network():
    x = 40 + 3 * Y[:, None] + RNG.normal(size=(150, 1)) / 2
    x[7] = 99999
    assert PeerClassifier("ce").fit(x, Y).score(x, Y) > 0.95


def test_weights_decide_between_labels_that_conflict():
    x, y = np.r_[X, X], np.r_[Y, (Y + 1) % 3]
    weights = np.repeat([1, 9], 150)
    assert PeerClassifier("ce", "linear").fit(x, y, sample_weight=weights).score(X, y[150:]) > 0.95


def test_showing_a_fitted_estimator_trains_nothing(monkeypatch):
    fitted = PeerClassifier("ce", "linear", epochs=1).fit(X, Y)
    trainings = []
    monkeypatch.setattr(loop, "train", lambda *a, **k: trainings.append(a))
    assert "PeerClassifier" in fitted._repr_mimebundle_()["text/html"]
    assert "classes_" in dir(fitted) and not trainings
