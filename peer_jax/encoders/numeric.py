"""What a column of numbers may be besides a quantity: codes, dates, or a few wild cells."""

import numpy as np
from scipy import sparse

_WILD_GAP = 8  # Times the range of the values within it.
_WILD_SHARE = 0.1  # More rows than this are a part of the data, however far out.
_CODE_EVIDENCE = 4.0  # Standard deviations.
# Each period in days, and the span of dates that is needed to tell it from a trend.
_CYCLES = {1.0: 2, 7.0: 14, 365.2425: 550}


def usual_range(ordered: np.ndarray) -> tuple[float, float]:
    """The ends of sorted values, short of any few that a wide gap parts from the rest.

    >>> usual_range(np.array([-999, *range(30, 50), 99999])), usual_range(2.0 ** np.arange(9))
    ((30.0, 49.0), (1.0, 256.0))
    """
    distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])].astype(np.float64)
    tail = max(1, len(distinct) // 50)
    if len(distinct) < 2 * tail + 3:
        return float(distinct[0]), float(distinct[-1])

    def top(rising: np.ndarray, sign: int) -> float:
        outer = rising[-tail - 1 :]
        for edge in outer[:-1][np.diff(outer) > _WILD_GAP * (outer[:-1] - rising[tail])]:
            if np.mean(sign * ordered.astype(np.float64) > edge) <= _WILD_SHARE:
                return float(edge)
        return float(rising[-1])

    return -top(-distinct[::-1], -1), top(distinct, 1)


def wild_bounds(x: np.ndarray) -> np.ndarray:
    """`[2, D]`: limits within which a wild cell still stands out, but does not set the scale."""
    bounds = np.full((2, x.shape[1]), [[-np.inf], [np.inf]], np.result_type(x, np.float32))
    for at, column in enumerate(x.T):
        low, high = usual_range(ordered := np.sort(column))
        if (low, high) != (ordered[0], ordered[-1]):
            bounds[:, at] = 2 * low - high, 2 * high - low
    return bounds


def are_codes(values: np.ndarray, y: np.ndarray) -> bool:
    """Whether whole numbers stand for categories: rows of neighbouring values differ in label.

    Labels change smoothly along a quantity, so one column for each value would only add noise.
    This is Pearson's test between each value that repeats and the next.
    """
    if (np.floor(values) < values).any():
        return False
    rows = ~np.isnan(values) & (y >= 0)
    _, places, counts = np.unique(values[rows], return_inverse=True, return_counts=True)
    if np.sum(counts > 1) < 3:
        return False
    table = sparse.csr_array((np.ones(len(places)), (places, y[rows])))[np.flatnonzero(counts > 1)]
    first, both = table[:-1], table[:-1] + table[1:]
    own, total = first.sum(axis=1), both.sum(axis=1)
    squares = (first.power(2) * both.power(-1)).sum(axis=1) - own**2 / total
    statistic = np.sum(squares * total**2 / (own * (total - own)))
    expected = np.sum((np.diff(both.indptr) - 1) * total / (total - 1))
    # A chi-squared's variance is twice its mean. Neighbouring tests share rows, which adds half.
    return bool(statistic - expected > _CODE_EVIDENCE * np.sqrt(3 * expected) + 1e-6)


def date_cycles(days: np.ndarray) -> list[float]:
    """Which of the day, the week and the year sorted dates go round often enough to learn."""
    span = days[-1] - days[0]
    return [cycle for cycle, least in _CYCLES.items() if span >= least and np.ptp(days % cycle)]
