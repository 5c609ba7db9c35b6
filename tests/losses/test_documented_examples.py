import re
from pathlib import Path

import numpy as np
import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "losses.md").read_text(encoding="utf-8")
LINEN, NNX = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


@pytest.mark.parametrize("example", [LINEN, NNX], ids=["linen", "nnx"])
def test_the_example_learns_through_noise_that_defeats_cross_entropy(example):
    rng = np.random.default_rng(0)
    clean = rng.integers(2, size=2000)
    x = np.float32(rng.normal(size=(2000, 2)) + 5 * clean[:, None] - 2.5)
    y = np.where(rng.random(2000) < np.where(clean, 0.1, 0.6), 1 - clean, clean)
    names = {"x": x, "y": y, "num_classes": 2}
    exec(example, names)
    assert np.mean(names["predictions"] == clean) > 0.95
