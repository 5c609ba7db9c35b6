import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from peer_jax.encoders.cache import FeatureCache


def squares(numbers, seen, *, fail_at=None, notes=None, recipe="squares"):
    def compute(rows):
        if fail_at in (chosen := [numbers[row] for row in rows]):
            raise KeyboardInterrupt
        seen.extend(chosen)
        return np.float32(chosen)[:, None] ** 2

    keys, cache = (
        [bytes([n]) for n in numbers],
        FeatureCache(recipe, [] if notes is None else notes),
    )
    x = cache.features(keys, compute, width=1, chunk=16, name="numbers", faster="Use fewer.")
    assert x[:, 0].tolist() == [n**2 for n in numbers]


def test_an_interrupted_job_resumes_and_computes_each_input_once():
    numbers, seen = [*range(40), 3, 3, 39], []
    with pytest.raises(KeyboardInterrupt):
        squares(numbers, seen, fail_at=30)
    assert 14 < len(seen) <= 30
    squares(numbers, seen)
    assert seen == list(range(40))


def test_an_unusable_folder_costs_only_a_note(tmp_path):
    (tmp_path / "cache").write_text("a file")
    squares(range(20), [], notes=(notes := []))
    assert len(notes) == 1 and "could not be used" in notes[0]


def test_no_recipe_writes_nothing(tmp_path):
    squares(range(20), [], recipe=None)
    assert not (tmp_path / "cache").exists()


def test_a_long_job_is_announced_with_the_faster_choice(monkeypatch, capsys):
    clock = SimpleNamespace(perf_counter=itertools.count(step=6).__next__)  # 6 s for each trial.
    monkeypatch.setattr("peer_jax.encoders.cache.time", clock)
    squares(range(10), [])
    assert not capsys.readouterr().err
    squares(range(113), [])
    said = capsys.readouterr().err
    assert "103 numbers will take about 10 min" in said and "Use fewer." in said
