"""Text and mixed tables, through the command and through the estimator."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from peer_jax import PeerClassifier
from peer_jax.run import fit as run_fit
from peer_jax.run.saved import load_model
from tests.transformers_files import WIDTH, write_transformer

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RNG = np.random.default_rng(0)
ROWS = np.arange(180)
TRUTH = np.array(["blue", "green", "red"])[ROWS % 3]
WRONG = ROWS % 20 == 7
GIVEN = np.where(WRONG, np.roll(TRUTH, 1), TRUTH)
FILLER = ["the", "car", "is", "a", "old", "van", "new", "bus", "my", "our", "was", "big"]
TEXTS = [" ".join(RNG.permutation([colour, *RNG.choice(FILLER, 5)])) for colour in TRUTH]
FRAME = pd.DataFrame(
    {
        "id": [f"c{n // 2}" for n in ROWS],
        "size": np.where(ROWS % 9, RNG.normal(size=180).round(2) + ROWS % 3, np.nan),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(900, size=180), "D"),
        "city": pd.Categorical(RNG.choice(["Oslo", "Lima", None], 180)),
        "paid": RNG.random(180) < 0.5,
        "note": [text if n % 50 else None for n, text in enumerate(TEXTS)],
    }
)


def probabilities_in(path):
    return pd.read_csv(path).filter(regex="^p_").to_numpy()


@pytest.fixture
def given_to_fit(monkeypatch):
    """The examples that each fit received."""
    seen, fit = [], run_fit.fit
    monkeypatch.setattr(run_fit, "fit", lambda e, *a, **k: seen.append(e) or fit(e, *a, **k))
    return seen


@pytest.mark.parametrize("method", ["auto", "ce"])
def test_a_file_and_its_frame_give_one_model(method, tmp_path, command, given_to_fit):
    labels = pd.Series(GIVEN).where(ROWS != 3)
    weights, shops = 1.0 + ROWS % 2, ROWS // 6
    FRAME.assign(label=labels, w=weights, shop=shops).to_csv(
        data := tmp_path / "d.csv", index=False
    )
    epochs = None if method == "auto" else 3
    flags = ["--backbone=none", "--weight=w", "--group=shop", f"--method={method}"]
    command("fit", data, *flags, *["--epochs=3"] * bool(epochs), "--out", run := tmp_path / "run")
    command("predict", run, data, "--out", out := tmp_path / "p.csv")
    fitted = PeerClassifier(method, epochs=epochs, backbone="none")
    fitted.fit(FRAME, labels, sample_weight=weights, groups=shops)
    assert_allclose(fitted.predict_proba(FRAME.iloc[:, ::-1]), probabilities_in(out), atol=1e-5)
    assert len(given_to_fit) == 2
    for examples in given_to_fit:
        assert examples.weights.tolist() == np.delete(weights, 3).tolist()
        assert examples.groups.tolist() == np.delete(shops, 3).tolist()
        assert [s.name for s in examples.x.sources] == ["size", "day", "city", "paid"]


def test_text_needs_no_backbone_and_shows_in_the_report(tmp_path, command):
    table = pd.DataFrame({"label": GIVEN, "text": TEXTS})
    table.to_json(data := tmp_path / "d.jsonl", orient="records", lines=True)
    command("fit", data, "--backbone=none", "--out", run := tmp_path / "run")
    issues = pd.read_csv(run / "label_issues.csv")
    assert sorted(issues.row[: WRONG.sum()] - 1) == np.flatnonzero(WRONG).tolist()
    assert TEXTS[issues.row[0] - 1] in (run / "report.html").read_text(encoding="utf-8")
    (new := tmp_path / "new.csv").write_text("text\nred, I think\nsomething GREEN\n")
    command("predict", run, new, "--out", out := tmp_path / "p.csv")
    assert pd.read_csv(out).predicted.tolist() == ["red", "green"]


def test_a_folder_of_text_files_through_an_encoder_that_moves(tmp_path, command, given_to_fit):
    for row, (text, label) in enumerate(zip(TEXTS, GIVEN, strict=True)):
        (folder := tmp_path / "texts" / label).mkdir(parents=True, exist_ok=True)
        (folder / f"{row}.txt").write_text(text if row else "", encoding="utf-8-sig")
    (folder / "logo.png").touch()
    write_transformer(encoder := tmp_path / "encoder", "bert")
    out = command("fit", folder.parent, "--backbone", encoder, "--out", run := tmp_path / "run")
    assert "180 rows, 3 classes" in out and "'.png'" in out
    assert given_to_fit[0].x.dense.shape == (180, WIDTH)
    assert json.loads((run / "metrics.json").read_text())["settings"]["backbone"] == str(encoder)
    assert load_model(run).layout["text_encoder"]["weights_sha256"]

    moved = encoder.rename(tmp_path / "moved")
    (new := tmp_path / "new.txt").write_text("my car,\nthe blue one")
    command("predict", run, new, "--backbone", moved, "--out", result := tmp_path / "p.csv")
    assert pd.read_csv(result)[["path", "predicted"]].values.tolist() == [["new.txt", "blue"]]


@pytest.mark.parametrize("form", [list, np.array, pd.Series])
def test_strings_alone_are_text(form):
    fitted = PeerClassifier(backbone="none").fit(form(TEXTS), GIVEN)
    assert fitted.predict(form(["a RED thing", "so blue"])).tolist() == ["red", "blue"]
    assert np.isfinite(fitted.predict_proba(["", None, "très long " * 10_000])).all()


def test_short_names_beside_numbers_download_nothing(monkeypatch):
    monkeypatch.setattr("peer_jax.encoders.text.TextEncoder", None)
    frame = pd.DataFrame({"firm": [f"{c} n{n} ltd" for n, c in enumerate(TRUTH)]})
    fitted = PeerClassifier().fit(frame.assign(size=RNG.normal(size=180)), TRUTH)
    assert fitted.predict(pd.DataFrame({"firm": ["green ltd"], "size": [0]})) == ["green"]
