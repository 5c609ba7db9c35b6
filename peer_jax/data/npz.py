"""NumPy archives holding `x` and `y`, and optionally `x_test`, `y_test` and `y_clean`."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from peer_jax.data.assemble import assemble
from peer_jax.data.dataset import Dataset

_OPTIONAL = ("x_test", "y_test", "y_clean")


def read_npz(path: Path, labels: str = "") -> Dataset:
    """Reads the archive. `labels` names an array to train on in place of `y`."""
    labels = labels or "y"
    if labels == "y_test":
        raise ValueError(f"{path}: 'y_test' belongs to the test rows. Name a training label array.")
    arrays = read_arrays(path, ("x", labels), _OPTIONAL)
    optional = {name: arrays.get(name) for name in _OPTIONAL}
    return assemble(path, arrays["x"], arrays[labels], class_names=None, **optional)


def read_arrays(
    path: Path, required: Sequence[str], optional: Sequence[str] = ()
) -> dict[str, np.ndarray]:
    """The named arrays. Nothing is unpickled."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            names = archive.files
            arrays = {name: archive[name] for name in {*required, *optional} & set(names)}
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise ValueError(
            f"{path} is not an archive of plain arrays, as numpy.savez writes ({error})."
        ) from error
    for name in required:
        if name not in arrays:
            raise ValueError(f"{path} has no array {name!r}. It has: {', '.join(names)}.")
    return arrays
