"""`auto` for images, and the kernel ridge regression under it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits

from peer_jax import PeerClassifier
from peer_jax.auto import kernel_ridge, teacher
from peer_jax.noise import pair_transition

DIGITS = load_digits()
IMAGES = np.uint8(15 * DIGITS.images.repeat(2, axis=1).repeat(2, axis=2))
TRAIN, TEST = slice(0, None, 2), slice(1, None, 2)
CLEAN = DIGITS.target[TRAIN]


def fit(labels):
    return PeerClassifier(epochs=8).fit(IMAGES[TRAIN], labels)


def test_left_out_predictions_equal_refitting_without_the_row(monkeypatch):
    rng = np.random.default_rng(0)
    x, labels = np.float32(rng.normal(size=(40, 3))), rng.integers(3, size=40)
    monkeypatch.setattr(kernel_ridge, "_best_penalties", lambda *_: np.float32([0.5] * 3))
    model, left_out = kernel_ridge.fit_kernel_ridge(x, labels, 3, rng)
    gram = np.exp(-np.float64((x[:, None] - x) ** 2).sum(axis=-1) / 2) + 1e6  # A free intercept.

    def exact(known, asked):
        system = gram[np.ix_(known, known)] + 0.5 * np.eye(len(known))
        return gram[asked][:, known] @ np.linalg.solve(system, np.eye(3)[labels[known]])

    rows = np.arange(40)
    assert_allclose(kernel_ridge.predict(model, x), exact(rows, rows), atol=0.01)
    assert_allclose(left_out, [exact(rows[rows != row], [row])[0] for row in rows], atol=0.01)


def test_planted_flips_are_found_and_undone():
    wrong = np.random.default_rng(0).random(len(CLEAN)) < 0.3
    fitted = fit((CLEAN + wrong) % 10)
    assert fitted.score(IMAGES[TEST], DIGITS.target[TEST]) > 0.9
    assert np.mean(fitted.label_issues_["is_issue"] == wrong) > 0.93
    assert np.abs(fitted.transition_ - pair_transition(10, 0.3)).sum(axis=1).mean() / 2 < 0.1


def test_clean_labels_are_left_alone():
    fitted = fit(CLEAN)
    assert fitted.score(IMAGES[TEST], DIGITS.target[TEST]) > 0.96
    assert fitted.label_issues_["is_issue"].mean() <= 0.01


def test_unrelated_labels_teach_nothing():
    fitted = fit(np.random.default_rng(0).permutation(CLEAN))
    assert not fitted.audit_.learnt
    assert not fitted.label_issues_["is_issue"].any()


def test_large_colour_images_that_are_not_square():
    rng = np.random.default_rng(0)
    labels = np.arange(120) % 2
    images = rng.normal(size=(120, 20, 45, 3))
    images[labels == 1, :, :20, 0] += 2
    fitted = PeerClassifier(epochs=20).fit(images[:80], labels[:80])
    assert fitted.score(images[80:], labels[80:]) == 1


@pytest.mark.parametrize("shape", [(6, 3), (2, 3), (6, 16, 16, 1)])
def test_constant_inputs_give_finite_probabilities(shape):
    fitted, left_out = teacher.fit(np.ones(shape), np.arange(shape[0]) % 2, 2, seed=0)
    assert np.isfinite(left_out).all()
    assert_allclose(teacher.label_probabilities(fitted, np.ones(shape)), 0.5, atol=1e-3)
