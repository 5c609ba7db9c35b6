"""TF-IDF of a text's word and character n-grams, in any language and without a download.

N-grams are hashed, so the fitted state holds numbers and none of the user's text.
"""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy import sparse

# The sizes of each half's n-grams. Two characters are a word where there are no spaces.
_WORD_SIZES, _CHARACTER_SIZES = (1, 2), (2, 3, 4, 5)
_BITS = 22  # Of a hash, for each half.
MAX_COLUMNS = 2**16  # For each half. The commonest n-grams are kept.
MAX_CHARACTERS = 20_000  # Read of each text.
# A large set keeps only each text's heaviest n-grams, so as to store about this many values.
_MAX_VALUES = 50_000_000
_CHUNK_CHARACTERS = 200_000
_PRIME = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, which spreads hashes well.
_SPACE = ord(" ")


def fit_ngrams(texts: Sequence[str]) -> dict[str, np.ndarray]:
    """Which n-grams become columns, and their weights. Each must be in two texts or more."""
    frequency = np.zeros((2, 2**_BITS), np.int32)
    for halves in _counts(texts):
        for half, (_, hashes, _) in enumerate(halves):
            seen, rows = np.unique(hashes, return_counts=True)
            frequency[half, seen] += rows
    state = {}
    for name, rows in zip(("word", "character"), frequency, strict=True):
        shared = np.flatnonzero(rows > 1)
        kept = np.sort(shared[np.argsort(-rows[shared], kind="stable")[:MAX_COLUMNS]])
        state[f"{name}_hashes"] = kept.astype(np.int32)
        state[f"{name}_idf"] = (1 + np.log((1 + len(texts)) / (1 + rows[kept]))).astype(np.float32)
    return state | {"per_text": np.array([_MAX_VALUES // (2 * max(len(texts), 1))], np.int32)}


def ngram_features(state: Mapping[str, np.ndarray], texts: Sequence[str]) -> sparse.csr_array:
    """float32 `[len(texts), columns]`: the words and then the characters, each of length √½.

    >>> texts = ["red car", "red bus", "blue bus", ""]
    >>> x = ngram_features(fit_ngrams(texts), texts)
    >>> [round(float(length), 3) for length in (x**2).sum(axis=1)]
    [1.0, 1.0, 1.0, 0.0]
    """
    idfs = [state["word_idf"], state["character_idf"]]
    columns = np.full((2, 2**_BITS), -1, np.int32)
    for half, hashes in enumerate((state["word_hashes"], state["character_hashes"])):
        columns[half, hashes] = np.arange(len(hashes))
    chunks = [sparse.csr_array((0, sum(map(len, idfs))), dtype=np.float32)]
    for halves in _counts(texts):
        blocks = [
            _weigh(starts, column[hashes], counts, idf, int(state["per_text"][0]))
            for (starts, hashes, counts), column, idf in zip(halves, columns, idfs, strict=True)
        ]
        chunks.append(sparse.hstack(blocks, format="csr"))
    return sparse.vstack(chunks, format="csr")


def _weigh(
    starts: np.ndarray, columns: np.ndarray, counts: np.ndarray, idf: np.ndarray, most: int
) -> sparse.csr_array:
    weights = np.zeros(len(columns), np.float32)
    known = columns >= 0
    weights[known] = (1 + np.log(counts[known])) * idf[columns[known]]
    for row in np.flatnonzero(np.diff(starts) > most):
        values = weights[starts[row] : starts[row + 1]]
        values[np.argsort(-values, kind="stable")[most:]] = 0
    x = sparse.csr_array((weights, columns, starts), shape=(len(starts) - 1, len(idf)))
    x.eliminate_zeros()
    x.data /= np.repeat(np.sqrt(2 * x.power(2).sum(axis=1)), np.diff(x.indptr))
    return x


def _counts(texts: Sequence[str]) -> Iterator[list[tuple[np.ndarray, np.ndarray, np.ndarray]]]:
    """For a run of texts at a time, each half's row starts, hashes and counts."""
    chunk, size = [], 0
    for number, text in enumerate(texts, 1):
        folded = unicodedata.normalize("NFKC", text.strip()[:MAX_CHARACTERS]).casefold()
        chunk.append(f" {' '.join(folded.split())} ")
        size += len(chunk[-1])
        if size >= _CHUNK_CHARACTERS or number == len(texts):
            yield _count_chunk(chunk)
            chunk, size = [], 0


def _count_chunk(texts: list[str]) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Works on arrays of code points, as making a string of each n-gram is ten times slower."""
    codes = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
    rows = np.repeat(np.arange(len(texts)), [len(text) for text in texts])
    words, firsts = _words(codes)
    spaces = codes == _SPACE
    word_grams = _ngrams(words, rows[firsts], _WORD_SIZES, np.zeros(len(words), bool))
    halves = []
    for grams in (word_grams, _ngrams(codes.astype(np.uint64), rows, _CHARACTER_SIZES, spaces)):
        keys, counts = np.unique(grams, return_counts=True)
        starts = np.searchsorted(keys, np.arange(len(texts) + 1) << _BITS).astype(np.int32)
        halves.append((starts, keys & (2**_BITS - 1), counts))
    return halves


def _words(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each word's hash and start. An ideograph, a symbol or a punctuation mark is a word too."""
    distinct = np.flatnonzero(np.bincount(codes))
    joins = np.zeros(distinct[-1] + 1, bool)
    joins[distinct] = [
        unicodedata.category(character)[0] in "LMN"
        and (unicodedata.east_asian_width(character) != "W")
        for character in map(chr, distinct)
    ]
    joined = joins[codes]
    starts = np.flatnonzero(~(joined & np.roll(joined, 1)))
    places = np.arange(len(codes)) - np.repeat(starts, np.diff(starts, append=len(codes)))
    hashes = np.add.reduceat(_mix(codes + (places.astype(np.uint64) << np.uint64(32))), starts)
    real = codes[starts] != _SPACE
    return hashes[real], starts[real]


def _ngrams(
    items: np.ndarray, rows: np.ndarray, sizes: Sequence[int], stops: np.ndarray
) -> np.ndarray:
    """Row and hash, as one integer, of each n-gram in a row. A stop may only begin or end one."""
    hashes, valid, grams = _mix(items), np.ones(len(items), bool), []
    for size in range(1, max(sizes) + 1):
        if size > 1:
            hashes = _mix(hashes[:-1] + items[size - 1 :])
            valid = valid[:-1] & (rows[: len(hashes)] == rows[size - 1 :])
            valid &= ~stops[size - 2 : -1] if size > 2 else ~(stops[:-1] & stops[1:])
        if size in sizes:
            short = (hashes >> np.uint64(64 - _BITS)).astype(np.int64)
            grams.append((rows[: len(hashes)] << _BITS | short)[valid])
    return np.concatenate(grams)


def _mix(values: np.ndarray) -> np.ndarray:
    values = values * _PRIME
    return (values ^ values >> np.uint64(32)) * _PRIME
