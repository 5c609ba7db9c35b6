"""Running a function over batches, data-parallel, wherever the rows are kept."""

import ctypes
import functools
import math
import platform
import time
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding

from peer_jax.data.batches import PADDING, read_ahead
from peer_jax.data.dataset import Examples
from peer_jax.models.interface import PyTree
from peer_jax.training.hosts import stop_if_told
from peer_jax.training.stage import Batch

BatchFunction = Callable[[Any, PyTree, Batch], tuple[PyTree, PyTree]]  # spec, carry, batch
_CPU_RESIDENT_BYTES = 2**32  # A CPU does not say how much memory it has free.
_RESIDENT_SHARE = 0.4  # Of an accelerator's free memory. The rest is for the network's work.
_STATE_SHARE = 0.1  # Of that share, for a spare copy of the weights and the optimiser's state.
# Ctrl-C cannot stop a compiled call, so one covers at most this many batches and input values.
_STRETCH_BATCHES, _STRETCH_VALUES = 128, 2**24
_SMALL_VALUES = 2**22
_LARGE_CARRY_BYTES = 2**26


def run_stretch(
    step: Callable[[PyTree, PyTree, jax.Array], tuple[PyTree, PyTree]],
    carry: PyTree,
    table: PyTree,
    order: jax.Array,
    count: jax.Array,
) -> tuple[PyTree, PyTree]:
    """Scans `step` over the first `count` batches of `order`. Later outputs mean nothing.

    A loop whose end is traced makes a GPU report to the host after every step. So an accelerator
    runs every batch, and discards the spare ones' work. On a CPU the discarding is what costs.
    """

    def every_batch(carry: PyTree) -> tuple[PyTree, PyTree]:
        def body(old: PyTree, numbered: tuple[jax.Array, jax.Array]) -> tuple[PyTree, PyTree]:
            new, output = step(old, table, numbered[1])
            return jax.tree.map(functools.partial(jnp.where, numbered[0] < count), new, old), output

        return jax.lax.scan(body, carry, (jnp.arange(len(order)), order))

    def counted(carry: PyTree) -> tuple[PyTree, PyTree]:
        def body(number: jax.Array, done: tuple[PyTree, PyTree]) -> tuple[PyTree, PyTree]:
            carry, output = step(done[0], table, order[number])
            store = functools.partial(jax.lax.dynamic_update_index_in_dim, index=number, axis=0)
            return carry, jax.tree.map(store, done[1], output)

        _, shapes = jax.eval_shape(step, carry, table, order[0])
        empty = jax.tree.map(lambda one: jnp.zeros((len(order), *one.shape), one.dtype), shapes)
        return jax.lax.fori_loop(0, count, body, (carry, empty))

    return (counted if _is_cpu() else every_batch)(carry)


def _is_cpu() -> bool:
    return jax.default_backend() == "cpu"


class _Programs(NamedTuple):
    one_batch: Callable
    stretch: Callable


@functools.lru_cache(maxsize=32)
def _compile(function: BatchFunction, spec: Hashable, mesh: Mesh) -> _Programs:
    whole, split = NamedSharding(mesh, jax.P()), NamedSharding(mesh, jax.P("batch"))

    def one_batch(carry: PyTree, batch: Batch) -> tuple[PyTree, PyTree]:
        return function(spec, carry, jax.lax.with_sharding_constraint(batch, split))

    @jax.jit  # So that finding the outputs' shapes costs no second trace.
    def step(carry: PyTree, table: PyTree, rows: jax.Array) -> tuple[PyTree, PyTree]:
        index = jnp.maximum(rows, 0)
        x, y, extras = jax.tree.map(lambda column: column[index], table)
        return one_batch(carry, Batch(x, y, index, rows != PADDING, extras))

    compile_ = functools.partial(jax.jit, donate_argnums=0, out_shardings=whole)
    return _Programs(compile_(one_batch), compile_(functools.partial(run_stretch, step)))


def _round_up(number: int, least: int) -> int:
    """To a power of two."""
    return max(1 << (number - 1).bit_length(), least)


def _padded(columns: PyTree) -> PyTree:
    """Small tables with a round number of rows, so that splits and folds share a compilation."""
    if columns[0].size > _SMALL_VALUES:
        return columns
    spare = _round_up(len(columns[0]), 1024) - len(columns[0])
    return jax.tree.map(lambda own: np.pad(own, [(0, spare)] + [(0, 0)] * (own.ndim - 1)), columns)


def resident_bytes(memory: dict[str, int] | None) -> float:
    """The most data to keep on a device whose `memory_stats()` are given."""
    if not memory or "bytes_limit" not in memory:
        return _CPU_RESIDENT_BYTES
    return _RESIDENT_SHARE * (memory["bytes_limit"] - memory["bytes_in_use"])


def at_rest(tree: PyTree, mesh: Mesh) -> PyTree:
    """`tree` where it should wait between epochs: on the host, unless an accelerator has room.

    Each epoch works on a copy, so that an interrupted one leaves the last to be saved. Making
    that copy from the host would leave a fast GPU waiting.
    """
    if _is_cpu() or jax.process_count() > 1 or _bytes(tree) > _STATE_SHARE * _room(mesh):
        return jax.device_get(tree)
    return jax.device_put(tree, NamedSharding(mesh, jax.P()))


