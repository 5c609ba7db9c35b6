"""Nothing may vouch for a wrong label: not a copy, a group, or a column made from the labels."""

import json

import numpy as np
import pandas as pd
import pytest

from peer_jax import PeerClassifier
from peer_jax.cli import main
from peer_jax.data.dataset import Examples
from peer_jax.run.config import default_config, unless_auto
from peer_jax.run.fit import fit

RNG = np.random.default_rng(0)
NAMES = np.array(["low", "mid", "high"])
TRUTH = RNG.integers(3, size=300)
X = pd.DataFrame(5 * np.eye(8)[TRUTH] + RNG.normal(size=(300, 8)), columns=list("abcdefgh"))
WRONG = RNG.random(300) < 0.17
Y = NAMES[(TRUTH + WRONG * RNG.integers(1, 3, 300)) % 3]
BY_LABEL = np.argsort(Y, kind="stable")
METHODS = [{}, {"method": "ce", "epochs": 30}, {"model": "mlp", "epochs": 5}]


def assert_found(fitted, wrong):
    assert np.mean(fitted.label_issues_["is_issue"] == wrong) > 0.91
    assert fitted.noise_range_[0] <= wrong.mean() <= fitted.noise_range_[1]


@pytest.mark.parametrize("options", METHODS)
def test_near_copies_do_not_hide_the_noise(options):
    rows = np.tile(np.arange(300), 3)
    x = X.to_numpy()[rows] + 0.01 * np.random.default_rng(1).normal(size=(900, 8))
    assert_found(PeerClassifier(**options).fit(x, Y[rows]), WRONG[rows])


@pytest.mark.parametrize("seed", range(2))
def test_named_groups_do_not_hide_the_noise(seed):
    rows = np.repeat(np.arange(300), 4)
    x = np.column_stack([X.to_numpy()[rows], np.random.default_rng(seed).normal(size=(1200, 12))])
    fitted = PeerClassifier().fit(x, Y[rows], groups=rows)
    assert_found(fitted, WRONG[rows])
    assert np.mean(fitted.audit_.is_issue == WRONG[rows]) > 0.94  # No flags would score 0.86.


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(5))
def test_a_chance_pattern_among_groups_is_not_taken_for_learning(seed):
    rng, rows = np.random.default_rng(seed), np.repeat(np.arange(150), 10)
    x = np.column_stack([rng.normal(size=(150, 8))[rows], rng.normal(size=(1500, 12))])
    audit = PeerClassifier().fit(x, rng.integers(2, size=150)[rows], groups=rows).audit_
    assert not audit.learnt and not audit.is_issue.any()


def votes():
    """Three raters, at most one of whom dissents from the label."""
    dissent, other = RNG.integers(4, size=300), RNG.choice(NAMES, 300)
    return {f"rater{at}": np.where(dissent == at, other, Y) for at in range(3)}


GIVEAWAYS = {
    "time": ({"exported": 1.7e9 + 7.3 * np.argsort(BY_LABEL)}, BY_LABEL),
    "shuffled index": ({"position": np.argsort(BY_LABEL)}, np.arange(300)),
    "votes": (votes(), np.arange(300)),
}


@pytest.mark.parametrize("case", GIVEAWAYS)
def test_a_column_made_from_the_labels_is_named_and_not_needed_later(case):
    columns, rows = GIVEAWAYS[case]
    with pytest.warns(UserWarning) as caught:
        fitted = PeerClassifier().fit(X.assign(**columns).iloc[rows], Y[rows])
    [note] = [str(own.message) for own in caught if "give the label away" in str(own.message)]
    assert all(name in note for name in columns)
    assert_found(fitted, WRONG[rows])
    new_rows = 5 * np.eye(8)[TRUTH] + np.random.default_rng(1).normal(size=X.shape)
    assert fitted.score(pd.DataFrame(new_rows, columns=X.columns), NAMES[TRUTH]) > 0.97


def test_a_code_for_the_label_stays_an_input_but_does_not_judge():
    with pytest.warns(UserWarning, match="'code'.*judged without it"):
        fitted = PeerClassifier().fit(X.assign(code=np.unique(Y, return_inverse=True)[1] / 2), Y)
    assert_found(fitted, WRONG)


@pytest.mark.parametrize("in_order", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_truly_easy_table_is_fitted_well(in_order, seed):
    rng = np.random.default_rng(seed)
    price = rng.lognormal(size=900)
    price[:600] = np.sort(price[:600]) if in_order else price[:600]
    x = pd.DataFrame({"price": price, "size": np.log(price) + rng.normal(size=900)})
    band = np.digitize(price, [0.7, 1.5])
    fitted = PeerClassifier().fit(x[:600], band[:600])
    assert fitted.score(x[600:], band[600:]) > 0.97
    assert fitted.audit_.is_issue.mean() < 0.01


def test_the_command_reports_the_range_and_copies_whose_labels_differ(tmp_path, capsys):
    table = X.assign(label=NAMES[TRUTH])
    table = pd.concat([table, table[4:5].assign(label=NAMES[TRUTH[4] - 1])])
    table.to_csv(tmp_path / "rows.csv", index=False)
    assert main(["fit", str(tmp_path / "rows.csv"), "--out", str(tmp_path / "run")]) == 0
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert metrics["conflicting_copies"] == [[5, 301]]
    assert metrics["noise_range"][0] <= 1 / 301 <= metrics["noise_range"][1] < 0.05
    for text in (capsys.readouterr().out, (tmp_path / "run/report.html").read_text()):
        assert "the true share may be much higher" in " ".join(text.split())


@pytest.mark.parametrize(
    "setting", [{"optimizer.learning_rate": 0.1}, {"augment.flip": True}, {"epochs": 3}]
)
def test_auto_refuses_a_setting_that_it_would_ignore(setting):
    config = default_config()
    config.update_from_flattened_dict({"method": "auto", **setting})
    with pytest.raises(ValueError, match=f"does not use {next(iter(setting))}"):
        fit(Examples(X.to_numpy(), TRUTH), 3, config)


def test_auto_refuses_confidence():
    with pytest.raises(ValueError, match="does not use confidence"):
        PeerClassifier().fit(X, Y, confidence=np.ones(300))


def test_a_config_files_settings_give_way_to_auto_but_a_flags_do_not():
    config = default_config()
    config.optimizer.learning_rate = 0.1
    config = unless_auto(config).lock()
    assert config.optimizer.learning_rate == 0.1
    config.method = "auto"
    assert config.optimizer.learning_rate == default_config().optimizer.learning_rate
    config.optimizer.learning_rate = 0.2
    assert config.optimizer.learning_rate == 0.2
