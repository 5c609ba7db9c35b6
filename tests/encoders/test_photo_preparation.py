import numpy as np
import pytest
from PIL import Image

from peer_jax.encoders.photos import Preparation, choose_preparation
from tests.formats import random_images
from tests.transformers_files import write_transformer


@pytest.fixture
def wide(tmp_path):
    """Two photos that are black but for the left quarter of the second."""
    pixels = np.zeros((2, 32, 128, 3), np.uint8)
    pixels[1, :, :32] = 255
    for number, photo in enumerate(pixels):
        Image.fromarray(photo).save(tmp_path / f"{number}.png")
    return [tmp_path / "0.png", tmp_path / "1.png"]


@pytest.mark.parametrize("network", [False, True])
def test_the_sides_of_a_wide_photo_count_unless_the_model_was_fitted_on_crops(
    wide, tmp_path, network
):
    backbone = write_transformer(tmp_path / "vit", "dinov2") if network else "none"
    settings = choose_preparation(
        wide, backbone=backbone, size=None, model="auto", source=""
    ).settings
    assert settings["size"] == (16 if network else 32)
    plain, marked = np.float32(Preparation(**settings)(wide, []))
    assert np.abs(plain - marked).max() > 0.1
    earlier = {key: settings[key] for key in settings.keys() - {"crop", "revision"}}
    np.testing.assert_allclose(*Preparation(**earlier)(wide, []), atol=1e-5)


def test_arrays_are_cached_by_pixels_and_shape(tmp_path):
    prepare = Preparation(18, write_transformer(tmp_path / "vit", "vit"))
    photos = random_images(5, 8)
    for x in (photos, photos[::-1], photos.reshape(5, 4, 16, 3), photos[..., :1]):
        np.testing.assert_allclose(prepare(x, []), prepare(x, [], cache=False), atol=1e-5)
