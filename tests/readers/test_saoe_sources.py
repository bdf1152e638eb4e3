"""Bars and orders as vendors, qlib and old releases of pandas write them."""

import pickle
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest

from jaxrl import InputError
from jaxrl.envs import saoe
from tests.probes import DATA
from tests.readers.test_saoe import CLEAN, QLIB, assert_clean, bars, from_csv, in_zone, told

VENDORS, PICKLES = DATA / "saoe" / "vendors", DATA / "saoe" / "pickles"
TEXT = CLEAN.to_csv(index=False)


@pytest.mark.parametrize(
    ("name", "ticks", "volume", "note"),
    [
        ("akshare_gbk", 6, 330_000, "read the text as GB18030"),
        ("baostock", 6, 3300, "took each time for the end of its bar"),
        ("binance_spot", 5, 3000, "found no header"),
        ("databento", 5, 3000, "kept times in UTC"),
        ("databento_raw", 5, 3000, "took prices to be in units of 1e-09"),
        ("dukascopy", 5, 3000, "kept times in UTC"),
        ("dukascopy_local", 5, 3000, ""),
        ("ibkr_tws", 5, 3000, ""),
        ("lots", 6, 330_000, "for lots of 100, since turnover"),
        ("mt5_api", 5, 3000, "took tick_volume, a count of price changes"),
        ("mt5_utf16", 5, 3000, "no role: <TICKVOL>, <SPREAD>"),
        ("paused_column", 5, 3000, "no role: turnover, is_paused"),
        ("polygon_flat", 5, 3000, "no role: transactions"),
        ("timestamp_utc", 5, 3000, "kept times in UTC"),
    ],
)
def test_a_vendors_file_needs_no_options(name, ticks, volume, note):
    market, text = told(saoe.load_bars, VENDORS / f"{name}.csv")
    price, time = np.asarray(market.price), np.asarray(market.time)
    assert (price.shape, price[0, 0], time[0, 0]) == ((2, ticks), 20, 34_200)
    assert (market.date.tolist(), np.asarray(market.volume).sum()) == ([20240313, 20240314], volume)
    assert note in text and bool(note) == bool(text)


@pytest.mark.parametrize(
    ("name", "session", "ticks", "last"),
    [
        ("end_stamps_with_strays", ("09:15", "15:30"), 375, 9000),
        ("china_241", ("09:30", "11:30", "13:00", "15:00"), 240, 50_000),
    ],
)
def test_a_session_keeps_the_closing_bar(name, session, ticks, last):
    market, _ = told(saoe.load_bars, VENDORS / f"{name}.csv.gz", session=session)
    assert (market.num_ticks.tolist(), np.asarray(market.volume)[0, -1]) == ([ticks] * 2, last)


def test_a_given_unit_overrides_the_turnover():
    market, _ = told(saoe.load_bars, VENDORS / "lots.csv", volume_unit=1)
    assert np.asarray(market.volume).sum() == 3300


