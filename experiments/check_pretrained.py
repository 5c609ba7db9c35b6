"""Compares the pretrained networks' logits with timm's own. It needs `pip install timm`.

python experiments/check_pretrained.py
"""

import functools
from pathlib import Path

import jax
import numpy as np
import sklearn.datasets
import timm
import torch

from peer_jax.data.images import ImageFiles
from peer_jax.models.pretrained import load_backbone
from peer_jax.run.tables import markdown_table


def compare(name: str) -> list[str]:
    backbone = load_backbone(f"timm/{name}")
    photos = sorted((Path(sklearn.datasets.__file__).parent / "images").glob("*.jpg"))
    x = np.float32((ImageFiles(photos, backbone.size)[:] / 255 - backbone.mean) / backbone.std)
    apply = jax.jit(functools.partial(backbone.module(dtype=np.float32).apply, train=False))
    with jax.default_matmul_precision("highest"), torch.no_grad():
        ours, _ = apply(backbone.variables, x)
        theirs = timm.create_model(name, pretrained=True).eval()(
            torch.tensor(x).permute(0, 3, 1, 2)
        )
    return [name, f"{theirs.abs().max():.1f}", f"{np.abs(ours - theirs.numpy()).max():.0e}"]


if __name__ == "__main__":
    rows = map(compare, ["resnet18.a1_in1k", "resnet50.a1_in1k"])
    print(markdown_table(["Weights", "Largest logit", "Largest difference"], rows))
