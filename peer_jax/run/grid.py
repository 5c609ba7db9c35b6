"""Runs many configs into one folder of results, and picks up where it stopped.

A cell is one config. Its result is a JSON file named by a hash of the settings and the data, so a
changed config is a new cell. Any number of processes can work on one folder.
"""

import functools
import hashlib
import json
import math
import shutil
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from ml_collections import ConfigDict

from peer_jax.data.dataset import Dataset
from peer_jax.run import experiment
from peer_jax.run.config import defining_fields
from peer_jax.run.folder import write_text
from peer_jax.training.loop import Diverged

_MAY_BE_PATHS = ("data", "noise", "transition", "pretrained")


class _OutOfTime(Exception):
    pass


def run_grid(
    configs: Iterable[ConfigDict],
    folder: str | Path,
    *,
    checkpoints: bool = False,
    seconds: float = math.inf,
) -> int:
    """Trains each cell that is neither finished nor held by another process.

    Args:
      checkpoints: save each epoch, so that an interrupted cell resumes rather than starts again.
      seconds: stop when another epoch would end after this long. It turns `checkpoints` on, and
        at least one epoch is always trained.

    Returns:
      The number of cells that are still unfinished.
    """
    configs, folder = list(configs), Path(folder)
    (folder / "running").mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + seconds
    started, source, dataset = False, None, None
    for number, config in enumerate(configs, 1):
        path = _result_path(config, folder)
        if path.exists():
            continue
        if started and time.monotonic() > deadline:
            break
        try:
            lock = FileLock(folder / "running" / f"{path.stem}.lock").acquire(blocking=False)
        except Timeout:
            continue
        with lock:
            if path.exists():
                continue
            started = True
            cell = f"{config.data}, noise {config.noise}, {config.method}, seed {config.seed}"
            print(f"Cell {number} of {len(configs)}: {cell}", file=sys.stderr, flush=True)
            wanted = (config.data, config.labels, config.data_dir, config.image_size)
            if dataset is None or wanted != source:
                source, dataset = wanted, experiment.load(config)
            try:
                _run_cell(config, dataset, path, checkpoints or math.isfinite(seconds), deadline)
            except _OutOfTime:
                break
    return sum(not _result_path(config, folder).exists() for config in configs)


def read_result(config: ConfigDict, folder: str | Path) -> dict[str, Any] | None:
    """The cell's metrics, `{"diverged": cause}` if it diverged, or None if it is unfinished."""
    path = _result_path(config, Path(folder))
    if not path.exists():
        return None
    try:
        return json.loads(path.read_bytes())["metrics"]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged. Delete it to run that cell again.") from error


def _run_cell(
    config: ConfigDict, dataset: Dataset, path: Path, checkpoints: bool, deadline: float
) -> None:
    def stop_in_time(history: list[dict[str, Any]]) -> None:
        if time.monotonic() + history[-1]["seconds"] > deadline:
            raise _OutOfTime

    workdir, identity = path.parent / "running" / path.stem, _identity(config)
    # Checkpoints that an earlier call left are used, whether or not this one asks for any.
    saving = workdir if checkpoints or workdir.exists() else None
    try:
        metrics = experiment.train(config, saving, dataset=dataset, on_epoch=stop_in_time)
    except Diverged as error:
        metrics = {"diverged": str(error)}
    metrics.pop("history", None)
    write_text(path, json.dumps({"config": identity, "metrics": metrics}) + "\n")
    shutil.rmtree(workdir, ignore_errors=True)


def _result_path(config: ConfigDict, folder: Path) -> Path:
    digest = hashlib.sha256(json.dumps(_identity(config), sort_keys=True).encode()).hexdigest()
    return folder / f"{config.method}-seed{config.seed}-{digest[:16]}.json"


def _identity(config: ConfigDict) -> dict[str, Any]:
    """All that decides a result. Files count by their contents, so that they can be moved."""
    settings = {**defining_fields(config), "data_dir": ""}
    for name in _MAY_BE_PATHS:
        path = Path(settings[name]).expanduser()
        # A folder is known by its top level, where the lists of images and labels are.
        entries = sorted(path.iterdir()) if settings[name] and path.is_dir() else [path]
        files = [entry for entry in entries if entry.is_file()]
        if digests := [_digest(file.resolve(), file.stat().st_ctime_ns) for file in files]:
            settings[name] = "sha256:" + hashlib.sha256(b"".join(digests)).hexdigest()
    return json.loads(json.dumps(settings, default=lambda value: np.asarray(value).tolist()))


@functools.cache
def _digest(file: Path, changed_at: int) -> bytes:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").digest()
