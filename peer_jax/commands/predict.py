"""`peer-jax predict`."""

from argparse import Namespace
from pathlib import Path

from peer_jax.commands.common import print_notes, read_options
from peer_jax.commands.destination import check_file, staged
from peer_jax.io.read import read_like
from peer_jax.io.wording import counted
from peer_jax.report.spreadsheet import write_predictions
from peer_jax.run import compile_cache
from peer_jax.run.pipeline import encode_new, probabilities
from peer_jax.run.saved import load_model


def run(args: Namespace) -> None:
    model = load_model(args.folder)
    notes: list[str] = []
    inputs = read_like(args.data, model.layout, read_options(args), notes)
    sources = [Path(args.data), *(inputs.x if isinstance(inputs.x, list) else [])]
    check_file(args.out, args.folder, sources, overwrite=args.overwrite)

    compile_cache.enable()
    encoding = model.encoding(args.backbone)
    x = encode_new(encoding, inputs.x, notes, allow_drift=args.allow_drift, cache=not args.no_cache)
    batches = probabilities(model.predictor, x, len(model.classes))
    with staged(args.out) as draft:
        write_predictions(inputs.keys, model.classes, batches, draft)
        check_file(args.out, args.folder, [], overwrite=args.overwrite)  # It may be taken by now.
    print_notes(notes)
    print(f"Wrote {counted(len(x), 'prediction')} to {args.out}")
