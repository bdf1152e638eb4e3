"""Working a given batch of orders to their end."""

import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, PRNGKeyArray

from jaxrl.core import rollout
from jaxrl.core.pytree import is_traced
from jaxrl.core.rollouts import Agent, as_agent, as_greedy
from jaxrl.envs.saoe.env import Saoe
from jaxrl.envs.saoe.execution import cash_flow
from jaxrl.envs.saoe.market import Market, format_date
from jaxrl.envs.saoe.metrics import Metrics
from jaxrl.envs.saoe.orders import Order, check_orders, completed
from jaxrl.envs.saoe.schedules import PercentOfVolume, Schedule, Vwap
from jaxrl.envs.saoe.state import SaoeState

_BATCHES = 32, 256, 2048


class Backtest(struct.PyTreeNode):
    """The last state, the final metrics and the summed reward of each order, all `[orders]`."""

    state: SaoeState
    metrics: Metrics
    total_reward: Float[Array, " orders"]


def backtest(env: Saoe, strategy: Any, orders: Order, key: PRNGKeyArray | None = None) -> Backtest:
    """Work a batch of orders at once, each by itself, under the env's execution model and costs.

    On an `Exchange` with `cash`, each instrument has one account, and its orders use that in turn.

    Args:
        env: The env.
        strategy: A schedule such as `Twap()`, or any policy that `jaxrl.rollout` takes.
        orders: A batch of orders.
        key: The source of a policy's chance. With none, a trained policy acts greedily.
    """
    check_orders(orders, env.market, batch=True)
    followed = strategy if isinstance(strategy, Schedule) else env.action
    if isinstance(followed, Vwap | PercentOfVolume) and not is_traced((env, orders)):
        warn_of_no_past(env.market, orders)
    return _backtest(*playable(env, strategy, key), orders, _or_fixed(key))


def backtest_in_batches(env: Saoe, strategy: Any, orders: Order) -> Backtest:
    """`backtest` with bounded memory on the device, and a result on the host."""
    env, agent = playable(env, strategy)
    orders = jax.device_get(orders)
    count = len(orders.day)
    # Each batch size needs a compilation, so only a few are used. The last batch is filled up with
    # repeated orders, whose results are dropped. Orders that share an account stay in one batch.
    size = count if _has_account(env) else next((x for x in _BATCHES if x >= count), _BATCHES[-1])
    indices = np.arange(count + -count % size).reshape(-1, size) % count
    parts = [jax.device_get(_backtest(env, agent, orders[i], _or_fixed(None))) for i in indices]
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[:count], *parts)


def playable(env: Saoe, strategy: Any, key: PRNGKeyArray | None = None) -> tuple[Saoe, Agent]:
    """A schedule becomes the env's action, and a trained policy is greedy unless it has a `key`."""
    if isinstance(strategy, Schedule):
        strategy.validate(env)
        env = env.replace(action=strategy.replace(choices=None, logarithmic=False))
        strategy = _as_planned
    elif key is None:
        strategy = as_greedy(strategy)
    return env, as_agent(env, strategy)


def work(env: Saoe, agent: Agent, orders: Order, key: PRNGKeyArray) -> Backtest:
    """Play a batch to its end, with no checks. The `orders` must come from `completed`."""
    played = rollout(env, agent, key, state=jax.vmap(env.start)(orders))
    last = played.final_state
    return Backtest(last, jax.vmap(env.metrics)(last), played.state.reward.sum(0))


def warn_of_no_past(market: Market, orders: Order) -> None:
    """Warn of orders on days with no usual volume, which the volume schedules need."""
    days = np.ravel(orders.day).astype(int)
    is_known = np.asarray(market.suspended).all(1) | np.asarray(market.usual_volume).any(1)
    if (lacking := ~np.take(is_known, days)).any():
        day = days[lacking.argmax()]
        name = market.instrument_names[np.asarray(market.instrument)[day]]
        warnings.warn(
            f"the data has no earlier day for {lacking.sum():,} of the orders, such as {name} on "
            f"{format_date(int(np.asarray(market.date)[day]))}. With no usual volume to follow, "
            "VWAP and percent of volume deal evenly there, as TWAP does; add earlier days",
            stacklevel=3,
        )


@jax.jit
def _backtest(env: Saoe, agent: Agent, orders: Order, key: PRNGKeyArray) -> Backtest:
    play = _in_turn if _has_account(env) else work
    return play(env, agent, completed(orders, env.market), key)


def _has_account(env: Saoe) -> bool:
    return getattr(env.execution, "cash", None) is not None


def _in_turn(env: Saoe, agent: Agent, orders: Order, key: PRNGKeyArray) -> Backtest:
    """Work the orders one after another in time, each with what is left in its account."""
    market = env.market
    exchange: Any = env.execution

    def one(accounts: Array, order_and_key: Any) -> tuple[Array, Backtest]:
        order, its_key = order_and_key
        owner = market.instrument[order.day]
        cash, holdings = accounts[owner]
        limited = env.replace(execution=exchange.replace(cash=cash, holdings=holdings))
        result = work(limited, agent, jax.tree.map(lambda leaf: leaf[None], order), its_key)
        result = jax.tree.map(lambda leaf: leaf[0], result)
        change = cash_flow(env, result.state), -order.sign * result.metrics.deal_amount
        return accounts.at[owner].add(jnp.stack(change)), result

    turns = jnp.lexsort((orders.start_tick, market.date[orders.day]))
    # A traced market has no names, and one that has lost days may have more names than days.
    count = max(len(market.instrument_names), market.num_days)
    opening = jnp.tile(jnp.array([exchange.cash, exchange.holdings], float), (count, 1))
    _, results = jax.lax.scan(one, opening, (orders[turns], jax.random.split(key, len(turns))))
    return jax.tree.map(lambda leaf: leaf[jnp.argsort(turns)], results)


def _or_fixed(key: PRNGKeyArray | None) -> PRNGKeyArray:
    return jax.random.key(0) if key is None else key


def _as_planned(*_: Any) -> Array:
    return jnp.ones(())
