"""The transformer block that the text and image encoders share, and its published weights."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

Tensors = Mapping[str, np.ndarray]


class Shape(NamedTuple):
    layers: int
    width: int
    heads: int
    hidden: int
    epsilon: float
    norm_first: bool  # ViT normalises a branch's input, and BERT the sum that follows it.


class Block(nn.Module):
    """Self-attention and then a perceptron, each added to its input `[B, L, width]`."""

    shape: Shape
    dropout: float = 0.0

    @nn.compact
    def __call__(self, x: jax.Array, bias: jax.Array | None) -> tuple[jax.Array, None]:
        """`bias` `[B, heads or 1, L, L]` is added to the attention's logits."""
        shape = self.shape

        def attention(x: jax.Array) -> jax.Array:
            query, key, value = (
                nn.Dense(shape.width, name=name)(x).reshape(*x.shape[:2], shape.heads, -1)
                for name in ("query", "key", "value")
            )
            return jax.nn.dot_product_attention(query, key, value, bias).reshape(x.shape)

        def perceptron(x: jax.Array) -> jax.Array:
            return nn.gelu(nn.Dense(shape.hidden, name="expand")(x), approximate=False)

        for name, branch in (("attention", attention), ("perceptron", perceptron)):
            norm = nn.LayerNorm(shape.epsilon, name=f"{name}_norm")
            y = nn.Dense(shape.width, name=f"{name}_out")(
                branch(norm(x) if shape.norm_first else x)
            )
            x += nn.Dropout(self.dropout, deterministic=False)(y)
            x = x if shape.norm_first else norm(x)
        return x, None


def blocks(shape: Shape, x: jax.Array, bias: jax.Array | None, dropout: float) -> jax.Array:
    """All the layers, inside a compact module. One is compiled, and their parameters stacked."""
    stack = nn.scan(
        Block,
        variable_axes={"params": 0},
        split_rngs={"params": True, "dropout": True},
        in_axes=nn.broadcast,
        length=shape.layers,
    )
    return stack(shape, dropout, name="blocks")(x, bias)[0]


def read_shape(config: Mapping[str, Any], *, norm_first: bool) -> Shape:
    """From a `config.json` of the transformers library."""
    if config["hidden_act"] != "gelu":
        raise ValueError(f"its activation is {config['hidden_act']}, not gelu")
    sizes = ("num_hidden_layers", "hidden_size", "num_attention_heads", "intermediate_size")
    layers, width, heads, hidden = (config[size] for size in sizes)
    return Shape(layers, width, heads, hidden, config.get("layer_norm_eps", 1e-12), norm_first)


def read_layer(tensors: Tensors, name: str) -> dict[str, np.ndarray]:
    """PyTorch's `Linear` or `LayerNorm` as Flax's. Early BERTs say gamma and beta."""
    weight, bias = ("gamma", "beta") if f"{name}.gamma" in tensors else ("weight", "bias")
    matrix = tensors[f"{name}.{weight}"]
    return {"scale" if matrix.ndim == 1 else "kernel": matrix.T, "bias": tensors[f"{name}.{bias}"]}


def read_blocks(tensors: Tensors, shape: Shape, prefix: str, names: Mapping[str, str]) -> Any:
    """The parameters of `blocks`. `names` gives the publisher's name for each layer of `Block`."""
    layers = [
        {ours: read_layer(tensors, f"{prefix}.{n}.{theirs}") for ours, theirs in names.items()}
        for n in range(shape.layers)
    ]
    return jax.tree.map(lambda *values: np.stack(values), *layers)


def check_shapes(module: nn.Module, variables: Any, x: jax.Array) -> None:
    expected = jax.eval_shape(lambda: module.init(jax.random.key(0), x, train=False))
    if jax.tree.map(jnp.shape, expected) != jax.tree.map(np.shape, variables):
        raise ValueError("its weights do not have the shapes that its config.json gives")


def head(features: jax.Array, num_classes: int) -> jax.Array:
    """Logits, inside a compact module. A bare encoder has no classes, and no parameters here."""
    return nn.Dense(num_classes, name="fc")(features) if num_classes else features[:, :0]
