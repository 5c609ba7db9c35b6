"""Trajectories and transition matrices on the three-class simplex.

python experiments/simplex.py --config=configs/theory/simplex.py
"""

from ml_collections import ConfigDict


def get_config():
    config = ConfigDict()
    config.seed = 0

    config.posterior = (0.52, 0.42, 0.06)  # P(y|x). The labels are balanced.
    config.dynamics = ((0.0, 1e-5), (1.0, 1e-5), (1.0, 0.0), (2.0, 1e-5))  # (α, ε) of each panel.
    config.learning_rate = 0.3
    config.steps = 20_000

    # (title, T, α) of each panel.
    config.transitions = (
        ("Symmetric", ((0.6, 0.2, 0.2), (0.2, 0.6, 0.2), (0.2, 0.2, 0.6)), 1.0),
        ("Pair flip", ((0.7, 0.3, 0.0), (0.0, 0.7, 0.3), (0.3, 0.0, 0.7)), 1.0),
        ("Uniform off-diagonal", ((0.85, 0.1, 0.05), (0.5, 0.45, 0.05), (0.5, 0.1, 0.4)), 1.0),
        ("Sparse", ((0.3, 0.7, 0.0), (0.2, 0.8, 0.0), (0.0, 0.0, 1.0)), 1.5),
    )
    config.points = 300
    return config
