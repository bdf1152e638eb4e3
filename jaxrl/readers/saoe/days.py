"""Laying rows of bars out as a market's days, with missing bars filled."""

import numpy as np
import pandas as pd

from jaxrl.core.errors import InputError
from jaxrl.envs.saoe.market import Market, check_size, format_date
from jaxrl.readers.saoe.options import Notes, Options
from jaxrl.readers.saoe.rows import TODAY, YESTERDAY
from jaxrl.readers.saoe.timeline import QUARTER_HOUR, is_open, on_timeline, starts_day


def market_of(rows: pd.DataFrame, options: Options, notes: Notes, source: str) -> Market:
    """`rows` is as from `bar_rows`."""
    rows, interval = on_timeline(rows, options, notes, source)
    priced = (rows["price"] > 0).groupby(np.cumsum(starts_day(rows)))
    notes.add_count((~priced.any()).sum(), "dropped {} days with no price")
    rows = rows[priced.transform("any")]
    if not len(rows):
        raise InputError(f"{source} has no positive price")
    if not (rows["volume"] > 0).any():
        raise InputError(
            f"{source}: every volume is 0; if another column holds it, name that with "
            "columns={'volume': NAME}, or with --columns volume NAME"
        )
    notes.add_count((~(rows["price"] > 0)).sum(), "took {} bars with no price for suspended")
    notes.add_count(
        ((rows["price"] > 0) & rows["volume"].isna()).sum(), "took {} missing volumes for 0"
    )
    notes.add_count(
        ((rows["price"] > 0) & (rows["volume"] == 0)).sum(), "kept {} bars with zero volume"
    )
    market = _laid_out(rows, interval, options, notes)
    _describe_days(market, options, notes)
    return market


def _laid_out(rows: pd.DataFrame, interval: int, options: Options, notes: Notes) -> Market:
    is_first = starts_day(rows)
    day, clock, firsts = np.cumsum(is_first) - 1, rows["clock"].to_numpy(), rows[is_first]
    slots = np.union1d(clock, np.arange(clock.min(), clock.max(), interval))
    check_size(len(firsts), len(slots))
    slot = np.searchsorted(slots, clock)
    present = np.zeros((len(firsts), len(slots)), bool)
    present[day, slot] = True
    kept = (
        present | _gaps(present, firsts["date"], slots, interval, options)
        if options.missing == "fill"
        else present
    )
    notes.add_count(
        kept.sum() - len(rows), "filled {} missing bars with the last price and no volume"
    )
    tick, num_ticks = np.cumsum(kept, axis=1, dtype=np.int32) - 1, kept.sum(1)
    where, shape = (day, tick[day, slot]), (len(firsts), num_ticks.max())
    time, source_row = np.zeros(shape, np.int32), np.full(shape, -1, np.int32)
    time[np.arange(shape[1]) < num_ticks[:, None]] = np.broadcast_to(slots, kept.shape)[kept]
    source_row[where] = np.arange(len(rows))
    was_given, latest = source_row >= 0, np.maximum.accumulate(source_row, axis=1)

    def carried(name: str) -> np.ndarray | None:
        return rows[name].to_numpy()[latest] if name in rows else None

    def features(prefix: str) -> np.ndarray | None:
        names = [prefix + name for name in feature_names]
        if not names or any(name not in rows for name in names):
            return None
        notes.add_count(rows[names].isna().sum().sum(), "took {} missing feature values for 0")
        return np.nan_to_num(rows[names].to_numpy())[latest]

    feature_names = [name.removeprefix(TODAY) for name in rows if str(name).startswith(TODAY)]  # type: ignore[attr-defined]
    return Market.from_arrays(
        carried("price"),
        np.nan_to_num(rows["volume"].to_numpy())[latest] * was_given,
        num_ticks=num_ticks,
        date=firsts["date"].to_numpy().astype("datetime64[D]"),
        instrument=firsts["instrument"].to_numpy(str),
        time=time,
        features=features(TODAY),
        features_prev=features(YESTERDAY),
        feature_names=feature_names,
        change=carried("change"),
        factor=rows["factor"].groupby(day).first().to_numpy() if "factor" in rows else 1.0,
        bid=carried("bid"),
        ask=carried("ask"),
    )


def _gaps(
    present: np.ndarray, dates: pd.Series, slots: np.ndarray, interval: int, options: Options
) -> np.ndarray:
    """The slots from a day's first bar to its close in which the market was open."""
    within = np.maximum.accumulate(present, 1) & np.maximum.accumulate(present[:, ::-1], 1)[:, ::-1]
    rare = present.sum(0) < 0.1 * within.sum(0)
    # A quarter of an hour in which hardly any day has bars is a break, such as lunch.
    run = np.cumsum(~rare)
    is_break = rare & (np.bincount(run, rare)[run] * interval >= QUARTER_HOUR)
    phase = np.bincount(slots % interval, present.sum(0)).argmax()
    on_grid = ~is_break & (slots % interval == phase)
    if options.session is None:
        return within & on_grid
    # A halt, or a quiet close, must not show at the open as a shorter day. So a day lasts as long
    # as any instrument's on its date, and only an hour or more without any makes it a half day.
    last = pd.Series(np.where(present, slots, slots[0]).max(1))
    close = last.groupby(dates.to_numpy()).transform("max").to_numpy()
    close = np.where(slots[-1] - close < 3600, slots[-1], close)
    within = np.maximum.accumulate(present, 1) & (slots <= close[:, None])
    return within & on_grid & is_open(slots, options.session)


def _describe_days(market: Market, options: Options, notes: Notes) -> None:
    lengths, previous = np.asarray(market.num_ticks), np.asarray(market.previous)
    usual = np.sort(lengths)[len(lengths) // 2]

    def example(chosen: np.ndarray) -> str:
        day = int(chosen.argmax())
        name = market.instrument_names[np.asarray(market.instrument)[day]]
        return f"{name} on {format_date(int(np.asarray(market.date)[day]))}"

    odd = lengths != usual
    has_strays = options.session is None and lengths.max() > usual
    hint = " (a session would cut stray bars)" if has_strays else ""
    notes.add_count(
        odd.sum(), f"kept {{}} days without the usual {usual} bars, such as {example(odd)}{hint}"
    )
    price = np.asarray(market.price)
    jumps = (previous >= 0) & (np.abs(np.log(price[:, 0] / price[previous, -1])) > np.log(1.45))
    notes.add_count(
        jumps.sum(),
        f"{{}} overnight jumps look like splits, such as {example(jumps)}, "
        "and volumes are not adjusted",
    )
