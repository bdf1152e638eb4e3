"""A run's policy on a live day: the next quantity, from the bars and the fills so far."""

import dataclasses
import functools
import os
import warnings
from typing import Any, Literal, NamedTuple

import flax.linen as nn
import jax
import numpy as np
import pandas as pd

from jaxrl.core.checks import check_choice, check_number
from jaxrl.core.errors import InputError
from jaxrl.envs import saoe
from jaxrl.envs.saoe.clock import bar_length, parse_span
from jaxrl.envs.saoe.history import with_history
from jaxrl.envs.saoe.market import format_date
from jaxrl.envs.saoe.recorded import Fills, replay
from jaxrl.envs.saoe.splits import date_number
from jaxrl.readers.saoe.today import Clock
from jaxrl.readers.tables.report import listing
from jaxrl.runs import Run
from jaxrl.runs.given import Given
from jaxrl.workflows.saoe import training

_STALE_DAYS = 30


@dataclasses.dataclass(frozen=True)
class LiveOrder:
    """An order for `next_quantity`.

    Attributes:
        amount: In shares.
        instrument: One of the run's. It may be left out if the run has only one.
        window: The times of day from and until which to trade. By default, the whole day.
    """

    date: Any
    side: Literal["buy", "sell"]
    amount: float
    instrument: str | None = None
    window: tuple[str, str] | None = None


class Decision(NamedTuple):
    """Deal `quantity` shares, evenly, before the time `until`. `left` is all that is still open."""

    quantity: float
    until: pd.Timestamp
    left: float


def next_quantity(
    run: str | os.PathLike[str],
    order: LiveOrder,
    bars: pd.DataFrame,
    fills: Any = (),
    *,
    now: Any = None,
    schedule: saoe.Schedule | None = None,
    network: nn.Module | None = None,
    parts: saoe.Parts | None = None,
) -> Decision:
    """What a finished run of `saoe train` would deal next. It keeps no state between calls.

    Within a step it gives what the step asked for, less the fills since the step began.

    Args:
        run: The run's folder. Its bars supply the usual volume and the volatility.
        order: The order.
        bars: Those that have closed: start times on the exchange's clock, as the index or a column,
            with close, volume in shares, and any columns that the run had as features. Days since
            the run's last may come first, and then count as history.
        fills: This order's: a frame with times and quantity, or a list of such pairs.
        now: The time. By default, the end of the last bar.
        schedule: One to follow in place of the policy, such as `saoe.Vwap()`.
        network, parts: Those of your own that the run was given.
    """
    folder = Run(run)  # type: ignore[arg-type]
    if not folder.finished:
        raise InputError(f"{folder.path} is not a finished run of jaxrl saoe train")
    saved_at = (folder.path / "summary.json").stat().st_mtime_ns
    desk = _desk(folder.path.absolute(), saved_at, _ById(network), _ById(parts))
    if schedule is None and desk.advice != "policy":
        warnings.warn(f"{folder.path} recommends {desk.advice}, not its policy", stacklevel=2)
        desk.advice = "policy"  # once is enough
    return desk.decide(order, bars, fills, now, desk.policy if schedule is None else schedule)


