"""`auto` on MNIST and Fashion-MNIST under the thesis's four noises.

python -m benchmarks.images fashion_mnist mnist
python -m benchmarks.images mnist --noises uniform_high --seeds 1 --recipe alpha=0

Finished fits are kept in --results, so the command resumes. Empty that folder if the code changes.
"""

import argparse
import ast
import json
import time
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score

from peer_jax.auto import images as auto_images
from peer_jax.noise import count_transition, transition_error
from peer_jax.run import compile_cache, experiment
from peer_jax.run.config import default_config
from peer_jax.run.folder import write_text
from peer_jax.run.tables import markdown_table, mean_and_deviation

NOISES = ["sparse_low", "sparse_high", "uniform_low", "uniform_high"]
COLUMNS = {
    "teacher": ("Teacher alone", ".2f"),
    "student": ("Student alone", ".2f"),
    "confidence": ("Mean confidence", ".1f"),
    "flagged": ("Flagged, %", ".1f"),
    "f1": ("Wrong-label F1", ".3f"),
    "transition_error": ("T error", ".3f"),
    "cpu_seconds": ("CPU s", ".0f"),
}


def measure(source, noise, seed, recipe):
    config = default_config()
    config.update(data=source, noise=noise, seed=seed, method="auto")
    dataset = experiment.load(config)
    examples, _ = experiment.noisy_examples(config, dataset)
    classes, began = len(dataset.class_names), time.process_time()
    fitted = auto_images.fit(examples, classes, config, recipe=auto_images.Recipe(**recipe))
    seconds = time.process_time() - began

    halves = auto_images.teacher_and_student(fitted.predictor, dataset.x_test)
    both = auto_images.blend(fitted.predictor.arrays["blend"], *halves)
    predictions = zip(("accuracy", "teacher", "student"), (both, *halves), strict=True)
    counted = count_transition(dataset.y, examples.y, classes)
    return {name: 100 * np.mean(p.argmax(1) == dataset.y_test) for name, p in predictions} | {
        "confidence": 100 * both.max(axis=1).mean(),
        "flagged": 100 * fitted.audit.is_issue.mean(),
        "f1": f1_score(examples.y != dataset.y, fitted.audit.is_issue, zero_division=np.nan),
        "transition_error": float(transition_error(fitted.transition, counted)),
        "cpu_seconds": seconds,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", help="TFDS names, idx folders or npz files")
    parser.add_argument("--noises", nargs="+", default=NOISES)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--recipe", nargs="+", default=[], metavar="FIELD=VALUE")
    parser.add_argument("--results", type=Path, default=Path("runs/auto_images"))
    flags = parser.parse_args()
    recipe = {k: ast.literal_eval(v) for k, v in (text.split("=") for text in flags.recipe)}
    flags.results.mkdir(parents=True, exist_ok=True)
    compile_cache.enable()

    def result(source, noise, seed):
        name = "_".join([Path(source).stem, noise, str(seed), *flags.recipe]).replace(":", "-")
        path = flags.results / f"{name}.json"
        if not path.exists():
            write_text(path, json.dumps(measure(source, noise, seed, recipe)))
        return json.loads(path.read_text())

    cells = {(source, noise): [] for source in flags.sources for noise in flags.noises}
    for seed in flags.seeds:
        for cell, results in cells.items():
            results.append(result(*cell, seed))
    rows = [
        [Path(source).stem, noise, mean_and_deviation([r["accuracy"] for r in results])]
        + [format(np.mean([r[key] for r in results]), form) for key, (_, form) in COLUMNS.items()]
        for (source, noise), results in cells.items()
    ]
    print(markdown_table(["Data", "Noise", "Accuracy", *(t for t, _ in COLUMNS.values())], rows))


if __name__ == "__main__":
    main()
