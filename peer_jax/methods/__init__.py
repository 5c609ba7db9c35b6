"""Every method by name. Each is a generator of stages; see `peer_jax.training.stage`."""

from collections.abc import Callable

from peer_jax.methods import ce, peer
from peer_jax.training.stage import Stages

METHODS: dict[str, Callable[..., Stages]] = {
    "ce": ce.stages,
    "peer": peer.stages,
}
