"""The loop: devices, stages, selection, resuming and divergence."""

import dataclasses
import functools

import chex
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from peer_jax import forward_loss, theory
from peer_jax.data.augment import Augmentation
from peer_jax.data.batches import fold_numbers, held_out_rows, shuffled_batches
from peer_jax.data.dataset import Examples
from peer_jax.methods import ce, peer
from peer_jax.models import build_model
from peer_jax.noise import named_transition
from peer_jax.training import feed, loop, step
from peer_jax.training.optimizer import OptimizerOptions, learning_rate
from peer_jax.training.selection import validation_metrics
from peer_jax.training.stage import Batch, Problem, Stage

RNG = np.random.default_rng(0)
Y = np.arange(150, dtype=np.int32) % 3
X = np.float32(RNG.normal(size=(150, 4)) + 3 * np.eye(4)[Y])
TRAIN, VALIDATION = Examples(X[:110], Y[:110]), Examples(X[110:], Y[110:])
SGD = OptimizerOptions(name="sgd", learning_rate=0.02, average=0.2)
OPTIONS = loop.Options(epochs=4, batch_size=30, optimizer=SGD, devices=1)
SAMPLED = functools.partial(peer.stages, form="sampled")


def train(method=SAMPLED, model=None, data=(TRAIN, VALIDATION), **options):
    return loop.train(method, model or build_model("mlp", 3), *data, 3, OPTIONS._replace(**options))


def two_stages(problem):
    warm = yield Stage("warm", ce.loss, share=0.5)
    yield dataclasses.replace(next(SAMPLED(problem)), share=0.5, start=warm)


def test_four_devices_agree_with_one_when_they_do_not_divide_the_batch():
    one, four = (train(peer.stages, devices=count) for count in (1, 4))
    chex.assert_trees_all_close(one.weights, four.weights, atol=1e-5)
    assert (four.probabilities().argmax(axis=1) == TRAIN.y).mean() > 0.9


def test_four_devices_draw_the_same_peers_and_augmentation():
    images = Examples(RNG.random((32, 16, 16, 1), np.float32), Y[:32])
    options = {"epochs": 2, "batch_size": 16, "augmentation": Augmentation(1, True)}
    model, data = build_model("cnn", 3), (images, Examples(images.x[:0], Y[:0]))
    one, four = (train(model=model, data=data, devices=count, **options) for count in (1, 4))
    chex.assert_trees_all_close(one.weights, four.weights, atol=1e-5)


def test_the_same_step_runs_under_pmap():
    model, key = build_model("linear", 3), jax.random.key(0)
    stage = next(SAMPLED(Problem(3, Y, np.ones(3) / 3, {}, Y, 1, 1, 16, key)))
    spec = step.step_spec(stage, model, 3, SGD, Augmentation())
    one = step.initial_state(spec, key, model.init(key, X), stage.params, stage.state)
    batch = Batch(X[:16], Y[:16], np.arange(16), np.arange(16) < 11, {})
    four = jax.tree.map(lambda leaf: np.stack([leaf] * 4), one)
    parts = jax.tree.map(lambda leaf: leaf.reshape(4, 4, *leaf.shape[1:]), batch)
    single = jax.jit(functools.partial(step.train_step, spec))
    mapped = jax.pmap(functools.partial(step.train_step, spec, axis_name="batch"), "batch")
    for _ in range(3):
        (one, loss), (four, losses) = single(one, batch), mapped(four, parts)
        assert_allclose(losses, loss, atol=1e-5)
    last_device = jax.tree.map(lambda leaf: np.asarray(leaf)[3], four)
    chex.assert_trees_all_close(last_device, jax.device_get(one), atol=1e-6)


def test_streaming_equals_resident_data():
    model = build_model("mlp", 3)
    streamed = train(model=model._replace(scannable=False))
    chex.assert_trees_all_close(streamed.weights, train().weights, atol=1e-5)


def test_the_step_is_traced_once_for_all_epochs_and_seeds():
    traces = []

    def loss(*arguments):
        traces.append(1)
        return ce.loss(*arguments)

    for seed in (0, 1):
        train(lambda problem: (stage for stage in [Stage("counted", loss)]), seed=seed)
    assert len(traces) == 1


