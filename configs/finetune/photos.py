"""Fine-tunes DINOv2 on CIFAR-10N, for an accelerator. Accuracy and time: not measured.

python experiments/train.py --config=configs/finetune/photos.py --workdir=runs/photos
"""

from peer_jax.run.config import default_config


def get_config():
    config = default_config()
    config.data = "cifar10_n"
    config.image_size = 224
    config.pretrained = "facebook/dinov2-small"
    config.epochs = 3
    config.batch_size = 64
    config.validation = 0.05
    config.optimizer.update(learning_rate=2e-5, warmup=0.1, weight_decay=0.05)
    config.augment.update(shift=16, flip=True)
    return config
