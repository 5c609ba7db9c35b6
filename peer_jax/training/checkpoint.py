"""A stage's checkpoints, through Orbax. They hold host arrays, so any device count can resume."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from peer_jax.models.interface import PyTree

History = list[dict[str, Any]]


def _named_arrays(tree: PyTree) -> dict[str, np.ndarray]:
    # Orbax refuses empty arrays, and there is nothing in them to keep.
    leaves = enumerate(jax.tree.leaves(tree))
    return {f"leaf_{number}": np.asarray(leaf) for number, leaf in leaves if np.size(leaf)}


class Checkpoints:
    """The newest finished epoch in one folder. The last is deleted only once a save is whole."""

    def __init__(self, folder: Path) -> None:
        import orbax.checkpoint as ocp

        options = ocp.CheckpointManagerOptions(
            max_to_keep=1, cleanup_tmp_directories=True, enable_async_checkpointing=False
        )
        self._folder, self._args = folder, ocp.args
        self._manager = ocp.CheckpointManager(folder.resolve(), options=options)

    def save(self, tree: PyTree, history: History) -> None:
        arrays, records = self._args.StandardSave(_named_arrays(tree)), {"history": history}
        items = self._args.Composite(arrays=arrays, records=self._args.JsonSave(records))
        self._manager.save(len(history), args=items)

    def restore(self, template: PyTree) -> tuple[PyTree, History]:
        """The saved tree and history, or `template` and no history if nothing is saved."""
        epoch = self._manager.latest_step()
        if epoch is None:
            return template, []
        expected = _named_arrays(template)
        items = self._args.Composite(
            arrays=self._args.StandardRestore(expected), records=self._args.JsonRestore()
        )
        try:
            saved = self._manager.restore(epoch, args=items)
        except Exception as error:  # Orbax raises a bare Exception for unreadable arrays.
            raise ValueError(
                f"The checkpoint in {self._folder} is damaged or belongs to another model. "
                "Delete it to train again."
            ) from error
        leaves, structure = jax.tree.flatten(template)
        leaves = [saved["arrays"].get(f"leaf_{n}", leaf) for n, leaf in enumerate(leaves)]
        return jax.tree.unflatten(structure, leaves), saved["records"]["history"]
