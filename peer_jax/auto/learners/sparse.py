"""Least squares on the sparse features, such as n-grams. They are never made dense."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg

from peer_jax.audit.calibration import as_probabilities
from peer_jax.auto.task import Arrays, Inputs, Learnt, Task

_PENALTY = 1.0  # Times the rows' mean square length. The blend sets the temperature.
_STEPS = 12  # Of conjugate gradients, whose early end is only a little more shrinkage.
_MOST_GRAM_ROWS = 6000  # Up to here, one product of every pair of rows is the faster way.


def fit(inputs: Inputs, task: Task) -> Learnt | None:
    x = csr_array(inputs.features.sparse, dtype=np.float32)
    if not x.count_nonzero():
        return None
    # Columns that no row uses would only make the saved weights larger.
    used, places = np.unique(x.indices, return_inverse=True)
    x = csr_array((x.data, places.astype(x.indices.dtype), x.indptr), (x.shape[0], len(used)))
    rows, mean = x.shape[0], x.mean(axis=0)
    penalty = _PENALTY * max(x.data @ x.data / rows - mean @ mean, 1e-9)
    gram = (x @ x.T).toarray() if rows <= _MOST_GRAM_ROWS else None

    def similar(duals: np.ndarray) -> np.ndarray:
        return x @ (x.T @ duals) if gram is None else gram @ duals

    held_out = np.empty((rows, task.classes), np.float32)
    total, bias = np.zeros_like(held_out), np.zeros(task.classes, np.float32)
    one_hot = np.eye(task.classes, dtype=np.float32)[task.labels]
    for fold in range(task.fold_count):
        weights = task.weights * (task.folds != fold)
        duals = _solve(similar, one_hot, weights, penalty)
        fitted = similar(duals)
        offset = weights @ (one_hot - fitted) / weights.sum()
        held_out[task.folds == fold] = as_probabilities(fitted[task.folds == fold] + offset)
        total += duals / task.fold_count
        bias += offset / task.fold_count
    return Learnt({"used": used, "weights": x.T @ total, "bias": bias}, held_out)


def predict(arrays: Arrays, inputs: Inputs) -> np.ndarray:
    x = csr_array(inputs.features.sparse, dtype=np.float32)[:, arrays["used"]]
    return as_probabilities((x @ arrays["weights"] + arrays["bias"]).astype(np.float64))


def _solve(
    similar: Callable, targets: np.ndarray, weights: np.ndarray, penalty: float
) -> np.ndarray:
    """Weighted ridge regression with a free bias, as one dual coefficient a row and class."""
    roots, shares = np.sqrt(weights)[:, None], weights / weights.sum()

    def centred(values: np.ndarray) -> np.ndarray:
        return (roots * (values - shares @ values)).ravel()

    def duals(solution: np.ndarray) -> np.ndarray:
        scaled = roots * solution.reshape(targets.shape)
        return scaled - np.outer(shares, scaled.sum(axis=0))

    def system(solution: np.ndarray) -> np.ndarray:
        return centred(similar(duals(solution))) + penalty * solution

    operator = LinearOperator((targets.size,) * 2, system, dtype=np.float32)
    return duals(cg(operator, centred(targets), rtol=1e-3, maxiter=_STEPS)[0])
