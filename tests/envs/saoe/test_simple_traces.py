"""The 28 episodes recorded from qlib's simple simulator."""

import functools
import gzip
import json
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl.envs import saoe

CASES = json.loads(
    gzip.decompress((Path(__file__).parents[2] / "data/saoe/simple_traces.json.gz").read_bytes())
)
# Basis points, and shares of the order: the spec's measured errors, rounded up to a power of ten.
TOLERANCES = {"float32": (1e-3, 1e-6), "float64": (1e-10, 1e-14)}
SHARES = ("amount", "inner_amount", "deal_amount", "position")


class OneOf(saoe.Action):
    """Each order's own action, so that all cases with one step length compile together."""

    actions: tuple
    index: int

    def space(self, env):
        return jaxrl.Box(shape=())

    def __call__(self, env, state, action):
        return jnp.stack([each(env, state, action) for each in self.actions])[self.index]


def action_of(case):
    if case["action_kind"] == "categorical":
        return saoe.Categorical(case["action_values"], case["action_max_step"])
    return saoe.TwapRelative() if case["action_kind"] == "twap_relative" else saoe.Volume()


def padded(rows, fill):
    width = max(map(len, rows))
    return np.array([[*row, *[fill] * (width - len(row))] for row in rows], float)


@functools.cache
def play(ticks_per_step, dtype):
    """Orders of different days, lengths, windows, directions and sizes, in one vmap."""
    cases = [case for case in CASES if case["ticks_per_step"] == ticks_per_step]
    column = lambda name: [case[name] for case in cases]  # noqa: E731
    price = padded(column("price"), np.nan)
    market = saoe.Market.from_arrays(
        price,
        padded(column("volume"), 0),
        num_ticks=list(map(len, column("price"))),
        features=np.ones((*price.shape, 1)),
    )
    orders = saoe.Order(
        np.arange(len(cases)),
        np.array(column("amount")),
        np.array(column("direction")) == "buy",
        np.array(column("start_tick")),
        np.array(column("end_tick")),
    )
    thresholds = np.array([threshold or np.nan for threshold in column("vol_threshold")])
    parts = tuple(map(action_of, cases))
    env = jaxrl.make(
        "saoe",
        market=market,
        ticks_per_step=ticks_per_step,
        observation=saoe.FullHistory(),
        reward=saoe.PAPenaltyReward(),
    )

    def episode(env, order, threshold, actions):
        env = env.replace(action=OneOf(parts, order.day))

        def step(state, action):
            moved = env.step(state, action)
            if not np.isnan(thresholds).all():
                capped = env.replace(vol_threshold=threshold).step(state, action)
                moved = jax.tree.map(functools.partial(jnp.where, threshold > 0), capped, moved)
            others = saoe.PAPenaltyReward(4, 0.01)(env, moved), saoe.PPOReward()(env, moved)
            return moved, (moved, *others, env.observe(moved))

        first = env.start(order)
        last, steps = jax.lax.scan(step, first, actions)
        records = env.tick_metrics(last), env.step_metrics(last), env.metrics(last)
        return env.observe(first), *steps, *records

    played = jax.jit(jax.vmap(episode, (None, 0, 0, 0)))(
        env, orders, thresholds, padded(column("actions"), 1)
    )
    return {
        name: jax.tree.map(lambda leaf, i=i: np.asarray(leaf)[i], played)
        for i, name in enumerate(column("name"))
    }


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
@pytest.mark.parametrize(
    "dtype", ["float32", pytest.param("float64", marks=pytest.mark.slow)], indirect=True
)
def test_trace(case, dtype):
    first, states, small, ppo, seen, ticks, steps, final = play(case["ticks_per_step"], dtype)[
        case["name"]
    ]
    count, amount = len(case["actions"]), case["amount"]
    points, share = TOLERANCES[dtype]
    assert states.position.dtype == dtype

    def close(actual, expected, atol=0.0, rtol=0.0):
        np.testing.assert_allclose(np.ravel(actual)[: np.size(expected)], expected, rtol, atol)

    for name in ("cur_step", "cur_tick", "done"):
        assert getattr(states, name)[:count].tolist() == case[name]
    close(states.last_step.asked, case["volumes"], share * amount)
    close(states.position, case["positions"], share * amount)
    close(states.twap_price, case["twap_price"], rtol=share)
    close(states.reward, case["reward_pa_penalty"], points, share)
    close(small, case["reward_pa_penalty_4_001"], points / 100, share)
    if case["name"] != "twap_full_day":  # its ratio is 1 up to rounding
        close(ppo, case["reward_ppo"])
    assert not states.reward[count:].any()

    assert steps.visited.sum() == count
    for record, expected in ((steps, case["steps"]), (final, case["final"])):
        for name in SHARES:
            close(getattr(record, name), expected[name], share * amount, share)
        for name in ("market_volume", "market_price", "trade_price"):
            close(getattr(record, name), expected[name], rtol=share)
        close(record.trade_value, expected["trade_value"], share * amount * case["twap_price"])
        close(record.ffr, expected["ffr"], share)
        close(record.pa, expected["pa"], points)
    assert ticks.visited.sum() == len(case["ticks"]["pa"])
    close(ticks.deal_amount[ticks.visited], case["ticks"]["deal_amount"], share * amount)
    close(ticks.position[ticks.visited], case["ticks"]["position"], share * amount)
    close(ticks.pa[ticks.visited], case["ticks"]["pa"], points)

    seen = jax.tree.map(lambda a, b: np.concatenate([a[None], b[:count]]), first, seen)
    close(seen["cur_tick"], case["obs"]["cur_tick"])
    close(seen["cur_step"], case["obs"]["cur_step"])
    close(seen["data_processed"].sum((1, 2)), case["obs"]["visible_rows"])
    assert set(seen["num_step"]) == {case["max_step"]}
    # qlib's observations are float32.
    close(seen["position"], case["obs"]["position"], 1e-6 * amount)
    close(seen["position_history"][-1], case["obs"]["position_history_final"], 1e-6 * amount)
