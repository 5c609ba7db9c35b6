"""Fitting a named method: one training, and cross-fitting only if its audit is asked for."""

import functools
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from peer_jax.audit import Audit, audit_labels
from peer_jax.data.batches import fold_numbers, held_out_rows
from peer_jax.data.dataset import Examples
from peer_jax.methods import METHODS
from peer_jax.run.config import method_options
from peer_jax.run.network import train_network
from peer_jax.run.result import Fit

_FOLDS = 5


def fit(
    examples: Examples,
    num_classes: int,
    config: ConfigDict,
    *,
    transition: np.ndarray | None,
    class_prior: Any,
    **options: Any,
) -> Fit:
    method = functools.partial(METHODS[config.method], **method_options(config))
    train = functools.partial(
        train_network, method, num_classes=num_classes, config=config, transition=transition
    )
    held_out = held_out_rows(examples.y, config.validation, config.seed)
    predictor, result = train(examples, held_out, **options)
    settings = {
        "method": config.method,
        "model": predictor.settings["model"],
        "epochs": len(result.history),
        "chosen_epoch": result.epoch,
        "selection": result.stage.criterion,
    }
    audit = functools.partial(
        _cross_fitted_audit, train, examples, num_classes, config, class_prior
    )
    return Fit(predictor, audit, result.transition, result.history, settings)


def _cross_fitted_audit(
    train: Any, examples: Examples, num_classes: int, config: ConfigDict, class_prior: Any
) -> Audit:
    folds = fold_numbers(examples.y, _FOLDS, config.seed)
    probabilities = np.empty((len(folds), num_classes), np.float32)
    for fold in np.unique(folds):
        _, result = train(examples, folds == fold)
        probabilities[folds == fold] = result.probabilities("validation")
    return audit_labels(examples.y, probabilities, class_prior=class_prior)
