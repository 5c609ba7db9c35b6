import json

import jax
import numpy as np
import pytest
from sklearn.datasets import load_digits, make_circles
from sklearn.linear_model import LogisticRegression

from peer_jax.audit.calibration import normalise, unchanged
from peer_jax.audit.likelihood import NoiseModel
from peer_jax.noise import plant_noise
from peer_jax.run import auto_blocks, auto_features, auto_search
from peer_jax.run.auto_basis import expand, linear_basis, with_kernel
from peer_jax.run.auto_features import fit, predict_proba
from peer_jax.run.auto_folds import Folds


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
    assert set(np.argsort(fitted.predictor.arrays["metric"])[-2:]) == {2, 7}


@pytest.mark.parametrize("rate", [0.0, 0.4])
def test_digits_with_pair_flips_or_none(rate):
    x, truth = load_digits(return_X_y=True)
    labels = flip(truth, (1 - rate) * np.eye(10) + rate * np.roll(np.eye(10), 1, axis=1))
    train = np.arange(len(x)) % 2 == 0
    fitted = fit(x[train].astype(np.uint8), labels[train], 10, seed=0)
    assert accuracy(fitted, x[~train], truth[~train]) > (0.92 if rate else 0.97)
    mistakes = fitted.audit.is_issue != (labels != truth)[train]
    assert mistakes.mean() < (0.03 if rate else 0.01)


