"""Transition matrices, `T[i, j] = P(noisy = j | clean = i)`: build, apply and estimate them."""

from peer_jax.noise.anchors import anchor_points, anchor_rows, dual_t
from peer_jax.noise.builders import (
    column_transition,
    flip_transition,
    pair_transition,
    random_transition,
    sparse_transition,
    symmetric_transition,
    tridiagonal_transition,
    uniform_transition,
)
from peer_jax.noise.consensus import hoc, hoc_from_labels
from peer_jax.noise.instance import (
    annotator_labels,
    confidence_scores,
    instance_distributions,
    noisy_rings,
)
from peer_jax.noise.plant import Planted, named_transition, plant_noise
from peer_jax.noise.presets import PRESETS, preset_transition
from peer_jax.noise.transition import (
    apply_transition,
    count_transition,
    load_matrix,
    noise_rate,
    normalize_rows,
    transition_error,
    validate_transition,
)

__all__ = [
    "PRESETS",
    "Planted",
    "anchor_points",
    "anchor_rows",
    "annotator_labels",
    "apply_transition",
    "column_transition",
    "confidence_scores",
    "count_transition",
    "dual_t",
    "flip_transition",
    "hoc",
    "hoc_from_labels",
    "instance_distributions",
    "load_matrix",
    "named_transition",
    "noise_rate",
    "noisy_rings",
    "normalize_rows",
    "pair_transition",
    "plant_noise",
    "preset_transition",
    "random_transition",
    "sparse_transition",
    "symmetric_transition",
    "transition_error",
    "tridiagonal_transition",
    "uniform_transition",
    "validate_transition",
]
