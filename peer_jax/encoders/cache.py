"""Features kept on disk by their input's content, so that a job resumes and a rerun is free."""

import hashlib
import json
import sqlite3
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import jax
import numpy as np
from tqdm.auto import tqdm

from peer_jax.data.archive import cache_folder

_LONG_SECONDS = 60  # A longer job is announced.
_TRIALS = 3  # Small first chunks that give the speed. The fastest counts, as some also compile.


class FeatureCache:
    """One encoder's features. With `recipe` None, or once the disk fails, nothing is kept.

    Args:
      recipe: JSON values that hold everything but the input on which the features depend.
    """

    def __init__(self, recipe: Any, notes: list[str]):
        name = hashlib.sha256(json.dumps([recipe, jax.default_backend()]).encode()).hexdigest()
        self._path = cache_folder() / "features" / f"{name[:32]}.sqlite"
        self._usable, self._notes = recipe is not None, notes

    def _read(self, keys: Sequence[bytes]) -> dict[bytes, np.ndarray]:
        """The features of those keys that have any."""
        found = self._run("SELECT key, x FROM features WHERE key = ?", [(key,) for key in keys])
        return {key: np.frombuffer(x, np.float32) for key, x in found}

    def _write(self, features: dict[bytes, np.ndarray]) -> None:
        rows = [(key, x.tobytes()) for key, x in features.items()]
        self._run("INSERT OR REPLACE INTO features VALUES (?, ?)", rows)

    def _run(self, statement: str, rows: list[tuple]) -> list[tuple]:
        if not self._usable:
            return []
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
                database.execute("PRAGMA page_size = 32768")  # A default page fits just one row.
                database.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, x)")
                return [found for row in rows for found in database.execute(statement, row)]
        except (sqlite3.Error, OSError) as error:
            self._usable = False
            self._notes.append(f"The feature cache {self._path} could not be used ({error}).")
            return []

    def features(
        self,
        keys: Sequence[bytes],
        compute: Callable[[list[int]], np.ndarray],
        *,
        width: int,
        chunk: int,
        name: str,
        faster: str,
    ) -> np.ndarray:
        """`[len(keys), width]`. Each key that is not yet kept is computed once.

        Args:
          compute: the features of the inputs at some positions in `keys`.
          chunk: how many it is given at a time, which is the most that an interruption loses.
          name: what the inputs are, such as "photos".
          faster: the choice to name if the job will be long.
        """
        x = np.empty((len(keys), width), np.float32)
        rows: dict[bytes, list[int]] = {}
        for row, key in enumerate(keys):
            rows.setdefault(key, []).append(row)

        def fill(features: dict[bytes, np.ndarray]) -> None:
            for key, vector in features.items():
                x[rows.pop(key)] = vector

        for some in _chunks(list(rows), chunk):
            fill(self._read(some))
        missing, trial, paces = list(rows), chunk // 16, []
        tried = _TRIALS * trial if len(missing) > chunk else 0
        first, rest = missing[:tried], missing[tried:]
        with tqdm(total=len(missing), desc=name.title(), unit="", leave=False, disable=None) as bar:
            for some in _chunks(first, trial) + _chunks(rest, chunk):
                began = time.perf_counter()
                new = dict(zip(some, compute([rows[key][0] for key in some]), strict=True))
                self._write(new)
                fill(new)
                bar.update(len(some))
                paces.append((time.perf_counter() - began) / len(some))
                if len(paces) == _TRIALS and (seconds := min(paces) * len(rest)) > _LONG_SECONDS:
                    kept = " They are kept, so an interrupted run resumes." if self._usable else ""
                    wait = f"The features of {len(missing):,} {name} will take about"
                    bar.write(f"{wait} {_duration(seconds)} here.{kept} {faster}", sys.stderr)
        return x


def _duration(seconds: float) -> str:
    """
    >>> _duration(70), _duration(600), _duration(9000)
    ('1 min', '10 min', '2.5 hours')
    """
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} hours"


def _chunks(keys: list[bytes], size: int) -> list[list[bytes]]:
    return [keys[start : start + size] for start in range(0, len(keys), size)]