def spelt(date_format, hours=0):
    times = CLEAN["datetime"] + pd.Timedelta(hours=hours)
    return CLEAN.assign(datetime=times.dt.strftime(date_format)).to_csv(index=False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT.replace(",13.0", ',"13.0', 1), "line 5: a quote opens and is not closed"),
        ('time,symbol,close,volume\n2024-03-08 09:30,""A",1,1', "line 2: .* has a stray quote"),
        (TEXT.replace("13.0", "13\0", 1), "line 5: a NUL byte"),
        (spelt("%y%m%d %H%M%S"), "give date_format=.*'%y%m%d %H%M%S'"),
        (spelt("%y.%m.%d %H:%M"), "give date_format=.*'%y.%m.%d %H:%M'"),
        (spelt("%Y-%m-%d %I:%M", 3.25), "line 5: .* add AM and PM"),
        (spelt("1.7099E+12"), "line 2: .* lost its digits in a spreadsheet"),
        ((VENDORS / "ticks.csv").read_text(), "seem to be ticks; resample"),
        ("<!DOCTYPE html>\n<p>Too many requests</p>", "holds HTML, XML or JSON"),
        ('[{"time": 1, "close": 2}]', "holds HTML, XML or JSON"),
    ],
    ids=range(10),
)
def test_a_refusal_names_the_cause(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        saoe.load_bars(tmp_path / "a.csv")


def test_a_running_total_of_volume_is_pointed_out(tmp_path):
    frame = bars("2024-03-08", count=40)
    assert "running total" in from_csv(tmp_path, frame)[1]
    assert "running total" not in from_csv(tmp_path, frame.assign(volume=[3, 5] * 20))[1]


def test_names_that_differ_only_in_case_are_pointed_out(tmp_path):
    _, text = from_csv(tmp_path, CLEAN.assign(symbol=["IBM"] * 6 + ["ibm"] * 6))
    assert "nearly the name of another, such as ibm and IBM" in text


def test_a_compact_date_and_time_with_no_header(tmp_path):
    (tmp_path / "a.csv").write_text(spelt("%Y%m%d_%H%M%S").replace("_", ",").partition("\n")[2])
    assert_clean(told(saoe.load_bars, tmp_path / "a.csv")[0])


def test_a_file_goes_by_its_content_and_not_its_name(tmp_path):
    CLEAN.to_excel(tmp_path / "book.xlsx", index=False)
    shutil.copy(tmp_path / "book.xlsx", tmp_path / "book.csv")
    CLEAN.to_parquet(tmp_path / "parquet.dat")
    CLEAN.to_csv(tmp_path / "text.xls", sep="\t", index=False, encoding="utf-16")
    with zipfile.ZipFile(tmp_path / "folder.zip", "w") as archive:
        archive.mkdir("bars")
        archive.writestr("bars/a.csv", TEXT)
        archive.writestr("__MACOSX/bars/._a.csv", "")
    for path in tmp_path.iterdir():
        assert_clean(saoe.load_bars(path))
    (tmp_path / "old.xls").write_bytes(bytes.fromhex("d0cf11e0a1b11ae1"))
    with pytest.raises(InputError, match=r"save it as a plain \.xlsx"):
        saoe.load_bars(tmp_path / "old.xls")


@pytest.mark.parametrize("group_by", ["ticker", "column"])
@pytest.mark.parametrize("levels", [["Ticker", "Price"], None])
def test_yfinances_groups_in_any_kind_of_file(tmp_path, group_by, levels):
    one = CLEAN.set_index("datetime").rename(columns=str.title).rename_axis("Datetime")
    wide = pd.concat({"A": 2 * one, "B": one}, axis=1, names=levels)
    wide = wide if group_by == "ticker" else wide.swaplevel(axis=1).sort_index(axis=1)
    wide.to_csv(tmp_path / "a.csv")
    wide.to_excel(tmp_path / "a.xlsx")
    wide.to_pickle(tmp_path / "a.pkl")
    for path in tmp_path.iterdir():
        market, text = told(saoe.load_bars, path, instruments="B")
        assert_clean(market)
        assert text == ""


@pytest.mark.parametrize("money", ["${:.2f}", "{:.2f} €", "£ {:,.3f}"])
def test_prices_may_have_a_currency(tmp_path, money):
    prices = {name: CLEAN[name].map(money.format) for name in ("open", "high", "low", "close")}
    frame = CLEAN.assign(**prices).rename(columns={"close": "Close/Last"})
    market, text = from_csv(tmp_path, frame[::-1])
    assert_clean(market)
    assert text == ""


def test_two_currencies_and_a_volume_in_money_are_refused(tmp_path):
    with pytest.raises(InputError, match="line 13: close '€20' is not a number"):
        from_csv(tmp_path, CLEAN.assign(close=["$20"] * 11 + ["€20"]))
    with pytest.raises(InputError, match=r"line 2: volume '\$900' is not a number"):
        from_csv(tmp_path, CLEAN.assign(volume="$900"))


@pytest.mark.parametrize("zone", ["America/New_York", "America/Chicago", "Europe/Berlin", "UTC"])
def test_a_zone_may_be_abbreviated(tmp_path, zone):
    times = in_zone(zone).dt
    whole = CLEAN.assign(datetime=times.strftime("%Y-%m-%d %H:%M:%S %Z"))
    split = CLEAN.assign(date=times.strftime("%d %b %Y"), datetime=times.strftime("%I:%M %p %Z"))
    for frame in (whole, split):
        assert_clean(from_csv(tmp_path, frame, timezone="America/New_York")[0])
        first = from_csv(tmp_path, frame)[0].time[0, 0]
        assert first == 3600 * times.hour[0] + 1800


def test_a_column_of_am_and_pm_belongs_to_the_times(tmp_path):
    frame = bars("2024-03-13", start="13:30").assign(half="PM")
    for spelling in ("%Y-%m-%d %I:%M", "%Y-%m-%d %H:%M"):
        written = frame.assign(datetime=frame["datetime"].dt.strftime(spelling))
        assert from_csv(tmp_path, written)[0].time[0, 0] == 48_600


def test_an_abbreviation_of_several_zones_is_not_guessed(tmp_path):
    frame = CLEAN.assign(datetime=in_zone("Asia/Shanghai").dt.strftime("%Y-%m-%d %H:%M CST"))
    with pytest.raises(InputError, match=r"line 2: .* no single meaning; .* source_timezone="):
        from_csv(tmp_path, frame, timezone="America/New_York")
    zones = {"timezone": "America/New_York", "source_timezone": "Asia/Shanghai"}
    assert_clean(from_csv(tmp_path, frame, **zones)[0])


@pytest.mark.parametrize(
    ("folder", "prices"), [("crypto", (20, 21)), ("equity", (200_000, 210_000.001))]
)
def test_leans_asset_class_sets_the_unit_of_prices(tmp_path, folder, prices):
    (folder := tmp_path / folder / "market" / "minute" / "x").mkdir(parents=True)
    rows = (f"{34_200_000 + 60_000 * at},{p},{p},{p},{p},100" for at, p in enumerate(prices))
    (folder / "20240313_trade.csv").write_text("\n".join(rows))
    assert told(saoe.load_bars, folder)[0].price.tolist() == [[20, 21]]


@pytest.mark.parametrize("path", sorted(PICKLES.iterdir()), ids=lambda path: path.stem)
def test_pickles_of_the_pandas_in_their_name(path):
    market = saoe.load_bars(path, timezone="Asia/Tokyo", stamp="start")
    is_zoned = path.name.startswith(("offset", "objects"))  # at +08:00, an hour behind Tokyo
    assert np.asarray(market.time)[:, 0].tolist() == [34_200 + 3600 * is_zoned] * 2
    assert market.price.tolist() == [[20, 21, 22], [23, 24, 25]]


def test_a_pickle_with_a_missing_text(tmp_path):
    CLEAN.assign(note=["late", None] * 6).to_pickle(tmp_path / "a.pkl")
    assert_clean(told(saoe.load_bars, tmp_path / "a.pkl")[0])


def test_the_folder_that_qlibs_pipeline_leaves(tmp_path):
    shutil.copytree(QLIB / "handler", root := tmp_path / "pickle")
    index = pd.MultiIndex.from_arrays([[], []], names=["instrument", "datetime"])
    no_rows = pd.DataFrame(index=index, columns=["$close0", "$volume0"], dtype="float32")
    for name in ("backtest", "feature"):
        (root / name / "tmp_dataset.pkl").touch()
        no_rows.to_pickle(root / name / "SH600000.pkl")
        (root / f"{name}.pkl").write_bytes(pickle.dumps({"train": no_rows}))
    market, text = told(saoe.load_bars, tmp_path)
    expected, _ = told(saoe.load_bars, QLIB / "handler")
    assert market.instrument_names == ("SH600977",)
    np.testing.assert_array_equal(market.features, expected.features)
    assert "skipped 1 file with no rows, such as SH600000.pkl" in text


def test_qlib_rounds_to_lots_only_with_a_factor(tmp_path):
    frame = CLEAN[["datetime", "close", "volume"]].set_axis(
        ["datetime", "$close0", "$volume0"], axis=1
    )
    market, text = from_csv(tmp_path, frame)
    assert np.isnan(np.asarray(market.factor)).all() and "not rounded to lots" in text
    assert from_csv(tmp_path, frame.assign(**{"$factor0": 0.5}))[0].factor.tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("text", "mark"),
    [
        ("date\tamount\tside\n2024-03-08\t113.820\tsell\n2024-03-11\t900\tbuy", ","),
        ("date,amount,side\n2024-03-08,113.820,sell\n2024-03-11,900,buy", ","),
        ('date,amount,side\n2024-03-08,"113,820",sell\n2024-03-11,900,buy', "."),
    ],
)
def test_an_amount_that_reads_two_ways_needs_its_mark(tmp_path, text, mark):
    (path := tmp_path / "orders.csv").write_text(text)
    market = saoe.Market.from_frame(CLEAN)
    with pytest.raises(InputError, match=f"line 2: .* decimal='{mark}' or --order-decimal"):
        saoe.load_orders(path, market)
    assert saoe.load_orders(path, market, decimal=mark).amount.tolist() == [113_820, 900]


def test_qlibs_folder_of_orders_holds_each_order_once(tmp_path):
    orders = pd.DataFrame({"date": ["2024-03-08", "2024-03-11"], "amount": [1, 2], "order_type": 0})
    for name, part in {"all": orders, "train": orders[:1], "test": orders[1:]}.items():
        (tmp_path / name).mkdir()
        part.to_pickle(tmp_path / name / "A.pkl.target")
    orders[1:].to_pickle(tmp_path / "test_orders.pkl")
    found, text = told(saoe.load_orders, tmp_path, saoe.Market.from_frame(CLEAN))
    assert found.amount.tolist() == [1, 2] and "skipped 2 other files" in text


def test_a_day_that_is_cut_off_or_suspended_keeps_its_ticks(tmp_path):
    frame = bars("2024-07-01", "2024-07-02", "2024-07-03", count=78)[: 2 * 78 + 12]
    frame.loc[78:155, "close"] = np.nan
    market, text = from_csv(tmp_path, frame, session=("09:30", "16:00"))
    assert market.num_ticks.tolist() == [78] * 3
    assert np.asarray(market.suspended).sum(1).tolist() == [0, 78, 66]
    assert "cut off at 10:30" in text and "1 day on which nothing can be dealt" in text
