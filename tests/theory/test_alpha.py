"""The interval of alpha against a scan, and the upper bound."""

import jax
import numpy as np
import pytest

from peer_jax import theory
from peer_jax.noise import flip_transition, preset_transition, sparse_transition

interval, recovery, bound = map(
    jax.jit, [theory.alpha_interval, theory.recovery_interval, theory.alpha_upper_bound]
)
ALPHAS = np.linspace(-5, 15, 401)


def assert_matches_a_scan(found, joint, noise):
    noisy = joint @ noise
    scores = noisy - ALPHAS[:, None, None] * np.outer(noisy.sum(1), noisy.sum(0))
    recovers = (scores.argmax(2) == joint.argmax(1)).all(1)
    lower, upper = map(float, found)
    np.testing.assert_array_equal((lower < ALPHAS) & (upper > ALPHAS), recovers)
    return recovers.any()


def test_the_intervals_match_a_scan_of_alpha(rng):
    outcomes = set()
    for _ in range(100):
        prior = rng.dirichlet(np.full(4, 2.0))
        noise = 0.3 * np.eye(4) + 0.7 * rng.dirichlet(np.full(4, 0.5), 4)
        outcomes.add(assert_matches_a_scan(interval(noise, prior), np.diag(prior), noise))
        joint = rng.dirichlet(np.full(4, 0.2), 6) / 6
        outcomes.add(assert_matches_a_scan(recovery(joint, noise), joint, noise))
    assert outcomes == {True, False}


def test_sparse_high_noise_needs_alpha_between_4_and_6():
    found = interval(preset_transition("sparse_high", 10), np.full(10, 0.1))
    np.testing.assert_allclose(found, [4, 6], rtol=1e-5)
    assert not found.is_empty


def test_half_the_classes_is_right_for_any_informative_pairs(rng):
    for _ in range(50):
        flips = {}
        for first in range(0, 10, 2):
            flips[first, first + 1], flips[first + 1, first], _ = rng.dirichlet(np.full(3, 2.0))
        lower, upper = interval(flip_transition(10, flips), np.full(10, 0.1))
        assert lower < 5 < upper


def test_equal_label_frequencies_leave_alpha_no_say():
    prior = np.full(10, 0.1)
    assert interval(sparse_transition(10, 0.3, 0.3), prior) == (-np.inf, np.inf)
    assert interval(sparse_transition(10, 0.5, 0.5), prior).is_empty
    assert interval(sparse_transition(10, 0.6, 0.6), prior).is_empty


def test_a_class_that_never_occurs_need_not_be_recovered():
    np.testing.assert_allclose(interval(np.eye(2), np.array([1.0, 0.0])), [-np.inf, 1])


def test_a_transposed_matrix_gives_nan():
    assert np.isnan(interval(preset_transition("sparse_high", 10).T, np.full(10, 0.1))).all()


def test_the_bound_is_where_some_input_loses_its_last_positive_label(joints):
    joints[:10, 0] = joints[10:20, :, 0] = 0
    for joint in joints / joints.sum((1, 2), keepdims=True):
        product, occurs = np.outer(joint.sum(1), joint.sum(0)), joint.any(1)
        below, above = (joint - float(bound(joint)) * step * product for step in (0.999, 1.001))
        assert (below > 0).any(1)[occurs].all()
        assert not (above > 0).any(1)[occurs].all()


def test_the_printed_bound_contradicts_remark_11():
    joint = (np.eye(10) * 0.999 + 0.0001) / 10
    assert np.min(joint / 0.01) == pytest.approx(0.001)
    assert bound(joint) == pytest.approx(10, abs=0.01)
    assert np.isnan(bound(-joint))
