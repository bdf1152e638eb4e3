"""Policies that climb the exact gradient of their return, through a differentiable env."""

from typing import Any, NamedTuple, cast

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxrl.algorithms.episodes import Episodes, fresh_episodes, tally
from jaxrl.algorithms.learner import (
    Switch,
    adam,
    all_updates,
    check_parts,
    check_weights,
    clip_gradient,
    normalizes,
    objective_weights,
)
from jaxrl.algorithms.policy import (
    Policy,
    absorb,
    add_axis,
    encode,
    env_action,
    forward,
    new_policy,
)
from jaxrl.core import Box, Env, InputError, TurnBasedEnv, rollout
from jaxrl.core.checks import check_count, check_number
from jaxrl.core.compiling import jit_once
from jaxrl.core.env import check_static
from jaxrl.core.moments import reciprocal
from jaxrl.core.players import View
from jaxrl.core.pytree import jit
from jaxrl.core.rollouts import Agent, Trajectory
from jaxrl.networks import MLP

__all__ = ["GradientInfo", "GradientLearner", "GradientState"]

_MARGIN = 0.25  # how far beyond its bound an action is pushed, where its range counts as 2


class GradientState(struct.PyTreeNode):
    """All that a run needs to go on. `policy` is its result, which acts without noise."""

    policy: Policy
    optimizer_state: Any
    episodes: Episodes
    iteration: Int[Array, ""]
    key: PRNGKeyArray


class GradientInfo(struct.PyTreeNode):
    """How one update went.

    Attributes:
        episode_return: The mean undiscounted return of the episodes that ended, with noise, in the
            shape of the env's reward. NaN if none did.
        episodes: How many ended.
        env_steps: Steps taken in unfinished episodes.
        slope: The root mean square of the return's slope in an action, whose range counts as 2.
            It is 0 at an optimum or an equilibrium, and also if no gradient passes the env.
        grad_norm: Before clipping.
    """

    episode_return: Array
    episodes: Array
    env_steps: Array
    slope: Array
    grad_norm: Array
    learning_rate: Array


