"""The one training loop. It runs a method's stages, and never asks which method they are from."""

import contextlib
import dataclasses
import functools
import time
from collections.abc import Callable
from os import PathLike
from typing import Any, NamedTuple

import jax
import numpy as np
from etils import epath
from tqdm.auto import tqdm

from peer_jax.data.augment import Augmentation
from peer_jax.data.dataset import Examples
from peer_jax.models.interface import Model, Output, PyTree
from peer_jax.training.checkpoint import Checkpoints, History
from peer_jax.training.evaluate import network_outputs
from peer_jax.training.feed import Feed, at_rest, is_finite
from peer_jax.training.mesh import data_mesh, replicate
from peer_jax.training.optimizer import OptimizerOptions
from peer_jax.training.selection import check_criterion, validation_metrics
from peer_jax.training.side_by_side import scan_side_by_side
from peer_jax.training.stage import Batch, Problem, Stage, Stages
from peer_jax.training.step import (
    StepSpec,
    TrainState,
    Weights,
    fresh_weights,
    initial_state,
    step_spec,
    train_step,
)
from peer_jax.training.weights import drawn_rows, epoch_batches

_METHOD_STREAM = 2**30  # Stages fold in their first epoch, which stays far below this.


class Options(NamedTuple):
    """How to train.

    Attributes:
      selection: a criterion that replaces the method's own in its last stage.
      devices: how many to use; 0 is all.
      checkpoints: a folder or URL to save in, and to resume from.
      on_epoch: called on every host after each epoch, with the records of all epochs so far.
      checkpoint_seconds: the least time between saves. A stage's end, an error and Ctrl-C save too.
    """

    epochs: int
    batch_size: int = 128
    seed: int = 0
    optimizer: OptimizerOptions = OptimizerOptions()
    augmentation: Augmentation = Augmentation()
    selection: str | None = None
    devices: int = 0
    checkpoints: PathLike[str] | None = None
    progress: bool = False
    on_epoch: Callable[[History], None] | None = None
    checkpoint_seconds: float = 30.0


class Diverged(FloatingPointError):
    """Training met a value that is not finite."""


class _Best(NamedTuple):
    score: np.ndarray
    epoch: np.ndarray
    weights: Weights
    params: PyTree
    state: PyTree


@dataclasses.dataclass(frozen=True)
class Result:
    """A finished stage at its chosen epoch, with the history of the run so far."""

    stage: Stage
    model: Model
    feeds: dict[str, Feed]
    weights: Weights
    params: PyTree
    state: PyTree
    epoch: Any  # Counted from 1 over all stages; a list if each network has its own.
    history: History

    def outputs(self, split: str = "train") -> Output:
        feed = self.feeds[split]
        return network_outputs(self.model, self.stage.networks, self.weights, feed, features=True)

    def probabilities(self, split: str = "train") -> np.ndarray:
        return _probabilities(self.stage, self.model, self.weights, self.feeds[split])

    @property
    def transition(self) -> np.ndarray | None:
        estimate = self.stage.transition
        return None if estimate is None else np.asarray(estimate(self.params, self.state))


def _probabilities(stage: Stage, model: Model, weights: Weights, feed: Feed) -> np.ndarray:
    logits = network_outputs(model, stage.networks, weights, feed).logits
    return np.asarray(jax.jit(stage.predict)(logits))


