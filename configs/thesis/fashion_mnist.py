"""Table 4.1's Fashion-MNIST rows, on MNIST's 300-epoch schedule. Accuracy and time: not measured.

python experiments/train.py --config=configs/thesis/fashion_mnist.py --config.noise=sparse_high \
    --workdir=runs/thesis_fashion_mnist
"""

import runpy
from pathlib import Path

HERE = Path(__file__).parent


def get_config():
    config = runpy.run_path(HERE / "mnist.py")["get_config"]()
    config.data = runpy.run_path(HERE.parent / "fashion_mnist.py")["get_config"]().data
    return config
