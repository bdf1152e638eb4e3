import dataclasses

import chex
import numpy as np
import pandas as pd
import pytest

import jaxrl
from jaxrl.analysis.bridge import bidders
from jaxrl.cli import main
from jaxrl.envs import bridge
from jaxrl.workflows import bridge as commands
from jaxrl.workflows.bridge import deal_files
from tests.workflows.test_bridge import assert_same_run, boards_file, interrupted  # noqa: F401

DEALS = bridge.own_deals()[:24]
HAND = "AQ73.K4.KJ5.A962"


@pytest.mark.slow
def test_solving_keeps_known_tables_and_resumes(tmp_path):
    pytest.importorskip("endplay", reason="needs endplay: pip install '.[dds]'")
    # Each hand is nearly a whole suit, which the solver does at once.
    holder = np.tile(np.arange(52) % 4, (23, 1))
    for row in range(23):
        holder[row, [row, row + 1]] = holder[row, [row + 1, row]]
    deals = bridge.Deals.from_arrays(holder[[*range(23), 0]], dealer=0, vul_ns=True, vul_ew=False)
    deals.tricks[-1] = 7  # wrong, to show that it is kept, and given for a repeated board
    bridge.write_pbn(deals, tmp_path / "in.pbn")
    config = commands.SolveConfig(files=(tmp_path / "in.pbn",), out=tmp_path / "out")
    run = interrupted(commands.solve, config, after=1)
    assert (run.summary["deals"], run.summary["solved"]) == (23, 22)
    solved, table = bridge.read_deals(run.path / "deals.pbn"), pd.read_csv(run.path / "deals.csv")
    assert (solved.tricks[0] == 7).all()
    np.testing.assert_array_equal(solved.tricks[1:], bridge.solve_tables(holder[1:]))
    # West keeps every spade, and so makes seven, over which 7NT doubled would cost more.
    assert (table["W_S"][4], table["par_ns"][4]) == (13, -1510)


def test_repeated_boards_count_once_and_must_agree(tmp_path):
    deals = DEALS[[0, 1, 0, 1]]
    deals.tricks[0, :2], deals.tricks[3, 2, 4] = -1, (deals.tricks[1, 2, 4] + 1) % 14
    bridge.write_pbn(deals, tmp_path / "deals.pbn")
    with pytest.warns(UserWarning, match="differ in 1 results"):
        merged = deal_files.read(tmp_path / "deals.pbn", None)
    assert np.argwhere(merged.tricks != DEALS.tricks[:2]).tolist() == [[1, 2, 4]]
    assert merged.solved.tolist() == [True, False]


def test_a_folder_of_solved_deals_is_found_under_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "solved").mkdir()
    bridge.write_pbn(DEALS[:4], tmp_path / "solved/deals.pbn")
    np.testing.assert_array_equal(deal_files.read("~/solved", None).tricks, DEALS.tricks[:4])


@pytest.mark.slow
def test_a_match_takes_a_function_and_scores_its_own_log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bridge.write_pbn(DEALS, "deals.pbn")
    (tmp_path / "rules.py").write_text("def bid(observation, mask, key):\n    return 7 * mask[7]\n")
    run = commands.match(commands.MatchConfig(files="deals.pbn", second="rules.py:bid"))
    table = pd.read_csv(run.path / "boards.csv")
    assert run.summary["imps_per_board"] == pytest.approx(table["imps"].mean())
    assert run.summary["interval"][0] > 0 and table["closed_auction"][0].startswith("1NT")
    difference = table["open_score_ns"] - table["closed_score_ns"]
    np.testing.assert_array_equal(bridge.imps(difference.to_numpy()), table["imps"])

    dealt = DEALS.holder.argsort(1).reshape(-1, 4, 13).mT.reshape(-1, 52).tolist()
    texts = [*table["open_auction"], *table["closed_auction"]]
    pairs = zip(dealt * 2, texts, strict=True)
    games = [[*deal, *map(bridge.action_id, text.split())] for deal, text in pairs]
    conditions = (np.tile(x, 2) for x in (DEALS.dealer, DEALS.vul_ns, DEALS.vul_ew))
    bridge.write_pbn(bridge.Boards.from_trajectories(games, *conditions), "log.pbn")
    again = commands.match(commands.MatchConfig(files="deals.pbn", logged="log.pbn"))
    assert again.summary | {"seconds": 0} == run.summary | {"seconds": 0}

    (run.path / "summary.json").unlink()
    with pytest.raises(jaxrl.InputError, match="cannot be resumed"):  # it would run rules.py
        jaxrl.resume(run)


