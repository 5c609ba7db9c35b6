"""Decision boundaries on the circle data set: figures 4.1 and B.1 to B.9 of Li (2020).

python experiments/circles.py --config=configs/theory/circles.py

Adam and the α schedule are the thesis's. It gives no widths or batch size. At its learning rate of
0.1 this network sometimes dies and predicts one class, even on clean labels.
"""

from peer_jax.run.config import default_config


def get_config():
    config = default_config()
    config.seed = 10  # Lower seeds served to choose the settings.
    config.model = "mlp"
    config.epochs = 100
    config.batch_size = 128
    config.validation = 0.0
    config.optimizer.learning_rate = 0.003
    config.peer.form = "expected"
    config.peer.alpha = 5.0
    config.peer.epsilon = 1e-5
    config.peer.milestones = (0.2, 0.4, 0.5, 1.0)
    config.peer.ramp = (0.0, 0.2, 0.4, 1.0)

    config.rates = (0.1, 0.2, 0.4)
    config.band = 0.03
    config.repeats = 3  # Seeds, from config.seed on. The pictures show the first.
    return config
