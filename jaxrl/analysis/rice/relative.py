"""PPO on how far each region's reward lies above that of business as usual."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from jaxrl.algorithms.episodes import tally
from jaxrl.algorithms.ppo import PPO, PPOInfo, PPOState
from jaxrl.analysis.rice.welfare import business_as_usual
from jaxrl.core.pytree import jit
from jaxrl.envs.rice import Rice
from jaxrl.envs.rice.episodes import follow, regional_rewards


class RelativePPO(struct.PyTreeNode):
    """A `Learner` for RICE-N: `ppo`, learning from `(reward - usual) / mean(usual)`.

    `usual` is the region's reward in that period if all save a quarter and none mitigates. No
    action affects it, so best responses stay as they are. It takes out the growth of rewards and
    the sizes of regions, which would hide what an action does. Reported returns are the env's own.
    """

    ppo: PPO

    def init(self, key: PRNGKeyArray, env: Rice, network: nn.Module | None = None) -> PPOState:
        return self.ppo.init(key, env, network)

    @jit
    def step(self, state: PPOState, env: Rice) -> tuple[PPOState, PPOInfo]:
        state, data = self.ppo.collect(state, env)
        assert data.step_count is not None
        usual, unit = _usual_rewards(env)
        relative = (data.reward - usual[data.step_count - 1, :, None]) / unit[:, None]
        after, info = self.ppo.update(state, data.replace(reward=relative))
        episodes, figures = tally(state.episodes, data)
        episodes = after.episodes.replace(total_reward=episodes.total_reward)
        return after.replace(episodes=episodes), info.replace(**figures)

    def num_updates(self, env: Rice) -> int:
        return self.ppo.num_updates(env)

    @property
    def shard(self) -> bool:
        return self.ppo.shard

    @property
    def weights(self) -> Any:
        return self.ppo.weights


def _usual_rewards(env: Rice) -> tuple[Float[Array, "steps regions"], Float[Array, " regions"]]:
    periods = regional_rewards(follow(env, business_as_usual(env)))
    steps = jnp.pad(periods[:, None], ((0, 0), (env.protocol.num_stages, 0), (0, 0)))
    unit = abs(periods).mean(0)
    return steps.reshape(env.max_steps, -1), jnp.where(unit > 0, unit, 1)
