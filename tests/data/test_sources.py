import re
import tarfile

import numpy as np
import pytest

from peer_jax.data import images
from peer_jax.data.images import ImageFiles
from peer_jax.data.sources import load_dataset
from tests.formats import random_images, write_clothing1m, write_idx, write_image_folder

X = np.arange(12.0).reshape(4, 3)
Y = np.array([0, 1, 1, 0])


def load_arrays(tmp_path, labels="", **arrays):
    np.savez(tmp_path / "data.npz", **arrays)
    return load_dataset(str(tmp_path / "data.npz"), labels=labels)


def test_digits_hold_out_a_quarter_of_each_class():
    digits = load_dataset("digits")
    train, test = np.bincount(digits.y), np.bincount(digits.y_test)
    assert (train + test).sum() == 1797
    assert np.abs(test - (train + test) / 4).max() < 1
    assert not {row.tobytes() for row in digits.x} & {row.tobytes() for row in digits.x_test}


@pytest.mark.parametrize(
    "y, names, indices",
    [
        ([7, 1, 10, 7], ("1", "7", "10"), [1, 0, 2, 1]),
        ([[2.0], [0.0], [2.0], [1.0]], ("0", "1", "2"), [2, 0, 2, 1]),
        ([True, False, True, True], ("0", "1"), [1, 0, 1, 1]),
        (["10", "2", "1", "2"], ("1", "2", "10"), [2, 1, 0, 1]),
        (["NA", "été", "cat", "NA"], ("NA", "cat", "été"), [0, 2, 1, 0]),
        ([b"b", b"a", b"b", b"a"], ("a", "b"), [1, 0, 1, 0]),
    ],
)
def test_labels_become_indices_into_their_own_names(tmp_path, y, names, indices):
    data = load_arrays(tmp_path, x=X, y=y, x_test=X[:1], y_test=y[:1])
    assert data.class_names == names
    np.testing.assert_array_equal(data.y, np.int32(indices), strict=True)
    assert data.y_test.tolist() == indices[:1]


def test_another_label_array_can_be_chosen(tmp_path):
    data = load_arrays(tmp_path, "y_vote", x=np.ones((4, 5, 5)), y=Y, y_vote=1 - Y, y_clean=Y)
    assert (data.y.tolist(), data.y_clean.tolist()) == ([1, 0, 0, 1], [0, 1, 1, 0])
    assert data.x.shape == (4, 5, 5, 1) and data.x_test is None


