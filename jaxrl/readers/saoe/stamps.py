"""Whether times mark the starts of bars or their ends, judged by where trading starts and stops."""

from typing import Any

import numpy as np

from jaxrl.envs.saoe.clock import DAY, parse_span
from jaxrl.readers.tables.report import Report

QUARTER_HOUR = 900


def judge_stamp(
    seconds: np.ndarray, interval: int, session: Any, usual: str | None, report: Report
) -> str:
    """Whether `seconds`, on the exchange's clock, mark each bar's "start" or its "end".

    The reading wins by which trading more often opens and closes at the session's bounds, or on a
    quarter of an hour. The vendor's `usual` stamp breaks a tie.
    """
    firsts, lasts = _stretches(seconds, interval)
    quarters = np.arange(0, DAY, QUARTER_HOUR)
    bounds = [(quarters, quarters)] if interval < QUARTER_HOUR else []
    if session is not None:
        bounds.append(tuple(parse_span("session", session).T % DAY))

    def hits(clocks: np.ndarray, side: int) -> int:
        """How many of `clocks` are likely opens (side 0) or closes (side 1)."""
        weights = np.ones(len(clocks), int)
        weights[-side] = 2  # vendors stamp the day's open and close more surely than its breaks
        return sum(int(np.isin(clocks % DAY, marks[side]) @ weights) for marks in bounds)

    for_start = hits(firsts, 0) + hits(lasts + interval, 1)
    for_end = hits(lasts, 1) and hits(lasts, 1) + hits(firsts - interval, 0)
    stamp = "end" if for_end > for_start else "start"
    if for_start == for_end:
        stamp = usual or "start"
    if stamp == "end" or not (usual == "start" or (for_start and not for_end)):
        other = "start" if stamp == "end" else "end"
        report.guess(f"took each time for the {stamp} of its bar", "stamp", other)
    return stamp


def _stretches(seconds: np.ndarray, interval: int) -> tuple[np.ndarray, np.ndarray]:
    """The first and last time of each stretch of the usual day, in order, less stray bars."""
    counts = np.bincount(seconds % DAY)
    usual = np.flatnonzero(2 * counts > counts.max())
    gaps = np.diff(usual, append=usual[0] + DAY)
    usual, gaps = (np.roll(each, -1 - gaps.argmax()) for each in (usual, gaps))  # the night last
    pauses = gaps > max(2 * interval, 300)
    if not pauses.any():  # the market never closes, but the file does
        return seconds.min(keepdims=True), seconds.max(keepdims=True)
    return usual[np.roll(pauses, 1)], usual[pauses]
