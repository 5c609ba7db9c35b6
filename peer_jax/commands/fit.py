"""`peer-jax fit`. The data is read and checked before JAX is loaded, so mistakes show at once."""

import json
import re
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from peer_jax.commands import destination
from peer_jax.commands.common import print_notes, read_options
from peer_jax.io.columns import Columns
from peer_jax.io.labels import UNLABELLED, class_key, find_classes, match_classes
from peer_jax.io.read import check_exists, read_like, read_training
from peer_jax.io.wording import listed

if TYPE_CHECKING:
    from peer_jax.report.findings import Findings
    from peer_jax.run.saved import SavedModel


def run(args: Namespace) -> None:
    if (args.method == "confidence_scored") != bool(args.confidence):
        raise ValueError("--method confidence_scored and --confidence COLUMN go together.")
    sources = [Path(check_exists(source)) for source in (args.data, args.test) if source]
    with destination.claimed(args.out, sources, overwrite=args.overwrite) as draft:
        findings, model = _train(args)
        _write(findings, model, draft)

    from peer_jax.report.summary import summarise

    print(summarise(findings))
    print(f"\nOpen {args.out / destination.REPORT}, or go through {args.out / destination.ISSUES}")


def _train(args: Namespace) -> "tuple[Findings, SavedModel]":
    options = read_options(args)
    notes: list[str] = []
    inputs = read_training(args.data, options, notes)
    labels = y, classes = find_classes(
        inputs.labels, inputs.label_source, options.unlabelled, notes
    )
    chosen = {
        "method": args.method,
        "model": args.model,
        "epochs": args.epochs,
        "random_state": args.seed,
        "class_prior": _class_prior(args.class_prior, classes),
        "method_options": dict(args.option) if args.option else None,
    }
    printed = print_notes(notes)

    from peer_jax.report.findings import Findings, Verdicts
    from peer_jax.run import compile_cache, pipeline
    from peer_jax.run.saved import SavedModel

    compile_cache.enable()
    config = pipeline.build_config(
        args.method,
        args.model,
        args.epochs,
        args.seed,
        chosen["method_options"],
        sys.stderr.isatty(),
    )
    asked = {"backbone": args.backbone, "image_size": args.image_size, "cache": not args.no_cache}
    encoding, x = pipeline.encode_training(inputs, labels, config, notes, source=args.data, **asked)
    if isinstance(inputs.x, Columns):
        inputs = inputs._replace(x=x)
        pa.default_memory_pool().release_unused()  # Training needs the room that the table took.
    test = inputs.test
    if args.test:
        test = read_like(args.test, encoding.layout, options, notes, labelled=True)
    if test:
        y_test = match_classes(test.labels, test.label_source, classes, options.unlabelled, notes)
        x_test = pipeline.encode_new(
            encoding, test.x, notes, allow_drift=args.allow_drift, cache=not args.no_cache
        )
    print_notes(notes[printed:])

    fitted = pipeline.fit_labelled(x, inputs, labels, config, class_prior=chosen["class_prior"])
    predictor, audit = fitted.predictor, fitted.audit() if callable(fitted.audit) else fitted.audit
    print_notes(fitted.notes)
    notes += fitted.notes
    scores = {}
    if test:
        scored = y_test != UNLABELLED
        right = pipeline.likeliest(predictor, x_test, len(classes), scored)[0] == y_test[scored]
        scores = {"test_rows": len(right), "test_accuracy": float(right.mean())}
    settings: dict[str, Any] = {"method": args.method, **fitted.settings}
    if images := encoding.images:
        settings |= {"backbone": images["backbone"] or "none", "image_size": images["size"]}
    if encoder := encoding.layout.get("text_encoder"):
        settings["backbone"] = encoder["backbone"]
    verdicts = Verdicts.of(
        y, audit, *pipeline.likeliest(predictor, x, len(classes), y == UNLABELLED)
    )
    history = fitted.history
    return (
        Findings(
            args.data,
            inputs,
            classes,
            audit,
            verdicts,
            settings,
            history,
            scores,
            notes,
            fitted.conflicts,
        ),
        SavedModel(predictor, classes, encoding.layout, images, chosen, encoding.arrays),
    )


def _class_prior(text: str | None, classes: Sequence[str]) -> str | list[float] | None:
    if text is None or text == "balanced":
        return text
    pairs = re.findall(r"(.+?)=\s*(\d+\.?\d*|\.\d+)\s*(?:,|$)", text)
    shares = {class_key(name): float(share) for name, share in pairs}
    if set(shares) != set(map(class_key, classes)) or not all(shares.values()):
        raise ValueError(
            "--class-prior must be 'balanced', or NAME=SHARE with a positive share for each of "
            f"{listed(classes)}, joined by commas."
        )
    return [shares[class_key(name)] / sum(shares.values()) for name in classes]


def _write(findings: "Findings", model: "SavedModel", folder: Path) -> None:
    from peer_jax.report.page import write_page
    from peer_jax.report.spreadsheet import write_issues, write_transition
    from peer_jax.run.saved import save_model

    # NaN, which some metrics are, is not JSON.
    metrics = json.loads(
        json.dumps(findings.metrics(), default=float), parse_constant=lambda _: None
    )
    save_model(model, folder)
    write_issues(findings, folder / destination.ISSUES)
    write_transition(findings, folder / destination.TRANSITION)
    write_page(findings, folder / destination.REPORT)
    (folder / destination.METRICS).write_text(json.dumps(metrics, indent=1) + "\n")
