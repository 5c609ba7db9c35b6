"""Pure array functions: logits `[..., K]` and integer labels `[...]` to one loss an example."""

from peer_jax.losses.base import cross_entropy, logistic_loss, zero_one_loss
from peer_jax.losses.correction import backward_loss, forward_loss
from peer_jax.losses.peer import expected_peer_loss, paired_peer_loss, peer_loss
from peer_jax.losses.sampling import sample_peers
from peer_jax.losses.schedule import alpha_schedule

__all__ = [
    "alpha_schedule",
    "backward_loss",
    "cross_entropy",
    "expected_peer_loss",
    "forward_loss",
    "logistic_loss",
    "paired_peer_loss",
    "peer_loss",
    "sample_peers",
    "zero_one_loss",
]
