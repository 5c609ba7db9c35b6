"""The learners that `auto` blends, one module each.

A module has `fit(inputs, task)`, which returns a `task.Learnt`, or None if the inputs do not suit
it, and `predict(arrays, inputs)`, which returns probabilities.
"""

from importlib import import_module
from types import ModuleType

LEARNERS = ("trees", "kernel", "sparse", "forest", "linear")  # The slowest start first.


def learner(name: str) -> ModuleType:
    """Imported on use, so that a model without trees never loads their library."""
    return import_module(f"{__name__}.{name}")
