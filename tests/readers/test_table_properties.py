"""However a table is spelt, and with any one defect, it gives its own numbers or a refusal."""

import datetime
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxrl import InputError
from jaxrl.envs import rice, saoe
from tests.readers import spellings

DATES = [datetime.date(2024, 3, 1) + datetime.timedelta(day) for day in range(25)]
MARKET = saoe.Market.from_arrays(
    np.ones((25, 2)), np.ones((25, 2)), date=np.array(DATES, "M8[D]"), instrument=["IBM"] * 25
)


def amounts(random, count, decimals):
    """Numbers of one size, which often have the three digits after a mark that read two ways."""
    size = random.choice([2, 90, 900, 40_000, 3_000_000])
    return [round(random.uniform(size / 2, size), decimals or None) for _ in range(count)]


def some_bars(random):
    first, count = random.randrange(20), random.randint(2, 5)
    times = [
        datetime.datetime.combine(date, datetime.time(9, 30 + 5 * bar))
        for date in DATES[first : first + random.randint(2, 3)]
        for bar in range(count)
    ]
    prices, volumes = (
        amounts(random, len(times), random.randint(0, 4)),
        amounts(random, len(times), 0),
    )
    rows = [
        [*bar, "IBM", random.choice(["ok", "late print"])]
        for bar in zip(times, prices, volumes, strict=True)
    ]
    width = random.randint(3, 5)

    def load(path, **options):
        market = saoe.load_bars(path, stamp="start", **options)
        dates = np.repeat(np.asarray(market.date), market.max_ticks)
        return [dates, *map(np.ravel, (market.time, market.price, market.volume))]

    clocks = [3600 * time.hour + 60 * time.minute for time in times]
    expected = [[int(f"{time:%Y%m%d}") for time in times], clocks, prices, volumes]
    header = ["datetime", "close", "volume", "symbol", "note"]
    return header[:width], [row[:width] for row in rows], load, expected


def some_orders(random):
    days = sorted(random.sample(range(25), random.randint(2, 8)))
    shares, sides = amounts(random, len(days), 0), random.choices([0, 1], k=len(days))
    rows = [
        [DATES[day], amount, ("sell", "buy")[side], "IBM"]
        for day, amount, side in zip(days, shares, sides, strict=True)
    ]

    def load(path, **options):
        orders = saoe.load_orders(path, MARKET, **options)
        return orders.day, orders.amount, orders.direction

    return ["date", "quantity", "side", "symbol"], rows, load, [days, shares, sides]


def some_regions(random):
    count = random.randint(2, 5)
    capital, labor = (amounts(random, count, random.randint(0, 4)) for _ in range(2))
    rows = [
        [f"region{index}", 5.5, 0.1, 0.125, capital[index], people, people, 0.04, 0.25]
        for index, people in enumerate(labor)
    ]

    def load(path, **options):
        calibration = rice.load_calibration(path, **options)
        return calibration.initial_capital, calibration.initial_labor, calibration.long_run_labor

    header = ["region", "xA_0", "xg_A", "xdelta_A", "xK_0", "xL_0", "xL_a", "xl_g", "xsigma_0"]
    return header, rows, load, [capital, labor, labor]


def check(make, random):
    header, rows, load, expected = make(random)
    spelling = {name: random.choice(choices) for name, choices in spellings.CHOICES.items()}
    defect = random.choice(random.choice([spellings.HARMLESS, spellings.HARMFUL]))
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path, options = spellings.write(Path(folder), header, rows, spelling, defect, random)
        try:
            found = load(path)
        except InputError as error:
            assert str(path) in str(error)
            if defect in spellings.HARMFUL:
                return
            # A sound file is refused only for a doubt, which the option in the message settles.
            assert any(f"give {name}=" in str(error) for name in options), error
            found = load(path, **options)
    for values, wanted in zip(found, expected, strict=True):
        np.testing.assert_array_equal(values, np.asarray(wanted).astype(values.dtype))


@pytest.mark.parametrize("make", [some_bars, some_orders, some_regions])
@settings(max_examples=15)
@given(random=st.randoms(use_true_random=True))
def test_a_table_gives_its_numbers_or_a_refusal(make, random):
    check(make, random)


@pytest.mark.slow
@pytest.mark.parametrize("make", [some_bars, some_orders, some_regions])
@settings(max_examples=200)
@given(random=st.randoms(use_true_random=True))
def test_many_tables_give_their_numbers_or_a_refusal(make, random):
    check(make, random)


@pytest.mark.parametrize(
    ("separator", "first", "date", "cause"),
    [
        (",", "7,sell,IBM,2024-03-18,851", "2024-03-24", "line 2: 5 cells where the table has 4"),
        (
            ";",
            "7;sell;IBM;Mar 18, 2024;851",
            "Mar 24, 2024",
            "line 2: 5 cells where the table has 4",
        ),
        (";", "sell;IBM;Mar 18, 2024", "Mar 24, 2024", "line 2: 3 cells where the table has 4"),
        (";", "sell;IBM;Mar 18, 2024;#VALUE!", "Mar 24, 2024", "line 2.*#VALUE!"),
    ],
)
def test_a_damaged_first_row_is_not_taken_for_units(tmp_path, separator, first, date, cause):
    path = tmp_path / "orders.csv"
    text = f"side;symbol;date;quantity\n{first}\nbuy;IBM;{date};461\n"
    path.write_text(text.replace(";", separator))
    with pytest.raises(InputError, match=cause):
        saoe.load_orders(path, MARKET)


@pytest.mark.parametrize(
    "last",
    [
        '"buy;IBM;2024-03-24;461',
        'buy;"IBM;2024-03-24;461;',
        '"\nbuy;IBM;2024-03-24;461"',
        ';"\nbuy;"IBM;2024-03-24;461',
    ],
)
def test_a_stray_quote_does_not_hide_the_last_row(tmp_path, last):
    path = tmp_path / "orders.csv"
    path.write_text(f"side;symbol;date;quantity\nsell;IBM;2024-03-18;851\n{last}")
    with pytest.raises(InputError, match="line 3: a quote opens"):
        saoe.load_orders(path, MARKET)
