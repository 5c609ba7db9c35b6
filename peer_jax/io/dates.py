"""Dates and times as people write them, as days since 1970."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peer_jax.io.numbers import tidy
from peer_jax.io.table import Table, as_text
from peer_jax.io.wording import quoted

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(st|nd|rd|th)?\.?"
_CLOCK = r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?"
# With points, a short year needs a full day and month: 1.2.10 is a version.
_YEAR_LAST = r"\d\d?[/-]\d\d?[/-]\d\d(\d\d)?|\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d"
_NAMED_DAY = rf"([a-z]+,? )?({_DAY}[ -]{_MONTH}|{_MONTH} {_DAY}),?[ -]"
_FORMS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|(19|20)\d\d-(0\d|1[0-2])",
    _YEAR_LAST,
    rf"{_NAMED_DAY}\d\d(\d\d)?|{_MONTH}[ -]\d{{4}}",
)
_DATE = rf"^(({'|'.join(_FORMS)})((t|,? +){_CLOCK} ?(z|utc|gmt|[-+]\d\d(:?\d\d)?)?)?|{_CLOCK})$"
_PARTS = re.compile(r"(\d\d?)([./-]) ?(\d\d?)[./-] ?(\d{4}|\d\d)\b(.*)")
_GLANCE = 64
_MOSTLY = 0.9  # Of cells: beyond this, the others are mistakes in a column of dates.


def read_dates(
    table: Table,
    name: str,
    missing: Collection[str],
    order: str | None,
    *,
    usual: str | None = None,
    required: bool = False,
) -> tuple[pa.ChunkedArray, str | None] | None:
    """The column as days, and the order of its day and month; or None if it holds no dates.

    01/02/2024 reads both ways. It follows `order`, or else the column's other dates, or else the
    `usual` order of this user's files.
    """
    cells = table.columns[name]
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        ticks = pc.cast(pc.cast(cells, pa.timestamp("ms"), safe=False), pa.int64())
        return pc.divide(pc.cast(ticks, pa.float64(), safe=False), 86_400_000), None
    text = tidy(cells, missing)
    glance = pc.match_substring_regex(text.drop_null()[:_GLANCE], _DATE)
    if not required and (pc.mean(glance).as_py() or 0) < 0.5:
        return None
    spellings = pc.unique(text).drop_null()
    dates = spellings.filter(pc.match_substring_regex(spellings, _DATE))
    # Only dates that do not start with their year need rewriting, one by one.
    is_standard = pc.match_substring_regex(dates, r"^\d{4}")
    written = dates.filter(pc.invert(is_standard)).to_pylist()
    order = order or _shown_order(written) or usual
    rewritten = pa.array([_standard(date, order) for date in written], pa.string())
    standard = pc.replace_with_mask(dates, pc.invert(is_standard), rewritten)
    days = pa.array(_days(standard), from_pandas=True).take(pc.index_in(text, dates))
    wrong = pc.and_(text.is_valid(), days.is_null()).to_numpy()
    if not required and wrong.sum() > (1 - _MOSTLY) * (len(text) - text.null_count):
        return None
    if wrong.any():
        remedy = table.advice("pass it to --missing", "replace it with None")
        problem = f"is not a date written like the column's others, so correct it, or {remedy} if "
        raise _bad_cell(table, name, int(wrong.argmax()), problem + "it means no value.")
    if not order and (doubtful := [date for date in written if _reads_both_ways(date)]):
        remedy = table.advice("pass --date-order dmy or mdy", "convert it with pandas.to_datetime")
        index = pc.index(text, doubtful[0]).as_py()
        raise _bad_cell(table, name, index, f"could have its day or its month first, so {remedy}.")
    return days if isinstance(days, pa.ChunkedArray) else pa.chunked_array([days]), order


def _bad_cell(table: Table, name: str, index: int, problem: str) -> ValueError:
    cell = quoted(as_text(table.columns[name])[index].as_py())
    return ValueError(f"{table.cell(name, index)}: {cell} {problem}")


def _reads_both_ways(date: str) -> bool:
    parts = _PARTS.match(date)
    return parts is not None and int(parts[1]) != int(parts[3])


def _shown_order(dates: list[str]) -> str | None:
    parts = [found for date in dates if (found := _PARTS.match(date))]
    days_first, months_first = (sum(int(found[at]) > 12 for found in parts) for at in (1, 3))
    if months_first > days_first:
        return "mdy"
    return "dmy" if days_first or any(found[2] == "." for found in parts) else None


def _full_year(year: str) -> str:
    """As POSIX has it, where pandas would go by today's date."""
    return year if len(year) == 4 else ("19" if int(year) > 68 else "20") + year


def _standard(date: str, order: str | None) -> str:
    """With a whole year and no doubt about the month."""
    if re.fullmatch(_CLOCK, date):
        return f"1970-01-01 {date}"
    if named := re.match(rf"(?P<day>{_NAMED_DAY})(?P<year>\d\d)\b", date):
        return named["day"] + _full_year(named["year"]) + date[named.end() :]
    if not (parts := _PARTS.match(date)):
        return date
    day, month = (parts[3], parts[1]) if order == "mdy" else (parts[1], parts[3])
    # A month over 12 must not be taken for the day by a lenient parser.
    return f"{_full_year(parts[4])}-{month:0>2}-{day:0>2}{parts[5]}" if int(month) <= 12 else ""


def _days(dates: pa.Array) -> np.ndarray:
    """NaN for a day that no calendar has. A time with a zone is taken in UTC."""
    import pandas as pd

    text = pc.utf8_upper(dates).to_numpy(zero_copy_only=False)
    days = np.full(len(text), np.nan)
    for form in ("ISO8601", "mixed"):  # The second reads more, and is a hundred times slower.
        left = np.isnan(days)
        times = pd.to_datetime(text[left], format=form, utc=True, errors="coerce")
        since = times.tz_localize(None).to_numpy("datetime64[ms]") - np.datetime64(0, "ms")
        days[left] = since / np.timedelta64(1, "D")
    return days
