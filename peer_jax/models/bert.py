"""BERT-family text encoders: BERT, MiniLM, E5, DistilBERT, RoBERTa, XLM-R and MPNet."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from peer_jax.models import hub, transformer
from peer_jax.models.tokens import PADDING, Tokenizer

DEFAULT_TEXT_BACKBONE = "sentence-transformers/all-MiniLM-L6-v2"

_BERT = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "attention_out": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "expand": "intermediate.dense",
    "perceptron_out": "output.dense",
    "perceptron_norm": "output.LayerNorm",
}
_MPNET = _BERT | {
    "query": "attention.attn.q",
    "key": "attention.attn.k",
    "value": "attention.attn.v",
    "attention_out": "attention.attn.o",
    "attention_norm": "attention.LayerNorm",
}
_DISTILBERT = {
    "query": "attention.q_lin",
    "key": "attention.k_lin",
    "value": "attention.v_lin",
    "attention_out": "attention.out_lin",
    "attention_norm": "sa_layer_norm",
    "expand": "ffn.lin1",
    "perceptron_out": "ffn.lin2",
    "perceptron_norm": "output_layer_norm",
}
_DISTILBERT_CONFIG = {
    "n_layers": "num_hidden_layers",
    "dim": "hidden_size",
    "n_heads": "num_attention_heads",
    "hidden_dim": "intermediate_size",
    "activation": "hidden_act",
}
# Where each type keeps its blocks, their layers' names, and the position of its first token.
_TYPES = {
    "bert": ("encoder.layer", _BERT, 0),
    "distilbert": ("transformer.layer", _DISTILBERT, 0),
    "roberta": ("encoder.layer", _BERT, 2),
    "xlm-roberta": ("encoder.layer", _BERT, 2),
    "mpnet": ("encoder.layer", _MPNET, 2),
}


class Bert(nn.Module):
    """Classifies token ids `[B, L]`, padded with `PADDING`. Returns logits and the pooled text."""

    shape: tuple  # The fields of `transformer.Shape`.
    vocabulary: int
    max_tokens: int
    first_token: bool  # Whether a text is its first token's state, or else the mean of them all.
    distance_bias: bool  # MPNet's: attention depends on how far apart two tokens are.
    num_classes: int = 0
    dropout: float = 0.1

    def __call__(
        self, x: jax.Array, *, train: bool, where: jax.Array | None = None
    ) -> tuple[jax.Array, jax.Array]:
        texts = jnp.where(x == PADDING, PADDING, jnp.arange(len(x))[:, None])
        positions = jnp.broadcast_to(jnp.arange(x.shape[1]), x.shape)
        return self.packed(x, positions, texts, len(x), train=train)

    @nn.compact
    def packed(
        self,
        ids: jax.Array,
        positions: jax.Array,
        texts: jax.Array,
        count: int,
        size: int = 0,
        *,
        train: bool,
    ) -> tuple[jax.Array, jax.Array]:
        """The same for `count` texts that may share rows. `texts` numbers each token's text.

        Given a `size` that the tokens do not exceed in number, only attention sees the padding.
        """
        shape = transformer.Shape(*self.shape)
        width, dropout = shape.width, self.dropout if train else 0.0
        bias = jnp.where(texts[:, None, :, None] == texts[:, None, None, :], 0.0, -1e30)
        if self.distance_bias:
            table = nn.Embed(32, shape.heads, name="distances")
            bias += table(_distance_buckets(ids.shape[1])).transpose(2, 0, 1)[None]
        rows = transformer.Rows(bias)
        if size:
            real = texts.ravel() != PADDING
            places = jnp.argsort(~real, stable=True)[:size]
            rows = transformer.Rows(bias, (real.cumsum() - 1).clip(0).reshape(ids.shape), places)
            ids, positions, texts = (a.ravel()[None, places] for a in (ids, positions, texts))
        x = nn.Embed(self.vocabulary, width, name="words")(ids.clip(0).astype(int))
        x += nn.Embed(self.max_tokens, width, name="positions")(positions.clip(0))
        x = nn.LayerNorm(shape.epsilon, name="norm")(x)
        x = transformer.blocks(shape, nn.Dropout(dropout, deterministic=False)(x), rows, dropout)
        pooled = jnp.where(positions == 0, texts, PADDING) if self.first_token else texts
        members = jax.nn.one_hot(pooled.ravel(), count, axis=0)
        features = members @ x.reshape(-1, width) / members.sum(1, keepdims=True).clip(1)
        return transformer.head(features, self.num_classes), features


def _distance_buckets(length: int) -> np.ndarray:
    """16 buckets each way: one a distance below 8, and then two for each doubling."""
    offset = np.arange(length)[None] - np.arange(length)[:, None]
    edges = np.concatenate([np.arange(1, 8), 8 * 2 ** (np.arange(8) / 2)])
    return np.searchsorted(edges, np.abs(offset), side="right") + 16 * (offset > 0)


class TextBackbone(NamedTuple):
    """A pretrained text encoder with its tokeniser."""

    fields: dict[str, Any]  # Of its `Bert`.
    variables: dict[str, Any]
    tokenize: Tokenizer
    files: hub.ModelFiles

    @property
    def width(self) -> int:
        return self.fields["shape"].width


def load_text_backbone(
    source: str = DEFAULT_TEXT_BACKBONE,
    revision: str | None = None,
    max_tokens: int | None = None,
    first_token: bool | None = None,
) -> TextBackbone:
    """Loads a Hugging Face hub model, or a folder with the same files.

    `max_tokens` and `first_token` are fields of `Bert`. By default they are the publisher's.
    """
    files = hub.fetch(source, revision)
    with files.reading(f"a BERT-family text encoder such as {DEFAULT_TEXT_BACKBONE}"):
        config = {_DISTILBERT_CONFIG.get(k, k): v for k, v in files.json("config.json").items()}
        kind = config.get("model_type")
        if kind not in _TYPES or config.get("position_embedding_type", "absolute") != "absolute":
            raise ValueError(
                f"it is a {kind}. Use one of: {', '.join(_TYPES)}, with absolute positions"
            )
        prefix, names, start = _TYPES[kind]
        # A model with a head keeps its encoder under the family's name.
        tensors = {k.removeprefix(f"{kind.split('-')[-1]}."): v for k, v in files.tensors().items()}
        sentence = files.json("sentence_bert_config.json", optional=True)
        positions = tensors["embeddings.position_embeddings.weight"][start:]
        positions = positions[: max_tokens or sentence.get("max_seq_length")]
        # Every token is of the first type, so its embedding joins the positions'.
        positions = positions + tensors.get("embeddings.token_type_embeddings.weight", [0])[0]
        words = tensors["embeddings.word_embeddings.weight"]
        shape = transformer.read_shape(config, norm_first=False)
        params = {
            "words": {"embedding": words},
            "positions": {"embedding": positions},
            "norm": transformer.read_layer(tensors, "embeddings.LayerNorm"),
            "blocks": transformer.read_blocks(tensors, prefix, names, shape.layers),
        }
        if kind == "mpnet":
            params["distances"] = {"embedding": tensors["encoder.relative_attention_bias.weight"]}
        pooling = files.json("1_Pooling/config.json", optional=True)
        first = pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls"
        fields: dict[str, Any] = {
            "shape": shape,
            "vocabulary": len(words),
            "max_tokens": len(positions),
            "first_token": first if first_token is None else first_token,
            "distance_bias": kind == "mpnet",
        }
        hub.check_shapes(Bert(**fields), {"params": params}, jnp.zeros((1, 1), int), kind)
        tokenize = Tokenizer(files.require("tokenizer.json").read_bytes(), len(positions))
    return TextBackbone(fields, {"params": params}, tokenize, files)
