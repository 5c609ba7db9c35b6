"""Gives each column of a table its role: label, id, image path, feature or none."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peer_jax.io.columns import encode, plan_columns
from peer_jax.io.inputs import Inputs, Layout, numbering
from peer_jax.io.numbers import convert_numbers, is_numeric
from peer_jax.io.options import ReadOptions
from peer_jax.io.photos import find_path_column, listed_photos
from peer_jax.io.table import Table, as_text, is_opaque, read_table
from peer_jax.io.wording import listed, quoted

_PREVIEW_COLUMNS = 6


def read_training_table(path: Path, options: ReadOptions, notes: list[str]) -> Inputs:
    table = read_table(path, options, [options.label or "label"], notes)
    label = _label_column(table, options.label or "label")
    options = options._replace(
        id=_id_column(table, options.id, "id", label),
        ignore=tuple(_named(table, options.ignore, "--ignore")),
        categorical=tuple(_named(table, options.categorical, "--categorical")),
    )
    labels, source = _text(table, label), f"Column {quoted(label)} of {path}"
    confidence = options.confidence and table.require(options.confidence, "check --confidence.")
    rest = [name for name in table.columns if name not in (label, confidence, *options.ignore)]
    image = _image_column(table, rest, options)
    features = [name for name in rest if name not in (options.id, image)]
    layout: Layout = {"label": label, "id": options.id}
    keys = _keys(table, options.id, image)
    scores = _confidence(table, confidence, options) if confidence else None
    if image:
        if features:
            notes.append(f"Only the photos in {quoted(image)} are input, not {listed(features)}.")
        layout |= {"kind": "photos", "image": image}
        return Inputs(
            listed_photos(table, image, options), layout, keys, labels, source, {}, scores
        )

    flat = [name for name in features if not is_opaque(table.columns[name])]
    preview = {name: table.columns[name] for name in flat[:_PREVIEW_COLUMNS]}
    numeric = [name for name in flat if name not in options.categorical]
    decimal = convert_numbers(table, numeric, missing=options.missing, decimal=options.decimal)
    plan = plan_columns(table, features, options, label, pc.unique(labels).to_pylist(), notes)
    layout |= {"kind": "table", "columns": plan, "decimal": decimal, "missing": options.missing}
    x = encode(table, plan, options, notes)
    return Inputs(x, layout, keys, labels, source, preview, scores)


def read_table_like(
    path: Path, layout: Layout, options: ReadOptions, labelled: bool, notes: list[str]
) -> Inputs:
    """Reads a table as the training data was read, matching columns by name."""
    plan = layout.get("columns", [])
    expected = [column["name"] for column in plan] or [options.image or layout.get("image", "path")]
    table = read_table(path, options, expected, notes)
    label = _label_column(table, layout.get("label", options.label or "label")) if labelled else ""
    labels, source = _text(table, label) if labelled else None, f"Column {quoted(label)} of {path}"
    id_column = _id_column(table, options.id, layout.get("id") or "id", label)
    if layout["kind"] == "photos":
        image = table.find(expected[0]) or _image_column(table, list(table.columns), options)
        image = image or table.require(expected[0], "name the column of paths with --image.")
        photos = listed_photos(table, image, options)
        return Inputs(photos, layout, _keys(table, id_column, image), labels, source)

    keys = _keys(table, id_column, None)
    options = options._replace(missing=(*layout["missing"], *options.missing))
    kinds = {table.require(c["name"], "the model was trained with it."): c["kind"] for c in plan}
    for name, kind in kinds.items():
        if kind != "vector":
            _check_flat(table, name)
    numeric = [name for name, kind in kinds.items() if kind == "number"]
    usual = layout["decimal"] or "."
    convert_numbers(table, numeric, missing=options.missing, decimal=options.decimal, usual=usual)
    return Inputs(encode(table, plan, options, notes), layout, keys, labels, source)


def _label_column(table: Table, name: str) -> str:
    return table.require(name, "name the one that holds the labels with --label.")


def _id_column(table: Table, asked: str | None, default: str, label: str) -> str | None:
    found = table.require(asked, "check --id.") if asked else table.find(default)
    if asked and found == label:
        raise ValueError(f"Column {quoted(label)} of {table.path} cannot be both label and id.")
    return None if found == label else found


def _image_column(table: Table, names: Sequence[str], options: ReadOptions) -> str | None:
    if options.image:
        return table.require(options.image, "check --image.")
    return find_path_column(table, names, options)


def _named(table: Table, values: Sequence[str], flag: str) -> Iterator[str]:
    """The columns in a flag's values, each of which is a name or several joined by commas."""
    for value in values:
        for name in [value] if table.find(value) else value.split(","):
            yield table.require(name, f"check {flag}.")


def _text(table: Table, name: str) -> pa.ChunkedArray:
    _check_flat(table, name)
    return as_text(table.columns[name])


def _check_flat(table: Table, name: str) -> None:
    if is_opaque(table.columns[name]):
        raise ValueError(
            f"Column {quoted(name)} of {table.path} holds {table.columns[name].type}, where each "
            "row needs one text or number."
        )


def _keys(table: Table, id_column: str | None, image: str | None) -> dict[str, pa.ChunkedArray]:
    """The id and the path, and the row's number unless one of those tells all rows apart."""
    keys = {name: _text(table, name) for name in (id_column, image) if name}
    if not any(len(pc.unique(cells)) == len(cells) for cells in keys.values()):
        keys["row number" if "row" in keys else "row"] = numbering(1, table.rows)
    return keys


def _confidence(table: Table, name: str, options: ReadOptions) -> np.ndarray:
    convert_numbers(table, [name], missing=options.missing, decimal=options.decimal)
    if not is_numeric(cells := table.columns[name]):
        raise ValueError(f"Column {quoted(name)} of {table.path} must hold numbers from 0 to 1.")
    return pc.cast(cells, pa.float64()).to_numpy()
