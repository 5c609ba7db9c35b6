"""A small network trained with peer loss. `auto` leaves it out: docs/auto.md has what it adds."""

import jax
import jax.numpy as jnp
import numpy as np
import optax

from peer_jax.auto.task import Arrays, Inputs, Learnt, Task
from peer_jax.losses import expected_peer_loss

_WIDTH, _STEPS, _BATCH, _ALPHA = 64, 600, 128, 0.2
_JITTER = 120.0  # Over the rows: the variance of the noise on the inputs, which small sets need.


def _logits(layers: Arrays, points: jax.Array) -> jax.Array:
    hidden = points
    for at in range(3):
        hidden = (jax.nn.gelu(hidden) if at else hidden) @ layers[f"w{at}"] + layers[f"b{at}"][None]
    return hidden


def fit(inputs: Inputs, task: Task) -> Learnt | None:
    if not inputs.points.size:
        return None
    x, labels = jnp.asarray(inputs.points), jnp.asarray(task.labels)
    rows, width = x.shape
    optimizer = optax.adamw(optax.cosine_decay_schedule(1e-2, _STEPS), weight_decay=1.0)

    def loss(layers: Arrays, weights: jax.Array, key: jax.Array) -> jax.Array:
        row_key, noise_key = jax.random.split(key)
        batch = jax.random.randint(row_key, (_BATCH,), 0, rows)
        noise = (_JITTER / rows / width) ** 0.5 * jax.random.normal(noise_key, (_BATCH, width))
        logits, own = _logits(layers, (x[batch] + noise) * width**0.5), weights[batch]
        return (own * expected_peer_loss(logits, labels[batch], alpha=_ALPHA, where=own > 0)).mean()

    def train(weights: jax.Array, key: jax.Array) -> Arrays:
        keys, sizes = jax.random.split(key, _STEPS + 3), (width, _WIDTH, _WIDTH, task.classes)
        layers: dict = {f"b{at}": jnp.zeros(sizes[at + 1]) for at in range(3)}
        for at in range(3):
            layers[f"w{at}"] = jax.nn.initializers.lecun_normal()(keys[at], sizes[at : at + 2])

        def step(state: tuple, key: jax.Array) -> tuple[tuple, None]:
            updates, moments = optimizer.update(
                jax.grad(loss)(state[0], weights, key), *state[::-1]
            )
            return (optax.apply_updates(state[0], updates), moments), None

        return jax.lax.scan(step, (layers, optimizer.init(layers)), keys[3:])[0][0]

    counts = (task.folds != np.arange(task.fold_count)[:, None]) * task.weights
    keys = jax.random.split(jax.random.key(task.seed), task.fold_count)
    arrays = jax.device_get(jax.jit(jax.vmap(train))(counts, keys))
    return Learnt(arrays, _each_fold(arrays, inputs)[task.folds, np.arange(rows)])


def predict(arrays: Arrays, inputs: Inputs) -> np.ndarray:
    return _each_fold(arrays, inputs).mean(axis=0)


def _each_fold(arrays: Arrays, inputs: Inputs) -> np.ndarray:
    points = jnp.asarray(inputs.points * inputs.points.shape[1] ** 0.5)
    return np.asarray(jax.nn.softmax(jax.vmap(_logits, (0, None))(arrays, points)))
