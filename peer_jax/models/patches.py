"""Image features learnt without labels, so that no label noise can reach them.

Small patches are whitened and matched against a dictionary of typical ones, and the matches are
pooled over a coarse grid (after Coates, Lee and Ng, AISTATS 2011).
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

_PATCH, _ATOMS, _GRID = 5, 64, 6
_MATCH = 0.35  # The cosine above which a patch counts towards an atom.
_BATCH = 32


class Dictionary(NamedTuple):
    whitening: np.ndarray  # [values in a patch, the same]
    atoms: np.ndarray  # [values in a patch, atoms], of unit length


def has_patches(shape: tuple[int, ...]) -> bool:
    """Whether rows of this shape are images large enough to cut up."""
    return len(shape) == 4 and min(shape[1:3]) >= 2 * _GRID


@jax.jit
def _patches(images: jax.Array) -> jax.Array:
    """`[B, H, W, C]` to `[values in a patch, B, rows, columns]`."""
    planes = jnp.pad(images.transpose(3, 0, 1, 2), ((0, 0), (0, 0), (1, 1), (1, 1)), mode="edge")
    rows, columns = planes.shape[2] - _PATCH + 1, planes.shape[3] - _PATCH + 1
    shifts = np.ndindex(_PATCH, _PATCH)
    return jnp.concatenate([planes[:, :, i : i + rows, j : j + columns] for i, j in shifts])


def fit_dictionary(images: np.ndarray, rng: np.random.Generator) -> Dictionary:
    """Spherical k-means on the patches of a sample of standardised images."""
    patches = np.asarray(_patches(images[rng.integers(len(images), size=400)]))
    patches = patches.reshape(len(patches), -1).T
    size = patches.shape[1]
    centring = np.eye(size) - 0.9 / size  # A little of the brightness stays.
    variances, axes = np.linalg.eigh(centring @ (patches.T @ patches) @ centring / len(patches))
    scales = np.sqrt(variances + 0.1 * variances.mean() + 1e-6)
    whitening = (centring @ (axes / scales) @ axes.T).astype(np.float32)

    patches = patches @ whitening
    lengths = np.linalg.norm(patches, axis=1).astype(np.float64) + 1e-9
    drawn = rng.choice(len(patches), 30_000, p=lengths / lengths.sum())  # Few blank patches.
    sample = (patches[drawn] / lengths[drawn, None]).astype(np.float32)
    atoms = sample[:_ATOMS]
    for _ in range(10):
        atoms = atoms + np.eye(_ATOMS, dtype=np.float32)[(sample @ atoms.T).argmax(1)].T @ sample
        atoms /= np.linalg.norm(atoms, axis=1, keepdims=True) + 1e-9
    return Dictionary(whitening, atoms.T)


def _pooling(length: int) -> np.ndarray:
    centres = (np.arange(_GRID) + 0.5) * length / _GRID - 0.5
    return np.exp(-2 * ((np.arange(length)[:, None] - centres) * _GRID / length) ** 2)


@jax.jit
def _encode(dictionary: Dictionary, images: jax.Array) -> jax.Array:
    patches = _patches(images)
    pooling = np.kron(*map(_pooling, patches.shape[2:])).astype(np.float32)
    white = dictionary.whitening.T @ patches.reshape(len(patches), -1)
    threshold = _MATCH * jnp.linalg.norm(white, axis=0, keepdims=True)
    matches = jax.nn.relu(dictionary.atoms.T @ white - threshold)
    pooled = jnp.sqrt(matches.reshape(-1, len(pooling)) @ pooling)
    return pooled.reshape(_ATOMS, len(images), -1).transpose(1, 0, 2).reshape(len(images), -1)


def patch_features(dictionary: Dictionary, images: np.ndarray) -> np.ndarray:
    """`[N, 2304]` features of standardised `[N, H, W, C]` images."""
    padded = np.pad(images, ((0, -len(images) % _BATCH), (0, 0), (0, 0), (0, 0)))
    batches = padded.reshape(-1, _BATCH, *images.shape[1:])
    return np.concatenate([np.asarray(_encode(dictionary, one)) for one in batches])[: len(images)]
