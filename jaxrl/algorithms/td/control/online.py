"""What Sarsa and the actor-critic share: one env, in which each player learns from every move."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxrl.algorithms.episodes import Episodes, tally
from jaxrl.algorithms.learner import all_updates, check_weights
from jaxrl.algorithms.td.autostep import AutostepTD
from jaxrl.algorithms.td.control.features import Tiles, input_bounds
from jaxrl.algorithms.td.control.policy import TilePolicy, num_outputs
from jaxrl.algorithms.td.learner import TDLearner
from jaxrl.algorithms.td.tiles import TileCoder
from jaxrl.core import Env, InputError, rollout
from jaxrl.core.checks import check_count
from jaxrl.core.env import check_static
from jaxrl.core.players import Seating, View
from jaxrl.core.pytree import Polymorphic, jit, select
from jaxrl.core.rollouts import Agent, reset_batch

MAX_WEIGHTS = 50_000_000


class Choice(NamedTuple):
    """What a player chooses from. After a terminal step, no tile is active."""

    tiles: Int[Array, " active"]
    mask: Bool[Array, "..."] | None
    noise: Array


class Move(NamedTuple):
    """A player's last move, and the reward since. Before its first, no tile is active."""

    tiles: Int[Array, " active"]
    mask: Bool[Array, "..."] | None
    action: Array
    reward: Float[Array, ""]
    first: Bool[Array, ""]


class ControlState(struct.PyTreeNode):
    """The state of `Sarsa` or `ActorCritic`.

    Attributes:
        policy: As of the end of the last update.
        learnt: With a leading `[players]` axis: Sarsa's predictor's state, or an
            `ActorCriticState`.
        episodes: The episode under way, whose memory is each player's last move.
    """

    policy: TilePolicy
    learnt: Any
    episodes: Episodes
    iteration: Int[Array, ""]
    key: PRNGKeyArray

    def _with_policy(self, policy: TilePolicy) -> "ControlState":
        """This state, acting and learning on from `policy`."""
        rows = policy.weights.reshape(len(policy.weights), -1)
        learnt = jax.vmap(lambda state, row: state._with_weights(row))(self.learnt, rows)
        return self.replace(policy=policy, learnt=learnt)


class ControlInfo(struct.PyTreeNode):
    """The figures of one update.

    Attributes:
        loss: The mean squared TD error. NaN if a step was unusable, as it is after divergence.
        episode_return: The mean undiscounted return of the episodes that ended, with exploration,
            in the shape of the env's reward. NaN if none did.
        episodes: How many ended.
        env_steps: Steps taken.
    """

    loss: Array
    episode_return: Array
    episodes: Array
    env_steps: Array


