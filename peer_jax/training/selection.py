"""Scoring an epoch on held-out noisy labels. Higher is better for every criterion.

- "determinant": log |det| of the joint of prediction and label. Any invertible class-conditional
  noise only adds a constant, so it ranks classifiers as clean labels would.
- "accuracy" and "correlation" (tr Δ): both can prefer a model that merges two confused classes.
- "likelihood": of the labels under p T, or under p if the stage has no T.
- "noisy_accuracy": of argmax p T.
- "last": no choice.
"""

import functools

import jax
import jax.numpy as jnp

from peer_jax.theory import correlation_measure, estimate_confusion, estimate_decomposition

CRITERIA = ("determinant", "accuracy", "correlation", "likelihood", "noisy_accuracy", "last")


def check_criterion(name: str) -> str:
    if name not in CRITERIA:
        raise ValueError(f"Unknown selection {name!r}. Choose from: {', '.join(CRITERIA)}.")
    return name


def log_determinant(joint: jax.Array, rows: int) -> jax.Array:
    """log |det|, with singular values floored below one row's worth, so that it is never -inf."""
    return jnp.log(jnp.maximum(jnp.linalg.svd(joint, compute_uv=False), 0.1 / rows)).sum()


@functools.partial(jax.jit, static_argnums=0)
def validation_metrics(
    criterion: str, probabilities: jax.Array, labels: jax.Array, transition: jax.Array | None
) -> dict[str, jax.Array]:
    """The criterion's `score`, and what the curves show. Leading axes are separate classifiers."""
    if probabilities.ndim > 2:
        return jax.vmap(lambda p: validation_metrics(criterion, p, labels, transition))(
            probabilities
        )
    joint = estimate_confusion(probabilities.argmax(axis=-1), labels, probabilities.shape[-1])
    noisy = probabilities
    if transition is not None:
        noisy = jnp.matmul(probabilities, transition, precision="highest")
    scores = {
        "determinant": log_determinant(joint, len(labels)),
        "accuracy": jnp.trace(joint),
        "correlation": correlation_measure(joint),
        "likelihood": jnp.log(noisy[jnp.arange(len(labels)), labels] + 1e-8).mean(),
        "noisy_accuracy": (noisy.argmax(axis=-1) == labels).mean(),
        "last": jnp.zeros(()),
    }
    parts = estimate_decomposition(jnp.log(probabilities + 1e-30), labels, alpha=1.0)
    return {
        "score": scores[criterion],
        "validation_accuracy": scores["accuracy"],
        "correlation": scores["correlation"],
        "cross_entropy": parts.cross_entropy,
        "repeller": parts.repeller,
        "correlation_risk": parts.risk,
    }
