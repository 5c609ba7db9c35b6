"""The rows of Table 4.2, for an accelerator. Accuracy and time: not measured.

python experiments/train.py --config=configs/thesis/cifar100.py --config.noise=cifar100_sparse \
    --workdir=runs/cifar100

The rows are cifar100_{uniform,sparse} and cifar100_random_{low,medium,high}. The first 100 epochs
are cross-entropy. Then the sparse row raises α at a learning rate of 1e-3 / (1 + α), as the
authors' code does, and the others hold α = 0.95 at the thesis's 1e-4.
"""

from peer_jax.run.config import by_noise
from peer_jax.run.thesis import thesis_config

EPOCHS = 250
# Epoch: α.
DENSE = {100: 0.0, 101: 0.95}
SPARSE = {110: 0.0, 130: 2.0, 200: 10.0, 250: 20.0}


def get_config():
    config = thesis_config(EPOCHS, DENSE, {"cifar100_sparse": SPARSE})
    config.data = "cifar100"
    config.noise = "cifar100_sparse"
    config.model = "preact_resnet18"
    config.optimizer.update(name="sgd", learning_rate=0.1, weight_decay=5e-4, schedule="step")
    drops = (60 / EPOCHS, 100 / EPOCHS)  # Each divides the rate by 10.
    config.optimizer.milestones = by_noise(config, {"cifar100_sparse": drops}, (*drops, drops[1]))
    config.peer.divide_learning_rate = by_noise(config, {"cifar100_sparse": True}, False)
    config.augment.update(shift=4, flip=True, rotate=15.0)
    return config
