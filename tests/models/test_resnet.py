from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from peer_jax.models.batch_norm import BatchNorm
from peer_jax.models.resnet import (
    PreActResNet18,
    ResNet,
    ResNet18,
    ResNet32,
    ResNet50,
    preact_block,
)

KEY = jax.random.key(0)
X = np.random.default_rng(0).normal(2, 3, (8, 4, 4, 3)).astype(np.float32)
# On four devices these leave two, one, two and no real rows.
WHERE = np.array([1, 1, 1, 0, 1, 1, 0, 0], bool)


def shapes(module, size):
    init = partial(module.init_with_output, train=True)
    return jax.eval_shape(init, KEY, jax.ShapeDtypeStruct((2, size, size, 3), jnp.float32))


@pytest.mark.parametrize(
    "module, size, parameters, features",
    [
        (ResNet18(1000), 224, 11_689_512, 512),  # As in torchvision.
        (ResNet50(1000), 224, 25_557_032, 2048),
        (ResNet18(10), 32, 11_173_962, 512),
        # He et al.'s 464,154, and two projection shortcuts with their normalisation.
        (ResNet32(10), 32, 464_154 + 16 * 32 + 32 * 64 + 2 * (32 + 64), 64),
        # ResNet-18 with no normalisation in its three shortcuts, and one more after the stem.
        (PreActResNet18(10), 32, 11_173_962 - 2 * (128 + 256 + 512) + 2 * 64, 512),
    ],
)
def test_parameter_counts_are_the_published_ones(module, size, parameters, features):
    (_, hidden), variables = shapes(module, size)
    assert sum(leaf.size for leaf in jax.tree.leaves(variables["params"])) == parameters
    assert hidden.shape == (2, features)


@pytest.mark.parametrize("backend, dtypes", [("cpu", set()), ("gpu", {"bfloat16"})])
def test_only_accelerators_use_stock_convolutions_and_bfloat16(monkeypatch, backend, dtypes):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    init = partial(ResNet(3, (1, 1), 4).init_with_output, train=True)
    traced = jax.make_jaxpr(init)(KEY, X)
    convolutions = [e for e in traced.eqns if e.primitive.name == "conv_general_dilated"]
    assert {str(value.aval.dtype) for e in convolutions for value in e.invars} == dtypes
    assert {str(value.dtype) for value in traced.out_avals} == {"float32"}


def test_batch_norm_uses_the_statistics_of_real_rows():
    variables = BatchNorm().init(KEY, X, train=False, where=WHERE)
    apply = jax.jit(partial(BatchNorm().apply, train=True, mutable="batch_stats"))
    y, state = apply(variables, X, where=WHERE)
    mean, var = X[WHERE].mean((0, 1, 2)), X[WHERE].var((0, 1, 2))
    np.testing.assert_allclose(y, (X - mean) / np.sqrt(var + 1e-5), atol=1e-5)
    np.testing.assert_allclose(state["batch_stats"]["mean"], 0.1 * mean, rtol=1e-5)
    np.testing.assert_allclose(state["batch_stats"]["var"], 0.9 + 0.1 * var, rtol=1e-5)

    y, state = apply(variables, X, where=np.zeros(8, bool))
    assert np.isfinite(y).all()
    jax.tree.map(np.testing.assert_array_equal, state["batch_stats"], variables["batch_stats"])


def test_a_padded_batch_on_four_devices_equals_its_real_rows_on_one():
    def step(axis_name, variables, x, where):
        def loss(params):
            (logits, features), state = ResNet(3, (1,), 4, preact_block, axis_name=axis_name).apply(
                {**variables, "params": params}, x, train=True, where=where, mutable="batch_stats"
            )
            total = jnp.sum(logits**2, where=where[:, None])
            return total, (state, features.min())

        gradient, (state, lowest) = jax.grad(loss, has_aux=True)(variables["params"])
        return (jax.lax.psum(gradient, axis_name) if axis_name else gradient, state), lowest

    variables = jax.jit(partial(ResNet(3, (1,), 4, preact_block).init, train=False))(KEY, X)
    alone, lowest = jax.jit(partial(step, None))(variables, X[WHERE], WHERE[WHERE])
    spread, _ = jax.pmap(partial(step, "batch"), "batch", in_axes=(None, 0, 0))(
        variables, X.reshape(4, 2, 4, 4, 3), WHERE.reshape(4, 2)
    )
    for one, four in zip(jax.tree.leaves(alone), jax.tree.leaves(spread), strict=True):
        np.testing.assert_allclose(np.asarray(four)[3], one, rtol=1e-3, atol=1e-4)
    assert lowest >= 0
    kernel = variables["params"]["layer1.0.conv1"]["kernel"]
    assert np.var(kernel) == pytest.approx(2 / (3 * 3 * 4), rel=0.2)


def test_feature_vectors_are_refused():
    with pytest.raises(ValueError, match="takes images"):
        ResNet18(2).init(KEY, np.zeros((2, 64)), train=False)
