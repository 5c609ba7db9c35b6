"""Peak memory while many texts become vectors and n-grams.

python -m benchmarks.text_memory --rows 200000 [--backbone NAME | --backbone none]
"""

import argparse
import resource
import time

import numpy as np

from peer_jax.encoders.ngrams import fit_ngrams, ngram_features
from peer_jax.encoders.text import DEFAULT_TEXT_BACKBONE, TextEncoder


def texts(rows, words):
    """Words of random letters, drawn by Zipf's law."""
    rng, letters = np.random.default_rng(0), list("abcdefghijklmnopqrstuvwxyz")
    vocabulary = ["".join(rng.choice(letters, size)) for size in rng.integers(2, 10, 50_000)]
    ranks = (np.int32(50_000 ** rng.random(words)) for _ in range(rows))
    return [" ".join(vocabulary[rank] for rank in text) for text in ranks]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--words", type=int, default=100)
    parser.add_argument("--backbone", default=DEFAULT_TEXT_BACKBONE)
    parser.add_argument("--max-tokens", type=int, help="fewer than the backbone's, to save time")
    flags = parser.parse_args()

    def report(step, size):
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
        print(
            f"{step}: {size / 2**20:.0f} MiB; peak {peak:.0f} MiB, {time.process_time():.0f} CPU s"
        )

    inputs = texts(flags.rows, flags.words)
    report("Texts", sum(map(len, inputs)))
    if flags.backbone != "none":
        x = TextEncoder(flags.backbone, max_tokens=flags.max_tokens)(inputs, [], cache=False)
        report("Vectors", x.nbytes)
    ngrams = ngram_features(fit_ngrams(inputs), inputs)
    report("N-grams", ngrams.data.nbytes + ngrams.indices.nbytes)


if __name__ == "__main__":
    main()
