"""Contestants that turn texts or photos into the default backbones' features, in float32.

The inputs are generated: time depends on a text's length and not on its words.
"""

from functools import partial

import numpy as np

from benchmarks.contestants import _timed, images

TEXT_BACKBONE, PHOTO_BACKBONE = "sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small"
_WORDS = "my card was charged twice and nobody at the branch could tell me why or when it ends"


def texts(rows, words):
    """Log-normal lengths, with a median of `words`."""
    rng, vocabulary = np.random.default_rng(0), _WORDS.split()
    lengths = np.ceil(rng.lognormal(np.log(words), 0.5, rows)).astype(int)
    return [" ".join(rng.choice(vocabulary, length)) for length in lengths]


def our_texts(rows, words):
    from peer_jax.encoders.text import TextEncoder

    encode = partial(TextEncoder(TEXT_BACKBONE), cache=False)
    return partial(_timed, encode, texts(rows, words), [])


def our_photos(rows):
    from peer_jax.encoders.photos import Preparation

    prepare = partial(Preparation(224, PHOTO_BACKBONE), cache=False)
    return partial(_timed, prepare, images(rows, 224, 3)[0], [])


def _torch_model(name):
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    return transformers.AutoModel.from_pretrained(name, attn_implementation="sdpa").to(device)


def torch_texts(rows, words, batch_size):
    """Sorted by their number of tokens, and each batch padded to its own longest."""
    import torch
    import transformers

    model = _torch_model(TEXT_BACKBONE)
    tokenizer = transformers.AutoTokenizer.from_pretrained(TEXT_BACKBONE)

    @torch.inference_mode()
    def encode(inputs):
        tokens = sorted(tokenizer(inputs, truncation=True, max_length=256).input_ids, key=len)
        for start in range(0, len(tokens), batch_size):
            batch = [torch.tensor(ids) for ids in tokens[start : start + batch_size]]
            ids = torch.nn.utils.rnn.pad_sequence(batch, batch_first=True).to(model.device)
            states = model(ids, attention_mask=ids > 0).last_hidden_state
            torch.nn.functional.normalize((states * (ids > 0)[..., None]).sum(1)).cpu()

    return partial(_timed, encode, texts(rows, words))


def torch_photos(rows, batch_size):
    import torch

    model = _torch_model(PHOTO_BACKBONE)

    @torch.inference_mode()
    def encode(photos):
        for batch in torch.from_numpy(photos).split(batch_size):
            model(
                (batch.to(model.device).permute(0, 3, 1, 2) / 255 - 0.45) / 0.225
            ).pooler_output.cpu()

    return partial(_timed, encode, images(rows, 224, 3)[0])
