"""Gradient-boosted trees from LightGBM, kept as its own text format."""

import zlib
from concurrent.futures import ThreadPoolExecutor

import joblib
import lightgbm
import numpy as np
from scipy.special import softmax

from peer_jax.auto.learners.tree_columns import tree_columns
from peer_jax.auto.task import Arrays, Inputs, Learnt, Task

_SETTINGS = {
    "learning_rate": 0.1,
    # Small trees with damped leaves, which do not chase single wrong labels.
    "num_leaves": 16,
    "min_data_in_leaf": 8,
    "lambda_l2": 3.0,
    "feature_fraction_bynode": 0.5,
    "max_bin": 127,
    # Folds run side by side instead, which gives the same trees on any number of cores.
    "num_threads": 1,
    "force_col_wise": True,
    "deterministic": True,
    "metric": "None",
    "verbosity": -1,
}
_ROUNDS_A_LOOK, _MOST_ROUNDS = 10, 500
_WORTH_ANOTHER = 2e-4  # Nats a row of held-out likelihood.


def fit(inputs: Inputs, task: Task) -> Learnt | None:
    trees, columns = task.classes if task.classes > 2 else 1, tree_columns(inputs, task)
    if not len(columns):
        return None
    arrays = {"columns": columns}
    x = inputs.features.dense[:, arrays["columns"]]
    objective = {"objective": "multiclass" if trees > 1 else "binary", "num_class": trees}
    settings = _SETTINGS | objective | {"seed": task.seed % 2**31}
    data = lightgbm.Dataset(x, task.labels, weight=task.weights, params=settings).construct()
    if not any(data.feature_num_bin(column) for column in range(x.shape[1])):
        return None
    held = [np.flatnonzero(task.folds == fold) for fold in range(task.fold_count)]
    boosters = [
        lightgbm.Booster(settings, data.subset(np.flatnonzero(task.folds != fold).tolist()))
        for fold in range(task.fold_count)
    ]
    logits = np.zeros((len(x), trees))

    def grow(booster: lightgbm.Booster, rows: np.ndarray) -> None:
        done = booster.current_iteration()
        for _ in range(_ROUNDS_A_LOOK):
            booster.update()
        if booster.current_iteration() > done:
            new = booster.predict(x[rows], done, raw_score=True, num_threads=1)
            logits[rows] += np.reshape(new, (len(rows), -1))

    best = -np.inf
    with ThreadPoolExecutor(joblib.cpu_count(), initializer=_silence) as pool:
        for rounds in range(_ROUNDS_A_LOOK, _MOST_ROUNDS + 1, _ROUNDS_A_LOOK):
            list(pool.map(grow, boosters, held))
            probabilities = _probabilities(logits).astype(np.float32)
            likelihood = np.mean(
                task.weights * np.log(probabilities[np.arange(len(x)), task.labels] + 1e-9)
            )
            if likelihood > best:
                kept, held_out = rounds, probabilities
            if likelihood < best + _WORTH_ANOTHER:
                break
            best = likelihood
    text = "\0".join(booster.model_to_string(kept) for booster in boosters)
    return Learnt(
        arrays | {"text": np.frombuffer(zlib.compress(text.encode(), 1), np.uint8)}, held_out
    )


def predict(arrays: Arrays, inputs: Inputs) -> np.ndarray:
    x, texts = (
        inputs.features.dense[:, arrays["columns"]],
        zlib.decompress(arrays["text"].data).decode().split("\0"),
    )
    logits = [lightgbm.Booster(model_str=text).predict(x, raw_score=True) for text in texts]
    return _probabilities(np.mean(logits, axis=0).reshape(len(x), -1))


def _silence() -> None:
    """LightGBM keeps a log level for each thread, and sets it only when it reads settings."""
    lightgbm.Dataset(np.zeros((1, 1)), params=_SETTINGS).construct()


def _probabilities(logits: np.ndarray) -> np.ndarray:
    return softmax(np.pad(logits, ((0, 0), (int(logits.shape[1] == 1), 0))), axis=1)
