"""Correlated agreement: its matrices, its scores, and Lemmas 1 and 2."""

import jax
import numpy as np
import pytest

from peer_jax import theory
from peer_jax.noise import preset_transition, uniform_transition

delta, signs, measure = map(
    jax.jit, [theory.agreement_matrix, theory.sign_matrix, theory.correlation_measure]
)
estimate = jax.jit(theory.estimate_confusion, static_argnums=2)
KEY = jax.random.key(0)


def confusion(errors, prior, noise):
    """Of a classifier and a noisy label that are independent given the clean class."""
    return errors.T @ np.diag(prior) @ noise


def test_hand_computed_matrix():
    counts = np.array([[5, 1], [2, 2]])
    np.testing.assert_allclose(delta(counts), [[0.08, -0.08], [-0.08, 0.08]], atol=1e-7)
    assert measure(counts) == pytest.approx(0.16, abs=1e-6)
    with pytest.raises(AssertionError):
        measure(np.ones((2, 3)))


def test_independent_reports_have_no_positive_sign_despite_rounding(rng):
    for _ in range(20):
        assert not signs(np.outer(*rng.dirichlet(np.ones(4), 2))).any()


def test_lemma_2(rng):
    for _ in range(50):
        prior = rng.dirichlet(np.full(4, 3.0))
        errors, rates = rng.dirichlet(np.full(5, 3.0), 2)[:, :4]
        table = confusion(uniform_transition(errors), prior, uniform_transition(rates))
        scale = (1 - errors.sum()) * (1 - rates.sum())
        expected = scale * (np.diag(prior) - np.outer(prior, prior))
        np.testing.assert_allclose(delta(table), expected, atol=1e-6)
        np.testing.assert_array_equal(signs(table), np.eye(4))


def test_lemma_2_fails_when_the_rates_add_up_to_more_than_one():
    table = confusion(np.eye(4), np.full(4, 0.25), uniform_transition([0.3] * 4))
    np.testing.assert_array_equal(signs(table), 1 - np.eye(4))


def test_lemma_1_holds_for_two_classes_and_fails_for_ten():
    two, ten = (preset_transition("sparse_low", classes) for classes in (2, 10))
    np.testing.assert_array_equal(signs(two), np.eye(2))
    assert delta(ten)[0, 1] == pytest.approx(0.019, abs=1e-6)
    np.testing.assert_array_equal(signs(ten), np.kron(np.eye(5), np.ones((2, 2))))


def test_accuracy_and_the_measure_prefer_a_collapsed_classifier_but_the_determinant_does_not():
    joint = theory.noisy_joint(np.eye(10), preset_transition("sparse_high", 10))
    perfect, merged = (
        jax.jit(theory.classifier_confusion)(joint, classifier)
        for classifier in (np.arange(10), np.arange(10) | 1)
    )
    np.testing.assert_allclose([np.trace(perfect), np.trace(merged)], [0.55, 0.75], atol=1e-6)
    np.testing.assert_allclose([measure(perfect), measure(merged)], [0.45, 0.60], atol=1e-6)
    assert np.linalg.slogdet(perfect)[1] > np.linalg.slogdet(merged)[1] == -np.inf


def test_the_binary_measure_is_balanced_accuracy_rescaled(rng):
    for table in rng.dirichlet(np.ones(4), 20).reshape(20, 2, 2):
        prior = table.sum(0)
        balanced = np.mean(np.diag(table) / prior)
        assert measure(table) == pytest.approx(2 * prior.prod() * (2 * balanced - 1), abs=1e-6)


def test_sampled_scores_and_losses_have_the_exact_means(rng):
    table = rng.dirichlet(np.ones(16)).reshape(4, 4)
    predictions, labels = np.divmod(rng.choice(16, 100_000, p=table.ravel()), 4)
    weights = table - np.outer(table.sum(1), table.sum(0))
    best = np.maximum(weights, 0).sum()

    @jax.jit
    def means(predictions, labels):
        return (
            theory.expected_score(signs(table), table),
            theory.agreement_score(signs(table), predictions, labels, KEY).mean(),
            theory.generic_peer_loss(signs(table), predictions, labels, KEY).mean(),
            theory.zero_one_peer_loss(predictions, labels, KEY, 4, alpha=2.0).mean(),
        )

    zero_one = 1 - np.trace(table) - 2 * (1 - table.sum(1) @ table.sum(0))
    np.testing.assert_allclose(means(predictions, labels), [best, best, -best, zero_one], atol=0.01)


@pytest.mark.parametrize(
    ("labels", "where", "expected"),
    [
        # Two rows that disagree with each other: every peer pair is a miss.
        ([0, 1, 9], [True, True, False], [-1, -1, 0]),
        ([1, 1, 1], [True, False, False], [1, 0, 0]),
        ([-1, 1, 1], [True, False, False], [np.nan, 0, 0]),
        ([2, 1, 1], [True, False, False], [np.nan, 0, 0]),
    ],
)
def test_masks_lone_rows_and_bad_labels(labels, where, expected):
    loss = jax.jit(theory.zero_one_peer_loss, static_argnums=3)
    actual = loss(np.array([0, 1, 0]), np.array(labels), KEY, 2, where=np.array(where))
    np.testing.assert_array_equal(actual, expected)


def test_estimated_confusion_counts_the_unmasked_rows():
    predictions, labels = np.array([0, 0, 1, 1, 7]), np.array([0, 1, 1, 1, -1])
    where = np.arange(5) < 4
    expected = [[0.25, 0.25], [0, 0.5]]
    np.testing.assert_array_equal(estimate(predictions, labels, 2, where=where), expected)
    soft = np.array([[1, 0], [0.5, 0.5], [0.5, 0.5], [0, 1], [np.nan, np.nan]])
    np.testing.assert_array_equal(estimate(soft, labels, 2, where=where), expected)
    for rows in (np.ones(5, bool), np.zeros(5, bool)):
        assert np.isnan(estimate(predictions, labels, 2, where=rows)).all()
