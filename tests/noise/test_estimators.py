import jax
import numpy as np
import pytest
from sklearn.datasets import load_digits

from peer_jax import noise

KEY = jax.random.key(0)
T0 = np.array([[0.8, 0.2, 0], [0.1, 0.7, 0.2], [0, 0.3, 0.7]])
CLEAN = np.arange(30_000) % 3


def test_the_max_rule_finds_exact_anchors_and_leaves_its_input_alone():
    mixed = np.random.default_rng(0).dirichlet(np.ones(3), 200)
    posteriors = np.vstack([mixed, np.eye(3)]) @ T0
    posteriors.setflags(write=False)
    np.testing.assert_allclose(noise.anchor_points(posteriors, percentile=100), T0)


def test_a_percentile_skips_outliers_even_among_ties():
    posteriors = np.vstack([np.eye(3), T0[CLEAN[:300]]])
    np.testing.assert_allclose(noise.anchor_points(posteriors, percentile=97), T0)


def test_the_default_finds_classes_too_small_for_the_97th_percentile():
    transition = noise.pair_transition(100, 0.3)
    posteriors = transition[np.arange(2000) % 100]
    np.testing.assert_allclose(noise.anchor_points(posteriors), transition)
    assert noise.transition_error(noise.anchor_points(posteriors, percentile=97), transition) > 0.5


def test_anchors_of_a_class_that_is_never_predicted():
    transition = noise.preset_transition("sparse_high", 4)
    np.testing.assert_allclose(noise.anchor_points(transition[np.arange(400) % 4]), transition)


def test_dual_t_counts_for_a_confident_model_and_squares_for_a_calibrated_one():
    noisy = noise.apply_transition(KEY, CLEAN, T0)
    counted = noise.count_transition(CLEAN, noisy, 3)
    np.testing.assert_allclose(noise.dual_t(np.eye(3)[CLEAN], noisy, percentile=100), counted)
    np.testing.assert_allclose(noise.dual_t(T0[CLEAN], noisy)[0], [0.66, 0.3, 0.04], atol=0.01)


def test_dual_t_multiplies_anchors_then_counts():
    estimate = noise.dual_t([[0.8, 0.2], [0.8, 0.2], [0, 1]], [0, 1, 1], percentile=100)
    np.testing.assert_allclose(estimate, [[0.4, 0.6], [0, 1]])


def test_logits_are_refused():
    with pytest.raises(ValueError, match="softmax"):
        noise.anchor_points([[2.0, -1.0]])


def test_hoc_recovers_matrix_and_prior_from_three_annotators():
    clean = np.minimum(np.arange(60_000) % 5, 2)
    triples = noise.apply_transition(KEY, np.tile(clean[:, None], 3), T0)
    transition, prior = noise.hoc_from_labels(triples, 3)
    np.testing.assert_allclose(transition, T0, atol=0.02)
    np.testing.assert_allclose(prior, [0.2, 0.2, 0.6], atol=0.02)


def test_hoc_from_pixels():
    x, clean = load_digits(return_X_y=True)
    planted = noise.plant_noise("pair:0.35", KEY, x, clean, 10)
    assert noise.transition_error(noise.hoc(x, planted.labels, 10)[0], planted.transition) < 0.09


def test_hoc_never_takes_a_duplicated_row_for_its_own_neighbour():
    transition = noise.symmetric_transition(2, 0.25)
    clean = np.repeat(np.arange(3000) % 2, 3)
    x = np.repeat(np.random.default_rng(0).normal(size=(3000, 8)), 3, axis=0)
    estimate, _ = noise.hoc(x, noise.apply_transition(KEY, clean, transition), 2)
    np.testing.assert_allclose(estimate, transition, atol=0.03)
