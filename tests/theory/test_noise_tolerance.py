"""Theorems 1 and 2 and Remarks 5 and 8 by exact expectation, and where each stops."""

import itertools

import jax
import numpy as np
import pytest

from peer_jax import theory
from peer_jax.noise import preset_transition, sparse_transition, uniform_transition

risk, corrupt, weights, bayes, correlated = map(
    jax.jit,
    [
        theory.correlation_risk,
        theory.noisy_joint,
        theory.correlation_weights,
        theory.bayes_classifier,
        theory.correlation_classifier,
    ],
)
EVERY_CLASSIFIER = np.array(list(itertools.product(range(4), repeat=6)))


@jax.jit
def best_by_search(joint):
    """Among all 4,096 classifiers: least 0-1 peer risk, most accurate, largest tr(Delta)."""

    def merits(classifier):
        confusion = theory.classifier_confusion(joint, classifier)
        peer_risk = theory.correlation_risk(joint, theory.zero_one_losses(classifier, 4))
        return -peer_risk, confusion.trace(), theory.correlation_measure(confusion)

    table = jax.numpy.asarray(EVERY_CLASSIFIER)
    return [table[merit.argmax()] for merit in jax.vmap(merits)(table)]


def balanced(joint):
    return joint / joint.sum(0) / joint.shape[1]


def uniform_noise(rng):
    """A random uniform off-diagonal noise, and 1 - sum(e)."""
    *rates, rest = rng.dirichlet(np.full(5, 3.0))
    return uniform_transition(rates), rest


def test_the_optimal_classifiers_are_optimal(joints):
    for joint in joints:
        least_risk, most_accurate, most_correlated = best_by_search(joint)
        np.testing.assert_array_equal(bayes(joint), most_accurate)
        np.testing.assert_array_equal(correlated(joint), most_correlated)
        np.testing.assert_array_equal(correlated(joint), least_risk)


def test_theorem_1_for_any_loss(joints, rng):
    for joint in joints:
        (noise, scale), losses = uniform_noise(rng), rng.normal(size=(6, 4))
        assert risk(corrupt(joint, noise), losses) == pytest.approx(
            scale * float(risk(joint, losses)), abs=1e-6
        )


@pytest.mark.parametrize(
    ("noise", "alpha"),
    [(sparse_transition(4, 0.3, 0.2), 1.0), (uniform_transition([0.15] * 4), 2.0)],
)
def test_theorem_1_fails_for_sparse_noise_or_another_alpha(noise, alpha, joints, rng):
    """No affine map relates the two risks: the noise reverses the order of some two models."""
    joint, models = joints[0], rng.normal(size=(30, 6, 4))
    clean, noisy = (
        [risk(table, losses, alpha=alpha) for losses in models]
        for table in (joint, corrupt(joint, noise))
    )
    assert np.abs(noisy - np.polyval(np.polyfit(clean, noisy, 1), clean)).max() > 0.01
    assert (np.argsort(clean) != np.argsort(noisy)).any()


def test_any_binary_noise_scales_the_risk_and_only_informative_noise_keeps_its_sign(rng):
    for up, down in rng.random((60, 2)):
        joint, losses = rng.dirichlet(np.ones(12)).reshape(6, 2), rng.normal(size=(6, 2))
        noisy = corrupt(joint, sparse_transition(2, up, down))
        expected = (1 - up - down) * float(risk(joint, losses))
        assert risk(noisy, losses) == pytest.approx(expected, abs=1e-6)
        same = np.asarray(correlated(noisy)) == np.asarray(correlated(joint))
        assert same.all() if up + down < 1 else not same.any()


def test_theorem_2(joints, rng):
    for joint in map(balanced, joints):
        noisy = corrupt(joint, uniform_noise(rng)[0])
        np.testing.assert_array_equal(best_by_search(noisy)[0], joint.argmax(1))


def test_theorem_2_fails_on_unequal_priors():
    joint = np.array([[0.6, 0.0], [0.25, 0.15]])
    noisy = corrupt(joint, uniform_transition([0.1, 0.1]))
    assert (bayes(joint).tolist(), correlated(noisy).tolist()) == ([0, 0], [0, 1])


def test_theorem_2_fails_when_the_rates_add_up_to_more_than_one(joints):
    joint = balanced(joints[0])
    noisy = corrupt(joint, uniform_transition([0.3] * 4))
    np.testing.assert_array_equal(best_by_search(noisy)[0], joint.argmin(1))


def test_remark_5_a_noise_that_moves_only_the_bayes_classifier():
    joint = np.array([[0.4, 0.1], [0.1, 0.4]])
    noisy = corrupt(joint, sparse_transition(2, 0.8, 0.1))
    assert bayes(joint).tolist() == correlated(joint).tolist() == [0, 1]
    assert (bayes(noisy).tolist(), correlated(noisy).tolist()) == ([1, 1], [0, 1])


def test_remark_5_a_noise_that_moves_only_the_correlation_classifier():
    joint = np.array([[5, 4, 1], [0, 10, 0], [0, 0, 10], [10, 0, 0], [0, 0, 10]])
    noisy = corrupt(joint, np.array([[1, 0, 0], [0, 1, 0], [0.4, 0, 0.6]]))
    assert bayes(joint).tolist() == correlated(joint).tolist() == [0, 1, 2, 0, 2]
    assert bayes(noisy).tolist() == [0, 1, 2, 0, 2]
    assert correlated(noisy).tolist() == [1, 1, 2, 0, 2]


def test_remark_8(joints, rng):
    for joint in map(balanced, joints):
        noise, scale = uniform_noise(rng)
        noisy = corrupt(joint, noise)
        np.testing.assert_allclose(weights(noisy), scale * weights(joint), atol=1e-7)
        np.testing.assert_array_equal(
            np.argmax(jax.jit(theory.optimal_posterior)(noisy), axis=1), joint.argmax(1)
        )


def test_remark_8_fails_for_sparse_noise_so_alpha_1_does_not_cancel_it():
    noisy = corrupt(np.eye(10), preset_transition("sparse_high", 10))
    np.testing.assert_array_equal(correlated(noisy), np.arange(10) | 1)
    np.testing.assert_array_equal(correlated(noisy, alpha=5.0), np.arange(10))


def test_the_thesis_column_stochastic_matrix_is_refused():
    noisy = corrupt(np.eye(2), sparse_transition(2, 0.7, 0.2).T)
    assert np.isnan(noisy).all()
    assert correlated(noisy).tolist() == [-1, -1]
