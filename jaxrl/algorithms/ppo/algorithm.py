"""PPO's hyperparameters, and the functions that users call."""

from typing import Literal, cast

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import ArrayLike, PRNGKeyArray

from jaxrl.algorithms.episodes import fresh_episodes, running_sums, tally
from jaxrl.algorithms.learner import (
    OptimizerFactory,
    Switch,
    adam,
    all_updates,
    check_parts,
    check_weights,
    normalizes,
    objective_weights,
)
from jaxrl.algorithms.policy import new_policy
from jaxrl.algorithms.ppo import advantages, collect
from jaxrl.algorithms.ppo.loss import Samples
from jaxrl.algorithms.ppo.optimize import Penalty, optimize
from jaxrl.algorithms.ppo.popart import PopArt
from jaxrl.algorithms.ppo.state import Experience, PPOInfo, PPOState
from jaxrl.core import Env, sharding
from jaxrl.core.checks import check_choice, check_count, check_number
from jaxrl.core.compiling import jit_once
from jaxrl.core.env import check_static
from jaxrl.core.errors import InputError
from jaxrl.core.moments import Moments, reciprocal
from jaxrl.core.pytree import jit
from jaxrl.networks import MLP


class PPO(struct.PyTreeNode):
    """Proximal policy optimisation (Schulman et al., 2017), for every kind of env.

    An update plays a rollout, estimates each action's advantage A by GAE (Schulman et al., 2016),
    and takes gradient steps on a loss. With the values V and the policy π:

        δ[t] = reward[t] + gamma V[t + 1] - V[t]
        A[t] = δ[t] + gamma lam A[t + 1]
        ratio = π(action) / π_old(action)
        loss = -min(ratio A, clamp(ratio, 1 - clip, 1 + clip) A)
               + value_coef (V - (V_old + A))² / 2 - entropy_coef entropy(π)

    The settings that are real numbers are leaves of the pytree, so `jax.vmap` can sweep them.

    Attributes:
        total_steps: The budget of env steps, rounded down to whole updates (at least one).
        num_envs: Envs stepped together.
        num_steps: Steps per env and update. None plays one whole episode per env instead.
        num_epochs: Passes over each rollout, each in a new order.
        num_minibatches: Gradient steps per pass. A remainder of the steps is dropped.
        learning_rate: The rate at the first update.
        learning_rate_decay: The share of the rate that is gone, linearly, by the end of the budget.
        gamma: The discount per env step.
        lam: GAE's lambda.
        clip: How far the probability ratio may move from 1.
        value_clip: How far a value may move from its old one. None sets no limit.
        value_coef: The weight of half the mean squared value error.
        entropy_coef: The weight of the entropy bonus.
        max_grad_norm: The gradient of actor and critic together is scaled down to this norm.
        weights: One for each objective, in raw reward units. None weighs them equally.
        truncation: Bootstrap from the last state of a truncated episode, or give that step zero
            advantage.
        standardize_advantages: Over what advantages get zero mean and unit deviation.
        normalize_observations: Standardise real observations by running statistics, and clip them
            to ±10. By default, if the learner is unit-free and the network allows it.
        normalize_returns: For each objective, keep the critic's outputs standard with PopArt. Or,
            as published, divide the rewards by the running deviation of their discounted sum, or
            the critic's targets by their own running deviation.
        shard: Divide the envs, and each minibatch, among all devices.
        unit_free: Map bounded actions to their range, and normalise observations with no prior
            in the env's units. None does so with PopArt, and not with the published normalisers.
        self_play_entropy: Added to `entropy_coef` at first, and gone by the end of the budget, if
            players take turns and the learner is unit-free. Without it self-play soon repeats a
            few games, and cannot answer any other move.
        initial_deviation: Of a new policy's real actions. None is 0.5 if the learner is unit-free,
            where a bounded range counts as 2, and otherwise 1.

    Examples:
        >>> import jax, jaxrl
        >>> from jaxrl.algorithms.ppo import PPO
        >>> env, key = jaxrl.make("cartpole"), jax.random.key(0)
        >>> state, info = PPO(total_steps=60_000).train(key, env)
        >>> print(jaxrl.evaluate(env, state.policy, key).mean() > 300)  # random play gets 22
        True
    """

    total_steps: int = struct.field(pytree_node=False, default=500_000)
    num_envs: int = struct.field(pytree_node=False, default=16)
    num_steps: int | None = struct.field(pytree_node=False, default=128)
    num_epochs: int = struct.field(pytree_node=False, default=4)
    num_minibatches: int = struct.field(pytree_node=False, default=4)
    learning_rate: float = 2e-3
    learning_rate_decay: float = 1.0
    gamma: float = 0.99
    lam: float = 0.95
    clip: float = 0.2
    value_clip: float | None = None
    value_coef: float = 0.5
    entropy_coef: float = 0.0
    max_grad_norm: float = 0.5
    weights: tuple[float, ...] | None = None
    truncation: Literal["bootstrap", "zero"] = struct.field(pytree_node=False, default="bootstrap")
    standardize_advantages: Literal["rollout", "minibatch", "none"] = struct.field(
        pytree_node=False, default="rollout"
    )
    normalize_observations: Switch = struct.field(pytree_node=False, default=None)
    normalize_returns: Literal["popart", "none", "rewards", "targets"] = struct.field(
        pytree_node=False, default="popart"
    )
    shard: bool = struct.field(pytree_node=False, default=False)
    unit_free: bool | None = struct.field(pytree_node=False, default=None)
    self_play_entropy: float = 0.6
    initial_deviation: float | None = None

    def init(
        self,
        key: PRNGKeyArray,
        env: Env,
        network: nn.Module | None = None,
        optimizer: OptimizerFactory = adam,
    ) -> PPOState:
        """A new learner with fresh episodes. Raises `InputError` for a bad setting.

        Args:
            key: The source of all chance in the run.
            env: The env to learn in.
            network: A trunk (see `jaxrl.networks`); by default `MLP()`.
            optimizer: Makes an optax optimiser from a learning rate, as `optax.adamw` does. The
                default is Adam with an epsilon of 1e-5.
        """
        trunk = MLP() if network is None else network
        self._validate(env, recurrent=hasattr(trunk, "initial_memory"))
        settled = self.replace(normalize_observations=normalizes(self, trunk, self._is_unit_free))
        check_parts(settled, trunk, optimizer)
        return _init(settled, key, env, trunk, optimizer)

    @jit
    def collect(self, state: PPOState, env: Env) -> tuple[PPOState, Experience]:
        """Play one rollout with the current policy."""
        if self.shard:
            state = state.replace(episodes=sharding.split(state.episodes))
        return collect.collect(state, env, self.num_steps, self.truncation == "bootstrap")

    @jit
    def update(
        self,
        state: PPOState,
        data: Experience,
        iteration: ArrayLike | None = None,
        penalty: Penalty | None = None,
    ) -> tuple[PPOState, PPOInfo]:
        """Learn from one rollout. The rate decays by `iteration`; by default, the state's own.

        `penalty(policy, key)` is added to the loss of each minibatch. It must be a pytree, such as
        a `jax.tree_util.Partial`.
        """
        iteration = state.iteration if iteration is None else iteration
        progress = iteration / self._num_updates(len(data.reward))
        learning_rate = self.learning_rate * jnp.maximum(1 - self.learning_rate_decay * progress, 0)

        state, samples = self._samples(state, data)
        ppo, seating = self, state.policy.seating
        if self._is_unit_free and seating.num_players > 1 and not seating.simultaneous:
            bonus = self.self_play_entropy * jnp.maximum(1 - progress, 0)
            ppo = self.replace(entropy_coef=self.entropy_coef + bonus)
        state, losses = optimize(ppo, state, samples, data.memory, learning_rate, penalty)

        episodes, figures = tally(state.episodes, data)
        info = PPOInfo(**vars(losses), **figures, learning_rate=learning_rate)
        return state.replace(episodes=episodes, iteration=state.iteration + 1), info

    @jit
    def step(
        self, state: PPOState, env: Env, iteration: ArrayLike | None = None
    ) -> tuple[PPOState, PPOInfo]:
        """`collect`, then `update`."""
        return self.update(*self.collect(state, env), iteration)

    @jit
    def restart(self, state: PPOState, env: Env) -> PPOState:
        """Drop the episodes under way for fresh ones, keeping all that was learnt."""
        key, reset_key = jax.random.split(state.key)
        policy, episodes = fresh_episodes(state.policy, env, reset_key, self.num_envs)
        return state.replace(policy=policy, episodes=episodes, key=key)

    def train(
        self,
        key: PRNGKeyArray,
        env: Env,
        network: nn.Module | None = None,
        optimizer: OptimizerFactory = adam,
    ) -> tuple[PPOState, PPOInfo]:
        """A whole run as a pure function: the last state, and `PPOInfo` with leaves `[updates]`."""
        return all_updates(self, self.init(key, env, network, optimizer), env)

    def num_updates(self, env: Env) -> int:
        """How many updates `total_steps` pays for."""
        return self._num_updates(self.num_steps or env.max_steps)

    @property
    def _is_unit_free(self) -> bool:
        return self.normalize_returns == "popart" if self.unit_free is None else self.unit_free

    def _num_updates(self, rollout_length: int) -> int:
        return max(1, self.total_steps // (self.num_envs * rollout_length))

    def _samples(self, state: PPOState, data: Experience) -> tuple[PPOState, Samples]:
        """Value targets in the critic's units, and one advantage per move in raw reward units."""
        if self.normalize_returns == "popart":
            return self._popart_samples(state, data)
        moments, episodes, live = state.return_moments, state.episodes, ~data.view.done
        # With no normaliser the moments never change, and their deviation stays 1.
        if self.normalize_returns == "rewards":
            carried, sums = running_sums(data, episodes.discounted_reward, self.gamma)
            moments, reward = advantages.rescale_rewards(moments, data.reward, sums, live)
            episodes = episodes.replace(discounted_reward=carried)
        else:
            reward = data.reward / moments.std
        return_scale = moments.std

        advantage = advantages.generalized_advantages(
            data.replace(reward=reward), self.gamma, self.lam, self.truncation == "bootstrap"
        )
        target = data.value + advantage
        if self.normalize_returns == "targets":
            moments = moments.absorb(target * return_scale, live)

        weights = objective_weights(self, len(return_scale))
        scalar = (advantage * return_scale * weights).sum(-1)
        samples = Samples(data.view, data.action, data.log_prob, data.value, target, scalar)
        return state.replace(return_moments=moments, episodes=episodes), samples

    def _popart_samples(self, state: PPOState, data: Experience) -> tuple[PPOState, Samples]:
        """Targets and advantages in standard units, and a critic that is moved to the new ones."""
        old = cast(PopArt, state.return_moments)
        if data.step_count is not None:
            old = old.replace(centering=old.centering.absorb(data, self.gamma))
        raw = data.replace(
            reward=data.reward - old.centering.level,
            value=old.value(data.value),
            next_value=old.value(data.next_value),
        )
        advantage = advantages.generalized_advantages(
            raw, self.gamma, self.lam, self.truncation == "bootstrap"
        )
        new = old.absorb(raw.value + advantage, ~data.view.done)

        weights = objective_weights(self, len(new.std))
        scalar = (advantage * (weights * reciprocal((abs(weights) * new.std).sum()))).sum(-1)
        values = new.output(raw.value), new.output(raw.value + advantage)
        policy = state.policy.replace(params=new.preserving(old, state.policy.params))
        samples = Samples(data.view, data.action, data.log_prob, *values, scalar)
        return state.replace(policy=policy, return_moments=new), samples

    def _validate(self, env: Env, recurrent: bool) -> None:
        check_static(env)
        for name in ("total_steps", "num_envs", "num_epochs", "num_minibatches"):
            check_count(name, getattr(self, name))
        if self.num_steps is not None:
            check_count("num_steps", self.num_steps)
        check_count("the number of updates", self.num_updates(env), high=2**31 - 1)
        for name in ("learning_rate", "clip", "value_coef", "entropy_coef", "max_grad_norm"):
            check_number(name, getattr(self, name))
        for name in ("learning_rate_decay", "gamma", "lam"):
            check_number(name, getattr(self, name), high=1)
        check_number("self_play_entropy", self.self_play_entropy)
        if self.initial_deviation is not None:
            check_number("initial_deviation", self.initial_deviation, low=1e-12)
        if self.value_clip is not None:
            check_number("value_clip", self.value_clip)
        check_choice("truncation", self.truncation, ("bootstrap", "zero"))
        scopes = "rollout", "minibatch", "none"
        normalizers = "popart", "none", "rewards", "targets"
        check_choice("standardize_advantages", self.standardize_advantages, scopes)
        check_choice("normalize_returns", self.normalize_returns, normalizers)
        check_weights(self.weights, env)
        units = self.num_envs * (1 if recurrent else self.num_steps or env.max_steps)
        if self.num_minibatches > units:
            what = "envs, which a recurrent network takes whole" if recurrent else "steps"
            raise InputError(
                f"{self.num_minibatches} minibatches exceed a rollout's {units} {what}"
            )


def _new_state(
    ppo: PPO, key: PRNGKeyArray, env: Env, trunk: nn.Module, optimizer: OptimizerFactory
) -> PPOState:
    key, policy_key, reset_key = jax.random.split(key, 3)
    policy = new_policy(policy_key, env, trunk, bool(ppo.normalize_observations), ppo._is_unit_free)
    if ppo.initial_deviation is not None and "log_std" in policy.params:
        log_std = jnp.full_like(policy.params["log_std"], jnp.log(ppo.initial_deviation))
        policy = policy.replace(params=policy.params | {"log_std": log_std})
    policy, episodes = fresh_episodes(policy, env, reset_key, ppo.num_envs)
    return PPOState(
        policy=policy,
        optimizer_state=optimizer(ppo.learning_rate).init(policy.params),
        return_moments=(PopArt if ppo.normalize_returns == "popart" else Moments).start(
            (env.num_objectives,)
        ),
        episodes=episodes,
        iteration=jnp.zeros((), int),
        key=key,
        optimizer=optimizer,
    )


_init = jit_once(_new_state, "trunk", "optimizer")
