"""Classification sets of TensorFlow Datasets, prepared and decoded once."""

import io
import re
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from peer_jax.data.assemble import assemble
from peer_jax.data.dataset import Dataset, Rows
from peer_jax.data.disk import read_rows, write_rows
from peer_jax.data.images import PHOTO_SIZE, Size, read_image

_INSTALL_TENSORFLOW = "pip install tensorflow 'numpy<2.6'"
# Labellings by people, the default first. In these sets "label" is the truth, and is all that the
# test split has.
_HUMAN_LABELS = {
    "cifar10_n": ("worse_label", "aggre_label", "random_label1", "random_label2", "random_label3"),
    "cifar100_n": ("noise_label",),
}


def is_tfds_name(name: str, data_dir: str = "") -> bool:
    """Whether TFDS has a builder of that name, or has prepared such a set in `data_dir`."""
    import tensorflow_datasets as tfds

    stem = re.split("[/:]", name)[0]
    root = Path(data_dir or tfds.core.constants.get_default_data_dir()).expanduser()
    return stem in tfds.list_builders(with_community_datasets=False) or any(
        (root / stem).glob("**/dataset_info.json")
    )


def load_tfds(name: str, labels: str = "", data_dir: str = "", size: Size | None = None) -> Dataset:
    """Loads the "train" split, with "test" or else "validation" as test data if it has labels."""
    import tensorflow_datasets as tfds

    if "://" in data_dir:
        raise ValueError(f"data_dir must be a local or mounted folder, not {data_dir}.")
    builder = tfds.builder(name, data_dir=data_dir or None, try_gcs=False)
    inputs, labels = _choose_features(builder, labels)
    decoded = Path(builder.data_dir, "decoded" + (f"-{size[0]}x{size[1]}" if size else ""))
    if not decoded.exists():
        Path(builder.data_dir_root).mkdir(parents=True, exist_ok=True)
        with FileLock(Path(builder.data_dir_root, f".{builder.name}.lock")):
            builder = _prepared(name, data_dir)
            if not decoded.exists():
                _decode(builder, inputs, size, decoded)

    truth = "label" if labels in _HUMAN_LABELS.get(builder.name, ()) else labels
    x, train = _read_split(decoded, "train")
    x_test = y_test = None
    for split in ("test", "validation"):
        if (decoded / f"{split}.npz").exists():
            rows, test = _read_split(decoded, split)
            if (test[truth] >= 0).all():
                x_test, y_test = rows, test[truth]
                break
    return assemble(
        name,
        x,
        train[labels],
        x_test=x_test,
        y_test=y_test,
        y_clean=train[truth] if truth != labels else None,
        class_names=builder.info.features[truth].names,
    )


def _class_features(builder: Any) -> list[str]:
    import tensorflow_datasets as tfds

    features = builder.info.features.items()
    return [key for key, value in features if isinstance(value, tfds.features.ClassLabel)]


def _choose_features(builder: Any, labels: str) -> tuple[str, str]:
    """The names of the input and the label. They are checked before anything is downloaded."""
    import tensorflow_datasets as tfds

    features = builder.info.features
    inputs, default = (builder.info.supervised_keys or ("image", "label"))[:2]
    feature: Any = features[inputs] if isinstance(inputs, str) and inputs in features else None
    is_array = type(feature) in (tfds.features.Tensor, tfds.features.Image) and (
        feature.np_dtype != np.str_ and feature.np_dtype != np.object_ and None not in feature.shape
    )
    if not (_is_picture(feature) or is_array):
        raise ValueError(
            f"The inputs of {builder.name} are neither images nor numeric arrays of one shape. "
            "Turn them into features and save those as an .npz file."
        )
    labels = labels or _HUMAN_LABELS.get(builder.name, (default,))[0]
    if labels not in (choices := _class_features(builder)):
        raise ValueError(
            f"{builder.name} has no class label {labels!r}. It has: {', '.join(choices) or 'none'}."
        )
    return inputs, labels


def _is_picture(feature: Any) -> bool:
    import tensorflow_datasets as tfds

    return isinstance(feature, tfds.features.Image) and feature.np_dtype == np.uint8


def _require_tensorflow(task: str) -> None:
    if find_spec("tensorflow") is None:
        raise ImportError(f"{task} needs TensorFlow. Run: {_INSTALL_TENSORFLOW}")


def _prepared(name: str, data_dir: str) -> Any:
    import tensorflow_datasets as tfds

    # A new builder, because another process may have prepared the set while this one waited.
    builder = tfds.builder(name, data_dir=data_dir or None, try_gcs=False)
    if not builder.is_prepared():
        if type(builder).__module__.startswith("tensorflow_datasets."):
            _require_tensorflow(f"Preparing {name}")
        try:
            builder.download_and_prepare(
                download_config=tfds.download.DownloadConfig(try_download_gcs=False),
                # Array records are read without TensorFlow, but their library is for Linux only.
                file_format="array_record" if find_spec("array_record") else "tfrecord",
            )
        # TFDS asserts that files to be placed by hand are there, and says how to get them.
        except (AssertionError, tfds.download.DownloadError) as error:
            raise ValueError(f"{name} could not be prepared. {error}") from error
    if "train" not in builder.info.splits:
        raise ValueError(f"{name} has no 'train' split. It has: {', '.join(builder.info.splits)}.")
    return builder


def _decode(builder: Any, inputs: str, size: Size | None, destination: Path) -> None:
    """Writes each split's inputs and class labels, and moves them into place when all are done."""
    with tempfile.TemporaryDirectory(dir=destination.parent) as scratch:
        folder = Path(scratch, "decoded")
        folder.mkdir()
        for split in {"train", "test", "validation"} & set(builder.info.splits):
            _decode_split(builder, split, inputs, size, folder)
        folder.rename(destination)


def _decode_split(builder: Any, split: str, inputs: str, size: Size | None, folder: Path) -> None:
    import tensorflow_datasets as tfds

    feature = builder.info.features[inputs]
    shape, decoders = tuple(feature.shape), None
    if picture := _is_picture(feature):
        size = size or (PHOTO_SIZE if None in shape[:2] else shape[:2])
        shape, decoders = (*size, 1 if shape[2] == 1 else 3), {inputs: tfds.decode.SkipDecoding()}
    elif size:
        raise ValueError(f"image_size does not apply to {builder.name}. Leave it unset.")
    if builder.info.file_format == tfds.core.FileFormat.TFRECORD:
        _require_tensorflow(f"Reading the TFRecord files in {builder.data_dir}")
        records = tfds.as_numpy(builder.as_dataset(split, decoders=decoders))
    else:
        records = builder.as_data_source(split, decoders=decoders)
    labels: dict[str, Any] = {key: [] for key in _class_features(builder)}

    def rows() -> Iterator[np.ndarray]:
        for record in records:
            for key, values in labels.items():
                values.append(int(record[key]))
            row = record[inputs]
            yield read_image(io.BytesIO(row), size, channels=shape[2]) if picture else row

    count = builder.info.splits[split].num_examples
    write_rows(folder / f"{split}.npy", rows(), (count, *shape), feature.np_dtype)
    np.savez(folder / f"{split}.npz", **labels)


def _read_split(decoded: Path, split: str) -> tuple[Rows, dict[str, np.ndarray]]:
    with np.load(decoded / f"{split}.npz") as labels:
        return read_rows(decoded / f"{split}.npy"), dict(labels)
