"""A random log, in any mix of spellings and with any one defect, is read right or refused."""

import random

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxrl import InputError
from tests.readers.test_sensors import read_log

NAMES = ["light", "tmin", "TS", "t", "Step", "450nm", "temp (°C)", "mm", "min", "T", "NO", "HR"]
# Headings, and how a time is written under each. The log starts late on a 28 February.
CLOCKS = [
    {},
    {"timestamp": "%Y-%m-%d %H:%M:%S"},
    {"when": "%Y-%m-%dT%H:%MZ"},
    {"date": "%d.%m.%Y %H:%M"},
    {"Date": "%d/%m/%Y", "Time": "%H.%M.%S"},
    {"Date": "%m/%d/%Y", "Time": "%I:%M %p"},
    {"date": "%Y%m%d", "time": "%H%M"},
    {"year": "%Y", "month": "%m", "day": "%d", "hour": "%H", "minute": "%M"},
    {"Year": "%Y", "Month": "%m", "Day": "%d", "Time": "%H:%M"},
    {"Year": "%Y", "DOY": "%j", "Hour": "%H%M"},
    {"Time": "%H:%M:%S"},
    {"%time": None},
]


def random_log(rng):
    count, names = rng.randint(25, 40), rng.sample(NAMES, rng.randint(2, 4))
    minutes = np.cumsum([rng.choice([10, 10, 10, 10, 10, 10, 150]) for _ in range(count)])
    minutes -= minutes[0]  # the 28th shows the order of day and month
    values = np.array([[rng.randint(-5000, 200_000) / 100 for _ in names] for _ in minutes])
    values[rng.randrange(count), rng.randrange(len(names))] = np.nan
    return names, values, pd.Timestamp("2023-02-28 22:00") + pd.to_timedelta(minutes, "min")


def spelt(rng, names, values, times):
    """The rows of cells, the separator, and whether there is a clock."""
    separator, clock = rng.choice(",;\t|"), rng.choice(CLOCKS)
    mark, gap = rng.choice("." if separator == "," else ".,"), rng.choice(["", "NaN", "?", "-9999"])
    columns = {"No": map(str, range(len(times)))} if clock and rng.random() < 0.3 else {}
    for name, spelling in clock.items():
        columns[name] = times.strftime(spelling) if spelling else [str(t.value) for t in times]
    for name, column in zip(names, values.T, strict=True):
        columns[name] = [gap if np.isnan(x) else f"{x:.2f}".replace(".", mark) for x in column]
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return (
        [list(columns), *(rows[::-1] if clock and rng.random() < 0.2 else rows)],
        separator,
        clock,
    )


def damage(rng, rows):
    place, column = rng.randrange(1, len(rows)), rng.randrange(len(rows[0]))
    row, spare = rows[place], [""] * (len(rows[0]) - 1)
    rng.choice(
        [
            lambda: row.__setitem__(column, rng.choice(['"', "x", "\0"]) + row[column]),
            lambda: row.__setitem__(column, "ERR"),
            lambda: row.pop(column),
            lambda: row.insert(column, "7"),
            lambda: rows.insert(place, rows[0]),
            lambda: rows.insert(place, ["logger restarted"]),
            lambda: rows.append(["Total", *("1234" for _ in spare)]),
            lambda: rows.append(["End of data", *spare]),
        ]
    )()


def test_a_log_is_read_right_or_refused(tmp_path):
    @settings(max_examples=60)
    @given(st.integers(0, 2**32), st.booleans())
    def check(seed, has_defect):
        rng = random.Random(seed)
        names, values, times = random_log(rng)
        rows, separator, clock = spelt(rng, names, values, times)
        if has_defect:
            damage(rng, rows)
        lines = rng.choice([[], ["Pen run 4", ""], ["# logger 2"]]) + list(
            map(separator.join, rows)
        )
        text = rng.choice(["\n", "\r\n", "\n\n"]).join(lines)
        (tmp_path / "log.csv").write_bytes(text.encode(rng.choice(["utf-8", "utf-16", "cp1252"])))
        try:
            log, _ = read_log(tmp_path / "log.csv", missing=["-9999"])
        except InputError:
            assert has_defect, text
            return
        assert log.names == names and list(log.clock) == list(clock), text
        np.testing.assert_array_equal(log.values, values, text)
        if clock:
            steps, true_steps = np.diff(log.times), np.diff(times).astype(float)
            np.testing.assert_allclose(steps / steps[0], true_steps / true_steps[0], err_msg=text)

    check()
