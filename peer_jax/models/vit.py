"""Vision transformers: ViT (Dosovitskiy et al. 2021) and DINOv2 (Oquab et al. 2024)."""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from peer_jax.models import transformer

_SHARED = {
    "query": "attention.attention.query",
    "key": "attention.attention.key",
    "value": "attention.attention.value",
    "attention_out": "attention.output.dense",
}
# The publisher's names for the layers of a block, by the model's type.
TYPES = {
    "vit": _SHARED
    | {
        "attention_norm": "layernorm_before",
        "perceptron_norm": "layernorm_after",
        "expand": "intermediate.dense",
        "perceptron_out": "output.dense",
    },
    "dinov2": _SHARED
    | {
        "attention_norm": "norm1",
        "attention_gain": "layer_scale1.lambda1",
        "perceptron_norm": "norm2",
        "expand": "mlp.fc1",
        "perceptron_out": "mlp.fc2",
        "perceptron_gain": "layer_scale2.lambda1",
    },
}


class ViT(nn.Module):
    """Classifies images `[B, H, W, 1 or 3]` of any size. Returns logits and the class token."""

    shape: tuple  # The fields of `transformer.Shape`.
    patch: int
    grid: int  # Patches a side that the position embeddings were learnt for.
    num_classes: int = 0

    @nn.compact
    def __call__(
        self, x: jax.Array, *, train: bool, where: jax.Array | None = None
    ) -> tuple[jax.Array, jax.Array]:
        shape, count, patch = transformer.Shape(*self.shape), len(x), self.patch
        rows, columns = (max(1, round(side / patch)) for side in x.shape[1:3])
        # Scaled to whole patches, where a convolution would drop the last pixels.
        x = jax.image.resize(x, (count, rows * patch, columns * patch, 3), "cubic")
        x = x.reshape(count, rows, patch, columns, -1).swapaxes(2, 3)
        x = nn.Dense(shape.width, name="patches")(x.reshape(count, rows * columns, -1))

        zeros, grid = nn.initializers.zeros, self.grid
        positions = self.param("positions", zeros, (grid, grid, shape.width))
        down, across = _bicubic(rows, grid), _bicubic(columns, grid)
        x += jnp.einsum("ra,cb,abd->rcd", down, across, positions).reshape(1, -1, shape.width)
        token = self.param("class_token", zeros, (1, 1, shape.width))
        x = jnp.concatenate([token.repeat(count, axis=0), x], axis=1)

        x = transformer.blocks(shape._replace(layers=shape.layers - 1), x, None, 0.0)
        x, _ = transformer.Block(shape, outputs=1, name="last_block")(x, None)
        features = nn.LayerNorm(shape.epsilon, name="norm")(x[:, 0])
        return transformer.head(features, self.num_classes), features


def _bicubic(new: int, old: int) -> np.ndarray:
    """PyTorch's resampling as a matrix. JAX's has a = -0.5 in Keys's kernel, and other edges."""
    a, taps = -0.75, np.arange(-2, old + 2)
    d = np.abs((np.arange(new)[:, None] + 0.5) * old / new - 0.5 - taps)
    near, far = (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d**3 - 5 * d**2 + 8 * d - 4)
    weights = np.select([d <= 1, d < 2], [near, far])
    return (weights @ np.eye(old)[taps.clip(0, old - 1)]).astype(np.float32)


def read_vit(
    config: Mapping[str, Any], tensors: transformer.Tensors
) -> tuple[dict[str, Any], dict[str, Any]]:
    """`ViT`'s fields and variables, from the files of the transformers library."""
    kind = config["model_type"]
    tensors = {name.removeprefix(f"{kind}."): value for name, value in tensors.items()}
    shape = transformer.read_shape(config, norm_first=True, gains=kind == "dinov2")
    positions, projection = tensors["embeddings.position_embeddings"], "embeddings.patch_embeddings"
    grid, last = config["image_size"] // config["patch_size"], shape.layers - 1
    kernel = tensors[f"{projection}.projection.weight"].transpose(2, 3, 1, 0)
    params = {
        "patches": {
            "kernel": kernel.reshape(-1, shape.width),
            "bias": tensors[f"{projection}.projection.bias"],
        },
        "positions": positions[0, 1:].reshape(grid, grid, -1),
        "class_token": tensors["embeddings.cls_token"] + positions[:, :1],
        "blocks": transformer.read_blocks(tensors, "encoder.layer", TYPES[kind], last),
        "last_block": transformer.read_block(tensors, f"encoder.layer.{last}", TYPES[kind]),
        "norm": transformer.read_layer(tensors, "layernorm"),
    }
    return {"shape": shape, "patch": config["patch_size"], "grid": grid}, {"params": params}
