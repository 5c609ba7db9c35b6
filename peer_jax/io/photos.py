"""Finding photos by the paths in a table."""

import os
from collections.abc import Sequence
from pathlib import Path

from peer_jax.data.images import SUFFIXES
from peer_jax.io.options import ReadOptions
from peer_jax.io.table import Table, as_text, is_opaque
from peer_jax.io.wording import listed, quoted


def is_photo(name: str) -> bool:
    return os.path.splitext(name.strip())[1].lower() in SUFFIXES


def _locate(table: Table, cell: str, options: ReadOptions) -> Path:
    root = Path(options.image_root) if options.image_root else table.path.parent
    path = cell.strip().replace("\\", "/")
    # Exports often start paths with a slash that stands for the data set's own folder.
    rooted = root / path.lstrip("/")
    if os.path.isabs(path) and not (options.image_root and os.path.isfile(rooted)):
        return Path(path) if os.path.isfile(path) else rooted
    return rooted


def find_path_column(table: Table, names: Sequence[str], options: ReadOptions) -> str | None:
    """The column whose cells are mostly names of image files, if there is one."""
    found = []
    for name in names:
        cells = table.columns[name][:20]
        text = as_text(cells).to_pylist() if not is_opaque(cells) else []
        photos = [cell for cell in text if is_photo(cell)]
        # An id such as "12.png" beside features that were measured from it is only an id.
        absent = not any(os.path.isfile(_locate(table, cell, options)) for cell in photos)
        only_id = absent and name == options.id and len(names) > 1
        if len(photos) * 2 > len(text) and not only_id:
            found.append(name)
    if len(found) > 1:
        raise ValueError(f"{table.path} has image paths in {listed(found)}: pick one with --image.")
    return found[0] if found else None


def listed_photos(table: Table, column: str, options: ReadOptions) -> list[Path]:
    cells = as_text(table.columns[column]).to_pylist()
    photos = [_locate(table, cell, options) for cell in cells]
    for index, photo in enumerate(photos):
        if not os.path.isfile(photo):
            raise ValueError(
                f"{table.cell(column, index)}: there is no file {quoted(cells[index], 200)} in "
                f"{_locate(table, '', options).absolute()}, so correct the path, name the images' "
                "folder with --image-root, or --ignore the column to learn from the others."
            )
    return photos
