"""Times of day, as seconds from midnight."""

import re
from typing import Any

import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.envs.saoe.market import Market

DAY = 86_400


def parse_clock(clock: Any) -> int | None:
    """A `datetime.time`, or text such as "9:30" or "2:55:00 PM". None for anything else."""
    pattern = r"(?i)(\d\d?):([0-5]\d)(?::([0-5]\d))? ?([ap]m)?"
    if not (match := re.fullmatch(pattern, str(clock).strip())):
        return None
    hours, minutes, seconds = (int(part or 0) for part in match.groups()[:3])
    if match[4]:
        hours = hours % 12 + 12 * (match[4].lower() == "pm")
    total = 3600 * hours + 60 * minutes + seconds
    return total if total <= DAY else None


def parse_span(name: str, span: Any) -> np.ndarray:
    """Pairs of clock times as `[parts, 2]` seconds, negative before any crossing of midnight."""
    clocks = list(np.ravel(span))
    if not clocks or len(clocks) % 2:
        raise InputError(f"{name} must be pairs of times, such as ('09:30', '16:00'), not {span!r}")
    for clock in clocks:
        if parse_clock(clock) is None:
            raise InputError(f"{name}: {str(clock)!r} is not a time of day, such as 09:30")
    seconds = np.array([parse_clock(clock) for clock in clocks])
    crossings = np.flatnonzero(np.diff(seconds) < 0)
    if len(crossings):
        seconds[: crossings[0] + 1] -= DAY
    parts = seconds.reshape(-1, 2)
    if len(crossings) > 1 or np.ptp(seconds) > DAY or np.any(parts[:, 0] == parts[:, 1]):
        raise InputError(f"{name} must run forward within 24 hours, unlike {span!r}")
    return parts


def format_clock(seconds: int) -> str:
    text = f"{seconds % DAY // 3600:02}:{seconds // 60 % 60:02}"
    return f"{text}:{seconds % 60:02}" if seconds % 60 else text


def ticks_between(market: Market, day: np.ndarray, start: Any, end: Any) -> tuple[Any, Any]:
    """For each of `day`, the half-open range of the bars that start from `start` until `end`."""
    if market.time is None:
        raise InputError("this market has no clock times, so windows must be given in ticks")
    time = np.asarray(market.time)
    if time.min() < 0:  # an overnight session, whose evening belongs to the next date
        start, end = (
            np.where(start >= time.min() + DAY, start - DAY, start),
            np.where(end > time.min() + DAY, end - DAY, end),
        )
    exists = np.arange(market.max_ticks) < np.asarray(market.num_ticks)[day, None]
    first, last = (np.sum(exists & (time[day] < np.reshape(x, (-1, 1))), 1) for x in (start, end))
    return first, last


def bar_seconds(market: Market) -> int | None:
    """The usual length of a bar, if the market has clock times."""
    if market.time is None or market.max_ticks < 2:
        return None
    gaps = np.diff(np.asarray(market.time)[int(np.argmax(np.asarray(market.num_ticks)))])
    return int(np.bincount(np.maximum(gaps, 0)).argmax())


def bar_length(market: Market) -> int:
    """`bar_seconds`, or a minute where the market does not tell."""
    return bar_seconds(market) or 60
