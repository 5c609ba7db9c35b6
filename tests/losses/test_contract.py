"""What every loss promises: masks, bad labels, extremes, precision, memory and devices."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType
from numpy.testing import assert_allclose

import peer_jax as pj

KEY = jax.random.key(1)
T = np.float32([[0.8, 0.2, 0.0], [0.1, 0.7, 0.2], [0.0, 0.3, 0.7]])
LOGITS = np.random.default_rng(0).normal(size=(8, 3)).astype(np.float32)
LABELS = np.array([0, 0, 0, 1, 2, 1, 2, 2])
WHERE = np.array([1, 0, 1, 1, 0, 0, 1, 1], bool)
PEER = {
    "sampled": lambda z, y, **options: pj.peer_loss(z, y, KEY, **options),
    "expected": pj.expected_peer_loss,
}
ALL = PEER | {
    "forward": lambda z, y, **options: pj.forward_loss(z, y, T, **options),
    "backward": lambda z, y, **options: pj.backward_loss(z, y, T, **options),
    "paired": lambda z, y, **options: pj.paired_peer_loss(z, y, -z, y, **options),
}
every_loss = pytest.mark.parametrize("loss", ALL.values(), ids=ALL)
peer_losses = pytest.mark.parametrize("loss", PEER.values(), ids=PEER)


def with_gradient(loss):
    def run(logits, labels, where=None):
        values, pull = jax.vjp(lambda z: loss(z, labels, where=where), logits)
        return values, pull(jnp.ones_like(values))[0]

    return jax.jit(run)


@every_loss
def test_masking_equals_slicing(loss):
    logits, labels = np.where(WHERE[:, None], LOGITS, np.nan), np.where(WHERE, LABELS, -7)
    masked = with_gradient(loss)(logits, labels, WHERE)
    if loss is PEER["sampled"]:  # Its draws depend on the batch size, so vary the masked rows.
        sliced = [part[WHERE] for part in with_gradient(loss)(LOGITS, LABELS, WHERE)]
    else:
        sliced = with_gradient(loss)(LOGITS[WHERE], LABELS[WHERE])
    for whole, part in zip(masked, sliced, strict=True):
        assert_allclose(whole[WHERE], part, atol=1e-5, equal_nan=False)
        assert (whole[~WHERE] == 0).all()


@every_loss
def test_a_label_out_of_range_gives_nan_in_its_row_only(loss):
    losses = jax.jit(loss)(LOGITS, np.array([0, -1, 0, 3, 2, 1, 2, 2]))
    assert np.flatnonzero(np.isnan(losses)).tolist() == [1, 3]


@every_loss
def test_mistakes_raise_while_tracing(loss):
    for logits, labels, where in [
        (LOGITS, LABELS[:4], None),
        (LOGITS, LABELS[:, None], None),
        (LOGITS, np.float32(LABELS), None),
        (np.int32(LOGITS), LABELS, None),
        (LOGITS, LABELS, np.float32(WHERE)),
        (LOGITS, LABELS, WHERE[:, None]),
    ]:
        with pytest.raises((TypeError, ValueError), match="logits|labels|where"):
            jax.eval_shape(loss, logits, labels, where=where)


@every_loss
def test_half_precision_is_computed_in_float32(loss):
    half = jnp.asarray(LOGITS, jnp.bfloat16)
    with jax.numpy_dtype_promotion("strict"):
        losses = jax.jit(loss)(half, np.uint8(LABELS))
    assert losses.dtype == jnp.float32
    assert_allclose(losses, jax.jit(loss)(half.astype(jnp.float32), LABELS), atol=1e-6)


@every_loss
def test_leading_axes_form_one_batch(loss):
    folded = jax.jit(loss)(LOGITS.reshape(2, 4, 3), LABELS.reshape(2, 4))
    assert_allclose(folded.reshape(8), jax.jit(loss)(LOGITS, LABELS), atol=1e-6)


@peer_losses
def test_extremes_stay_finite(loss):
    extreme = np.tile(np.float32([[1e4, -1e4, 0], [-np.inf, 0, 1]]), (4, 1))
    run = with_gradient(loss)
    for labels, where in [(LABELS, LABELS >= 0), (0 * LABELS, WHERE), (LABELS, LABELS < 0)]:
        assert all(np.isfinite(part).all() for part in run(extreme, labels, where))


@peer_losses
def test_a_single_row_has_no_peer(loss):
    assert_allclose(loss(np.log(np.float32([[0.25, 0.75]])), np.array([0])), -np.log(0.25001))


@peer_losses
@pytest.mark.parametrize("base_loss", [None, pj.cross_entropy])
def test_memory_is_batch_by_classes(loss, base_loss):
    logits, labels = jnp.zeros((32, 10_000)), jnp.zeros(32, int)
    gradient = jax.jit(jax.grad(lambda z, y: loss(z, y, base_loss=base_loss).sum()))
    memory = gradient.lower(logits, labels).compile().memory_analysis()
    assert memory.temp_size_in_bytes < 10 * logits.nbytes


@peer_losses
def test_split_batches_draw_peers_globally(loss):
    def local(logits, labels, where):
        return loss(logits, labels, where=where, axis_name="batch")

    def under_pmap(logits, labels, where):
        parts = logits.reshape(4, 2, 3), labels.reshape(4, 2), where.reshape(4, 2)
        return jax.pmap(local, "batch")(*parts).reshape(8)

    mesh = jax.make_mesh((4,), ("batch",), (AxisType.Auto,))
    sharded = jax.shard_map(local, mesh=mesh, in_specs=jax.P("batch"), out_specs=jax.P("batch"))
    values, gradient = with_gradient(loss)(LOGITS, LABELS, WHERE)
    assert_allclose(under_pmap(LOGITS, LABELS, WHERE), values, atol=1e-5)
    found = with_gradient(lambda z, y, where: sharded(z, y, where))(LOGITS, LABELS, WHERE)
    assert_allclose(found[0], values, atol=1e-5)
    assert_allclose(found[1], gradient, atol=1e-5)


@every_loss
@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit])
def test_either_kind_of_mesh(loss, axis_type):
    mesh = jax.make_mesh((4,), ("batch",), (axis_type,))
    with jax.set_mesh(mesh):
        found = with_gradient(loss)(*jax.device_put((LOGITS, LABELS, WHERE), jax.P("batch")))
    for part, truth in zip(found, with_gradient(loss)(LOGITS, LABELS, WHERE), strict=True):
        assert_allclose(part, truth, atol=1e-5)


@every_loss
def test_explicit_sharding_without_a_mesh_context(loss):
    split = jax.NamedSharding(jax.make_mesh((4,), ("batch",)), jax.P("batch"))
    found = jax.jit(loss)(*jax.device_put((LOGITS, LABELS), split))
    assert_allclose(found, jax.jit(loss)(LOGITS, LABELS), atol=1e-5)


def test_the_losses_import_nothing_heavy():
    script = "import sys, peer_jax; peer_jax.peer_loss; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "jax" in loaded
    assert not loaded & {"flax", "sklearn", "pandas", "matplotlib", "tensorflow_datasets"}
