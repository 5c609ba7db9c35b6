"""A folder of images whose paths and labels are in `train.csv` and, optionally, `test.csv`."""

from pathlib import Path

import numpy as np

from peer_jax.data.assemble import assemble
from peer_jax.data.dataset import Dataset
from peer_jax.data.images import Size, load_images, natural_size


def is_image_folder(folder: Path) -> bool:
    return (folder / "train.csv").is_file()


def read_image_folder(folder: Path, labels: str = "", size: Size | None = None) -> Dataset:
    """Reads the columns `path`, `label` and, if `train.csv` has it, `label_clean`.

    `labels` names a column of `train.csv` to train on in place of `label`.
    """
    import pyarrow as pa

    from peer_jax.io.labels import find_classes

    paths, columns = _read_list(folder / "train.csv", y=labels or "label", y_clean="label_clean")
    test_paths = None
    if (folder / "test.csv").is_file():
        test_paths, test_columns = _read_list(folder / "test.csv", y_test="label")
        columns |= test_columns
    together = find_classes(pa.chunked_array(columns.values()), f"{folder}'s label column", (), [])
    ends = np.cumsum([len(column) for column in columns.values()])
    indices = dict(zip(columns, np.split(together.y, ends[:-1]), strict=True))
    size = size or natural_size(paths)
    x_test = load_images(test_paths, size) if test_paths else None
    x = load_images(paths, size)
    return assemble(folder, x, x_test=x_test, class_names=together.classes, **indices)


def _read_list(file: Path, **wanted: str) -> tuple[list[Path], dict[str, list[str]]]:
    """The images' paths, and each wanted column under its keyword. Only `y_clean` may be absent."""
    from peer_jax.io.options import ReadOptions
    from peer_jax.io.table import as_text, read_table

    wanted["path"] = "path"
    table = read_table(file, ReadOptions(), wanted.values(), [])
    columns = {}
    for key, name in wanted.items():
        if key == "y_clean" and table.find(name) is None:
            continue
        name = table.require(name, "rename the column that holds it.")
        columns[key] = [cell.strip() for cell in as_text(table.columns[name]).to_pylist()]
        if "" in columns[key]:
            raise ValueError(f"{table.cell(name, columns[key].index(''))} is empty. Fill it in.")
    return [file.parent / path.replace("\\", "/") for path in columns.pop("path")], columns
