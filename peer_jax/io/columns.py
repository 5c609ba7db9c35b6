"""Which columns of a table become features, and how."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peer_jax.io.delimited import unnamed
from peer_jax.io.limits import check_limit
from peer_jax.io.numbers import is_numeric, looks_like_number, tidy
from peer_jax.io.options import ReadOptions
from peer_jax.io.table import Table, as_text, is_opaque
from peer_jax.io.wording import counted, fold, listed, quoted

MAX_CATEGORIES = 256
_CONSTANT = "the same in every row"
_FEW = 20  # Distinct values that are still plainly a set of categories.

# JSON values. Each has a `name` and a `kind`: "number" adds `fill`, `offset` and `marks_missing`,
# "category" adds `categories`, and "vector" adds `length`.
Column = dict[str, Any]


class _Unusable(Exception):
    """Says why a column is left out."""


def plan_columns(
    table: Table,
    names: Sequence[str],
    options: ReadOptions,
    label: str,
    classes: Collection[str],
    notes: list[str],
) -> list[Column]:
    """Decides how to encode the named columns, whose numbers have been converted."""
    plan: list[Column] = []
    left_out: dict[str, list[str]] = {}
    for name in names:
        cells = table.columns[name]
        try:
            if name in options.categorical:
                plan.append(_plan_categories(name, cells, options, notes))
            elif is_vector(cells):
                length = pc.max(pc.list_value_length(cells)).as_py() or 1
                plan.append({"name": name, "kind": "vector", "length": length})
            else:
                _check_informative(name, cells, label, classes)
                if is_numeric(cells):
                    plan.append(_plan_numbers(table, name, notes))
                else:
                    _check_categories(table, name, options)
                    plan.append(_plan_categories(name, cells, options, notes))
        except _Unusable as reason:
            left_out.setdefault(str(reason), []).append(name)
    reasons = [f"{listed(columns)} ({reason})" for reason, columns in left_out.items()]
    if not plan:
        found = f", having left out {'; '.join(reasons)}" if reasons else ""
        raise ValueError(
            f"{table.path} has no column of numbers, categories or image paths to learn "
            f"from{found}."
        )
    notes.extend(f"Not used as input: {reason}." for reason in reasons)
    return plan


def is_vector(cells: pa.ChunkedArray) -> bool:
    """Whether each cell is a list of numbers, as Parquet stores embeddings."""
    lists = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
    return isinstance(cells.type, lists) and is_numeric(pc.list_flatten(cells[:1]))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def _check_informative(
    name: str, cells: pa.ChunkedArray, label: str, classes: Collection[str]
) -> None:
    if cells.null_count == len(cells):
        raise _Unusable("empty")
    if is_opaque(cells):
        raise _Unusable("neither numbers nor text")
    # Other annotators' labels would hide the very errors that are being looked for.
    if f" {' '.join(_words(label))} " in f" {' '.join(_words(name))} ":
        values = {fold(value) for value in as_text(pc.unique(cells)).to_pylist()} - {""}
        if values <= {fold(known) for known in classes}:
            raise _Unusable("another column of labels; --categorical would use it")


def _plan_numbers(table: Table, name: str, notes: list[str]) -> Column:
    values = _numbers(table, name)
    known = np.sort(values[~np.isnan(values)])
    if not len(known):
        raise _Unusable("empty")
    gaps = len(known) < len(values)
    if known[0] == known[-1] and not gaps:
        raise _Unusable(_CONSTANT)
    steps = np.diff(known)
    if len(known) > 2 and steps.all() and (known == np.round(known)).all():
        named_as_id = name == unnamed(0) or _words(name)[-1:] in (["id"], ["index"], ["key"])
        if named_as_id or (steps == 1).all():
            raise _Unusable("unique values that number the rows")
        if len(known) >= 100:
            notes.append(
                f"Column {quoted(name)} has a different whole number in every row, and is used as "
                "input. If it is an identifier, pass it to --id or --ignore."
            )
    median = float(known[len(known) // 2])
    # float32 keeps seven digits: too few for timestamps a few seconds apart.
    offset = median if abs(median) > 1e3 * (known[-1] - known[0]) else 0.0
    return {"name": name, "kind": "number", "fill": median, "offset": offset, "marks_missing": gaps}


def _check_categories(table: Table, name: str, options: ReadOptions) -> None:
    """Raises unless the column's text is a small set of values that repeat."""
    text = tidy(table.columns[name], options.missing).drop_null()
    distinct = pc.unique(text)
    numeric = pc.or_(looks_like_number(distinct, "."), looks_like_number(distinct, ","))
    numbers = distinct.filter(numeric)
    measured = len(numbers) > _FEW or pc.any(pc.match_substring_regex(numbers, "[.,]")).as_py()
    if measured and len(numbers) >= 0.8 * len(distinct):
        raise _not_a_number(
            table, name, options, ", or pass the column to --ignore or --categorical"
        )
    if len(distinct) > max(2, len(text) / 2 if len(distinct) > _FEW else len(text) - 1):
        raise _Unusable("free text or mostly unique values")
    if len(distinct) > _FEW and pc.mean(pc.count_substring(distinct, " ")).as_py() >= 5:
        raise _Unusable("free text or mostly unique values")


