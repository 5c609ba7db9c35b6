"""Numbers as people write them: with either decimal mark, grouped digits, currency or percent."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from peer_jax.io.table import Table, as_text
from peer_jax.io.wording import fold, quoted

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "null", "none", "nil", "missing", "unknown", "<na>", "\\n"}
    | {"?", ".", "-", "--", "–", "—", "#n/a", "#div/0!", "#value!", "#num!", "#ref!"}
)
_OTHER_MARK = {".": ",", ",": "."}
_SPACERS = r" '’\x{a0}\x{2009}\x{202f}"
_CURRENCY = r"[\s\x{a0}\x{202f}]*\p{Sc}[\s\x{a0}\x{202f}]*"
_TRUTHS = pa.array(["true", "false", None])
_GLANCE = 64  # Cells that settle most questions before a whole column is searched.


def is_numeric(cells: pa.ChunkedArray) -> bool:
    kind = cells.type
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def tidy(cells: pa.ChunkedArray, missing: Collection[str]) -> pa.ChunkedArray:
    """Trimmed lower-case text, null where a cell stands for a missing value."""
    text = pc.utf8_lower(pc.utf8_trim_whitespace(as_text(cells)))
    words = pa.array(sorted(MISSING | {fold(word) for word in missing}))
    return pc.if_else(pc.is_in(text, words), None, text)


def looks_like_number(text: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    """Which cells of tidy text are numbers whose decimal mark is `mark`."""
    spacer = f"[{_OTHER_MARK[mark]}{_SPACERS}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({spacer}\d\d)*({spacer}\d{{3}})+)"
    # Only Indian grouping has pairs of digits, and it never uses points: 1.12.123 is no number.
    whole = whole if mark == "." else whole.replace(rf"({spacer}\d\d)*", "")
    number = rf"(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf|infinity|∞)"
    amount = rf"({_CURRENCY})?[-+−]?({_CURRENCY})?{number}({_CURRENCY}|[{_SPACERS}]?%)?"
    return pc.match_substring_regex(text, rf"^({amount}|\({amount}\)|{number}-)$")


def _parse(text: pa.ChunkedArray, mark: str) -> pa.ChunkedArray | None:
    for part in (text[:_GLANCE], text):
        if not pc.all(looks_like_number(part, mark), min_count=0).as_py():
            return None
    plain = pc.replace_substring_regex(
        text, rf"[{_OTHER_MARK[mark]}{_SPACERS}\s\p{{Sc}}%()]|-$", ""
    )
    for written, meant in ((mark, "."), ("−", "-"), ("∞", "inf")):
        plain = pc.replace_substring(plain, written, meant)
    values = pc.cast(plain, pa.float64())
    values = pc.if_else(pc.ends_with(text, "%"), pc.divide(values, 100), values)
    # Accountants write a negative amount in brackets, and their programs with the sign last.
    negative = pc.or_(pc.starts_with(text, "("), pc.ends_with(text, "-"))
    return pc.if_else(negative, pc.negate(pc.abs(values)), values)


def _readings(cells: pa.ChunkedArray, missing: Collection[str]) -> dict[str, pa.ChunkedArray]:
    """The column's values under each decimal mark that makes every cell a number."""
    glance = tidy(cells[:_GLANCE], missing)
    # Plain numbers, which most are, convert far faster without the patterns.
    if not missing:
        with suppress(pa.ArrowInvalid):
            pc.cast(glance, pa.float64())
            text = as_text(cells)
            values = pc.cast(pc.if_else(pc.equal(text, ""), None, text), pa.float64())
            if not pc.all(looks_like_number(glance, ","), min_count=0).as_py():
                return {".": values}
            if not pc.any(pc.match_substring(text, ".")).as_py():
                return dict.fromkeys(".,", pc.if_else(pc.is_nan(values), None, values))
    text = tidy(cells, missing)
    if pc.all(pc.is_in(text, _TRUTHS)).as_py():
        return dict.fromkeys(".,", pc.cast(pc.equal(text, "true"), pa.float64()))
    return {mark: values for mark in ".," if (values := _parse(text, mark)) is not None}


def convert_numbers(
    table: Table,
    names: Iterable[str],
    *,
    missing: Collection[str],
    decimal: str | None,
    usual: str | None = None,
) -> tuple[str | None, dict[str, dict[str, Any]]]:
    """Replaces each named column that holds only numbers by its values.

    A column such as `1,234` reads both ways. It follows `decimal`, or else the file's other
    columns, or else the `usual` mark of this user's files if that is the mark it holds.

    Returns:
      the file's decimal mark, if it shows one, and the columns that are written in `percent` or
      whose points were taken for decimal marks unconfirmed (`guessed_mark`).
    """
    shown, doubtful = set(), {}
    forms: dict[str, dict[str, Any]] = {}
    for name in names:
        cells = table.columns[name]
        if is_numeric(cells):
            if missing:
                table.columns[name] = pc.if_else(pc.is_null(tidy(cells, missing)), None, cells)
            continue
        readings = _readings(cells, missing)
        if readings and pc.any(pc.match_substring(as_text(cells), "%")).as_py():
            forms[name] = {"percent": True}
        if len(readings) == 2 and not readings["."].equals(readings[","]):
            doubtful[name] = readings
        elif readings:
            table.columns[name] = next(iter(readings.values()))
            shown |= set(readings) if len(readings) == 1 else set()
    mark = decimal or (next(iter(shown)) if len(shown) == 1 else None)
    for name, readings in doubtful.items():
        table.columns[name] = readings[mark or _safe_mark(table, name, readings, usual)]
        if not mark:
            forms.setdefault(name, {})["guessed_mark"] = True
    return mark, forms


def _safe_mark(
    table: Table, name: str, readings: dict[str, pa.ChunkedArray], usual: str | None
) -> str:
    text = as_text(table.columns[name])
    differs = pc.not_equal(readings["."], readings[","])
    index = pc.index(differs, True).as_py()
    cell = text[index].as_py().strip()
    mark = "," if "," in cell else "."
    if mark == usual:
        return mark
    # With a point in every cell, the two readings differ only in scale, which training removes.
    if mark == "." and usual is None and pc.all(differs).as_py():
        return mark
    small, large = readings[mark][index].as_py(), readings[_OTHER_MARK[mark]][index].as_py()
    remedy = table.advice(
        f"give the decimal mark with --decimal {mark} (for {small:g}) or --decimal "
        f"{_OTHER_MARK[mark]}",
        "convert the column to numbers.",
    )
    raise ValueError(
        f"{table.cell(name, index)}: {quoted(cell)} could mean {small:g} or {large:g}, so {remedy}"
    )
