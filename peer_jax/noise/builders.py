"""Families of transition matrices. Each is a float64 `[K, K]` whose rows sum to 1."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike


def validate_rate(rate: float) -> float:
    if not 0 <= rate <= 1:
        raise ValueError(f"A noise rate is a probability between 0 and 1; got {rate}.")
    return rate


def flip_transition(num_classes: int, flips: Mapping[tuple[int, int], float]) -> np.ndarray:
    """Class `i` gets label `j` with probability `flips[i, j]`, and otherwise keeps its own.

    >>> flip_transition(2, {(0, 1): 0.25}).tolist()
    [[0.75, 0.25], [0.0, 1.0]]
    """
    matrix = np.zeros((num_classes, num_classes))
    for (clean, noisy), rate in flips.items():
        if clean == noisy or not (0 <= clean < num_classes and 0 <= noisy < num_classes):
            raise ValueError(
                f"A flip joins two different classes in 0..{num_classes - 1}; "
                f"got {clean} to {noisy}."
            )
        matrix[clean, noisy] = validate_rate(rate)
    return _fill_diagonal(matrix)


def sparse_transition(
    num_classes: int, rate: float, back_rate: float, pairs: Iterable[tuple[int, int]] | None = None
) -> np.ndarray:
    """In each pair `(a, b)`, `a` flips to `b` at `rate` and `b` to `a` at `back_rate`.

    The default pairs are (0, 1), (2, 3) and so on. A class in no pair stays clean.
    """
    if pairs is None:
        pairs = [(first, first + 1) for first in range(0, num_classes - 1, 2)]
    pairs = list(pairs)
    if len({label for pair in pairs for label in pair}) < 2 * len(pairs):
        raise ValueError(f"Each class may appear in one pair only; got {pairs}.")
    flips = dict.fromkeys(pairs, rate) | {(b, a): back_rate for a, b in pairs}
    return flip_transition(num_classes, flips)


def uniform_transition(rates: ArrayLike) -> np.ndarray:
    """Uniform off-diagonal noise: every other class gets label `j` with probability `rates[j]`."""
    rates = np.array([validate_rate(rate) for rate in np.ravel(rates)])
    return _fill_diagonal(rates * (1 - np.eye(len(rates))))


def symmetric_transition(num_classes: int, rate: float) -> np.ndarray:
    """A label is wrong with probability `rate`, and all wrong labels are equally likely."""
    return uniform_transition(np.full(num_classes, validate_rate(rate) / max(num_classes - 1, 1)))


def random_transition(num_classes: int, rate: float) -> np.ndarray:
    """A label is redrawn among all K classes at `rate`, so `rate * (K - 1) / K` are wrong."""
    return uniform_transition(np.full(num_classes, validate_rate(rate) / num_classes))


def pair_transition(num_classes: int, rate: float, *, block: int | None = None) -> np.ndarray:
    """Each class flips to the next at `rate`, wrapping round within each `block` of classes."""
    block = num_classes if block is None else block
    if block < 2 or num_classes % block:
        raise ValueError(f"Blocks of {block} must hold 2 classes or more and divide {num_classes}.")
    flips = {(i, i - i % block + (i + 1) % block): rate for i in range(num_classes)}
    return flip_transition(num_classes, flips)


def tridiagonal_transition(num_classes: int, rate: float) -> np.ndarray:
    """Each class flips to each of its two neighbours at `rate / 2`.

    The end classes flip to their one neighbour at `2 * rate / 3`, so 0.6 gives the benchmark of
    Han et al. (2018), "Masking".
    """
    neighbours = np.eye(num_classes, k=1) + np.eye(num_classes, k=-1)
    return _spread(neighbours, rate)


def column_transition(
    num_classes: int, rate: float, columns: tuple[int, int] = (3, 5)
) -> np.ndarray:
    """Classes flip to each of two `columns` at `rate / 2`; those two swap at `2 * rate / 3`."""
    targets = {(i, j): 0.5 for i in range(num_classes) for j in columns if i != j}
    return _spread((flip_transition(num_classes, targets) > 0) * (1 - np.eye(num_classes)), rate)


def _spread(targets: np.ndarray, rate: float) -> np.ndarray:
    share = np.where(targets.sum(axis=1, keepdims=True) == 1, 2 / 3, 1 / 2)
    return _fill_diagonal(targets * share * validate_rate(rate))


def _fill_diagonal(flips: np.ndarray) -> np.ndarray:
    wrong = flips.sum(axis=1)
    if wrong.max() > 1 + 1e-9:
        raise ValueError(
            f"The flips of class {wrong.argmax()} add up to {wrong.max():.4g}; at most 1 is valid."
        )
    return flips + np.diag(np.maximum(1 - wrong, 0))
