"""Output appears whole or not at all, and never in place of something else."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

_OURS = ".peer-jax-"  # Starts the name of all that is unfinished, or was when its process died.
MODEL_FILES = ("model.safetensors", "config.json")
ISSUES, TRANSITION, REPORT, METRICS = RESULT_FILES = (
    "label_issues.csv",
    "transition.csv",
    "report.html",
    "metrics.json",
)


def _nearest_folder(path: Path) -> Path:
    return next(place for place in (path, *path.parents) if place.exists())


def _check_writable(folder: Path, out: Path) -> None:
    place = _nearest_folder(folder)
    if not place.is_dir() or not os.access(place, os.W_OK | os.X_OK):
        raise ValueError(f"{out} cannot be written, because {place} is not a writable folder.")


def _check_not_input(targets: Iterable[Path], inputs: Iterable[Path]) -> None:
    if existing := [target for target in targets if target.exists()]:
        for source in inputs:
            if source.exists() and any(source.samefile(target) for target in existing):
                raise ValueError(f"{source} is an input and would be lost: choose another --out.")


def _check_run_folder(out: Path, inputs: Iterable[Path], *, overwrite: bool) -> None:
    """Raises unless `out` is new or empty, or is an earlier fit that may be replaced."""
    if all(entry.name.startswith(_OURS) for entry in out.iterdir()):
        return
    if not all((out / name).is_file() for name in (*MODEL_FILES, TRANSITION)):
        raise ValueError(f"{out} holds other files: pass a new or empty folder to --out.")
    _check_not_input((out / name for name in MODEL_FILES + RESULT_FILES), inputs)
    if not overwrite:
        raise ValueError(f"{out} holds an earlier fit: choose another --out, or add --overwrite.")


@contextmanager
def claimed(out: Path, inputs: Iterable[Path], *, overwrite: bool) -> Iterator[Path]:
    """Holds `out` for one fit. Yields a folder for its files, which move to `out` on success.

    The system frees the lock of a process that dies, and the next fit clears up after it.
    """
    _check_writable(folder := out.resolve(), out)
    lock, draft, whole = (folder / (_OURS + name) for name in ("lock", "draft", "whole"))
    with ExitStack() as undo:
        for new in reversed([place for place in (folder, *folder.parents) if not place.exists()]):
            new.mkdir(exist_ok=True)
            undo.callback(_remove_if_empty, new)
        try:
            undo.enter_context(FileLock(lock, timeout=0))
        except Timeout:
            raise ValueError(f"Another fit is writing to {out}: choose another --out.") from None
        undo.callback(_remove_lock, lock)
        _move_in(whole)
        _check_run_folder(out, inputs, overwrite=overwrite)
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        undo.callback(shutil.rmtree, draft, ignore_errors=True)
        yield draft
        _check_run_folder(out, inputs, overwrite=overwrite)  # Training may have taken hours.
        _move_in(draft.rename(whole))


def _move_in(whole: Path) -> None:
    """Moves a finished fit's files up. The folder stays, as it may hold the user's own notes."""
    if whole.is_dir():
        for file in sorted(whole.iterdir(), key=lambda file: file.name in MODEL_FILES):
            file.replace(whole.parent / file.name)
        whole.rmdir()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _remove_lock(lock: Path) -> None:
    with suppress(OSError):  # Windows keeps an open file, and filelock removes it there.
        lock.unlink()


def check_file(out: Path, model: Path, inputs: Iterable[Path], *, overwrite: bool) -> None:
    """Raises unless `out` is new or empty, or is an earlier prediction that may be replaced."""
    from peer_jax.report.spreadsheet import is_predictions

    _check_writable(out.resolve().parent, out)
    _check_not_input([out], [*inputs, *(model / name for name in MODEL_FILES + RESULT_FILES)])
    if out.exists() and not out.is_file():
        raise ValueError(f"{out} is not a file: pass a name such as predictions.csv to --out.")
    if not out.exists() or not out.stat().st_size:
        return
    if not is_predictions(out):
        raise ValueError(f"{out} exists, and is not as predict wrote it: choose another --out.")
    if not overwrite:
        raise ValueError(f"{out} exists: choose another --out, or add --overwrite.")


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """Yields a path at which to make a file, and moves that to `out` on success."""
    out = out.resolve()
    with tempfile.TemporaryDirectory(prefix=_OURS, dir=_nearest_folder(out.parent)) as scratch:
        yield (draft := Path(scratch, "draft"))
        out.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(out)
