"""Logistic regression for every fold at once, in one pass over the features.

Weights are `[folds, K, width + 1]`, with the bias last. A fold's model never sees the labels of
that fold's rows, in any round, so their predictions stay held out however often it is refitted.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import block_diag, eigh
from scipy.optimize import minimize

from peer_jax.audit.calibration import clean_logits, normalise, share_penalty
from peer_jax.audit.likelihood import NoiseModel
from peer_jax.run.auto_basis import Basis, expand, width
from peer_jax.run.auto_blocks import map_blocks

_BIAS_PENALTY = 0.1  # Keeps finite the bias of a class that a fold never sees.
_CURVATURE = 0.2  # A typical p (1 - p) is about this over K.

# Takes a block and its logits `[folds, K, rows]` to each row's loss `[folds, rows]`, a further
# loss for the block, and the gradient in the logits.
BlockLoss = Callable[[slice, np.ndarray], tuple[np.ndarray, float, np.ndarray]]


class Folds:
    """The features of the training rows, and which fold holds each row out."""

    def __init__(self, basis: Basis, x: np.ndarray, labels: np.ndarray, classes: int):
        """`x` is standardised and shuffled."""
        rows = len(labels)
        self.labels, self.classes = labels, classes
        self.count = 3 if rows * classes > 150_000 else 5 if rows > 2000 else min(10, rows)
        self.fold = np.empty(rows, np.intp)
        self.fold[np.argsort(labels, kind="stable")] = np.arange(rows) % self.count
        self.trains = (self.fold[None, :] != np.arange(self.count)[:, None]).astype(np.float32)
        self.features = np.empty((rows, width(basis) + 1), np.float32)
        self._width = self.features.shape[1] + 4 * self.count * classes

        # Any shift near the mean keeps the bias independent of the weights.
        self.centre = expand(basis, x[:2048]).mean(axis=0)

        def fill(block: slice) -> np.ndarray:
            centred = expand(basis, x[block])
            centred -= self.centre
            self.features[block, :-1], self.features[block, -1] = centred, 1
            return centred.T @ centred

        gram = sum(map_blocks(fill, rows, self.features.shape[1]))
        values, vectors = eigh(gram, driver="evd", check_finite=False)
        self._rotation = block_diag(vectors, np.float32(1))
        self._spectrum = np.append(np.maximum(values, 0), np.float64(rows))

        self.origin = np.zeros((self.count, classes, self.features.shape[1]), np.float32)
        self.origin[..., -1] += np.log((np.bincount(labels, minlength=classes) + 0.5) / rows)[None]

    def logits(self, weights: np.ndarray, block: slice) -> np.ndarray:
        flat = weights.reshape(-1, weights.shape[-1]) @ self.features[block].T
        return flat.reshape(self.count, self.classes, -1)

    def held_out(self, weights: np.ndarray) -> np.ndarray:
        """Probabilities `[K, N]`, each row's from the model that did not train on it."""
        probabilities = np.empty((self.classes, len(self.labels)), np.float32)

        def predict(block: slice) -> None:
            own = np.take_along_axis(self.logits(weights, block), self.fold[None, None, block], 0)
            probabilities[:, block] = normalise(own[0])

        list(map_blocks(predict, len(self.labels), self._width))
        return probabilities

    def fit_forward(
        self,
        start: np.ndarray,
        penalty: float,
        steps: int,
        transition: np.ndarray,
        shares: Callable[[int, int], np.ndarray] | None,
    ) -> np.ndarray:
        """Maximises the likelihood of the labels under `softmax(logits) @ transition`.

        In each range of rows, the classes' mean probabilities are held near `shares(start, stop)`.
        Otherwise the penalty prefers to drop one class of a heavily flipped pair, which saves that
        class's weights.
        """
        columns = transition.astype(np.float32)

        def loss(block: slice, logits: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
            slopes = normalise(logits)
            posterior = slopes * columns[None, :, self.labels[block]]
            likelihoods = posterior.sum(axis=1)
            posterior /= likelihoods[:, None]
            drift = 0.0
            if shares is not None:
                drift, factor = share_penalty(slopes, shares(block.start, block.stop), 1.0)
                slopes += slopes * factor
            slopes -= posterior
            return -np.log(likelihoods), drift, slopes

        return self._minimise(loss, start, penalty, steps)

    def fit_posterior(
        self, start: np.ndarray, penalty: float, steps: int, model: NoiseModel
    ) -> np.ndarray:
        """Trains each fold's model on its own calibrated posterior over the true classes."""
        columns = model.transition.astype(np.float32)

        def moments(block: slice) -> np.ndarray:
            each = normalise(self.logits(start, block))
            targets = normalise(np.array([clean_logits(model.calibration, p) for p in each]))
            targets *= columns[None, :, self.labels[block]]
            targets /= targets.sum(axis=1, keepdims=True)
            return self._pull_back(targets, block)

        def loss(block: slice, logits: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
            largest = logits.max(axis=1)
            slopes = normalise(logits)
            return largest - np.log(slopes.max(axis=1)), 0.0, slopes

        # Cross-entropy is linear in its targets, so their moments stand in for them.
        reward = sum(map_blocks(moments, len(self.labels), self._width), np.zeros(start.shape))
        return self._minimise(loss, start, penalty, steps, reward)

    def _pull_back(self, slopes: np.ndarray, block: slice) -> np.ndarray:
        """A gradient in the logits of the rows that train, as one in the weights."""
        slopes *= self.trains[:, None, block]
        flat = slopes.reshape(-1, slopes.shape[-1]) @ self.features[block]
        return flat.reshape(self.origin.shape)

    def _minimise(
        self,
        block_loss: BlockLoss,
        start: np.ndarray,
        penalty: float,
        steps: int,
        reward: np.ndarray | float = 0.0,
    ) -> np.ndarray:
        """L-BFGS on the loss minus `sum(reward * weights)`, in whitened coordinates."""
        size = len(self._spectrum)
        penalties = np.append(np.full(size - 1, penalty), _BIAS_PENALTY)
        scale = (self._spectrum * _CURVATURE / self.classes + penalties) ** -0.5

        def rotate(values: np.ndarray) -> np.ndarray:
            return values.reshape(-1, size).astype(np.float32) @ self._rotation

        def weights_at(point: np.ndarray) -> np.ndarray:
            rotated = (point.reshape(-1, size) * scale).astype(np.float32)
            return self.origin + (rotated @ self._rotation.T).reshape(start.shape)

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            weights = weights_at(point)

            def visit(block: slice) -> tuple[float, np.ndarray]:
                losses, extra, slopes = block_loss(block, self.logits(weights, block))
                total = (losses * self.trains[:, block]).sum(dtype=np.float64)
                return total + extra, self._pull_back(slopes, block)

            rotated = point.reshape(-1, size) * scale
            loss = (penalties * rotated**2).sum() / 2 - (reward * weights).sum()
            gradient = np.zeros(start.shape) - reward
            for part, slopes in map_blocks(visit, len(self.labels), self._width):
                loss += part
                gradient += slopes
            return loss, ((rotate(gradient) + penalties * rotated) * scale).ravel()

        return weights_at(_descend(objective, (rotate(start - self.origin) / scale).ravel(), steps))


def _descend(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]], start: np.ndarray, steps: int
) -> np.ndarray:
    """L-BFGS for an objective whose curvature is about 1."""
    loss, gradient = objective(start)
    # SciPy's first step has length 1, and each correction to that costs a pass over the data.
    unit = 0.5 * float(np.linalg.norm(gradient))

    def in_units(move: np.ndarray) -> tuple[float, np.ndarray]:
        value, slopes = objective(start + unit * move) if move.any() else (loss, gradient)
        return value, unit * slopes

    options = {"maxiter": steps, "maxcor": 6, "ftol": 1e-6}
    best = minimize(in_units, np.zeros_like(start), jac=True, method="L-BFGS-B", options=options)
    return start + unit * best.x