@pytest.mark.parametrize(
    "arrays, message",
    [
        ({"X": X, "y": Y}, "no array 'x'. It has: X, y"),
        ({"x": X, "y": Y[:3]}, "one class for each row"),
        ({"x": X, "y": np.eye(4)}, "one class for each row"),
        ({"x": X, "y": [0, 1, -1, 0]}, "row 2 (from 0) has the label -1"),
        ({"x": X, "y": [0, 0.5, 1, 0]}, "has the label 0.5"),
        ({"x": X, "y": [0, np.nan, 1, 0]}, "has the label nan"),
        ({"x": X, "y": np.array([0, "a", None, 1])}, "plain arrays"),
        ({"x": np.where(X == 7, np.inf, X), "y": Y}, "row 2 (from 0) holds a NaN or an infinity"),
        ({"x": X[:0], "y": Y[:0]}, "at least one row"),
        ({"x": X[:, 0], "y": Y}, "features (N, D)"),
        ({"x": X, "y": Y, "x_test": X}, "must come together"),
        ({"x": X, "y": Y, "x_test": X[:, :2], "y_test": Y}, "must be the same"),
        ({"x": X, "y": Y, "y_clean": Y.astype(str)}, "all text or all numbers"),
    ],
)
def test_a_bad_npz_is_explained(tmp_path, arrays, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        load_arrays(tmp_path, **arrays)


@pytest.mark.parametrize("name", ["data.npz", "data.tar.xz", "data.txt"])
def test_a_file_of_something_else_is_named(tmp_path, name):
    (tmp_path / name).write_text("hello")
    with pytest.raises(ValueError, match=name):
        load_dataset(str(tmp_path / name), data_dir=str(tmp_path))


def test_an_option_that_would_be_ignored_is_refused():
    with pytest.raises(ValueError, match="labels='y_vote' does not apply"):
        load_dataset("digits", labels="y_vote")


@pytest.mark.parametrize("ending", ["-idx{}-ubyte", "-idx{}-ubyte.gz", ".idx{}-ubyte"])
def test_idx_files_are_read_under_each_of_their_names(tmp_path, ending):
    pixels = random_images(4, 5)[..., 0]
    for split, rows in (("train", 4), ("t10k", 2)):
        write_idx(tmp_path / f"{split}-images{ending.format(3)}", pixels[:rows])
        write_idx(tmp_path / f"{split}-labels{ending.format(1)}", Y[:rows].astype(">i4"), 0x0C)
    data = load_dataset(str(tmp_path))
    np.testing.assert_array_equal(data.x, pixels[..., None], strict=True)
    assert (data.y.tolist(), data.y_test.tolist()) == ([0, 1, 1, 0], [0, 1])

    labels = tmp_path / f"t10k-labels{ending.format(1)}"
    labels.write_bytes(labels.read_bytes()[:-4])
    with pytest.raises(ValueError, match="t10k-labels.* is cut short"):
        load_dataset(str(tmp_path))
    labels.unlink()
    with pytest.raises(FileNotFoundError, match="lacks t10k-labels"):
        load_dataset(str(tmp_path))


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "pets"
    write_image_folder(
        folder,
        "train",
        random_images(3, 8),
        label=["dog", "NA", "dog"],
        vote=["cat", "cat", "NA"],
        label_clean=["cat", "NA", "dog"],
    )
    write_image_folder(folder, "test", random_images(2, 8, seed=1), label=["NA", "cat"])
    return folder


def test_an_image_folder_gives_its_pixels_and_each_labelling(folder):
    data = load_dataset(str(folder))
    np.testing.assert_array_equal(data.x, random_images(3, 8))
    np.testing.assert_array_equal(data.x_test, random_images(2, 8, seed=1))
    assert data.class_names == ("cat", "dog", "NA")
    assert [y.tolist() for y in (data.y, data.y_clean, data.y_test)] == [
        [1, 2, 1],
        [0, 2, 1],
        [2, 0],
    ]
    voted = load_dataset(str(folder), labels="vote", image_size=4)
    assert voted.y.tolist() == [0, 0, 2] and voted.x_test.shape == (2, 4, 4, 3)


@pytest.mark.parametrize(
    "text, message",
    [
        ("path,class\ntrain/0.png,dog\n", "no column .label."),
        ("path,label\ntrain/0.png,dog\ntrain/1.png,\n", "data row 2, column .label. is empty"),
        ("path,label\ntrain/0.png,dog\ntrain/9.png,cat\n", "9.png does not exist"),
    ],
)
def test_a_bad_image_list_is_explained(folder, text, message):
    (folder / "train.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        load_dataset(str(folder))


def test_an_archive_is_unpacked_again_only_when_it_changes(folder, tmp_path):
    def pack():
        with tarfile.open(tmp_path / "pets.tar.xz", "w:xz") as archive:
            archive.add(folder, "pets")

    def load():
        return load_dataset(str(tmp_path / "pets.tar.xz"), data_dir=str(tmp_path / "cache"))

    pack()
    assert load().y.tolist() == load().y.tolist() == [1, 2, 1]
    assert len(list(tmp_path.glob("cache/unpacked/*/pets"))) == 1
    (folder / "test.csv").unlink()
    pack()
    assert load().x_test is None


def test_clothing1m_trains_on_noisy_labels_and_tests_on_clean_ones(tmp_path, monkeypatch):
    write_clothing1m(tmp_path, 16, 3)
    monkeypatch.setattr(images, "MEMORY_LIMIT", 0)
    data = load_dataset(str(tmp_path))
    assert isinstance(data.x, ImageFiles) and data.x.shape == (16, 224, 224, 3)
    assert len(data.class_names) == 14 and data.class_names[13] == "Garment 13"
    assert data.y.tolist() == [*range(14), 0, 1] and data.y_test.tolist() == [3, 4, 5]
    assert data.x[np.array([15, 2])].mean((1, 2, 3)).tolist() == [30, 4]
    assert data.x_test[np.array([0])].mean() == 32


@pytest.mark.parametrize(
    "file, text, message",
    [
        (
            "noisy_train_key_list.txt",
            "images/new.jpg",
            "lists images/new.jpg, which noisy_label_kv",
        ),
        ("clean_label_kv.txt", "images/new.jpg", "path and its class number"),
        ("category_names_eng.txt", "Shirt\nVest", "label 4 is outside 0..1"),
    ],
)
def test_clothing1m_lists_that_disagree_are_explained(tmp_path, file, text, message):
    write_clothing1m(tmp_path, 3, 1)
    (tmp_path / file).write_text(text)
    with pytest.raises(ValueError, match=message):
        load_dataset(str(tmp_path))
