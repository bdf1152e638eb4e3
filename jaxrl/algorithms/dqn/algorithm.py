"""DQN's hyperparameters, and the functions that users call."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax import struct
from jaxtyping import Array, Int, PRNGKeyArray

from jaxrl.algorithms.centering import Centering
from jaxrl.algorithms.dqn.replay import Replay
from jaxrl.algorithms.dqn.values import EpsilonGreedy, GreedyPolicy, loss
from jaxrl.algorithms.episodes import Episodes, fresh_episodes, play, tally
from jaxrl.algorithms.learner import (
    OptimizerFactory,
    Switch,
    adam,
    all_updates,
    check_parts,
    clip_gradient,
    normalizes,
)
from jaxrl.algorithms.policy import Policy, new_policy
from jaxrl.core import Discrete, Env, InputError
from jaxrl.core.checks import check_count, check_number
from jaxrl.core.compiling import jit_once
from jaxrl.core.env import check_static
from jaxrl.core.moments import UnitFreeMoments, reciprocal
from jaxrl.core.players import Seating
from jaxrl.core.pytree import jit
from jaxrl.networks import MLP


class DQNState(struct.PyTreeNode):
    """All that a run needs to go on. `policy` is its result, and `iteration` counts updates."""

    policy: Policy
    target_params: Any
    optimizer_state: Any
    replay: Replay
    reward_moments: UnitFreeMoments
    centering: Centering
    episodes: Episodes
    iteration: Int[Array, ""]
    key: PRNGKeyArray
    optimizer: OptimizerFactory = struct.field(pytree_node=False)

    def _with_policy(self, policy: Policy) -> "DQNState":
        """To start from a trained policy, which is then the target too."""
        return self.replace(policy=policy, target_params=policy.params)


class DQNInfo(struct.PyTreeNode):
    """How one update went.

    Attributes:
        loss: Half the mean squared error, with rewards scaled to a root mean square of 1.
        value: The mean value of the replayed actions, in the same units.
        grad_norm: Before clipping.
        episode_return: The mean undiscounted return of the episodes that ended, with exploration,
            in the shape of the env's reward. NaN if none did.
        episodes: How many ended.
        env_steps: Steps taken in unfinished episodes.
    """

    loss: Array
    value: Array
    grad_norm: Array
    episode_return: Array
    episodes: Array
    env_steps: Array
    epsilon: Array
    learning_rate: Array


class DQN(struct.PyTreeNode):
    """Double DQN (van Hasselt et al., 2016) with duelling heads, for one discrete action.

    An update plays a short rollout, stores each env's part of it as a sequence, and takes gradient
    steps on sequences drawn from the buffer. The target G is Peng's Q(λ) within a sequence:

        V(s) = Q_target(s, argmax_a Q(s, a))
        G[t] = reward[t] + gamma ((1 - lam) V(s[t + 1]) + lam G[t + 1])
        loss = (Q(s[t], a[t]) - G[t])² / 2

    What it learns does not depend on the env's units, and `jax.vmap` can sweep its real numbers.

    Attributes:
        total_steps: The budget of env steps, rounded down to whole updates (at least one).
        num_envs: Envs stepped together.
        num_steps: Steps per env and update. None plays one whole episode per env instead.
        buffer_size: The newest steps that are kept for replay.
        batch_size: Steps behind each gradient, rounded up to whole sequences.
        gradient_steps: Per update.
        learning_rate: The rate at the first update.
        learning_rate_decay: The share of the rate that is gone, linearly, by the end of the budget.
        gamma: The discount per env step.
        lam: The lambda of Peng's Q(lambda) within a sequence. 0 gives one-step targets.
        target_rate: How far the target network moves to the learnt one in each update.
        final_epsilon: The share of random actions, to which it falls from 1.
        exploration_fraction: The share of the budget that this fall takes.
        max_grad_norm: The gradient is scaled down to this norm.
        normalize_observations: Standardise observations by running statistics. By default, if
            the network allows it.

    Examples:
        >>> import jax, jaxrl
        >>> from jaxrl.algorithms.dqn import DQN
        >>> env, key = jaxrl.make("cartpole"), jax.random.key(0)
        >>> state, info = DQN(total_steps=60_000).train(key, env)
        >>> print(jaxrl.evaluate(env, state.policy, key).mean() > 100)  # random play gets 22
        True
    """

    total_steps: int = struct.field(pytree_node=False, default=300_000)
    num_envs: int = struct.field(pytree_node=False, default=16)
    num_steps: int | None = struct.field(pytree_node=False, default=8)
    buffer_size: int = struct.field(pytree_node=False, default=300_000)
    batch_size: int = struct.field(pytree_node=False, default=256)
    gradient_steps: int = struct.field(pytree_node=False, default=4)
    learning_rate: float = 1e-3
    learning_rate_decay: float = 1.0
    gamma: float = 0.99
    lam: float = 0.9
    target_rate: float = 0.2
    final_epsilon: float = 0.02
    exploration_fraction: float = 0.2
    max_grad_norm: float = 10.0
    normalize_observations: Switch = struct.field(pytree_node=False, default=None)

    def init(
        self,
        key: PRNGKeyArray,
        env: Env,
        network: nn.Module | None = None,
        optimizer: OptimizerFactory = adam,
    ) -> DQNState:
        """A new learner with an empty buffer. The arguments are those of `PPO.init`."""
        trunk = MLP() if network is None else network
        self._validate(env)
        settled = self.replace(normalize_observations=normalizes(self, trunk, True))
        check_parts(settled, trunk, optimizer)
        return _init(settled, key, env, trunk, optimizer)

    @jit
    def step(self, state: DQNState, env: Env) -> tuple[DQNState, DQNInfo]:
        """Play one rollout, and learn from the buffer."""
        progress = state.iteration / self.num_updates(env)
        learning_rate = self.learning_rate * jnp.maximum(1 - self.learning_rate_decay * progress, 0)
        left = jnp.maximum(1 - progress / jnp.maximum(self.exploration_fraction, 1e-9), 0)
        epsilon = self.final_epsilon + (1 - self.final_epsilon) * left

        keys = jax.random.split(state.key, 4)
        explorer = EpsilonGreedy(state.policy, True, epsilon)
        policy, episodes, steps = play(explorer, env, state.episodes, keys[2:], self.num_steps)
        episodes, figures = tally(episodes, steps)
        state = state.replace(
            policy=policy,
            replay=state.replay.add(steps),
            reward_moments=state.reward_moments.absorb(steps.reward, ~steps.view.done),
            centering=state.centering.absorb(steps, self.gamma),
            episodes=episodes,
            iteration=state.iteration + 1,
            key=keys[0],
        )
        state, losses = self._learn(state, keys[1], learning_rate, len(steps.reward))
        return state, DQNInfo(*losses, **figures, epsilon=epsilon, learning_rate=learning_rate)  # type: ignore[misc]

    def train(
        self,
        key: PRNGKeyArray,
        env: Env,
        network: nn.Module | None = None,
        optimizer: OptimizerFactory = adam,
    ) -> tuple[DQNState, DQNInfo]:
        """A whole run as a pure function: the last state, and `DQNInfo` with leaves `[updates]`."""
        return all_updates(self, self.init(key, env, network, optimizer), env)

    def num_updates(self, env: Env) -> int:
        """How many updates `total_steps` pays for."""
        return max(1, self.total_steps // (self.num_envs * (self.num_steps or env.max_steps)))

    def _learn(
        self, state: DQNState, key: PRNGKeyArray, learning_rate: Array, length: int
    ) -> tuple[DQNState, tuple[Array, ...]]:
        # The scale follows the rewards alone, so it cannot feed back through the values.
        moments, level = state.reward_moments, state.centering.level
        scale = reciprocal(jnp.hypot(moments.std, moments.mean - level))
        offset, optimizer = scale * state.centering.put_back, state.optimizer(learning_rate)

        def descend(carry: tuple[Any, Any], key: PRNGKeyArray) -> tuple[Any, tuple[Array, ...]]:
            params, optimizer_state = carry
            steps = state.replay.sample(key, -(-self.batch_size // length))
            steps = steps.replace(reward=scale * (steps.reward - level))
            figures, grads = jax.value_and_grad(loss, has_aux=True)(
                params, state.target_params, state.policy, steps, offset, self.gamma, self.lam
            )
            grads, norm = clip_gradient(grads, self.max_grad_norm)
            changes, optimizer_state = optimizer.update(grads, optimizer_state, params)
            return (optax.apply_updates(params, changes), optimizer_state), (*figures, norm)

        start = state.policy.params, state.optimizer_state
        keys = jax.random.split(key, self.gradient_steps)
        (params, optimizer_state), losses = jax.lax.scan(descend, start, keys)
        return state.replace(
            policy=state.policy.replace(params=params),
            target_params=optax.incremental_update(params, state.target_params, self.target_rate),
            optimizer_state=optimizer_state,
        ), jax.tree.map(jnp.mean, losses)

    def _validate(self, env: Env) -> None:
        check_static(env)
        actions = Seating.of(env).seat_space(env.action_space)
        if not isinstance(actions, Discrete) or actions.shape:
            raise InputError(f"DQN needs one Discrete action a player, not {actions}; use PPO")
        if env.num_objectives > 1:
            raise InputError(
                f"DQN takes one objective, not {env.num_objectives}; use PPO or PGMORL"
            )
        for name in ("total_steps", "num_envs", "buffer_size", "batch_size", "gradient_steps"):
            check_count(name, getattr(self, name))
        if self.num_steps is not None:
            # A move is judged by its player's next one, which must be in the same sequence.
            turns = 1 if Seating.of(env).simultaneous else env.num_players
            check_count("num_steps", self.num_steps, low=turns)
        check_count("the number of updates", self.num_updates(env), high=2**31 - 1)
        for name in ("learning_rate", "max_grad_norm"):
            check_number(name, getattr(self, name))
        shares = "learning_rate_decay gamma lam target_rate final_epsilon exploration_fraction"
        for name in shares.split():
            check_number(name, getattr(self, name), high=1)


def _new_state(
    dqn: DQN, key: PRNGKeyArray, env: Env, trunk: nn.Module, optimizer: OptimizerFactory
) -> DQNState:
    keys = jax.random.split(key, 3)
    policy = new_policy(keys[1], env, trunk, bool(dqn.normalize_observations), True, GreedyPolicy)
    policy, episodes = fresh_episodes(policy.replace(greedy=True), env, keys[2], dqn.num_envs)
    explorer = EpsilonGreedy(policy, True, 1.0)
    steps = jax.eval_shape(lambda: play(explorer, env, episodes, keys, dqn.num_steps)[2])
    return DQNState(
        policy=policy,
        target_params=policy.params,
        optimizer_state=optimizer(dqn.learning_rate).init(policy.params),
        replay=Replay.empty(steps, dqn.buffer_size),
        reward_moments=UnitFreeMoments.start((1,)),
        centering=Centering.start(1),
        episodes=episodes,
        iteration=jnp.zeros((), int),
        key=keys[0],
        optimizer=optimizer,
    )


_init = jit_once(_new_state, "trunk", "optimizer")
