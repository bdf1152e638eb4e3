"""From rows of bars to a market: order, stamps, sessions, days and missing minutes."""

from typing import Any

import numpy as np
import pandas as pd

from jaxrl.envs.saoe.clock import DAY, format_clock, parse_span
from jaxrl.envs.saoe.market import Market, check_size, format_date
from jaxrl.envs.saoe.readers.options import Notes, Options
from jaxrl.envs.saoe.readers.rows import TODAY, YESTERDAY

_QUARTER_HOUR = 900
_PLACE = ("file", "line")


def market_of(rows: pd.DataFrame, options: Options, notes: Notes, source: str) -> Market:
    """`rows` is as from `bar_rows`."""
    rows = _in_order(_of_instruments(rows, options, source), notes)
    interval = _interval(rows, source)
    rows = _in_session(_on_the_clock(rows, interval, options, notes), options, notes, source)
    if options.session is not None and options.missing == "fill":
        rows = _until_early_close(rows, interval, notes)
    priced = (rows["price"] > 0).groupby([rows["instrument"], rows["date"]], observed=True)
    notes.count((~priced.any()).sum(), "dropped {} days with no price")
    rows = rows[priced.transform("any")]
    if not len(rows):
        raise ValueError(f"{source} has no positive price")
    notes.count((~(rows["price"] > 0)).sum(), "took {} bars with no price for suspended")
    notes.count(
        ((rows["price"] > 0) & rows["volume"].isna()).sum(), "took {} missing volumes for 0"
    )
    notes.count(
        ((rows["price"] > 0) & (rows["volume"] == 0)).sum(), "kept {} bars with zero volume"
    )
    market = _laid_out(rows, interval, options, notes)
    _describe_days(market, options, notes)
    return market


def _of_instruments(rows: pd.DataFrame, options: Options, source: str) -> pd.DataFrame:
    rows = rows.assign(instrument=rows["instrument"].astype("category"))
    if options.instruments is None:
        return rows
    known = {name.casefold(): name for name in rows["instrument"].cat.categories}
    for name in options.instruments:
        if name.casefold() not in known:
            raise ValueError(f"{source} has no instrument {name!r}")
    return rows[rows["instrument"].isin([known[name.casefold()] for name in options.instruments])]


