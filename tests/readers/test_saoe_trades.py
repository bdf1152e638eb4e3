"""A desk's fills and quotes."""

import numpy as np
import pandas as pd
import pytest

from jaxrl import InputError
from jaxrl.envs import saoe
from jaxrl.readers.saoe.today import Clock
from jaxrl.readers.saoe.trades import load_fills, load_quotes
from tests.readers.test_saoe import told

TIMES = pd.date_range("2024-03-08 09:30", periods=7, freq="min")
MARKET = saoe.Market.from_frame(pd.DataFrame({"time": TIMES, "close": 20.0, "volume": 1000}))
FILLS = """time,side,quantity,price,fee
2024-03-08 09:31:05,buy,100,20.5,1
2024-03-08 09:31:59,buy,300,20.25,2
2024-03-08 09:34:00,buy,50,19.5,0
2024-03-08 09:33:10,sell,200,19.75,4
"""


def read(tmp_path, text, reader=load_fills, **options):
    (path := tmp_path / "table.csv").write_text(text)
    return told(reader, path, MARKET, **options)[0]


@pytest.mark.parametrize(
    "text",
    [
        FILLS,
        FILLS.replace(",", ";").replace(".", ",").upper(),
        FILLS.replace("side,", "").replace("buy,", "").replace("sell,", "-"),
        "Executions\n\n" + FILLS.replace("time,", "date,time,").replace("08 ", "08,"),
    ],
)
def test_fills_are_summed_by_order_and_bar(tmp_path, text):
    fills = read(tmp_path, text)
    orders = fills.orders
    assert np.array(
        [orders.amount, orders.direction, orders.start_tick, orders.end_tick]
    ).T.tolist() == [
        [450, saoe.BUY, 1, 5],
        [200, saoe.SELL, 3, 4],
    ]
    assert fills.shares.tolist() == [[0, 400, 0, 0, 50, 0, 0], [0, 0, 0, 200, 0, 0, 0]]
    assert fills.slippage.tolist() == [[0, 125, 0, 0, -25, 0, 0], [0, 0, 0, 50, 0, 0, 0]]
    assert fills.fees.sum(1).tolist() == [3, 4]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("09:34:00", "14:34:00", "line 4: .* falls in no bar .* --fill-unmatched skip"),
        ("19.5", "1950", "line 4: .* not within 20% of its bar's price"),
        ("19.5", "", "line 4: .* is not a price"),
        ("buy,50", "buy,-50", "line 4: .* is negative for a buy"),
        ("quantity", "note", "needs a header with a column quantity or qty"),
        ("side", "note", "needs a column side"),
    ],
)
def test_a_bad_fill_is_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, FILLS.replace(old, new))


def test_a_live_day_knows_the_same_headings_for_a_fill_as_a_file():
    fills = pd.DataFrame({"time": TIMES[[1, 1, 4]], "Last Qty": [100, 300, 50]})
    shares = Clock(MARKET, 60, None).shares(fills, np.datetime64("2024-03-08"))
    assert shares.tolist() == [0, 400, 0, 0, 50, 0, 0]


def test_each_bar_keeps_its_last_sound_quote(tmp_path):
    rows = "09:30:50,19.5,20.5", "09:30:10,19,21", "09:31:00,20,20.25", "09:31:30,21,20"
    text = "time,bid,ask\n" + "\n".join(f"2024-03-08 {row}" for row in rows)
    bid, ask, _ = read(tmp_path, text, load_quotes)
    assert (bid.tolist(), ask.tolist()) == ([19.5, 20], [20.5, 20.25])
