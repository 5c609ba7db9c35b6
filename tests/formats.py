"""Small data sets and random weights, in the formats in which the real ones are published."""

import gzip
import io
import json
import struct
import tarfile

import numpy as np
from PIL import Image
from safetensors.numpy import save_file

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def random_images(rows, size=32, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (rows, size, size, 3), dtype=np.uint8)


def write_idx(path, values, type_code=0x08):
    header = struct.pack(f">HBB{values.ndim}I", 0, type_code, values.ndim, *values.shape)
    content = header + values.tobytes()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def write_cifar(folder, classes, images, labels):
    """The binary archive of CIFAR-10 or -100. Both splits hold the same rows."""
    planes = images.transpose(0, 3, 1, 2).reshape(len(images), -1)
    names = "\n".join(f"class{index}" for index in range(classes)).encode()
    if classes == 10:
        records = np.column_stack([labels, planes]).astype(np.uint8)
        files = {f"data_batch_{n + 1}.bin": p for n, p in enumerate(np.array_split(records, 5))}
        files |= {"test_batch.bin": records, "batches.meta.txt": names}
        prefix = "cifar-10-batches-bin"
    else:
        records = np.column_stack([labels // 5, labels, planes]).astype(np.uint8)
        coarse = "\n".join(f"group{index}" for index in range(20)).encode()
        files = {"train.bin": records, "test.bin": records}
        files |= {"fine_label_names.txt": names, "coarse_label_names.txt": coarse}
        prefix = "cifar-100-binary"
    with tarfile.open(folder / f"cifar-{classes}-binary.tar.gz", "w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"{prefix}/{name}")
            member.size = len(bytes(content))
            archive.addfile(member, io.BytesIO(bytes(content)))


def write_image_folder(folder, split, images, **columns):
    (folder / split).mkdir(parents=True)
    lines = [",".join(["path", *columns])]
    for row, image in enumerate(images):
        Image.fromarray(image).save(folder / split / f"{row}.png")
        lines.append(",".join([f"{split}/{row}.png", *(str(c[row]) for c in columns.values())]))
    (folder / f"{split}.csv").write_text("\n".join(lines) + "\n", "utf-8")


def write_clothing1m(folder, rows, test_rows):
    """Image n is a grey of value 2n. Its noisy label is n % 14 and its clean label (n + 1) % 14."""
    (folder / "images/0/00").mkdir(parents=True)
    keys = [f"images/0/00/{n},{n + 7}.jpg" for n in range(rows + test_rows)]
    for n, key in enumerate(keys):
        Image.new("RGB", (40 + n, 60), (2 * n,) * 3).save(folder / key)
    lists = {
        "category_names_eng.txt": [f"Garment {index}" for index in range(14)],
        "noisy_label_kv.txt": [f"{key} {n % 14}" for n, key in enumerate(keys)][::-1],
        "clean_label_kv.txt": [f"{key} {(n + 1) % 14}" for n, key in enumerate(keys)],
        "noisy_train_key_list.txt": keys[:rows],
        "clean_test_key_list.txt": keys[rows:],
    }
    for name, lines in lists.items():
        (folder / name).write_text("\n".join(lines) + "\n")


def write_timm_resnet18(folder):
    rng = np.random.default_rng(0)
    weights = {"fc.weight": np.ones((1000, 512), np.float32), "fc.bias": np.zeros(1000, np.float32)}

    def layer(conv, norm, inputs, outputs, size):
        kernel = rng.standard_normal((outputs, inputs, size, size), np.float32)
        weights[f"{conv}.weight"] = kernel / (size * inputs**0.5)
        for name, low in [
            ("weight", 0.5),
            ("running_var", 0.5),
            ("bias", -0.5),
            ("running_mean", -0.5),
        ]:
            weights[f"{norm}.{name}"] = low + rng.random(outputs, np.float32)
        weights[f"{norm}.num_batches_tracked"] = np.array(7)

    layer("conv1", "bn1", 3, 64, 7)
    for stage, index in np.ndindex(4, 2):
        at, width = f"layer{stage + 1}.{index}", 64 << stage
        inputs = width // 2 if stage and not index else width
        layer(f"{at}.conv1", f"{at}.bn1", inputs, width, 3)
        layer(f"{at}.conv2", f"{at}.bn2", width, width, 3)
        if inputs != width:
            layer(f"{at}.downsample.0", f"{at}.downsample.1", inputs, width, 1)
    save_file(weights, folder / "model.safetensors")
    inputs = {"mean": MEAN, "std": STD, "input_size": [3, 224, 224]}
    config = {"architecture": "resnet18", "pretrained_cfg": inputs}
    (folder / "config.json").write_text(json.dumps(config))
