"""Training curves."""

from collections.abc import Mapping, Sequence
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


def plot_curves(histories: Mapping[str, Sequence[Mapping[str, Any]]]) -> Figure:
    """One panel a metric, with a line for each stage of each named run."""
    logged = {name for history in histories.values() for record in history for name in record}
    panels = {metric: title for metric, title in _PANELS.items() if metric in logged}
    columns = max(1, min(3, len(panels)))
    rows = max(1, -(-len(panels) // columns))
    figure = Figure(figsize=(4 * columns, 3.2 * rows), layout="constrained")
    for number, (metric, title) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(rows, columns, number)
        for run, history in histories.items():
            for stage in dict.fromkeys(record["stage"] for record in history):
                points = [(r["epoch"], r.get(metric)) for r in history if r["stage"] == stage]
                label = run if stage == run else f"{run}: {stage}"
                axes.plot(*zip(*points, strict=True), marker=".", markersize=3, label=label)
        axes.set(title=title, xlabel="Epoch")
        if number == 1:
            axes.legend()
    return figure
