import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
from sklearn.feature_extraction.text import TfidfVectorizer

from peer_jax.encoders import ngrams
from peer_jax.encoders.ngrams import fit_ngrams, ngram_features

TEXTS = ["the red car", "The red bus is the bus", "a blue car", "blue  blue\nbus", "", "zzz"]


def character_grams(text):
    words = [f" {word} " for word in text.lower().split()]
    return [w[i : i + n] for w in words for n in (2, 3, 4, 5) for i in range(len(w) - n + 1)]


def test_similarities_equal_those_of_scikit_learns_tf_idf(monkeypatch):
    monkeypatch.setattr(ngrams, "_CHUNK_CHARACTERS", 20)
    state = safetensors.numpy.load(safetensors.numpy.save(fit_ngrams(TEXTS)))
    asked = [*TEXTS, "a red van"]
    x, expected = ngram_features(state, asked), 0
    for half in ({"ngram_range": (1, 2), "token_pattern": r"\w+"}, {"analyzer": character_grams}):
        theirs = TfidfVectorizer(min_df=2, sublinear_tf=True, **half).fit(TEXTS).transform(asked)
        expected += (theirs @ theirs.T).toarray() / 2
    assert x.dtype == np.float32
    np.testing.assert_allclose((x @ x.T).toarray(), expected, atol=1e-6)


@pytest.mark.parametrize(
    "texts",
    [
        ["今天的天气很好", "明天天气不好", "我想退款", "请给我退款"],
        ["อากาศดีมาก", "วันนี้อากาศร้อน", "ขอคืนเงิน", "ต้องการคืนเงิน"],
        ["so good😀", "😀😀", "awful😡", "😡!"],
    ],
)
def test_texts_without_spaces_find_their_like(texts):
    x = ngram_features(fit_ngrams(texts), texts)
    assert ((x @ x.T).toarray() - 2 * np.eye(4)).argmax(axis=1).tolist() == [1, 0, 3, 2]


def test_case_and_unicode_forms_do_not_matter():
    texts = ["Straße café", "STRASSE cafe\u0301", "ｓｔｒａｓｓｅ\u00a0café"]
    x = ngram_features(fit_ngrams(texts), texts).toarray()
    assert x.any() and (x == x[0]).all()


def test_width_and_stored_values_are_bounded(monkeypatch):
    monkeypatch.setattr(ngrams, "MAX_COLUMNS", 100)
    monkeypatch.setattr(ngrams, "_MAX_VALUES", 2000)
    texts = [
        " ".join(map(str, row)) for row in np.random.default_rng(0).integers(300, size=(50, 90))
    ]
    x = ngram_features(fit_ngrams(texts), texts)
    assert x.shape == (50, 200) and 1500 < x.nnz <= 2000
    np.testing.assert_allclose(x.power(2).sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("texts", [[], [""], ["", " "], ["only"], ["\ud83d", "x"]])
def test_texts_with_nothing_in_common_have_no_columns(texts):
    assert ngram_features(fit_ngrams(texts), texts).shape == (len(texts), 0)


def test_jax_is_not_loaded():
    code = "import sys, peer_jax.encoders.ngrams; sys.exit('jax' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
