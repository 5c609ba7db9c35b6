"""Steps that `fit` and `predict` share."""

from argparse import Namespace
from collections.abc import Sequence

from peer_jax.io.options import ReadOptions


def read_options(args: Namespace) -> ReadOptions:
    given = {name: value for name in ReadOptions._fields if (value := vars(args).get(name))}
    repeated = {name: tuple(value) for name, value in given.items() if isinstance(value, list)}
    given.update(repeated)
    return ReadOptions(**given)


def print_notes(notes: Sequence[str]) -> int:
    """Returns how many there were."""
    for note in notes:
        print(f"Note: {note}", flush=True)
    return len(notes)
