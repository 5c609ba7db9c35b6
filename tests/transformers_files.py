"""Tiny random transformers, in the files and under the names of the transformers library."""

import json

import numpy as np
from safetensors.numpy import save_file

WIDTH, HIDDEN, LAYERS, POSITIONS = 16, 32, 2, 80
WORDS = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "red", "blue", "green", "the", "car", "is", "a"]
# Each type's prefix of a block, and its query, key, value, output, two perceptron layers and norms.
_BERT = (
    "encoder.layer attention.self.query attention.self.key attention.self.value "
    "attention.output.dense intermediate.dense output.dense attention.output.LayerNorm "
    "output.LayerNorm"
)
_VIT = (
    "encoder.layer attention.attention.query attention.attention.key attention.attention.value "
    "attention.output.dense "
)
_BLOCKS = {
    "bert": _BERT,
    "roberta": _BERT,
    "mpnet": "encoder.layer attention.attn.q attention.attn.k attention.attn.v attention.attn.o "
    "intermediate.dense output.dense attention.LayerNorm output.LayerNorm",
    "distilbert": "transformer.layer attention.q_lin attention.k_lin attention.v_lin "
    "attention.out_lin ffn.lin1 ffn.lin2 sa_layer_norm output_layer_norm",
    "vit": _VIT + "intermediate.dense output.dense layernorm_before layernorm_after",
    "dinov2": _VIT + "mlp.fc1 mlp.fc2 norm1 norm2",
}


def write_transformer(folder, kind, seed=0):
    """Returns the folder's name. A text encoder knows `WORDS`, and a ViT has patches of 4."""
    folder.mkdir(exist_ok=True)
    rng, weights = np.random.default_rng(seed), {}

    def add(name, *shape, mean=0.0):
        weights[name] = np.float32(mean + 0.2 * rng.standard_normal(shape))

    def layer(name, *shape):
        add(f"{name}.weight", *shape, mean=float(len(shape) == 1))
        add(f"{name}.bias", shape[0])

    prefix, *names = _BLOCKS[kind].split()
    shapes = [(WIDTH, WIDTH)] * 4 + [(HIDDEN, WIDTH), (WIDTH, HIDDEN), (WIDTH,), (WIDTH,)]
    for number in range(LAYERS):
        for name, shape in zip(names, shapes, strict=True):
            layer(f"{prefix}.{number}.{name}", *shape)
        for branch in (1, 2) if kind == "dinov2" else ():
            add(f"{prefix}.{number}.layer_scale{branch}.lambda1", WIDTH, mean=0.5)
    config = {"num_hidden_layers": LAYERS, "hidden_size": WIDTH, "num_attention_heads": 2}
    config |= {"mlp_ratio": 2} if kind == "dinov2" else {"intermediate_size": HIDDEN}
    config |= {"hidden_act": "gelu", "layer_norm_eps": 1e-5}
    if kind == "distilbert":
        config = {"n_layers": LAYERS, "dim": WIDTH, "n_heads": 2, "hidden_dim": HIDDEN}
        config["activation"] = "gelu"

    if kind in ("vit", "dinov2"):
        config |= {"image_size": 16, "patch_size": 4}
        add("embeddings.cls_token", 1, 1, WIDTH)
        add("embeddings.position_embeddings", 1, 17, WIDTH)
        layer("embeddings.patch_embeddings.projection", WIDTH, 3, 4, 4)
        layer("layernorm", WIDTH)
        files = {"preprocessor_config": {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.3] * 3}}
    else:
        config |= {"vocab_size": len(WORDS), "max_position_embeddings": POSITIONS}
        add("embeddings.word_embeddings.weight", len(WORDS), WIDTH)
        add("embeddings.position_embeddings.weight", POSITIONS, WIDTH)
        layer("embeddings.LayerNorm", WIDTH)
        if kind == "mpnet":
            add("encoder.relative_attention_bias.weight", 32, 2)
        elif kind != "distilbert":
            add("embeddings.token_type_embeddings.weight", 2, WIDTH)
        files = {"tokenizer": _tokenizer()}
    for name, contents in (files | {"config": config | {"model_type": kind}}).items():
        (folder / f"{name}.json").write_text(json.dumps(contents))
    save_file(weights, folder / "model.safetensors")
    return str(folder)


def _tokenizer():
    ids = {word: number for number, word in enumerate(WORDS)}
    pieces = {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    return {
        "version": "1.0",
        "added_tokens": [],
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 0], "sep": ["[SEP]", 2]},
        "model": {"type": "WordPiece", "vocab": ids, "unk_token": "[UNK]", **pieces},
    }
