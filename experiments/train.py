"""Runs one experiment.

python experiments/train.py --config=configs/fashion_mnist.py --config.noise=sparse_high \
    --workdir=runs/sparse_high
"""

import sys
from pathlib import Path

import jax
from absl import app, flags, logging
from ml_collections import config_flags

from peer_jax.report.curves import plot_curves
from peer_jax.run import compile_cache
from peer_jax.run.experiment import train

CONFIG = config_flags.DEFINE_config_file("config", help_string="A file from configs/.")
WORKDIR = flags.DEFINE_string("workdir", None, "The run folder. Rerun to resume.", required=True)
DISTRIBUTED = flags.DEFINE_bool("distributed", False, "Join other hosts; see docs/scale.md.")
COORDINATOR = flags.DEFINE_string("coordinator", None, "HOST:PORT of the first host.")
HOSTS = flags.DEFINE_integer("hosts", None, "The number of processes.")
HOST = flags.DEFINE_integer("host", None, "This process's number, from 0.")
flags.mark_flag_as_required("config")


def main(arguments: list[str]) -> None:
    if len(arguments) > 1:
        raise app.UsageError(f"Unexpected arguments: {arguments[1:]}")
    logging.set_verbosity(logging.ERROR)  # Orbax narrates every save.
    if COORDINATOR.value:
        jax.distributed.initialize(
            COORDINATOR.value,
            HOSTS.value,
            HOST.value,
            cluster_detection_method="deactivate",
            coordinator_bind_address=COORDINATOR.value,  # Not every interface.
        )
    elif DISTRIBUTED.value:
        jax.distributed.initialize()
    compile_cache.enable()
    config = CONFIG.value
    config.progress = sys.stderr.isatty() or config.progress
    try:
        metrics = train(config, WORKDIR.value)
    except (ValueError, OSError, FloatingPointError, ImportError) as error:
        sys.exit(f"Error: {error}")
    if jax.process_index() == 0:
        plot_curves({config.method: metrics["history"]}).savefig(Path(WORKDIR.value) / "curves.png")
        accuracy = metrics["test_accuracy"]
        print("No test labels." if accuracy is None else f"Test accuracy: {100 * accuracy:.2f}%")


if __name__ == "__main__":
    app.run(main)
