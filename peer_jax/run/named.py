"""Fitting a method of stages: one training, and cross-fitting only if its audit is asked for."""

import functools
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from peer_jax.audit import Audit
from peer_jax.audit.predictions import audit_indices
from peer_jax.data.batches import fold_numbers, held_out_rows, take
from peer_jax.data.dataset import Examples
from peer_jax.run.config import method_stages
from peer_jax.training.network import predict_proba, train_network
from peer_jax.training.own import name_of
from peer_jax.training.result import Fit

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
    method = method_stages(config)
    train = functools.partial(
        train_network, method, num_classes=num_classes, config=config, transition=transition
    )
    held_out = held_out_rows(examples.y, config.validation, config.seed, examples.groups)
    predictor, result = train(examples, held_out, **options)
    settings = {
        "method": name_of(config.method),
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
    """Each fold is judged by a network whose weights and epoch both come from the other folds."""
    folds = fold_numbers(examples.y, _FOLDS, config.seed, examples.groups)
    probabilities = np.empty((len(folds), num_classes), np.float32)
    for fold in np.unique(folds):
        judged, others = (take(examples, np.flatnonzero(r)) for r in (folds == fold, folds != fold))
        predictor, _ = train(
            others, held_out_rows(others.y, config.validation, config.seed, others.groups)
        )
        probabilities[folds == fold] = predict_proba(predictor, judged.x)
    return audit_indices(examples.y, probabilities, class_prior=class_prior, groups=examples.groups)
