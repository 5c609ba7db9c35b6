"""The theory of peer loss as pure functions on probability tables. See docs/theory.md."""

from peer_jax.theory.agreement import (
    agreement_matrix,
    agreement_score,
    classifier_confusion,
    correlation_measure,
    expected_score,
    generic_peer_loss,
    sign_matrix,
    zero_one_peer_loss,
)
from peer_jax.theory.alpha import Interval, alpha_interval, alpha_upper_bound, recovery_interval
from peer_jax.theory.dynamics import posterior_variation, risk_variation, simulate
from peer_jax.theory.risk import (
    Decomposition,
    bayes_classifier,
    correlation_classifier,
    correlation_risk,
    kl_decomposition,
    zero_one_losses,
)
from peer_jax.theory.samples import SampleDecomposition, estimate_confusion, estimate_decomposition
from peer_jax.theory.steady import (
    Case,
    Stability,
    classify_state,
    optimal_posterior,
    stability,
    steady_state,
)
from peer_jax.theory.tables import (
    correlation_signs,
    correlation_weights,
    marginal_product,
    noisy_joint,
)

__all__ = [
    "Case",
    "Decomposition",
    "Interval",
    "SampleDecomposition",
    "Stability",
    "agreement_matrix",
    "agreement_score",
    "alpha_interval",
    "alpha_upper_bound",
    "bayes_classifier",
    "classifier_confusion",
    "classify_state",
    "correlation_classifier",
    "correlation_measure",
    "correlation_risk",
    "correlation_signs",
    "correlation_weights",
    "estimate_confusion",
    "estimate_decomposition",
    "expected_score",
    "generic_peer_loss",
    "kl_decomposition",
    "marginal_product",
    "noisy_joint",
    "optimal_posterior",
    "posterior_variation",
    "recovery_interval",
    "risk_variation",
    "sign_matrix",
    "simulate",
    "stability",
    "steady_state",
    "zero_one_losses",
    "zero_one_peer_loss",
]
