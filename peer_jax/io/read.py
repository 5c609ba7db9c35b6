"""Chooses the reader for a path or a name."""

import re
from pathlib import Path

import pyarrow as pa

from peer_jax.data.idx import is_idx_folder
from peer_jax.io.arrays import read_archive, read_named
from peer_jax.io.inputs import Inputs, Layout
from peer_jax.io.options import ReadOptions
from peer_jax.io.photos import is_photo, read_photos
from peer_jax.io.table import PARQUET_SUFFIXES, TEXT_SUFFIXES
from peer_jax.io.tabular import read_table_like, read_training_table

_DATA_SET_NAME = re.compile(r"(tfds:)?[a-z]\w*(/[\w-]+)?(:[\d.*]+)?")
_ACCEPTED = {
    "table": ({"table"}, "a table with the same columns"),
    "photos": ({"table", "photos"}, "a photo, a folder of photos or a table of their paths"),
    "array": ({"archive", "named"}, "an npz archive whose array 'x' has rows of the same shape"),
}
_TABLE_FLAGS = ("ignore", "categorical", "image")


def _form(source: str) -> str:
    path = Path(source)
    if path.is_dir():
        return "named" if is_idx_folder(path) else "photos"
    if not path.exists():
        if _DATA_SET_NAME.fullmatch(source):
            return "named"
        raise ValueError(f"There is no file or folder {source}.")
    suffix = path.suffix.lower()
    if suffix in PARQUET_SUFFIXES + TEXT_SUFFIXES:
        return "table"
    if suffix == ".npz":
        return "archive"
    if is_photo(source):
        return "photos"
    raise ValueError(
        f"{source} is a {suffix} file, which is not read: unpack it or save it as CSV, TSV, "
        "Parquet or npz."
    )


def read_training(source: str, options: ReadOptions, notes: list[str]) -> Inputs:
    """Reads labelled data and decides how it becomes inputs. Remarks are added to `notes`."""
    form = _form(source)
    if form == "table":
        inputs = read_training_table(Path(source), options, notes)
        pa.default_memory_pool().release_unused()  # Training needs the room that the table took.
        return inputs
    flags = _TABLE_FLAGS + {"photos": ("label", "id", "confidence")}.get(form, ())
    if given := [flag for flag in flags if getattr(options, flag)]:
        raise ValueError(f"--{given[0]} names a column, but {source} is not a table.")
    if form == "photos":
        return read_photos(Path(source), True, notes)
    if form == "archive":
        return read_archive(Path(source), options, labelled=True, training=True)
    return read_named(source, options, True, notes)


def read_like(
    source: str, layout: Layout, options: ReadOptions, notes: list[str], *, labelled: bool = False
) -> Inputs:
    """Reads further data the way that the training data, which gave `layout`, was read."""
    form = _form(source)
    forms, wanted = _ACCEPTED[layout["kind"]]
    if form not in forms:
        raise ValueError(f"{source} is not like the training data: the model needs {wanted}.")
    if form == "table":
        return read_table_like(Path(source), layout, options, labelled, notes)
    if form == "photos":
        return read_photos(Path(source), labelled, notes)
    if form == "archive":
        inputs = read_archive(Path(source), options, labelled=labelled, training=False)
    else:
        inputs = read_named(source, options, False, notes)
    if (found := inputs.layout)["shape"] != layout["shape"]:
        raise ValueError(
            f"{source} has rows of shape {tuple(found['shape'])}, but the training rows have "
            f"shape {tuple(layout['shape'])}."
        )
    return inputs
