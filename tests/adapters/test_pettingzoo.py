import jax
import numpy as np
import pytest

import jaxrl
from jaxrl.adapters import to_pettingzoo
from jaxrl.envs import bridge, rice
from tests import probes

checkers = pytest.importorskip("pettingzoo.test", reason="needs: pip install '.[adapters]'")

# The checker's advice on rendering, and on the masks of finished games. Any other is an error.
pytestmark = pytest.mark.filterwarnings("ignore:.*(defined a render|mask numpy array is all zeros)")


def check_parallel(env):
    checkers.parallel_api_test(to_pettingzoo(env))
    checkers.parallel_seed_test(lambda: to_pettingzoo(env))


def check_turn_based(env):
    checkers.api_test(to_pettingzoo(env))
    checkers.seed_test(lambda: to_pettingzoo(env))


@pytest.mark.parametrize("env", [probes.Teams(), probes.Guess()], ids=["teams", "alone"])
def test_the_parallel_checkers_pass(env):
    check_parallel(env)


def test_the_turn_based_checkers_pass():
    check_turn_based(probes.Nim())


def test_each_player_has_its_own_row_and_all_have_the_shared_one():
    env = to_pettingzoo(probes.Teams())
    seen, infos = env.reset(seed=0)
    cue = int(env.jax_state.cue)
    assert {name: x.tolist() for name, x in seen["player_1"].items()} == {
        "shared": [2 * cue - 1],
        "own": [0, 1],
    }
    assert [entry.tolist() for entry in infos["player_1"]["action_mask"]] == [[1, 1], [1, 1, 0]]
    with pytest.raises(ValueError, match=r"one action for each of env\.agents; see player_1"):
        env.step({"player_0": [0, 0]})
    _, rewards, terminations, *_ = env.step({"player_1": [cue, 1], "player_0": [cue, 1]})
    assert rewards == {"player_0": 1, "player_1": 4} and all(terminations.values())
    with pytest.raises(Exception, match="call reset first"):
        env.step({})


def play(env, choose):
    """The actions of one game, and what `last` paid each agent in all."""
    actions, paid = [], dict.fromkeys(env.agents, 0)
    for agent in env.agent_iter():
        seen, reward, terminated, *_ = env.last()
        paid[agent] += reward
        actions += [] if terminated else [choose(seen)]
        env.step(None if terminated else actions[-1])
    return actions, list(paid.values())


def test_a_loser_is_paid_for_the_other_players_move():
    env = to_pettingzoo(probes.Nim())
    env.reset(seed=0)
    assert not env.observe("player_1")["action_mask"].any()
    stones = int(env.observe("player_0")["observation"])
    assert play(env, lambda _: 0) == ([0] * stones, [1, -1] if stones % 2 else [-1, 1])


@pytest.mark.slow
def test_rice_is_a_parallel_env():
    calibration = rice.load_calibration(probes.DATA / "rice" / "three_regions.csv")
    world = jaxrl.make("rice", calibration=calibration, negotiation=True, observation="split")
    check_parallel(world)


@pytest.mark.slow
def test_bridge_is_a_turn_based_env():
    game = jaxrl.make("bridge")
    check_turn_based(game)
    env, chance = to_pettingzoo(game), np.random.default_rng(0)
    env.reset(seed=0)
    others = [agent for agent in env.agents if agent != env.agent_selection]
    hands = [env.observe(agent)["observation"]["auction"][-52:] for agent in env.agents]
    assert (np.sum(hands, 0) == 1).all() and not env.observe(others[0])["action_mask"].any()
    actions, paid = play(env, lambda seen: chance.choice(np.flatnonzero(seen["action_mask"])))
    score = int(jax.jit(bridge.score_ns)(env.jax_state))
    assert len(actions) > 52 and score and paid == [score, -score, score, -score]
