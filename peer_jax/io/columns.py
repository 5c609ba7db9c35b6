"""What each column of a table holds: numbers, dates, categories, text or vectors.

A column is judged by its cells, so that a file and a DataFrame of the same rows get the same types.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peer_jax.io.dates import read_dates
from peer_jax.io.grid import unnamed
from peer_jax.io.numbers import convert_numbers, is_numeric, looks_like_number, tidy
from peer_jax.io.options import ReadOptions
from peer_jax.io.table import Table, as_text, is_opaque
from peer_jax.io.vectors import check_vectors, is_vector, written_vectors
from peer_jax.io.wording import fold, listed, quoted

_CONSTANT = "the same in every row"
_FEW = 20  # Distinct values that are still plainly a set of categories.
_TYPOS = 3  # More cells of other text than this, among a few whole numbers, are meant.
_SAMPLE = 1000  # Distinct values that show what a column's text is like.
_PROSE_WORDS = 4
_OFTEN_NEW = 0.2  # The share of rows whose value is in no other row, at which categories fail.
_ID_LENGTH = 64  # A SHA-256 in hexadecimal.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_SAVED_INDEX = re.compile(rf"{re.escape(unnamed(0))}|Unnamed: 0(\.\d+)?|__index_level_\d+__")


class Column(NamedTuple):
    """One typed column, whose cells are in the table under `name`.

    Attributes:
      kind: "number", "date" (days since 1970), "category", "text" or "vector".
      form: how it was written, as JSON values: `percent`, `guessed_mark`, `date_order`, `prose`.
    """

    name: str
    kind: str
    form: Mapping[str, Any] = MappingProxyType({})


class Columns(NamedTuple):
    """A table's input columns, with numbers and dates converted.

    Attributes:
      missing: the user's own spellings of an empty cell.
      decimal: the decimal mark, if the table shows one.
    """

    table: Table
    typed: list[Column]
    missing: tuple[str, ...]
    decimal: str | None

    def numbers(self, name: str) -> np.ndarray:
        """Shape `(N,)`, with NaN where a cell is empty, or `(N, length)` for vectors."""
        cells = self.table.columns[name]
        if is_vector(cells):
            values = pc.list_flatten(cells).to_numpy().reshape(len(cells), -1)
            wrong = ~np.isfinite(values).all(1)
        else:
            values = pc.cast(cells, pa.float64(), safe=False).to_numpy()
            wrong = np.abs(values) > 1e30  # Room is left for sums in float32.
        if wrong.any():
            raise ValueError(
                f"{self.table.cell(name, int(wrong.argmax()))} holds an infinite or impossibly "
                "large value: correct it, or empty the cell."
            )
        return values

    def categories(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The distinct folded values, and each row's place among them. Missing cells hold "".

        Words that stand for a missing number are categories here: "NA" may be North America.
        """
        text = as_text(self.table.columns[name])
        spellings = pc.unique(text)
        blank = set(map(fold, self.missing))
        folded = ["" if key in blank else key for key in map(fold, spellings.to_pylist())]
        values, places = np.unique(np.array(folded, object), return_inverse=True)
        return values, places[pc.index_in(text, spellings).to_numpy()]

    def texts(self, name: str) -> list[str]:
        blank = set(map(fold, self.missing))
        texts = as_text(self.table.columns[name]).to_pylist()
        return ["" if blank and fold(text) in blank else text.strip() for text in texts]


class _Unusable(Exception):
    """Says why a column is left out."""


