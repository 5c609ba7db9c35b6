"""scikit-learn's 1,797 handwritten digits, which need no download."""

import numpy as np

from peer_jax.data.assemble import assemble
from peer_jax.data.dataset import Dataset


def load_digits() -> Dataset:
    """64 features a row. Every fourth row of each class is test data, whatever the seed."""
    import sklearn.datasets

    x, y = sklearn.datasets.load_digits(return_X_y=True)
    x = x.astype(np.float32)
    test = np.zeros(len(y), bool)
    test[np.argsort(y, kind="stable")[::4]] = True
    return assemble("digits", x[~test], y[~test], x_test=x[test], y_test=y[test])