def _not_a_number(table: Table, name: str, options: ReadOptions, advice: str = "") -> ValueError:
    text = tidy(table.columns[name], options.missing)
    fits = max((looks_like_number(text, mark) for mark in ".,"), key=lambda f: pc.sum(f).as_py())
    index = max(0, pc.index(fits, False).as_py())
    cell = quoted(as_text(table.columns[name])[index].as_py())
    return ValueError(
        f"{table.cell(name, index)}: {cell} is not a number written like the column's others, so "
        f"correct it, or pass it to --missing if it means no value{advice}."
    )


def _categories(cells: pa.ChunkedArray, options: ReadOptions) -> tuple[np.ndarray, np.ndarray]:
    """The distinct folded values, and each row's place among them. Missing cells hold "".

    Words that stand for a missing number are categories here: "NA" may be North America.
    """
    text = as_text(cells)
    spellings = pc.unique(text)
    folded = np.array([fold(spelling) for spelling in spellings.to_pylist()], object)
    folded[np.isin(folded, [fold(word) for word in options.missing])] = ""
    values, places = np.unique(folded, return_inverse=True)
    return values, places[pc.index_in(text, spellings).to_numpy()]


def _plan_categories(
    name: str, cells: pa.ChunkedArray, options: ReadOptions, notes: list[str]
) -> Column:
    values, places = _categories(cells, options)
    if len(values) == 1:
        raise _Unusable(_CONSTANT)
    if len(values) > MAX_CATEGORIES:
        notes.append(
            f"Column {quoted(name)} has {len(values):,} categories. The commonest "
            f"{MAX_CATEGORIES} are told apart, and the rest count as one."
        )
    commonest = np.argsort(-np.bincount(places), kind="stable")[:MAX_CATEGORIES]
    return {"name": name, "kind": "category", "categories": sorted(values[commonest])}


def _numbers(table: Table, name: str) -> np.ndarray:
    """Shape `(N,)` for numbers and `(N, length)` for vectors, with NaN for missing numbers."""
    cells = table.columns[name]
    if is_vector(cells):
        values = pc.list_flatten(cells).to_numpy().reshape(len(cells), -1)
        wrong = ~np.isfinite(values).all(1)
    else:
        values = pc.cast(cells, pa.float64(), safe=False).to_numpy()
        wrong = np.abs(values) > 1e30  # Room is left for sums in float32.
    if wrong.any():
        raise ValueError(
            f"{table.cell(name, int(wrong.argmax()))} holds an infinite or impossibly large value: "
            "correct it, or empty the cell."
        )
    return values


def _width(column: Column) -> int:
    if column["kind"] == "number":
        return 1 + column["marks_missing"]
    return column["length"] if column["kind"] == "vector" else len(column["categories"])


def encode(
    table: Table, plan: Sequence[Column], options: ReadOptions, notes: list[str]
) -> np.ndarray:
    """The float32 `(N, D)` features of a table whose numbers have been converted."""
    edges = np.cumsum([0, *map(_width, plan)])
    check_limit(table.path, "rows × features", table.rows * int(edges[-1]))
    x = np.zeros((table.rows, edges[-1]), np.float32)
    for column, start, stop in zip(plan, edges[:-1], edges[1:], strict=True):
        name = table.require(column["name"], "the model was trained with it.")
        cells = table.columns[name]
        if column["kind"] == "category":
            values, places = _categories(cells, options)
            known = {category: at for at, category in enumerate(column["categories"])}
            slots = np.array([known.get(value, -1) for value in values])[places]
            x[np.flatnonzero(slots >= 0), start + slots[slots >= 0]] = 1
            unseen = [value for value in values if value and value not in known]
            if unseen and len(known) < MAX_CATEGORIES:
                notes.append(
                    f"Column {quoted(name)} of {table.path.name} has "
                    f"{counted(len(unseen), 'value')} not seen in training: {listed(unseen, 4)}."
                )
        elif column["kind"] == "vector":
            _check_vectors(table, name, column["length"])
            x[:, start:stop] = _numbers(table, name)
        else:
            if not is_numeric(cells):
                raise _not_a_number(table, name, options)
            values = _numbers(table, name)
            gaps = np.isnan(values)
            x[:, start] = np.where(gaps, column["fill"], values) - column["offset"]
            if column["marks_missing"]:
                x[:, start + 1] = gaps
    return x


def _check_vectors(table: Table, name: str, length: int) -> None:
    cells, index = table.columns[name], 0
    if is_vector(cells):
        fits = pc.fill_null(pc.equal(pc.list_value_length(cells), length), False)
        index = pc.index(fits, False).as_py()
    if index >= 0:
        raise ValueError(f"{table.cell(name, index)} must be a list of {length} numbers.")
