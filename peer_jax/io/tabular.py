"""Gives each column of a table its role: label, id, group, weight, image path, input or none."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peer_jax.io.columns import type_columns, type_columns_like
from peer_jax.io.inputs import Inputs, Layout, numbering
from peer_jax.io.numbers import convert_numbers, is_numeric
from peer_jax.io.options import ReadOptions
from peer_jax.io.photos import find_path_column, listed_photos
from peer_jax.io.rows import checked_weights, joined_groups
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
        text=tuple(_named(table, options.text, "--text")),
    )
    confidence, weight, group = (
        (asked := getattr(options, flag)) and table.require(asked, f"check --{flag}.")
        for flag in ("confidence", "weight", "group")
    )
    if label in (confidence, weight, group):
        raise ValueError(
            f"Column {quoted(label)} of {path} holds the labels, and has no other use."
        )
    ids, groups = (_text(table, name) if name else None for name in (options.id, group))
    rest = [name for name in table.columns if name not in (label, confidence, *options.ignore)]
    image = _image_column(table, rest, options)
    features = [name for name in rest if name not in (options.id, image, weight, group)]
    if index := [name for name in features if name in table.saved_index]:
        notes.append(f"Not used as input: {listed(index)} (the index that pandas saved).")
        features = [name for name in features if name not in index]
    inputs = Inputs(
        [],
        {"kind": "photos" if image else "table", "label": label, "id": options.id},
        _keys(table, options.id, image),
        _text(table, label),
        f"Column {quoted(label)} of {path}",
        confidence=_numbers(table, confidence, options) if confidence else None,
        groups=joined_groups(ids, groups, notes),
    )
    if weight:
        values, source = _numbers(table, weight, options), f"Column {quoted(weight)} of {path}"
        inputs = inputs._replace(weights=checked_weights(values, table.rows, source, first=1))
    if image:
        if features:
            notes.append(f"Only the photos in {quoted(image)} are input, not {listed(features)}.")
        photos = listed_photos(table, image, options)
        return inputs._replace(x=photos, layout=inputs.layout | {"image": image})

    written = {name: cells for name in features if not is_opaque(cells := table.columns[name])}
    columns = type_columns(table, features, options, notes)
    texts = [column.name for column in columns.typed if column.kind == "text"]
    shown = list(dict.fromkeys([*texts, *written]))[:_PREVIEW_COLUMNS]
    return inputs._replace(x=columns, preview={name: written[name] for name in shown})


def frame_inputs(
    table: Table, options: ReadOptions, groups: pa.ChunkedArray | None, notes: list[str]
) -> Inputs:
    """A DataFrame's columns as inputs. Its labels and groups come apart from it."""
    id_column = table.find("id")
    if id_column:
        notes.append(f"Not used as input: {quoted(id_column)} (it identifies rows).")
    joined = joined_groups(_text(table, id_column) if id_column else None, groups, notes)
    names = [name for name in table.columns if name != id_column]
    columns = type_columns(table, names, options, notes)
    return Inputs(columns, {"kind": "table"}, {}, None, "y", groups=joined)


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
    return Inputs(type_columns_like(table, layout, options), layout, keys, labels, source)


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
    table.check_flat(name)
    return as_text(table.columns[name])


def _keys(table: Table, id_column: str | None, image: str | None) -> dict[str, pa.ChunkedArray]:
    """The id and the path, and the row's number unless one of those tells all rows apart."""
    keys = {name: _text(table, name) for name in (id_column, image) if name}
    if not any(len(pc.unique(cells)) == len(cells) for cells in keys.values()):
        keys["row number" if "row" in keys else "row"] = numbering(1, table.rows)
    return keys


def _numbers(table: Table, name: str, options: ReadOptions) -> np.ndarray:
    table.check_flat(name)
    convert_numbers(table, [name], missing=options.missing, decimal=options.decimal)
    if not is_numeric(cells := table.columns[name]):
        raise ValueError(f"Column {quoted(name)} of {table.path} must hold numbers.")
    return pc.cast(cells, pa.float64()).to_numpy()
