import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds
from tensorflow_datasets.image_classification import mnist

from peer_jax.data import images
from peer_jax.data.disk import DiskRows
from peer_jax.data.sources import load_dataset
from tests.formats import random_images, write_cifar
from tests.mirror import serve_to_tfds

DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")
IMAGES = random_images(20)


@pytest.fixture
def site(tmp_path, monkeypatch):
    (tmp_path / "site").mkdir()
    with serve_to_tfds(tmp_path / "site", monkeypatch):
        yield tmp_path / "site"


@pytest.fixture
def data_dir(tmp_path):
    return str(tmp_path / "tfds")


def original_rows(x, originals=IMAGES):
    """Where each image was before TFDS shuffled it. Pixels must be exactly equal."""
    positions = {image.tobytes(): row for row, image in enumerate(originals)}
    rows = np.array([positions[image.tobytes()] for image in x[np.arange(len(x))]])
    assert len(set(rows)) == len(originals)
    return rows


@pytest.mark.skipif(not DEBIAN_FASHION.exists(), reason="needs Debian's dataset-fashion-mnist")
def test_the_real_fashion_mnist_builder_gives_the_idx_files_rows(site, data_dir, monkeypatch):
    shutil.copytree(DEBIAN_FASHION, site, dirs_exist_ok=True)
    monkeypatch.setattr(mnist, "_TRAIN_EXAMPLES", 200)
    monkeypatch.setattr(mnist, "_TEST_EXAMPLES", 50)
    data, idx = load_dataset("fashion_mnist", data_dir=data_dir), load_dataset(str(DEBIAN_FASHION))
    assert data.x.shape == (200, 28, 28, 1) and data.class_names[1] == "Trouser"
    np.testing.assert_array_equal(data.y, idx.y[original_rows(data.x, idx.x[:200])])
    np.testing.assert_array_equal(
        data.y_test, idx.y_test[original_rows(data.x_test, idx.x_test[:50])]
    )


def test_cifar10_is_decoded_once_and_streams_when_it_is_large(site, data_dir, monkeypatch):
    write_cifar(site, 10, IMAGES, np.arange(20) % 10)
    data = load_dataset("cifar10", data_dir=data_dir)
    np.testing.assert_array_equal(data.y, original_rows(data.x) % 10)
    assert data.class_names[9] == "class9" and data.y_clean is None
    assert load_dataset("cifar10", data_dir=data_dir, image_size=8).x.shape == (20, 8, 8, 3)

    (site / "cifar-10-binary.tar.gz").unlink()
    for records in Path(data_dir).glob("cifar10/*/*record*"):
        records.unlink()
    monkeypatch.setattr(images, "MEMORY_LIMIT", 1000)
    again = load_dataset("cifar10", data_dir=data_dir)
    assert isinstance(again.x, DiskRows) and again.x.shape == data.x.shape
    np.testing.assert_array_equal(again.x[np.array([7, 2])], data.x[[7, 2]], strict=True)


def test_cifar100_has_fine_and_coarse_labels(site, data_dir):
    write_cifar(site, 100, IMAGES, np.arange(20) * 5 + 1)
    fine = load_dataset("cifar100", data_dir=data_dir)
    coarse = load_dataset("cifar100", labels="coarse_label", data_dir=data_dir)
    assert (len(fine.class_names), len(coarse.class_names)) == (100, 20)
    np.testing.assert_array_equal(fine.y, original_rows(fine.x) * 5 + 1)
    np.testing.assert_array_equal(coarse.y_test, original_rows(coarse.x_test))


