"""Weighing several views of held-out predictions by the likelihood of the labels under T."""

from collections.abc import Sequence

import jax
import numpy as np

from peer_jax.audit.descent import descend
from peer_jax.audit.objective import PRIOR_STRENGTH, SLABS, in_slabs, loss_and_slopes, slab_rows

_STEPS = 25
_WEIGHT_DEVIATION = 1.0  # Of a view's weight and of a bias, before any label is seen.


def fit_pool(
    views: Sequence[np.ndarray],
    labels: np.ndarray,
    transition: np.ndarray,
    weights: np.ndarray | None,
    class_prior: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The weights, none negative, and the bias for `calibration.pool`.

    `views` are pairs from `calibration.views`. It starts from the mean of their logarithms.
    """
    (rows, classes), count = views[0].shape, len(views)
    # Centring makes the weights and the biases independent, which the optimiser relies on.
    centres = np.array([view.mean(axis=0) for view in views], np.float32)
    first = np.tile([2 / count, 0], count // 2)
    start = np.concatenate([first, first @ centres]).astype(np.float32)

    # Rows fill as few slabs as they can, since the classes' shares are taken in each.
    length = slab_rows(classes)
    filled = -(-rows // length)

    def dealt(values: np.ndarray) -> np.ndarray:
        slabs = in_slabs(values, filled, length)
        slabs = np.pad(slabs, [(0, -filled % SLABS)] + [(0, 0)] * values.ndim)
        return slabs.reshape(-1, SLABS, *slabs.shape[1:])

    terms = np.stack(
        [dealt((v - c).astype(np.float32)) for v, c in zip(views, centres, strict=True)], 1
    )
    pull = np.zeros(classes) if class_prior is None else PRIOR_STRENGTH * class_prior
    noise = jax.device_put((transition, pull))
    row_weights = dealt(np.ones(rows) if weights is None else weights)
    calls = [jax.device_put(pair) for pair in zip(dealt(labels), row_weights, strict=True)]

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        gradient = (point - start) / _WEIGHT_DEVIATION**2
        cost = float(gradient @ (point - start) / 2)
        for own, data in zip(terms, calls, strict=True):
            logits = np.tensordot(point[:count], own, 1) + point[count:]
            loss, slopes = jax.device_get(loss_and_slopes(jax.device_put(logits), *data, *noise))
            cost += float(loss)
            gradient += np.append(np.tensordot(own, slopes, 3), np.einsum("snk->k", slopes))
        return cost, gradient

    spreads = [view.var(axis=0).mean() * rows for view in views]
    curvature = np.append(spreads, np.bincount(labels, None, classes)) / 4 + _WEIGHT_DEVIATION**-2
    best = descend(objective, start, curvature, _STEPS, np.repeat([0, -np.inf], [count, classes]))
    return np.maximum(best[:count], 0), best[count:] - best[:count] @ centres
