"""`auto` beside logistic regression and cleanlab, on labels that people and rules got wrong.

    python benchmarks/real_noise.py DATA_FOLDER

docs/auto.md describes the files. Each baseline figure is the better of C = 1 and a C that is
cross-validated on the noisy labels. Baselines take a few minutes and are cached.
"""

import argparse
from pathlib import Path

import joblib
import numpy as np
from noise_scores import REAL_SETS, Scores, Task, load_real, mean, score, score_auto
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

from peer_jax.noise import normalize_rows
from peer_jax.run.tables import markdown_table


def baselines(task: Task) -> tuple[float, Scores]:
    """Plain logistic regression's accuracy, and cleanlab's scores."""
    from cleanlab.classification import CleanLearning

    scaler = StandardScaler().fit(task.x.astype(np.float32))
    x, x_test = (scaler.transform(rows.astype(np.float32)) for rows in (task.x, task.x_test))
    grid = {"C": [1e-4, 1e-3, 1e-2, 1e-1]}
    search = GridSearchCV(LogisticRegression(max_iter=300), grid, cv=3, refit=False).fit(x, task.y)
    plain, cleaned = [], []
    for strength in (1.0, search.best_params_["C"]):
        model = LogisticRegression(C=strength, max_iter=300)
        plain.append(100 * model.fit(x, task.y).score(x_test, task.y_test))
        learner = CleanLearning(model, seed=0, find_label_issues_kwargs={"n_jobs": 1})
        learner.fit(x, task.y)
        flags = learner.get_label_issues()["is_label_issue"].to_numpy()
        transition = normalize_rows(learner.noise_matrix.T)
        cleaned.append(score(task, learner.predict_proba(x_test), flags, transition))
    highest, lowest = Scores(*np.max(cleaned, axis=0)), Scores(*np.min(cleaned, axis=0))
    return max(plain), lowest._replace(accuracy=highest.accuracy, f1=highest.f1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103])
    parser.add_argument("--cache", type=Path, default=Path("runs/baselines"))
    args = parser.parse_args()
    cached = joblib.Memory(args.cache, verbose=0).cache(baselines)

    plain, results = [], []
    for name in REAL_SETS:
        task = load_real(args.folder, name)
        accuracy, cleanlab = cached(task)
        prior = np.bincount(task.y_clean)
        default = mean([score_auto(task, seed) for seed in args.seeds])
        told = mean([score_auto(task, seed, class_prior=prior) for seed in args.seeds])
        plain.append(accuracy)
        results.append([cleanlab, default, told])
    figures = np.array([*results, np.mean(results, axis=0)])
    plain.append(np.mean(plain))

    titles = ("Test accuracy", "Wrong-label F1", "T error", "Calibration error")
    for measure, title in enumerate(titles):
        header = [title, "cleanlab", "auto", "auto, true prior"]
        rows = [
            [name, *(f"{value:.{3 if measure else 1}f}" for value in values)]
            for name, values in zip([*REAL_SETS, "mean"], figures[:, :, measure], strict=True)
        ]
        if measure == 0:
            header.insert(1, "plain")
            for row, accuracy in zip(rows, plain, strict=True):
                row.insert(1, f"{accuracy:.1f}")
        print(markdown_table(header, rows), end="\n\n")


if __name__ == "__main__":
    main()