def type_columns(
    table: Table, names: Sequence[str], options: ReadOptions, notes: list[str]
) -> Columns:
    """Decides what each named column holds, and leaves out those with nothing to learn from."""
    for name in set(names) - {*options.categorical, *options.text}:
        table.columns[name] = written_vectors(table.columns[name])
    prose = [name for name in names if name not in options.categorical and _is_long(table, name)]
    options = options._replace(text=(*options.text, *prose))
    declared = {*options.categorical, *options.text}
    declared |= {name for name in names if pa.types.is_dictionary(table.columns[name].type)}
    flat = [name for name in names if name not in declared and not is_opaque(table.columns[name])]
    decimal, forms = convert_numbers(table, flat, missing=options.missing, decimal=options.decimal)
    columns = Columns(table, [], options.missing, decimal)
    left_out: dict[str, list[str]] = {}
    for name in names:
        try:
            kind, form = _judge(columns, name, options, name in flat, len(names) == 1, notes)
            columns.typed.append(Column(name, kind, forms.get(name, form)))
        except _Unusable as reason:
            left_out.setdefault(str(reason), []).append(name)
    reasons = [f"{listed(unused)} ({reason})" for reason, unused in left_out.items()]
    if not columns.typed:
        found = f", having left out {'; '.join(reasons)}" if reasons else ""
        raise ValueError(
            f"{table.path} has no column of numbers, dates, categories, text or image paths to "
            f"learn from{found}."
        )
    notes.extend(f"Not used as input: {reason}." for reason in reasons)
    return columns


def type_columns_like(table: Table, layout: Mapping[str, Any], options: ReadOptions) -> Columns:
    """The columns of `layout`, in its order, with the types that they had in training."""
    missing = (*layout["missing"], *options.missing)
    plan = {
        table.require(c["name"], "the model was trained with it."): c for c in layout["columns"]
    }
    for name, column in plan.items():
        if column["kind"] == "vector":
            table.columns[name] = written_vectors(table.columns[name])
            check_vectors(table, name, column["length"])
        else:
            table.check_flat(name)
    numeric = [name for name, column in plan.items() if column["kind"] == "number"]
    decimal, forms = convert_numbers(
        table, numeric, missing=missing, decimal=options.decimal, usual=layout["decimal"] or "."
    )
    for name, column in plan.items():
        if column["kind"] == "number" and not is_numeric(table.columns[name]):
            raise ValueError(_stray_cell(table, name, missing) + ".")
        if column["kind"] == "date":
            usual = column.get("date_order")
            dates = read_dates(table, name, missing, options.date_order, usual=usual, required=True)
            table.columns[name] = dates and dates[0]
    typed = [Column(name, column["kind"], forms.get(name, {})) for name, column in plan.items()]
    return Columns(table, typed, missing, decimal)


def _judge(
    columns: Columns, name: str, options: ReadOptions, convert: bool, alone: bool, notes: list[str]
) -> tuple[str, dict[str, Any]]:
    """A column's kind and form. Unless `convert`, it is not taken for numbers or dates."""
    table = columns.table
    cells = table.columns[name]
    if is_vector(cells):
        length = pc.max(pc.list_value_length(cells)).as_py() or 1
        check_vectors(table, name, length)
        return "vector", {"length": length}
    if is_opaque(cells):
        raise _Unusable("neither numbers nor text")
    if name in options.text:
        return "text", {"prose": True}
    if convert and is_numeric(cells):
        _check_numbers(columns, name, notes)
        return "number", {}
    if convert and (dates := read_dates(table, name, options.missing, options.date_order)):
        table.columns[name] = dates[0]
        _check_numbers(columns, name, [])
        return "date", {"date_order": dates[1]}
    values, places = columns.categories(name)
    if len(values) == 1:
        raise _Unusable(_CONSTANT if values[0] else "empty")
    if name in options.categorical:
        return "category", {}
    if convert:
        _check_strays(table, name, options.missing, notes)
    filled = values != ""
    return _judge_text(values[filled], np.bincount(places)[filled], alone)


def _check_numbers(columns: Columns, name: str, notes: list[str]) -> None:
    values = columns.numbers(name)
    known = values[~np.isnan(values)]
    if not len(known):
        raise _Unusable("empty")
    if len(known) == len(values) and known.min() == known.max():
        raise _Unusable(_CONSTANT)
    if (known == np.round(known)).all() and len(np.unique(known)) == len(values):
        if _SAVED_INDEX.fullmatch(name):
            raise _Unusable("a saved index, which has no header and numbers the rows")
        if len(known) >= 100:
            remedy = columns.table.advice("pass it to --id or --ignore", "drop it")
            notes.append(
                f"Column {quoted(name)} has a different whole number in every row, and is used as "
                f"input. If it is an identifier, {remedy}."
            )


