"""`peer-jax predict`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from peer_jax.commands.common import print_notes, probabilities, read_options
from peer_jax.commands.destination import check_file, staged
from peer_jax.io.read import read_like
from peer_jax.io.wording import counted
from peer_jax.report.spreadsheet import write_predictions
from peer_jax.run import compile_cache
from peer_jax.run.saved import load_model


def run(args: Namespace) -> None:
    model = load_model(args.folder)
    notes: list[str] = []
    inputs = read_like(args.data, model.layout, read_options(args), notes)
    x: Any = inputs.x
    sources = [Path(args.data), *(x if isinstance(x, list) else [])]
    check_file(args.out, args.folder, sources, overwrite=args.overwrite)

    compile_cache.enable()
    if model.images:
        from peer_jax.encoders.photos import Preparation

        moved = {"backbone": args.backbone} if args.backbone and model.images["backbone"] else {}
        x = Preparation(**model.images | moved)(x, notes, cache=not args.no_cache)
    batches = probabilities(model.predictor, x, np.arange(len(x)), len(model.classes))
    with staged(args.out) as draft:
        write_predictions(inputs.keys, model.classes, batches, draft)
    print_notes(notes)
    print(f"Wrote {counted(len(x), 'prediction')} to {args.out}")
