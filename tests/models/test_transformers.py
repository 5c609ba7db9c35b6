"""Each expected value is from transformers 5.27, given the same files and inputs."""

import json

import numpy as np
import pytest

from peer_jax.encoders.text import TextEncoder
from peer_jax.models.bert import Bert, load_text_backbone
from peer_jax.models.pretrained import backbone_features, load_backbone
from tests.transformers_files import write_transformer

TEXTS = ["the car is red", "a blue car " * 24]


def pixels(height, width):
    return np.uint8(np.arange(height * width * 3).reshape(1, height, width, 3) ** 2 % 251)


@pytest.mark.parametrize(
    "kind, expected",
    [
        ("bert", [[-0.0344, -0.4267, 0.0181], [-0.0653, -0.4118, 0.0229]]),
        ("roberta", [[-0.0259, -0.4965, 0.0422], [-0.0681, -0.415, 0.0164]]),
        ("mpnet", [[0.2067, -0.3159, 0.1487], [0.1181, -0.0802, 0.1692]]),
        ("distilbert", [[0.159, -0.177, 0.1303], [0.1111, -0.0551, 0.1774]]),
    ],
)
def test_text_encoders_match_transformers_packed_and_padded(tmp_path, kind, expected):
    encoder = TextEncoder(write_transformer(tmp_path, kind))
    np.testing.assert_allclose(encoder(TEXTS, [], cache=False)[:, :3], expected, atol=1e-4)
    fields, variables, tokenize, _ = encoder.backbone
    _, x = Bert(**fields).apply(variables, tokenize.padded(TEXTS), train=False)
    np.testing.assert_allclose(x[:, :3] / np.linalg.norm(x, axis=1)[:, None], expected, atol=1e-4)


def test_the_publishers_pooling_and_limit_hold_and_are_recorded(tmp_path):
    folder = write_transformer(tmp_path, "bert")
    (pooling := tmp_path / "1_Pooling/config.json").parent.mkdir()
    pooling.write_text(json.dumps({"pooling_mode_cls_token": True}))
    (limit := tmp_path / "sentence_bert_config.json").write_text('{"max_seq_length": 6}')
    settings = TextEncoder(folder).settings
    pooling.unlink(), limit.unlink()
    x = TextEncoder(**settings)(["the car is red or blue"], [], cache=False)
    np.testing.assert_allclose(x[0, :3], [-0.0339, -0.2984, -0.0083], atol=1e-4)


@pytest.mark.parametrize(
    "kind, expected",
    [
        ("vit", [[0.1494, -1.1447, -0.4542], [0.9791, -0.1632, -1.0445]]),
        ("dinov2", [[-0.3814, -1.5269, -1.1117], [-0.6413, -1.3947, -1.2894]]),
    ],
)
def test_vits_match_transformers_at_their_own_size_and_another(tmp_path, kind, expected):
    backbone = load_backbone(write_transformer(tmp_path, kind))
    x = [backbone_features(backbone, pixels(*size))[0, :3] for size in ((16, 16), (12, 28))]
    np.testing.assert_allclose(x, expected, atol=1e-4)


def test_the_default_photo_backbone_from_the_hub():
    x = backbone_features(load_backbone(), pixels(56, 56))
    np.testing.assert_allclose(x[0, :3], [0.8137, 1.9187, 2.6368], atol=1e-3)


def test_the_default_text_backbone_from_the_hub_at_a_recorded_revision():
    settings = json.loads(json.dumps(TextEncoder().settings))
    assert len(bytes.fromhex(settings["revision"])) == 20
    x = TextEncoder(**settings)(["My card was charged twice.", ""], [], cache=False)
    expected = [[0.0238, 0.0134, 0.0028], [-0.1188, 0.0483, -0.0025]]
    np.testing.assert_allclose(x[:, :3], expected, atol=1e-4)


def test_a_model_of_the_other_kind_or_a_damaged_one_is_explained(tmp_path):
    text, photo = (write_transformer(tmp_path / kind, kind) for kind in ("bert", "vit"))
    with pytest.raises(ValueError, match="not an image network.*it is a bert"):
        load_backbone(text)
    with pytest.raises(ValueError, match="not a BERT-family text encoder.*it is a vit"):
        load_text_backbone(photo)
    (tmp_path / "bert/tokenizer.json").write_text("{}")
    with pytest.raises(ValueError, match="tokenizer.json cannot be read"):
        load_text_backbone(text)
