"""The `auto` recipe for feature vectors: a kernel classifier and the label noise, fitted in turn.

docs/auto.md explains each step and measures what it adds.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from peer_jax.audit import Calibration, clean_probabilities
from peer_jax.audit.calibration import normalise
from peer_jax.audit.inputs import checked_prior
from peer_jax.audit.labels import Verdict, judge, write_audit
from peer_jax.data.scaling import Scaling, fit_scaling, standardise
from peer_jax.noise.transition import validate_labels
from peer_jax.run.auto_basis import Basis, expand, linear_width, width
from peer_jax.run.auto_blocks import map_blocks
from peer_jax.run.auto_clusters import is_embedding
from peer_jax.run.auto_folds import Folds
from peer_jax.run.auto_rounds import Recipe, Round, Rounds, alternate, rigid_suffices
from peer_jax.run.auto_search import choose_basis
from peer_jax.run.result import Fit, Predictor

MOST_TRAINING_ROWS = 150_000  # Bounds memory and time. Further rows are audited but do not train.

# With fewer rows a linear model is not rigid, and a curved boundary would pass for noise.
_ROWS_PER_WEIGHT, _FEWEST_RIGID_ROWS = 20, 500
_MOST_RIGID_VALUES = 2e7
_CLUSTER_ALLOWANCE = 4.0  # Believing the clusters means doubting nearly every label they dispute.


def fit(
    x: np.ndarray,
    y: np.ndarray,
    num_classes: int,
    *,
    seed: int,
    class_prior: ArrayLike | None = None,
    recipe: Recipe = Recipe(),  # noqa: B008 (immutable)
) -> Fit:
    """Fits a classifier of the true classes to raw features `[N, D]` and noisy labels `[N]`."""
    x, labels = np.asarray(x), validate_labels(y, num_classes).astype(np.intp)
    if x.ndim != 2 or x.shape[:1] != labels.shape or len(x) < 2 or not x.shape[1]:
        raise ValueError(
            "auto needs features of shape (rows, columns) and labels of shape (rows,), with at "
            f"least two rows and one column; got {x.shape} and {labels.shape}."
        )
    prior = checked_prior(class_prior, num_classes)
    # Threads take whole blocks of rows, which is faster than BLAS's own and gives the same result
    # on any number of cores.
    with threadpool_limits(1, "blas"):
        return _fit(x, labels, num_classes, np.random.default_rng(seed), prior, recipe)


def predict_proba(predictor: Predictor, x: np.ndarray) -> np.ndarray:
    """Probabilities `[N, K]` of the true classes, for raw rows."""
    x, arrays = np.asarray(x), predictor.arrays
    if x.ndim != 2 or x.shape[1] != len(arrays["mean"]):
        raise ValueError(f"The model takes (rows, {len(arrays['mean'])}) features; got {x.shape}.")
    calibration = Calibration(*(arrays[name] for name in Calibration._fields))
    result = np.empty((len(x), len(calibration.bias)))

    def fill(block: slice) -> None:
        result[block] = clean_probabilities(calibration, _uncalibrated(arrays, x[block]).T)

    list(map_blocks(fill, len(x), sum(arrays["logit_weights"].shape)))
    return result


def _uncalibrated(arrays: Mapping[str, np.ndarray], x: np.ndarray) -> np.ndarray:
    scaled = standardise(Scaling(arrays["mean"], arrays["scale"]), x).astype(np.float64)
    features = expand(Basis(*(arrays[name] for name in Basis._fields)), scaled)
    logits = np.ascontiguousarray((features @ arrays["logit_weights"].T).T)
    return normalise(logits + arrays["logit_bias"][:, None])


def _fit(
    x: np.ndarray,
    labels: np.ndarray,
    classes: int,
    rng: np.random.Generator,
    prior: np.ndarray | None,
    recipe: Recipe,
) -> Fit:
    scaling = fit_scaling(x)
    training, rest = _split(labels, rng)
    scaled = standardise(scaling, x[training])
    basis, penalty = choose_basis(scaled, labels[training], classes, rng, kernel=recipe.kernel)
    folds = Folds(basis, scaled, labels[training], classes)
    may_cluster = recipe.clusters and is_embedding(scaled, classes)
    simple = _rigid_fit(scaled, labels[training], classes, rng, prior, recipe)
    del scaled

    rounds = Rounds(folds, prior)
    best = alternate(rounds, penalty, recipe)
    columns = linear_width(basis)
    balancing = rounds.balancing(best, columns) if may_cluster else None
    clusters = balancing or (rounds.separated(best, columns) if recipe.clusters else None)
    if clusters:
        best = clusters
    elif simple and rigid_suffices(simple[2], best):
        basis, rounds, best = simple
    if balancing:
        verdict = Verdict(best.model, True, _CLUSTER_ALLOWANCE, prior is None)
    elif recipe.assumptions:
        verdict = judge(*rounds.sample(best.held_out), best.evidence, best.model, prior)
    else:
        verdict = Verdict(best.model, best.evidence.learnt)

    weights = best.weights.mean(axis=0)
    arrays = {**scaling._asdict(), **basis._asdict()}
    arrays["logit_weights"] = weights[:, :-1]
    arrays["logit_bias"] = weights[:, -1] - weights[:, :-1] @ rounds.folds.centre

    held_out = np.empty((classes, len(labels)), np.float32)
    held_out[:, training] = best.held_out

    def fill(block: slice) -> None:
        held_out[:, rest[block]] = _uncalibrated(arrays, x[rest[block]])

    list(map_blocks(fill, len(rest), width(basis) + classes))
    audit = write_audit(labels, held_out, verdict)
    arrays.update(audit.calibration._asdict())
    arrays = {name: np.ascontiguousarray(value) for name, value in arrays.items()}
    settings = {
        "model": "clusters" if clusters else "kernel" if basis.landmarks.size else "linear",
        "folds": folds.count,
        "training_rows": len(training),
        "look_alike_noise": verdict.allowance > 0.25,
        "assumed_balanced": verdict.assumed_balanced,
    }
    predictor = Predictor("features", {}, arrays)
    return Fit(predictor, audit, audit.transition, rounds.history, settings)


def _rigid_fit(
    x: np.ndarray,
    labels: np.ndarray,
    classes: int,
    rng: np.random.Generator,
    prior: np.ndarray | None,
    recipe: Recipe,
) -> tuple[Basis, Rounds, Round] | None:
    """A linear model behind T, if there are many rows to each of its weights.

    Noise bends a label's frequency, which makes the search choose a kernel. A kernel's best rows
    have to be taken for pure, and that inflates a rare class whose best rows are not.
    """
    enough = len(x) >= max(_FEWEST_RIGID_ROWS, _ROWS_PER_WEIGHT * x.shape[1] * (classes - 1))
    if not (recipe.rigid and enough and x.size <= _MOST_RIGID_VALUES):
        return None
    basis, penalty = choose_basis(x, labels, classes, rng, kernel=False)
    rounds = Rounds(Folds(basis, x, labels, classes), prior, rigid=True)
    return basis, rounds, alternate(rounds, penalty, recipe)


def _split(labels: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The rows that train, shuffled and with every label among them, and any others."""
    order = rng.permutation(len(labels))
    trains = np.arange(len(labels)) < MOST_TRAINING_ROWS
    trains[np.unique(labels[order], return_index=True)[1]] = True
    return order[trains], order[~trains]
