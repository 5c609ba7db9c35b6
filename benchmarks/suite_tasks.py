"""The sets of the suite, as tasks. docs/benchmark.md describes the data folder."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

EARLIER_SETS = {
    "music": ("music.npz", "y"),
    "TREC": ("trec_features.npz", "y"),
    "AG News": ("agnews_features.npz", "y"),
    "CIFAR-10N aggregate": ("cifar10n_features.npz", "y_aggregate"),
    "CIFAR-10N worst": ("cifar10n_features.npz", "y"),
}
NOISES = {
    "tables": ("given", "symmetric", "asymmetric"),
    "real_noise": ("given",),
    "text": ("given", "symmetric"),
    "earlier": ("given",),
}


class Task(NamedTuple):
    """Labels are class indices. `y_clean` and `y_test` only score a finished model."""

    x: Any
    y: np.ndarray
    y_clean: np.ndarray
    x_test: Any
    y_test: np.ndarray


def set_names(folder: Path, group: str) -> list[str]:
    if group == "earlier":
        return list(EARLIER_SETS)
    return sorted(path.name for path in (folder / "suite" / group).iterdir())


def load_task(folder: Path, group: str, name: str, noise: str, draw: int = 0) -> Task:
    """Draw 0 has the suite's own planted labels. Any other plants the same kind afresh."""
    if group == "earlier":
        file, labels = EARLIER_SETS[name]
        with np.load(folder / file) as data:
            return Task(*(data[key] for key in ("x", labels, "y_clean", "x_test", "y_test")))
    place = folder / "suite" / group / name
    train, test, truth = (
        pd.read_parquet(place / f"{n}.parquet") for n in ("train", "test", "truth")
    )
    columns = (
        train["label"] if noise == "given" else truth[noise],
        truth["true_label"],
        test["label"],
    )
    classes = np.unique(pd.concat(columns))
    y, y_clean, y_test = (np.searchsorted(classes, column) for column in columns)
    if draw and noise != "given":
        y = _plant(y_clean, len(classes), noise, np.random.default_rng([draw, *name.encode()]))
    return Task(train.drop(columns="label"), y, y_clean, test.drop(columns="label"), y_test)


def _plant(truth: np.ndarray, classes: int, noise: str, rng: np.random.Generator) -> np.ndarray:
    if noise == "symmetric":
        rate, shift = 0.2, rng.integers(1, classes, len(truth))
    else:
        rate, shift = np.where(truth == np.bincount(truth).argmax(), 0.1, 0.35), 1
    return np.where(rng.random(len(truth)) < rate, (truth + shift) % classes, truth)