def _in_order(rows: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    rows = rows.sort_values(["instrument", "time"], kind="stable", ignore_index=True)
    again = np.flatnonzero(_same_instrument(rows) & (rows["time"].diff() == pd.Timedelta(0)))
    content = [name for name in rows if name not in (*_PLACE, "instrument", "time")]
    later, earlier = (rows.iloc[at][content].to_numpy() for at in (again, again - 1))
    if (differs := ~np.isclose(later, earlier, 0, 0, equal_nan=True).all(1)).any():
        first, second = (rows.iloc[again[differs.argmax()] - back] for back in (1, 0))
        raise ValueError(
            f"{second['file']} {second['line']}: {second['instrument']} at {second['time']} "
            f"conflicts with {first['file']} {first['line']}, which has the same time"
        )
    notes.count(len(again), "dropped {} repeated rows")
    return rows.drop(index=again, columns=list(_PLACE))


def _same_instrument(rows: pd.DataFrame) -> pd.Series:
    return rows["instrument"].cat.codes.diff() == 0


def _interval(rows: pd.DataFrame, source: str) -> int:
    """The length of a bar in seconds: the commonest gap, which all instruments must share."""
    gaps = rows["time"].diff().dt.total_seconds()[_same_instrument(rows)]
    gaps = gaps[gaps <= 4 * 3600]
    if not len(gaps):
        raise ValueError(
            f"{source} has no two bars within hours of each other; intraday bars are needed"
        )
    interval = gaps.mode().iloc[0]
    if interval < 1 or (gaps % interval > 0).mean() > 0.3:
        raise ValueError(
            f"{source}: the times are not regular bars of a second or more; resample them"
        )
    shortest = gaps.groupby(rows["instrument"], observed=True).agg(["min", "size"])
    coarse = shortest[
        (shortest["min"] > shortest["min"].min())
        & (shortest["size"] > 20)
        & (shortest["min"] > interval)
    ]
    if len(coarse):
        raise ValueError(
            f"{source}: {coarse.index[0]} has longer bars than the others; load it apart"
        )
    return int(interval)


def _on_the_clock(
    rows: pd.DataFrame, interval: int, options: Options, notes: Notes
) -> pd.DataFrame:
    """In place of `time`, the exchange's `date` in days and the bar's start, `clock`, in seconds."""

    def local(times: pd.Series) -> np.ndarray:
        times = times.dt.tz_convert(options.timezone) if options.timezone else times
        return times.dt.tz_localize(None).to_numpy("datetime64[s]").astype(np.int64)

    seconds, stamp = local(rows["time"]), options.stamp
    if stamp is None:
        # Sessions open and close on a quarter of an hour, so only one kind of stamp falls there.
        days = pd.Series(seconds % _QUARTER_HOUR == 0).groupby(
            [rows["instrument"].cat.codes.to_numpy(), seconds // DAY]
        )
        opens, closes = days.first().mean() > 0.5, days.last().mean() > 0.5
        stamp = "end" if closes and not opens else "start"
        if closes:
            other = "start" if stamp == "end" else "end"
            notes.append(
                f"took each time for the {stamp} of its bar (if not, give stamp={other!r})"
            )
    if stamp == "end":
        seconds = local(rows["time"] - pd.Timedelta(seconds=interval))
    # The evening of an overnight session belongs to the next date.
    opening = 0 if options.session is None else min(parse_span("session", options.session)[0, 0], 0)
    date = (seconds - opening) // DAY
    rows = rows.drop(columns="time").assign(date=date, clock=seconds - date * DAY)
    latest = pd.Series(seconds, rows.index).groupby(rows["instrument"], observed=True).cummax()
    repeated = _same_instrument(rows) & (seconds <= latest.shift())
    notes.count(repeated.sum(), "dropped {} bars of an hour that a change of clocks repeats")
    return rows[~repeated]


def _in_session(rows: pd.DataFrame, options: Options, notes: Notes, source: str) -> pd.DataFrame:
    if options.session is None:
        return rows
    inside = _is_open(rows["clock"].to_numpy(), options.session)
    if not inside.any():
        span = " to ".join(format_clock(int(end)) for end in rows["clock"].agg(["min", "max"]))
        raise ValueError(
            f"{source}: no bar is in the session; they run from {span}. Check timezone"
        )
    before, after = (
        len(part[["instrument", "date"]].drop_duplicates()) for part in (rows, rows[inside])
    )
    notes.count((~inside).sum(), "dropped {} bars outside the session")
    notes.count(before - after, "dropped {} days with no bar in the session")
    return rows[inside]


def _is_open(clock: np.ndarray, session: Any) -> np.ndarray:
    return np.searchsorted(parse_span("session", session).ravel(), clock, side="right") % 2 == 1


def _until_early_close(rows: pd.DataFrame, interval: int, notes: Notes) -> pd.DataFrame:
    """Without the few after-hours bars of a half day, which filling would turn into an afternoon."""
    days = [rows["instrument"], rows["date"]]
    slots, slot = np.unique(rows["clock"], return_inverse=True)
    count = rows.groupby(days, observed=True).cumcount() + 1
    # The close is where the bars given lead the bars missing by the most.
    lead = 2 * count - slot
    peak = lead.groupby(days, observed=True).transform("idxmax")
    before, close = count[peak].to_numpy(), pd.Series(slot, rows.index)[peak].to_numpy()
    after, left = (
        count.groupby(days, observed=True).transform("max") - before,
        len(slots) - 1 - close,
    )
    is_early = (
        (before > 0.9 * close)
        & (after < 0.2 * left)
        & (np.minimum(before, left) * interval >= 3600)
    )
    late = is_early & (slot > close)
    notes.count(late.sum(), "dropped {} sparse bars after an early close")
    return rows[~late]


def _laid_out(rows: pd.DataFrame, interval: int, options: Options, notes: Notes) -> Market:
    starts_day = (~_same_instrument(rows) | (rows["date"].diff() != 0)).to_numpy()
    day, clock, firsts = np.cumsum(starts_day) - 1, rows["clock"].to_numpy(), rows[starts_day]
    slots = np.union1d(clock, np.arange(clock.min(), clock.max(), interval))
    check_size(len(firsts), len(slots))
    slot = np.searchsorted(slots, clock)
    present = np.zeros((len(firsts), len(slots)), bool)
    present[day, slot] = True
    kept = (
        present | _gaps(present, slots, interval, options) if options.missing == "fill" else present
    )
    notes.count(kept.sum() - len(rows), "filled {} missing bars with the last price and no volume")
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
        notes.count(rows[names].isna().sum().sum(), "took {} missing feature values for 0")
        return np.nan_to_num(rows[names].to_numpy())[latest]

    feature_names = [name.removeprefix(TODAY) for name in rows if str(name).startswith(TODAY)]  # type: ignore[attr-defined]
    dates = pd.DatetimeIndex(firsts["date"].to_numpy().astype("datetime64[D]"))
    return Market.from_arrays(
        carried("price"),
        np.nan_to_num(rows["volume"].to_numpy())[latest] * was_given,
        num_ticks=num_ticks,
        date=dates.year * 10_000 + dates.month * 100 + dates.day,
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


def _gaps(present: np.ndarray, slots: np.ndarray, interval: int, options: Options) -> np.ndarray:
    """The slots between a day's first and last bar in which the market was open."""
    within = np.maximum.accumulate(present, 1) & np.maximum.accumulate(present[:, ::-1], 1)[:, ::-1]
    rare = present.sum(0) < 0.1 * within.sum(0)
    # A quarter of an hour in which hardly any day has bars is a break, such as lunch.
    run = np.cumsum(~rare)
    is_break = rare & (np.bincount(run, rare)[run] * interval >= _QUARTER_HOUR)
    phase = np.bincount(slots % interval, present.sum(0)).argmax()
    is_open = ~is_break & (slots % interval == phase)
    return within & is_open & (options.session is None or _is_open(slots, options.session))


def _describe_days(market: Market, options: Options, notes: Notes) -> None:
    lengths, previous = np.asarray(market.num_ticks), np.asarray(market.previous)
    usual = np.bincount(lengths).argmax()

    def example(chosen: np.ndarray) -> str:
        day = int(chosen.argmax())
        name = market.instrument_names[np.asarray(market.instrument)[day]]
        return f"{name} on {format_date(int(np.asarray(market.date)[day]))}"

    odd = lengths != usual
    has_strays = options.session is None and lengths.max() > usual
    hint = " (a session would cut stray bars)" if has_strays else ""
    notes.count(
        odd.sum(), f"kept {{}} days without the usual {usual} bars, such as {example(odd)}{hint}"
    )
    price = np.asarray(market.price)
    jumps = (previous >= 0) & (np.abs(np.log(price[:, 0] / price[previous, -1])) > np.log(1.45))
    notes.count(
        jumps.sum(),
        f"{{}} overnight jumps look like splits, such as {example(jumps)}, and volumes are not adjusted",
    )
