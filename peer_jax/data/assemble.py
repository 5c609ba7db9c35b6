"""The checks and the label encoding that every source shares."""

from collections.abc import Sequence

import numpy as np

from peer_jax.data.dataset import Dataset, Rows, is_text


def assemble(
    source: object,
    x: Rows,
    y: np.ndarray,
    *,
    x_test: Rows | None = None,
    y_test: np.ndarray | None = None,
    y_clean: np.ndarray | None = None,
    class_names: Sequence[str] | None = None,
) -> Dataset:
    """Checks a source's parts against each other and turns its labels into class indices.

    Args:
      source: named in error messages.
      class_names: if given, labels are indices into it. Otherwise the classes are the distinct
        labels, in numeric order if they are numbers and in alphabetical order if not.
    """
    if (x_test is None) != (y_test is None):
        raise ValueError(f"{source}: test inputs and test labels must come together.")
    x = checked_inputs(source, "training", x)
    labels = {"y": _checked_labels(source, "training", y, len(x))}
    if y_clean is not None:
        labels["y_clean"] = _checked_labels(source, "clean", y_clean, len(x))
    if x_test is not None and y_test is not None:
        x_test = checked_inputs(source, "test", x_test)
        if x_test.shape[1:] != x.shape[1:]:
            raise ValueError(
                f"{source}: a training row has shape {x.shape[1:]} but a test row has "
                f"{x_test.shape[1:]}. They must be the same."
            )
        labels["y_test"] = _checked_labels(source, "test", y_test, len(x_test))
    if class_names is None:
        class_names, labels = _encode(source, labels)
    if (largest := max(values.max() for values in labels.values())) >= len(class_names):
        raise ValueError(f"{source}: label {largest} is outside 0..{len(class_names) - 1}.")
    indices = {name: values.astype(np.int32) for name, values in labels.items()}
    return Dataset(x=x, class_names=tuple(class_names), x_test=x_test, **indices)


def checked_inputs(source: object, split: str, x: Rows) -> Rows:
    """Texts, finite features, or images with a channel axis."""
    if is_text(x):
        return x
    if not 2 <= len(x.shape) <= 4 or 0 in x.shape or x.dtype.kind not in "buif":
        raise ValueError(
            f"{source}: the {split} inputs are {x.dtype} of shape {x.shape}. They must be numbers: "
            "features (N, D) or images (N, H, W) or (N, H, W, C), with at least one row."
        )
    if not isinstance(x, np.ndarray):
        return x
    if x.dtype.kind == "f" and not (finite := np.isfinite(x).reshape(len(x), -1).all(1)).all():
        raise ValueError(
            f"{source}: {split} row {finite.argmin()} (from 0) holds a NaN or an infinity. "
            "Inputs must be finite."
        )
    return x[..., None] if x.ndim == 3 else x


def _checked_labels(source: object, split: str, y: np.ndarray, rows: int) -> np.ndarray:
    """One label a row, as integers or as text."""
    if y.shape not in ((rows,), (rows, 1)):
        raise ValueError(
            f"{source}: the {split} labels have shape {y.shape}. "
            f"They must be one class for each row, shape ({rows},)."
        )
    y = y.reshape(rows)
    if y.dtype.kind in "SUO":
        return np.char.decode(y, "utf-8") if y.dtype.kind == "S" else y.astype(str)
    valid = np.isfinite(y) & (y >= 0) & (y == np.round(y.astype(float)))
    if not valid.all():
        raise ValueError(
            f"{source}: {split} row {valid.argmin()} (from 0) has the label {y[valid.argmin()]}. "
            "Every row needs a class, given as text or as a whole number from 0 up."
        )
    return y.astype(np.int64)


def _encode(
    source: object, labels: dict[str, np.ndarray]
) -> tuple[list[str], dict[str, np.ndarray]]:
    if len({values.dtype.kind for values in labels.values()}) > 1:
        raise ValueError(f"{source}: the label arrays must be all text or all numbers.")
    classes = np.unique(np.concatenate(list(labels.values())))
    names = [str(name) for name in classes]
    # Noise presets pair classes by position, so "10" must not come between "1" and "2".
    ordered = sorted(names, key=int) if all(name.isdecimal() for name in names) else names
    position = {name: index for index, name in enumerate(ordered)}
    indices = np.array([position[name] for name in names])
    return ordered, {key: indices[np.searchsorted(classes, y)] for key, y in labels.items()}