class Control(Polymorphic, kw_only=True):
    """A `jaxrl.algorithms.Learner` that learns from each step before it takes the next."""

    total_steps: int = struct.field(pytree_node=False, default=200_000)
    num_steps: int = struct.field(pytree_node=False, default=2000)
    tiles: Tiles = struct.field(pytree_node=False, default=Tiles())
    coder: TileCoder | None = None
    weights: tuple[float, ...] | None = None
    _learns_values: ClassVar[bool]

    def init(self, key: PRNGKeyArray, env: Env, network: None = None) -> ControlState:
        """A new learner with zero weights. Raises `InputError` for a bad setting."""
        if network is not None:
            raise InputError(f"{type(self).__name__} has no network; set its tiles or its coder")
        check_static(env)
        self._validate(env)
        coder, seating = self._coder(key, env), Seating.of(env)
        space = seating.seat_space(env.action_space)
        shape = env.num_players, num_outputs(space), coder.num_features
        check_count("the number of weights", math.prod(shape), high=MAX_WEIGHTS)
        policy = TilePolicy(coder, jnp.zeros(shape), space, seating, self._learns_values)
        return _first_state(self, policy, self._start(policy), env, key)

    @jit
    def step(self, state: ControlState, env: Env) -> tuple[ControlState, ControlInfo]:
        """Play and learn for `num_steps`."""
        key, play_key = jax.random.split(state.key)
        player = _Player(self._at(state.iteration / self.num_updates(env)), state.policy)
        memory = player.unstacked((state.learnt, state.episodes.memory))
        start = state.episodes.state
        played = rollout(env, player, play_key, num_steps=self._length, state=start, memory=memory)
        learnt, moves = player.stacked(played.final_memory)
        view, td_error = played.record
        episodes, figures = tally(
            state.episodes.replace(state=played.final_state, memory=moves),
            _Played(view, played.reward, played.state.terminated, played.state.truncated),
        )
        weights = jax.vmap(lambda each: each.weights)(learnt).reshape(state.policy.weights.shape)
        policy = state.policy.replace(weights=weights)
        info = ControlInfo(loss=(td_error**2).mean(), **figures)
        return ControlState(policy, learnt, episodes, state.iteration + 1, key), info

    def train(self, key: PRNGKeyArray, env: Env) -> tuple[ControlState, ControlInfo]:
        """A whole run as a pure function: the last state, and infos with leaves `[updates]`."""
        return all_updates(self, self.init(key, env), env)

    def num_updates(self, env: Env) -> int:
        """How many updates `total_steps` pays for."""
        return self.total_steps // self._length

    @property
    def _length(self) -> int:
        return min(self.num_steps, self.total_steps)

    def _validate(self, env: Env) -> None:
        check_count("total_steps", self.total_steps)
        check_count("num_steps", self.num_steps, high=10**6)
        check_count("the number of updates", self.num_updates(env), high=2**31 - 1)
        if not isinstance(self.tiles, Tiles):
            raise InputError(f"tiles must be td.Tiles(); a TileCoder goes in coder: {self.tiles!r}")
        if self.coder is not None:
            inputs = len(input_bounds(env)[0])
            if not isinstance(self.coder, TileCoder) or len(self.coder.low) != inputs:
                raise InputError(f"coder must be a td.TileCoder of the {inputs} observed numbers")
        check_weights(self.weights, env)

    def _coder(self, key: PRNGKeyArray, env: Env) -> TileCoder:
        return self.tiles._coder(key, env) if self.coder is None else self.coder

    def _at(self, progress: Array) -> "Control":
        """The settings once this share of the budget is spent."""
        return self

    def _start(self, policy: TilePolicy) -> Any:
        """What one player has learnt at first. Its `weights` are the policy's."""
        raise NotImplementedError

    def _choose(self, policy: TilePolicy, learnt: Any, choice: Choice) -> Array:
        raise NotImplementedError

    def _learn(
        self, policy: TilePolicy, learnt: Any, move: Move, choice: Choice
    ) -> tuple[Any, Array, Array]:
        """What is learnt once `move` has led to `choice`, the next action, and the TD error."""
        raise NotImplementedError


def check_predictor(name: str, predictor: Any) -> None:
    if not isinstance(predictor, TDLearner | None):
        raise InputError(f"{name} must be one TD learner, such as td.SwiftTD(), not {predictor!r}")


def predictor_or_default(predictor: TDLearner | None, coder: TileCoder) -> TDLearner:
    if predictor is None:
        alpha = 0.2 / coder.num_active
        return AutostepTD(gamma=0.99, lam=0.9, init_alpha=alpha, init_normalizer=0.0)
    return predictor


class _Played(NamedTuple):
    """What `tally` reads."""

    view: View
    reward: Array
    terminated: Array
    truncated: Array


