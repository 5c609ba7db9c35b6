"""`peer-jax fit`. The data is read and checked before JAX is loaded, so mistakes show at once."""

import json
import re
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from peer_jax.commands import destination
from peer_jax.commands.common import print_notes, probabilities, read_options
from peer_jax.data.dataset import Rows
from peer_jax.io.inputs import Inputs
from peer_jax.io.labels import UNLABELLED, find_classes, match_classes
from peer_jax.io.limits import check_limit
from peer_jax.io.read import read_like, read_training
from peer_jax.io.wording import fold, listed

if TYPE_CHECKING:
    from peer_jax.encoders.photos import Preparation
    from peer_jax.report.findings import Findings
    from peer_jax.run.result import Predictor
    from peer_jax.run.saved import SavedModel


def run(args: Namespace) -> None:
    if (args.method == "confidence_scored") != bool(args.confidence):
        raise ValueError("--method confidence_scored and --confidence COLUMN go together.")
    sources = [Path(source) for source in (args.data, args.test) if source]
    destination.check_run_folder(args.out, sources, overwrite=args.overwrite)
    options = read_options(args)
    notes: list[str] = []
    inputs = read_training(args.data, options, notes)
    y, classes = find_classes(inputs.labels, inputs.label_source, options.unlabelled, notes)
    test = inputs.test
    if args.test:
        test = read_like(args.test, inputs.layout, options, notes, labelled=True)
    if test:
        y_test = match_classes(test.labels, test.label_source, classes, options.unlabelled, notes)
    chosen = {
        "method": args.method,
        "model": args.model,
        "epochs": args.epochs,
        "random_state": args.seed,
        "class_prior": _class_prior(args.class_prior, classes),
        "method_options": dict(args.option) if args.option else None,
    }
    print_notes(notes)
    printed = len(notes)

    from peer_jax.estimator import PeerClassifier
    from peer_jax.report.findings import Findings, Verdicts
    from peer_jax.run import compile_cache
    from peer_jax.run.saved import SavedModel

    compile_cache.enable()
    prepare = _preparation(args, inputs)

    def prepared(rows: Any) -> Rows:
        return prepare(rows, notes, cache=not args.no_cache) if prepare else rows

    x, x_test = prepared(inputs.x), prepared(test.x) if test else None
    check_limit(args.data, "bytes of data", int(np.prod(x.shape)) * x.dtype.itemsize)
    labelled = y != UNLABELLED
    classifier = PeerClassifier(**chosen, verbose=sys.stderr.isatty()).fit(
        x[:] if labelled.all() else x[np.flatnonzero(labelled)],
        y[labelled],
        confidence=None if inputs.confidence is None else inputs.confidence[labelled],
    )
    predictor, audit = classifier.predictor_, classifier.audit_
    scores = {}
    if x_test is not None:
        scored = y_test != UNLABELLED
        right = _best(predictor, x_test, scored, classes)[0] == y_test[scored]
        scores = {"test_rows": len(right), "test_accuracy": float(right.mean())}
    images = prepare.settings if prepare else None
    settings = {"method": args.method, **classifier.settings_}
    if images:
        settings |= {"backbone": images["backbone"] or "none", "image_size": images["size"]}
    verdicts = Verdicts.of(y, audit, *_best(predictor, x, ~labelled, classes))
    history = classifier.history_
    print_notes(notes[printed:])
    _publish(
        Findings(args.data, inputs, classes, audit, verdicts, settings, history, scores, notes),
        SavedModel(predictor, classes, inputs.layout, images, chosen),
        args,
        sources,
    )


def _class_prior(text: str | None, classes: Sequence[str]) -> str | list[float] | None:
    if text is None or text == "balanced":
        return text
    pairs = re.findall(r"(.+?)=\s*(\d+\.?\d*|\.\d+)\s*(?:,|$)", text)
    shares = {fold(name): float(share) for name, share in pairs}
    if set(shares) != set(map(fold, classes)) or not all(shares.values()):
        raise ValueError(
            "--class-prior must be 'balanced', or NAME=SHARE with a positive share for each of "
            f"{listed(classes)}, joined by commas."
        )
    return [shares[fold(name)] / sum(shares.values()) for name in classes]


def _preparation(args: Namespace, inputs: Inputs) -> "Preparation | None":
    from peer_jax.encoders.photos import choose_preparation

    asked = {"backbone": args.backbone, "size": args.image_size, "model": args.model}
    return choose_preparation(inputs.x, **asked, source=args.data)


def _best(
    predictor: "Predictor", x: Rows, where: np.ndarray, classes: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest class of the chosen rows, and its probability."""
    best, confidence = [np.empty(0, int)], [np.empty(0)]
    for batch in probabilities(predictor, x, np.flatnonzero(where), len(classes)):
        best.append(batch.argmax(1))
        confidence.append(batch.max(1))
    return np.concatenate(best), np.concatenate(confidence)


def _publish(
    findings: "Findings", model: "SavedModel", args: Namespace, sources: list[Path]
) -> None:
    from peer_jax.report.page import write_page
    from peer_jax.report.spreadsheet import write_issues, write_transition
    from peer_jax.report.summary import summarise
    from peer_jax.run.saved import save_model

    # Another run may have filled the folder while this one was training.
    destination.check_run_folder(args.out, sources, overwrite=args.overwrite)
    # NaN, which some metrics are, is not JSON.
    metrics = json.loads(
        json.dumps(findings.metrics(), default=float), parse_constant=lambda _: None
    )
    with destination.staged(args.out) as draft:
        draft.mkdir()
        save_model(model, draft)
        write_issues(findings, draft / destination.ISSUES)
        write_transition(findings, draft / destination.TRANSITION)
        write_page(findings, draft / destination.REPORT)
        (draft / destination.METRICS).write_text(json.dumps(metrics, indent=1) + "\n")
    print(summarise(findings))
    print(f"\nOpen {args.out / destination.REPORT}, or go through {args.out / destination.ISSUES}")
