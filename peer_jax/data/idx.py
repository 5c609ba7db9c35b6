"""Folders of idx files, the format in which MNIST and Fashion-MNIST are published."""

import gzip
import zlib
from pathlib import Path

import numpy as np

from peer_jax.data.assemble import assemble
from peer_jax.data.dataset import Dataset

_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def is_idx_folder(folder: Path) -> bool:
    return bool(_matches(folder, "train", "images"))


def read_idx_folder(folder: Path) -> Dataset:
    """Reads the `train-*` files and, if they are there, the `t10k-*` files, gzipped or not."""
    x, y = _read_split(folder, "train")
    if not _matches(folder, "t10k", "*"):
        return assemble(folder, x, y)
    x_test, y_test = _read_split(folder, "t10k")
    return assemble(folder, x, y, x_test=x_test, y_test=y_test)


def read_idx(path: Path) -> np.ndarray:
    """One array: two zero bytes, a type code, the rank, the sizes, then big-endian values."""
    content = path.read_bytes()
    try:
        content = gzip.decompress(content) if path.suffix == ".gz" else content
        dtype = np.dtype(_DTYPES[int.from_bytes(content[:3])])
        shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
        values = np.frombuffer(content, dtype, offset=4 + shape.nbytes).reshape(shape)
    except (gzip.BadGzipFile, zlib.error, EOFError, LookupError, ValueError) as error:
        raise ValueError(f"{path} is cut short or is not an idx file. Fetch it again.") from error
    return values.astype(dtype.newbyteorder("="))


def _matches(folder: Path, split: str, part: str) -> list[Path]:
    # Unpacking tools turn "train-images-idx3-ubyte.gz" into "train-images.idx3-ubyte".
    paths = folder.glob(f"{split}-{part}[-.]idx[0-9]-*")
    return sorted(path for path in paths if path.is_file())


def _read_split(folder: Path, split: str) -> list[np.ndarray]:
    arrays = []
    for part, rank in (("images", 3), ("labels", 1)):
        paths = _matches(folder, split, part)
        if not paths:
            raise FileNotFoundError(f"{folder} lacks {split}-{part}-idx{rank}-ubyte(.gz).")
        arrays.append(read_idx(paths[0]))
    return arrays