class _Player(Agent):
    """All players of one env. Its memory is what they have learnt, and their last moves.

    Sarsa needs the next action in order to learn. So `digest` chooses that action as it learns, and
    `decide` only plays it, except at the start of an episode.
    """

    control: Control
    policy: TilePolicy

    def draw_noise(self, key: PRNGKeyArray, shape: tuple[int, int]) -> Array:
        """For a move that opens an episode, and for the one after each step."""
        return self.policy.draw_noise(key, (shape[0], 2))

    def decide(self, memory: Any, view: View, noise: Array) -> tuple[Any, Array, Any]:
        (learnt, moves), now = memory, _only(view)
        moves = jax.lax.cond(now.first, lambda: self.opening(learnt, now, noise[0]), lambda: moves)
        action = self.stacked(moves.action)[self.policy._seated(now.to_move)]
        action = self.policy.action_space.from_unit(action, now.mask)
        return (learnt, moves), action[None], (view, noise[1])

    def digest(self, memory: Any, env: Env, states: Any, record: Any) -> tuple[Any, Any]:
        view, ended = _only(View.of(env, states)), states.terminated[0]
        rewards = states.reward.reshape(env.num_players, env.num_objectives)
        weights = self.control.weights
        rewards = rewards.mean(1) if weights is None else rewards @ jnp.asarray(weights, float)

        def learn(learnt: Any, move: Move, choice: Choice, reward: Array, due: Array) -> Any:
            move = move._replace(reward=move.reward + reward)
            choice = choice._replace(tiles=jnp.where(ended, -1, choice.tiles))
            after, action, td_error = self.control._learn(self.policy, learnt, move, choice)
            result = (after, _move(choice, action, first=False)), td_error
            if self.policy.seating.num_seats == self.policy.seating.num_players:
                return result
            # In a game of turns, a player who is not yet due to move only adds up its reward.
            return select(due, result, ((learnt, move), jnp.zeros_like(td_error)))

        rest = self.unstacked((self._choices(view, record[1]), rewards, view.to_move | ended))
        memory, td_error = self._each(learn)(*memory, *rest)
        return memory, (record[0], td_error)

    def opening(self, learnt: Any, view: View, noise: Array) -> Move:
        """Each player's first move of an episode. One who must wait gets no active tiles."""

        def move(learnt: Any, choice: Choice, due: Array) -> Move:
            action = self.control._choose(self.policy, learnt, choice)
            return _move(choice._replace(tiles=jnp.where(due, choice.tiles, -1)), action, True)

        return self._each(move)(learnt, *self.unstacked((self._choices(view, noise), view.to_move)))

    def stacked(self, tree: Any) -> Any:
        return jax.tree.map(lambda leaf: leaf[None], tree) if self._alone else tree

    def unstacked(self, tree: Any) -> Any:
        """`tree` without a lone player's axis, since batched scatters and branches are slow."""
        return _only(tree) if self._alone else tree

    @property
    def _alone(self) -> bool:
        return self.policy.seating.num_players == 1

    def _each(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return function if self._alone else jax.vmap(function)

    def _choices(self, view: View, noise: Array) -> Choice:
        """A choice for each player. In a game of turns, all get that of the player to move."""
        seats = Choice(self.policy._tiles(view.observation), view.mask, noise)
        return jax.tree.map(lambda x: jnp.broadcast_to(x, view.to_move.shape + x.shape[1:]), seats)


@jax.jit
def _first_state(
    control: Control, policy: TilePolicy, start: Any, env: Env, key: PRNGKeyArray
) -> ControlState:
    keys, player = jax.random.split(jax.random.fold_in(key, 1), 3), _Player(control, policy)
    learnt = jax.tree.map(lambda leaf: jnp.stack([leaf] * env.num_players), start)
    states = reset_batch(env, keys[1], 1)
    view, noise = _only((View.of(env, states), player.draw_noise(keys[2], (1, 1))[0]))
    moves = player.stacked(player.opening(player.unstacked(learnt), view, noise))
    zeros = jnp.zeros((1, env.num_players, env.num_objectives))
    episodes = Episodes(states, moves, zeros, zeros)
    return ControlState(policy, learnt, episodes, jnp.zeros((), int), keys[0])


def _move(choice: Choice, action: Array, first: bool) -> Move:
    return Move(choice.tiles, choice.mask, action, jnp.zeros(()), jnp.asarray(first))


def _only(batch: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[0], batch)
