import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from peer_jax.data import images
from peer_jax.data.images import ImageFiles, load_images, natural_size, read_image

PIXELS = np.random.default_rng(0).integers(0, 256, (4, 6, 3), dtype=np.uint8)


def saved(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file


@pytest.mark.parametrize("format", ["PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation, turns", [(1, 0), (3, 2), (6, -1), (8, 1)])
def test_exif_rotation_is_applied_once(format, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    file = saved(Image.fromarray(PIXELS), format, exif=exif, lossless=True)
    np.testing.assert_array_equal(read_image(file), np.rot90(PIXELS, turns))


def test_a_camera_tag_of_the_wrong_type_does_not_stop_the_rotation():
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x0131: "editor"})
    # The software's name, relabelled as the resolution unit, which should be a number.
    tags = exif.tobytes().replace(b"\x01\x31", b"\x01\x28")
    assert read_image(saved(Image.fromarray(PIXELS), "JPEG", exif=tags)).shape == (6, 4, 3)


def test_a_rotated_photo_is_turned_before_it_is_cropped():
    photo = np.zeros((400, 800, 3), np.uint8)
    photo[:, :400] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    image = read_image(saved(Image.fromarray(photo), "JPEG", exif=exif), (20, 10))
    assert image.shape == (20, 10, 3)
    assert image[:8].min() > 250 and image[12:].max() < 5


@pytest.mark.parametrize(
    "mode, colour, format, expected",
    [
        ("1", 1, "PNG", (255, 255, 255)),
        ("L", 77, "PNG", (77, 77, 77)),
        ("P", (10, 20, 30), "GIF", (10, 20, 30)),
        ("LA", (0, 0), "PNG", (255, 255, 255)),
        ("RGBA", (255, 0, 0, 51), "PNG", (255, 204, 204)),
        ("CMYK", (255, 0, 0, 0), "TIFF", (0, 255, 255)),
        ("I;16", 100 * 257, "PNG", (100, 100, 100)),
        ("I;16B", 100 * 257, "TIFF", (100, 100, 100)),
        ("I", 100 * 257, "TIFF", (100, 100, 100)),
        ("F", 0.2, "TIFF", (51, 51, 51)),
    ],
)
def test_every_mode_becomes_the_colour_that_a_viewer_shows(mode, colour, format, expected):
    image = read_image(saved(Image.new(mode, (3, 2), colour), format))
    assert image.dtype == np.uint8
    np.testing.assert_array_equal(image, np.broadcast_to(expected, (2, 3, 3)))


def test_a_transparent_palette_entry_is_white():
    assert (read_image(saved(Image.new("P", (2, 2), 0), transparency=0)) == 255).all()


def test_values_that_would_be_clipped_are_refused():
    with pytest.raises(ValueError, match="outside 0 to 1"):
        read_image(saved(Image.new("F", (2, 2), 300.0), "TIFF"))


def test_the_crop_keeps_the_centre():
    wide = np.zeros((8, 40), np.uint8)
    wide[:, 12:28] = 200
    image = read_image(saved(Image.fromarray(wide)), (4, 4), channels=1)
    np.testing.assert_array_equal(image, np.full((4, 4, 1), 200))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "GIF", "BMP"])
@pytest.mark.parametrize("share", [0, 0.02, 0.7])
def test_a_file_that_is_cut_short_is_named(tmp_path, format, share):
    content = saved(Image.fromarray(np.tile(PIXELS, (9, 9, 1))), format).getvalue()
    path = tmp_path / "broken.img"
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(ValueError, match="broken.img cannot be read"):
        read_image(path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ValueError, match="gone.png does not exist"):
        read_image(tmp_path / "gone.png")


def test_the_pixel_limit_is_exact(monkeypatch):
    file = saved(Image.fromarray(PIXELS))
    monkeypatch.setattr(images, "MAX_PIXELS", 24)
    assert read_image(file).shape == (4, 6, 3)
    monkeypatch.setattr(images, "MAX_PIXELS", 23)
    with pytest.raises(ValueError, match="more than 23 pixels"):
        read_image(file)


@pytest.fixture
def files(tmp_path):
    pixels = np.random.default_rng(1).integers(0, 256, (12, 4, 6, 3), dtype=np.uint8)
    paths = [tmp_path / f"{row}.png" for row in range(len(pixels))]
    for path, image in zip(paths, pixels, strict=True):
        Image.fromarray(image).save(path)
    return paths, pixels


@pytest.mark.parametrize("rows", [3, slice(2, 9, 3), np.array([5, 5, 0]), np.array([], int)])
def test_lazy_images_index_like_an_array(files, rows):
    paths, pixels = files
    np.testing.assert_array_equal(ImageFiles(paths, (4, 6))[rows], pixels[rows], strict=True)


def test_threads_share_lazy_images(files):
    paths, pixels = files
    batches = np.random.default_rng(2).integers(0, 12, (40, 5))
    with ThreadPoolExecutor(8) as pool:
        read = list(pool.map(ImageFiles(paths, (4, 6)).__getitem__, batches))
    np.testing.assert_array_equal(read, pixels[batches])


def test_only_sets_over_the_memory_limit_are_lazy(files, monkeypatch):
    paths, pixels = files
    monkeypatch.setattr(images, "MEMORY_LIMIT", pixels.nbytes)
    assert isinstance(load_images(paths, (4, 6)), np.ndarray)
    assert isinstance(load_images(paths, (5, 6)), ImageFiles)
    paths[7].unlink()
    with pytest.raises(ValueError, match="7.png does not exist"):
        load_images(paths, (5, 6))


def test_only_small_images_of_one_size_keep_it(files):
    paths, _ = files
    assert natural_size(paths) == (4, 6)
    assert natural_size([*paths, saved(Image.new("L", (5, 5)))]) == (224, 224)
    assert natural_size([saved(Image.new("L", (300, 300)))]) == (224, 224)
