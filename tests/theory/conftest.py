import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def joints(rng):
    """Forty joints of 6 inputs and 4 labels, with no zeros."""
    return rng.dirichlet(np.ones(24), 40).reshape(40, 6, 4)


@pytest.fixture
def posteriors(rng):
    return rng.dirichlet(np.full(4, 3.0), (40, 6))