@pytest.mark.slow
def test_the_command_gives_the_published_result_of_a_logged_match(published_data, tmp_path):
    log = dict(np.load(published_data / "bridge/bidding/jps_vs_wbridge5.npz"))
    conditions = [log[f"{name}_14days"] for name in ("dealer", "vul_ns", "vul_ew")]
    deals = bridge.Deals.from_arrays(log["holder"], log["tricks"], *conditions)
    dealt = deals.holder.argsort(1).reshape(-1, 4, 13).mT.reshape(-1, 52)
    games = np.c_[np.tile(dealt, (2, 1)), np.concatenate(log["calls_14days"])]
    boards = bridge.Boards.from_trajectories(games, *(np.tile(x, 2) for x in conditions))
    bridge.write_pbn(deals, tables := tmp_path / "deals.pbn")
    bridge.write_pbn(boards, logged := tmp_path / "log.pbn")
    run = commands.match(commands.MatchConfig(files=tables, logged=logged, out=tmp_path / "out"))
    assert run.summary["imps_per_board"] == pytest.approx(0.628, abs=1e-6)


@pytest.mark.slow
def test_advice_ranks_calls_and_reads_the_auction(capsys):
    config = commands.BidConfig(hand=HAND, auction="3H Pass", dealer="W", num_deals=256)
    advice = commands.bid(dataclasses.replace(config, bidder="bridge-imitation"))
    chances = list(advice.calls.values())
    assert chances == sorted(chances, reverse=True) and sum(chances) == pytest.approx(1, abs=1e-4)
    assert {"4H", "3S"} <= advice.calls.keys() and not {"3H", "X"} & advice.calls.keys()
    assert advice.shown.keys() == {"West", "North"}
    assert advice.shown["West"]["hearts"][1] >= 7 > advice.shown["North"]["hearts"][1]
    assert advice.shown["West"]["points"][1] < 13
    assert f"East holds {HAND}" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:1 boards", "ignore:imps_against_pretrained stayed")
def test_a_bidder_imitates_plays_itself_and_resumes(boards_file, tmp_path):  # noqa: F811
    bridge.write_pbn(DEALS, tmp_path / "deals.pbn")
    config = commands.BidderConfig(
        files=(boards_file,),
        deals=(tmp_path / "deals.pbn",),
        out=tmp_path / "whole",
        estimated_deals=0,
        imitation_steps=200,
        imitation_batch_size=32,
        imitation_learning_rate=1e-2,
        network=dataclasses.replace(commands.BidderConfig.network, width=16, depth=1),
        ppo=commands.BidderConfig.ppo.replace(
            total_steps=1024, num_envs=16, num_steps=32, num_minibatches=2
        ),
    )
    run = commands.bidder(config)
    assert [row["env_steps"] for row in run.metrics] == [0, 0, 512, 1024]
    assert run.summary["call_accuracy"] > 0.85 and run.summary["eval_boards"] == 12
    assert run.metrics[1]["imps_against_imitation"] == 0
    assert run.summary["imps_against_imitation"] == run.metrics[-1]["imps_against_imitation"]

    policy, pretrained = jaxrl.load_policy(run), jaxrl.pretrained("bridge-bidder")
    env = jaxrl.load_env(run)
    assert policy.observation_spaces == (env.observation_space,) and len(env.boards.dealer) == 12
    assert bridge.bidding_match(policy, pretrained, DEALS[:12]).mean < 0
    teams = (bidders.without_hindsight(x, bfloat16=True) for x in (policy, pretrained))
    match = bridge.bidding_match(*teams, DEALS[:12])
    assert run.summary["imps_against_pretrained"] == match.mean < 0
    interval = run.summary["imps_against_pretrained_interval"]
    np.testing.assert_allclose(interval, match.interval, atol=1e-5)

    resumed = interrupted(commands.bidder, dataclasses.replace(config, out=tmp_path / "b"), after=3)
    assert_same_run(run, resumed)
    chex.assert_trees_all_equal(policy.params, jaxrl.load_policy(resumed).params)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bid", "--hand", HAND, "--auction", "1NT AP"], "it is finished"),
        (["bid", "--hand", "AQ73"], "is not spades.hearts"),
        (["bid", "--hand", HAND, "--bidder", "ben"], "'ben' is not a run folder, nor"),
        (["solve", "--num-deals", "0"], "num_deals must be"),
        (["solve", "unsolved.pbn", "--num-deals", "3"], "either files or num_deals"),
        (["match", "unsolved.pbn"], "run `jaxrl bridge solve unsolved.pbn`"),
        (["match", "--second", "rules.py:bid"], "rules.py: no such file"),
        (["bidder", "--no-self-play"], "there must be files"),
        (["bidder", "--deals", "unsolved.pbn"], "0 of the 3 deals have a whole"),
        (["bidder", "--width", "0"], "width must be"),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_bad_input_gets_one_line_and_leaves_nothing(
    arguments, message, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    bridge.write_pbn(bridge.Deals.random(3), "unsolved.pbn")
    assert main(["bridge", *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and [path.name for path in tmp_path.iterdir()] == ["unsolved.pbn"]
