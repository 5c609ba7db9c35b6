"""Principal axes, partly whitened, so that neither one broad direction nor many faint ones rule."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

_WHITENING = 0.15  # The power of its variance by which an axis is divided; 0.5 would be whole.
_FAINT = 0.01  # Of the mean variance. Fainter axes are not stretched further.
_MOST_EXACT = 3000  # Columns. The exact decomposition takes their cube.


class Projection(NamedTuple):
    mean: np.ndarray
    axes: np.ndarray


def fit_projection(sample: np.ndarray, width: int) -> Projection:
    """Up to `width` axes, on which the sample's rows have a mean square length of about 1."""
    mean = sample.mean(axis=0)
    centred, width = sample - mean, min(width, *sample.shape)
    if sample.shape[1] <= _MOST_EXACT:
        variances, axes = eigh(centred.T @ centred / len(sample), driver="evd")
        variances, axes = np.maximum(variances[-width:], 0), axes[:, -width:]
    else:
        from sklearn.utils.extmath import randomized_svd

        _, lengths, rows = randomized_svd(centred, width, n_iter=2, random_state=0)
        variances, axes = lengths**2 / len(sample), rows.T
    scale = (variances + _FAINT * variances.mean() + 1e-12) ** -_WHITENING
    return Projection(mean, np.ascontiguousarray(axes * scale / np.sqrt(variances @ scale**2 or 1)))


def project(projection: Projection, features: np.ndarray) -> np.ndarray:
    return (features - projection.mean) @ projection.axes
