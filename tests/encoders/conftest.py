import pytest


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("peer_jax.encoders.cache.cache_folder", lambda: tmp_path / "cache")
