"""Compares the pretrained encoders' features with those of the publishers' own code.

python experiments/check_pretrained.py [NAME ...]

It needs `pip install torch transformers`, and timm for the ResNets.
"""

import sys
from pathlib import Path

import jax
import numpy as np
import sklearn.datasets
import torch
import transformers

from peer_jax.data.images import ImageFiles
from peer_jax.encoders.text import TextEncoder
from peer_jax.models import hub
from peer_jax.models.pretrained import backbone_features, load_backbone
from peer_jax.run.tables import markdown_table

NAMES = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "intfloat/e5-small-v2",
    "google-bert/bert-base-cased",
    "distilbert/distilbert-base-uncased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "facebook/dinov2-small",
    "google/vit-base-patch16-224",
    "timm/resnet18.a1_in1k",
    "timm/resnet50.a1_in1k",
]
TEXTS = [
    "My card was charged twice.",
    "",
    "Die Straßenbahn fährt heute nicht. 今天电车停运。🚋",
    " ".join(f"Sentence {number} is one of very many." for number in range(200)),
]


def text_features(name: str) -> tuple[np.ndarray, np.ndarray]:
    encoder = TextEncoder(name)
    tokenize = transformers.AutoTokenizer.from_pretrained(name)
    limit = encoder.backbone.fields["max_tokens"]
    tokens = tokenize(TEXTS, padding=True, truncation=True, max_length=limit, return_tensors="pt")
    states = transformers.AutoModel.from_pretrained(name)(**tokens).last_hidden_state
    theirs = torch.nn.functional.normalize((states * tokens.attention_mask[..., None]).sum(1))
    return encoder(TEXTS, [], cache=False), theirs.numpy()


def image_features(name: str) -> tuple[np.ndarray, np.ndarray]:
    """At the network's own size, and at a wide one for which positions are interpolated."""
    backbone, ours, theirs = load_backbone(name), [], []
    files = sorted((Path(sklearn.datasets.__file__).parent / "images").glob("*.jpg"))
    for size in (backbone.size, (112, 336)):
        photos = ImageFiles(files, size)[:]
        x = torch.tensor(np.float32((photos / 255 - backbone.mean) / backbone.std))
        ours.append(backbone_features(backbone, photos, batch_size=len(files)))
        theirs.append(their_network(name, backbone.architecture)(x.permute(0, 3, 1, 2)).numpy())
    return np.concatenate(ours), np.concatenate(theirs)


def their_network(name: str, architecture: str):
    if architecture != "vit":
        import timm

        return timm.create_model(f"hf-hub:{name}", pretrained=True, num_classes=0).eval()
    model = transformers.AutoModel.from_pretrained(name)
    options = {"interpolate_pos_encoding": True} if model.config.model_type == "vit" else {}
    return lambda x: model(x, **options).last_hidden_state[:, 0]


def compare(name: str) -> list[str]:
    is_text = (hub.fetch(name).folder / "tokenizer.json").exists()
    with torch.no_grad():
        ours, theirs = (text_features if is_text else image_features)(name)
    return [f"`{name}`", f"{np.abs(theirs).max():.2f}", f"{np.abs(ours - theirs).max():.0e}"]


if __name__ == "__main__":
    jax.config.update("jax_default_matmul_precision", "highest")
    transformers.logging.set_verbosity_error()
    rows = map(compare, sys.argv[1:] or NAMES)
    print(markdown_table(["Weights", "Largest feature", "Largest difference"], rows))
