"""Arrays that are written to disk row by row, and read back whole or on demand."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from peer_jax.data import images


class DiskRows:
    """A `.npy` file whose rows are read when they are indexed. Threads can share it."""

    def __init__(self, path: Path):
        self.path = path
        self.shape, self.dtype = self._map().shape, self._map().dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any, /) -> np.ndarray:
        return np.array(self._map()[rows])

    def _map(self) -> np.ndarray:
        # A map that stayed open would keep every page it had touched resident in this process.
        return np.load(self.path, mmap_mode="r")


def write_rows(path: Path, rows: Iterable[np.ndarray], shape: tuple[int, ...], dtype: Any) -> None:
    """Writes a `.npy` file without holding more than one row in memory."""
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for row in rows:
            file.write(np.asarray(row, dtype).reshape(shape[1:]).tobytes())


def read_rows(path: Path) -> np.ndarray | DiskRows:
    """The array if it fits the memory limit for images, and otherwise a lazy one."""
    return np.load(path) if path.stat().st_size <= images.MEMORY_LIMIT else DiskRows(path)
