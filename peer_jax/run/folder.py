"""An experiment's run folder: whose it is, and the files in it."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from filelock import FileLock, Timeout
from jax.experimental.multihost_utils import broadcast_one_to_all

from peer_jax.data.dataset import Examples, is_text

FORMAT_VERSION = 1
_LOCK, _PARTIAL = ".lock", ".partial"


def write_text(path: Path, text: str) -> None:
    """Replaces the file in one step, so that a killed run leaves it old or new. One host writes."""
    if jax.process_index() == 0:
        partial = path.with_name(path.name + _PARTIAL)
        partial.write_text(text, encoding="utf-8")
        os.replace(partial, path)


def fingerprint(examples: Examples) -> str:
    """A digest of the training data. Of a lazy source it reads only a sample of the inputs."""
    x = examples.x
    if not isinstance(x, np.ndarray):
        x = x[np.arange(0, len(x), max(1, len(x) // 32))]
    elif is_text(x):
        x = np.frombuffer(json.dumps(x.tolist()).encode(), np.uint8)
    digest = hashlib.sha256(repr(examples.x.shape).encode())
    for array in (x, examples.y, *examples.extras.values()):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


@contextlib.contextmanager
def claim(folder: Path, identity: dict[str, Any]) -> Iterator[None]:
    """Holds `folder` for this run. It must be new, empty, or this same run's."""
    text = json.dumps({"format_version": FORMAT_VERSION, **identity}, indent=2, default=_plain)
    with contextlib.ExitStack() as held:
        refusal = ""
        if jax.process_index() == 0:
            try:
                _check_owner(folder, json.loads(text))
                folder.mkdir(parents=True, exist_ok=True)
                held.enter_context(FileLock(folder / _LOCK, timeout=0))
                _check_owner(folder, json.loads(text))  # Another run may have got in first.
                write_text(folder / "config.json", text)
            except Timeout:
                refusal = f"Another process is running in {folder}."
            except (FileExistsError, NotADirectoryError) as error:
                refusal = str(error)
        if broadcast_one_to_all(np.int32(bool(refusal))):
            raise FileExistsError(refusal or f"The first host refused {folder}.")
        yield


def _plain(value: Any) -> Any:
    return np.asarray(value).tolist()


def _check_owner(folder: Path, identity: dict[str, Any]) -> None:
    names = {path.name for path in folder.iterdir()} if folder.exists() else set()
    if names <= {_LOCK, "config.json" + _PARTIAL}:
        return
    try:
        saved = dict(json.loads((folder / "config.json").read_bytes()))
    except (OSError, TypeError, ValueError):
        raise FileExistsError(f"{folder} holds other files. Choose a new folder.") from None
    changed = [name for name in saved | identity if saved.get(name) != identity.get(name)]
    if changed:
        raise FileExistsError(
            f"{folder} holds a different run (it differs in: {', '.join(changed)}). "
            "Choose a new folder."
        )
