"""Small data sets, written in the formats in which the real ones are published."""

import gzip
import io
import struct
import tarfile

import numpy as np
from PIL import Image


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
