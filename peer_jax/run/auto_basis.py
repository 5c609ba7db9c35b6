"""The features that `auto` is linear in: the inputs, and a Nystrom map of a Gaussian kernel."""

from typing import NamedTuple

import numpy as np

CLIP = 4.0  # Standard deviations: an outlier or a rare category must not be far from everything.
LINEAR_WEIGHT = 0.3  # Beside the kernel.
_MOST_LINEAR = 1024


class Basis(NamedTuple):
    """Takes standardised rows to features. An unused part has an axis of length 0."""

    projection: np.ndarray  # [D, R], principal axes of inputs that are too wide to use whole.
    metric: np.ndarray  # [D], each input's inverse length scale.
    landmarks: np.ndarray  # [M, D], already times the metric.
    whitening: np.ndarray  # [M, rank], the inverse root of the landmarks' kernel.


def linear_basis(x: np.ndarray, rng: np.random.Generator) -> Basis:
    """The inputs alone, on their principal axes if there are more of them than rows or 1,024."""
    rows, columns = x.shape
    projection = np.zeros((columns, 0), np.float32)
    if columns > min(rows, _MOST_LINEAR):
        from sklearn.utils.extmath import randomized_svd

        sample = x[: 8 * _MOST_LINEAR]
        rank, seed = min(rows, _MOST_LINEAR), int(rng.integers(2**31))
        projection = randomized_svd(sample, rank, n_iter=2, random_state=seed)[2].T
    empty = np.zeros((0, columns), np.float32)
    return Basis(projection, np.zeros(columns, np.float32), empty, np.zeros((0, 0), np.float32))


def with_kernel(basis: Basis, landmarks: np.ndarray, metric: np.ndarray) -> Basis:
    """Adds the kernel `exp(-|metric * (a - b)|^2)`, exact on the span of the landmarks."""
    metric = metric.astype(np.float32)
    landmarks = np.clip(landmarks, -CLIP, CLIP) * metric
    exact = landmarks.astype(np.float64)
    values, vectors = np.linalg.eigh(gaussian_kernel(exact, exact))
    keep = values > 1e-3  # Smaller directions would magnify float32 rounding.
    whitening = (vectors[:, keep] / np.sqrt(values[keep])).astype(np.float32)
    return basis._replace(metric=metric, landmarks=landmarks, whitening=whitening)


def gaussian_kernel(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    exponent = points @ (2 * landmarks.T)
    exponent -= np.vecdot(points, points)[:, None]
    exponent -= np.vecdot(landmarks, landmarks)
    np.clip(exponent, -30, 0, out=exponent)  # Subnormal numbers are slow.
    return np.exp(exponent, out=exponent)


def linear_width(basis: Basis) -> int:
    return basis.projection.shape[1] or len(basis.projection)


def width(basis: Basis) -> int:
    return linear_width(basis) + basis.whitening.shape[1]


def expand(basis: Basis, x: np.ndarray) -> np.ndarray:
    """Features `[N, width]`, linear ones first. Rows have a length of about 1."""
    linear = x @ basis.projection if basis.projection.size else x
    if not basis.landmarks.size:
        return linear * x.shape[1] ** -0.5
    similarities = gaussian_kernel(np.clip(x, -CLIP, CLIP) * basis.metric, basis.landmarks)
    return np.hstack(
        [linear * (LINEAR_WEIGHT * x.shape[1] ** -0.5), similarities @ basis.whitening]
    )