def test_cifar10n_trains_on_human_labels_and_tests_on_true_ones(site, data_dir):
    truth = np.arange(20) % 10
    write_cifar(site, 10, IMAGES, truth)
    with pytest.raises(ValueError, match="side_info_cifar10N.csv"):
        load_dataset("cifar10_n", data_dir=data_dir)

    manual = Path(data_dir, "downloads", "manual")
    manual.mkdir(parents=True, exist_ok=True)
    # The columns are the clean, aggregate, worst and three random labels.
    human = (truth[:, None] + np.arange(6)[None]) % 10
    np.savetxt(manual / "CIFAR-10_human_annotations.csv", human, "%d", ",", header="labels")
    np.savetxt(manual / "side_info_cifar10N.csv", np.ones((2, 7)), "%d", ",", header="workers")
    np.save(manual / "image_order_c10.npy", np.arange(20))
    for labels, column in [("", 2), ("aggre_label", 1)]:
        data = load_dataset("cifar10_n", labels=labels, data_dir=data_dir)
        rows = original_rows(data.x)
        np.testing.assert_array_equal(data.y, human[rows, column])
        np.testing.assert_array_equal(data.y_clean, truth[rows])
        np.testing.assert_array_equal(data.y_test, truth[original_rows(data.x_test)])


def test_a_set_already_prepared_as_tfrecords_is_read(site, data_dir):
    write_cifar(site, 10, IMAGES, np.arange(20) % 10)
    tfds.builder("cifar10", data_dir=data_dir).download_and_prepare(file_format="tfrecord")
    data = load_dataset("cifar10", data_dir=data_dir)
    np.testing.assert_array_equal(data.y, original_rows(data.x) % 10)


class Measurements(tfds.core.GeneratorBasedBuilder):
    """Feature vectors, with a test split whose labels are withheld."""

    VERSION = tfds.core.Version("1.0.0")

    def _info(self):
        features = {
            "values": tfds.features.Tensor(shape=(2,), dtype=np.float32),
            "kind": tfds.features.ClassLabel(names=["even", "odd"]),
        }
        return self.dataset_info_from_configs(
            features=tfds.features.FeaturesDict(features), supervised_keys=("values", "kind")
        )

    def _split_generators(self, dl_manager):
        return {
            "train": self._generate_examples(6, True),
            "test": self._generate_examples(4, False),
            "validation": self._generate_examples(3, True),
        }

    def _generate_examples(self, rows, labelled):
        for n in range(rows):
            yield n, {"values": np.float32([n, 0.5]), "kind": n % 2 if labelled else -1}


def test_feature_vectors_load_and_an_unlabelled_test_split_is_passed_over(site, data_dir):
    data = load_dataset("measurements", data_dir=data_dir)
    assert (data.x.shape, data.x_test.shape) == ((6, 2), (3, 2))
    np.testing.assert_array_equal(data.y_test, data.x_test[:, 0] % 2)


@pytest.mark.parametrize(
    "name, labels, message",
    [
        ("cifar10", "lable", "no class label 'lable'. It has: label"),
        ("imdb_reviews", "", "neither images nor numeric arrays"),
        ("cifar_10", "", "neither a path nor the name"),
        ("cifar10/big", "", "big"),
        ("cifar10", "", "could not be prepared"),
    ],
)
def test_mistakes_are_explained(site, data_dir, name, labels, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        load_dataset(name, labels=labels, data_dir=data_dir)


def test_only_preparing_a_stock_set_needs_tensorflow(site, data_dir):
    write_cifar(site, 10, IMAGES, np.arange(20) % 10)
    write_cifar(site, 100, IMAGES, np.arange(20))
    tfds.builder("cifar10", data_dir=data_dir).download_and_prepare(file_format="array_record")
    script = f"""
import sys, pytest
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name == "tensorflow" else find(name, *rest)
from peer_jax.data.sources import load_dataset
from tests.mirror import serve_to_tfds
with serve_to_tfds({str(site)!r}, pytest.MonkeyPatch()):
    print(load_dataset("cifar10", data_dir={data_dir!r}).x.shape)
    load_dataset("cifar100", data_dir={data_dir!r})
"""
    root = Path(__file__).parents[2]
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=root
    )
    assert "(20, 32, 32, 3)" in result.stdout, result.stderr
    assert "needs TensorFlow. Run: pip install" in result.stderr.splitlines()[-1]
