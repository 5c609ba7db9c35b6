"""`auto` on features, against planted noise and exact posteriors."""

import json
from concurrent.futures import ThreadPoolExecutor

import jax
import joblib
import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import load_digits, make_circles
from threadpoolctl import threadpool_info, threadpool_limits

from peer_jax.auto import blend
from peer_jax.auto.blended import predict_proba
from peer_jax.data.dataset import Examples
from peer_jax.noise import plant_noise


def fit(x, labels, classes, *, seed, weights=None, **options):
    return blend.fit(
        Examples(x, np.asarray(labels), weights=weights), classes, seed=seed, **options
    )


def flip(truth, transition, seed=77):
    chances = np.cumsum(transition, axis=1)[truth, :-1]
    return (np.random.default_rng(seed).random((len(truth), 1)) > chances).sum(axis=1)


def accuracy(fitted, x, truth):
    return np.mean(predict_proba(fitted.predictor, x).argmax(axis=1) == truth)


def blobs(rows, classes=3, distance=6.0, seed=0):
    truth = np.arange(rows) % classes
    noise = np.random.default_rng(seed).normal(size=(rows, classes))
    return distance * np.eye(classes)[truth] + noise, truth


def test_circles_where_one_label_is_the_majority_of_both_classes():
    x, truth = make_circles(5000, noise=0.08, factor=0.5, random_state=0)
    transition = np.array([[0.35, 0.65], [0.15, 0.85]])
    fitted = fit(x[:4000], flip(truth[:4000], transition), 2, seed=0)
    assert accuracy(fitted, x[4000:], truth[4000:]) > 0.95
    np.testing.assert_allclose(fitted.transition, transition, atol=0.03)


def test_xor_among_idle_columns():
    x = np.random.default_rng(0).uniform(-1, 1, (2500, 10))
    truth = (x[:, 2] * x[:, 7] > 0).astype(int)
    fitted = fit(x[:1500], flip(truth[:1500], [[0.8, 0.2], [0.2, 0.8]]), 2, seed=0)
    assert accuracy(fitted, x[1500:], truth[1500:]) > 0.94


@pytest.mark.parametrize("rate", [0.0, 0.4])
def test_digits_with_pair_flips_or_none(rate):
    x, truth = load_digits(return_X_y=True)
    labels = flip(truth, (1 - rate) * np.eye(10) + rate * np.roll(np.eye(10), 1, axis=1))
    train = np.arange(len(x)) % 2 == 0
    fitted = fit(x[train].astype(np.uint8), labels[train], 10, seed=0)
    assert accuracy(fitted, x[~train], truth[~train]) > (0.92 if rate else 0.965)
    mistakes = fitted.audit.is_issue != (labels != truth)[train]
    assert mistakes.mean() < (0.04 if rate else 0.01)


@pytest.mark.parametrize("rate", [0.0, 0.25])
def test_a_rare_overlapping_class_gets_clean_accuracy_and_probabilities(rate):
    rng = np.random.default_rng(0)
    truth = (rng.random(10_000) < 0.1).astype(int)
    x = rng.normal(size=(10_000, 3)) + np.outer(truth, [2.5, 0, 0])
    exact = 1 / (1 + 9 * np.exp(2.5**2 / 2 - 2.5 * x[5000:, 0]))
    labels = flip(truth[:5000], [[1 - rate, rate], [rate, 1 - rate]])
    fitted = fit(x[:5000], labels, 2, seed=0)
    assert accuracy(fitted, x[5000:], truth[5000:]) > np.mean((exact > 0.5) == truth[5000:]) - 0.01
    assert np.abs(predict_proba(fitted.predictor, x[5000:])[:, 1] - exact).mean() < 0.03


def test_a_flipped_rare_class_without_a_pure_region_is_not_inflated():
    rng = np.random.default_rng(202)
    truth = (rng.random(25_000) < 0.1).astype(int)
    x = rng.normal(size=(25_000, 5)) + np.outer(truth, [1.5, 0, 0, 0, 0])
    bayes = np.mean((1.5 * x[5000:, 0] - 1.5**2 / 2 > np.log(9)) == truth[5000:])
    for seed in range(3):
        fitted = fit(x[:5000], flip(truth[:5000], [[0.8, 0.2], [0.2, 0.8]], seed), 2, seed=0)
        assert accuracy(fitted, x[5000:], truth[5000:]) > bayes - 0.01


@pytest.mark.parametrize("noise", ["sparse:0.65,0.15", "symmetric:0.04"])
def test_flips_in_tight_clusters_are_not_taken_for_soft_probabilities(noise):
    rng = np.random.default_rng(1)
    truth = rng.integers(2, size=4500)
    x = truth[:, None] + 0.02 * rng.normal(size=(4500, 3))
    rows = rng.permutation(4500)[1500:]
    labels = plant_noise(noise, jax.random.key(1), None, truth[rows], 2).labels
    flags = fit(x[rows], labels, 2, seed=1).audit.is_issue
    assert np.mean(flags != (labels != truth[rows])) < 0.002


