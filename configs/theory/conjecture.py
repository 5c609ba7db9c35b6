"""How often gradient descent ends in the positively correlated case.

python experiments/conjecture.py --config=configs/theory/conjecture.py
"""

from ml_collections import ConfigDict


def get_config():
    config = ConfigDict()
    config.seed = 0
    config.problems = 200
    config.inputs = 8
    config.classes = 5
    config.concentration = 0.5  # Of the Dirichlet distribution of each P(y|x).

    config.alphas = (0.5, 1.0)
    config.bound_shares = (0.9, 1.5)  # Further alphas, as multiples of each problem's upper bound.
    config.epsilons = (0.0, 1e-8, 1e-5, 1e-2)
    config.confident_scale = 5.0  # The standard deviation of a confident start's logits.
    config.overlap = 0.5  # The cosine between two inputs' features, in the shared model.

    config.learning_rate = 2.0
    config.steps = 10_000
    config.threshold = 0.01  # See theory.classify_state.
    return config
