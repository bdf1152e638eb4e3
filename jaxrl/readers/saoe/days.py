"""Laying rows of bars out as a market's days, with missing bars filled."""

from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxrl.core.errors import InputError
from jaxrl.envs.saoe.clock import format_clock, parse_span
from jaxrl.envs.saoe.market import Market, check_size, format_date, with_features
from jaxrl.readers.saoe.evidence import check_running_totals
from jaxrl.readers.saoe.options import Options
from jaxrl.readers.saoe.rows import TODAY, YESTERDAY, Rows
from jaxrl.readers.saoe.stamps import QUARTER_HOUR
from jaxrl.readers.saoe.timeline import HOUR, Timeline, is_open, put_on_timeline
from jaxrl.readers.tables.report import Report, listing

_CARRIED = {"price", "change", "bid", "ask"}  # a missing bar takes these from the one before


def market_of(rows: Rows, options: Options, report: Report, source: str) -> Market:
    """The market of `rows`, which are used up."""
    timeline = put_on_timeline(rows, options, report, source)
    _check_values(rows, report, source)
    check_running_totals(rows, report)
    codes, instrument = np.unique(rows["instrument"][rows.starts("date")], return_inverse=True)
    arrays = _laid_out(rows, timeline, options, report)
    # A suspended day is filed under a made-up instrument, so that no later day takes its usual
    # volume from it.
    traded = (arrays["price"] > 0).any(1)
    extra = arrays.pop("features") if options.extra_features else None
    if extra is not None:
        arrays.pop("features_prev", None)
    market = Market.from_arrays(**arrays, instrument=np.where(traded, instrument, -1 - instrument))
    if extra is not None:
        market = with_features(market, extra, arrays["feature_names"])
    market = market.replace(
        instrument=jax.device_put(instrument.astype(np.int32)),
        instrument_names=tuple(rows.instruments[code] for code in codes),
        previous=jax.device_put(np.where(traded, market.previous, -1)),
        anonymous=not rows.named,
    )
    _describe_days(market, traded, options, report)
    return market


