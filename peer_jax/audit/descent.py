"""L-BFGS for losses that JAX differentiates. SciPy drives it, so only the loss is compiled."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import Bounds, minimize

_TOLERANCE = 1e-6  # Of the loss: about what float32 resolves.


def descend(
    value_and_gradient: Callable[[np.ndarray], tuple[Any, Any]],
    start: np.ndarray,
    curvature: np.ndarray,
    steps: int,
    lowest: np.ndarray | None = None,
) -> np.ndarray:
    """A minimum near `start`. `curvature` guesses the Hessian's diagonal, and sets the units."""

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = value_and_gradient(point.astype(np.float32))
        return float(value), np.asarray(gradient, np.float64)

    first = evaluate(start)
    scale = np.broadcast_to(curvature**-0.5, start.shape)
    # SciPy's first step has length 1, and each correction to that costs a pass over the data.
    scale = scale * max(np.linalg.norm(first[1] * scale) / 2, _TOLERANCE)

    def in_units(move: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = (
            evaluate(start + scale * move.reshape(start.shape)) if move.any() else first
        )
        return value, (gradient * scale).ravel()

    bounds = None if lowest is None else Bounds(((lowest - start) / scale).ravel())
    options = {"maxiter": steps, "maxfun": 2 * steps, "maxcor": 6, "ftol": _TOLERANCE}
    best = minimize(
        in_units, np.zeros(start.size), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return (start + scale * best.x.reshape(start.shape)).astype(np.float32)
