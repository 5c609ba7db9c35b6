import jax
import numpy as np
import pytest

from peer_jax import noise

KEY = jax.random.key(0)
X = np.random.default_rng(0).normal(size=(20_000, 6))
CLEAN = np.arange(len(X)) % 4


@pytest.mark.parametrize(("rate", "mean"), [(0, 0.080), (0.1, 0.129), (0.2, 0.206), (0.4, 0.4)])
def test_truncation_sets_the_mean_flip_rate(rate, mean):
    distributions = noise.instance_distributions(KEY, X, CLEAN, 4, rate)
    np.testing.assert_allclose(distributions.sum(axis=1), 1)
    assert 1 - distributions[np.arange(len(X)), CLEAN].mean() == pytest.approx(mean, abs=0.003)


def test_the_input_decides_where_a_label_goes():
    x = np.repeat([[1000.0, 0], [-1000.0, 0]], 500, axis=0)
    planted = noise.plant_noise("instance:0.4", KEY, x, np.zeros(1000, int), 4)
    first, second = (set(half) - {0} for half in planted.labels.reshape(2, -1))
    assert len(first) == len(second) == 1 and first != second


@pytest.mark.parametrize("shared", [False, True])
def test_classes_share_one_projection_only_if_asked(shared):
    rows = noise.instance_distributions(KEY, np.ones((2, 3)), np.arange(2), 4, 0.4, shared=shared)
    assert np.isclose(rows[0, 2] / rows[0, 3], rows[1, 2] / rows[1, 3]) == shared


def assert_calibrated(scores, correct):
    for rows in np.array_split(scores.argsort(), 5):
        assert scores[rows].mean() == pytest.approx(correct[rows].mean(), abs=0.025)


@pytest.mark.parametrize("clean", [CLEAN, np.minimum(np.arange(len(X)) % 8, 2)])
def test_the_annotator_is_calibrated_and_errs_on_unusual_rows(clean):
    planted = noise.plant_noise("confidence:0.3", KEY, X, clean, 4)
    correct = planted.labels == clean
    assert correct.mean() == pytest.approx(0.7, abs=0.001)
    assert_calibrated(planted.extras["confidence"], correct)
    usual = np.linalg.norm(X, axis=1) < 2.3
    assert correct[usual].mean() > correct[~usual].mean() + 0.15


def test_exact_confidence_scores():
    transition = np.array([[0.8, 0.2, 0], [0.1, 0.7, 0.2], [0, 0.3, 0.7]])
    scores = noise.confidence_scores(np.tile([0.7, 0.2, 0.1], (3, 1)), transition, np.arange(3))
    np.testing.assert_allclose(scores, [0.96552, 0.45161, 0.63636], atol=1e-5)


def test_rings_are_noisy_at_the_top_and_their_scores_are_calibrated():
    x, clean, noisy, scores = noise.noisy_rings(KEY, 20_000, 0.3)
    height = x[:, 1] / np.linalg.norm(x, axis=1)
    assert (noisy != clean)[height > 0.95].mean() == pytest.approx(0.595, abs=0.04)
    assert (noisy != clean)[height < -0.95].mean() < 0.02
    assert_calibrated(scores, noisy == clean)
