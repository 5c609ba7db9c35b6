"""Chooses the reader for a path or a name."""

import re
from pathlib import Path

from peer_jax.data.idx import is_idx_folder
from peer_jax.io.arrays import read_archive, read_named
from peer_jax.io.folders import is_text, read_folder
from peer_jax.io.inputs import Inputs, Layout
from peer_jax.io.options import ReadOptions
from peer_jax.io.photos import is_photo
from peer_jax.io.table import is_table
from peer_jax.io.tabular import read_table_like, read_training_table

_DATA_SET_NAME = re.compile(r"(tfds:)?[a-z]\w*(/[\w-]+)?(:[\d.*]+)?")
_ACCEPTED = {
    "table": ({"table"}, "a table with the same columns"),
    "texts": ({"table", "folder"}, "a text file, a folder of them or a table of texts"),
    "photos": ({"table", "folder"}, "a photo, a folder of photos or a table of their paths"),
    "array": ({"archive", "named"}, "an npz archive whose array 'x' has rows of the same shape"),
}
_TABLE_FLAGS = ("ignore", "categorical", "text", "image")
_ROW_FLAGS = {
    "folder": ("label", "id", "confidence", "weight", "group"),
    "named": ("weight", "group"),
}


def check_exists(source: str) -> str:
    """Returns `source`, if it is a path that exists or could be a data set's name."""
    if not Path(source).exists() and not _DATA_SET_NAME.fullmatch(source):
        raise ValueError(f"There is no file or folder {source}.")
    return source


def _form(source: str) -> str:
    path = Path(check_exists(source))
    if path.is_dir():
        return "named" if is_idx_folder(path) else "folder"
    if not path.exists():
        return "named"
    suffix = path.suffix.lower()
    if is_table(path):
        return "table"
    if suffix == ".npz":
        return "archive"
    if is_photo(source) or is_text(path):
        return "folder"
    raise ValueError(
        f"{source} is a {suffix} file, which is not read: unpack it or save it as CSV, TSV, "
        "xlsx, JSON Lines, Parquet or npz."
    )


def read_training(source: str, options: ReadOptions, notes: list[str]) -> Inputs:
    """Reads labelled data and decides how it becomes inputs. Remarks are added to `notes`."""
    form = _form(source)
    if form == "table":
        return read_training_table(Path(source), options, notes)
    flags = _TABLE_FLAGS + _ROW_FLAGS.get(form, ())
    if given := [flag for flag in flags if getattr(options, flag)]:
        raise ValueError(f"--{given[0]} names a column, but {source} is not a table.")
    if form == "folder":
        return read_folder(Path(source), options.encoding, True, notes)
    if form == "archive":
        return read_archive(Path(source), options, notes, labelled=True, training=True)
    return read_named(source, options, True, notes)


def read_like(
    source: str, layout: Layout, options: ReadOptions, notes: list[str], *, labelled: bool = False
) -> Inputs:
    """Reads further data the way that the training data, which gave `layout`, was read."""
    form = _form(source)
    of_text = [column["kind"] for column in layout.get("columns", [])] == ["text"]
    forms, wanted = _ACCEPTED["texts" if of_text else layout["kind"]]
    if layout.get("files") and form == "table" and is_text(Path(source)):
        form = "folder"  # A .txt is one more document, where otherwise it would be a table.
    if form not in forms:
        raise ValueError(f"{source} is not like the training data: the model needs {wanted}.")
    if form == "table":
        return read_table_like(Path(source), layout, options, labelled, notes)
    if form == "folder":
        return read_folder(Path(source), options.encoding, labelled, notes, layout)
    if form == "archive":
        inputs = read_archive(Path(source), options, notes, labelled=labelled, training=False)
    else:
        inputs = read_named(source, options, False, notes)
    if (found := inputs.layout)["shape"] != layout["shape"]:
        raise ValueError(
            f"{source} has rows of shape {tuple(found['shape'])}, but the training rows have "
            f"shape {tuple(layout['shape'])}."
        )
    return inputs
