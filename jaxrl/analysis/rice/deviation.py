"""Episodes in which one region follows a plan of its own, and the rest a trained policy."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxrl.analysis.rice.planning import as_plan
from jaxrl.core import MultiDiscrete, rollout
from jaxrl.core.players import View
from jaxrl.core.pytree import jit
from jaxrl.core.rollouts import Agent
from jaxrl.envs.rice import Rice
from jaxrl.envs.rice.actions import Rates
from jaxrl.envs.rice.episodes import discounted_returns, period_states, rates_in_force

EPISODES = 32  # behind each gain
_SAMPLED = 2  # episodes against which a region plans
_NOBODY = -1


def sample_rates(env: Rice, policy: Agent, key: PRNGKeyArray) -> Rates:
    """The rates `[episodes, periods, ...]` of a few episodes of `policy`."""
    no_plan = np.zeros((env.calibration.num_periods, env.action_space.shape[1]))
    actions = _play(env, _Deviator(env, policy, _NOBODY, no_plan), key, 0.0)[1]
    return jax.vmap(rates_in_force, (None, 1))(env, actions)


def gains(
    env: Rice, policy: Agent, replies: Rates, key: PRNGKeyArray, discount_rate: float
) -> Float[np.ndarray, "regions episodes"]:
    """Each region's return under its own reply, less that under `policy` with the same chance.

    `replies` is `[regions, periods, ...]`. In talks a deviating region offers and accepts nothing.
    """
    plans = np.zeros((env.num_players, env.calibration.num_periods, env.action_space.shape[1]))
    economic = np.asarray(as_plan(jax.tree.map(lambda leaf: leaf.swapaxes(0, 1), replies)))
    plans[..., : economic.shape[-1]] = economic.swapaxes(0, 1) * env.top_level

    def returns(region: int) -> np.ndarray:
        agent = _Deviator(env, policy, region, plans[region])
        return np.asarray(_play(env, agent, key, discount_rate)[0], float)

    kept = returns(_NOBODY)
    return np.stack([(returns(region) - kept)[:, region] for region in range(env.num_players)])


class _Deviator(Agent):
    """`policy`, but `region` takes the allowed action nearest to its plan for the period."""

    env: Rice
    policy: Agent
    region: int
    plan: Float[np.ndarray, "periods entries"]

    def initial_memory(self, num_envs: int) -> tuple[Any, Int[Array, ""]]:
        return self.policy.initial_memory(num_envs), jnp.zeros((), int)

    def draw_noise(self, key: PRNGKeyArray, shape: tuple[int, int]) -> Array:
        return self.policy.draw_noise(key, shape)

    def decide(self, memory: Any, view: View, noise: Array) -> tuple[Any, Array, Any]:
        memory, step = memory
        memory, action, _ = self.policy.decide(memory, view, noise)
        own = self.plan[step // self.env.steps_per_period]
        if isinstance(space := self.env.action_space, MultiDiscrete):
            closeness = -abs(jnp.arange(max(space.sizes))[:, None] - own)
            mask = None if view.mask is None else view.mask[:, self.region].reshape(len(action), -1)
            own = space.per_player().distribution(closeness[None], mask).mode()
        is_own = jnp.arange(self.env.num_players)[:, None] == self.region
        rows = action.reshape(-1, *space.shape)
        mixed = jnp.where(is_own, own.reshape(-1, 1, space.shape[1]), rows)
        return (memory, step + 1), mixed.reshape(action.shape), None


@jit
def _play(env: Rice, agent: Agent, key: PRNGKeyArray, discount_rate: float) -> tuple[Array, Array]:
    """Returns `[episodes, regions]`, and the actions `[steps, episodes, ...]` of the first few."""
    trajectory = rollout(env, agent, key, num_envs=EPISODES)
    periods = period_states(env, trajectory.state)
    returns = jax.vmap(discounted_returns, (None, 1, None))(env, periods, discount_rate)
    actions = trajectory.action[:, :_SAMPLED]
    return returns, actions.reshape(*actions.shape[:2], *env.action_space.shape)
