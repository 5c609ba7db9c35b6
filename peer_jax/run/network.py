"""Training a named network on raw inputs, and keeping it as a `Predictor`."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from ml_collections import ConfigDict
from scipy.special import softmax

from peer_jax.data.augment import Augmentation
from peer_jax.data.batches import take
from peer_jax.data.dataset import Examples, Rows
from peer_jax.data.scaling import Scaling, fit_scaling, standardise
from peer_jax.models import build_model
from peer_jax.models.interface import Apply, Model, PyTree
from peer_jax.run.result import Predictor
from peer_jax.training import loop
from peer_jax.training.evaluate import network_outputs
from peer_jax.training.feed import Feed, data_mesh
from peer_jax.training.optimizer import OptimizerOptions
from peer_jax.training.stage import Problem, Stages

_SMALLEST_LENET_SIDE = 16


def model_name(config: ConfigDict, shape: tuple[int, ...]) -> str:
    if config.model != "auto":
        return config.model
    return "lenet" if len(shape) == 4 and min(shape[1:3]) >= _SMALLEST_LENET_SIDE else "mlp"


def epochs_for(steps: int, rows: int, batch_size: int) -> int:
    """About `steps` steps, within 10 to 100 epochs, but never fewer than 400 steps."""
    enough = 400 // -(-rows // batch_size)
    return max(int(np.clip(round(steps * batch_size / rows), 10, 100)), enough)


def training_options(config: ConfigDict, rows: int, **overrides: Any) -> loop.Options:
    options = loop.Options(
        epochs=config.epochs or epochs_for(6000, rows, config.batch_size),
        batch_size=config.batch_size,
        seed=config.seed,
        optimizer=OptimizerOptions(**config.optimizer.to_dict()),
        augmentation=Augmentation(**config.augment.to_dict()),
        selection=config.selection or None,
        devices=config.devices,
        progress=config.progress,
    )
    return options._replace(**overrides)


def _is_pixels(x: Any) -> bool:
    return x.dtype == np.uint8 and len(x.shape) == 4


def _network_input(scaling: Scaling, x: Rows) -> Rows:
    """Byte images stay bytes, a quarter of the size, and are scaled on the device."""
    return x if _is_pixels(x) else standardise(scaling, x)


@dataclasses.dataclass(frozen=True)
class _OnPixels:
    """A network's `apply` that scales byte images first. Equal ones share a compiled step.

    As constants rather than state, the statistics are common to stacked networks, whose first
    layers then read one input.
    """

    apply: Apply
    mean: tuple[float, ...]
    scale: tuple[float, ...]

    def __call__(
        self, params: PyTree, model_state: PyTree, x: jax.Array, key: jax.Array, **mode: Any
    ) -> tuple[jax.Array, jax.Array, PyTree]:
        mean, scale = (np.array(v, np.float32, ndmin=4) for v in (self.mean, self.scale))
        return self.apply(params, model_state, (x - mean) / scale, key, **mode)


def _with_scaling(model: Model, scaling: Scaling, x: Rows) -> Model:
    """`model` for what `_network_input` makes of `x`."""
    if not _is_pixels(x):
        return model
    return model._replace(apply=_OnPixels(model.apply, tuple(scaling.mean), tuple(scaling.scale)))


@functools.cache
def _compiled_init(model: Model) -> Callable[[jax.Array, Any], tuple[PyTree, PyTree]]:
    # It runs once, so optimising it would cost a second to save a millisecond.
    init = jax.jit(model.init, compiler_options={"xla_backend_optimization_level": 0})
    return lambda key, x: init(key, x.astype(np.float32))


def _from_scratch(config: ConfigDict, x: Rows, num_classes: int) -> tuple[dict, Model, Scaling]:
    """The settings that name the network, the network, and the scaling of its inputs."""
    name = model_name(config, x.shape)
    model = build_model(name, num_classes)
    return {"model": name}, model._replace(init=_compiled_init(model)), fit_scaling(x)


def _from_pretrained(config: ConfigDict, x: Rows, num_classes: int) -> tuple[dict, Model, Scaling]:
    """The same for `config.pretrained` with a new head. It keeps the scaling that it learnt on."""
    from peer_jax.models.pretrained import check_images, load_backbone

    check_images(x)
    backbone = load_backbone(config.pretrained)
    if config.model not in ("auto", backbone.architecture):
        raise ValueError(
            f"{config.pretrained} is a {backbone.architecture}, but the model is {config.model}. "
            f"Set model to {backbone.architecture}."
        )
    scaling = Scaling(255 * np.array(backbone.mean), 255 * np.array(backbone.std))
    name, fields = backbone.architecture, {"stem": "imagenet"}
    model = build_model(name, num_classes, **fields)
    model = model._replace(init=lambda key, _: backbone.with_new_head(key, num_classes))
    return {"model": name, "fields": fields}, model, scaling


def train_network(
    method: Callable[[Problem], Stages],
    examples: Examples,
    held_out: np.ndarray,
    num_classes: int,
    config: ConfigDict,
    *,
    transition: np.ndarray | None = None,
    **options: Any,
) -> tuple[Predictor, loop.Result]:
    """Trains on the rows outside the mask `held_out`, which validate. `options` are the loop's."""
    start = _from_pretrained if config.pretrained else _from_scratch
    settings, model, scaling = start(config, examples.x, num_classes)
    model = _with_scaling(model, scaling, examples.x)
    examples = examples._replace(x=_network_input(scaling, examples.x))
    training = take(examples, np.flatnonzero(~held_out))
    result = loop.train(
        method,
        model,
        training,
        take(examples, np.flatnonzero(held_out)),
        num_classes,
        training_options(config, len(training.y), **options),
        transition=transition,
    )
    params, state = result.weights
    arrays = flatten_dict({"scaling": scaling._asdict(), "params": params, "state": state}, sep="/")
    settings |= {"num_classes": num_classes, "networks": result.stage.networks}
    return Predictor("network", settings, arrays), result


def logits(predictor: Predictor, x: Rows) -> np.ndarray:
    """`[networks, N, K]`, for raw inputs."""
    settings, tree = predictor.settings, unflatten_dict(dict(predictor.arrays), sep="/")
    scaling, networks = Scaling(**tree["scaling"]), settings["networks"]
    model = build_model(settings["model"], settings["num_classes"], **settings.get("fields", {}))
    model = _with_scaling(model, scaling, x)
    unlabelled = Examples(_network_input(scaling, x), np.zeros(len(x), np.int32))
    feed = Feed(unlabelled, data_mesh(), scannable=False)  # One compilation for any row count.
    weights = (tree["params"], tree.get("state", {}))
    outputs = network_outputs(model, networks, weights, feed)
    return np.asarray(outputs.logits, np.float64).reshape(networks, len(x), -1)


def predict_proba(predictor: Predictor, x: Rows) -> np.ndarray:
    return softmax(logits(predictor, x), axis=-1).mean(axis=0)
