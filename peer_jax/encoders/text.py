"""From texts to a pretrained sentence encoder's vectors."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from peer_jax.encoders.cache import FeatureCache
from peer_jax.models.bert import DEFAULT_TEXT_BACKBONE, Bert, load_text_backbone
from peer_jax.models.parallel import each_batch
from peer_jax.models.tokens import PADDING

__all__ = ["DEFAULT_TEXT_BACKBONE", "TextEncoder"]

_CHUNK = 1024  # The most work that an interruption loses.
_BATCH_TOKENS = 1024
_BATCH_TEXTS = 128
_SHORT_ROW = 64  # Attention costs the square of a row's length, so short texts get short rows.


class TextEncoder:
    """Turns texts into unit vectors. `settings` are JSON values from which it can be made again.

    Args:
      backbone: a BERT-family model on the Hugging Face hub, or a folder with its files.
      revision: the hub's commit, branch or tag.
      weights_sha256: weights with another checksum are refused.
      max_tokens: how much of a text is read. By default, the publisher's limit.
      first_token: whether a text's vector is its first token's or the mean of all. By default, as
        the publisher has it.
    """

    def __init__(
        self,
        backbone: str = DEFAULT_TEXT_BACKBONE,
        revision: str | None = None,
        weights_sha256: str | None = None,
        max_tokens: int | None = None,
        first_token: bool | None = None,
    ):
        self.backbone = load_text_backbone(backbone, revision, max_tokens, first_token)
        self.settings: dict[str, Any] = self.backbone.files.settings(weights_sha256)
        # These come from small files that a copy of the model may lack.
        self.settings |= {key: self.backbone.fields[key] for key in ("max_tokens", "first_token")}
        self.width = self.backbone.width

    def __call__(self, texts: Sequence[str], notes: list[str], *, cache: bool = True) -> np.ndarray:
        """float32 `[len(texts), width]`. A long text is read up to the encoder's limit."""
        network, tokenize = Bert(**self.backbone.fields), self.backbone.tokenize
        texts = list(texts)
        keys, cut = [], 0
        for ids in tokenize(texts):
            keys.append(hashlib.sha256(ids.tobytes()).digest())
            cut += len(ids) == network.max_tokens
        if cut:
            notes.append(
                f"The text encoder reads a text's first {network.max_tokens} tokens, and "
                f"{cut:,} of {len(texts):,} texts reach that limit."
            )
        variables = jax.device_put(self.backbone.variables)

        def compute(rows: list[int]) -> np.ndarray:
            x = np.empty((len(rows), self.width), np.float32)
            tokens = list(tokenize(texts[row] for row in rows))
            batches = list(_batches(tokens, network.max_tokens))
            outputs = each_batch(partial(_encode, network, variables), [b for _, b in batches])
            for (members, _), vectors in zip(batches, outputs, strict=True):
                x[members] = vectors[: len(members)]
            return x / np.linalg.norm(x, axis=1, keepdims=True).clip(1e-12)

        shape = self.backbone.fields["shape"]
        recipe = [self.settings["weights_sha256"], shape.heads, shape.epsilon, network.first_token]
        store = FeatureCache(recipe if cache else None, notes)
        faster = "--backbone none uses n-grams alone, which is far faster."
        return store.features(
            keys, compute, width=self.width, chunk=_CHUNK, name="texts", faster=faster
        )


def _batches(tokens: list[np.ndarray], max_tokens: int) -> Iterator[tuple[list[int], np.ndarray]]:
    """Packs texts side by side into batches of two shapes, which leaves little padding.

    Yields:
      Which texts are in a batch, and their ids, positions and numbers: `[3, rows, length]`.
    """
    waiting: list[list[int]] = [[] for _ in range(max_tokens + 1)]
    for text, ids in enumerate(tokens):
        waiting[len(ids)].append(text)
    while any(waiting):
        length = max_tokens if any(waiting[_SHORT_ROW + 1 :]) else min(_SHORT_ROW, max_tokens)
        batch = np.full((3, max(1, _BATCH_TOKENS // length), length), PADDING, np.int32)
        members: list[int] = []
        for row in batch.swapaxes(0, 1):
            start = 0
            for size in range(length, -1, -1):  # The longest that still fits goes next.
                while waiting[size] and start + size <= length and len(members) < _BATCH_TEXTS:
                    text, stop = waiting[size].pop(), start + size
                    row[:, start:stop] = tokens[text], np.arange(size), np.full(size, len(members))
                    members.append(text)
                    start = stop
        yield members, batch


@partial(jax.jit, static_argnums=0)
def _encode(network: Bert, variables: Any, batch: jax.Array) -> jax.Array:
    outputs: Any = network.apply(variables, *batch, _BATCH_TEXTS, train=False, method="packed")
    return outputs[1]