class _ById:
    """A cache key for an object that cannot be hashed, because it may hold arrays."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: Any) -> bool:
        return self.value is other.value


@functools.lru_cache(maxsize=8)
def _desk(path: Any, saved_at: int, network: _ById, parts: _ById) -> "_Desk":
    """`saved_at` is only part of the key, so that a new run in the same folder is loaded afresh."""
    return _Desk(training.WORKFLOW.open(path), Given(parts.value, None, network.value))


class _Desk:
    """A loaded run, with the work that later calls can reuse."""

    def __init__(self, run: Run, given: Given) -> None:
        job = training.WORKFLOW.reopen(run, given)
        self.policy = training.WORKFLOW.policy_of(run, job)
        self.env, self.market = job.data.tested.replace(orders=None), job.data.tested.market
        self.timezone = training.WORKFLOW.config_of(run).timezone
        self.advice = run.summary.get("recommended", "policy")
        self.past = functools.cache(self._past)
        # By instrument: the earlier days that were last given, and what `_morning` made of them.
        self.mornings: dict[Any, tuple[bytes, saoe.Market]] = {}

    def decide(self, order: LiveOrder, bars: Any, fills: Any, now: Any, strategy: Any) -> Decision:
        check_choice("side", order.side, ("buy", "sell"))
        check_number("amount", order.amount, low=1e-12, high=1e18)
        past, clock = self.past(order.instrument)
        date = np.datetime64(format_date(date_number(order.date)))
        if now is not None:
            (its_date,), (seconds,) = clock.split([now])
            now = seconds + (its_date - date).astype("m8[s]").astype(int)
        dates, values, closed = clock.days(bars, date, now)
        before = dates.tobytes() + values[:-1].tobytes()
        if self.mornings.get(order.instrument, (None,))[0] != before:
            self.mornings[order.instrument] = before, _morning(clock, dates, values, past)
        market = clock.with_bars(self.mornings[order.instrument][1], values[-1])
        shares = clock.shares(fills, date)[None]

        span = parse_span("window", order.window)[0] if order.window else (-np.inf, np.inf)
        start, end = np.searchsorted(clock.starts, span).tolist()
        if start >= end or shares[0, :start].any():
            raise InputError(f"the window {order.window} has no bar, or begins after a fill")
        if shares[0, closed + 1 :].any():
            raise InputError("a fill is later than the bars reach; give those bars, or now=")
        direction = saoe.BUY if order.side == "buy" else saoe.SELL
        batch = saoe.Order(np.zeros(1, int), float(order.amount), direction, start, end)
        so_far = Fills(batch, shares, fees=0 * shares, slippage=0 * shares)
        env = self.env.replace(market=market)
        asked = replay(env, so_far, training.for_any_day(strategy, env)).state.history.asked

        width = env.ticks_per_step
        step = np.clip(closed, start, end - 1) // width
        left = max(order.amount - float(shares.sum()), 0.0)
        due = np.asarray(asked)[0, step - start // width] - shares[0, step * width :].sum()
        until = clock.starts[min((step + 1) * width, end) - 1] + clock.bar_seconds
        quantity = float(np.clip(due, 0, left)) if closed < end else 0.0
        return Decision(quantity, pd.Timestamp(date + np.timedelta64(until, "s")), left)

    def _past(self, instrument: str | None) -> tuple[saoe.Market, Clock]:
        market = jax.device_get(self.market)
        names = market.instrument_names
        if len(names) == 1 and (instrument is None or market.anonymous):
            instrument = names[0]
        if instrument not in names:
            raise InputError(f"the run has bars of {listing(names)}, but none of {instrument!r}")
        rows = np.flatnonzero(market.instrument == names.index(instrument))
        past = jax.tree.map(lambda leaf: leaf[rows], market)
        past = past.replace(instrument=0 * past.instrument, instrument_names=(instrument,))
        return past, Clock(past, bar_length(market), self.timezone)


def _morning(clock: Clock, days: np.ndarray, values: np.ndarray, past: saoe.Market) -> saoe.Market:
    """The last of `days` before it opens, with the usual volume and volatility of earlier ones.

    Its bars are flat stand-ins, which `Clock.with_bars` replaces at each call.
    """
    values = values.copy()
    values[-1], values[-1, :, 0] = 0, past.price[-1, 0]
    market = jax.device_get(with_history(clock.market(days, values), past))
    known = np.union1d(past.date, market.date[:-1])
    before = known[known < market.date[-1]]
    dates = [np.datetime64(format_date(int(x))) for x in (*before[-1:], market.date[-1])]
    if len(dates) < 2 or np.ptp(dates) > np.timedelta64(_STALE_DAYS, "D"):
        warnings.warn(
            f"there are no bars from the {_STALE_DAYS} days before {dates[-1]}, so the usual "
            "volume and volatility are stale or unknown; put recent days into the bars",
            stacklevel=4,
        )
    today = jax.tree.map(lambda leaf: leaf[-1:], market)
    yesterday = market.features[market.previous[-1:]] * (market.previous[-1] >= 0)
    if today.features_prev is None:  # every call must have the same shapes
        today = today.replace(features_prev=yesterday)
    return today.replace(previous=np.full(1, -1, np.int32))