def test_an_nnx_model_with_batch_norm_and_dropout_trains():
    from flax import nnx

    from peer_jax.models.nnx import from_nnx

    class Network(nnx.Module):
        def __init__(self, rngs):
            self.norm, self.drop = (
                nnx.BatchNorm(4, momentum=0.5, rngs=rngs),
                nnx.Dropout(0.1, rngs=rngs),
            )
            self.head = nnx.Linear(4, 3, rngs=rngs)

        def __call__(self, x, *, where):
            features = self.norm(x, mask=where[:, None])
            return self.head(self.drop(features)), features

    result = train(ce.stages, from_nnx(Network), epochs=12)
    assert (result.probabilities("validation").argmax(axis=1) == VALIDATION.y).mean() > 0.85
    assert_allclose(result.weights[1]["norm"]["mean"][...], TRAIN.x.mean(axis=0), atol=0.4)


@pytest.mark.parametrize("stop_after", [1, 2, 3])
def test_a_stopped_run_resumes_to_the_same_weights(stop_after, tmp_path):
    def stop(history):
        if len(history) == stop_after:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        train(two_stages, checkpoints=tmp_path, on_epoch=stop)
    seen = []
    resumed = train(two_stages, checkpoints=tmp_path, on_epoch=lambda h: seen.append(len(h)))
    assert seen == list(range(stop_after + 1, 5))
    chex.assert_trees_all_equal(resumed.weights, train(two_stages).weights)
    assert [record["stage"] for record in resumed.history] == ["warm", "warm", "peer", "peer"]


@pytest.mark.parametrize("devices", [1, pytest.param(4, id="four_devices")])
def test_state_left_on_an_accelerator_survives_an_interrupted_epoch(devices, monkeypatch, tmp_path):
    whole, calls = train(two_stages, devices=devices), []

    def stop_in_epoch_four():
        calls.append(None)
        if len(calls) == 8:  # Each epoch makes one call to train and one to validate.
            raise InterruptedError

    monkeypatch.setattr(feed, "_is_cpu", lambda: False)
    monkeypatch.setattr(feed, "stop_if_told", stop_in_epoch_four)
    with pytest.raises(InterruptedError):
        train(two_stages, devices=devices, checkpoints=tmp_path)
    assert [path.name for path in (tmp_path / "0002_peer").iterdir()] == ["3"]
    resumed = train(two_stages, devices=devices, checkpoints=tmp_path)
    chex.assert_trees_all_close(resumed.weights, whole.weights, atol=1e-6)
    assert all(isinstance(leaf, np.ndarray) for leaf in jax.tree.leaves(resumed.weights))


def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_good_epoch(tmp_path):
    def poisoned(output, batch, context):
        loss, state = ce.loss(output, batch, context)
        return loss * jax.numpy.where(context.progress > 0.53, np.nan, 1), state

    def method(problem):
        yield Stage("poisoned", poisoned)

    with pytest.raises(loop.Diverged, match="epoch 3.*loss was nan at step 2"):
        train(method, checkpoints=tmp_path)
    assert [path.name for path in (tmp_path / "0000_poisoned").iterdir()] == ["2"]


@pytest.mark.parametrize("on_cpu", [True, False])
def test_a_gradient_that_is_not_finite_stops_the_run_at_an_epochs_last_step(on_cpu, monkeypatch):
    def steep(output, batch, context):
        loss, state = ce.loss(output, batch, context)
        return loss + jax.numpy.sqrt(0 * loss), state

    def method(problem):
        yield Stage("steep", steep)

    monkeypatch.setattr(feed, "_is_cpu", lambda: on_cpu)
    with pytest.raises(loop.Diverged, match="epoch 1.*a gradient was not finite"):
        train(method, batch_size=110)


@pytest.mark.parametrize(("seconds", "saved"), [(0.0, {3, 4}), (1e9, {0})])
def test_checkpoints_follow_the_clock_and_the_last_epoch_is_always_saved(seconds, saved, tmp_path):
    def look(history):
        if len(history) == 4:
            finished.extend(int(path.name) for path in tmp_path.glob("*/[0-9]"))

    finished = [0]
    train(checkpoints=tmp_path, checkpoint_seconds=seconds, on_epoch=look)
    assert max(finished) in saved
    assert [path.name for path in tmp_path.glob("*/*")] == ["4"]


