"""No result and no file of the user's is lost."""

import subprocess
import sys

import pytest

from peer_jax.commands.destination import MODEL_FILES, RESULT_FILES, check_file, claimed

NAMES = sorted(MODEL_FILES + RESULT_FILES)
KILLED = """
import os, pathlib, sys
from peer_jax.commands.destination import MODEL_FILES, RESULT_FILES, claimed
with claimed(pathlib.Path(sys.argv[1]), [], overwrite=False) as draft:
    for name in MODEL_FILES + RESULT_FILES:
        (draft / name).write_text("killed")
    if sys.argv[2] == "writing":
        os._exit(9)
    replace = pathlib.Path.replace
    pathlib.Path.replace = lambda *paths: (replace(*paths), os._exit(9))
"""


def fill(folder, text):
    for name in NAMES:
        (folder / name).write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_second_fit_into_one_folder_is_refused(tmp_path, overwrite):
    with claimed(out := tmp_path / "new/run", [], overwrite=overwrite) as draft:
        fill(draft, "first")
        for _ in range(2):
            with pytest.raises(ValueError, match="Another fit is writing"):
                claimed(out, [], overwrite=overwrite).__enter__()
    assert contents(out) == dict.fromkeys(NAMES, "first")


def test_a_fit_that_was_killed_does_not_block_the_retry(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED, out := tmp_path / "run", "writing"])
    assert any(out.iterdir())
    with claimed(out, [], overwrite=False) as draft:
        fill(draft, "retry")
    assert contents(out) == dict.fromkeys(NAMES, "retry")


def test_a_fit_that_was_killed_while_moving_in_is_finished(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED, out := tmp_path / "run", "moving"])
    assert not (out / "config.json").exists()
    with pytest.raises(ValueError, match="earlier fit"):
        claimed(out, [], overwrite=False).__enter__()
    assert contents(out) == dict.fromkeys(NAMES, "killed")


@pytest.mark.parametrize(
    "header, replaced",
    [
        ('"id","predicted","confidence","p_a","p_b"', True),
        ("id,size,label", False),
        ("id,predicted,confidence", False),
        ('"id","predicted","confidence","p_a","p_b",checked', False),
        ("\0\xff", False),
    ],
)
def test_predict_replaces_only_its_own_output(tmp_path, header, replaced):
    (out := tmp_path / "p.csv").write_text(header + "\n1\n", encoding="latin-1")
    if replaced:
        check_file(out, tmp_path / "run", [], overwrite=True)
    with pytest.raises(ValueError, match="add --overwrite" if replaced else "not as predict wrote"):
        check_file(out, tmp_path / "run", [], overwrite=not replaced)
