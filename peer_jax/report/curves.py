"""Training curves."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

_PANELS = {
    "loss": "Training loss",
    "validation_accuracy": "Accuracy on held-out noisy labels",
    "score": "Selection score",
    "correlation": "Correlation measure, tr Δ",
    "cross_entropy": "Attractor + H(Y|X)",
    "repeller": "Repeller",
}


def plot_curves(histories: Mapping[str, Sequence[Mapping[str, Any]]], path: Path) -> None:
    """Saves one panel a metric, with a line for each stage of each named run."""
    figure = Figure(figsize=(12, 6.5), layout="constrained")
    for axes, (metric, title) in zip(figure.subplots(2, 3).flat, _PANELS.items(), strict=True):
        for run, history in histories.items():
            for stage in dict.fromkeys(record["stage"] for record in history):
                points = [(r["epoch"], r.get(metric)) for r in history if r["stage"] == stage]
                label = run if stage == run else f"{run}: {stage}"
                axes.plot(*zip(*points, strict=True), marker=".", markersize=3, label=label)
        axes.set(title=title, xlabel="Epoch")
    figure.axes[0].legend()
    figure.savefig(path, dpi=110)
