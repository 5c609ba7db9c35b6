import pytest

from peer_jax.cli import main
from peer_jax.run import compile_cache


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(compile_cache, "enable", lambda: None)


@pytest.fixture
def command(capsys):
    """Runs `peer-jax`, and returns what it printed: its output, or the one line of its error."""

    def command(*arguments, fails=False):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        out, error = capsys.readouterr()
        assert status == int(fails), error
        if fails:
            assert error.startswith("peer-jax: ") and error.count("\n") == 1
        return error if fails else out

    return command
