"""PPO's hyperparameters, and the functions that users call."""

from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from jaxrl.algorithms.ppo import advantages, collect
from jaxrl.algorithms.ppo.optimize import Samples, optimize
from jaxrl.algorithms.ppo.policy import new_policy
from jaxrl.algorithms.ppo.state import Experience, OptimizerFactory, PPOInfo, PPOState
from jaxrl.core import Env, sharding
from jaxrl.core.checks import check_choice, check_count, check_number
from jaxrl.core.env import check_static
from jaxrl.core.errors import InputError
from jaxrl.core.moments import Moments
from jaxrl.core.pytree import jit
from jaxrl.networks import MLP


def adam(learning_rate: ArrayLike) -> optax.GradientTransformation:
    # On one flat vector, a step is a few operations rather than a few for every layer.
    return optax.flatten(optax.adam(learning_rate, eps=1e-5))


class PPO(struct.PyTreeNode):
    """Proximal policy optimisation. Real numbers are leaves, so they can be swept with `vmap`.

    Attributes:
        total_steps: The budget of env steps, rounded down to whole updates (at least one).
        num_envs: Envs stepped together.
        num_steps: Steps per env and update. None plays one whole episode per env instead.
        num_epochs: Passes over each rollout.
        num_minibatches: Gradient steps per pass.
        learning_rate: The rate at the first update.
        learning_rate_decay: The share of the rate that is gone, linearly, by the end of the budget.
        gamma: The discount per env step.
        lam: GAE's lambda.
        clip: How far the probability ratio may move from 1.
        value_clip: How far a value may move from its old one. None sets no limit.
        value_coef: The weight of half the mean squared value error.
        entropy_coef: The weight of the entropy bonus.
        max_grad_norm: The gradient is scaled down to this norm.
        weights: One for each objective, in raw reward units. None weighs them equally.
        truncation: Bootstrap from the last state of a truncated episode, or give that step zero
            advantage.
        standardize_advantages: Over what advantages get zero mean and unit deviation.
        normalize_observations: Standardise real-valued observations by running statistics.
        normalize_returns: For each objective, divide the rewards by the running deviation of their
            discounted sum, or the critic's targets by their own running deviation.
        shard: Divide the envs, and each minibatch, among all devices.
    """

    total_steps: int = struct.field(pytree_node=False, default=500_000)
    num_envs: int = struct.field(pytree_node=False, default=16)
    num_steps: int | None = struct.field(pytree_node=False, default=128)
    num_epochs: int = struct.field(pytree_node=False, default=4)
    num_minibatches: int = struct.field(pytree_node=False, default=4)
    learning_rate: float = 1e-3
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
    normalize_observations: bool = struct.field(pytree_node=False, default=False)
    normalize_returns: Literal["none", "rewards", "targets"] = struct.field(
        pytree_node=False, default="targets"
    )
    shard: bool = struct.field(pytree_node=False, default=False)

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
            optimizer: Makes an optax optimiser from a learning rate, as `optax.adamw` does.
        """
        if isinstance(optimizer, optax.GradientTransformation):
            raise InputError(
                "optimizer must be a function of the learning rate, which PPO decays: "
                "pass optax.adam, or lambda rate: optax.adam(rate, b1=0.8)"
            )
        trunk = MLP() if network is None else network
        self._validate(env, recurrent=hasattr(trunk, "initial_memory"))
        for name, value in getattr(trunk, "required_settings", {}).items():
            if getattr(self, name) != value:
                raise InputError(f"{type(trunk).__name__} needs PPO's {name}={value}")
        return _init(self, key, env, trunk, optimizer)

    @jit
    def collect(self, state: PPOState, env: Env) -> tuple[PPOState, Experience]:
        """Play one rollout with the current policy."""
        if self.shard:
            state = state.replace(episodes=sharding.split(state.episodes))
        return collect.collect(state, env, self.num_steps, self.truncation == "bootstrap")

    @jit
    def update(
        self, state: PPOState, data: Experience, iteration: ArrayLike | None = None
    ) -> tuple[PPOState, PPOInfo]:
        """Learn from one rollout. The rate decays by `iteration`; by default, the state's own."""
        live = ~data.view.done
        iteration = state.iteration if iteration is None else iteration
        progress = iteration / self._num_updates(live.shape[0])
        learning_rate = self.learning_rate * jnp.maximum(1 - self.learning_rate_decay * progress, 0)

        state, samples = self._samples(state, data)
        state, losses = optimize(self, state, samples, data.memory, learning_rate)

        carried, totals = advantages.running_sums(data, state.episodes.total_reward, 1.0)
        ended = live & (data.terminated | data.truncated)
        info = PPOInfo(
            **vars(losses),
            episode_return=totals.mean((0, 1), where=ended[..., None, None]).squeeze(),
            episodes=ended.sum(),
            env_steps=live.sum(),
            learning_rate=learning_rate,
        )
        episodes = state.episodes.replace(total_reward=carried)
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
        policy, episodes = collect.fresh_episodes(state.policy, env, reset_key, self.num_envs)
        return state.replace(policy=policy, episodes=episodes, key=key)

    def train(
        self,
        key: PRNGKeyArray,
        env: Env,
        network: nn.Module | None = None,
        optimizer: OptimizerFactory = adam,
    ) -> tuple[PPOState, PPOInfo]:
        """A whole run as a pure function: the last state, and `PPOInfo` with leaves `[updates]`."""
        return self._train_from(self.init(key, env, network, optimizer), env)

    def num_updates(self, env: Env) -> int:
        """How many updates `total_steps` pays for."""
        return self._num_updates(self.num_steps or env.max_steps)

    def _num_updates(self, rollout_length: int) -> int:
        return max(1, self.total_steps // (self.num_envs * rollout_length))

    @jit
    def _train_from(self, state: PPOState, env: Env) -> tuple[PPOState, PPOInfo]:
        return jax.lax.scan(lambda s, _: self.step(s, env), state, length=self.num_updates(env))

    def _samples(self, state: PPOState, data: Experience) -> tuple[PPOState, Samples]:
        """Value targets in the critic's units, and one advantage per seat in raw reward units."""
        moments, episodes, live = state.return_moments, state.episodes, ~data.view.done
        # With no normaliser the moments never change, and `unit` stays 1.
        if self.normalize_returns == "rewards":
            carried, sums = advantages.running_sums(data, episodes.discounted_reward, self.gamma)
            moments, reward = advantages.rescale_rewards(moments, data.reward, sums, live)
            episodes = episodes.replace(discounted_reward=carried)
        else:
            reward = data.reward / moments.std
        unit = moments.std

        advantage = advantages.generalized_advantages(
            data.replace(reward=reward), self.gamma, self.lam, self.truncation == "bootstrap"
        )
        target = data.value + advantage
        if self.normalize_returns == "targets":
            moments = moments.absorb(target * unit, live)

        scalar = (advantage * unit * objective_weights(self, len(unit))).sum(-1)
        samples = Samples(data.view, data.action, data.log_prob, data.value, target, scalar)
        return state.replace(return_moments=moments, episodes=episodes), samples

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
        if self.value_clip is not None:
            check_number("value_clip", self.value_clip)
        check_choice("truncation", self.truncation, ("bootstrap", "zero"))
        scopes, normalizers = ("rollout", "minibatch", "none"), ("none", "rewards", "targets")
        check_choice("standardize_advantages", self.standardize_advantages, scopes)
        check_choice("normalize_returns", self.normalize_returns, normalizers)
        if self.weights is not None:
            if jnp.asarray(self.weights).shape != (env.num_objectives,):
                raise InputError(f"weights needs {env.num_objectives} numbers, one per objective")
            check_number("each of weights", self.weights, low=-np.inf)
        units = self.num_envs * (1 if recurrent else self.num_steps or env.max_steps)
        if self.num_minibatches > units:
            what = "envs, which a recurrent network takes whole" if recurrent else "steps"
            raise InputError(
                f"{self.num_minibatches} minibatches exceed a rollout's {units} {what}"
            )


def objective_weights(ppo: PPO, num_objectives: int) -> Array:
    """What turns a vector `[objectives]` into the one number that is maximised and reported."""
    equal = jnp.full(num_objectives, 1 / num_objectives)
    return equal if ppo.weights is None else jnp.asarray(ppo.weights)


def _new_state(
    ppo: PPO, key: PRNGKeyArray, env: Env, trunk: nn.Module, optimizer: OptimizerFactory
) -> PPOState:
    key, policy_key, reset_key = jax.random.split(key, 3)
    policy = new_policy(policy_key, env, trunk, ppo.normalize_observations)
    policy, episodes = collect.fresh_episodes(policy, env, reset_key, ppo.num_envs)
    return PPOState(
        policy=policy,
        optimizer_state=optimizer(ppo.learning_rate).init(policy.params),
        return_moments=Moments.start((env.num_objectives,)),
        episodes=episodes,
        iteration=jnp.zeros((), int),
        key=key,
        optimizer=optimizer,
    )


_init = jax.jit(_new_state, static_argnames=("trunk", "optimizer"))
