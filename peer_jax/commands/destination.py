"""Output appears whole or not at all, and never in place of something else."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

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


def check_run_folder(out: Path, inputs: Iterable[Path], *, overwrite: bool) -> None:
    """Raises unless `out` is new or empty, or is an earlier fit that may be replaced."""
    _check_writable(out.resolve(), out)
    if not out.exists() or not any(out.iterdir()):
        return
    if not all((out / name).is_file() for name in (*MODEL_FILES, TRANSITION)):
        raise ValueError(f"{out} holds other files: pass a new or empty folder to --out.")
    _check_not_input((out / name for name in MODEL_FILES + RESULT_FILES), inputs)
    if not overwrite:
        raise ValueError(f"{out} holds an earlier fit: choose another --out, or add --overwrite.")


def check_file(out: Path, model: Path, inputs: Iterable[Path], *, overwrite: bool) -> None:
    _check_writable(out.resolve().parent, out)
    _check_not_input([out], [*inputs, *(model / name for name in MODEL_FILES + RESULT_FILES)])
    if out.exists() and not out.is_file():
        raise ValueError(f"{out} is not a file: pass a name such as predictions.csv to --out.")
    if out.exists() and out.stat().st_size and not overwrite:
        raise ValueError(f"{out} exists: choose another --out, or add --overwrite.")


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """Yields a path at which to make a file or a folder, and moves that to `out` on success."""
    out = out.resolve()
    beside = out if out.is_dir() else _nearest_folder(out.parent)
    with tempfile.TemporaryDirectory(prefix=".peer-jax-", dir=beside) as scratch:
        yield (draft := Path(scratch, "draft"))
        if not out.is_dir():
            out.parent.mkdir(parents=True, exist_ok=True)
            draft.replace(out)
            return
        # The folder itself stays: it may hold the user's notes, or be a shell's current one.
        for file in sorted(draft.iterdir(), key=lambda file: file.name in MODEL_FILES):
            file.replace(out / file.name)
