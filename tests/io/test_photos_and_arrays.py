import numpy as np
import pytest

from peer_jax.io.options import ReadOptions
from peer_jax.io.read import read_like, read_training


def read(path, notes=None, **flags):
    return read_training(str(path), ReadOptions(**flags), [] if notes is None else notes)


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_class_folders(tmp_path):
    touch(tmp_path, "cat/a.JPG", "cat/2020/b.png", "dog/c.webp", "loose.jpg", "dog/d.heic")
    touch(tmp_path, "dog/._c.webp", ".thumbnails/e.png", "__MACOSX/f.jpg", "cat/Thumbs.db")
    (tmp_path / "dog/circle").symlink_to(tmp_path)
    inputs = read(tmp_path, notes := [])
    paths = ["cat/2020/b.png", "cat/a.JPG", "dog/c.webp", "loose.jpg"]
    assert inputs.keys["path"].to_pylist() == paths
    assert inputs.x == [tmp_path / path for path in paths]
    assert inputs.labels.to_pylist() == ["cat", "cat", "dog", ""]
    assert "2 files" in notes[0] and "'.heic'" in notes[0]


def test_splits_are_not_mistaken_for_classes(tmp_path):
    touch(tmp_path, "train/cat/a.jpg", "test/cat/b.jpg")
    with pytest.raises(ValueError, match="splits 'test', 'train'"):
        read(tmp_path)


@pytest.mark.parametrize("flags", [{}, {"id": "file"}, {"image": "file"}])
def test_a_table_of_paths_uses_only_the_photos(tmp_path, flags):
    touch(tmp_path, "in/a.jpg", "in/b.jpg")
    (path := tmp_path / "t.csv").write_text("file,label,truth\nin/a.jpg,x,y\nin\\b.jpg,y,y\n")
    inputs = read(path, notes := [], **flags)
    assert inputs.x == [tmp_path / "in/a.jpg", tmp_path / "in/b.jpg"]
    assert list(inputs.keys) == ["file"]
    assert "not 'truth'" in notes[0]


def test_paths_that_lead_nowhere(tmp_path):
    touch(tmp_path, "in/a.jpg", "in/b.jpg")
    (path := tmp_path / "t.csv").write_text("file,size,label\na.jpg,0.5,x\nb.jpg,2,y\n")
    with pytest.raises(ValueError, match="row 1, column 'file': there is no file 'a.jpg'"):
        read(path)
    assert read(path, image_root=str(tmp_path / "in")).x[1] == tmp_path / "in/b.jpg"
    for flags in ({"id": "file"}, {"ignore": ("file",)}):
        assert [column.name for column in read(path, **flags).x.typed] == ["size"]


def test_a_leading_slash_stands_for_the_image_root_unless_the_path_is_absolute(tmp_path):
    touch(tmp_path, "in/cats/a.jpg", "b.jpg")
    (path := tmp_path / "t.csv").write_text(f"file,label\n/cats/a.jpg,x\n{tmp_path}/b.jpg,y\n")
    found = read(path, image_root=str(tmp_path / "in")).x
    assert found == [tmp_path / "in/cats/a.jpg", tmp_path / "b.jpg"]


def test_npz_labels_may_be_negative_or_missing(tmp_path):
    x = np.arange(12).reshape(3, 2, 2)
    np.savez(path := tmp_path / "a.npz", x=x, y=[-1, 1, np.nan], x_test=x[:1], y_test=[1])
    inputs = read(path)
    np.testing.assert_array_equal(inputs.x, x[..., None])
    assert inputs.labels.to_pylist() == ["-1", "1", ""]
    assert inputs.test.labels.to_pylist() == ["1"]

    np.savez(path, x=x[:2])
    assert read_like(str(path), inputs.layout, ReadOptions(), []).keys["index"].to_pylist() == [
        0,
        1,
    ]
    np.savez(path, x=x[:, 0])
    with pytest.raises(ValueError, match=r"shape \(2,\).*shape \(2, 2, 1\)"):
        read_like(str(path), inputs.layout, ReadOptions(), [])


@pytest.mark.parametrize(
    "arrays, message",
    [
        ({"x": [[1], [np.inf]], "y": [0, 1]}, "row 1"),
        ({"x": [[1], [2]], "y": np.eye(2)}, "each of the 2 rows needs one"),
        ({"x": [[1], [2]], "y": np.array([{}, {}])}, "plain arrays"),
        ({"x": np.zeros((2, 1025, 1024), bool), "y": [0, 1]}, "limit of 1,048,576 pixels"),
    ],
)
def test_bad_archives(tmp_path, arrays, message):
    np.savez(path := tmp_path / "a.npz", **arrays)
    with pytest.raises(ValueError, match=message):
        read(path)


def test_a_named_data_set_brings_its_test_split():
    inputs = read("digits")
    assert (len(inputs.x), len(inputs.test.x)) == (1347, 450)
    assert set(inputs.labels.to_pylist()) == set("0123456789")
