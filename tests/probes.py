"""Tiny envs whose values and best policies are known exactly."""

from pathlib import Path

import jax
import jax.numpy as jnp

from jaxrl import Box, Discrete, Env, MultiDiscrete, State, TurnBasedEnv, TurnBasedState

DATA = Path(__file__).parent / "data"


class Cue(State):
    cue: jax.Array


class Guess(Env):
    """One step: name the cue. The decoy action 3 would pay most, but is masked."""

    observation_space = Discrete(3)
    action_space = Discrete(4)
    max_steps = 1

    def _reset(self, key):
        return Cue(jax.random.randint(key, (), 0, 3))

    def _step(self, state, action):
        return state.replace(reward=(action == state.cue) + 5.0 * (action == 3), terminated=True)

    def _observe(self, state):
        return state.cue

    def action_mask(self, state):
        return jnp.arange(4) < 3


class Teams(Env):
    """Two players at once set two dials: one to a shared cue, one to their own number.

    The second dial's last choice would pay most, but is masked.
    """

    num_players = 2
    observation_space = {"shared": Box(shape=(1, 1)), "own": Box(shape=(2, 2))}  # noqa: RUF012
    action_space = MultiDiscrete((2, 3), shape=(2, 2))
    max_steps = 1

    def _reset(self, key):
        return Cue(jax.random.randint(key, (), 0, 2))

    def _step(self, state, action):
        own = (action[:, 1] == jnp.arange(2)) + 5.0 * (action[:, 1] == 2)
        reward = ((action[:, 0] == state.cue) + own) * jnp.array([1.0, 2.0])
        return state.replace(reward=reward, terminated=True)

    def _observe(self, state):
        return {"shared": (2.0 * state.cue - 1).reshape(1, 1), "own": jnp.eye(2)}

    def action_mask(self, state):
        return jnp.tile(jnp.arange(5) < 4, (2, 1))


class TradeOff(Env):
    """One continuous action and two objectives of different scale.

    Weights w put the best action at (w0 - 10 w1) / (w0 + 10 w1).
    """

    num_objectives = 2
    reference_point = (-10.0, -100.0)
    observation_space = Box(shape=(1,))
    action_space = Box(-3, 3, (1,))
    max_steps = 1

    def _reset(self, key):
        return Cue(100 + jax.random.normal(key, (1,)))

    def _step(self, state, action):
        reward = -jnp.array([1, 10]) * (action - jnp.array([1, -1])) ** 2
        return state.replace(reward=reward, terminated=True)

    def _observe(self, state):
        return state.cue


class Endless(Env):
    """Pays 1 for ever, but time runs out: the value is 1 / (1 - gamma) only if bootstrapped."""

    terminates: bool = False
    observation_space = Box(shape=(1,))
    action_space = Discrete(2)
    max_steps = 3

    def _reset(self, key):
        return State()

    def _step(self, state, action):
        return state.replace(reward=1.0, terminated=self.terminates & (state.step_count == 1))

    def _observe(self, state):
        return jnp.ones(1)


class Recall(Env):
    """The cue shows at the first step only, and must be named at the third."""

    observation_space = Box(shape=(1,))
    action_space = Discrete(2)
    max_steps = 3

    def _reset(self, key):
        return Cue(jax.random.randint(key, (), 0, 2))

    def _step(self, state, action):
        last = state.step_count == 3
        return state.replace(reward=1.0 * (last & (action == state.cue)), terminated=last)

    def _observe(self, state):
        return jnp.where(state.step_count == 0, 2.0 * state.cue - 1, 0)[None]


class Pile(TurnBasedState):
    stones: jax.Array


class Nim(TurnBasedEnv):
    """Take one or two stones in turn; the last stone wins. The winning move leaves a multiple of 3.

    A loser's reward arrives on the other player's move.
    """

    num_players = 2
    observation_space = Discrete(6)
    action_space = Discrete(2)
    max_steps = 5

    def _reset(self, key):
        return Pile(jax.random.randint(key, (), 1, 6))

    def _step(self, state, action):
        stones = jnp.maximum(state.stones - action - 1, 0)
        reward = (stones == 0) * jnp.where(jnp.arange(2) == state.current_player, 1.0, -1.0)
        return state.replace(
            stones=stones,
            reward=reward,
            terminated=stones == 0,
            current_player=1 - state.current_player,
        )

    def _observe_as(self, state, player):
        return state.stones

    def action_mask(self, state):
        return jnp.arange(1, 3) <= state.stones


class Secrets(TurnBasedState):
    secrets: jax.Array


class PrivateRecall(TurnBasedEnv):
    """Each player sees a secret on its first turn. On its second, player 0 must name its own.

    Player 1 is paid for naming player 0's too, which only a leak between memories would allow.
    """

    num_players = 2
    observation_space = Box(shape=(1,))
    action_space = Discrete(2)
    max_steps = 4

    def _reset(self, key):
        return Secrets(jax.random.randint(key, (2,), 0, 2))

    def _step(self, state, action):
        right = (state.step_count > 2) & (action == state.secrets[0])
        return state.replace(
            reward=1.0 * right * (jnp.arange(2) == state.current_player),
            terminated=state.step_count == 4,
            current_player=1 - state.current_player,
        )

    def _observe_as(self, state, player):
        return jnp.where(state.step_count < 2, 2.0 * state.secrets[player] - 1, 0)[None]