def test_the_kept_weights_are_those_of_the_best_epoch():
    misleading = Examples(VALIDATION.x, (VALIDATION.y + 1) % 3)
    result = train(ce.stages, data=(TRAIN, misleading), selection="likelihood")
    assert result.epoch == 1
    kept = np.log(result.probabilities("validation")[np.arange(40), misleading.y]).mean()
    assert_allclose(kept, result.history[0]["score"], atol=1e-4)


def test_only_the_determinant_prefers_a_perfect_classifier_to_a_merged_one():
    counts = np.rint(10 * named_transition("sparse_high", 10)).astype(int)
    clean, noisy = (np.repeat(axis.ravel(), counts.ravel()) for axis in np.indices((10, 10)))
    perfect, merged = (
        validation_metrics("determinant", np.eye(10)[predicted], noisy, None)
        for predicted in (clean, clean | 1)
    )
    for name, truth in {"validation_accuracy": (0.55, 0.75), "correlation": (0.45, 0.6)}.items():
        assert_allclose([perfect[name], merged[name]], truth, atol=1e-5)
    assert_allclose(perfect["score"], 5 * np.log(0.1) + 10 * np.log(0.1), rtol=1e-5)
    assert -np.inf < merged["score"] < perfect["score"]


def test_validation_metrics_are_the_theorys_estimates():
    logits = np.float32(RNG.normal(size=(2, 150, 3)) + np.eye(3)[Y][None])
    labels, transition = np.minimum(Y, np.roll(Y, 1)), named_transition("pair:0.3", 3)
    found = validation_metrics("likelihood", softmax(logits, axis=-1), labels, transition)
    parts = theory.estimate_decomposition(logits[1], labels)
    joint = theory.estimate_confusion(logits[1].argmax(axis=1), labels, 3)
    truth = {
        "score": -forward_loss(logits[1], labels, transition=transition).mean(),
        "correlation": theory.correlation_measure(joint),
        "cross_entropy": parts.cross_entropy,
        "repeller": parts.repeller,
        "correlation_risk": parts.risk,
    }
    assert_allclose([found[name][1] for name in truth], list(truth.values()), atol=1e-4)


def test_learning_rate_schedules():
    stepped = OptimizerOptions(learning_rate=1.0, schedule="step", milestones=(0.25, 0.5))
    warmed = OptimizerOptions(learning_rate=1.0, warmup=1.0)
    rates = [learning_rate(stepped, jax.numpy.float32(at)) for at in (0.1, 0.25, 0.9)]
    assert_allclose(rates, [1, 0.1, 0.01], rtol=1e-5)
    assert_allclose(learning_rate(warmed, jax.numpy.float32(0.5)), 0.25, rtol=1e-5)


def test_splits_are_stratified_and_keep_a_lone_example_for_training():
    labels = np.array([0] * 4 + [1] + [2] * 95)
    assert np.bincount(labels[held_out_rows(labels, 0.2, 0)]).tolist() == [0, 0, 19]
    assert np.bincount(fold_numbers(labels, 5, 0)[labels == 2]).tolist() == [19] * 5
    order = shuffled_batches(RNG, 129, 128)
    assert sorted(order[order >= 0]) == list(range(129))
    assert (order >= 0).sum(axis=1).tolist() == [65, 64]


def test_weights_count_as_repeated_rows_in_training_and_in_validation():
    """With nothing to tell rows apart, the best prediction is each label's share of the weight."""
    rows = Examples(np.ones((150, 1), np.float32), Y, weights=np.array([6.0, 3.0, 1.0])[Y])
    options = {"epochs": 30, "selection": "last"}
    result = train(ce.stages, build_model("linear", 3), (rows, rows), **options)
    assert_allclose(result.probabilities()[0], [0.6, 0.3, 0.1], atol=0.02)
    assert result.history[-1]["validation_accuracy"] == pytest.approx(0.6, abs=0.06)


def test_equal_weights_change_nothing():
    weighted = TRAIN._replace(weights=np.full(110, 0.1)), VALIDATION
    chex.assert_trees_all_equal(train(data=weighted).weights, train().weights)
