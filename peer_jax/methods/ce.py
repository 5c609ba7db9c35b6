"""Cross-entropy on the labels as given: the baseline."""

import jax

from peer_jax.losses import cross_entropy
from peer_jax.models.interface import Output, PyTree
from peer_jax.training.stage import Batch, Context, Problem, Stage, Stages, masked_mean


def loss(output: Output, batch: Batch, context: Context) -> tuple[jax.Array, PyTree]:
    return masked_mean(cross_entropy(output.logits, batch.y), batch.where), context.state


def stages(problem: Problem) -> Stages:
    yield Stage("ce", loss, criterion="accuracy")