def test_a_restart_escapes_an_optimum_that_splits_one_class_and_merges_two():
    x, truth = load_digits(return_X_y=True)
    test, train = np.split(np.random.default_rng(101).permutation(len(x)), [len(x) // 3])
    labels = plant_noise("pair:0.4", jax.random.key(101), None, truth[train], 10).labels
    assert accuracy(fit(x[train], labels, 10, seed=101), x[test], truth[test]) > 0.95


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
    np.testing.assert_array_equal(flags, labels != truth[rows])


@pytest.mark.parametrize(("rows", "columns", "classes", "seed"), [(80, 500, 2, 0), (435, 27, 2, 1)])
def test_unrelated_labels_are_not_memorised(rows, columns, classes, seed):
    rng = np.random.default_rng(seed)
    fitted = fit(rng.normal(size=(rows, columns)), rng.integers(classes, size=rows), 2, seed=0)
    assert not fitted.audit.learnt
    assert not fitted.audit.is_issue.any()
    assert fitted.audit.agreement < 0.65


def test_the_metric_is_not_learnt_from_luck():
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(300, 28)).astype(np.float32)
        basis, _ = auto_search.choose_basis(x, rng.integers(2, size=300), 2, rng)
        assert np.ptp(basis.metric) == 0


def test_a_chance_trend_among_flips_does_not_move_a_boundary_out_of_a_gap():
    x, truth = blobs(300)
    flipped = np.arange(300) % 15 == 9
    fitted = fit(x[6:], np.where(flipped, 1, truth)[6:], 3, seed=0)
    np.testing.assert_array_equal(fitted.audit.is_issue, flipped[6:])


def embedding(shares):
    rng = np.random.default_rng(0)
    truth = rng.choice(4, 2000, p=shares)
    return 3.3 * np.eye(40)[truth] + rng.normal(size=(2000, 40)), truth


def test_clusters_overrule_a_rule_that_falls_back_on_one_label():
    x, truth = embedding([0.25] * 4)
    luck = np.random.default_rng(1).normal(size=2000)
    labels = np.where(x[np.arange(2000), truth] + 0.7 * x[:, 20] + luck > 2.8, truth, 0)
    fitted = fit(x, labels, 4, seed=0)
    assert np.mean(labels == truth) < 0.78
    assert np.mean(fitted.audit.suggested == truth) > 0.95
    assert fitted.settings["model"] == "clusters"


def test_clusters_leave_truly_unequal_classes_alone():
    x, truth = embedding([0.5, 0.25, 0.15, 0.1])
    audit = fit(x, truth, 4, seed=0).audit
    assert audit.is_issue.mean() < 0.01
    np.testing.assert_allclose(audit.class_prior, np.bincount(truth) / 2000, atol=0.01)


def small_folds(labels=None):
    x, truth = blobs(90, distance=1.5)
    x = x.astype(np.float32)
    basis = linear_basis(x, np.random.default_rng(0))
    return Folds(basis, x, truth if labels is None else labels, 3)


def test_each_fold_is_the_logistic_regression_of_its_training_rows():
    folds = small_folds()
    identity = NoiseModel(unchanged(3), np.eye(3), np.full(3, 1 / 3), 0.0, 0.0, 0.0)
    forward = folds.fit_forward(folds.origin, 0.5, 100, np.eye(3), None)
    posterior = folds.fit_posterior(folds.origin, 0.5, 100, identity)
    x, train = folds.features[:, :-1], folds.fold != 4
    reference = LogisticRegression(C=2, tol=1e-8).fit(x[train], folds.labels[train])
    for weights in (forward, posterior):
        held_out = folds.held_out(weights).T[~train]
        np.testing.assert_allclose(held_out, reference.predict_proba(x[~train]), atol=0.005)


def test_a_folds_model_ignores_its_own_rows_labels_in_every_kind_of_round():
    transition = 0.7 * np.eye(3) + 0.1
    model = NoiseModel(unchanged(3), transition, np.full(3, 1 / 3), 0.0, 0.0, 0.0)
    predictions = []
    for shift in (0, 1):
        folds = small_folds()
        folds.labels = np.where(folds.fold == 0, (folds.labels + shift) % 3, folds.labels)
        weights = folds.fit_forward(
            folds.origin, 0.5, 100, transition, lambda *_: np.full(3, 1 / 3)
        )
        weights = folds.fit_posterior(weights, 0.5, 100, model)
        predictions.append(normalise(folds.logits(weights, slice(None))))
    change = np.abs(predictions[0] - predictions[1]).max(axis=(1, 2))
    assert change[0] < 0.01 < 0.05 < change[1:].min()


def test_features_reproduce_the_kernel_at_the_landmarks():
    x = np.random.default_rng(0).normal(size=(20, 4)).astype(np.float32)
    metric = np.array([1.0, 0.5, 0.0, 2.0])
    basis = with_kernel(linear_basis(x, np.random.default_rng(0)), x, metric)
    curved = expand(basis, x)[:, 4:]
    exact = np.exp(-np.square((x[:, None] - x[None]) * metric[None, None]).sum(axis=2))
    np.testing.assert_allclose(curved @ curved.T, exact, atol=1e-3)


def test_rows_beyond_the_limit_are_audited_and_every_label_trains(monkeypatch):
    monkeypatch.setattr(auto_features, "MOST_TRAINING_ROWS", 300)
    x, truth = blobs(3000)
    labels = flip(truth, 0.7 * np.eye(3) + 0.1)
    x[-1], labels[-1], truth[-1] = -9, 3, 3
    fitted = fit(x, labels, 4, seed=0)
    assert fitted.settings["training_rows"] == 301
    assert np.mean(fitted.audit.suggested == truth) > 0.99


def test_the_result_depends_on_the_seed_but_not_on_the_cores(monkeypatch):
    monkeypatch.setattr(auto_blocks, "_BLOCK_VALUES", 1)
    x, truth = blobs(1100, distance=2)
    scores = []
    for cores, seed in ((1, 0), (3, 0), (3, 1)):
        monkeypatch.setattr(auto_blocks, "_cores", lambda cores=cores: cores)
        scores.append(fit(x, flip(truth, 0.7 * np.eye(3) + 0.1), 3, seed=seed).audit.score)
    np.testing.assert_array_equal(scores[0], scores[1])
    assert not np.array_equal(scores[1], scores[2])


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
    np.testing.assert_allclose(predict_proba(fitted.predictor, [[1, 1]]), [[0.75, 0.25]], atol=0.01)


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="at least two rows"):
        fit(X[:1], TRUTH[:1], 3, seed=0)
    with pytest.raises(ValueError, match="finite"):
        fit(np.where(X > 7, np.nan, X), TRUTH, 3, seed=0)
    with pytest.raises(ValueError, match=r"\(rows, 3\)"):
        predict_proba(fit(X, TRUTH, 3, seed=0).predictor, X[:, :2])
