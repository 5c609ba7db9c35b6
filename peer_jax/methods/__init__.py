"""Every method by name. Each is a generator of stages; see `peer_jax.training.stage`."""

from collections.abc import Callable

from peer_jax.methods import (
    backward,
    ce,
    confidence_scored,
    cores,
    coteaching,
    coteaching_plus,
    dmi,
    dual_t,
    elr,
    f_divergence,
    forward,
    gce,
    manifold,
    masking,
    part_dependent,
    peer,
    sigua_backward,
    sigua_small_loss,
    t_revision,
    tv_dirichlet,
    tv_gradient,
    volmin,
)
from peer_jax.training.stage import Stages

METHODS: dict[str, Callable[..., Stages]] = {
    "ce": ce.stages,
    "peer": peer.stages,
    "forward": forward.stages,
    "backward": backward.stages,
    "dmi": dmi.stages,
    "t_revision": t_revision.stages,
    "dual_t": dual_t.stages,
    "masking": masking.stages,
    "tv_gradient": tv_gradient.stages,
    "tv_dirichlet": tv_dirichlet.stages,
    "volmin": volmin.stages,
    "part_dependent": part_dependent.stages,
    "confidence_scored": confidence_scored.stages,
    "manifold": manifold.stages,
    "coteaching": coteaching.stages,
    "coteaching_plus": coteaching_plus.stages,
    "sigua_small_loss": sigua_small_loss.stages,
    "sigua_backward": sigua_backward.stages,
    "cores": cores.stages,
    "f_divergence": f_divergence.stages,
    "gce": gce.stages,
    "elr": elr.stages,
}
