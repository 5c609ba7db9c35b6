"""Clothing1M (Xiao et al. 2015), in the folder that its authors distribute."""

from pathlib import Path

import numpy as np

from peer_jax.data.assemble import assemble
from peer_jax.data.dataset import Dataset, Rows
from peer_jax.data.images import PHOTO_SIZE, Size, load_images

_TRAIN_KEYS = "noisy_train_key_list.txt"


def is_clothing1m(folder: Path) -> bool:
    return (folder / _TRAIN_KEYS).is_file()


def read_clothing1m(folder: Path, size: Size | None = None) -> Dataset:
    """The noisy training list and the clean test list. The other clean lists are never read."""
    size = size or PHOTO_SIZE
    names = _lines(folder / "category_names_eng.txt")
    x, y = _read_split(folder, _TRAIN_KEYS, "noisy_label_kv.txt", size)
    x_test, y_test = _read_split(folder, "clean_test_key_list.txt", "clean_label_kv.txt", size)
    return assemble(folder, x, y, x_test=x_test, y_test=y_test, class_names=names)


def _read_split(
    folder: Path, key_file: str, label_file: str, size: Size
) -> tuple[Rows, np.ndarray]:
    labels = {}
    for line in _lines(folder / label_file):
        fields = line.split()
        if len(fields) != 2 or not fields[1].isdecimal():
            raise ValueError(
                f"{folder / label_file} has the line {line!r}. "
                "Each line must be an image's path and its class number."
            )
        labels[fields[0]] = int(fields[1])
    keys = _lines(folder / key_file)
    if unlabelled := next((key for key in keys if key not in labels), None):
        raise ValueError(f"{folder / key_file} lists {unlabelled}, which {label_file} lacks.")
    x = load_images([f"{folder}/{key}" for key in keys], size)
    return x, np.array([labels[key] for key in keys])


def _lines(file: Path) -> list[str]:
    try:
        text = file.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{file} is not UTF-8 text. Use the file as it was distributed."
        ) from error
    return [stripped for line in text.splitlines() if (stripped := line.strip())]
