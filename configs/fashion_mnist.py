"""Peer loss on Fashion-MNIST, with α set for each noise as the thesis does.

python experiments/train.py --config=configs/fashion_mnist.py --config.noise=sparse_high \
    --workdir=runs/sparse_high
"""

from pathlib import Path

from peer_jax.run.config import by_noise, default_config

DEBIAN_PACKAGE = Path("/usr/share/datasets/fashion-mnist")


def get_config():
    config = default_config()
    config.data = str(DEBIAN_PACKAGE) if DEBIAN_PACKAGE.is_dir() else "fashion_mnist"
    config.noise = "sparse_high"
    config.model = "lenet"
    config.epochs = 16
    config.selection = "determinant"
    config.augment.shift = 1
    config.augment.flip = True
    config.peer.epsilon = 1e-8
    alphas = {"sparse_low": 2.0, "sparse_high": 5.0}
    alphas |= {f"authors_{name}": alpha for name, alpha in alphas.items()}
    config.peer.alpha = by_noise(config, alphas, 1.0)
    return config
