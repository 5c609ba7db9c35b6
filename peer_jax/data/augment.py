"""Image augmentation on the device."""

from typing import NamedTuple

import jax
import jax.numpy as jnp


class Augmentation(NamedTuple):
    """Random changes to each image. A shift fills the gap with the corner's colour.

    Attributes:
      shift: the largest move along each axis, in pixels.
      flip: whether to mirror half of the images left to right.
      rotate: the largest turn, in degrees.
    """

    shift: int = 0
    flip: bool = False
    rotate: float = 0.0


def augment(key: jax.Array, images: jax.Array, options: Augmentation) -> jax.Array:
    """Changes `[B, H, W, C]` images independently, and keeps their type."""
    if not any(options):
        return images
    if images.ndim != 4:
        raise ValueError(f"Augmentation needs images, not rows of {images.shape[1:]}.")
    draws = jax.random.uniform(key, (len(images), 4))
    if options.rotate:
        images = jax.vmap(_rotate)(images, jnp.radians(options.rotate) * (2 * draws[:, 0] - 1))
    if options.flip:
        images = jnp.where(draws[:, 1, None, None, None] < 0.5, images[:, :, ::-1], images)
    if options.shift:
        moves = (draws[:, 2:] * (2 * options.shift + 1)).astype(jnp.int32) - options.shift
        images = jax.vmap(_move, (0, 0, None))(images, moves, options.shift)
    return images


def _move(image: jax.Array, move: jax.Array, limit: int) -> jax.Array:
    # Sliding the flattened image is one copy, where a gather would go pixel by pixel.
    height, width, channels = image.shape
    margin = limit * (width + 1) * channels
    start = margin + (move[0] * width + move[1]) * channels
    moved = jax.lax.dynamic_slice_in_dim(jnp.pad(image.reshape(-1), margin), start, image.size)
    rows, columns = jnp.arange(height) + move[0], jnp.arange(width) + move[1]
    inside = ((rows >= 0) & (rows < height))[:, None] & ((columns >= 0) & (columns < width))[None]
    return jnp.where(inside[..., None], moved.reshape(image.shape), image[:1, :1])


def _rotate(image: jax.Array, angle: jax.Array) -> jax.Array:
    middle_row, middle_column = (image.shape[0] - 1) / 2, (image.shape[1] - 1) / 2
    rows, columns = jnp.indices(image.shape[:2])
    rows, columns = rows - middle_row, columns - middle_column
    sources = [
        middle_row + rows * jnp.cos(angle) - columns * jnp.sin(angle),
        middle_column + rows * jnp.sin(angle) + columns * jnp.cos(angle),
    ]
    # The nearest pixel: interpolating takes four gathers, and half as long again as LeNet's step.
    row, column = (
        jnp.clip(source + 0.5, 0, side - 1).astype(jnp.int32)
        for source, side in zip(sources, image.shape, strict=False)
    )
    pixels = image.reshape(-1, image.shape[2])
    return pixels.at[row * image.shape[1] + column].get(mode="promise_in_bounds")
