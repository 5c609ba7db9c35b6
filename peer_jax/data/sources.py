"""From the name or path of a data set to its contents."""

from pathlib import Path

from peer_jax.data import digits, idx, npz
from peer_jax.data.dataset import Dataset


def load_dataset(
    source: str, *, labels: str = "", data_dir: str = "", image_size: int = 0
) -> Dataset:
    """Loads a data set."""
    path = Path(source).expanduser()
    if source == "digits":
        return digits.load_digits()
    if path.suffix == ".npz":
        return npz.read_npz(path, labels)
    return idx.read_idx_folder(path)
