"""The CIFAR-10 rows of Tables 4.1 and 4.3, for an accelerator. Accuracy and time: not measured.

python experiments/train.py --config=configs/thesis/cifar10.py \
    --config.noise=cifar10_sparse_high --workdir=runs/cifar10

The rows are cifar10_{sparse,uniform,random}_{low,high} and cifar10_manual_pair. The thesis gives α
only for the last; the other schedules and the augmentation are those of the authors' code.
"""

from peer_jax.run.thesis import thesis_config

EPOCHS = 300
# Epoch: α.
DENSE = {20: 0.0, 40: 0.1, 41: 1.0, 90: 2.0, 140: 2.5, 240: 3.3, 340: 5.0}
SPARSE = {20: 0.0, 40: 1.0, 90: 2.0, 140: 5.0, 240: 10.0, 340: 20.0}
MANUAL_PAIR = {20: 0.0, 50: 2.0, 120: 5.0}


def get_config():
    knots = {
        "cifar10_sparse_low": SPARSE,
        "cifar10_sparse_high": SPARSE,
        "cifar10_manual_pair": MANUAL_PAIR,
    }
    config = thesis_config(EPOCHS, DENSE, knots)
    config.data = "cifar10"
    config.noise = "cifar10_sparse_high"
    config.model = "resnet18"
    config.optimizer.update(name="sgd", learning_rate=0.1, weight_decay=1e-4, schedule="step")
    config.optimizer.milestones = tuple(epoch / EPOCHS for epoch in range(40, EPOCHS, 40))
    config.augment.update(shift=4, flip=True, rotate=15.0)
    return config