def usual_num_ticks(market: Market) -> int:
    """The median length of a day, in bars. It is always the length of some day."""
    lengths = np.asarray(market.num_ticks)
    return int(np.sort(lengths)[len(lengths) // 2])


def _check_values(rows: Rows, report: Report, source: str) -> None:
    priced, count = rows["price"] > 0, len(rows.instruments)
    if not priced.any():
        raise InputError(f"{source} has no positive price")
    if not (rows["volume"] > 0).any():
        raise InputError(
            f"{source} has no volume: every volume is 0 or empty, as in quotes of currencies and "
            "indices, and execution needs bars of trades. If another column holds it, give "
            f"{report.option('columns', {'volume': 'NAME'})}"
        )
    has_rows, has_price = (np.bincount(rows["instrument"], w, count) > 0 for w in (None, priced))
    empty = [rows.instruments[code] for code in np.flatnonzero(has_rows & ~has_price)]
    report.count(len(empty), "dropped {} instrument(s) with no price", listing(empty, 3))
    rows.keep(has_price[rows["instrument"]])
    priced, volume = rows["price"] > 0, rows["volume"]
    report.count((~priced).sum(), "took {} bar(s) with no price for suspended")
    report.count((priced & np.isnan(volume)).sum(), "took {} missing volume(s) for 0")
    report.count((priced & (volume == 0)).sum(), "kept {} bar(s) with zero volume")


def _laid_out(rows: Rows, timeline: Timeline, options: Options, report: Report) -> dict[str, Any]:
    """The arguments of `Market.from_arrays`, but for the instruments."""
    is_first = rows.starts("date")
    day, dates = np.cumsum(is_first, dtype=np.int32) - 1, rows["date"][is_first]
    slots = _slots(rows["clock"], dates, timeline.interval, options)
    check_size(len(dates), len(slots))
    # For each day and slot, its row, or -1 if it has no bar.
    given = np.full((len(dates), len(slots)), -1, np.int32)
    given[day, np.searchsorted(slots, rows["clock"])] = np.arange(len(rows), dtype=np.int32)
    gaps = unknown = np.zeros(given.shape, bool)
    if options.missing == "fill":
        gaps, unknown = _gaps(given >= 0, dates, slots, timeline, options)
    if gaps.any():
        text = f"filled {gaps.sum():,} missing bars with the last price and no volume"
        report.guess(text, "missing", "skip")
    if unknown.any():
        stop = format_clock(int(timeline.last_clock) + timeline.interval)
        text = f"took the last day to be cut off at {stop}, so nothing can be dealt in its rest"
        report.guess(text, "missing", "skip")
    kept = (given >= 0) | gaps | unknown
    num_ticks = kept.sum(1)
    exists = np.arange(num_ticks.max()) < num_ticks[:, None]

    def packed(values: np.ndarray, padding: int) -> np.ndarray:
        """From `[days, slots]` to `[days, ticks]`, with each day's kept slots moved left."""
        ticks = np.full(exists.shape, padding, values.dtype)
        ticks[exists] = np.broadcast_to(values, kept.shape)[kept]
        return ticks

    given = packed(given, -1)
    latest = np.maximum.accumulate(given, axis=1)
    names = [name.removeprefix(TODAY) for name in rows.columns if name.startswith(TODAY)]
    arrays = {name: rows[name][latest] for name in rows.columns.keys() & _CARRIED}
    arrays["price"][packed(unknown, False)] = np.nan
    for argument, prefix in (("features", TODAY), ("features_prev", YESTERDAY)):
        if names and all(prefix + name in rows.columns for name in names):
            values = np.stack([rows.columns.pop(prefix + name) for name in names], axis=1)
            report.count(np.isnan(values).sum(), "took {} missing feature value(s) for 0")
            arrays[argument] = np.nan_to_num(values, copy=False)[latest]
    if "factor" in rows.columns:
        arrays["factor"] = pd.Series(rows["factor"]).groupby(day).first().to_numpy()
    arrays["volume"] = np.nan_to_num(rows["volume"])[latest] * (given >= 0)
    rows.columns.clear()
    time, date = packed(slots, 0), dates.astype("datetime64[D]")
    return {**arrays, "num_ticks": num_ticks, "date": date, "time": time, "feature_names": names}


def _slots(clock: np.ndarray, dates: np.ndarray, interval: int, options: Options) -> np.ndarray:
    """Every time of day at which a bar may start."""
    end = clock.max()
    if options.session is not None and (dates == dates[0]).all():  # no other day shows the close
        end = parse_span("session", options.session)[-1, 1]
    return np.union1d(pd.unique(clock), np.arange(clock.min(), end, interval)).astype(np.int32)


def _gaps(
    present: np.ndarray, dates: np.ndarray, slots: np.ndarray, timeline: Timeline, options: Options
) -> tuple[np.ndarray, np.ndarray]:
    """Two masks `[days, slots]` of absent bars: those to fill, and those after the data ends."""
    interval, has_begun = timeline.interval, np.maximum.accumulate(present, 1)
    within = has_begun & np.maximum.accumulate(present[:, ::-1], 1)[:, ::-1]
    rare = present.sum(0) < 0.1 * within.sum(0)
    # A quarter of an hour in which hardly any day has bars is a break, such as lunch.
    run = np.cumsum(~rare)
    is_break = rare & (np.bincount(run, rare)[run] * interval >= QUARTER_HOUR)
    # Only slots on the usual grid are filled, and not those that a stray bar has added.
    phase = np.bincount(slots % interval, present.sum(0)).argmax()
    absent = ~present & ~is_break & (slots % interval == phase)
    if options.session is None:
        return absent & within, np.zeros_like(absent)
    absent &= has_begun & is_open(slots, options.session)
    # A halt, or a quiet close, must not show at the open as a shorter day. So a day lasts as long
    # as any instrument's on its date, and only an hour or more without any makes it a half day.
    last = pd.Series(np.where(present, slots, slots[0]).max(1))
    close = last.groupby(dates).transform("max").to_numpy()
    is_cut = (dates == timeline.last_date) & (close == timeline.last_clock)
    is_cut &= slots[-1] - close >= QUARTER_HOUR
    is_over = (slots > close[:, None]) & (is_cut | (slots[-1] - close >= HOUR))[:, None]
    return absent & ~is_over, absent & is_over & is_cut[:, None]


def _describe_days(market: Market, traded: np.ndarray, options: Options, report: Report) -> None:
    lengths, previous = np.asarray(market.num_ticks), np.asarray(market.previous)
    usual = usual_num_ticks(market)

    def note(chosen: np.ndarray, text: str, ending: str = "") -> None:
        day = int(chosen.argmax())
        name = market.instrument_names[np.asarray(market.instrument)[day]]
        date = format_date(int(np.asarray(market.date)[day]))
        report.count(chosen.sum(), text, f"{name} on {date}{ending}")

    has_strays = options.session is None and lengths.max() > usual
    hint = " (a session would cut stray bars)" if has_strays else ""
    note(lengths != usual, f"kept {{}} day(s) without the usual {usual} bars", hint)
    note(~traded, "kept {} day(s) on which nothing can be dealt")
    price = np.asarray(market.price)
    jumps = (previous >= 0) & (np.abs(np.log(price[:, 0] / price[previous, -1])) > np.log(1.45))
    note(jumps, "adjusted nothing for {} overnight jump(s) as large as a split")
