"""What each part of `auto` adds: accuracy and wrong-label F1 with that part switched off.

python benchmarks/auto_ablation.py DATA_FOLDER
"""

import argparse
from functools import partial
from pathlib import Path

import jax
from do_no_harm import gaussians
from noise_scores import load_real, score_auto
from planted_noise import SOURCES, planted

from peer_jax.noise import plant_noise
from peer_jax.run.auto_rounds import Recipe
from peer_jax.run.tables import markdown_table

SEED = 101


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    tasks = {name: load_real(folder, name) for name in ("music", "TREC", "CIFAR-10N worst")}
    cifar = tasks["CIFAR-10N worst"]
    flipped = plant_noise("sparse:0.7,0.2", jax.random.key(SEED), None, cifar.y_clean, 10)
    tasks["CIFAR-10, sparse:0.7,0.2"] = cifar._replace(y=flipped.labels)
    tasks["digits, pair:0.4"] = planted(SOURCES["digits"], "pair:0.4", SEED)
    tasks["spirals, symmetric:0.35"] = planted(SOURCES["spirals"], "symmetric:0.35", SEED)
    rare = partial(gaussians, rare=0.1, distance=1.5)
    tasks["90/10 Gaussians, symmetric:0.2"] = planted(rare, "symmetric:0.2", SEED)

    rows = []
    for part in (None, *Recipe._fields):
        recipe = Recipe(**{part: False}) if part else Recipe()
        scores = [score_auto(task, SEED, recipe=recipe) for task in tasks.values()]
        name = part.replace("_", " ") if part else "nothing"
        rows.append([name, *(f"{each.accuracy:.1f} / {each.f1:.2f}" for each in scores)])
    print(markdown_table(["Without", *tasks], rows))


if __name__ == "__main__":
    main()
