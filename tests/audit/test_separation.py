import numpy as np
from scipy.special import expit, softmax

from peer_jax.audit import audit_labels, clean_probabilities
from peer_jax.noise import named_transition


def test_a_large_set_whose_classes_mostly_carry_their_partners_label():
    rng = np.random.default_rng(0)
    transition, clean = named_transition("sparse_high", 10), np.arange(40_000) % 10
    labels = (rng.random((len(clean), 1)) > transition[clean].cumsum(axis=1)).sum(axis=1)
    posterior = softmax(3 * (3 * np.eye(10)[clean] + rng.normal(size=(len(clean), 10))), axis=1)
    # As from least squares: blurred towards the label frequencies, and rough.
    rough = np.abs(0.8 * posterior @ transition + 0.02 + rng.normal(0, 0.01, posterior.shape))
    rough /= rough.sum(axis=1, keepdims=True)
    audit = audit_labels(labels, rough)
    found = clean_probabilities(audit.calibration, rough).argmax(axis=1)
    assert np.mean(found == clean) > np.mean(posterior.argmax(axis=1) == clean) - 0.02
    np.testing.assert_allclose(audit.class_prior, 0.1, atol=0.015)


def test_a_rare_overlapping_class_is_not_taken_for_a_flipped_one():
    rng = np.random.default_rng(1)
    labels = np.int32(rng.random(6000) < 0.1)
    rare = expit(1.2 * (rng.normal(size=6000) + 1.2 * labels) - 0.72 + np.log(1 / 9))
    assert audit_labels(labels, np.stack([1 - rare, rare], axis=1)).is_issue.mean() < 0.005
