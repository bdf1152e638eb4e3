"""Slow as a whole, since Pgx's games take seconds to compile."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import jaxrl
from jaxrl.adapters import from_gymnasium, from_pgx
from jaxrl.testing import check_env

pytestmark = pytest.mark.slow
KEY = jax.random.key(0)


@pytest.fixture(scope="module", autouse=True)
def pgx():
    return pytest.importorskip("pgx", reason="needs pgx: pip install '.[pgx]'")


def played(env, *actions):
    state = env.reset(KEY)
    for action in actions:
        state = env.step(state, action)
    return state


def test_a_game_keeps_the_contract():
    check_env(from_pgx("tic_tac_toe"))


def test_a_row_of_three_wins_and_each_player_sees_its_own_side():
    env = from_pgx("tic_tac_toe")
    first = int(env.reset(KEY).current_player)
    state = played(env, 0, 3, 1, 4)
    assert np.flatnonzero(env.action_mask(state)).tolist() == [2, 5, 6, 7, 8]
    own = [np.flatnonzero(env.observe(state, x)[..., 0]).tolist() for x in (None, first, 1 - first)]
    assert own == [[0, 1], [0, 1], [3, 4]]
    state = env.step(state, 2)
    assert state.terminated and (state.reward[first], state.reward[1 - first]) == (1, -1)


def test_an_illegal_move_loses():
    env = from_pgx("tic_tac_toe")
    state = played(env, 4, 4)
    assert state.terminated and state.reward[env.reset(KEY).current_player] == 1


def test_a_shorter_limit_truncates():
    state = played(from_pgx("tic_tac_toe", max_steps=2), 0, 1)
    assert state.truncated and not state.terminated


@pytest.mark.parametrize("name", ["connect_four", "kuhn_poker"])
def test_whole_games_have_pgxs_numbers_and_end_within_the_limit(pgx, name):
    env, source = from_pgx(name), pgx.make(name)
    start = jax.vmap(env.reset)(jax.random.split(KEY, 200))
    rows = jax.device_get(jaxrl.rollout(env, None, KEY, state=start))
    state, step = start.inner, jax.jit(jax.vmap(source.step))
    for time in range(env.max_steps):
        live = ~np.asarray(state.terminated)
        assert_array_equal(rows.observation[time, live, 0], np.asarray(state.observation)[live])
        assert_array_equal(rows.mask[time, live, 0], np.asarray(state.legal_action_mask)[live])
        assert_array_equal(
            rows.active[time, live].argmax(-1), np.asarray(state.current_player)[live]
        )
        state = step(state, rows.action[time, :, 0])
        assert_array_equal(rows.state.reward[time], state.rewards)
    assert rows.state.terminated[-1].all()


def test_kuhn_poker_at_random_is_worth_an_eighth_to_the_first_player():
    env, count = from_pgx("kuhn_poker"), 20_000
    rows = jaxrl.rollout(env, None, KEY, num_envs=count)
    returns = np.asarray(rows.state.reward).sum(0)[np.asarray(rows.active[0])]
    assert abs(returns.mean() - 1 / 8) < 4 * returns.std() / count**0.5


def test_a_game_for_one_draws_fresh_chance_at_each_step():
    env = from_pgx("2048")
    assert not isinstance(env, jaxrl.TurnBasedEnv) and env.num_players == 1
    rows = jax.device_get(jaxrl.rollout(env, None, KEY, num_envs=50, num_steps=30))
    assert rows.state.reward.shape == (30, 50)
    # Merging keeps the sum of the tiles, so it grows by the new one: a 4, one time in ten.
    sums = (rows.observation[:, :, 0, ..., 1:] * 2.0 ** np.arange(1, 31)).sum((2, 3, 4))
    fours = np.diff(sums, axis=0) == 4
    assert abs(fours.mean() - 0.1) < 4 * 0.3 / fours.size**0.5
    assert fours.mean(0).max() < 0.5 and fours.mean(1).max() < 0.5


@pytest.mark.parametrize(
    ("name", "players", "actions", "steps"),
    [
        ("backgammon", 2, 156, 2000),
        ("chess", 2, 4672, 512),
        ("go_9x9", 2, 82, 162),
        ("hex", 2, 122, 122),
        ("minatar-breakout", 1, 3, 1000),
        ("sparrow_mahjong", 3, 11, 44),
    ],
)
def test_other_games_have_their_sizes_and_stable_types(name, players, actions, steps):
    env = from_pgx(name)
    assert (env.num_players, env.action_space) == (players, jaxrl.Discrete(actions))
    assert env.max_steps == steps
    first = jax.eval_shape(env.reset, KEY)
    assert jax.tree.leaves(jax.eval_shape(env.step, first, 0)) == jax.tree.leaves(first)


def test_misuse_is_explained(pgx):
    with pytest.raises(jaxrl.InputError, match=r"no game 'noughts'; it has .*tic_tac_toe"):
        from_pgx("noughts")
    with pytest.raises(jaxrl.InputError, match=r"an env from pgx\.make, not 3"):
        from_pgx(3)
    with pytest.raises(jaxrl.InputError, match="max_steps"):
        from_pgx("tic_tac_toe", max_steps=0)
    for misuse in (from_gymnasium, lambda env: jaxrl.evaluate(env, None, KEY)):
        with pytest.raises(jaxrl.InputError, match=r"TicTacToe is an env of pgx.*from_pgx"):
            misuse(pgx.make("tic_tac_toe"))
