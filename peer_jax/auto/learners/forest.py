"""Extremely randomised trees from scikit-learn, kept as arrays of their nodes."""

import numpy as np

from peer_jax.auto.learners.tree_columns import tree_columns
from peer_jax.auto.task import Arrays, Inputs, Learnt, Task

_TREES = 24  # A fold.
_MOST_ROWS = (
    3000  # A tree. Boosting overtakes a forest on more, and the saved nodes grow with them.
)
_SETTINGS = {"min_samples_leaf": 2, "max_features": "sqrt"}


def fit(inputs: Inputs, task: Task) -> Learnt | None:
    from sklearn.ensemble import ExtraTreesRegressor

    columns = tree_columns(inputs, task)
    if not len(columns) or len(task.labels) > _MOST_ROWS:
        return None
    x, one_hot = _single(inputs.features.dense[:, columns]), np.eye(task.classes)[task.labels]
    held_out, trees = np.empty(one_hot.shape, np.float32), []
    for fold in range(task.fold_count):
        own = task.folds == fold
        forest = ExtraTreesRegressor(_TREES, random_state=(task.seed + fold) % 2**32, **_SETTINGS)
        forest.fit(x[~own], one_hot[~own], task.weights[~own])
        held_out[own] = _smoothed(forest.predict(x[own]))
        trees += [tree.tree_ for tree in forest.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = [np.column_stack([tree.children_left, tree.children_right]) for tree in trees]
    children = [
        np.where(own < 0, -1, own + root) for own, root in zip(children, roots, strict=True)
    ]
    arrays = {
        "roots": roots,
        "children": np.concatenate(children).astype(np.int32),
        "column": np.concatenate([columns[tree.feature.clip(0)] for tree in trees]).astype(
            np.int32
        ),
        "threshold": np.concatenate([tree.threshold for tree in trees]),
        "value": np.concatenate([tree.value[..., 0] for tree in trees]).astype(np.float16),
    }
    return Learnt(arrays, held_out)


def predict(arrays: Arrays, inputs: Inputs) -> np.ndarray:
    x, children = _single(inputs.features.dense), arrays["children"]
    total = np.zeros((len(x), arrays["value"].shape[1]))
    for root in arrays["roots"]:
        nodes, rows = np.full(len(x), root), np.arange(len(x))
        while len(rows := rows[children[nodes[rows], 0] >= 0]):
            at = nodes[rows]
            right = x[rows, arrays["column"][at]] > arrays["threshold"][at]
            nodes[rows] = children[at, right.astype(int)]
        total += arrays["value"][nodes]
    return _smoothed(total / len(arrays["roots"]))


def _single(x: np.ndarray) -> np.ndarray:
    """In float32, as scikit-learn compares them."""
    return np.clip(x.astype(np.float64), -1e30, 1e30).astype(np.float32)


def _smoothed(votes: np.ndarray) -> np.ndarray:
    """One more tree that knows nothing, so that no class is ruled out."""
    return (_TREES * votes + 1 / votes.shape[1]) / (_TREES + 1)
