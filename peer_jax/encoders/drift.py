"""Whether new rows are written as the training rows were: in the same unit, and as complete.

Honest new rows may be few, later, or all of one class. So each column is compared with the most
extreme class of its training rows, and only a plain change of many rows is refused.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from peer_jax.encoders.numeric import usual_range
from peer_jax.io.columns import Column, Columns
from peer_jax.io.wording import counted, listed, quoted

_ENOUGH = 10  # Rows or distinct values that can show a change.
_MORE_GAPS = 0.5  # Of the rows, beyond the share in any class.
# A unit has changed if sizes did by a factor, and that share of values left the training range.
# The first pair catches cents and grams, and the second inches and pounds.
_UNIT_CHANGES = ((8.0, 0.2), (1.5, 0.9))
_FAR = 10  # Times the largest in training, at which three values are enough.
_SAMPLE = 20_000  # Rows that show a column's typical size.


def describe_gaps(gaps: np.ndarray, y: np.ndarray) -> dict[str, Any]:
    """The share of empty cells, overall and in the class that has most."""
    most = _class_means(gaps, y).max() if gaps.any() else 0
    return {"gaps": float(gaps.mean()), "most_gaps": float(most)}


def describe_numbers(values: np.ndarray, ordered: np.ndarray, y: np.ndarray) -> dict[str, Any]:
    """What `check_drift` needs of a column. `ordered` is its known values, sorted."""
    low, high = usual_range(ordered)
    steps = np.diff(ordered)
    steps = steps[steps > 0]
    # A counter rises down the file, or takes most whole numbers in its range.
    rises = not (np.diff(values) < 0).any()
    counts = len(steps) >= _ENOUGH and (rises or np.mean(steps == 1) >= 0.5)
    seen = {"low": low, "high": high, "step": float(np.median(steps)) if counts else 0.0}
    seen["numbers_rows"] = bool(counts and (rises or 2 * len(steps) > len(values)))
    if len(y) > _SAMPLE:  # At random, as a stride could meet only some of the classes.
        rows = np.random.default_rng(0).integers(len(y), size=_SAMPLE)
        values, y = values[rows], y[rows]
    sizes = np.abs(values)
    if not (sized := sizes > 0).any():
        return seen
    typical = np.exp(_class_means(np.log(sizes[sized]), y[sized]))
    smallest = float(np.quantile(sizes[sized], 0.01))
    return seen | {"smallest": smallest, "typical": [float(typical.min()), float(typical.max())]}


def _class_means(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    counts = np.bincount(y + 1)  # Rows without a label count as one more class.
    return np.bincount(y + 1, values)[counts > 0] / counts[counts > 0]


def _growth(values: np.ndarray, seen: Mapping[str, Any]) -> float:
    """The values' typical size, over that of the nearest class in training."""
    sizes = np.abs(values[np.abs(values) > 0])
    if not len(sizes) or "typical" not in seen:
        return 1.0
    typical = np.exp(np.log(sizes).mean())
    return float(typical / np.clip(typical, *seen["typical"]))


def in_training_unit(
    values: np.ndarray, column: Column, step: Mapping[str, Any], notes: list[str]
) -> np.ndarray:
    """If only one of two files has percent signs, 45% is 45 or 0.45: whichever is nearer."""
    if "seen" not in step or ("percent" in step) == ("percent" in column.form):
        return values
    scaled = values / 100 if "percent" in step else values * 100
    as_written, as_scaled = (abs(np.log(_growth(v, step["seen"]))) for v in (values, scaled))
    if as_written <= as_scaled:
        return values
    notes.append(f"Column {quoted(column.name)} is read as in training, so 45 and 45% are alike.")
    return scaled


def check_drift(
    columns: Columns, plan: Sequence[Mapping[str, Any]], notes: list[str], *, allow: bool
) -> None:
    """Raises if a column has plainly changed, or only notes it if that is allowed."""
    table = columns.table
    filled, beyond = [], []
    for column, step in zip(columns.typed, plan, strict=True):
        if "seen" not in step:
            continue
        seen, gaps = step["seen"], _gaps(columns, column)
        changes = list(_more_gaps(gaps, seen))
        if gaps.any() and step.get("marks_missing") is False:
            filled.append(column.name)
        if column.kind == "number" and not gaps.all():
            values = in_training_unit(columns.numbers(column.name), column, step, [])[~gaps]
            changes += _other_unit(values, step, columns.decimal)
            width = seen["high"] - seen["low"]
            if np.abs(values - (seen["low"] + width / 2)).max() > 1.5 * width and not changes:
                beyond.append(column.name)
        for change in changes:
            problem = f"Column {quoted(column.name)} of {table.path} {change}"
            if not allow:
                remedy = table.advice("pass --allow-drift", "set allow_drift=True")
                raise ValueError(f"{problem}. To predict all the same, {remedy}.")
            notes.append(f"{problem}.")
    if filled:
        notes.append(f"Empty cells are filled with the training median in {listed(filled)}.")
    if beyond:
        notes.append(f"Some values in {listed(beyond)} are far outside the training range.")


def _gaps(columns: Columns, column: Column) -> np.ndarray:
    if column.kind == "text":
        return np.array([not text for text in columns.texts(column.name)])
    if column.kind == "category":
        values, places = columns.categories(column.name)
        return (values == "")[places]
    return np.isnan(columns.numbers(column.name))


def _more_gaps(gaps: np.ndarray, seen: Mapping[str, Any]) -> Iterator[str]:
    if len(gaps) >= _ENOUGH and gaps.mean() > seen["most_gaps"] + _MORE_GAPS:
        yield (
            f"is empty in {gaps.mean():.0%} of {counted(len(gaps), 'row')}, against "
            f"{seen['gaps']:.0%} in training: fill it in, or fit again without it"
        )


def _counts_on(distinct: np.ndarray, seen: Mapping[str, Any]) -> bool:
    """Whether a counter still moves in its old steps, which a new unit would have scaled."""
    steps = np.diff(distinct)
    step = np.median(steps)
    if seen["numbers_rows"] and (steps == np.round(steps)).all() and steps.max() < 2**53:
        step = min(step, np.gcd.reduce(steps.astype(np.int64)) * seen["step"])  # Of a sample too.
    return bool(1 / _FAR < seen["step"] / step < 2)


def _other_unit(values: np.ndarray, step: Mapping[str, Any], decimal: str | None) -> Iterator[str]:
    seen, distinct = step["seen"], np.unique(values)
    low, high, sizes = seen["low"], seen["high"], np.abs(values)
    ranges = f"runs from {distinct[0]:g} to {distinct[-1]:g}, but from {low:g} to {high:g}"
    far = np.mean(sizes[sizes > 0] > _FAR * max(-low, high)) > 0.9 if sizes.any() else False
    if far and step.get("guessed_mark") and decimal == ",":
        yield (
            f"{ranges} in training: the two files disagree about the decimal mark. If the training "
            "file's points group thousands, fit again with --decimal ','"
        )
        return
    if len(distinct) < 3 or _counts_on(distinct, seen):
        return
    growth = _growth(values, seen)
    tiny = (sizes > 0) & (sizes < seen.get("smallest", 0))
    outside = np.mean(((values < low) | (values > high) | tiny)[sizes > 0])
    changed = len(distinct) >= _ENOUGH and any(
        max(growth, 1 / growth) > factor and outside > share for factor, share in _UNIT_CHANGES
    )
    # A new unit scales the spread as well, where the passing of time only shifts the values.
    if (far or changed) and (np.ptp(distinct) > high - low) == (growth > 1):
        yield f"{ranges} in training: if its unit has changed, convert it"