class GradientLearner(struct.PyTreeNode):
    """Backpropagation through the env, for real actions. Each player climbs its own return.

    This is the analytic policy gradient, as in Brax (Freeman et al., 2021), extended to games. One
    backward pass for each player i gives the slope of its return R in its own actions, with all
    that follows from them, the others' reactions included. The policy π then moves each action up
    its slope:

        slope[t, i] = dR[i] / d action[t, i]
        gradient = Σ slope[t, i] ∇π(observation[t, i])

    Slopes are scaled for each player, so neither units nor a player's size matter.

    Attributes:
        total_steps: The budget of env steps, rounded down to whole updates (at least one).
        num_envs: Envs stepped together.
        num_steps: Steps per env and update, beyond which the learner sees no consequence. None
            plays one whole episode per env.
        learning_rate: The rate at the first update. It falls to 0 along a cosine.
        gamma: The discount per env step.
        noise: The deviation of the noise on actions, whose range counts as 2. It falls likewise.
        max_grad_norm: The gradient is scaled down to this norm.
        weights: One for each objective. None weighs them equally.
        normalize_observations: Standardise observations by running statistics. By default, if
            the network allows it.

    Examples:
        >>> import jax, jaxrl
        >>> from jaxrl.algorithms.gradient import GradientLearner
        >>> env, key = jaxrl.make("lqg2"), jax.random.key(0)
        >>> state, info = GradientLearner(total_steps=50_000).train(key, env)
        >>> learnt = jaxrl.evaluate(env, state.policy, key).mean()
        >>> print(abs(learnt / env.optimal_returns([0.5, 0.5]).mean() - 1) < 0.01)
        True
    """

    total_steps: int = struct.field(pytree_node=False, default=200_000)
    num_envs: int = struct.field(pytree_node=False, default=8)
    num_steps: int | None = struct.field(pytree_node=False, default=None)
    learning_rate: float = 3e-3
    gamma: float = 1.0
    noise: float = 0.05
    max_grad_norm: float = 1.0
    weights: tuple[float, ...] | None = None
    normalize_observations: Switch = struct.field(pytree_node=False, default=None)

    def init(self, key: PRNGKeyArray, env: Env, network: nn.Module | None = None) -> GradientState:
        """A new learner. `network` is by default `MLP()`, of which only the actor learns."""
        trunk = MLP() if network is None else network
        self._validate(env)
        settled = self.replace(normalize_observations=normalizes(self, trunk, True))
        check_parts(settled, trunk, adam)
        return _init(settled, key, env, trunk)

    @jit
    def step(self, state: GradientState, env: Env) -> tuple[GradientState, GradientInfo]:
        """Play one rollout, and take one step along its gradient."""
        fading = (1 + jnp.cos(jnp.pi * jnp.minimum(state.iteration / self.num_updates(env), 1))) / 2
        key, play_key, reset_key = jax.random.split(state.key, 3)
        slopes, played = self._slopes(state, env, play_key, fading * self.noise)

        views, learning_rate = played.record, fading * self.learning_rate

        def outputs(params: Any) -> Array:
            policy = state.policy.replace(params=params)
            return forward(policy, encode(policy, views), state.episodes.memory)[0].mode()

        means, pull_back = jax.vjp(outputs, state.policy.params)
        space = cast(Box, state.policy.network.action_space)
        slopes = _feasible(space, means, slopes).reshape(*slopes.shape[:3], -1)
        sizes = jnp.sqrt((slopes**2).mean((0, 1, 3)))
        direction = slopes * reciprocal(sizes)[:, None] / slopes.size
        (grads,) = pull_back(-direction.reshape(means.shape))
        grads, norm = clip_gradient(grads, self.max_grad_norm)
        changes, optimizer_state = adam(learning_rate).update(grads, state.optimizer_state)
        policy = state.policy.replace(params=optax.apply_updates(state.policy.params, changes))
        policy = absorb(policy, views.observation, ~views.done)

        steps = _Steps(views, played.reward, played.state.terminated, played.state.truncated)
        episodes, figures = tally(state.episodes, steps)
        episodes = episodes.replace(state=played.final_state, memory=played.final_memory)
        if self.num_steps is None:
            episodes = fresh_episodes(policy, env, reset_key, self.num_envs)[1]
        slope = jnp.sqrt((sizes**2).mean())
        info = GradientInfo(**figures, slope=slope, grad_norm=norm, learning_rate=learning_rate)
        after = GradientState(policy, optimizer_state, episodes, state.iteration + 1, key)
        return after, info

    def train(
        self, key: PRNGKeyArray, env: Env, network: nn.Module | None = None
    ) -> tuple[GradientState, GradientInfo]:
        """A whole run as a pure function: the last state, and infos with leaves `[updates]`."""
        return all_updates(self, self.init(key, env, network), env)

    def num_updates(self, env: Env) -> int:
        """How many updates `total_steps` pays for."""
        return max(1, self.total_steps // (self.num_envs * (self.num_steps or env.max_steps)))

    def _slopes(
        self, state: GradientState, env: Env, key: PRNGKeyArray, noise: Array
    ) -> tuple[Float[Array, "time envs players ..."], Trajectory]:
        """Of each player's return in its own actions, and the rollout that they hold for."""
        space, players = cast(Box, state.policy.network.action_space), env.num_players
        length, start = self.num_steps or env.max_steps, state.episodes
        weights = objective_weights(self, env.num_objectives)

        def returns(nudges: Array) -> tuple[Array, Trajectory]:
            agent = _Nudged(state.policy, noise, nudges)
            played = rollout(
                env, agent, key, num_steps=self.num_steps, state=start.state, memory=start.memory
            )
            discounts = self.gamma ** jnp.arange(length)[:, None, None, None]
            return (discounts * played.reward * weights).sum((0, 1, 3)), played

        no_nudges = jnp.zeros((length, self.num_envs, players, *space.shape))
        _, pull_back, played = jax.vjp(returns, no_nudges, has_aux=True)
        slopes = jax.vmap(lambda i: pull_back(jnp.eye(players)[i])[0][:, :, i], out_axes=2)(
            jnp.arange(players)
        )
        return slopes, played

    def _validate(self, env: Env) -> None:
        check_static(env)
        space, name = env.action_space, type(env).__name__
        if not (isinstance(space, Box) and jnp.issubdtype(space.dtype, jnp.floating)):
            raise InputError(
                f"gradients need real actions, but {name} takes a {type(space).__name__} of whole "
                "numbers; use PPO, or a continuous form of the env"
            )
        if env.calls_host:
            raise InputError(f"no gradient passes through {name}, which runs outside JAX; use PPO")
        if isinstance(env, TurnBasedEnv):
            raise InputError(f"gradients need all players to move at once, unlike {name}; use PPO")
        for setting in ("total_steps", "num_envs"):
            check_count(setting, getattr(self, setting))
        if self.num_steps is not None:
            check_count("num_steps", self.num_steps)
        for setting in ("learning_rate", "noise", "max_grad_norm"):
            check_number(setting, getattr(self, setting))
        check_number("gamma", self.gamma, high=1)
        check_weights(self.weights, env)


class _Steps(NamedTuple):
    view: View
    reward: Array
    terminated: Array
    truncated: Array


class _Nudged(Agent):
    """`policy` with noise, plus `nudges` of 0, whose gradient is that of each action."""

    policy: Policy
    noise: Array
    nudges: Float[Array, "time envs seats ..."]

    def draw_noise(self, key: PRNGKeyArray, shape: tuple[int, int]) -> Array:
        return jnp.stack([self.noise * self.policy.draw_noise(key, shape), self.nudges], 1)

    def decide(self, memory: Any, view: View, noise: Array) -> tuple[Any, Array, Any]:
        distribution, _, memory = forward(self.policy, encode(self.policy, add_axis(view)), memory)
        action = env_action(self.policy, distribution.mode()[0] + noise[0], view.mask)
        space = cast(Box, self.policy.network.action_space)
        half_range = space.from_unit(jnp.ones(space.shape)) - space.from_unit(
            jnp.zeros(space.shape)
        )
        return memory, action + noise[1] * jnp.where(half_range > 0, half_range, 1), view


def _feasible(space: Box, means: Array, slopes: Array) -> Array:
    """`slopes`, but for those that would push an action further out once it is clear of its bound.

    The margin keeps noise from bringing it back in. An inward slope always counts, where the
    gradient of a clip would leave the action outside for good.
    """
    outward = jnp.sign(slopes)
    at_margin = space.from_unit(means - _MARGIN * outward)
    is_clear = jnp.where(
        slopes > 0, at_margin >= np.array(space.high), at_margin <= np.array(space.low)
    )
    return jnp.where(is_clear, 0, slopes)


def _new_state(learner: GradientLearner, key: PRNGKeyArray, env: Env, trunk: nn.Module) -> Any:
    key, policy_key, reset_key = jax.random.split(key, 3)
    policy = new_policy(policy_key, env, trunk, bool(learner.normalize_observations), True)
    policy, episodes = fresh_episodes(policy.replace(greedy=True), env, reset_key, learner.num_envs)
    return GradientState(policy, adam(0.0).init(policy.params), episodes, jnp.zeros((), int), key)


_init = jit_once(_new_state, "trunk")
