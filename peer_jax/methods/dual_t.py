"""Forward correction with the Dual-T estimate; see `peer_jax.noise.dual_t`.

Reference: Yao et al., "Dual T: Reducing Estimation Error for Transition Matrix in Label-noise
Learning", NeurIPS 2020.
"""

from peer_jax.methods import forward
from peer_jax.training.stage import Problem, Stages


def stages(problem: Problem, *, warmup: float = 0.3) -> Stages:
    """Warms up, estimates T in two factors unless it is given, and continues with `p T`."""
    return forward.stages(problem, warmup=warmup, estimator="dual_t")
