"""ImageNet ResNets in timm's format, to fine-tune or to use as frozen feature extractors."""

import json
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util
from safetensors import SafetensorError
from safetensors.numpy import load_file
from tqdm.auto import tqdm

from peer_jax.models.resnet import ResNet, ResNet18, ResNet50

DEFAULT_BACKBONE = "timm/resnet18.a1_in1k"
_ARCHITECTURES = {"resnet18": ResNet18, "resnet50": ResNet50}
_BATCH_STATS = {"running_mean": "mean", "running_var": "var"}


class Backbone(NamedTuple):
    """A pretrained network. It takes RGB values in [0, 1], less `mean` and divided by `std`."""

    architecture: str
    variables: dict[str, Any]  # Linen's "params" and "batch_stats", with the original head "fc".
    mean: tuple[float, ...]
    std: tuple[float, ...]
    size: tuple[int, int]  # The height and width that it was trained for.
    weights_path: Path

    def module(self, **fields: Any) -> ResNet:
        """The network that `variables` fit. Pass `num_classes` for a new head."""
        fields.setdefault("num_classes", len(self.variables["params"]["fc"]["bias"]))
        return _ARCHITECTURES[self.architecture](stem="imagenet", **fields)

    def with_new_head(self, key: jax.Array, num_classes: int) -> tuple[Any, Any]:
        """Parameters and model state from which to fine-tune."""
        params = self.variables["params"]
        kernel = 0.01 * jax.random.normal(key, (len(params["fc"]["kernel"]), num_classes))
        head = {"kernel": kernel, "bias": jnp.zeros(num_classes)}
        return {**params, "fc": head}, {"batch_stats": self.variables["batch_stats"]}


def load_backbone(source: str = DEFAULT_BACKBONE) -> Backbone:
    """Loads a Hugging Face hub model, or a folder with `config.json` and `model.safetensors`."""
    config_path, weights_path = (_fetch(source, n) for n in ("config.json", "model.safetensors"))
    try:
        config = json.loads(config_path.read_bytes())
        architecture, inputs = config["architecture"], config["pretrained_cfg"]
        mean, std, (_, height, width) = inputs["mean"], inputs["std"], inputs["input_size"]
        variables = _from_torch(load_file(weights_path))
        classes = len(variables["params"]["fc"]["bias"])
    except (KeyError, TypeError, ValueError, SafetensorError) as error:
        raise ValueError(
            f"{source} is damaged or is not a timm ResNet such as {DEFAULT_BACKBONE} ({error!r})."
        ) from error
    if architecture not in _ARCHITECTURES:
        raise ValueError(f"{source} is a {architecture}. Use one of: {', '.join(_ARCHITECTURES)}.")
    backbone = Backbone(
        architecture, variables, tuple(mean), tuple(std), (height, width), weights_path
    )
    init = partial(backbone.module(num_classes=classes).init, train=False)
    expected = jax.eval_shape(init, jax.random.key(0), jnp.zeros((1, 32, 32, 3)))
    if jax.tree.map(np.shape, expected) != jax.tree.map(np.shape, variables):
        raise ValueError(f"The weights in {source} are not those of a {architecture}.")
    return backbone


def check_images(images: Any) -> None:
    """Only bytes have a known range to match with the pretraining data's."""
    if images.dtype != np.uint8 or len(images.shape) != 4 or images.shape[-1] not in (1, 3):
        raise ValueError(
            f"A backbone takes uint8 images (N, H, W, 1 or 3), not {images.dtype} {images.shape}."
        )


def backbone_features(
    backbone: Backbone,
    images: Any,
    *,
    size: tuple[int, int] | None = None,
    batch_size: int = 32,
    progress: bool = False,
) -> np.ndarray:
    """The pooled last layer, float32 `(N, 512)` for ResNet-18 and `(N, 2048)` for ResNet-50.

    Args:
      images: uint8 `(N, H, W, 1 or 3)`, an array or a lazy one such as `data.images.ImageFiles`.
      size: a height and width to scale the images to first. Without it they keep their own.
    """
    check_images(images)
    variables = jax.device_put(backbone.variables)
    statistics = jnp.array([backbone.mean, backbone.std]).reshape(2, 1, 1, 1, 3)
    extract = partial(_extract, backbone.module(), size or images.shape[1:3], variables, statistics)
    features = np.empty((len(images), len(variables["params"]["fc"]["kernel"])), np.float32)
    starts = range(0, len(images), batch_size)
    running = None
    for start in tqdm(starts, "Image features", unit="batch", leave=False, disable=not progress):
        rows = np.arange(start, min(start + batch_size, len(images)))
        # The last batch is padded, so there is one compilation.
        batch = np.pad(images[rows], ((0, batch_size - len(rows)), (0, 0), (0, 0), (0, 0)))
        # Collecting a batch one turn late lets the device work on it while the next is decoded.
        if running is not None:
            features[start - batch_size : start] = running
        running = extract(batch)
    if running is not None:
        features[rows] = np.asarray(running)[: len(rows)]
    return features


@partial(jax.jit, static_argnums=(0, 1))
def _extract(
    module: ResNet, size: tuple[int, int], variables: Any, statistics: jax.Array, images: jax.Array
) -> jax.Array:
    x = (images / 255 - statistics[0]) / statistics[1]
    x = jax.image.resize(x, (len(x), *size, 3), "cubic")
    outputs: Any = module.apply(variables, x, train=False)
    return outputs[1]


def _fetch(source: str, name: str) -> Path:
    folder = Path(source).expanduser()
    if folder.is_dir():
        if not (folder / name).is_file():
            raise FileNotFoundError(f"{folder} must hold config.json and model.safetensors.")
        return folder / name
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(source, name))
    except (OSError, ValueError) as error:
        raise ValueError(
            f"{source} is not a folder, and its {name} could not be fetched from the Hugging Face "
            f"hub ({type(error).__name__}). Without a network, pass a folder that holds the "
            "model's config.json and model.safetensors."
        ) from error


def _from_torch(tensors: dict[str, np.ndarray]) -> dict[str, Any]:
    variables = {}
    for key, value in tensors.items():
        layer, kind = key.rsplit(".", 1)
        value = value.astype(np.float32, copy=False)
        if kind in _BATCH_STATS:
            variables["batch_stats", layer, _BATCH_STATS[kind]] = value
        elif kind == "bias":
            variables["params", layer, "bias"] = value
        elif kind == "weight" and value.ndim == 1:
            variables["params", layer, "scale"] = value
        elif kind == "weight":
            # PyTorch orders a kernel (out, in, ...) and Flax (..., in, out).
            variables["params", layer, "kernel"] = np.moveaxis(value, (0, 1), (-1, -2))
    return traverse_util.unflatten_dict(variables)
