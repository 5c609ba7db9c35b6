"""What the configs of the thesis's experiments share."""

from collections.abc import Mapping

from ml_collections import ConfigDict

from peer_jax.run.config import by_noise, default_config

Knots = Mapping[float, float]  # Epoch: α, which is linear in between.


def thesis_config(epochs: int, knots: Knots, knots_by_noise: Mapping[str, Knots]) -> ConfigDict:
    """Sampled peers, with α set for each noise and the learning rate divided by 1 + α.

    Schedules are stored as shares of `epochs`, so overriding `config.epochs` scales them.
    """

    def shares(knots: Knots) -> tuple[float, ...]:
        return tuple(epoch / epochs for epoch in knots)

    config = default_config()
    config.epochs = epochs
    # The authors choose by noisy accuracy, which prefers a model that has learnt a majority flip.
    config.selection = "determinant"
    config.optimizer.average = 0.0
    config.peer.form = "sampled"
    config.peer.alpha = 1.0
    config.peer.epsilon = 1e-5
    config.peer.divide_learning_rate = True
    milestones = {noise: shares(own) for noise, own in knots_by_noise.items()}
    ramps = {noise: tuple(own.values()) for noise, own in knots_by_noise.items()}
    config.peer.milestones = by_noise(config, milestones, shares(knots))
    config.peer.ramp = by_noise(config, ramps, tuple(knots.values()))
    return config