def is_finite(tree: PyTree) -> bool:
    """Checked where `tree` rests: fetching it leaves a GPU waiting, and on the host a compiled
    check would slow the start."""
    leaves = jax.tree.leaves(tree)
    if any(isinstance(leaf, jax.Array) for leaf in leaves):
        return bool(_all_finite(leaves))
    return all(np.isfinite(leaf).all() for leaf in leaves)


@jax.jit
def _all_finite(leaves: list[jax.Array]) -> jax.Array:
    return jnp.stack([jnp.isfinite(leaf).all() for leaf in leaves]).all()


def _room(mesh: Mesh) -> float:
    return min(resident_bytes(own.memory_stats()) for own in mesh.devices)


def _bytes(tree: PyTree) -> int:
    return sum(leaf.nbytes for leaf in jax.tree.leaves(tree))


class Feed:
    """One split's rows.

    Arrays that fit live on the devices, and one compiled call covers many batches. Otherwise, and
    whenever there are several hosts, each host reads only its own part of each batch.
    """

    def __init__(self, examples: Examples, mesh: Mesh, *, scannable: bool) -> None:
        self.examples, self.mesh = examples._replace(extras=dict(examples.extras)), mesh
        self.seconds_waiting = 0.0
        self.is_resident = (
            isinstance(examples.x, np.ndarray)
            and jax.process_count() == 1
            and examples.x.nbytes <= _room(mesh)
            and (scannable or not _is_cpu())
        )
        whole = NamedSharding(mesh, jax.P())
        self._columns = examples.x, examples.y, self.examples.extras
        self._table = jax.device_put(_padded(self._columns), whole) if self.is_resident else None

    def scan(
        self, function: BatchFunction, spec: Hashable, carry: PyTree, order: np.ndarray
    ) -> tuple[PyTree, PyTree]:
        """Like `lax.scan` over the batches `order` lists. It donates `carry`; outputs are NumPy."""
        spare = -order.shape[1] % self.mesh.size
        order = np.pad(order, ((0, 0), (0, spare)), constant_values=PADDING)
        programs = _compile(function, spec, self.mesh)
        if not self.is_resident:
            carry, outputs = _chain(programs.one_batch, carry, zip(self._stream(order)))
            return carry, jax.tree.map(lambda *parts: np.stack(parts), *outputs)

        # Stretches of one length share a compilation. A CPU skips spare batches, so there it can
        # be a round number that other runs share too. Elsewhere, even ones leave few spare.
        steps, values = len(order), order.shape[1] * math.prod(self.examples.x.shape[1:])
        longest = int(np.clip(_STRETCH_VALUES // max(values, 1), 1, _STRETCH_BATCHES))
        calls = -(-steps // longest)
        length = min(_round_up(steps, 8), longest) if _is_cpu() else -(-steps // calls)
        order = np.pad(order, ((0, calls * length - steps), (0, 0)), mode="edge")
        stretches = (
            (self._table, order[first : first + length], np.int32(min(length, steps - first)))
            for first in range(0, steps, length)
        )
        carry, outputs = _chain(programs.stretch, carry, stretches)
        return carry, jax.tree.map(lambda *parts: np.concatenate(parts)[:steps], *outputs)

    def _stream(self, order: np.ndarray) -> Iterator[Batch]:
        split = NamedSharding(self.mesh, jax.P("batch"))
        is_mine = [device.process_index == jax.process_index() for device in self.mesh.devices]
        order = order[:, np.repeat(is_mine, order.shape[1] // self.mesh.size)]
        indices = np.maximum(order, 0)
        x, y, extras = self._columns
        inputs = (x[i] for i in indices) if isinstance(x, np.ndarray) else read_ahead(x, indices)
        for rows, index in zip(order, indices, strict=True):
            asked = time.perf_counter()
            values = next(inputs)
            self.seconds_waiting += time.perf_counter() - asked
            own_extras = {name: column[index] for name, column in extras.items()}
            batch = Batch(values, y[index], index, rows != PADDING, own_extras)  # type: ignore[arg-type]
            yield jax.make_array_from_process_local_data(split, batch)


def _chain(program: Callable, carry: PyTree, calls: Iterable[tuple]) -> tuple[PyTree, list[PyTree]]:
    """Passes `carry` through a call of `program` for each tuple of arguments."""
    outputs: list[PyTree] = []
    for arguments in calls:
        stop_if_told()
        carry, output = program(carry, *arguments)
        if not outputs and _bytes(carry) > _LARGE_CARRY_BYTES:
            _return_freed_memory()
        if outputs:  # One call ahead keeps the device busy, and bounds the batches in memory.
            outputs[-1] = jax.device_get(outputs[-1])
        outputs.append(output)
    return carry, outputs


def _return_freed_memory() -> None:
    """glibc would keep what compiling and copying have freed: 500 MiB for a ResNet-18."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