def train(
    method: Callable[[Problem], Stages],
    model: Model,
    training: Examples,
    validation: Examples,
    num_classes: int,
    options: Options,
    *,
    transition: np.ndarray | None = None,
) -> Result:
    """Trains every stage of `method`, choosing epochs on `validation`, whose labels are noisy too.

    Without validation rows, each stage keeps its last epoch. Rows with weights are drawn in
    proportion to them, both to train and to choose.
    """
    if options.epochs < 1 or options.batch_size < 1:
        raise ValueError("epochs and batch_size must be at least 1.")
    mesh = data_mesh(options.devices)
    feeds = {
        split: Feed(examples, mesh, scannable=model.scannable)
        for split, examples in (("train", training), ("validation", validation))
    }
    counts = np.bincount(training.y, training.weights, minlength=num_classes)
    if not counts.any():
        raise ValueError("There is no row of positive weight to train on.")
    problem = Problem(
        num_classes=num_classes,
        labels=training.y,
        label_prior=counts / counts.sum(),
        extras=training.extras,
        validation_labels=validation.y,
        epochs=options.epochs,
        steps_per_epoch=-(-len(training.y) // options.batch_size),
        batch_size=options.batch_size,
        key=jax.random.fold_in(jax.random.key(options.seed), _METHOD_STREAM),
        transition=transition,
    )
    stages = method(problem)
    stage, share = next(stages), 0.0
    history: History = []
    quiet = not options.progress or jax.process_index() > 0
    with tqdm(total=options.epochs, unit="epoch", disable=quiet, leave=False) as bar:
        while True:
            share += stage.share
            if options.selection and share > 1 - 1e-6:
                stage = dataclasses.replace(stage, criterion=options.selection)
            epochs = max(1, round(share * options.epochs) - len(history))
            steps = epochs * problem.steps_per_epoch
            result = _train_stage(stage, model, feeds, options, epochs, steps, history, bar)
            history = result.history
            try:
                stage = stages.send(result)
            except StopIteration:
                return result


def _train_stage(
    stage: Stage,
    model: Model,
    feeds: dict[str, Feed],
    options: Options,
    epochs: int,
    steps: int,
    history: History,
    bar: tqdm,
) -> Result:
    check_criterion(stage.criterion)
    feed, first = feeds["train"], len(history)
    spec = step_spec(stage, model, steps, options.optimizer, options.augmentation)
    key = jax.random.fold_in(jax.random.key(options.seed), first)
    state = _first_state(stage, model, spec, key, feed.examples.x[np.arange(1)])
    state = jax.device_get(state) if stage.separate else at_rest(state, feed.mesh)
    classifiers = (stage.networks,) if stage.separate else ()
    nothing_yet = np.full(classifiers, -np.inf, np.float32), np.zeros(classifiers, np.int32)
    best = _Best(*nothing_yet, state.average, state.method_params, state.method_state)

    with contextlib.ExitStack() as stack:
        checkpoints = None
        if options.checkpoints is not None:
            folder = epath.Path(options.checkpoints) / f"{first:04d}_{stage.name}"
            checkpoints = stack.enter_context(Checkpoints(folder, options.checkpoint_seconds))
            (state, best), saved = checkpoints.restore((state, best))
            history = saved or history

        for epoch in range(len(history) + 1, first + epochs + 1):
            began, waited = time.perf_counter(), feed.seconds_waiting
            rng = np.random.default_rng([options.seed, epoch])
            order = epoch_batches(rng, feed.examples, options.batch_size)
            # Rebinding frees the host's copy, which is four times the network's size.
            state = state if stage.separate else replicate(state, feed.mesh)
            state, losses = _train_epoch(stage, spec, state, feed, order)
            state = _finish_epoch(stage, state, losses, epoch)
            metrics = _validate(stage, model, state, feeds["validation"])
            best = _keep_better(best, state, metrics.get("score", np.zeros(classifiers)), epoch)
            record = {"stage": stage.name, "epoch": epoch, "loss": float(losses.mean())}
            record |= {name: value.tolist() for name, value in metrics.items()}
            record["seconds"] = time.perf_counter() - began
            record["seconds_waiting"] = feed.seconds_waiting - waited
            history = [*history, record]
            if checkpoints is not None:
                checkpoints.keep((state, best), history)
            if options.on_epoch is not None:
                options.on_epoch(history)
            bar.set_postfix(stage=stage.name, loss=f"{record['loss']:.3f}", refresh=False)
            bar.update(epoch - bar.n)
    best = jax.device_get(best)
    chosen = best.epoch.tolist()
    return Result(stage, model, feeds, best.weights, best.params, best.state, chosen, history)


def _first_state(
    stage: Stage, model: Model, spec: StepSpec, key: jax.Array, x: np.ndarray
) -> TrainState:
    init_key, step_key = jax.random.split(key)
    if stage.start is None:
        weights = fresh_weights(model, stage.networks, init_key, x)
    else:
        weights = stage.start.weights
    start: Callable[..., TrainState] = functools.partial(initial_state, spec)
    if stage.separate:
        start, step_key = jax.vmap(start), jax.random.split(step_key, stage.networks)
    return start(step_key, weights, stage.params, stage.state)


def _train_epoch(
    stage: Stage, spec: StepSpec, state: TrainState, feed: Feed, order: np.ndarray
) -> tuple[TrainState, np.ndarray]:
    # Unless the method's optimiser is built from it, runs of any length share one program.
    steps = np.full(np.shape(state.step), spec.steps, np.int32)
    spec = spec if spec.method_optimizer else spec._replace(steps=0)
    if stage.separate:
        (state, _), losses = scan_side_by_side(feed, _step, spec, (state, steps), order)
        return state, losses.mean(axis=1)
    (state, _), losses = feed.scan(_step, spec, (state, replicate(steps, feed.mesh)), order)
    return at_rest(state, feed.mesh), losses


def _step(spec: StepSpec, carry: tuple[TrainState, Any], batch: Batch) -> tuple[PyTree, jax.Array]:
    state, steps = carry
    state, loss = train_step(spec._replace(steps=spec.steps or steps), state, batch)
    return (state, steps), loss


def _finish_epoch(stage: Stage, state: TrainState, losses: np.ndarray, epoch: int) -> TrainState:
    bad_steps = np.flatnonzero(~np.isfinite(losses))
    if bad_steps.size or not is_finite((state.weights, state.method_params)):
        cause = "a gradient was not finite"
        if bad_steps.size:
            cause = f"the loss was {losses[bad_steps[0]]} at step {bad_steps[0] + 1}"
        raise Diverged(
            f"Training stopped in epoch {epoch} (stage {stage.name!r}): {cause}. Usual causes are "
            "too high a learning rate, epsilon = 0, or a nearly singular transition matrix. "
            "Any checkpoint still holds the last good epoch."
        )
    if stage.after_epoch is None:
        return state
    after = jax.jit(stage.after_epoch)(*jax.device_get((state.method_params, state.method_state)))
    params, method_state = jax.device_get(after)
    return state._replace(method_params=params, method_state=method_state)


def _validate(stage: Stage, model: Model, state: TrainState, feed: Feed) -> dict[str, np.ndarray]:
    if not len(feed.examples.y):
        return {}
    rows = drawn_rows(np.random.default_rng(0), feed.examples)  # The same in every epoch.
    probabilities = _probabilities(stage, model, state.average, feed)[..., rows, :]
    transition = None
    if stage.transition is not None:
        transition = np.asarray(stage.transition(state.method_params, state.method_state))
    return validation_metrics(stage.criterion, probabilities, feed.examples.y[rows], transition)


def _keep_better(best: _Best, state: TrainState, score: np.ndarray, epoch: int) -> _Best:
    """Ties go to the later epoch."""
    better = ~(score < best.score)
    epochs = np.full(better.shape, epoch, np.int32)
    score = np.asarray(score, np.float32)
    new = _Best(score, epochs, state.average, state.method_params, state.method_state)
    if better.ndim == 0:
        return new if better else best
    choose = functools.partial(jax.tree.map, lambda a, b: np.where(better, a.T, b.T).T)
    score, epochs, weights = choose(new[:3], best[:3])
    return new._replace(score=score, epoch=epochs, weights=weights)
