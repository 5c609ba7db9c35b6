"""The divergence form against the expected loss, written out term by term."""

import itertools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import rel_entr
from scipy.stats import entropy

from peer_jax import theory
from peer_jax.losses import expected_peer_loss, peer_loss

decompose = jax.jit(jax.vmap(lambda p, h, a: theory.kl_decomposition(p, h, alpha=a)))


def expected_loss(logits, joint, alpha):
    """The mean over every example, every peer input and every peer label."""
    losses = -jax.nn.log_softmax(logits)
    pairs = losses[:, :, None, None] - alpha * losses[None, None]
    return jnp.einsum("xy,u,v,xyuv->", joint, joint.sum(1), joint.sum(0), pairs)


def sum_of_parts(logits, joint, alpha):
    parts = theory.kl_decomposition(joint, jax.nn.softmax(logits), alpha=alpha)
    return parts.attractor - alpha * parts.repeller + parts.constant


def risk(logits, joint, alpha):
    return theory.kl_decomposition(joint, jax.nn.softmax(logits), alpha=alpha).risk


@pytest.fixture
def sparse_joints(joints, rng):
    """Ten each of dense, scattered zeros, an input that never occurs, and an unused label."""
    joints[10:] *= rng.random(joints[10:].shape) < 0.6
    joints[20:30, 2] = 0
    joints[30:, :, 1] = 0
    return joints / joints.sum((1, 2), keepdims=True)


@pytest.mark.parametrize("form", [sum_of_parts, risk])
def test_value_and_gradient_are_those_of_the_expected_loss(form, sparse_joints, posteriors):
    arguments = np.log(posteriors), sparse_joints, np.resize([0, 1, 0.5, 5, -1, 2, 10], 40)
    actual, expected = (
        jax.jit(jax.vmap(jax.value_and_grad(function)))(*arguments)
        for function in (form, expected_loss)
    )
    chex.assert_tree_all_finite(actual)
    chex.assert_trees_all_close(actual, expected, atol=2e-5, rtol=1e-5)


def test_each_part_is_the_named_quantity(sparse_joints, posteriors):
    parts = decompose(sparse_joints, posteriors, np.full(40, 1.0))
    p_x, p_y = sparse_joints.sum(2, keepdims=True), sparse_joints.sum(1, keepdims=True)
    for part, left, right in [
        (parts.attractor, sparse_joints, p_x * posteriors),
        (parts.repeller, p_x * p_y, p_x * posteriors),
        (-parts.constant, sparse_joints, p_x * p_y),  # The mutual information.
    ]:
        np.testing.assert_allclose(part, rel_entr(left, right).sum((1, 2)), atol=1e-5)


def test_the_printed_order_of_arguments_has_another_gradient(joints, posteriors):
    def printed(logits, joint):
        p_x, p_y = joint.sum(1, keepdims=True), joint.sum(0, keepdims=True)
        q = p_x * jax.nn.softmax(logits)
        return jnp.sum(q * jnp.log(q / joint)) - jnp.sum(q * jnp.log(q / (p_x * p_y)))

    logits, joint = np.log(posteriors[0]), joints[0]
    wrong, right = (
        jax.jit(jax.grad(printed))(logits, joint),
        jax.jit(jax.grad(risk))(logits, joint, 1),
    )
    assert np.linalg.norm(wrong - right) > 0.2 * np.linalg.norm(right)


class TestUnderTransformations(chex.TestCase):
    @chex.variants(with_jit=True, without_jit=True)
    def test_counts_and_low_precision_give_the_hand_computed_value(self):
        posterior = jnp.array([[0.75, 0.25], [0.25, 0.75]], jnp.bfloat16)
        parts = self.variant(theory.kl_decomposition)(
            jnp.array([[3, 1], [1, 3]]), posterior, alpha=2
        )
        chex.assert_type(list(parts), jnp.float32)
        repeller, constant = np.log(4 / 3) / 2, entropy([3, 1]) - 2 * np.log(2)
        expected = [0, repeller, constant, constant - 2 * repeller]
        np.testing.assert_allclose(parts, expected, atol=1e-6)


@pytest.mark.parametrize(("alpha", "expected"), [(0.0, 0.0), (1.0, -np.inf)])
def test_a_certain_and_right_model_has_a_definite_risk(alpha, expected):
    parts = theory.kl_decomposition(jnp.eye(2), jnp.eye(2), alpha=alpha)
    assert (parts.attractor, parts.repeller, parts.risk) == (0, np.inf, expected)


