"""From a file's bytes to its text, unzipped if its name ends in .gz."""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

from peer_jax.io.limits import LIMITS, check_limit

_BLOCK = 2**20


def content_suffix(path: Path) -> str:
    """The ending that says what a file holds: ".csv" for both a.CSV and a.csv.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_blocks(path: Path, encoding: str) -> Iterator[str]:
    """The text in pieces that end where lines do, with "\\n" for every line end."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    size = 0
    try:
        with opener(path, "rt", encoding="utf-8-sig" if encoding == "utf-8" else encoding) as file:
            while block := file.read(_BLOCK):
                block += (rest := file.readline(LIMITS["characters in a line"] + 1))
                check_limit(path, "characters in a line", len(rest))
                check_limit(path, "bytes of data", size := size + len(block))
                yield block
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding} text: save it as UTF-8, or name its encoding, as in "
            "--encoding cp1252 (Excel on Windows) or --encoding utf-16."
        ) from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is damaged or is not a gzip file ({error}).") from error
