"""What every source returns, and the part of it that training may see."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

import numpy as np


class Rows(Protocol):
    """Inputs indexed by row: a NumPy array, or a lazy stand-in for one that does not fit in memory.

    Features are `(N, D)`, images `(N, H, W, C)` and texts `(N,)` of dtype object. Indexing by a 1-D
    integer array returns those rows as a NumPy array.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Any, /) -> np.ndarray: ...


def is_text(x: Any) -> bool:
    return len(x.shape) == 1 and x.dtype == object


class Examples(NamedTuple):
    """Inputs with their observed labels. There is no field for clean or test labels.

    Attributes:
      groups: `[N]` integers. Rows that share one are never split between training and validation.
      weights: `[N]`, how much each row counts in training. None is negative.
    """

    x: Rows
    y: np.ndarray
    extras: Mapping[str, np.ndarray] = MappingProxyType({})
    groups: np.ndarray | None = None
    weights: np.ndarray | None = None


class Dataset(NamedTuple):
    """A source's contents. Labels are int32 indices into `class_names`."""

    x: Rows
    y: np.ndarray
    class_names: tuple[str, ...]
    x_test: Rows | None = None
    y_test: np.ndarray | None = None
    y_clean: np.ndarray | None = None  # The truth behind a really noisy `y`, for scoring only.