@pytest.mark.parametrize(("rows", "columns", "classes", "seed"), [(80, 500, 2, 0), (435, 27, 2, 1)])
def test_unrelated_labels_are_not_memorised(rows, columns, classes, seed):
    rng = np.random.default_rng(seed)
    fitted = fit(rng.normal(size=(rows, columns)), rng.integers(classes, size=rows), 2, seed=0)
    assert not fitted.audit.learnt
    assert not fitted.audit.is_issue.any()
    assert fitted.audit.agreement < 0.7


def test_a_chance_trend_among_flips_does_not_move_a_boundary_out_of_a_gap():
    x, truth = blobs(300)
    flipped = np.arange(300) % 15 == 9
    fitted = fit(x[6:], np.where(flipped, 1, truth)[6:], 3, seed=0)
    np.testing.assert_array_equal(fitted.audit.is_issue, flipped[6:])


def embedding(shares):
    rng = np.random.default_rng(0)
    truth = rng.choice(4, 2000, p=shares)
    return 3.3 * np.eye(40)[truth] + rng.normal(size=(2000, 40)), truth


def test_flips_among_separate_classes_are_found_in_small_tables():
    flipped, found = np.arange(300) % 15 == 9, []
    for seed in range(10, 15):
        x, truth = blobs(300, seed=seed)
        flags = fit(x, np.where(flipped, 1, truth), 3, seed=seed).audit.is_issue
        assert not flags[~flipped].any()
        found.append(flags[flipped].mean())
    assert np.mean(found) >= 0.95


def log_loss_on_a_weak_outcome(seed):
    """From 200 rows of a few categories. The true probabilities score 0.52."""
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.random(2200) < 0.25, rng.integers(3, size=(2200, 3))]).astype(float)
    labels = np.int32(rng.random(2200) < expit(2.0 * x[:, 0] + 0.4 * x[:, 1] - 1.9))
    fitted = fit(x[:200], labels[:200], 2, seed=seed)
    chances = predict_proba(fitted.predictor, x[200:])[np.arange(2000), labels[200:]]
    return -np.log(chances + 1e-7).mean()


@pytest.mark.parametrize("seed", [0, 6, 9, 11])  # Draws in which clusters would tie with the blend.
def test_a_two_valued_column_is_no_gap_between_classes(seed):
    assert log_loss_on_a_weak_outcome(seed) < 1  # Certainty scores over 3.


@pytest.mark.parametrize("seed", [5, 7])  # Draws that look much like flips.
def test_noise_that_is_in_doubt_does_not_make_the_classifier_certain(seed):
    assert log_loss_on_a_weak_outcome(seed) < 1.25  # Correcting for all of it scores 1.5 and 2.4.


def test_a_known_prior_overrules_a_rule_that_falls_back_on_one_label():
    x, truth = embedding([0.25] * 4)
    luck = np.random.default_rng(1).normal(size=2000)
    labels = np.where(x[np.arange(2000), truth] + 0.7 * x[:, 20] + luck > 2.8, truth, 0)
    fitted = fit(x, labels, 4, seed=0, class_prior=np.full(4, 0.25))
    assert np.mean(labels == truth) < 0.78
    assert np.mean(fitted.audit.suggested == truth) > 0.95


@pytest.mark.parametrize("told", [False, True])
def test_truly_unequal_classes_are_left_alone(told):
    x, truth = embedding([0.5, 0.25, 0.15, 0.1])
    shares = np.bincount(truth) / 2000
    audit = fit(x, truth, 4, seed=0, class_prior=shares if told else None).audit
    assert audit.is_issue.mean() < 0.01
    np.testing.assert_allclose(audit.class_prior, shares, atol=0.01)


@pytest.mark.parametrize(("intercept", "slope"), [(-1.2, 1.2), (-3.2, 0.9), (0.0, 1.5)])
def test_a_random_outcome_keeps_its_labels_and_its_probabilities(intercept, slope):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(8000, 6))
    exact = expit(intercept + slope * x[:, :4].sum(axis=1) / 2)
    fitted = fit(x[:4000], np.int32(rng.random(4000) < exact[:4000]), 2, seed=0)
    assert fitted.audit.is_issue.mean() < 0.02
    assert fitted.audit.noise_range[0] < 0.02
    assert np.abs(predict_proba(fitted.predictor, x[4000:])[:, 1] - exact[4000:]).mean() < 0.03


