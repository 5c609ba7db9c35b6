"""Instance-level forward correction, from a score of how likely each label is to be right.

Reference: Berthon et al., "Confidence Scores Make Instance-dependent Label-noise Learning
Possible", ICML 2021.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from peer_jax.losses import cross_entropy, forward_loss
from peer_jax.methods.options import bind, require_range
from peer_jax.methods.warmup import warm_up_and_estimate
from peer_jax.models.interface import Output, PyTree
from peer_jax.training.stage import Batch, Context, Problem, Stage, Stages, masked_mean


class State(NamedTuple):
    destinations: jax.Array  # [K, K]: P(noisy = j | clean = i, flipped).
    mean_diagonal: jax.Array  # [K]: the mean of T(x)[i, i] over the rows labelled i.
    label_probability: jax.Array  # [N]: the warm-up model's P(label | x).
    totals: jax.Array  # [2, K]: this epoch's sums and counts for `mean_diagonal`.


def flip_destinations(transition: ArrayLike) -> np.ndarray:
    """Where each class's wrong labels go: T without its diagonal, with rows normalised.

    A class with no flips gets a uniform row.
    """
    transition = np.asarray(transition, np.float64)
    flips = (transition + 1e-12) * (1 - np.eye(len(transition)))
    return flips / flips.sum(axis=1, keepdims=True)


@jax.jit
def from_diagonal(diagonal: jax.Array, destinations: jax.Array) -> jax.Array:
    """Matrices `[..., K, K]` with these diagonals `[..., K]`, and the rest sent to destinations."""
    shape = (*diagonal.shape, diagonal.shape[-1])
    kept, identity = diagonal[..., None], jnp.broadcast_to(jnp.eye(shape[-1]), shape)
    return kept * identity + (1 - kept) * jnp.broadcast_to(destinations, shape)


def instance_transitions(
    labels: jax.Array, own_diagonal: jax.Array, mean_diagonal: jax.Array, destinations: jax.Array
) -> jax.Array:
    """Each row's `T(x)`. Its label's diagonal entry is its own, and the others are class means."""
    is_label = jax.nn.one_hot(labels, len(destinations), dtype=bool)
    diagonal = jnp.where(is_label, own_diagonal[:, None], mean_diagonal[None])
    return from_diagonal(jnp.minimum(diagonal, 0.99), destinations)


def stages(problem: Problem, *, warmup: float = 0.3, hold: float = 0.3) -> Stages:
    """Warms up a model `g` of the noisy labels, then corrects each row by its own `T(x)`.

    By Bayes' rule `T(x)[y, y] = score * g[y] / p[y]`. The ratio is held at 1 for the first `hold`
    of the second stage, while `p` is still close to `g`.
    """
    require_range("hold", hold, 0, 1)
    scores, size = _scores(problem), problem.num_classes
    trained, transition = yield from warm_up_and_estimate(problem, warmup)
    if trained is None:
        raise ValueError("confidence_scored needs the warm-up's model. Set warmup above 0.")
    counts = np.bincount(problem.labels, minlength=size)
    means = np.bincount(problem.labels, scores, size) / np.maximum(counts, 1)
    arrays = (
        flip_destinations(transition),
        np.where(counts > 0, means, 1),
        np.asarray(trained.probabilities())[np.arange(len(scores)), problem.labels],
        np.zeros((2, size)),
    )
    yield Stage(
        "confidence_scored",
        bind(_loss, hold=hold),
        share=1 - warmup,
        state=State(*(jnp.asarray(array, jnp.float32) for array in arrays)),
        start=trained,
        after_epoch=_update_means,
        transition=lambda _, state: from_diagonal(state.mean_diagonal, state.destinations),
    )


def _update_means(params: PyTree, state: State) -> tuple[PyTree, State]:
    sums, counts = state.totals
    means = jnp.where(counts > 0, sums / jnp.maximum(counts, 1), state.mean_diagonal)
    return params, state._replace(mean_diagonal=means, totals=jnp.zeros_like(state.totals))


def _scores(problem: Problem) -> np.ndarray:
    if "confidence" not in problem.extras:
        raise ValueError(
            "The method confidence_scored needs a confidence score for every row: the probability "
            "that its label is right. Pass them as the extra 'confidence', or use forward."
        )
    scores = np.asarray(problem.extras["confidence"])
    if scores.shape != problem.labels.shape or not ((scores >= 0) & (scores <= 1)).all():
        raise ValueError("Confidence scores are one probability between 0 and 1 for each row.")
    return scores


def _loss(
    output: Output, batch: Batch, context: Context, *, hold: float
) -> tuple[jax.Array, State]:
    state = context.state
    clean = jnp.exp(-cross_entropy(jax.lax.stop_gradient(output.logits), batch.y))
    ratio = state.label_probability[batch.index] / (clean + 0.01)
    own = batch.extras["confidence"] * jnp.where(context.progress < hold, 1, ratio)
    matrices = instance_transitions(batch.y, own, state.mean_diagonal, state.destinations)
    losses = forward_loss(output.logits, batch.y, matrices, where=batch.where)
    seen = jnp.stack([jnp.minimum(own, 1), jnp.ones_like(own)]) * batch.where[None]
    totals = state.totals.at[:, batch.y].add(seen)
    return masked_mean(losses, batch.where), state._replace(totals=totals)
