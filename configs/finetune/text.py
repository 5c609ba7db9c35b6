"""Fine-tunes a sentence encoder on a folder of texts. docs/encoders.md has results.

python experiments/train.py --config=configs/finetune/text.py --config.data=FOLDER \
    --config.noise=symmetric:0.4 --workdir=runs/text
"""

from peer_jax.run.config import default_config


def get_config():
    config = default_config()
    config.data = "texts"
    config.pretrained = "sentence-transformers/all-MiniLM-L6-v2"
    config.epochs = 3
    config.batch_size = 32
    config.optimizer.update(learning_rate=2e-4, warmup=0.1, weight_decay=0.01)
    return config
