"""Every method, estimator, loader and command, at one size and at ten times that size.

python -m benchmarks.breadth

Times include compilation, with an empty cache. The inputs are generated, and nothing was tuned on
them. Growth well above 10 means work that grows faster than the job.
"""

import argparse
import gzip
import os
import struct
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from PIL import Image
from scipy.special import softmax

from benchmarks.contestants import features, images
from peer_jax import PeerClassifier, audit_labels, noise
from peer_jax.data.dataset import Examples
from peer_jax.data.images import ImageFiles
from peer_jax.data.sources import load_dataset
from peer_jax.methods import METHODS
from peer_jax.run.config import default_config
from peer_jax.run.fit import fit
from peer_jax.run.tables import markdown_table


def method(name, rows, folder):
    x, y = features(rows, 48, seed=5)
    options = {"mask": np.ones((10, 10))} if name == "masking" else None
    scores = {"confidence": np.full(rows, 0.7)} if name == "confidence_scored" else {}
    return partial(PeerClassifier(name, epochs=10, method_options=options).fit, x, y, **scores)


def auto_images(rows, folder):
    return partial(PeerClassifier(epochs=2).fit, *images(rows, side=20))


def estimator(name, rows, folder):
    x, y = features(10 * rows, 48, seed=5)
    probabilities = softmax(x[:, :10] + np.eye(10)[y], axis=1)
    return {
        "anchor_points": partial(noise.anchor_points, probabilities),
        "dual_t": partial(noise.dual_t, probabilities, y),
        "hoc": partial(noise.hoc, x, y, 10),
        "audit_labels": partial(audit_labels, y, probabilities),
    }[name]


def write_photos(rows, folder, side):
    x, y = images(rows, side, 3)
    paths = [folder / f"{row}.jpg" for row in range(rows)]
    for path, pixels in zip(paths, x, strict=True):
        Image.fromarray(pixels).save(path)
    pd.DataFrame({"path": paths, "label": y}).to_csv(folder / "train.csv", index=False)
    return paths, y


def loader(kind, rows, folder):
    x, y = images(10 * rows)
    if kind == "npz":
        np.savez(folder := folder / "data.npz", x=x, y=y)
    elif kind == "idx":
        for name, array in (("images-idx3", x[..., 0]), ("labels-idx1", np.uint8(y))):
            header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
            content = gzip.compress(header + array.tobytes(), 1)
            (folder / f"train-{name}-ubyte.gz").write_bytes(content)
    else:
        write_photos(rows, folder, 32)
    return partial(load_dataset, str(folder))


def peer_jax(folder, *arguments):
    command = [sys.executable, "-m", "peer_jax.cli", *arguments]
    cache = {"JAX_COMPILATION_CACHE_DIR": str(folder / "cache")}
    subprocess.run(command, check=True, capture_output=True, cwd=folder, env=os.environ | cache)


def command(name, rows, folder):
    x, y = features(rows, 48, seed=5)
    pd.DataFrame(x).add_prefix("x").assign(label=y).to_csv(folder / "table.csv", index=False)
    method = ["--method", "peer"] if "peer" in name else []
    fit_table = partial(peer_jax, folder, "fit", "table.csv", *method, "--out")
    if name == "--help":
        return partial(peer_jax, folder, "--help")
    if name in ("predict", "fit --method peer, again"):
        fit_table("first")
    if name == "predict":
        return partial(peer_jax, folder, "predict", "first", "table.csv", "--out", "out.csv")
    return partial(fit_table, "run")


def streaming(rows):
    """The share of an epoch on JPEG files that training spends waiting for them."""
    with tempfile.TemporaryDirectory() as folder:
        paths, y = write_photos(rows, Path(folder), 64)
        config = default_config()
        config.update(model="lenet", epochs=2, validation=0.0)
        epoch = fit(Examples(ImageFiles(paths, (64, 64)), y), 10, config).history[-1]
    return epoch["seconds_waiting"] / epoch["seconds"]


def seconds(prepare, rows):
    with tempfile.TemporaryDirectory() as folder:
        run = prepare(rows, Path(folder))
        jax.clear_caches()
        began = time.perf_counter()
        run()
        return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="time only the work that starts with these")
    parser.add_argument("--rows", type=int, default=1000)
    flags = parser.parse_args()
    jax.config.update("jax_enable_compilation_cache", False)
    commands = ("--help", "fit", "predict", "fit --method peer", "fit --method peer, again")
    work = {
        **{f"method {name}": partial(method, name) for name in ("auto", *METHODS)},
        "method auto, images": auto_images,
        **{
            f"estimator {name}": partial(estimator, name)
            for name in ("anchor_points", "dual_t", "hoc", "audit_labels")
        },
        **{f"loader {kind}": partial(loader, kind) for kind in ("npz", "idx", "photos")},
        **{f"peer-jax {name}": partial(command, name) for name in commands},
    }
    lines, chosen = [], tuple(flags.names) or ""
    for name, prepare in work.items():
        if name.startswith(chosen):
            small, large = (seconds(prepare, size * flags.rows) for size in (1, 10))
            lines.append([name, f"{small:.2f}", f"{large:.2f}", f"{large / small:.1f}"])
    print(markdown_table(["Work", "Seconds", "At ten times the size", "Growth"], lines))
    if "streaming".startswith(chosen):
        print(f"\nStreaming: {streaming(4 * flags.rows):.0%} of an epoch is spent waiting.")


if __name__ == "__main__":
    main()
