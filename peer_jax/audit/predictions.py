"""Auditing labels by any model's held-out predictions."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from peer_jax.audit.checks import suspicions
from peer_jax.audit.inputs import (
    UNCHECKED,
    checked_answers,
    checked_prior,
    checked_probabilities,
    fitting_rows,
)
from peer_jax.audit.labels import Audit, write_audit
from peer_jax.audit.noise_model import fit_noise
from peer_jax.audit.verified import with_answers
from peer_jax.noise.transition import validate_labels


def audit_labels(
    labels: ArrayLike,
    probabilities: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    class_prior: ArrayLike | None = None,
    verified: ArrayLike | None = None,
) -> Audit:
    """Estimates the label noise, and each label's chance of being wrong.

    A label whose frequency levels off below 1 is being flipped. One whose frequency is still
    rising on its class's best rows merely overlaps with another, and stands. It warns if the
    probabilities look as if they were not held out or their columns were permuted, and if a class
    has no rows.

    Args:
      labels: `[N]` class indices or names. The audit's `given` and `suggested` are of that kind.
      probabilities: `[N, K]`, each row from a model that did not train on it. The model may predict
        the noisy labels or the clean classes, and need not be calibrated.
      classes: the names of the `K` columns. By default they are a DataFrame's own, or else the
        sorted names in `labels`, as in scikit-learn.
      class_prior: "balanced", or the `K` frequencies of the true classes, if known.
      verified: `[N]`, the true class of each row that a person has checked. The rest hold -1,
        or among names None or NaN.

    >>> truth = np.repeat([0, 1], 100)
    >>> labels = np.where(np.arange(200) % 20 == 7, 1 - truth, truth)
    >>> audit = audit_labels(labels, np.array([[0.8, 0.2], [0.2, 0.8]])[truth])
    >>> np.flatnonzero(audit.is_issue).tolist()
    [7, 27, 47, 67, 87, 107, 127, 147, 167, 187]
    >>> names = np.array(["cat", "dog"])
    >>> audit = audit_labels(names[labels], np.array([[0.8, 0.2], [0.2, 0.8]])[truth])
    >>> audit.given[7].item(), audit.suggested[7].item()
    ('dog', 'cat')
    """
    held_out = checked_probabilities(probabilities, np.shape(labels))
    cells, width = np.asarray(labels), held_out.shape[1]
    names = _class_names(cells, width, classes, getattr(probabilities, "columns", ()))
    places = {name: at for at, name in enumerate(names.tolist())}
    counts_columns = list(places) == list(range(width)) or not set(cells.tolist()) <= set(places)
    by_name = not (cells.dtype.kind in "iuf" and counts_columns)
    given = _places(cells, places, "labels") if by_name else validate_labels(cells, width)
    if by_name and verified is not None:
        verified = _places(np.asarray(verified, object), places, "verified", blank=True)
    for suspicion in suspicions(given, held_out, [str(name) for name in places]):
        warnings.warn(suspicion, UserWarning, stacklevel=2)
    audit = audit_indices(given, held_out, class_prior=class_prior, verified=verified)
    if not by_name:
        return audit
    return audit._replace(given=names[audit.given], suggested=names[audit.suggested])


def _class_names(labels: np.ndarray, width: int, classes: Any, headers: Any) -> np.ndarray:
    """Each column's class. Integer labels count the columns, unless something names them."""
    distinct = set(labels.tolist())
    if classes is None and distinct <= set(headers):
        classes = headers
    elif classes is None and labels.dtype.kind in "iuf":
        classes = range(width)
    elif classes is None:
        if any(map(_is_blank, distinct)):
            raise ValueError("Every row needs a label: leave out those with None or NaN.")
        classes = sorted(distinct)
    names = np.array(list(classes))
    if names.shape != (width,) or len(np.unique(names)) < width:
        raise ValueError(
            f"There are {width} columns of probabilities, but {len(np.unique(names))} classes: "
            "pass `classes`, with one name for each column, such as the model's `classes_`."
        )
    return names


def _is_blank(cell: Any) -> bool:
    return str(cell) in ("", "None", "nan", "<NA>")


def _places(
    cells: np.ndarray, places: dict[Any, int], what: str, blank: bool = False
) -> np.ndarray:
    known = dict(places)
    for cell in set(values := cells.ravel().tolist()) - set(places):
        if not (blank and (_is_blank(cell) or cell == UNCHECKED)):
            raise ValueError(f"{what} must hold the classes {list(places)[:10]}, but has {cell!r}.")
        known[cell] = UNCHECKED
    return np.array([known[cell] for cell in values], np.intp)


def audit_indices(
    labels: ArrayLike,
    probabilities: ArrayLike,
    *,
    class_prior: ArrayLike | None = None,
    verified: ArrayLike | None = None,
    groups: np.ndarray | None = None,
) -> Audit:
    """`audit_labels` for class indices, and probabilities that were held out by these `groups`."""
    held_out = checked_probabilities(probabilities, np.shape(labels))
    given = validate_labels(labels, held_out.shape[1]).astype(np.intp)
    prior = checked_prior(class_prior, held_out.shape[1])
    rows = fitting_rows(*held_out.shape)
    answers = checked_answers(verified, *held_out.shape)
    groups = None if groups is None else groups[rows]
    noise = fit_noise(given[rows], held_out[rows], prior, groups=groups)
    audit = write_audit(given, held_out, noise)
    return audit if answers is None else with_answers(audit, answers)[0]
