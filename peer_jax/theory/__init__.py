"""The theory of peer loss as pure functions on probability tables. See docs/theory.md."""

from peer_jax.theory.agreement import agreement_matrix, correlation_measure
from peer_jax.theory.risk import kl_decomposition
from peer_jax.theory.samples import estimate_confusion, estimate_decomposition

__all__ = [
    "agreement_matrix",
    "correlation_measure",
    "estimate_confusion",
    "estimate_decomposition",
    "kl_decomposition",
]
