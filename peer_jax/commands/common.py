"""Steps that `fit` and `predict` share."""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from peer_jax.data.dataset import Rows
from peer_jax.io.options import ReadOptions

if TYPE_CHECKING:
    from peer_jax.run.result import Predictor

_CELLS = 2**23  # Inputs or probabilities held at a time.


def read_options(args: Namespace) -> ReadOptions:
    given = {name: value for name in ReadOptions._fields if (value := vars(args).get(name))}
    repeated = {name: tuple(value) for name, value in given.items() if isinstance(value, list)}
    given.update(repeated)
    return ReadOptions(**given)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"Note: {note}", flush=True)


def probabilities(
    predictor: "Predictor", x: Rows, rows: np.ndarray, classes: int
) -> Iterator[np.ndarray]:
    """The class probabilities of `x[rows]`, a batch at a time."""
    from peer_jax.run.predict import predict_proba

    step = max(64, _CELLS // max(classes, int(np.prod(x.shape[1:]))))
    for start in range(0, len(rows), step):
        yield np.asarray(predict_proba(predictor, x[rows[start : start + step]]))
