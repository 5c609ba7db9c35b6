"""The default config. docs/training.md explains each field."""

import inspect
import typing
from collections.abc import Callable, Mapping
from typing import Any

from ml_collections import ConfigDict, FieldReference

from peer_jax.data.augment import Augmentation
from peer_jax.methods import METHODS
from peer_jax.training.optimizer import OptimizerOptions

_NAMED_METHODS_ONLY = ("optimizer", "augment", "validation", "selection")
_NETWORKS_ONLY = ("epochs", "batch_size")


def default_config() -> ConfigDict:
    config = ConfigDict()
    config.data = "digits"
    config.labels = ""
    config.data_dir = ""
    config.image_size = 0
    config.noise = "none"
    config.seed = 0

    config.method = "peer"
    config.transition = ""
    config.class_prior = ""
    config.model = "auto"
    config.pretrained = ""
    config.epochs = 0
    config.batch_size = 128
    config.validation = 0.2
    config.selection = ""
    config.optimizer = OptimizerOptions()._asdict()
    config.augment = Augmentation()._asdict()
    for name, stages in METHODS.items():
        config[name] = _keyword_defaults(stages)

    config.devices = 0
    config.progress = False
    return config


def _keyword_defaults(stages: Callable[..., Any]) -> dict[str, Any]:
    defaults = {}
    for name, parameter in inspect.signature(stages).parameters.items():
        if parameter.kind is not parameter.KEYWORD_ONLY:
            continue
        defaults[name] = parameter.default
        if parameter.default is None:  # A flag can only override None if it knows the type.
            kind = (*typing.get_args(parameter.annotation), object)[0]
            defaults[name] = FieldReference(None, kind if kind in (int, float, str) else object)
    return defaults


def method_options(config: ConfigDict) -> dict[str, Any]:
    """The keyword arguments of the config's method."""
    if config.method == "auto":
        return {}
    if config.method not in METHODS:
        raise ValueError(
            f"Unknown method {config.method!r}. Choose from: auto, {', '.join(METHODS)}."
        )
    return config[config.method].to_dict()


def _by_path(config: ConfigDict) -> dict[tuple[str, ...], Any]:
    return {
        (name, *inner): value
        for name, field in config.to_dict().items()
        for inner, value in (
            [((k,), v) for k, v in field.items()] if isinstance(field, dict) else [((), field)]
        )
    }


def refuse_unused_by_auto(config: ConfigDict, *, has_network: bool) -> None:
    """Raises if a setting that `auto` would ignore has been changed."""
    given, default = (_by_path(own) for own in (config, default_config()))
    unused = _NAMED_METHODS_ONLY + (() if has_network else _NETWORKS_ONLY)
    changed = [path for path in given if path[0] in unused and given[path] != default.get(path)]
    if changed:
        remedy = "a model" if changed[0][0] in _NETWORKS_ONLY else 'a method such as "peer"'
        raise ValueError(
            f'"auto" does not use {", ".join(map(".".join, changed))} here: leave that at its '
            f"default, or name {remedy}."
        )


def unless_auto(config: ConfigDict) -> ConfigDict:
    """`config`, whose settings for named methods give way when a flag sets the method to `auto`."""
    for path, default in _by_path(default_config()).items():
        if path[0] in _NAMED_METHODS_ONLY:
            holder = config[path[0]] if len(path) > 1 else config
            own = holder.get_ref(path[-1])
            del holder[path[-1]]
            holder[path[-1]] = FieldReference(
                _Lookup(config.get_ref("method"), {"auto": default}, own)
            )
    return config


def defining_fields(config: ConfigDict) -> dict[str, Any]:
    """What makes a run this run: not its device count, nor the options of other methods."""
    ignored = {"devices", "progress", *METHODS} - {config.method}
    return {name: value for name, value in config.to_dict().items() if name not in ignored}


class _Lookup(FieldReference):
    def __init__(self, key: FieldReference, values: Mapping[str, Any], default: Any) -> None:
        super().__init__(default)
        self._key, self._values = key, values

    def get(self) -> Any:
        return self._values.get(self._key.get(), super().get())


def by_noise(config: ConfigDict, values: Mapping[str, Any], default: Any) -> FieldReference:
    """A value that follows `config.noise`, also when a flag sets it, until it is itself set."""
    return FieldReference(_Lookup(config.get_ref("noise"), values, default))
