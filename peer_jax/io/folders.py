"""A folder of class folders, which hold photos or text files."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from peer_jax.io.columns import Column, Columns
from peer_jax.io.inputs import Inputs, Layout
from peer_jax.io.limits import check_limit
from peer_jax.io.photos import is_photo
from peer_jax.io.table import Table
from peer_jax.io.text_files import content_suffix, read_blocks
from peer_jax.io.wording import counted, fold, listed

_SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}
_TEXT_SUFFIXES = (".txt", ".text", ".md", ".rst", ".eml", "")


def is_text(file: Path) -> bool:
    return content_suffix(file) in _TEXT_SUFFIXES


def read_folder(
    source: Path, encoding: str, labelled: bool, notes: list[str], like: Layout | None = None
) -> Inputs:
    """One file, or all under a folder. The first folder below it is a file's class."""
    root = source if source.is_dir() else source.parent
    files = list(_walk(source)) if source.is_dir() else [source]
    photos, texts = [f for f in files if is_photo(f.name)], list(filter(is_text, files))
    # Photos often come with a caption or a file of boxes each.
    of_text = like["kind"] == "table" if like else len(texts) > 2 * len(photos)
    used = texts if of_text else photos
    others = Counter(file.suffix.lower() or file.name for file in sorted({*files} - {*used}))
    if not used:
        images, text = "images (JPEG, PNG, WebP, TIFF and the like)", "text files (.txt, .md)"
        wanted = f"{images} or {text}" if not like else text if of_text else images
        raise ValueError(f"{source} holds no {wanted}{f', only {listed(others)}' * bool(others)}.")
    check_limit(source, "rows", len(used))
    if others:
        notes.append(
            f"Passed over {counted(others.total(), 'file')} in {source} that cannot be used as "
            f"{'text' if of_text else 'an image'}: {listed(others)}."
        )
    places = [file.relative_to(root).parts for file in used]
    classes = [parts[0] if len(parts) > 1 else "" for parts in places]
    folders = sorted(set(classes) - {""})
    if labelled and "train" in (names := set(map(fold, folders))) and names <= _SPLITS:
        raise ValueError(
            f"{source} holds the splits {listed(folders)} rather than one folder a class: pass the "
            "training folder or its CSV of paths and labels, and the test one to --test."
        )
    keys = {"path": _text(["/".join(parts) for parts in places])}
    labels = _text(classes) if labelled else None
    inputs = Inputs(used, like or {"kind": "photos"}, keys, labels, f"The folder {source}")
    if not of_text:
        return inputs
    check_limit(source, "bytes of data", sum(file.stat().st_size for file in used))
    cells = {"text": pa.chunked_array([["".join(read_blocks(file, encoding)) for file in used]])}
    columns = Columns(Table(source, cells), [Column("text", "text", {"prose": True})], (), None)
    return inputs._replace(
        x=columns, layout=like or {"kind": "table", "files": True}, preview=cells
    )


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
