"""From photos to what the classifier takes: a pretrained network's features, or pixels."""

import hashlib
import inspect
import io
import json
import sqlite3
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import jax
import numpy as np
import PIL
from PIL import Image
from tqdm.auto import tqdm

from peer_jax.data import images
from peer_jax.data.archive import cache_folder
from peer_jax.data.dataset import Rows
from peer_jax.models import batch_norm, pretrained, resnet, wide_convolution, winograd

MAX_SIZE = 1024
_CHUNK = 256  # Photos decoded at a time, and the most work that an interruption loses.
# Read on import, since the files may be upgraded while the old code is still running.
_CODE = [
    hashlib.sha256(Path(inspect.getfile(module)).read_bytes()).hexdigest()
    for module in (images, pretrained, resnet, batch_norm, wide_convolution, winograd)
]


def typical_side(photos: Rows | list[Path]) -> int:
    """The median short side of a sample of the photos, from their headers."""
    if not isinstance(photos, list):
        return min(photos.shape[1:3])
    sides = []
    for photo in photos[:: max(1, len(photos) // 100)]:
        # Decoding, which comes later, says what is wrong with a bad file.
        unreadable = suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError)
        with unreadable, Image.open(photo, formats=images.FORMATS) as image:
            sides.append(min(image.size))
    return int(np.median(sides)) if sides else 1


def working_size(side: int, *, backbone: bool) -> int:
    """The side at which to use photos.

    A backbone does better on enlarged thumbnails, but cost grows with the square of the side and
    the gain fades beyond three times. A network trained from pixels needs them small.

    >>> [working_size(side, backbone=True) for side in (8, 32, 64, 3000)]
    [64, 96, 192, 224]
    """
    if backbone:
        return int(np.clip(32 * round(3 * side / 32), 64, 224))
    return int(np.clip(side, 16, 64))


class Preparation:
    """Turns photos into inputs. `settings` are JSON values from which it can be made again."""

    def __init__(self, size: int, backbone: str | None, weights_sha256: str | None = None):
        if size > MAX_SIZE:
            raise ValueError(
                f"The image size {size} exceeds the limit of {MAX_SIZE} pixels a side."
            )
        self.size = (size, size)
        self.settings: dict[str, Any] = {"size": size, "backbone": None}
        self.backbone = pretrained.load_backbone(backbone) if backbone else None
        if self.backbone is None or backbone is None:
            return
        with self.backbone.weights_path.open("rb") as weights:
            digest = hashlib.file_digest(weights, "sha256").hexdigest()
        if weights_sha256 not in (None, digest):
            raise ValueError(
                f"The weights in {backbone} are not those that the model was trained with: pass a "
                "folder that holds the original ones to --backbone."
            )
        folder = Path(backbone).expanduser()
        source = str(folder.resolve()) if folder.is_dir() else backbone
        self.settings |= {"backbone": source, "weights_sha256": digest}

    def __call__(self, photos: Rows | list[Path], notes: list[str], *, cache: bool = True) -> Rows:
        if self.backbone is None:
            return images.load_images(photos, self.size) if isinstance(photos, list) else photos
        if not isinstance(photos, list):
            return pretrained.backbone_features(self.backbone, photos, size=self.size)
        if cache:
            path = cache_folder() / "features" / f"{self._recipe(self.backbone)}.sqlite"
            try:
                path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
                return self._features(self.backbone, photos, path)
            except (sqlite3.Error, OSError) as error:
                notes.append(f"The feature cache {path} could not be used ({error}).")
        return self._features(self.backbone, photos, ":memory:")

    def _recipe(self, backbone: pretrained.Backbone) -> str:
        """A digest of everything but a photo's bytes on which its features depend."""
        weights = (self.settings["weights_sha256"], backbone.mean, backbone.std)
        parts = [self.size, weights, _CODE, PIL.__version__, jax.default_backend()]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]

    def _features(
        self, backbone: pretrained.Backbone, photos: Sequence[Path], store: Path | str
    ) -> np.ndarray:
        with (
            closing(sqlite3.connect(store, timeout=60)) as database,
            ThreadPoolExecutor(4) as pool,
            tqdm(total=len(photos), desc="Photos", unit="", leave=False, disable=None) as bar,
        ):
            database.execute("PRAGMA page_size = 32768")  # A default page fits just one row.
            database.execute("CREATE TABLE IF NOT EXISTS features (photo BLOB PRIMARY KEY, x BLOB)")
            known = {digest for (digest,) in database.execute("SELECT photo FROM features")}

            def load(photo: Path) -> tuple[bytes, np.ndarray | None]:
                file = _Snapshot(photo)
                digest = hashlib.file_digest(file, "sha256").digest()
                return digest, None if digest in known else images.read_image(file, self.size)

            features = bytearray()
            for start in range(0, len(photos), _CHUNK):
                loaded = list(pool.map(load, photos[start : start + _CHUNK]))
                if new := {digest: pixels for digest, pixels in loaded if pixels is not None}:
                    x = pretrained.backbone_features(backbone, np.stack(list(new.values())))
                    with database:
                        rows = zip(new, map(np.ndarray.tobytes, x), strict=True)
                        database.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", rows)
                for digest, _ in loaded:
                    query = database.execute("SELECT x FROM features WHERE photo = ?", (digest,))
                    features += query.fetchone()[0]
                bar.update(len(loaded))
        return np.frombuffer(features, np.float32).reshape(len(photos), -1)


class _Snapshot(io.BytesIO):
    """A file's bytes under its name, so that what is hashed is what is decoded."""

    def __init__(self, path: Path):
        try:
            super().__init__(path.read_bytes())
        except OSError as error:
            raise ValueError(f"The image {path} cannot be opened ({error.strerror}).") from error
        self.path = path

    def __repr__(self) -> str:
        return str(self.path)
