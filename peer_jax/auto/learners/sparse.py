"""Least squares on the sparse features, such as n-grams. They are never made dense."""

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
        roots = np.sqrt(task.weights * (task.folds != fold))[:, None]
        shares = np.square(roots[:, 0]) / (np.square(roots).sum() + 1e-9)

        def spread(values: np.ndarray, roots=roots, shares=shares) -> np.ndarray:
            """Duals that sum to 0, which leaves the mean to the bias."""
            values = roots * values.reshape(one_hot.shape)
            return values - np.outer(shares, values.sum(axis=0))

        def system(values: np.ndarray, roots=roots, shares=shares, spread=spread) -> np.ndarray:
            fitted = similar(spread(values))
            return (roots * (fitted - shares @ fitted)).ravel() + penalty * values

        operator = LinearOperator((one_hot.size,) * 2, system, dtype=np.float32)
        targets = roots * (one_hot - shares @ one_hot)
        duals = spread(cg(operator, targets.ravel(), rtol=1e-3, maxiter=_STEPS)[0])
        fitted = similar(duals)
        offset = shares @ (one_hot - fitted)
        held_out[task.folds == fold] = as_probabilities(fitted[task.folds == fold] + offset)
        total += duals / task.fold_count
        bias += offset / task.fold_count
    return Learnt({"used": used, "weights": x.T @ total, "bias": bias}, held_out)


def predict(arrays: Arrays, inputs: Inputs) -> np.ndarray:
    x = csr_array(inputs.features.sparse, dtype=np.float32)[:, arrays["used"]]
    return as_probabilities(np.float64(x @ arrays["weights"] + arrays["bias"]))
