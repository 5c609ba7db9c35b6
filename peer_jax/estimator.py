"""Every method behind scikit-learn's interface."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from ml_collections import ConfigDict
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from peer_jax.audit import Audit
from peer_jax.data.dataset import Examples
from peer_jax.run.config import default_config, method_options
from peer_jax.run.fit import fit
from peer_jax.run.predict import predict_proba


class PeerClassifier(ClassifierMixin, BaseEstimator):
    """A classifier for labels that may be wrong.

    It takes raw `(N, D)` features or `(N, H, W[, C])` images of any numeric type, and scales them.

    Args:
      method: "auto", which has nothing to tune, or a name from `peer_jax.methods.METHODS`. A named
        method trains once on 80% of the rows, and chooses its epoch on the rest.
      model: "auto", or a network such as "linear", "mlp", "lenet", "cnn" or "resnet18".
      epochs: of a network. By default they follow the size of the data.
      random_state: the seed.
      class_prior: "balanced", or the true classes' frequencies in the order of `classes_`.
      transition: a known `T[i, j] = P(label j | class i)`, for methods that would estimate one.
      method_options: the method's keyword arguments, such as `{"alpha": 2.0}` for "peer".
      verbose: whether to show a progress bar.

    Attributes:
      classes_: the sorted labels.
      transition_: the method's estimate of T, or the audit's if it makes none.
      class_prior_: the estimated frequencies of the true classes.
      label_issues_: a DataFrame in input order: `given`, `suggested`, `score` (the probability
        that the given label is wrong) and `is_issue`.
      audit_: all that the audit found, as arrays. A named method cross-fits when the audit is
        first needed, and keeps a copy of the training rows until then.
      history_: one record for each epoch or round.
      settings_: what was chosen.
      predictor_: the fitted model as plain arrays.
    """

    def __init__(
        self,
        method: str = "auto",
        model: str = "auto",
        epochs: int | None = None,
        random_state: Any = 0,
        *,
        class_prior: Any = None,
        transition: Any = None,
        method_options: Mapping[str, Any] | None = None,
        verbose: bool = False,
    ) -> None:
        self.method = method
        self.model = model
        self.epochs = epochs
        self.random_state = random_state
        self.class_prior = class_prior
        self.transition = transition
        self.method_options = method_options
        self.verbose = verbose

    def fit(self, X: Any, y: Any, confidence: Any = None) -> Self:
        """Fits to the observed labels. Only "confidence_scored" uses `confidence`, one a row."""
        config = self._config()
        index = X.index if isinstance(X, pd.DataFrame) else None
        # The copy keeps a deferred audit right if the caller changes X in the meantime.
        x, y = validate_data(self, X, y, allow_nd=True, copy=self.method != "auto")
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("The labels hold only one class; at least two are needed.")
        extras = {}
        if confidence is not None:
            extras["confidence"] = np.array(confidence, np.float32)
            if extras["confidence"].shape != labels.shape:
                raise ValueError(f"confidence must hold one score a row, {len(labels)} in all.")
        examples = Examples(_with_channels(x), labels.astype(np.int32), extras)
        fitted = fit(
            examples, len(classes), config, transition=self.transition, class_prior=self.class_prior
        )
        self.classes_, self.predictor_ = classes, fitted.predictor
        self.history_, self.settings_ = fitted.history, fitted.settings
        self._row_shape, self._index = examples.x.shape[1:], index
        self._transition = fitted.transition
        self._audit: Any = fitted.audit
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each true class, in the order of `classes_`."""
        check_is_fitted(self, "predictor_")
        x = _with_channels(validate_data(self, X, allow_nd=True, reset=False))
        if x.shape[1:] != self._row_shape:
            raise ValueError(f"Each input must be {self._row_shape}, as in fit, not {x.shape[1:]}.")
        return predict_proba(self.predictor_, x)

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    @property
    def audit_(self) -> Audit:
        check_is_fitted(self, "predictor_")
        if callable(self._audit):
            self._audit = self._audit()
        return self._audit

    @property
    def transition_(self) -> np.ndarray:
        check_is_fitted(self, "predictor_")
        return self.audit_.transition if self._transition is None else self._transition

    @property
    def class_prior_(self) -> np.ndarray:
        return self.audit_.class_prior

    @property
    def label_issues_(self) -> pd.DataFrame:
        audit = self.audit_
        columns = {
            "given": self.classes_[audit.given],
            "suggested": self.classes_[audit.suggested],
            "score": audit.score,
            "is_issue": audit.is_issue,
        }
        return pd.DataFrame(columns, index=self._index)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    def _config(self) -> ConfigDict:
        config = default_config()
        config.method, config.model, config.progress = self.method, self.model, bool(self.verbose)
        if self.epochs is not None:
            if not isinstance(self.epochs, int | np.integer) or self.epochs < 1:
                raise ValueError(f"epochs must be a positive integer or None, not {self.epochs!r}.")
            config.epochs = int(self.epochs)
        is_seed = isinstance(self.random_state, int | np.integer)
        rng = check_random_state(self.random_state)
        config.seed = int(self.random_state if is_seed else rng.randint(2**31))
        known = method_options(config)
        for name, value in (self.method_options or {}).items():
            if name not in known:
                raise ValueError(f"{self.method!r} has no option {name!r}. It has: {list(known)}.")
            with config[self.method].ignore_type():
                config[self.method][name] = value
        return config


def _with_channels(x: np.ndarray) -> np.ndarray:
    if x.ndim > 4:
        raise ValueError(f"Expected (N, D) features or (N, H, W[, C]) images, not {x.shape}.")
    return x[..., None] if x.ndim == 3 else x
