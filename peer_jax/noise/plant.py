"""Corrupt labels as a short string describes, such as "sparse_high" or "pair:0.45"."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from peer_jax.noise import builders
from peer_jax.noise.instance import annotator_labels, instance_distributions
from peer_jax.noise.presets import PRESETS, preset_transition
from peer_jax.noise.transition import (
    apply_transition,
    count_transition,
    draw_labels,
    load_matrix,
    validate_labels,
    validate_transition,
)


class Planted(NamedTuple):
    labels: np.ndarray
    transition: np.ndarray  # Counted from the labels if the noise depends on the input.
    extras: Mapping[str, np.ndarray]


def _flips(*flips: tuple[int, int]) -> Callable[[int, float], np.ndarray]:
    return lambda classes, rate: builders.flip_transition(classes, dict.fromkeys(flips, rate))


_FAMILIES: dict[str, Callable[[int, float], np.ndarray]] = {
    "symmetric": builders.symmetric_transition,
    "pair": builders.pair_transition,
    "random": builders.random_transition,
    "tridiagonal": builders.tridiagonal_transition,
    "column": builders.column_transition,
    # Flips between look-alike classes, from Patrini et al. (2017).
    "mnist_asymmetric": _flips((2, 7), (3, 8), (5, 6), (6, 5), (7, 1)),
    "cifar10_asymmetric": _flips((9, 1), (2, 0), (4, 7), (3, 5), (5, 3)),
    "cifar100_asymmetric": partial(builders.pair_transition, block=5),
}
_INPUT_FAMILIES = ("instance", "instance_shared", "confidence")


def plant_noise(spec: str, key: jax.Array, x: Any, labels: np.ndarray, num_classes: int) -> Planted:
    """Returns noisy labels, the matrix behind them, and any scores that come with them.

    `spec` is anything that `named_transition` takes, or noise that depends on the inputs `x`:
    "instance:RATE", "instance_shared:RATE", or "confidence:RATE", whose extras hold "confidence".

    >>> plant_noise("pair:1", jax.random.key(0), None, np.array([0, 1, 2]), 3).labels.tolist()
    [1, 2, 0]
    """
    family, _, argument = spec.partition(":")
    labels = validate_labels(labels, num_classes)
    if spec == "none":
        return Planted(labels.astype(np.int32), np.eye(num_classes), {})
    if family not in _INPUT_FAMILIES:
        transition = named_transition(spec, num_classes)
        return Planted(apply_transition(key, labels, transition), transition, {})
    (rate,) = _numbers(argument, 1, f"{family}:0.4")
    extras = {}
    if family == "confidence":
        noisy, extras["confidence"] = annotator_labels(key, x, labels, num_classes, rate)
    else:
        model_key, draw_key = jax.random.split(key)
        shared = family == "instance_shared"
        noisy = draw_labels(
            draw_key, instance_distributions(model_key, x, labels, num_classes, rate, shared=shared)
        )
    return Planted(noisy, count_transition(labels, noisy, num_classes), extras)


def named_transition(spec: str, num_classes: int) -> np.ndarray:
    """The matrix for "none", a preset, "FAMILY:RATE", or the path of a `.csv` or `.npy` file.

    "sparse:0.3,0.2" flips adjacent pairs at those two rates, and "manual:2-7=0.3,3-8=0.4" flips
    class 2 to 7 and class 3 to 8.
    """
    family, _, argument = spec.partition(":")
    if spec == "none":
        return np.eye(num_classes)
    if spec in PRESETS:
        return preset_transition(spec, num_classes)
    if spec.lower().endswith((".csv", ".npy")):
        return validate_transition(load_matrix(spec), num_classes)
    if family in _FAMILIES:
        return _FAMILIES[family](num_classes, *_numbers(argument, 1, f"{family}:0.4"))
    if family == "sparse":
        rate, back_rate = _numbers(argument, 2, "sparse:0.3,0.2")
        return builders.sparse_transition(num_classes, rate, back_rate)
    if family == "manual":
        return builders.flip_transition(num_classes, _manual_flips(argument))
    raise ValueError(
        f"Unknown noise {spec!r}. Give 'none'; a preset ({', '.join(PRESETS)}); FAMILY:RATE with "
        f"a family among {', '.join([*_FAMILIES, *_INPUT_FAMILIES])}; 'sparse:0.3,0.2'; "
        "'manual:2-7=0.3,3-8=0.4'; or the path of a .csv or .npy matrix."
    )


def _numbers(argument: str, count: int, example: str) -> list[float]:
    try:
        numbers = [float(text) for text in argument.split(",")]
    except ValueError:
        numbers = []
    if len(numbers) != count:
        raise ValueError(f"Write this noise like {example!r}; got {argument!r} after the colon.")
    return numbers


def _manual_flips(argument: str) -> dict[tuple[int, int], float]:
    flips = {}
    for flip in argument.split(","):
        try:
            classes, rate = flip.split("=")
            clean, noisy = classes.split("-")
            flips[int(clean), int(noisy)] = float(rate)
        except ValueError:
            raise ValueError(
                f"Write manual flips like 'manual:2-7=0.3,3-8=0.4'; got {flip!r}."
            ) from None
    return flips