def test_tables_that_are_no_distributions_give_nan_or_raise():
    half = jnp.full((2, 2), 0.5)
    assert np.isnan(theory.kl_decomposition(jnp.array([[2.0, -1], [1, 1]]), half)).all()
    assert np.isnan(theory.kl_decomposition(jnp.eye(2), 3 * half).risk)
    with pytest.raises(AssertionError):
        theory.kl_decomposition(jnp.eye(2), jnp.ones((2, 1)))


@pytest.mark.parametrize("alpha", [1.0, 3.0])
def test_sampled_peer_loss_converges_in_value_and_gradient(alpha, sparse_joints, posteriors, rng):
    joint, logits = sparse_joints[12], np.log(posteriors[12])
    exact = jax.jit(jax.value_and_grad(risk))(logits, joint, alpha)

    def error(rows):
        x, y = np.divmod(rng.choice(24, rows, p=joint.ravel()), 4)
        sampled = sampled_loss(logits, x, y, alpha)
        return max(np.abs(a - b).max() for a, b in zip(sampled, exact, strict=True))

    assert error(200_000) < min(0.005 * alpha, error(200) / 5)


@jax.jit
@jax.value_and_grad
def sampled_loss(logits, x, y, alpha):
    return peer_loss(logits[x], y, jax.random.key(0), alpha=alpha, epsilon=0.0).mean()


def test_the_batch_estimate_is_exact_for_the_empirical_distribution(posteriors, rng):
    x, y = rng.integers(6, size=50), rng.integers(4, size=50)
    counts = np.zeros((6, 4))
    np.add.at(counts, (x, y), 1)
    exact = jax.jit(theory.kl_decomposition)(counts, posteriors[0], alpha=2.0)
    estimate = jax.jit(theory.estimate_decomposition)(np.log(posteriors[0])[x], y, alpha=2.0)
    conditional_entropy = entropy(counts.ravel()) - entropy(counts.sum(1))
    expected = (
        exact.attractor + conditional_entropy,
        exact.repeller,
        entropy(counts.sum(0)),
        exact.risk,
    )
    np.testing.assert_allclose(estimate, expected, atol=1e-5)


def test_the_batch_estimate_ignores_masked_rows_and_takes_a_prior(rng):
    logits, labels, where = rng.normal(size=(8, 4)), rng.integers(4, size=8), np.arange(8) < 5
    prior = np.array([0.1, 0.2, 0.3, 0.4])
    expected = jax.jit(expected_peer_loss, static_argnames="epsilon")(
        logits[:5], labels[:5], alpha=2.0, prior=prior, epsilon=0.0
    )
    logits[5:], labels[5:] = np.nan, -1
    estimate = jax.jit(theory.estimate_decomposition)
    for given in (prior, None):
        masked = estimate(logits, labels, alpha=2.0, prior=given, where=where)
        chex.assert_trees_all_close(
            masked, estimate(logits[:5], labels[:5], alpha=2.0, prior=given), atol=1e-5
        )
    masked = estimate(logits, labels, alpha=2.0, prior=prior, where=where)
    assert masked.risk == pytest.approx(float(expected.mean()), abs=1e-5)
    assert np.isnan(estimate(logits[:5], np.array([0, 1, 2, 3, 4]), alpha=2.0, prior=None).risk)


def test_counting_a_rows_own_label_inflates_alpha():
    """Over every batch of B = 4 rows, alpha = 2 acts as alpha (B - 1) / (B - alpha) = 3."""
    joint, posterior = np.array([[0.4, 0.1], [0.2, 0.3]]), np.array([[0.7, 0.3], [0.1, 0.9]])
    cells = np.array(list(itertools.product(range(4), repeat=4)))
    chances, (x, y) = joint.ravel()[cells].prod(1), np.divmod(cells, 2)

    @jax.jit
    @jax.vmap
    def risks(logits, labels):
        own = theory.estimate_decomposition(logits, labels, alpha=2.0).risk
        return own, expected_peer_loss(logits, labels, alpha=2.0, epsilon=0.0).mean()

    own, left_out = (chances @ np.asarray(values) for values in risks(np.log(posterior)[x], y))
    at_2, at_3 = (float(risk(np.log(posterior), joint, alpha)) for alpha in (2.0, 3.0))
    assert own == pytest.approx((1 - 2 / 4) * at_3, abs=1e-5)
    assert left_out == pytest.approx(at_2, abs=1e-5)
