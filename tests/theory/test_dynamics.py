"""Chapter 3 against automatic differentiation and against the simulated dynamics."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

from peer_jax import theory
from peer_jax.theory import Case

FEATURES = np.random.default_rng(1).normal(size=(6, 3)).astype(np.float32)
# Uniform labels, so the first input's weights are proportional to .25, .15, -.19 and -.21.
JOINT = np.array([[0.5, 0.4, 0.06, 0.04], [0.0, 0.1, 0.44, 0.46]]) / 2

optimal, steady_state, stability, classify = map(
    jax.jit,
    [theory.optimal_posterior, theory.steady_state, theory.stability, theory.classify_state],
)


def network(params):
    return jnp.tanh(FEATURES @ params["hidden"]) @ params["output"]


def risk(posterior, joint, alpha, epsilon):
    weights = joint - alpha * jnp.outer(joint.sum(1), joint.sum(0))
    return -jnp.sum(weights * jnp.log(posterior + epsilon))


@jax.jit
def settle(joint, logits, alpha=1.0, epsilon=1e-5):
    steps = {"steps": 30_000, "record_every": 30_000}
    return theory.simulate(joint, logits, alpha=alpha, epsilon=epsilon, learning_rate=3.0, **steps)[
        -1
    ]


@pytest.fixture
def params(rng):
    return {"hidden": rng.normal(size=(3, 5)), "output": rng.normal(size=(5, 4))}


@jax.jit
def variations(joint, params, alpha, epsilon):
    """(dh, dR) by the formulas, by differentiating one step, and by the simulator."""
    settings = {"alpha": alpha, "epsilon": epsilon}

    def posterior(params):
        return jax.nn.softmax(network(params))

    def loss(params):
        return risk(posterior(params), joint, alpha, epsilon)

    def after_step(rate):
        moved = jax.tree.map(lambda w, g: w - rate * g, params, jax.grad(loss)(params))
        return posterior(moved), loss(moved)

    dh = theory.posterior_variation(joint, params, model=network, learning_rate=0.5, **settings)
    formulas = dh, theory.risk_variation(joint, posterior(params), dh, **settings)
    path = theory.simulate(joint, params, model=network, learning_rate=0.5, steps=1, **settings)
    stepped = jnp.stack([posterior(params), after_step(0.5)[0]])
    return formulas, jax.jvp(after_step, (0.0,), (0.5,))[1], path, stepped


@pytest.mark.parametrize(("alpha", "epsilon"), [(1.0, 0.0), (3.0, 0.0), (0.5, 0.05), (2.0, 1e-5)])
def test_variations_and_the_simulator_match_automatic_differentiation(
    alpha, epsilon, joints, params
):
    for joint in joints[:5]:
        formulas, derivatives, path, stepped = variations(joint, params, alpha, epsilon)
        for formula, derivative in zip(formulas, derivatives, strict=True):
            np.testing.assert_allclose(formula, derivative, rtol=1e-4, atol=1e-6)
        np.testing.assert_allclose(path, stepped, atol=1e-5)


def test_equation_3_1_as_printed(joints, params):
    flat, unravel = ravel_pytree(params)
    slopes = np.asarray(jax.jit(jax.jacobian(lambda w: network(unravel(w))))(flat))
    h, joint = np.asarray(jax.jit(lambda p: jax.nn.softmax(network(p)))(params)), joints[0]
    g = -slopes + np.einsum("xy,xyi->xi", h, slopes)[:, None]
    weights = joint - np.outer(joint.sum(1), joint.sum(0))
    printed = h * 0.5 * np.einsum("uv,xyi,uvi->xy", weights, g, g)
    np.testing.assert_allclose(variations(joint, params, 1.0, 0.0)[0][0], printed, atol=1e-6)


def test_a_schedule_counts_steps_across_records():
    """With no floor and alpha = 1, each step adds the weights to the logits."""

    def schedule(step):
        return jnp.where(step < 4, 0.0, 1.0)

    path = theory.simulate(
        JOINT, np.zeros((2, 4)), alpha=schedule, epsilon=0.0, steps=6, record_every=2
    )
    moves = np.diff(np.log(path), axis=0)
    moves -= moves.mean(2, keepdims=True)
    np.testing.assert_allclose(moves[2], 2 * (JOINT - 1 / 8), atol=1e-5)
    assert np.abs(moves[1] - moves[2]).max() > 0.05
    with pytest.raises(ValueError, match="multiple of record_every"):
        theory.simulate(JOINT, np.zeros((2, 4)), steps=5, record_every=2)


def test_proposition_1_every_interior_state_can_descend(joints, posteriors):
    for joint, posterior in zip(joints, posteriors, strict=True):
        direction = joint - np.outer(joint.sum(1), joint.sum(0))  # Its rows sum to 0.
        assert jax.jit(theory.risk_variation)(joint, posterior, direction) < 0
        assert np.isnan(steady_state(joint, np.ones((6, 4), bool))).all()
        assert not stability(joint, posterior).steady.any()


def test_proposition_1_fails_for_a_small_alpha_and_for_uninformative_inputs():
    interior = np.array([0.475, 0.375, 0.035, 0.015]) / 0.9
    np.testing.assert_allclose(settle(JOINT, np.zeros((2, 4)), 0.1)[0], interior, atol=1e-4)
    assert stability(JOINT, np.stack([interior] * 2), alpha=0.1).stable[0]
    flat = stability(np.outer([0.3, 0.7], [0.1, 0.2, 0.3, 0.4]), np.stack([interior] * 2))
    assert flat.steady.all() and not flat.stable_on_face.any()


@pytest.mark.parametrize("epsilon", [0.0, 1e-5])
def test_proposition_2_no_step_leaves_a_face(epsilon, joints, params):
    def on_a_face(params):
        return network(params).at[0, 1].add(-1e4)

    variation = jax.jit(partial(theory.posterior_variation, model=on_a_face))
    dh = np.asarray(variation(joints[0], params, epsilon=epsilon))
    assert np.isfinite(dh).all()
    assert np.argwhere(dh == 0).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("epsilon", "expected"), [(1e-5, [0.625, 0.375, 0, 0]), (0.0, [1, 0, 0, 0])]
)
def test_the_thesis_steady_state_needs_the_floor(epsilon, expected):
    np.testing.assert_allclose(
        settle(JOINT, np.zeros((2, 4)), 1.0, epsilon)[0], expected, atol=1e-4
    )


@pytest.mark.parametrize(
    ("alpha", "epsilon"), [(1.0, 1e-3), (0.5, 0.05), (1.3, 0.05), (30.0, 0.05)]
)
def test_no_state_has_less_risk_than_the_optimal_one(alpha, epsilon, joints):
    grid = np.array([c for c in np.ndindex(31, 31, 31) if sum(c) <= 30]) / 30
    grid = np.column_stack([grid, 1 - grid.sum(1)])
    for joint in joints:
        weights = joint - alpha * np.outer(joint.sum(1), joint.sum(0))
        best = np.asarray(optimal(joint, alpha=alpha, epsilon=epsilon))
        np.testing.assert_allclose(best.sum(1), 1, atol=1e-5)
        least = (-weights @ np.log(grid + epsilon).T).min(1)
        assert (-(weights * np.log(best + epsilon)).sum(1) <= least + 1e-5).all()
        assert stability(joint, best, alpha=alpha, epsilon=epsilon).stable.all()


@pytest.mark.parametrize(
    ("support", "state", "on_face", "stable"),
    [
        ([1, 1, 0, 0], [0.625, 0.375, 0, 0], True, True),
        # Positively correlated, which the thesis calls stable; but label 0 invades.
        ([0, 1, 0, 0], [0, 1, 0, 0], True, False),
        ([0, 0, 1, 1], [0, 0, 0.475, 0.525], False, False),
        ([0, 0, 1, 0], [0, 0, 1, 0], True, False),
    ],
)
def test_stability_predicts_what_a_nudge_does(support, state, on_face, stable):
    support = np.array([support] * 2, bool)
    np.testing.assert_allclose(steady_state(JOINT, support, epsilon=0.0)[0], state, atol=1e-6)
    h = np.nan_to_num(steady_state(JOINT, support, epsilon=0.01), nan=0.25)
    assert [flag[0] for flag in stability(JOINT, h, epsilon=0.01)] == [True, on_face, stable]
    assert (
        np.abs(jax.jit(theory.posterior_variation)(JOINT, np.log(h + 1e-30), epsilon=0.01)[0]).max()
        < 1e-6
    )
    nudge = np.array([[1, 2, 3, 1]]) * 1e-3
    for start, returns in [(h + nudge * support + 1e-30, on_face), (h + nudge, stable)]:
        end = settle(JOINT, np.log(start), 1.0, 0.01)
        assert (np.abs(end - h)[0].max() < 0.01) == returns


def test_above_the_bound_a_wrong_vertex_traps_the_model():
    wrong = np.eye(4)[[2, 0]]
    assert theory.alpha_upper_bound(JOINT) < 3
    assert stability(JOINT, wrong, alpha=3.0, epsilon=0.01).stable.all()
    np.testing.assert_allclose(settle(JOINT, 5 * wrong, 3.0, 0.01), wrong, atol=1e-3)


@pytest.mark.parametrize(
    ("state", "case"),
    [
        ([[0.6, 0.4, 1e-4, 0], [0, 0, 0, 1]], Case.POSITIVE),
        ([[0, 0, 0.5, 0.5], [1, 0, 0, 0]], Case.NEGATIVE),
        ([[1.0, 0, 0, 0], [1, 0, 0, 0]], Case.MIXED),
        ([[0.9, 0, 0.1, 0], [0, 0, 0, 1]], Case.UNSETTLED),
        ([[np.nan] * 4, [0, 0, 0, 1]], Case.UNSETTLED),
    ],
)
def test_cases(state, case):
    # The third input never occurs, so its prediction has no say.
    assert classify(np.vstack([JOINT, np.zeros(4)]), np.array([*state, [0.25] * 4])) == case
