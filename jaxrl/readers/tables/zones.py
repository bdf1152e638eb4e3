"""Abbreviations of time zones, such as EDT, at the end of a time."""

import pandas as pd

from jaxrl.readers.tables.report import Report

ABBREVIATION = r" (?:[A-Z]{1,4}T|MSK|UTC)"
# Hours ahead of UTC. IST and CST are absent, since each stands for several zones.
_HOURS = {
    **{"UTC": 0, "GMT": 0, "BST": 1, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3},
    **{"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "BRT": -3},
    **{"SAST": 2, "MSK": 3, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9},
    **{"AWST": 8, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}


def applied(times: pd.Series, names: pd.Series, as_written: bool, report: Report) -> pd.Series:
    """`times` in UTC by the zone in `names`, or as they stand if there is one unclear name."""
    used = set(names.unique())
    hours = _HOURS | ({"CST": -6} if "CDT" in used else {})
    if len(used) == 1 and not used <= hours.keys():
        if not as_written:
            report.add(f"ignored the zone {used.pop()}, which has no single offset from UTC")
        return times
    offsets = pd.to_timedelta(names.map(hours).astype(float), unit="h")
    if as_written:
        return times.where(offsets.notna())
    for name in sorted(used & hours.keys()):
        report.add(f"took {name} for UTC{hours[name]:+03}:00")
    return (times - offsets).dt.tz_localize("UTC")
