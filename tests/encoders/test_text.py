import numpy as np
import pytest

from peer_jax.encoders.text import TextEncoder
from tests.transformers_files import WIDTH, WORDS, write_transformer


def test_a_texts_vector_does_not_depend_on_its_neighbours(tmp_path):
    encoder, rng = TextEncoder(write_transformer(tmp_path, "mpnet")), np.random.default_rng(0)
    lengths = [*rng.integers(0, 90, 200), *rng.integers(0, 6, 900)]
    texts = [" ".join(rng.choice(WORDS[4:], length)) for length in lengths]
    together = encoder(texts, [], cache=False)
    for row in rng.choice(len(texts), 40):
        alone = encoder([texts[row]], [], cache=False)
        np.testing.assert_allclose(together[row], alone[0], atol=1e-5)


def test_empty_broken_and_very_long_texts(tmp_path):
    encoder, notes = TextEncoder(write_transformer(tmp_path, "bert")), []
    x = encoder(["", " \n", "\ud83d", "red " * 78, "red " * 78 + "blue " * 10**6], notes)
    np.testing.assert_allclose(np.linalg.norm(x, axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(x[[1, 2, 4]], x[[0, 0, 3]])
    assert "first 80 tokens, and 2 of 5" in notes[0]
    assert encoder([], []).shape == (0, WIDTH)


def test_other_weights_are_refused_and_share_no_features(tmp_path):
    first = TextEncoder(folder := write_transformer(tmp_path / "model", "bert"))
    x = first(["red"], [])
    write_transformer(tmp_path / "model", "bert", seed=1)
    with pytest.raises(ValueError, match="not those that the model was trained with"):
        TextEncoder(**first.settings)
    assert np.abs(TextEncoder(folder)(["red"], []) - x).max() > 0.1
