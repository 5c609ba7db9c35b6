"""Cross-entropy against peer loss on digits with heavy noise. It needs no download."""

from pathlib import Path

from peer_jax.report.curves import plot_curves
from peer_jax.run import experiment
from peer_jax.run.config import default_config

_TITLES = {"ce": "Cross-entropy", "peer": "Peer loss"}


def demo(out_dir: str | Path) -> dict[str, float]:
    """Trains both, prints and returns their test accuracies, and saves `demo.png` in `out_dir`."""
    config = default_config()
    config.update(data="digits", noise="sparse_high", selection="determinant", epochs=40)
    config.peer.alpha = 5.0  # Half the number of classes cancels noise within pairs.
    runs = {}
    for method in _TITLES:
        config.method = method
        runs[method] = experiment.train(config)
    print(
        f"Digits with {runs['ce']['noise_rate']:.0%} of the training labels wrong. Test accuracy:"
    )
    for method, title in _TITLES.items():
        print(f"  {title:<14}{runs[method]['test_accuracy']:.1%}")

    figure = plot_curves({method: run["history"] for method, run in runs.items()})
    scores = (f"{_TITLES[method]} {run['test_accuracy']:.1%}" for method, run in runs.items())
    figure.suptitle(f"Test accuracy: {', '.join(scores)}")
    path = Path(out_dir) / "demo.png"
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)
    print(f"Saved {path}")
    return {method: run["test_accuracy"] for method, run in runs.items()}
