"""A fitted model on disk: `config.json` and `model.safetensors`. Neither is a pickle."""

import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from peer_jax.run.result import Predictor

FORMAT = "peer-jax model"
FORMAT_VERSION = 1
CONFIG, WEIGHTS = "config.json", "model.safetensors"


class SavedModel(NamedTuple):
    """Everything needed to go from a user's file to class names.

    Attributes:
      layout: how files become inputs; see `io.read.read_like`.
      images: how photos become arrays, if there are any; see `encoders.photos`.
      options: what the fit was asked for, as a record.
    """

    predictor: Predictor
    classes: tuple[str, ...]
    layout: dict[str, Any]
    images: dict[str, Any] | None
    options: dict[str, Any]


def _digest(config: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(config, sort_keys=True).encode()).hexdigest()


def save_model(model: SavedModel, folder: Path) -> None:
    # safetensors writes an array's buffer as it lies, whatever its strides.
    arrays = {name: np.asarray(array, order="C") for name, array in model.predictor.arrays.items()}
    weights = safetensors.numpy.save(arrays)
    config = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        **model._asdict(),
        "predictor": {"kind": model.predictor.kind, "settings": dict(model.predictor.settings)},
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
    }
    config = json.loads(json.dumps(config))  # The digest is of what a reader will see.
    (folder / WEIGHTS).write_bytes(weights)
    text = json.dumps(config | {"sha256": _digest(config)}, indent=1)
    (folder / CONFIG).write_text(text + "\n", encoding="utf-8")


def load_model(folder: Path | str) -> SavedModel:
    """Opens the folder that `peer-jax fit` wrote, or raises a `ValueError` that says why not."""
    path = Path(folder, CONFIG)
    if not path.is_file():
        raise ValueError(f"{folder} has no {CONFIG}: pass the folder that `peer-jax fit` wrote.")
    try:
        config = json.loads(path.read_bytes())
    except ValueError as error:
        raise _damaged(path) from error
    if not isinstance(config, dict) or config.get("format") != FORMAT:
        raise ValueError(f"{path} was not written by `peer-jax fit`.")
    if (version := config.get("format_version")) != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this peer-jax reads version "
            f"{FORMAT_VERSION}: upgrade peer-jax."
        )
    if config.pop("sha256", None) != _digest(config):
        raise _damaged(path)
    weights = Path(folder, WEIGHTS).read_bytes()
    if hashlib.sha256(weights).hexdigest() != config["weights_sha256"]:
        raise _damaged(Path(folder, WEIGHTS))
    predictor = Predictor(**config["predictor"], arrays=safetensors.numpy.load(weights))
    classes = tuple(config["classes"])
    return SavedModel(predictor, classes, config["layout"], config["images"], config["options"])


def _damaged(path: Path) -> ValueError:
    return ValueError(f"{path} is damaged or has been edited: restore it, or fit again.")
