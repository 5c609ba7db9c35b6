"""`auto` on tables with planted noise, beside an RBF support vector machine. Needs no download.

python -m benchmarks.planted_noise
"""

from collections.abc import Callable

import jax
import numpy as np
from sklearn import datasets
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.noise_scores import Task, mean, score_auto
from peer_jax.noise import plant_noise
from peer_jax.run.tables import markdown_table

SEEDS = (101, 102, 103)
Source = Callable[[np.random.Generator], tuple[np.ndarray, np.ndarray]]


def spirals(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    arm, radius = rng.integers(3, size=3000), rng.uniform(0.2, 1, 3000)
    points = radius * np.exp(1j * (6 * radius + 2 * np.pi * arm / 3))
    return np.column_stack([points.real, points.imag]) + 0.04 * rng.normal(size=(3000, 2)), arm


def xor(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    x = rng.uniform(-1, 1, (3000, 15))
    return x, (x[:, 3] * x[:, 8] > 0).astype(int)


def mixed(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Three categories and five numbers. A category decides which number matters."""
    levels, numbers = rng.integers(6, size=(3000, 3)), rng.lognormal(0, 0.5, (3000, 5))
    relevant = np.where(levels[:, 0] < 2, numbers[:, 0], numbers[:, 1])
    labels = np.where(levels[:, 1] == 0, 2, relevant > 1.2)
    return np.hstack([np.eye(6)[levels].reshape(3000, -1), numbers]), labels


def skewed(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    labels = rng.choice(4, size=4500, p=[0.6, 0.25, 0.1, 0.05])
    return 0.4 * rng.normal(size=(4, 48))[labels] + rng.normal(size=(4500, 48)), labels


SOURCES: dict[str, Source] = {
    "spirals": spirals,
    "circles": lambda rng: datasets.make_circles(
        9000, noise=0.1, factor=0.5, random_state=rng.integers(2**31)
    ),
    "XOR, 13 idle columns": xor,
    "categories and numbers": mixed,
    "60/25/10/5 blobs": skewed,
    "wine": lambda rng: datasets.load_wine(return_X_y=True),
    "digits": lambda rng: datasets.load_digits(return_X_y=True),
}
CASES = (
    ("spirals", "symmetric:0.35"),
    ("circles", "sparse:0.65,0.15"),
    ("XOR, 13 idle columns", "symmetric:0.25"),
    ("categories and numbers", "pair:0.35"),
    ("60/25/10/5 blobs", "symmetric:0.35"),
    ("wine", "symmetric:0.25"),
    ("digits", "pair:0.4"),
    ("digits", "symmetric:0.6"),
    ("digits", "instance:0.3"),
)


def planted(source: Source, noise: str, seed: int) -> Task:
    """Two thirds of the source's rows with noise, and a third to test on."""
    rng = np.random.default_rng(seed)
    x, truth = source(rng)
    test, train = np.split(rng.permutation(len(x)), [len(x) // 3])
    noisy = plant_noise(noise, jax.random.key(seed), x[train], truth[train], int(truth.max()) + 1)
    return Task(x[train], noisy.labels, truth[train], x[test], truth[test])


def machine_accuracy(task: Task, labels: np.ndarray) -> float:
    search = GridSearchCV(SVC(), {"C": [0.3, 3, 30]}, cv=2)
    model = make_pipeline(StandardScaler(), search).fit(task.x, labels)
    return 100 * model.score(task.x_test, task.y_test)


def main() -> None:
    rows = []
    for name, noise in CASES:
        tasks = [planted(SOURCES[name], noise, seed) for seed in SEEDS]
        auto = mean([score_auto(task, seed) for task, seed in zip(tasks, SEEDS, strict=True)])
        clean = np.mean([machine_accuracy(task, task.y_clean) for task in tasks])
        noisy = np.mean([machine_accuracy(task, task.y) for task in tasks])
        accuracies = [f"{value:.1f}" for value in (clean, noisy, auto.accuracy)]
        rows.append([name, len(tasks[0].y), noise, *accuracies, *(f"{v:.3f}" for v in auto[1:4])])
    header = ["Data", "Rows", "Noise", "SVM, clean", "SVM", "auto", "F1", "T error", "Calibration"]
    print(markdown_table(header, rows))


if __name__ == "__main__":
    main()
