"""Cross-entropy against peer loss on digits with heavy noise. It needs no download."""

from argparse import Namespace

from peer_jax.report.curves import plot_curves
from peer_jax.run import experiment
from peer_jax.run.config import default_config

_TITLES = {"ce": "Cross-entropy", "peer": "Peer loss"}


def run(args: Namespace) -> None:
    """Trains both, prints their test accuracies, and saves `demo.png` in `args.out`."""
    config = default_config()
    # Most labels are pulled towards two classes: noise that peer loss cancels at its default α.
    config.update(data="digits", noise="column:0.6", selection="determinant", epochs=40)
    runs = {}
    for method in _TITLES:
        config.method = method
        runs[method] = experiment.train(config)
    wrong = runs["ce"]["noise_rate"]
    print(f"Digits with {wrong:.0%} of the training labels wrong. Test accuracy:")
    for method, title in _TITLES.items():
        print(f"  {title:<14}{runs[method]['test_accuracy']:.1%}")

    figure = plot_curves({method: own["history"] for method, own in runs.items()})
    scores = (f"{_TITLES[method]} {own['test_accuracy']:.1%}" for method, own in runs.items())
    figure.suptitle(f"Test accuracy: {', '.join(scores)}")
    path = args.out / "demo.png"
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)
    print(f"Saved {path}")
