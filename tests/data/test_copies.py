"""Copies of rows are found, and no split parts them."""

import numpy as np
import pytest

from peer_jax.data.batches import fold_numbers, held_out_rows
from peer_jax.data.copies import find_copies
from peer_jax.data.features import Features
from peer_jax.encoders.ngrams import fit_ngrams, ngram_features

RNG = np.random.default_rng(0)


def assert_pairs(groups, originals, copies):
    assert np.mean(groups[:copies] == groups[originals:]) > 0.97
    assert len(np.unique(groups[:originals])) > 0.99 * originals


@pytest.mark.parametrize("jitter", [0.0, 0.02])
@pytest.mark.parametrize("shape", [(12,), (16, 16, 3)])
def test_copies_and_near_copies_are_found(shape, jitter):
    x = RNG.normal(size=(1500, *shape))
    x[5].flat[0] = 1e9
    copies = x[:300] + jitter * RNG.normal(size=(300, *shape))
    assert_pairs(find_copies(np.concatenate([x, copies])).near, 1500, 300)


def test_a_text_with_one_word_changed_is_a_near_copy():
    words = np.array(["".join(RNG.choice(list("abcdefgh"), 6)) for _ in range(800)])
    rows = RNG.choice(words, (400, 40))
    edited = np.column_stack([rows[:50, 1:], RNG.choice(words, 50)])
    texts = [" ".join(row) for row in (*rows, *edited)]
    features = Features(np.zeros((450, 0)), ngram_features(fit_ngrams(texts), texts))
    assert_pairs(find_copies(features).near, 400, 50)


def test_rows_of_a_few_categories_repeat_without_being_copies():
    x = np.column_stack([np.eye(30)[RNG.integers(30, size=300)], RNG.integers(2, size=300)])
    assert len(np.unique(find_copies(x).near)) == 300


def test_only_copies_whose_labels_differ_are_conflicts():
    x = RNG.normal(size=(100, 8))[[*range(100), 3, 7, 3]]
    labels = np.zeros(103, int)
    labels[102] = 1
    assert [rows.tolist() for rows in find_copies(x).conflicts(labels)] == [[3, 100, 102]]


@pytest.mark.parametrize("count", [6, 150, 900])
def test_no_split_parts_a_group(count):
    labels, groups = RNG.integers(3, size=1000), RNG.integers(count, size=1000)
    folds, held_out = fold_numbers(labels, 5, 0, groups), held_out_rows(labels, 0.2, 0, groups)
    for split in (folds, held_out):
        assert len(set(zip(groups, split, strict=True))) == len(set(groups))
    assert 0.1 < held_out.mean() < 0.3
    assert np.bincount(folds, minlength=5).min() > 100
