"""When the places where rows gather are a better guide to the classes than the blend."""

import numpy as np

from peer_jax.auto import rounds
from peer_jax.auto.learners import learner
from peer_jax.auto.rounds import Round
from peer_jax.auto.task import Inputs, Task

_SMALL = 2000  # Rows. With more, chance trends among flips are too faint to matter.
_SMALL_EMBEDDING = 10_000  # With more rows the labels outweigh what clusters can add.
# Of the labels' entropy: two separate classes explain this much when 21% of the labels are flipped.
# With less, a gap is more often a two-valued column that makes a random outcome a little likelier.
_DECISIVE = 0.25
_NEEDLESS_CHANGES = 2.5  # Clusters may change this many times the rows that the prior demands.


def reconsidered(
    plain: Round, best: Round, inputs: Inputs, task: Task, prior: np.ndarray | None
) -> Round:
    """Gaussian clusters in place of `best`, if they serve better. `plain` corrects no noise."""

    def clusters(sizes: np.ndarray, transition: np.ndarray | None = None) -> Round:
        """The `sizes` are a prior, unless a `transition` already accounts for the labels."""
        learnt = {"clusters": learner("clusters").fit(inputs, task, sizes)}
        return rounds.blend(learnt, task, sizes if transition is None else None, transition)

    if prior is not None and best.noise.learnt:
        # Labels that contradict the prior have a bias, which no likelihood exposes.
        free = rounds.blend(plain.learnt, task, None)
        if best.log_likelihood > free.log_likelihood - rounds.GAIN:
            return best
        trial, needed = clusters(prior), np.abs(free.shares - prior).sum() / 2
        own = trial.learnt["clusters"].held_out
        changed = np.mean(own.argmax(axis=1) != free.held_out.argmax(axis=1))
        return trial if changed <= _NEEDLESS_CHANGES * needed else best
    if _may_be_even(best):
        trial = clusters(np.full(task.classes, 1 / task.classes))
        agreed = [np.mean(own.held_out.argmax(axis=1) == task.labels) for own in (trial, best)]
        two_errors = 1 / np.sqrt(len(task.labels))
        return trial if agreed[0] > agreed[1] - two_errors else best
    if _may_have_gaps(best) and _explained(best, task) > _DECISIVE:
        return rounds.better(best, clusters(best.shares, best.noise.transition))
    return best


def _explained(own: Round, task: Task) -> float:
    """The share of the labels' entropy that the held-out predictions remove."""
    return float(1 - own.log_likelihood / (task.shares @ np.log(task.shares)))


def _may_be_even(own: Round) -> bool:
    """Whether this is a small embedding whose classes differ in size by less than noise could."""
    rows, classes = own.held_out.shape
    uneven = np.abs(own.shares - 1 / classes).sum() / 2
    is_embedding = (
        set(own.learnt) <= {"linear", "kernel"} and not own.noise.calibration.separation.size
    )
    return is_embedding and rows <= _SMALL_EMBEDDING and uneven < 1.5 * own.noise.noise_range[0]


def _may_have_gaps(own: Round) -> bool:
    """Whether a chance trend among a few flips may have drawn a boundary out of an empty gap."""
    is_small = len(own.held_out) <= _SMALL
    return is_small and own.certainty > rounds.SEPARATED and own.noise.noise_range[0] > 0.01
