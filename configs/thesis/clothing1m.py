"""Table 4.3's Clothing1M row, for an accelerator. Accuracy and time: not measured.

python experiments/train.py --config=configs/thesis/clothing1m.py --config.data=CLOTHING1M_FOLDER \
    --workdir=runs/clothing1m

The thesis gives only the ImageNet ResNet-50 and α's milestones (20, 50, 120), which are scaled
here to 12 passes over the million images. The rest is this project's choice: the optimiser
follows the Clothing1M warm-up of the f-divergence code (Wei and Liu 2021).
"""

from peer_jax.run.thesis import thesis_config


def get_config():
    config = thesis_config(12, {2: 0.0, 5: 2.0, 12: 5.0}, {})
    config.data = "clothing1m"
    config.image_size = 224
    config.validation = 0.02
    config.model = "resnet50"
    config.pretrained = "timm/resnet50.a1_in1k"
    config.optimizer.update(name="sgd", learning_rate=2e-3, weight_decay=1e-3, schedule="step")
    config.optimizer.milestones = (1 / 3, 2 / 3)
    config.augment.update(shift=16, flip=True)
    return config
