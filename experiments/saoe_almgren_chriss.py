"""PPO finds Almgren and Chriss's optimal liquidation, in the example of their 2000 paper.

Run from the root of a clone: python -m experiments.saoe_almgren_chriss [SEED...]
"""

import sys

import jax
import numpy as np

import jaxrl
from jaxrl.algorithms.ppo import PPO
from jaxrl.envs import saoe
from jaxrl.networks import MLP

SHARES, PERIODS, PRICE, VOLUME = 1e6, 5, 50.0, 5e6
VOLATILITY, HALF_SPREAD = 0.95, 0.0625  # dollars a share
PERMANENT, TEMPORARY = 2.5e-7, 2.5e-6  # dollars a share, for each share sold
RISK_AVERSION = 1e-6  # per dollar
POINT = PRICE / 1e4  # a basis point, in dollars a share

LEARNER = PPO(
    total_steps=2_000_000,
    num_envs=1024,
    num_steps=None,
    num_epochs=2,
    num_minibatches=4,
    learning_rate=3e-3,
    gamma=1.0,
    lam=1.0,
    normalize_observations=True,
    initial_deviation=1.0,  # so that what an action does stands out from the noise of prices
)


def objective(holdings: np.ndarray) -> float:
    """Expected cost plus risk, in dollars, of the holdings after each period."""
    sales = -np.diff(holdings, prepend=SHARES)
    cost = (
        PERMANENT * SHARES**2 / 2
        + HALF_SPREAD * SHARES
        + (TEMPORARY - PERMANENT / 2) * (sales**2).sum()
    )
    return cost + RISK_AVERSION * VOLATILITY**2 * (holdings**2).sum()


def optimal_holdings() -> np.ndarray:
    decay = np.arccosh(1 + RISK_AVERSION * VOLATILITY**2 / (2 * TEMPORARY - PERMANENT))
    return SHARES * np.sinh(decay * np.arange(PERIODS)[::-1]) / np.sinh(decay * PERIODS)


def make_env(seed: int, days: int = 200_000, noise: float = VOLATILITY) -> saoe.Saoe:
    """Prices are a random walk. The risk term is explicit, since noise alone does not teach it."""
    moves = np.random.default_rng(seed).normal(0, noise, (days, PERIODS))
    price = PRICE + np.cumsum(moves, axis=1) - moves[:, :1]
    market = saoe.Market.from_arrays(
        price, np.full_like(price, VOLUME), volatility=VOLATILITY / PRICE
    )
    return jaxrl.make(
        "saoe",
        market=market,
        ticks_per_step=1,
        action=saoe.TwapRelative(),
        observation=saoe.CurrentStep(),
        reward=saoe.NetAdvantage(risk_aversion=RISK_AVERSION * POINT * SHARES),
        impact=saoe.Impact(
            HALF_SPREAD / POINT, TEMPORARY * VOLUME / POINT, PERMANENT * VOLUME * PERIODS / POINT
        ),
        orders=saoe.Order(np.arange(1, days), SHARES, saoe.SELL),
    )


def holdings_of(env: saoe.Saoe, strategy) -> np.ndarray:
    return np.asarray(saoe.backtest(env, strategy, env.orders[:1]).state.history.position[0], float)


def learnt_holdings(seed: int) -> np.ndarray:
    env = make_env(seed)
    state, _ = LEARNER.train(jax.random.key(seed), env, MLP((16, 16)))
    return holdings_of(env, state.policy)


def main() -> None:
    best = objective(optimal_holdings())

    def show(name: str, holdings: np.ndarray) -> None:
        value = objective(holdings)
        print(f"{name:<13}{value:>12,.0f}{value / best - 1:>+9.3%}  {holdings.round()}", flush=True)

    show("optimum", optimal_holdings())
    show("TWAP", SHARES * np.arange(PERIODS)[::-1] / PERIODS)
    for seed in map(int, sys.argv[1:] or [0]):
        show(f"PPO, seed {seed}", learnt_holdings(seed))


if __name__ == "__main__":
    main()
