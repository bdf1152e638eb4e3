"""Working a given batch of orders to their end."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from jaxrl.core import rollout
from jaxrl.core.rollouts import Agent, as_agent
from jaxrl.envs.saoe.env import Saoe
from jaxrl.envs.saoe.metrics import Metrics
from jaxrl.envs.saoe.orders import Order, check_orders, completed
from jaxrl.envs.saoe.schedules import Schedule
from jaxrl.envs.saoe.state import SaoeState


class Backtest(struct.PyTreeNode):
    """The last state, the final metrics and the summed reward of each order, all `[orders]`."""

    state: SaoeState
    metrics: Metrics
    total_reward: Float[Array, " orders"]


def backtest(env: Saoe, strategy: Any, orders: Order, key: PRNGKeyArray | None = None) -> Backtest:
    """Work a batch of orders at once, each by itself, under the env's execution model and costs.

    Args:
        env: The env.
        strategy: A schedule such as `Twap()`, or any policy that `jaxrl.rollout` takes.
        orders: A batch of orders.
        key: The source of a policy's chance. With none, a trained policy acts greedily.
    """
    check_orders(orders, env.market, batch=True)
    if isinstance(strategy, Schedule):
        strategy.validate(env)
        env, strategy = (
            env.replace(action=strategy.replace(choices=None, logarithmic=False)),
            _as_planned,
        )
    elif key is None and hasattr(strategy, "greedy"):
        strategy = strategy.replace(greedy=True)
    key = jax.random.key(0) if key is None else key
    return _backtest(env, as_agent(env, strategy), orders, key)


@jax.jit
def _backtest(env: Saoe, agent: Agent, orders: Order, key: PRNGKeyArray) -> Backtest:
    played = rollout(env, agent, key, state=jax.vmap(env.start)(completed(orders, env.market)))
    last = played.final_state
    return Backtest(last, jax.vmap(env.metrics)(last), played.state.reward.sum(0))


def _as_planned(*_: Any) -> Array:
    return jnp.ones(())
