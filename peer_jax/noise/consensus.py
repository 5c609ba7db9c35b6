"""Estimate T with no classifier, from how often the labels of look-alike rows agree (HOC).

Reference: Zhu, Song and Liu, "Clusterability as an Alternative to Anchor Points When Learning
with Noisy Labels", ICML 2021.
"""

import itertools
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import ArrayLike

from peer_jax.noise.transition import normalize_rows, validate_labels


def hoc(
    features: ArrayLike, labels: ArrayLike, num_classes: int, *, max_rows: int = 15_000
) -> tuple[np.ndarray, np.ndarray]:
    """T and the clean class frequencies, from feature vectors `[N, D]` and noisy labels `[N]`.

    A row and its two nearest neighbours by cosine distance are assumed to share a clean class.
    Where they do not, the estimate is too noisy. Neighbours are sought for at most `max_rows`
    evenly spaced rows, among all rows.
    """
    from sklearn.neighbors import NearestNeighbors
    from sklearn.preprocessing import normalize

    features, labels = np.asarray(features, np.float32), validate_labels(labels, num_classes)
    if features.ndim != 2 or labels.shape != features.shape[:1] or len(labels) < 3:
        raise ValueError(
            "HOC takes features [N, D] and labels [N], with N at least 3; "
            f"got {features.shape} and {labels.shape}."
        )
    unit = normalize(features)
    rows = np.linspace(0, len(unit) - 1, min(len(unit), max_rows)).round().astype(int)
    found = NearestNeighbors().fit(unit).kneighbors(unit[rows], 3, return_distance=False)
    # A row with duplicates need not be the first of its own neighbours.
    others = np.argsort(found == rows[:, None], axis=1, kind="stable")[:, :2]
    triples = np.column_stack([rows, np.take_along_axis(found, others, axis=1)])
    return hoc_from_labels(labels[triples], num_classes)


def hoc_from_labels(
    triples: ArrayLike, num_classes: int, *, steps: int = 500
) -> tuple[np.ndarray, np.ndarray]:
    """T and the clean class frequencies, from three independent labels `[N, 3]` of each item.

    They are fitted so that `sum_i prior[i] T[i, a] T[i, b] T[i, c]`, and its two marginals, match
    the counted frequencies of the label patterns. Clean classes are named so that T is closest to
    the identity, since the counts cannot tell.
    """
    from scipy.optimize import linear_sum_assignment

    triples = validate_labels(triples, num_classes)
    if triples.ndim != 2 or triples.shape[1] != 3 or not len(triples):
        raise ValueError(f"HOC takes three labels an item, [N, 3]; got {triples.shape}.")
    patterns = [_count_patterns(triples, order) for order in (1, 2, 3)]
    transition, prior = map(np.asarray, _fit(patterns, num_classes, steps))
    _, order = linear_sum_assignment(transition.T, maximize=True)
    return normalize_rows(transition[order]), prior[order].astype(np.float64)


def _count_patterns(triples: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Sorted label tuples that occur, their frequency, and the squared norm of the full table.

    The three labels are exchangeable, so the table of frequencies is symmetric, and a sorted
    tuple stands for all its orderings.
    """
    columns = list(itertools.combinations(range(3), order))
    tuples = np.sort(triples[:, columns].reshape(-1, order), axis=1)
    distinct, counts = np.unique(tuples, axis=0, return_counts=True)
    frequencies = counts / len(tuples)
    kinds = 1 + (np.diff(distinct, axis=1) != 0).sum(axis=1)
    orderings = np.where(kinds == 3, 6, np.where(kinds == 2, order, 1))
    return distinct, frequencies, np.sum(frequencies**2 / orderings)


@partial(jax.jit, static_argnums=(1, 2))
def _fit(patterns: list, num_classes: int, steps: int) -> tuple[jax.Array, jax.Array]:
    def misfit(logits: tuple[jax.Array, jax.Array]) -> jax.Array:
        transition, prior = map(jax.nn.softmax, logits)
        gram = jnp.matmul(transition, transition.T, precision="highest")
        total = jnp.zeros(())
        # Expanding the squared distance avoids a K x K x K table.
        for order, (tuples, frequencies, counted_norm) in enumerate(patterns, start=1):
            modelled = (prior[None] * transition.T[tuples].prod(axis=1)).sum(axis=1)
            model_norm = (jnp.outer(prior, prior) * gram**order).sum()
            squared = counted_norm - 2 * (frequencies * modelled).sum() + model_norm
            total += jnp.sqrt(jnp.maximum(squared, 1e-6 * counted_norm))
        return total

    optimizer = optax.adam(optax.cosine_decay_schedule(0.1, steps))

    def step(_: int, carry: tuple) -> tuple:
        logits, state = carry
        updates, state = optimizer.update(jax.grad(misfit)(logits), state)
        return optax.apply_updates(logits, updates), state

    start = (jnp.log(10.0 * num_classes) * jnp.eye(num_classes), jnp.zeros(num_classes))
    (transition, prior), _ = jax.lax.fori_loop(0, steps, step, (start, optimizer.init(start)))
    return jax.nn.softmax(transition), jax.nn.softmax(prior)
