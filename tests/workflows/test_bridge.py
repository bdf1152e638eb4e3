import dataclasses
import math
import sys

import chex
import flax.linen as nn
import numpy as np
import pytest

import jaxrl
from jaxrl.cli import main
from jaxrl.core.pytree import named_leaves
from jaxrl.envs import bridge
from jaxrl.runs import on_metrics
from jaxrl.workflows import bridge as commands
from jaxrl.workflows.bridge import lead_report, recorded

HAND, AUCTION = "QJT92.843.K7.T65", "1NT Pass 3NT AP"


@pytest.fixture(scope="module")
def boards_file(tmp_path_factory):
    """North opens its longest suit, and East leads its highest card. The last board is bad."""
    deals = np.random.default_rng(0).permuted(np.tile(np.arange(52), (1000, 1)), axis=1)
    longest = (deals[:, ::4, None] % 4 == np.arange(4)).sum(1).argmax(1)
    rows = np.c_[deals, 55 + longest, np.full((1000, 3), 52), deals[:, 1::4].max(1)]
    path = tmp_path_factory.mktemp("boards") / "boards.txt"
    path.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows) + "1 2 3\n")
    return path


def interrupted(command, config, after):
    """The run that results when `command` is stopped after some chunks, and resumed."""

    def stop(run, update, row):
        if update == after:
            raise KeyboardInterrupt

    with on_metrics(stop), pytest.raises(KeyboardInterrupt):
        command(config)
    return jaxrl.resume(config.out)


def assert_same_run(first, second):
    assert (first.path / "metrics.csv").read_text() == (second.path / "metrics.csv").read_text()
    assert first.summary | {"seconds": 0} == second.summary | {"seconds": 0}


@pytest.fixture(scope="module")
def belief_config(boards_file):
    options = {"total_steps": 250, "batch_size": 32, "hidden": (16,), "learning_rate": 1e-2}
    return commands.BeliefConfig(files=boards_file, out=boards_file.parent / "belief", **options)


@pytest.fixture(scope="module")
def belief_run(belief_config):
    with pytest.warns(UserWarning, match="1 boards could not be read"):
        return commands.belief(belief_config)


@pytest.mark.slow
def test_beliefs_learn_what_a_bid_shows(belief_run):
    summary = belief_run.summary
    assert (summary["train_boards"], summary["test_boards"]) == (900, 100)
    # Far below chance would mean that the labels leak.
    assert 1.05 < summary["nats_per_card"] < summary["nats_per_card_interval"][1] < math.log(3)
    assert summary["top13_accuracy"]["declarer"] > 0.38 and summary["calibration_error"] < 0.03
    assert "line 1001: the line does not start" in (belief_run.path / "problems.txt").read_text()
    assert {path.name for path in belief_run.path.glob("*.png")} == {
        "learning.png",
        "calibration.png",
    }

    board = recorded.load(belief_run).test.trajectories[0]
    state, model = bridge.replay(board), commands.load_belief_model(belief_run)
    beliefs, hidden = np.asarray(model.predict(state, 1)), np.asarray(state.deal != 1)
    np.testing.assert_allclose(beliefs.sum(0), hidden, atol=1e-5)
    np.testing.assert_allclose(beliefs.sum(1), 13, atol=0.2)
    in_suit_bid = hidden & (np.arange(52) % 4 == board[52] - 55)
    assert beliefs[2, in_suit_bid].mean() > 0.4


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:1 boards")
def test_beliefs_resume_exactly(belief_run, belief_config, tmp_path, monkeypatch):
    config = dataclasses.replace(belief_config, out=tmp_path)
    assert_same_run(belief_run, interrupted(commands.belief, config, after=1))


@pytest.mark.slow
def test_leads_are_ranked_and_resume_exactly(belief_run, tmp_path, monkeypatch):
    pytest.importorskip("endplay", reason="needs endplay: pip install '.[dds]'")
    # Twelve top spades make the deals quick to solve, and the answer plain.
    config = commands.LeadConfig(
        hand="AKQJT9876543.2..", auction="1C-P-3N-AP", run=belief_run.path, num_deals=25
    )
    run = commands.lead(dataclasses.replace(config, out=tmp_path / "whole"))
    leads = run.summary["leads"]
    assert (run.summary["contract"], run.summary["declarer"]) == ("3NT", "South")
    assert [lead["card"] for lead in leads[::12]] == ["SA", "H2"] and leads[0]["tricks"] >= 12
    assert 1 < run.summary["effective_sample_size"] <= 25
    assert len((run.path / "leads.csv").read_text().splitlines()) == 14
    config = dataclasses.replace(config, out=tmp_path / "stopped")
    assert_same_run(run, interrupted(commands.lead, config, after=1))


