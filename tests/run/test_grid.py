import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from peer_jax.run import experiment
from peer_jax.run.config import default_config
from peer_jax.run.grid import read_result, run_grid
from peer_jax.training.loop import Diverged


def cell(**fields):
    config = default_config()
    config.update(model="linear", epochs=3, noise="sparse_low", devices=1)
    config.update_from_flattened_dict(fields)
    return config


@pytest.fixture
def trained(monkeypatch):
    """Stands in for training, and lists the seeds that it was asked for."""
    seeds = []

    def train(config, workdir, *, dataset, on_epoch):
        seeds.append(config.seed)
        if config.seed == 13:
            raise Diverged("the loss was nan")
        return {"seed": config.seed, "rows": len(dataset.y)}

    monkeypatch.setattr(experiment, "train", train)
    return seeds


def test_finished_and_diverged_cells_are_not_run_again(tmp_path, trained):
    assert run_grid([cell(seed=13), cell(seed=1)], tmp_path) == 0
    assert run_grid([cell(seed=seed) for seed in (0, 1, 13)], tmp_path) == 0
    assert trained == [13, 1, 0]
    assert read_result(cell(seed=1), tmp_path)["seed"] == 1
    assert read_result(cell(seed=13), tmp_path) == {"diverged": "the loss was nan"}


@pytest.mark.parametrize(
    "change, same",
    [
        ({"peer.alpha": 1.5}, False),
        ({"optimizer.milestones": (0.5,)}, False),
        ({"noise": "sparse_high"}, False),
        ({"labels": "y_vote"}, False),
        ({"forward.warmup": 0.123}, True),
        ({"progress": True, "devices": 2, "data_dir": "elsewhere"}, True),
    ],
)
def test_only_settings_that_can_change_a_result_make_a_new_cell(tmp_path, trained, change, same):
    run_grid([cell()], tmp_path)
    assert (read_result(cell(**change), tmp_path) is not None) == same


def test_data_is_known_by_its_contents_and_not_its_place(tmp_path, trained):
    first, second, results = tmp_path / "a.npz", tmp_path / "b.npz", tmp_path / "results"
    np.savez(first, x=np.eye(4), y=np.arange(4))
    np.savez(second, x=np.eye(5), y=np.arange(5))
    run_grid([cell(data=str(first)), cell(data=str(second))], results)
    assert read_result(cell(data=str(first)), results)["rows"] == 4
    second.replace(first)
    assert read_result(cell(data=str(first)), results)["rows"] == 5
    assert not any(str(tmp_path) in file.read_text() for file in results.glob("*.json"))


def test_a_cell_that_another_runner_holds_is_left_to_it(tmp_path, trained, monkeypatch):
    holding, release, quick = threading.Event(), threading.Event(), experiment.train

    def slow(config, *args, **kwargs):
        if config.seed == 0:
            holding.set()
            release.wait(30)
        return quick(config, *args, **kwargs)

    monkeypatch.setattr(experiment, "train", slow)
    cells = [cell(seed=0), cell(seed=1)]
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(run_grid, cells, tmp_path)
        holding.wait(30)
        unfinished = run_grid(cells, tmp_path)
        release.set()
    assert (unfinished, other.result(), trained) == (1, 0, [1, 0])


def test_slices_of_one_epoch_add_up_to_the_whole_run(tmp_path):
    assert [run_grid([cell()], tmp_path, seconds=0) for _ in range(4)] == [1, 1, 1, 0]
    sliced, whole = read_result(cell(), tmp_path), experiment.train(cell())
    assert sliced["test_accuracy"] == whole["test_accuracy"]
    assert sliced["settings"] == whole["settings"]
    assert not [path for path in (tmp_path / "running").iterdir() if path.is_dir()]


def test_a_damaged_result_is_named(tmp_path, trained):
    run_grid([cell()], tmp_path)
    next(tmp_path.glob("*.json")).write_text("{")
    with pytest.raises(ValueError, match="peer-seed0-.* is damaged"):
        read_result(cell(), tmp_path)
