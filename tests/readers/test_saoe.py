import gzip
import pickle
import shutil
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest

from jaxrl.envs import saoe
from tests.probes import DATA

QLIB = DATA / "saoe" / "qlib"


def bars(*days, start="09:30", count=6, step="5min"):
    """Start-stamped bars whose closes count up from 10."""
    times = np.concatenate(
        [pd.date_range(f"{day} {start}", periods=count, freq=step) for day in days]
    )
    close = 10.0 + np.arange(len(times))
    prices = dict.fromkeys(("open", "high", "low", "close"), close)
    return pd.DataFrame({"datetime": times, **prices, "volume": 100 * close})


CLEAN = bars("2024-03-08", "2024-03-11")  # New York's clocks change in between


def told(load, *arguments, **options):
    """The result, and the text of any warning."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return load(*arguments, **options), " ".join(str(each.message) for each in caught)


def from_csv(tmp_path, frame, header=True, **options):
    frame.to_csv(tmp_path / "ibm.csv", index=False, header=header)
    return told(saoe.load_bars, tmp_path / "ibm.csv", **options)


def assert_clean(market):
    assert market.date.tolist() == [20240308, 20240311]
    assert market.time.tolist() == [list(range(34_200, 36_000, 300))] * 2
    assert np.ravel(market.price).tolist() == CLEAN["close"].tolist()
    assert np.ravel(market.volume).tolist() == CLEAN["volume"].tolist()


def in_zone(zone):
    return CLEAN["datetime"].dt.tz_localize("America/New_York").dt.tz_convert(zone)


NEW_YORK = {"timezone": "America/New_York"}
ENDS = CLEAN.assign(datetime=CLEAN["datetime"] + pd.Timedelta("5min"))
SAME = {
    "clean": (CLEAN, {}, ""),
    "no header": (CLEAN, {"header": False}, "found no header, and took the columns for time, open"),
    "unsorted": (CLEAN.sample(frac=1, random_state=0), {}, ""),
    "repeated": (pd.concat([CLEAN, CLEAN[:2]]), {}, "dropped 2 repeated rows"),
    "other headings": (CLEAN.rename(columns={"close": "<CLOSE>", "volume": "Vol"}), {}, ""),
    "named column": (CLEAN.rename(columns={"volume": "n"}), {"columns": {"volume": "N"}}, ""),
    "lots": (CLEAN.assign(volume=CLEAN["close"]), {"volume_unit": 100}, ""),
    "date and time": (
        CLEAN.assign(date=CLEAN["datetime"].dt.date, time=CLEAN["datetime"].dt.time).iloc[:, 1:],
        {},
        "",
    ),
    "end stamps": (ENDS, {"stamp": "end"}, ""),
    "end stamps, unannounced": (ENDS, {}, "took each time for the end of its bar"),
    "offsets": (CLEAN.assign(datetime=in_zone("America/New_York")), {}, ""),
    "another zone's offsets": (CLEAN.assign(datetime=in_zone("Asia/Tokyo")), NEW_YORK, ""),
    "naive UTC": (
        CLEAN.assign(datetime=in_zone("UTC").dt.tz_localize(None)),
        NEW_YORK | {"source_timezone": "UTC"},
        "",
    ),
    "an index with no name": (CLEAN.rename(columns={"datetime": ""}), {}, ""),
    "a date format beside a time": (
        CLEAN.assign(
            date=CLEAN["datetime"].dt.strftime("%d/%m/%Y"), time=CLEAN["datetime"].dt.time
        ).iloc[:, 1:],
        {"date_format": "%d/%m/%Y"},
        "",
    ),
    "UTC with no zone given": (
        CLEAN.assign(datetime=CLEAN["datetime"].dt.tz_localize("UTC")),
        {},
        "kept times in UTC",
    ),
    "a broker's seconds": (
        CLEAN.assign(
            datetime=in_zone("Europe/Athens").dt.tz_localize(None).dt.as_unit("s").astype(int)
        ),
        NEW_YORK | {"source_timezone": "Europe/Athens"},
        "",
    ),
    "extended hours": (
        pd.concat([CLEAN, bars("2024-03-08", "2024-03-09", start="10:00")]),
        {"session": ("09:30", "10:00")},
        "dropped 12 bars outside the session, with 50.0% of the volume; dropped 1 day",
    ),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_bars_written_otherwise(tmp_path, name):
    frame, options, note = SAME[name]
    market, text = from_csv(tmp_path, frame, **options)
    assert_clean(market)
    assert note in text and bool(note) == bool(text)
    assert market.instrument_names == ("ibm",)


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("zone", [None, "America/New_York"])
def test_frames_pickles_and_parquet(tmp_path, zone, protocol):
    times = in_zone(zone) if zone else CLEAN["datetime"]
    frame = CLEAN.assign(
        datetime=times, symbol="IBM", kind=pd.Categorical(["a"] * 12), day=times.dt.date
    )
    frame = frame.set_index(["symbol", "datetime"])
    frame.to_pickle(tmp_path / "a.pkl", protocol=protocol)
    frame.to_parquet(tmp_path / "a.parquet")
    from_files = (told(saoe.load_bars, path) for path in tmp_path.iterdir())
    for market, text in (told(saoe.Market.from_frame, frame), *from_files):
        assert_clean(market)
        assert text.endswith("ignored the columns that have no role: kind")
        assert market.instrument_names == ("IBM",)


def test_a_folder_of_instruments_and_of_days(tmp_path):
    (tmp_path / "BRK.B.csv.gz").write_bytes(gzip.compress(CLEAN.to_csv(index=False).encode()))
    (tmp_path / "README.txt").write_text("Bars")
    for name in ("daily", "lean"):
        (tmp_path / name).mkdir()
    for date, day in CLEAN.groupby(CLEAN["datetime"].dt.normalize()):
        day.to_csv(tmp_path / "daily" / f"{date:%Y-%m-%d}.csv", index=False)
        lean = (
            day.iloc[:, 1:]
            .mul([10_000] * 4 + [1])
            .set_axis((day["datetime"] - date).dt.seconds * 1000)
        )
        with zipfile.ZipFile(tmp_path / "lean" / f"{date:%Y%m%d}_trade.zip", "w") as archive:
            archive.writestr("day.csv", lean.astype(int).to_csv(header=False))
    market, text = told(saoe.load_bars, tmp_path)
    assert market.instrument_names == ("BRK.B", "daily", "lean")
    assert "skipped 1 other file, whose names are not those of bars, such as README.txt" in text
    for name in market.instrument_names:
        assert_clean(told(saoe.load_bars, tmp_path, instruments=[name.upper()])[0])


def test_files_of_one_instrument_join_up(tmp_path):
    for number, name in enumerate(("X-1m-2024-03-08", "X-1m-2024-03-11", "Y/2023", "Y/2024")):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        CLEAN.iloc[number % 2 * 6 :][:6].to_csv(tmp_path / f"{name}.csv", index=False)
    market = saoe.load_bars(tmp_path)
    assert (market.instrument_names, market.previous.tolist()) == (("X-1m", "Y"), [-1, 0, -1, 2])


def test_yfinances_columns_by_ticker(tmp_path):
    one = CLEAN.set_index("datetime").rename(columns=str.title).rename_axis("Datetime")
    wide = pd.concat({"A": one, "B": 2 * one}, axis=1, names=["Ticker", "Price"]).swaplevel(axis=1)
    wide.to_csv(tmp_path / "a.csv")
    assert_clean(saoe.Market.from_frame(wide, instruments="a"))
    assert_clean(saoe.load_bars(tmp_path / "a.csv", instruments="a"))


def test_usual_volume_follows_the_clock_when_a_day_opens_late(tmp_path):
    market, _ = from_csv(tmp_path, CLEAN.drop(index=6))
    assert market.usual_volume[1].tolist() == [1100, 1200, 1300, 1400, 1500, 0]


def test_a_halt_or_a_quiet_close_does_not_shorten_the_day(tmp_path):
    whole = bars("2024-07-01", "2024-07-02", count=78)
    frame = pd.concat([whole[:-3].assign(symbol="A"), whole[:100].assign(symbol="B")])
    assert from_csv(tmp_path, frame, session=("09:30", "16:00"))[0].num_ticks.tolist() == [78] * 4


def test_gaps_are_filled_but_breaks_are_not(tmp_path):
    frame = pd.concat(
        [CLEAN, bars("2024-03-08", start="13:00"), bars("2024-03-11", start="13:00", count=3)]
    )
    frame = frame.reset_index(drop=True).drop(index=2)
    frame.loc[3, "volume"], frame.loc[4, "close"] = 0, np.nan
    market, text = from_csv(tmp_path, frame)
    assert market.num_ticks.tolist() == [12, 9]
    assert market.price[0, :7].tolist() == [10, 11, 11, 13, 13, 15, 10]
    assert market.volume[0, :7].tolist() == [1000, 1100, 0, 0, 0, 1500, 1000]
    assert np.flatnonzero(market.suspended[0]).tolist() == [4]
    for note in (
        "filled 1 missing",
        "1 bar with no price",
        "1 bar with zero volume",
        "1 day without",
    ):
        assert note in text
    assert from_csv(tmp_path, frame, missing="skip")[0].num_ticks.tolist() == [11, 9]


def test_a_half_day_ends_at_its_early_close(tmp_path):
    frame = bars("2024-07-02", "2024-07-03", count=78).drop(index=range(78 + 42, 150)).iloc[:-5]
    market, text = from_csv(tmp_path, frame, session=("09:30", "16:00"))
    assert market.num_ticks.tolist() == [78, 42]
    assert "dropped 1 sparse bars after an early close" in text


def test_an_overnight_session_belongs_to_the_day_it_ends(tmp_path):
    frame = bars("2024-03-04", "2024-03-05", start="22:00", count=4, step="1h")
    market, _ = from_csv(tmp_path, frame, session=("22:00", "02:00"), stamp="start")
    assert market.date.tolist() == [20240305, 20240306]
    order = saoe.generate_orders(market, window=("23:00", "01:00"))
    assert (order.start_tick[0], order.end_tick[0]) == (1, 3)


def changed(row, column, value):
    frame = CLEAN.astype(object)
    frame.loc[row, column] = value
    return frame


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (changed(3, "close", -1), {}, "line 5: close '-1' is negative"),
        (changed(3, "volume", "inf"), {}, "line 5: volume 'inf' is infinite"),
        (
            changed(3, "datetime", CLEAN["datetime"][0]),
            {},
            "line 5: ibm at .* conflicts with .*line 2",
        ),
        (changed(3, "datetime", "2024-03-10 02:30"), NEW_YORK, "line 5: .* change of clocks"),
        (CLEAN.drop(columns="volume"), {}, "no volume column among datetime, open"),
        (CLEAN.iloc[:, :5], {"header": False}, "must have the columns time"),
        (CLEAN.assign(close=5.0), {"header": False}, "closes lie outside their high and low"),
        (CLEAN[::6], {}, "intraday bars are needed"),
        (CLEAN, {"session": ("14:30", "21:00")}, "they run from 09:30 to 09:55"),
        (CLEAN, {"session": ("9h30", "16:00")}, "'9h30' is not a time of day"),
        (CLEAN, {"timezone": "New York"}, "timezone must be a zone"),
        (CLEAN, {"source_timezone": "UTC"}, "needs timezone"),
        (CLEAN, {"instruments": ["ibm", 600977]}, "no instrument '600977'"),
        (CLEAN, {"columns": ["time"]}, "columns must map roles"),
        (CLEAN.assign(volume=0), {}, "every volume is 0"),
    ],
)
def test_bad_bars_are_refused_with_their_row(tmp_path, frame, options, message):
    with pytest.raises(ValueError, match=message):
        from_csv(tmp_path, frame, **options)


def test_a_pickle_is_never_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return shutil.copy, (__file__, tmp_path / "ran")

    for content in (Touch(), CLEAN.assign(note=Touch())):
        (tmp_path / "a.pkl").write_bytes(pickle.dumps(content))
        with pytest.raises(ValueError, match=r"shutil\.copy, which is not on the allow-list"):
            saoe.load_bars(tmp_path / "a.pkl")
    assert not (tmp_path / "ran").exists()


def test_qlibs_three_formats_hold_the_same_bars():
    prices, features = (
        pd.read_csv(QLIB / "handler" / f"{name}_expected.csv") for name in ("backtest", "feature")
    )
    for folder in ("handler", "bin", "pickle_styled"):
        market, _ = told(saoe.load_bars, QLIB / folder)
        days = np.isin(market.date, (20240626, 20240627, 20240628))
        assert market.instrument_names == ("SH600977",)
        np.testing.assert_allclose(np.asarray(market.price)[days].ravel(), prices["$close0"], 1e-7)
        np.testing.assert_allclose(np.asarray(market.volume)[days].ravel(), prices["$volume0"])
    market, order = (
        told(saoe.load_bars, QLIB / "handler")[0],
        ["$high", "$low", "$open", "$close", "$volume"],
    )
    np.testing.assert_allclose(np.reshape(market.features, (-1, 5)), features[order], 1e-6)
    yesterday = features[[f"{name}_1" for name in order]]
    np.testing.assert_allclose(np.reshape(market.features_prev, (-1, 5)), yesterday, 1e-6)


def test_qlibs_legacy_features_with_a_row_per_day(tmp_path):
    values = np.arange(2 * 2 * 6 * 3.0).reshape(2, 2, 6, 3)
    dates = pd.Index(CLEAN["datetime"].dt.normalize().unique(), name="date")
    for name, frame in (
        ("backtest", CLEAN),
        ("processed", pd.DataFrame(values.reshape(2, -1), dates)),
    ):
        (tmp_path / name).mkdir()
        frame.to_pickle(tmp_path / name / "A.pkl")
    market = saoe.load_bars(tmp_path)
    np.testing.assert_array_equal(np.stack([market.features, market.features_prev], 1), values)


def test_qlibs_orders_from_csv_and_pickles():
    market, expected = saoe.load_bars(QLIB / "bin"), pd.read_csv(QLIB / "orders.csv")
    for path in (QLIB / "orders.csv", QLIB / "pickle_styled" / "orders"):
        orders = saoe.load_orders(path, market, window=("09:30", "14:54"))
        assert orders.amount.tolist() == expected["amount"].tolist()
        assert orders.direction.tolist() == expected["direction"].tolist()
        assert (orders.day.tolist(), orders.end_tick.tolist()) == (list(range(7)), [47] * 7)


def test_orders_may_name_only_an_instrument_that_its_bars_do_not(tmp_path):
    (tmp_path / "orders.csv").write_text("date,instrument,amount,direction\n2024-03-08,X,1,0")
    _, text = told(saoe.load_orders, tmp_path / "orders.csv", from_csv(tmp_path, CLEAN)[0])
    assert "took X for the market's only instrument, ibm" in text
    with pytest.raises(ValueError, match="'X' is not in the market"):
        saoe.load_orders(tmp_path / "orders.csv", from_csv(tmp_path, CLEAN.assign(symbol="Y"))[0])


def orders_from(tmp_path, rows):
    market = saoe.Market.from_frame(pd.concat([CLEAN.assign(symbol=name) for name in "AB"]))
    (tmp_path / "orders.csv").write_text(f"Date,Symbol,Qty,Side,End\n{rows}")
    return told(saoe.load_orders, tmp_path / "orders.csv", market)


def test_orders_with_their_own_windows(tmp_path):
    orders, text = orders_from(
        tmp_path, "2024-03-11 09:36,b,5,BUY,9:50 AM\n2024-03-08,A,0,0,\n2024-03-08,A,7,Sell,"
    )
    assert {name: leaf.tolist() for name, leaf in vars(orders).items()} == {
        "day": [3, 0],
        "amount": [5, 7],
        "direction": [saoe.BUY, saoe.SELL],
        "start_tick": [2, 0],
        "end_tick": [4, 6],
    }
    assert "dropped 1 order with no positive amount" in text


@pytest.mark.parametrize(
    "text",
    [
        "date,time,qty,side,order_type\n2024-03-11,09:40,5,buy,market",
        "date,StartTime,qty,side\n2024-03-11,2024-03-11 09:40:00,5,buy",
        "datetime,qty,side\n2024-03-11 13:40:00+00:00,5,buy",
    ],
)
def test_ways_to_write_an_orders_start(tmp_path, text):
    (tmp_path / "orders.csv").write_text(text)
    market = saoe.Market.from_frame(CLEAN)
    (order,), _ = told(saoe.load_orders, tmp_path / "orders.csv", market, **NEW_YORK)
    assert list(vars(order).values()) == [1, 5, saoe.BUY, 2, 6]


def test_an_amount_beside_a_quantity_is_ambiguous(tmp_path):
    (tmp_path / "orders.csv").write_text("date,side,quantity,amount\n2024-03-11,buy,10,1005")
    with pytest.raises(ValueError, match="either amount or quantity may be the shares"):
        saoe.load_orders(tmp_path / "orders.csv", saoe.Market.from_frame(CLEAN))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2024-03-09,A,1,buy,", "has no bars for its instrument; the data spans 2024-03-08 to"),
        ("2024-03-08,C,1,buy,", "'C' is not in the market, which has A, B"),
        ("2024-03-08,A,-1,buy,", "is negative"),
        ("2024-03-08,A,,buy,", "is not a number of shares"),
        ("2024-03-08,A,1,short,", "'short' is none of"),
        ("2024-03-08,A,1,buy,09:00", "has no bar in the order's window"),
        ("2024-03-08,A,1,buy,noon", "'noon' is not a time of day"),
    ],
)
def test_bad_orders_are_refused_with_their_row(tmp_path, row, message):
    with pytest.raises(ValueError, match=f"line 3: .*{message}"):
        orders_from(tmp_path, f"2024-03-08,A,1,buy,\n{row}\n")


UTC_EXPORT = NEW_YORK | {"source_timezone": "UTC", "stamp": "end", "session": ("09:30", "16:00")}


@pytest.mark.parametrize(
    ("name", "options", "shape", "opening"),
    [
        ("XSHG_5min_600977.csv", {}, (53, 48), 9.5),
        ("sse_index_1min_2017.csv.gz", {"columns": {"volume": "count"}}, (101, 240), 9.5),
        ("nt-spy-minute-2011.csv.gz", UTC_EXPORT, (20, 390), 9.5),
        ("sh688001.lc1", {}, (12, 240), 9.5),
        ("lean/usa", {"session": ("09:30", "16:00")}, (33, 390), 9.5),
        pytest.param(
            "lean/india/yesbank",
            {"session": ("09:15", "15:30")},
            (244, 375),
            9.25,
            marks=pytest.mark.slow,
        ),
    ],
)
def test_published_files(published_data, name, options, shape, opening):
    market, _ = told(saoe.load_bars, published_data / "saoe" / "bars" / name, **options)
    assert market.price.shape == shape
    assert np.median(np.asarray(market.time)[:, 0]) == opening * 3600
    assert 1 < np.min(np.asarray(market.price)) < 4000
