"""Policy evaluation: a rollout of any env as a stream of transitions, and its value function."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax.tree_util import Partial
from jaxtyping import Array, ArrayLike, Bool, Float

from jaxrl.algorithms.td.learner import Learner
from jaxrl.algorithms.td.scaling import Scaler
from jaxrl.algorithms.td.tiles import TileCoder
from jaxrl.algorithms.td.transition import TDInfo, Transition
from jaxrl.core import Env, Trajectory, TurnBasedEnv
from jaxrl.core.checks import check_count
from jaxrl.core.errors import InputError
from jaxrl.core.pytree import jit, pad_rank, select

Features = TileCoder | Callable[[Any], Array]


class Comparison(struct.PyTreeNode):
    """Predictions beside what followed, each `[time, envs]`, with a last axis for a Horde.

    Attributes:
        prediction: The value of the player's observation before that step.
        true_return: The discounted return from there.
        valid: Whether the player moved there, in an episode that went on to terminate.
    """

    prediction: Float[Array, "time envs ..."]
    true_return: Float[Array, "time envs ..."]
    valid: Bool[Array, "time envs"]

    @property
    def rmse(self) -> Float[Array, "..."]:
        """The root mean squared error over the valid steps; NaN if there are none."""
        squares = (self.prediction - self.true_return) ** 2
        return jnp.sqrt(squares.mean((0, 1), where=pad_rank(self.valid, squares)))


class ValueFunction(struct.PyTreeNode):
    """What `evaluate_policy` has learnt. Call it on one observation of its player.

    Attributes:
        learner: The learner.
        state: Its state.
        features: Maps an observation to the learner's `x`.
        player: Whose return is predicted.
        objective: Which of that player's rewards.
    """

    learner: Learner
    state: Any
    features: Callable[[Any], Array]
    player: int = struct.field(pytree_node=False)
    objective: int = struct.field(pytree_node=False)

    @jit
    def __call__(self, observation: Any) -> Float[Array, "..."]:
        return self.learner.predict(self.state, self.features(observation))

    @jit
    def update(self, env: Env, trajectory: Trajectory) -> tuple["ValueFunction", TDInfo]:
        """Learn from a rollout, one env after another.

        The info is `[time, envs]`, and means something only for the player's whole turns.
        """
        turns = _Turns.of(env, trajectory, self.player, self.objective)
        x, x_next = (jax.vmap(jax.vmap(self.features))(view) for view in turns.observations)
        blank = jnp.full_like(x, -1 if self.learner._takes_indices else 0)
        steps = Transition(
            x=select(turns.whole, x, blank),
            reward=jnp.where(turns.whole, turns.reward, 0),
            x_next=select(turns.whole & ~turns.terminated, x_next, blank),
            first=turns.last | ~turns.live,
        )
        # The steps without a move go last, where they break no trace and teach nothing. So far
        # `first` marks an episode's last step, and the roll moves that mark to the step after it.
        order = jnp.argsort(~turns.live.T.ravel(), stable=True)
        stream = jax.tree.map(lambda leaf: _by_env(leaf)[order], steps)
        stream = stream.replace(first=jnp.roll(stream.first, 1))
        state, info = self.learner.run(self.state, stream)

        def by_time(leaf: Array) -> Array:
            shape = turns.live.shape[::-1] + leaf.shape[1:]
            return jnp.zeros_like(leaf).at[order].set(leaf).reshape(shape).swapaxes(0, 1)

        return self.replace(state=state), jax.tree.map(by_time, info)

    @jit
    def compare(self, env: Env, trajectory: Trajectory) -> Comparison:
        """Predictions beside the true returns of a rollout, which should be a fresh one."""
        turns = _Turns.of(env, trajectory, self.player, self.objective)
        prediction = jax.vmap(jax.vmap(self))(turns.observations[0])

        def earlier(later: tuple[Array, Array], turn: Any) -> tuple[Any, Any]:
            live, reward, last, terminated = (pad_rank(leaf, later[0]) for leaf in turn)
            true_return = reward + jnp.where(last, 0, self.learner._gamma * later[0])
            complete = jnp.where(last, terminated, later[1])
            now = jnp.where(live, true_return, later[0]), jnp.where(live, complete, later[1])
            return now, now

        start = jnp.zeros_like(prediction[0]), jnp.zeros(prediction.shape[1:], bool)
        rows = turns.live, turns.reward, turns.last, turns.terminated
        true_return, complete = jax.lax.scan(earlier, start, rows, reverse=True)[1]
        valid = turns.live & complete.reshape(*turns.live.shape, -1)[..., 0]
        return Comparison(prediction, true_return, valid)


def evaluate_policy(
    learner: Learner,
    env: Env,
    trajectory: Trajectory,
    features: Features | None = None,
    *,
    num_features: int | None = None,
    player: int = 0,
    objective: int = 0,
) -> ValueFunction:
    """Learn the value of the policy that played `trajectory`, in one pass over it.

    A terminated episode ends on a value of 0. A truncated one, or one that the rollout cut short,
    bootstraps from its last state. In a turn-based env a step runs from one of the player's turns
    to the next, and is discounted once; one that is cut short is left out.

    Args:
        learner: Any learner. A Horde learns several discounts or settings at once.
        env: The env that was played.
        trajectory: From `jaxrl.rollout`.
        features: Maps one observation of the player, with no player axis, to the learner's `x`.
            A `TileCoder` reads it flattened. By default, so does `Scaler.features`, fitted here.
        num_features: Needed only for a sparse learner with a function of your own.
        player: Whose return to predict.
        objective: Which of that player's rewards.
    """
    check_count("player", player, low=0, high=env.num_players - 1)
    check_count("objective", objective, low=0, high=env.num_objectives - 1)
    if not isinstance(trajectory, Trajectory):
        raise InputError(
            f"trajectory must come from jaxrl.rollout, not {type(trajectory).__name__}"
        )
    sparse = learner._takes_indices
    if isinstance(features, TileCoder):
        num_features = features.num_features
        features = Partial(_tile_indices if sparse else _tile_vector, features)
    elif sparse and (features is None or num_features is None):
        raise InputError("a sparse learner needs a TileCoder, or a function and num_features")
    elif features is None:
        features = Partial(_scaled, _fit_scaler(trajectory, player))
    elif not isinstance(features, Partial):
        features = Partial(features)
    x = jax.eval_shape(lambda t: features(_first(_seen(t.observation, player))), trajectory)
    if getattr(x, "ndim", None) != 1:
        raise InputError(f"features must return a vector, not {x}")
    state = learner.init(num_features or x.size, x.size)
    return ValueFunction(learner, state, features, player, objective).update(env, trajectory)[0]


class _Turns(struct.PyTreeNode):
    """Each step of a rollout as the start of one player's turn, `[time, envs]`."""

    live: Array  # whether the player moved; if not, the rest means nothing
    whole: Array  # whether the turn was also played out, to the player's next or to termination
    observations: tuple[Any, Any]  # before the turn and after it
    reward: Array
    terminated: Array
    last: Array  # of its episode, or of the rollout

    @classmethod
    def of(cls, env: Env, trajectory: Trajectory, player: int, objective: int) -> "_Turns":
        live, states = trajectory.active[..., player], trajectory.state
        cut = states.done.at[-1].set(True)
        closes = cut | jnp.roll(live, -1, axis=0)

        def earlier(later: tuple[Array, Array], step: Any) -> tuple[Any, Any]:
            time, closes, reward = step
            now = jnp.where(closes, time, later[0]), reward + jnp.where(closes, 0, later[1])
            return now, now

        rewards = trajectory.reward[..., player, objective]
        steps = jnp.arange(len(live)), closes, rewards
        start = jnp.zeros(live.shape[1], int), jnp.zeros_like(rewards[0])
        ends, reward = jax.lax.scan(earlier, start, steps, reverse=True)[1]
        states, last = jax.tree.map(
            lambda leaf: leaf[ends, jnp.arange(live.shape[1])], (states, cut)
        )
        after = jax.vmap(jax.vmap(functools.partial(_observe, env, player)))(states)
        before = _seen(trajectory.observation, player)
        whole = live
        if isinstance(env, TurnBasedEnv):
            whole &= states.terminated | (states.current_player == player)
        return cls(live, whole, (before, after), reward, states.terminated, last)


