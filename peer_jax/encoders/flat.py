"""Features as a network takes them: one dense block, whose scale no wild cell sets."""

from collections.abc import Mapping

import numpy as np

from peer_jax.data.features import Features
from peer_jax.encoders.numeric import usual_range

_DIRECTIONS = 256  # That stand for a wide sparse block.
_MOST_USED = 2**15  # Sparse columns. It bounds the saved directions at 32 MB.
_SAMPLE = 20_000  # Rows that find the directions.


def fit_flattening(x: Features) -> dict[str, np.ndarray]:
    """The bounds of the dense columns, and the main directions of the sparse ones."""
    bounds = np.full((2, x.dense.shape[1]), [[-np.inf], [np.inf]])
    for at, column in enumerate(x.dense.T):
        low, high = usual_range(ordered := np.sort(column))
        if (low, high) != (ordered[0], ordered[-1]):  # A wild cell still stands out, within reason.
            bounds[:, at] = 2 * low - high, 2 * high - low
    uses = np.bincount(x.sparse.indices, minlength=x.sparse.shape[1])
    used = np.sort(np.argsort(-uses, kind="stable")[: min(_MOST_USED, np.count_nonzero(uses))])
    if len(used) <= _DIRECTIONS:
        return {"bounds": bounds, "used": used}
    from sklearn.utils.extmath import randomized_svd

    sample = x.sparse[:: -(-len(x) // _SAMPLE)][:, used].astype(np.float32)
    # Fewer directions than rows, or a network could tell every training row by its own.
    count = min(_DIRECTIONS, max(2, sample.shape[0] // 4))
    directions = randomized_svd(sample, count, n_iter=2, random_state=0)[2]
    return {"bounds": bounds, "used": used, "directions": np.ascontiguousarray(directions.T)}


def flatten(state: Mapping[str, np.ndarray], x: Features) -> np.ndarray:
    dense = x.dense
    if np.isfinite(state["bounds"]).any():
        dense = np.clip(dense, *state["bounds"].astype(np.result_type(dense, np.float32)))
    if not len(state["used"]):
        return dense
    block = x.sparse[:, state["used"]]
    block = block @ state["directions"] if "directions" in state else block.toarray()
    return np.hstack([dense, block.astype(np.float32)])