def test_pairs_of_classes_that_mostly_carry_one_label_are_told_apart():
    x, truth = blobs(8000, classes=4, distance=4.0)
    labels = flip(truth[:6000], np.kron(np.eye(2), [[0.3, 0.7], [0.15, 0.85]]))
    fitted = fit(x[:6000], labels, 4, seed=0)
    low, high = fitted.audit.noise_range
    assert accuracy(fitted, x[6000:], truth[6000:]) > 0.93
    assert low <= np.mean(labels != truth[:6000]) <= high < low + 0.2


def test_skew_and_a_wild_cell_do_not_hurt():
    x, truth = blobs(900, distance=3.0)
    skewed = np.exp(1.5 * x)
    skewed[7, 0] = 1e25
    plain, wild = (
        accuracy(
            fit(own[:600], truth[:600], 3, seed=0, learners=["linear", "kernel"]),
            own[600:],
            truth[600:],
        )
        for own in (x, skewed)
    )
    assert wild > plain - 0.02 > 0.9


def test_weights_count_and_rows_without_any_are_only_audited():
    x, truth = blobs(1200, classes=2, distance=1.0)
    heavy = predict_proba(fit(x, truth, 2, seed=0, weights=1 + 3.0 * truth).predictor, x)
    assert np.abs(heavy[:, 1] - expit(x[:, 1] - x[:, 0] + np.log(4))).mean() < 0.04

    x, truth = blobs(600, classes=2)
    ignored = np.arange(600) >= 200
    fitted = fit(x, truth ^ ignored, 2, seed=0, weights=1.0 - ignored)
    assert accuracy(fitted, x, truth) > 0.99
    assert np.mean(fitted.audit.score[ignored] > fitted.audit.score[~ignored].max()) > 0.95


def test_rows_beyond_the_limit_are_audited_and_every_label_trains(monkeypatch):
    monkeypatch.setattr(blend, "MOST_TRAINING_ROWS", 300)
    x, truth = blobs(3000)
    labels = flip(truth, 0.7 * np.eye(3) + 0.1)
    x[0], labels[0], truth[0] = -9, 3, 3
    fitted = fit(x, labels, 4, seed=0)
    assert 300 <= fitted.settings["training_rows"] <= 301
    assert np.mean(fitted.audit.suggested == truth) > 0.99


def test_the_result_depends_on_the_seed_but_not_on_the_cores(monkeypatch):
    x, truth = blobs(600, distance=2)
    scores = []
    for cores, seed in ((1, 0), (3, 0), (3, 1)):
        monkeypatch.setattr(joblib, "cpu_count", lambda cores=cores: cores)
        scores.append(fit(x, flip(truth, 0.7 * np.eye(3) + 0.1), 3, seed=seed).audit.score)
    np.testing.assert_array_equal(scores[0], scores[1])
    assert not np.array_equal(scores[1], scores[2])


def test_fits_in_threads_give_blas_its_threads_back():
    def blas_threads():
        return {own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas"}

    with threadpool_limits(2, "blas"), ThreadPoolExecutor(2) as pool:
        before = blas_threads()
        list(pool.map(lambda rows: fit(*blobs(rows), 3, seed=0), (60, 1500)))
        assert blas_threads() == before


X, TRUTH = blobs(60)
AWKWARD = {
    "two rows": (X[:2], [0, 1], 2),
    "one row a class": (np.eye(5), range(5), 5),
    "a class with one row": (np.vstack([X, [[-9, -9, -9]]]), [*TRUTH, 3], 4),
    "an absent class": (X, TRUTH, 5),
    "constant and huge columns": (np.column_stack([1e12 + 1e3 * X, np.ones(60)]), TRUTH, 3),
    "booleans, repeated": (np.eye(3, dtype=bool)[TRUTH], TRUTH, 3),
    "far more columns than rows": (X @ np.random.default_rng(0).normal(size=(3, 5000)), TRUTH, 3),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_tables_keep_their_labels(case):
    x, labels, classes = AWKWARD[case]
    fitted = fit(x, np.array(labels), classes, seed=0)
    probabilities = predict_proba(fitted.predictor, x)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities.argmax(axis=1).tolist() == list(labels)
    assert not fitted.audit.is_issue.any()
    assert predict_proba(fitted.predictor, x[:0]).shape == (0, classes)
    json.dumps([fitted.settings, fitted.history], allow_nan=False)


def test_constant_inputs_predict_the_label_frequencies():
    fitted = fit(np.ones((80, 2)), (np.arange(80) < 20).astype(int), 2, seed=0)
    assert not fitted.audit.learnt
    np.testing.assert_allclose(
        predict_proba(fitted.predictor, np.ones((1, 2))), [[0.75, 0.25]], atol=0.01
    )