def _observe(env: Env, player: int, state: Any) -> Any:
    if isinstance(env, TurnBasedEnv):
        return env.observe(state, player)
    view = env.observe(state)
    return view if env.num_players == 1 else _seen(view, player, axis=0)


def _seen(observation: Any, player: int, axis: int = 2) -> Any:
    """The player's part. A seat axis of size 1 is shared, or belongs to whoever moves."""
    return jax.tree.map(
        lambda leaf: leaf.take(min(player, leaf.shape[axis] - 1), axis), observation
    )


def _first(observations: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[0, 0], observations)


def _by_env(leaf: ArrayLike) -> Array:
    return jnp.swapaxes(leaf, 0, 1).reshape(-1, *jnp.shape(leaf)[2:])


def _flatten(observation: Any) -> Array:
    leaves = jax.tree.leaves(observation)
    return jnp.concatenate([jnp.ravel(leaf).astype(float) for leaf in leaves])


@functools.partial(jax.jit, static_argnames="player")
def _fit_scaler(trajectory: Trajectory, player: int) -> Scaler:
    rows = jax.vmap(jax.vmap(_flatten))(_seen(trajectory.observation, player))
    return Scaler.fit(jnp.where(trajectory.active[..., player, None], rows, jnp.nan))


def _scaled(scaler: Scaler, observation: Any) -> Array:
    return scaler.features(_flatten(observation))


def _tile_indices(coder: TileCoder, observation: Any) -> Array:
    return coder(_flatten(observation))


def _tile_vector(coder: TileCoder, observation: Any) -> Array:
    return coder.dense(_flatten(observation))
