"""Checks that `auto` leaves good labels and rare classes alone. Exits with 1 if it does not.

    python -m benchmarks.do_no_harm

Harm is losing a point to logistic regression on clean labels, or flagging 1% of clean labels.
"""

import sys
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.noise_scores import Task, mean, score_auto
from benchmarks.planted_noise import SOURCES, planted
from peer_jax import PeerClassifier
from peer_jax.run.tables import markdown_table

SEEDS = range(501, 506)
UNRELATED_SETS = 100


def gaussians(
    rng: np.random.Generator, rare: float, distance: float
) -> tuple[np.ndarray, np.ndarray]:
    labels = (rng.random(7500) < rare).astype(int)
    return rng.normal(size=(7500, 5)) + labels[:, None] * distance / np.sqrt(5), labels


def clean_accuracy(task: Task) -> float:
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=500))
    return 100 * model.fit(task.x, task.y_clean).score(task.x_test, task.y_test)


def flagged_if_unrelated(seed: int) -> float | None:
    """The share of rows flagged, or None if the fit says that it learnt nothing."""
    rng = np.random.default_rng(seed)
    rows, columns, classes = rng.integers(100, 600), rng.integers(2, 30), int(rng.integers(2, 6))
    x, labels = rng.normal(size=(rows, columns)), rng.integers(classes, size=rows)
    audit = PeerClassifier(random_state=seed).fit(x, labels).audit_
    return audit.is_issue.mean() if audit.learnt else None


def main() -> int:
    cases = [("digits", SOURCES["digits"], "none")]
    for distance in (2.5, 2.0, 1.5):
        name = f"Gaussians {distance} sd apart"
        cases.append((f"50/50 {name}", partial(gaussians, rare=0.5, distance=distance), "none"))
        for noise in ("none", "symmetric:0.2", "symmetric:0.3", "sparse:0.2,0.3"):
            cases.append((f"90/10 {name}", partial(gaussians, rare=0.1, distance=distance), noise))

    rows, harmless = [], True
    for name, source, noise in cases:
        tasks = [planted(source, noise, seed) for seed in SEEDS]
        auto = mean([score_auto(task, seed) for task, seed in zip(tasks, SEEDS, strict=True)])
        reference = np.mean([clean_accuracy(task) for task in tasks])
        harmless &= auto.accuracy > reference - 1 and (noise != "none" or auto.flagged < 1)
        figures = f"{reference:.1f}", f"{auto.accuracy:.1f}", f"{auto.flagged:.2f}"
        rows.append([name, noise, *figures, f"{auto.calibration_error:.3f}"])
    header = ["Data", "Noise", "Logistic, clean labels", "auto", "Flagged, %", "Calibration"]
    print(markdown_table(header, rows))

    outcomes = [flagged_if_unrelated(2000 + seed) for seed in range(UNRELATED_SETS)]
    fooled = [share for share in outcomes if share is not None]
    print(
        f"\nUnrelated labels: learnt nothing from {UNRELATED_SETS - len(fooled)} of "
        f"{UNRELATED_SETS} sets, and flagged at most {max(fooled, default=0):.0%} of any."
    )
    return 0 if harmless and len(fooled) <= 0.02 * UNRELATED_SETS else 1


if __name__ == "__main__":
    sys.exit(main())
