import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl.core.rollouts import Agent
from tests import probes

KEY = jax.random.key(0)
LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


class Bids(jaxrl.TurnBasedEnv):
    """Four players in three teams move once each, and are paid their action and their number."""

    num_players = 4
    teams = (0, 1, 2, 0)
    observation_space = jaxrl.Discrete(4)
    action_space = jaxrl.Discrete(4)
    max_steps = 4

    def _reset(self, key):
        return jaxrl.TurnBasedState()

    def _step(self, state, action):
        player = state.current_player
        reward = (jnp.arange(4) == player) * (action + player + 0.0)
        return state.replace(reward=reward, current_player=(player + 1) % 4)

    def _observe_as(self, state, player):
        return player


class CountsTurns(Agent):
    """Bids the number of its turns so far."""

    def initial_memory(self, num_envs):
        return jnp.zeros(num_envs, int)

    def decide(self, memory, view, noise):
        memory = memory + view.active.any(-1)
        return memory, memory[:, None], None


def test_the_policy_plays_for_each_team_and_the_opponent_for_the_rest():
    contest = jaxrl.evaluate_against(Bids(), CountsTurns(), lambda *_: 0, KEY, 6)
    assert contest.team.tolist() == [0, 1, 2] * 2
    assert contest.returns.tolist() == [(1 + 5) / 2, 2, 3] * 2
    assert contest.opponent_returns.tolist() == [2, 2, 1.5] * 2
    np.testing.assert_allclose(
        [contest.win_rate, contest.draw_rate, contest.loss_rate], [2 / 3, 1 / 3, 0]
    )


def test_perfect_players_of_nim_win_each_pile_once_under_jit_and_vmap():
    def perfect(stones, mask, key):
        return (stones % 3 == 2).astype(int)

    play = functools.partial(
        jaxrl.evaluate_against, probes.Nim(), perfect, perfect, num_episodes=40
    )
    contest = jax.jit(jax.vmap(play))(jax.random.split(KEY, 3))
    pairs = contest.returns.reshape(-1, 2).tolist()
    assert set(map(tuple, pairs)) == {(1, -1), (-1, 1)}  # only a pile of 3 is lost for the first
    assert contest.win_rate.tolist() == [0.5] * 3


def test_misuse_is_explained():
    class Friends(Bids):
        teams = (0, 0, 0, 0)

    for env, count, message in (
        (probes.Guess(), 2, r"take turns, unlike Guess; use jaxrl\.evaluate"),
        (probes.Teams(), 2, "take turns"),
        (Friends(), 2, "at least two teams"),
        (Bids(), 4, "multiple of 3"),
        (Bids(), 0, "at least 1"),
    ):
        with pytest.raises(jaxrl.InputError, match=message):
            jaxrl.evaluate_against(env, None, None, KEY, count)


def moves(mover, other):
    """Each free square, and the position after it as the next player sees it."""
    return {x: (other, mover | {x}) for x in range(9) if x not in mover | other}


@functools.cache
def chances(mover, other, mover_is_perfect, other_is_perfect):
    """The mover's exact chances of a win, a draw and a loss at tic-tac-toe."""
    if any(other.issuperset(line) for line in LINES):
        return np.array([0, 0, 1])
    if not (options := moves(mover, other)):
        return np.array([0, 1, 0])
    chosen = [options[best_move(mover, other)]] if mover_is_perfect else options.values()
    after = [chances(*position, other_is_perfect, mover_is_perfect) for position in chosen]
    return sum(after)[::-1] / len(after)


@functools.cache
def best_move(mover, other):
    options = moves(mover, other)
    return min(options, key=lambda x: chances(*options[x], True, True) @ [1, 0, -1], default=0)


def minimax_player():
    table = np.zeros(3**9, int)
    for code, squares in enumerate(np.ndindex((3,) * 9)):
        mover, other = (frozenset(np.flatnonzero(np.equal(squares, x)).tolist()) for x in (1, 2))
        if len(other) - len(mover) in (0, 1):
            table[code] = best_move(mover, other)

    def act(observation, mask, key):
        squares = observation.reshape(9, 2).astype(int) @ np.array([1, 2])
        return jnp.asarray(table)[squares @ 3 ** np.arange(9)[::-1]]

    return act


@pytest.mark.slow
@pytest.mark.parametrize("perfect", [(False, False), (True, False), (False, True), (True, True)])
def test_tic_tac_toe_has_its_exact_rates(perfect):
    pytest.importorskip("pgx", reason="needs pgx: pip install '.[pgx]'")
    empty, count = (frozenset(), frozenset()), 20_000
    np.testing.assert_allclose(chances(*empty, False, False)[:2], [737 / 1260, 8 / 63])
    exact = (chances(*empty, *perfect) + chances(*empty, *perfect[::-1])[::-1]) / 2
    players = [minimax_player() if flag else None for flag in perfect]
    contest = jaxrl.evaluate_against(jaxrl.adapters.from_pgx("tic_tac_toe"), *players, KEY, count)
    rates = np.array([contest.win_rate, contest.draw_rate, contest.loss_rate])
    # Four standard errors, which leave no room where minimax must never lose.
    assert (abs(rates - exact) <= 4 * np.sqrt(exact * (1 - exact) / count)).all(), (rates, exact)


@pytest.mark.slow
def test_bridge_partners_score_together():
    from jaxrl.envs import bridge

    contest = jaxrl.evaluate_against(jaxrl.make("bridge"), bridge.always_pass, None, KEY, 20)
    assert contest.returns.tolist() == (-contest.opponent_returns).tolist()
    assert contest.win_rate > 0.8  # random bidders end far too high
