"""Table 4.1's MNIST rows on the thesis's 300-epoch schedule. Accuracy and time: not measured.

python experiments/train.py --config=configs/thesis/mnist.py --config.noise=sparse_high \
    --workdir=runs/thesis_mnist

The rows are sparse_low, sparse_high, uniform_low and uniform_high. The thesis gives no α for them.
The uniform rows take the schedule in the authors' code. It ends at α = 1, too low to undo
sparse_high, so the sparse rows take the steeper schedule of that code's first version.
"""

from peer_jax.run.config import by_noise
from peer_jax.run.thesis import thesis_config

# Epoch: α.
GENTLE = {120: 0.0, 300: 1.0}
STEEP = {20: 0.0, 40: 1.0, 50: 2.0, 100: 5.0, 200: 10.0, 300: 20.0}
SPARSE = ("sparse_low", "sparse_high", "authors_sparse_low", "authors_sparse_high")


def get_config():
    config = thesis_config(300, GENTLE, dict.fromkeys(SPARSE, STEEP))
    config.data = "mnist"
    config.noise = "sparse_high"
    config.model = "cnn"
    config.optimizer.update(name="adam", learning_rate=1e-4, schedule="constant")
    config.peer.divide_learning_rate = by_noise(config, dict.fromkeys(SPARSE, False), True)
    return config
