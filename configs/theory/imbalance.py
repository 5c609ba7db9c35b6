"""What α trades between overall and minority-class accuracy, on two overlapping Gaussians.

python experiments/imbalance.py --config=configs/theory/imbalance.py
"""

from peer_jax.run.config import default_config


def get_config():
    config = default_config()
    config.model = "mlp"
    config.epochs = 10
    config.validation = 0.0

    config.minority = 0.1  # The share of class 1.
    config.distance = 2.0  # Between the two means, in standard deviations.
    config.rows = 10_000
    config.noises = ("none", "sparse:0.1,0.4")
    config.alphas = (0.0, 0.25, 0.5, 0.75, 0.9, 1.0, 1.1)
    config.peer.update(epsilon=1e-5, milestones=(0.0, 0.5))
    return config