def _mean_words(texts: Iterable[str]) -> float:
    """Where a script has no spaces, two characters count as a word."""
    starts = [text[:_SAMPLE] for text in texts]
    return float(np.mean([len(text.split()) + len(_UNSPACED.findall(text)) / 2 for text in starts]))


def _is_long(table: Table, name: str) -> bool:
    """Whether the first cells are too wordy for dates. Then nothing need copy a whole corpus."""
    first = table.columns[name][:_SAMPLE]
    if first.type not in (pa.string(), pa.large_string()):
        return False
    texts = pc.unique(first).drop_null().to_pylist()
    return len(texts) > _FEW and _mean_words(texts) >= 2 * _PROSE_WORDS


def _judge_text(values: np.ndarray, counts: np.ndarray, alone: bool) -> tuple[str, dict[str, Any]]:
    """Categories repeat. Text is long or often new, and identifiers are new but hold no words."""
    sample = values[:: -(-len(values) // _SAMPLE)]
    new, many = np.sum(counts == 1) / counts.sum(), len(values) > _FEW
    if _mean_words(sample) >= _PROSE_WORDS and (many or alone or new >= _OFTEN_NEW):
        return "text", {"prose": True}
    if new < (_OFTEN_NEW if many else 1) or len(values) <= 2:
        return "category", {}
    if not _are_codes(sample):
        return "text", {"prose": False}
    if new > 1 - _OFTEN_NEW:
        raise _Unusable("codes that mostly do not repeat")
    return "category", {}


def _are_codes(values: np.ndarray) -> bool:
    """Whether values are like A123, "order 17" or a hash, rather than names or addresses."""
    plain = [value for value in values if value.isascii() or value.isdigit()]
    if len(plain) < 0.8 * len(values):
        return False
    lengths = {len(value) for value in plain}
    if len(lengths) == 1 and max(lengths) <= _ID_LENGTH and " " not in "".join(plain):
        return True
    coded = (re.search(r"\d", v) and len(re.findall(r"\b[a-z]{3,}\b", v)) < 2 for v in plain)
    return sum(map(bool, coded)) >= 0.8 * len(values)


def _check_strays(table: Table, name: str, missing: Collection[str], notes: list[str]) -> None:
    """Names the first cell of other text in a column that is nearly all numbers."""
    text = tidy(table.columns[name], missing).drop_null()
    distinct = pc.unique(text)
    numeric = pc.or_(looks_like_number(distinct, "."), looks_like_number(distinct, ","))
    numbers = distinct.filter(numeric)
    strays = len(text) - pc.sum(pc.is_in(text, numbers), min_count=0).as_py()
    mostly = len(numbers) >= 0.8 * len(distinct)
    measured = len(numbers) > _FEW or pc.any(pc.match_substring_regex(numbers, "[.,]")).as_py()
    rare = strays <= 0.05 * len(text)
    if (measured and mostly) or (rare and strays <= _TYPOS):
        remedy = table.advice(
            "pass the column to --ignore or --categorical", 'give the column the dtype "category"'
        )
        raise ValueError(f"{_stray_cell(table, name, missing)}, or {remedy}.")
    if rare:
        notes.append(f"{_stray_cell(table, name, missing)}. The column is not read as numbers.")


def _stray_cell(table: Table, name: str, missing: Collection[str]) -> str:
    text = tidy(table.columns[name], missing)
    fits = max((looks_like_number(text, mark) for mark in ".,"), key=lambda f: pc.sum(f).as_py())
    index = max(0, pc.index(fits, False).as_py())
    cell = quoted(as_text(table.columns[name])[index].as_py())
    remedy = table.advice("pass it to --missing", "replace it with None")
    return (
        f"{table.cell(name, index)}: {cell} is not a number written like the column's others, so "
        f"correct it, or {remedy} if it means no value"
    )