def test_the_two_rankings_of_leads():
    tricks = np.full((4, 52), -1)
    tricks[:, 0], tricks[:, 1] = [4, 4, 4, 4], [5, 2, 2, 3]
    steady, bold = lead_report.rank_leads(tricks, level=3, rank_by="tricks")
    assert (steady["card"], steady["defeats"], bold["defeats"], bold["behind"]) == (
        "C2",
        0,
        0.25,
        1,
    )
    assert lead_report.rank_leads(tricks, level=3, rank_by="defeats")[0]["card"] == "D2"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:1 boards")
@pytest.mark.filterwarnings("ignore:least_lead_over_imitation stayed")
def test_training_imitates_then_plays_itself(boards_file, tmp_path, monkeypatch):
    ppo = commands.TrainConfig.ppo.replace(
        total_steps=256, num_envs=2, num_steps=64, num_minibatches=1, learning_rate=1e-4
    )
    config = commands.TrainConfig(
        files=(boards_file,),
        out=tmp_path / "whole",
        imitation_steps=150,
        imitation_batch_size=16,
        imitation_learning_rate=2e-2,
        eval_boards=16,
        ppo=ppo,
        network=commands.NetworkConfig(hidden=(16,), suit_width=8),
    )
    run = commands.train(config)
    assert [row["env_steps"] for row in run.metrics] == [0, 0, 128, 256]
    # Passing always would score 75%, and a random card 8%.
    assert run.summary["call_accuracy"] > 0.85 and run.summary["card_accuracy"] > 0.3
    low, high = run.summary["imps_against_passing_interval"]
    assert low < run.summary["imps_against_passing"] < high
    # It has learnt to open, and so must score otherwise than a copy of its opponent would.
    assert run.summary["mean_return"] == run.summary["imps_against_passing"] != 0

    # Two updates cannot win a match significantly, so the imitation is the result.
    assert [row["least_lead_over_imitation"] <= 0 for row in run.metrics] == [False, *[True] * 3]
    with np.load(run.path / "imitation.npz") as saved:
        chex.assert_trees_all_equal(dict(saved), named_leaves(jaxrl.load_policy(run).params))

    config = dataclasses.replace(config, out=tmp_path / "stopped")
    resumed = interrupted(commands.train, config, after=3)
    assert_same_run(run, resumed)
    chex.assert_trees_all_equal(jaxrl.load_policy(run).params, jaxrl.load_policy(resumed).params)
    assert jaxrl.load_env(run).observation == "features"


def test_a_belief_network_of_the_wrong_shape_is_refused(boards_file):
    with pytest.raises(ValueError, match=r"must give \[rows, 3, 52\]"):
        commands.belief(commands.BeliefConfig(files=boards_file), nn.Dense(156))


def lead(**changes):
    options = {"hand": HAND, "auction": AUCTION, "run": "nowhere"} | changes
    return ["lead", *(f"--{name}={value}" for name, value in options.items())]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["belief", "missing.pbn"], "missing.pbn: No such file"),
        (["belief", __file__, "--test-fraction", "1"], "test_fraction must lie between"),
        (["belief", "a.pbn", "--batch-size", "0"], "batch_size must be"),
        (["train", "--no-self-play"], "there must be files"),
        (["train", "--eval-boards", "1"], "eval_boards must be"),
        (lead(hand="QJT92.843.K7.T6"), "has 12 cards"),
        (lead(hand="QJT9Q.843.K7.T65"), "SQ is dealt twice"),
        (lead(hand="QJTxx.843.K7.T65"), "unknown rank"),
        (lead(auction="1NT Pass 3NT"), "must be finished"),
        (lead(auction="1NT 1C AP"), "auction: call 2, 1C by East, is not higher"),
        (lead(auction="AP"), "passed out"),
        (lead(dealer="Q"), "'Q' is not a seat"),
        (lead(vulnerable="us"), "not a vulnerability"),
        (lead(), "nowhere is not a run folder"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_bad_input_gets_one_line_and_leaves_nothing(
    arguments, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    assert main(["bridge", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not list(tmp_path.iterdir())


def test_a_missing_solver_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "endplay", None)
    with pytest.raises(ValueError, match=r"pip install .*\[dds\]"):
        bridge.solve_leads([np.arange(52) % 4], 0, 0)
