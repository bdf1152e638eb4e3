"""The order-days recorded from qlib's backtest."""

import gzip
import json

import jax
import numpy as np
import pytest

import jaxrl
from jaxrl.envs import saoe
from jaxrl.workflows.saoe import result_table
from tests.probes import DATA

CASES, LIMITS = (
    json.loads(gzip.decompress((DATA / "saoe" / f"{name}_traces.json.gz").read_bytes()))
    for name in ("backtest", "limit")
)
TOLERANCES = {"float32": (1e-3, 1e-6), "float64": (1e-9, 1e-13)}  # basis points; relative


def setting(case):
    options = dict(case["exchange"])
    fraction = options.pop("volume_fraction")
    market = saoe.Market.from_arrays(
        [case["price"]],
        [case["volume"]],
        change=[case["change"]],
        date=int(case["date"].replace("-", "")),
    )
    env = jaxrl.make(
        "saoe",
        market=market,
        ticks_per_step=case["ticks_per_step"],
        vol_threshold=fraction or 1e9,  # no limit, in the same compiled code
        action=saoe.Twap(per="step")
        if case["outer"] == "twap"
        else saoe.Categorical(4, finish=True),
        execution=saoe.Exchange(**options),
    )
    direction = saoe.BUY if case["direction"] == "buy" else saoe.SELL
    return env, saoe.Order(0, case["amount"], direction, case["start_tick"], case["end_tick"])


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['name']}-{case['date']}")
def test_order_day(case, dtype):
    env, order = setting(case)
    points, share = TOLERANCES[dtype]
    state, before = env.start(order), []
    for action in case["actions"] or [1.0] * int(env.num_steps(order)):
        assert not state.done
        before.append(state)
        state = env.step(state, action)
    assert state.terminated

    def close(actual, expected):
        np.testing.assert_allclose(actual, expected, 0, share * case["amount"])

    if case["actions"]:
        assert [each.cur_step for each in before] == case["cur_step"]
        assert [each.cur_tick for each in before] == case["cur_tick"]
        close([each.position for each in before], case["position"])
        close(np.asarray(state.history.asked)[: len(before)], case["volumes"])
    close(env.tick_metrics(state).deal_amount, case["deal_per_tick"])

    result = saoe.Backtest(state, env.metrics(state), 0.0)
    row = result_table(env, jax.tree.map(lambda leaf: np.asarray(leaf)[None], result)).iloc[0]
    assert row["datetime"] == case["date"]
    for name, expected in case["result"].items():
        assert row[name] == pytest.approx(expected, share, points if name == "pa" else 0), name


@pytest.mark.parametrize("case", LIMITS, ids=lambda case: case["name"])
def test_cash_and_cumulative_limits_over_a_week_of_orders(case, float64):
    market = saoe.load_bars(DATA / "saoe/qlib/bin")
    orders = saoe.load_orders(DATA / "saoe/qlib/orders.csv", market, window=("09:30", "14:55"))
    env = jaxrl.make(
        "saoe",
        market=market,
        ticks_per_step=6,
        vol_threshold=case["volume_fraction"] or 1e9,
        execution=saoe.Exchange(limit_threshold=0.095, **case["exchange"]),
    )
    result = saoe.backtest(env, saoe.Twap(per="step"), orders)
    dealt = jax.jit(jax.vmap(env.tick_metrics))(result.state).deal_amount
    np.testing.assert_allclose(dealt[:, :47], case["deal_per_tick"], 0, 1e-6)
    for name in ("trade_cost", "trade_value"):
        np.testing.assert_allclose(result_table(env, result)[name], case[name], 1e-12)
