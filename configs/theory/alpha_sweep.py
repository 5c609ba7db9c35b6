"""Accuracy against α under sparse-high noise, beside the interval that theory predicts.

python experiments/alpha_sweep.py --config=configs/theory/alpha_sweep.py

--config.data also takes a folder of idx files.
"""

from peer_jax.run.config import default_config


def get_config():
    config = default_config()
    config.data = "fashion_mnist"
    config.noise = "sparse_high"
    config.model = "mlp"
    config.epochs = 4
    config.validation = 0.0  # The last epoch, so that each network has had its full α.

    config.alphas = (0.0, 1.0, 2.0, 3.0, 4.0, 4.5, 5.0, 5.5, 6.0, 7.0, 8.0, 10.0)
    config.repeats = 3  # Seeds, from config.seed on. Each plants its own noise.
    config.peer.update(epsilon=1e-5, milestones=(0.0, 0.5))
    return config
