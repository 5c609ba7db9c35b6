"""Finding photos: in a folder of class folders, or by the paths in a table."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from peer_jax.data.images import SUFFIXES
from peer_jax.io.inputs import Inputs
from peer_jax.io.limits import check_limit
from peer_jax.io.options import ReadOptions
from peer_jax.io.table import Table, as_text, is_opaque
from peer_jax.io.wording import counted, fold, listed, quoted

_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}


def is_photo(name: str) -> bool:
    return os.path.splitext(name.strip())[1].lower() in SUFFIXES


def _walk(folder: Path, parents: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Visible files in name order, following links except those that lead in a circle."""
    if (real := folder.resolve()) in parents:
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith(".") or entry.name in ("__MACOSX", "@eaDir"):
            continue
        if entry.is_dir():
            yield from _walk(Path(entry), parents | {real})
        else:
            yield Path(entry)


def _text(names: Sequence[str]) -> pa.ChunkedArray:
    """File names as text. Bytes that are not UTF-8 appear as escapes."""
    decoded = [os.fsencode(name).decode(errors="backslashreplace") for name in names]
    return pa.chunked_array([decoded], pa.string())


def read_photos(source: Path, labelled: bool, notes: list[str]) -> Inputs:
    """One photo, or all under a folder. The first folder below it is a photo's class."""
    root = source if source.is_dir() else source.parent
    files = list(_walk(source)) if source.is_dir() else [source]
    photos = [file for file in files if is_photo(file.name)]
    others = Counter(file.suffix.lower() or file.name for file in files if not is_photo(file.name))
    if not photos:
        found = f", only {listed(others)}" if others else ""
        raise ValueError(f"{source} holds no images (JPEG, PNG, WebP, TIFF and the like){found}.")
    check_limit(source, "rows", len(photos))
    if others:
        notes.append(
            f"Passed over {counted(others.total(), 'file')} in {source} that cannot be used as an "
            f"image: {listed(others)}."
        )
    places = [photo.relative_to(root).parts for photo in photos]
    classes = [parts[0] if len(parts) > 1 else "" for parts in places]
    folders = sorted(set(classes) - {""})
    if labelled and "train" in (names := set(map(fold, folders))) and names <= _SPLITS:
        raise ValueError(
            f"{source} holds the splits {listed(folders)} rather than one folder a class: pass the "
            "training folder or its CSV of paths and labels, and the test one to --test."
        )
    keys = {"path": _text(["/".join(parts) for parts in places])}
    labels = _text(classes) if labelled else None
    return Inputs(photos, {"kind": "photos"}, keys, labels, f"The folder {source}")


def _locate(table: Table, cell: str, options: ReadOptions) -> Path:
    root = Path(options.image_root) if options.image_root else table.path.parent
    return root / cell.strip().replace("\\", "/")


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
