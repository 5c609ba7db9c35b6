import json

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load_file

from peer_jax.models.pretrained import backbone_features, load_backbone
from tests.formats import MEAN, STD, random_images, write_timm_resnet18


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resnet18")
    write_timm_resnet18(folder)
    return folder


def torch_features(weights, images):
    """torchvision's ResNet-18 in NumPy, on its own channels-first layout."""

    def windows(x, size, stride, fill=0.0):
        x = np.pad(x, [(0, 0)] * 2 + [(size // 2,) * 2] * 2, constant_values=fill)
        return sliding_window_view(x, (size, size), (2, 3))[:, :, ::stride, ::stride]

    def layer(x, conv, norm, stride=1):
        kernel = weights[f"{conv}.weight"]
        x = np.tensordot(windows(x, kernel.shape[-1], stride), kernel, ((1, 4, 5), (1, 2, 3)))
        x = (x - weights[f"{norm}.running_mean"]) / np.sqrt(weights[f"{norm}.running_var"] + 1e-5)
        return (x * weights[f"{norm}.weight"] + weights[f"{norm}.bias"]).transpose(0, 3, 1, 2)

    x = ((images / 255 - MEAN) / STD).astype(np.float32).transpose(0, 3, 1, 2)
    x = windows(layer(x, "conv1", "bn1", 2).clip(0), 3, 2, -np.inf).max((4, 5))
    for stage, index in np.ndindex(4, 2):
        at, stride = f"layer{stage + 1}.{index}", 2 if stage and not index else 1
        y = layer(layer(x, f"{at}.conv1", f"{at}.bn1", stride).clip(0), f"{at}.conv2", f"{at}.bn2")
        if stride == 2:
            x = layer(x, f"{at}.downsample.0", f"{at}.downsample.1", 2)
        x = (x + y).clip(0)
    return x.mean((2, 3))


def test_features_equal_those_of_the_source_layout(folder):
    backbone, images = load_backbone(str(folder)), random_images(5, 40)
    expected = torch_features(load_file(folder / "model.safetensors"), images)
    assert expected.std(0).mean() > 0.01
    features = backbone_features(backbone, images, batch_size=2)
    np.testing.assert_allclose(features, expected, rtol=1e-3, atol=1e-3)


def test_grey_images_are_scaled_and_repeated_over_the_colours(folder):
    backbone = load_backbone(str(folder))
    small = backbone_features(
        backbone, np.full((1, 8, 8, 1), 90, np.uint8), size=(40, 40), batch_size=2
    )
    large = backbone_features(backbone, np.full((1, 40, 40, 3), 90, np.uint8), batch_size=2)
    np.testing.assert_allclose(small, large, rtol=1e-3, atol=1e-3)
    with pytest.raises(ValueError, match="uint8 images"):
        backbone_features(backbone, np.zeros((1, 8, 8, 3)))


@pytest.mark.parametrize(
    "architecture, message",
    [("resnet50", "not those of a resnet50"), ("vit", "Use one of: resnet18, resnet50")],
)
def test_weights_of_another_network_are_refused(folder, tmp_path, architecture, message):
    config = json.loads((folder / "config.json").read_text()) | {"architecture": architecture}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "model.safetensors").symlink_to(folder / "model.safetensors")
    with pytest.raises(ValueError, match=message):
        load_backbone(str(tmp_path))


def test_missing_and_damaged_weights_are_explained(folder, tmp_path):
    (tmp_path / "config.json").symlink_to(folder / "config.json")
    with pytest.raises(FileNotFoundError, match="must hold config.json and model.safetensors"):
        load_backbone(str(tmp_path))
    (tmp_path / "model.safetensors").write_bytes(b"half a download")
    with pytest.raises(ValueError, match="is damaged"):
        load_backbone(str(tmp_path))


def test_a_failed_download_says_what_to_do(monkeypatch):
    def download(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    with pytest.raises(ValueError, match="could not be fetched.*pass a folder"):
        load_backbone("timm/resnet50.a1_in1k")
