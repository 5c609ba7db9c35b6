"""Several peer-loss runs as one compiled program."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from peer_jax.data.batches import held_out_rows
from peer_jax.data.dataset import Dataset
from peer_jax.methods import peer
from peer_jax.models.interface import Output, PyTree
from peer_jax.run import experiment, network
from peer_jax.training.stage import Batch, Context, Problem, Stages


@dataclasses.dataclass(frozen=True)
class _SideBySide:
    """A loss for each network, with its own α and peers. Their sum keeps the gradients apart."""

    loss: Any

    def __call__(self, output: Output, batch: Batch, context: Context) -> tuple[jax.Array, PyTree]:
        def one(output: Output, alpha: jax.Array, key: jax.Array) -> jax.Array:
            own = context._replace(state={**context.state, "alpha": alpha}, key=key)
            return self.loss(output, batch, own)[0]

        alphas = context.state["alpha"]
        keys = jax.random.split(context.key, len(alphas))
        return jax.vmap(one)(output, alphas, keys).sum(), context.state


def sweep(
    config: ConfigDict, alphas: Sequence[float], *, dataset: Dataset | None = None
) -> list[dict[str, Any]]:
    """Trains one network for each α, and returns its `alpha`, `chosen_epoch` and `test_accuracy`.

    Repeat a value to sweep seeds. Each network has its own initial weights, dropout, peers and
    chosen epoch. They share the planted noise, the split and the order of the batches, and
    `seconds` is the time of their epochs together.
    """
    if len(alphas) < 2 or config.method != "peer" or config.peer.divide_learning_rate:
        raise ValueError("A sweep takes two or more alphas, for peer without divide_learning_rate.")
    dataset = experiment.load(config) if dataset is None else dataset
    if dataset.x_test is None or dataset.y_test is None:
        raise ValueError("A sweep needs a data set with a test split.")
    examples, _ = experiment.noisy_examples(config, dataset)

    def stages(problem: Problem) -> Stages:
        stage = next(peer.stages(problem, **config.peer.to_dict()))
        state = {**stage.state, "alpha": np.asarray(alphas, np.float32)}
        yield dataclasses.replace(
            stage,
            loss=_SideBySide(stage.loss),
            state=state,
            networks=len(alphas),
            predict=jax.nn.softmax,
        )

    held_out = held_out_rows(examples.y, config.validation, config.seed)
    predictor, result = network.train_network(
        stages, examples, held_out, len(dataset.class_names), config
    )
    correct = network.logits(predictor, dataset.x_test).argmax(axis=-1) == dataset.y_test
    seconds = sum(record["seconds"] for record in result.history)
    return [
        {
            "alpha": float(alpha),
            "chosen_epoch": epoch,
            "test_accuracy": float(hits.mean()),
            "seconds": seconds,
        }
        for alpha, epoch, hits in zip(alphas, result.epoch, correct, strict=True)
    ]
