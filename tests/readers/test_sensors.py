import gzip
import warnings

import numpy as np
import pandas as pd
import pytest

from jaxrl import InputError
from jaxrl.readers.sensors import log as reader
from jaxrl.readers.sensors import stream
from jaxrl.readers.tables.dialect import Dialect
from jaxrl.readers.tables.report import Report

VALUES = np.array([[1.5, 20], [np.nan, 21], [-0.25, 19], [3, 22]])
SECONDS = np.array([0, 1, 2, 5])
CLEAN = "time,light,heat\n0,1.5,20\n1,,21\n2,-0.25,19\n5,3,22\n"


def with_times(heading, *times):
    rows = (line.partition(",")[2] for line in CLEAN.splitlines())
    return "".join(f"{time},{row}\n" for time, row in zip((heading, *times), rows, strict=True))


def read_log(path, **options):
    """The log, and what is said of it."""
    report = Report()
    log = reader.read_log(path, report, **options)
    with warnings.catch_warnings(record=True, action="always") as caught:
        report.tell("log")
    return log, "".join(str(warning.message) for warning in caught)


def read(tmp_path, text, **options):
    return read_and_hear(tmp_path, text, **options)[0]


def read_and_hear(tmp_path, text, **options):
    (tmp_path / "log.csv").write_text(text, encoding="utf-8")
    return read_log(tmp_path / "log.csv", **options)


def assert_clean(log):
    assert log.names == ["light", "heat"]
    np.testing.assert_array_equal(log.values, VALUES)
    np.testing.assert_allclose((log.times - log.times[0]) / (log.times[1] - log.times[0]), SECONDS)


SPELLINGS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "title and empty rows": "Pen run 4\n\n" + CLEAN.replace("\n", "\r\n\r\n"),
    "named gaps": CLEAN.replace(",,", ",NaN,"),
    "infinite": CLEAN.replace(",,", ",inf,"),
    "unit in the heading": CLEAN.replace("time", "Time (ms)"),
    "counter": CLEAN.replace("time", "Sample"),
    "unnamed index": CLEAN.replace("time", ""),
    "index beside the time": with_times(",timestamp", "0,0", "1,1", "2,2", "3,5"),
    "iso": with_times("when", *(f"2024-03-01T10:00:0{s}Z" for s in SECONDS)),
    "days": with_times("Date", "28.02.2024", "29.02.2024", "01.03.2024", "04.03.2024"),
    "compact": with_times("date", "20240228", "20240229", "20240301", "20240304"),
    "midnight": with_times("time", "23:59:58", "23:59:59", "00:00:00", "00:00:03"),
    "zone": with_times("date,time", *(f"2024-03-13,9:3{s} EDT" for s in SECONDS)),
    "date and time": with_times("date,time", *(f"2024-03-0{s + 1},9:30" for s in SECONDS)),
    "ros": with_times(
        "%time,field.header.seq", *(f"17000000{s:02}000000000,{i}" for i, s in enumerate(SECONDS))
    ),
    "one day": with_times("date", *(f"01/02/2024 10:0{s}" for s in SECONDS)),
    "hours run together": with_times("date", *(2020013123, 2020020100, 2020020101, 2020020104)),
    "durations": with_times("time", *(f"{s} days 00:00:01" for s in SECONDS)),
    "t": CLEAN.replace("time", "t [s]"),
    "dotted": with_times("Time", "23.00.00", "00.00.00", "01.00.00", "04.00.00"),
    "am and pm": with_times("at", "11:00 AM", "12:00 PM", "1:00 PM", "4:00 PM"),
    "over a day": with_times("elapsed", "0:00:00", "13:00:00", "26:00:00", "65:00:00"),
    "minutes and seconds": with_times("time", "59:59.0", "59:59.5", "00:00.0", "00:01.5"),
    "packed": with_times("date,time", *(f"20240301,{t}" for t in (958, 959, 1000, 1003))),
    "date and hour": with_times("date,hour", "2024-03-01,23", *(f"2024-03-02,{h}" for h in "014")),
    "date and seconds": with_times("date,time_s", *(f"2024-03-01,{s / 8}" for s in SECONDS)),
    "parts": with_times("year,month,day,hour", "2020,1,31,23", *(f"2020,2,1,{h}" for h in "014")),
    "short parts": with_times(
        "YY,MM,DD,hh,mm", "99,12,31,23,59", *(f"00,1,1,0,{m}" for m in "014")
    ),
    "day of year": with_times("Year,DOY", "2020,366", "2021,1", "2021,2", "2021,5"),
    "hhmm": with_times("Year,DOY,Hour", *(f"2024,9,{t}" for t in (958, 959, 1000, 1003))),
    "half hours": with_times(
        "Year,DoY,Hour", "2024,9,23.5", *(f"2024,10,{h}" for h in (0, 0.5, 2))
    ),
    "parts and time": with_times("Year,Month,Day,Time", *(f"2024,3,{s + 1},6:00" for s in SECONDS)),
    "parts and packed time": with_times(
        "Year,Month,Day,Time", "2024,3,1,1800", *(f"2024,3,2,{t}" for t in (0, 600)), "2024,3,3,0"
    ),
    "ros 2": with_times("stamp.sec,stamp.nanosec", "7,5e8", "7,7.5e8", "8,0", "8,7.5e8"),
    "seconds in two": with_times("secs,nsecs", "7,5e8", "7,7.5e8", "8,0", "8,7.5e8"),
    "file names": with_times("when", *(f"2024-03-01_10-00-0{s}" for s in SECONDS)),
    "http": with_times("date", *(f'"Fri, 01 Mar 2024 10:00:0{s} GMT"' for s in SECONDS)),
    "milliseconds": with_times("time", *(f"2024-03-01 10:00:00:0{s}0" for s in SECONDS)),
    "hour and minute": with_times("hour,min", "23,59", "0,0", "0,1", "0,4"),
}


@pytest.mark.filterwarnings("ignore:.*(took|left out)")
@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_spellings_give_the_clean_log(text, tmp_path):
    assert_clean(read(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (CLEAN.replace("heat\n", "heat\ns,lux,°C\n,Avg,Min\n"), "2 lines of units or notes"),
        (with_times("time,fw,pace", *(f"{s},1.2.3,{9 - s}:30" for s in SECONDS)), "text: fw, pace"),
        (CLEAN + "Total,4.25,82\n", "line 6, 'Total 4.25 82'"),
        (SPELLINGS["counter"], "took Sample for the clock (if not, give time_column='none'"),
        (SPELLINGS["ros"], "repeat the clock, unless --channels names them: field.header.seq"),
        (with_times("time,millis", "0,7", "1,9", "2,14", "5,15"), "--time-column millis"),
        ("time,light,heat\n" + "\n".join(CLEAN.splitlines()[:0:-1]), "newest row is first"),
        (with_times("time,mode", "0,a", "1,a", "2,b", "5,a"), "hold text: mode (such as 'a')"),
        (SPELLINGS["date and hour"], "took date, hour for the clock"),
        (SPELLINGS["unnamed index"], "took column 1 for the clock"),
        (
            with_times("date,sunrise", *(f"2024-03-0{s + 1},6:{50 - s * s}" for s in SECONDS)),
            "hold text: sunrise",
        ),
        (with_times("dag,tid", *(f"2024-03-01,6:0{s}" for s in SECONDS)), "took dag, tid for the"),
        (SPELLINGS["midnight"], "took 1 step back in time for a new day, such as line 4"),
    ],
)
def test_what_is_dropped_or_turned_round_is_reported(text, warning, tmp_path):
    log, said = read_and_hear(tmp_path, text)
    assert_clean(log)
    assert warning in said


@pytest.mark.parametrize("separator", [" ", "\t", ","])
@pytest.mark.parametrize(("quote", "names"), [('"', "1234"), ('"', "9274"), ("", "1234")])
def test_rs_header_leaves_out_the_rows_names(separator, quote, names, tmp_path):
    header, *rows = (line.split(",") for line in CLEAN.replace(",,", ",NA,").splitlines())
    lines = [[quote + name + quote for name in header]]
    lines += [[quote + name + quote, *row] for name, row in zip(names, rows, strict=True)]
    log, said = read_and_hear(tmp_path, "\n".join(map(separator.join, lines)))
    assert_clean(log)
    assert "leaves out the rows' names" in said and "names them: row.names" in said


def test_rs_table_may_have_decimal_commas(tmp_path):
    log, _ = read_and_hear(tmp_path, '"x" "y"\n"1" 0,5 3,25\n"2" 0,75 1,5\n')
    assert (log.names, log.values.tolist()) == (["x", "y"], [[0.5, 3.25], [0.75, 1.5]])


def test_the_index_of_a_sorted_frame_is_no_channel(tmp_path):
    log, said = read_and_hear(tmp_path, ",x\n2,0.5\n7,0.7\n1,0.8\n15,0.9\n4,1.5\n")
    assert log.names == ["x"] and "count rows" in said


def test_a_decimal_comma_does_not_pass_for_rs_header(tmp_path):
    assert "found no header" in read_and_hear(tmp_path, "time,x\n1,20,5\n2,21,7\n3,20,1\n")[1]


def test_a_clock_runs_on_through_the_end_of_summer_time(tmp_path):
    stamps = ("00:30 EDT", "01:30 EDT", "01:30 EST", "04:30 EST")
    assert_clean(read_and_hear(tmp_path, with_times("at", *(f"2024-11-03 {s}" for s in stamps)))[0])


def test_nasdaqs_daily_download_is_a_log(tmp_path):
    text = "Date,Close/Last,Volume\n03/14/2024,$173.00,729\n03/13/2024,$171.13,524\n"
    assert read_and_hear(tmp_path, text)[0].values.tolist() == [[171.13, 524], [173, 729]]


def test_a_channel_may_be_in_money(tmp_path):
    assert_clean(read(tmp_path, CLEAN.replace(",1.5", ",$1.5").replace("-0.25", "-$0.25")))


def test_nothing_is_said_of_a_clean_log(tmp_path):
    assert read_and_hear(tmp_path, CLEAN)[1] == ""


@pytest.mark.parametrize(
    "heading", ["tmin", "TS", "t", "t_min", "Step", "mm", "day", "Duration time"]
)
@pytest.mark.parametrize("clock", ["", "date", "time", "year,month"])
def test_a_channel_is_not_taken_for_a_clock(heading, clock, tmp_path):
    times = {"": "", "date": "2024-03-0{},", "time": "{},", "year,month": "2024,{},"}[clock]
    rows = [
        times.format(row + 1) + f"{level},{row % 2}" for row, level in enumerate([4, 6, 3, 5, 9])
    ]
    log = read(tmp_path, "\n".join([f"{clock},{heading},x".lstrip(","), *rows]))
    assert (log.names, ",".join(log.clock)) == ([heading, "x"], clock)
    assert log.values[:, 0].tolist() == [4, 6, 3, 5, 9]


def test_a_falling_temperature_does_not_turn_the_log_round(tmp_path):
    log = read(tmp_path, "t,x\n90,1\n70,2\n55,1\n44,3\n")
    assert log.times is None and log.values[:, 0].tolist() == [90, 70, 55, 44]


def test_a_steady_fall_may_be_a_channel_or_a_clock(tmp_path):
    text = "t,x\n90,1\n89,2\n88,4\n87,3\n"
    with pytest.raises(InputError, match=r"--time-column none for a channel.*--time-column t for"):
        read(tmp_path, text)
    assert read(tmp_path, text, time_column="t").values.tolist() == [[3], [4], [2], [1]]


def test_one_repeated_date_makes_no_channel_a_part_of_the_clock(tmp_path):
    rows = (f"2024-03-0{day},{level}\n" for day, level in zip("12234", "59378", strict=True))
    assert read(tmp_path, "date,HR\n" + "".join(rows)).values.ravel().tolist() == [5, 9, 3, 7, 8]


def test_naming_the_channels_makes_one_stream_of_several_sites(tmp_path):
    log, said = read_and_hear(tmp_path, "site,x\na,1\na,3\nb,2\nb,5\n", channels=["x"])
    assert log.values.ravel().tolist() == [1, 3, 2, 5] and "every site for one stream" in said


def test_with_no_headings_a_lone_comma_may_be_a_decimal_mark(tmp_path):
    text = "524,7\n500,0\n547,9\n"
    assert "two columns (if not, give decimal=','" in read_and_hear(tmp_path, text)[1]
    log = read(tmp_path, text, dialect=Dialect(decimal=","))
    assert log.values.tolist() == [[524.7], [500], [547.9]]
    assert "two columns" not in read_and_hear(tmp_path, text.replace("\n", ".0\n"))[1]
    assert "two columns" not in read_and_hear(tmp_path, text.replace(",0", ","))[1]


def test_a_gas_is_no_row_number(tmp_path):
    assert read(tmp_path, "NO,NO2\n0.5,3\n1.5,1\n2.5,2\n").names == ["NO", "NO2"]


def test_a_clock_under_an_unknown_heading_is_pointed_out(tmp_path):
    text = "x,updated\n" + "".join(f"{row % 3},{1000 + row}\n" for row in range(10))
    assert "--time-column updated" in read_and_hear(tmp_path, text)[1]


def test_with_no_clock_an_empty_row_is_named_unless_all_are_spaced_so(tmp_path):
    said = read_and_hear(tmp_path, "a,b\n4,2\n1,7\n,\n3,5\n")[1]
    assert "1 row with no reading" in said and "below line 3" in said
    assert read_and_hear(tmp_path, "a,b\n\n4,2\n\n1,7\n\n3,5\n")[1] == ""


def test_a_first_row_that_counts_up_is_no_header(tmp_path):
    assert read(tmp_path, "time,a,b\n0,1,2\n1,5,3\n").values.tolist() == [[1, 2], [5, 3]]


def test_pandas_default_headings_and_index(tmp_path):
    log = read(tmp_path, pd.DataFrame(VALUES).to_csv())
    np.testing.assert_array_equal(log.values, VALUES)


def test_codes_for_missing_readings(tmp_path):
    text = (
        "time;temp;co\n0;13,5;2,1\n1;13,1;2,4\n2;-200,0;-200\n3;12,2;1,9\n4;?;-9999\n5;11,6;1,7\n"
    )
    log, said = read_and_hear(tmp_path, text)
    assert log.values.min(initial=0, where=~np.isnan(log.values)) == -9999
    assert (
        "-200 and -9999 for real in 3 of the readings of temp, co" in said
        and "--missing -200 -9999" in said
    )

    log, said = read_and_hear(
        tmp_path, text.replace("?", "Err"), missing=["-200", "-9999.0", "ERR"]
    )
    assert np.argwhere(np.isnan(log.values)).tolist() == [[2, 0], [2, 1], [4, 0], [4, 1]]
    assert "took 2 readings of -200 as missing" in said and "like a code" not in said
    assert "took 1 reading of ERR as missing" in said
    assert "--missing -9999)" in read_and_hear(tmp_path, "bump\n0\n-9999\n0\n")[1]

    np.savez(tmp_path / "log.npz", level=np.float32([1, 2, -999.9, 3]))
    assert np.isnan(read_log(tmp_path / "log.npz", missing=["-999.9"])[0].values[2])
    assert "--missing -999.9)" in read_log(tmp_path / "log.npz")[1]


def test_a_round_reading_among_its_like_is_no_code(tmp_path):
    assert read_and_hear(tmp_path, "x,y\n-200,999\n-150,950\n-90,870\n-170,990\n")[1] == ""


def test_other_formats_give_the_clean_log(tmp_path):
    times = pd.Timestamp("2024-03-01") + pd.to_timedelta(SECONDS, "s")
    frame = pd.DataFrame(VALUES, times, ["light", "heat"])
    frame.to_parquet(tmp_path / "dated.parquet")
    frame.set_axis(times - times[0]).rename_axis("since").to_parquet(tmp_path / "elapsed.parquet")
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    np.savez(
        tmp_path / "table.npz",
        values=VALUES.astype(">f8"),
        names=[b"light", b"heat"],
        time_ms=SECONDS,
    )
    np.savez(tmp_path / "columns.npz", t=SECONDS, light=VALUES[:, 0], heat=VALUES[:, 1])
    np.savez(tmp_path / "records.npz", frame.rename_axis("at").to_records())
    for path in tmp_path.iterdir():
        assert_clean(read_log(path)[0])


@pytest.mark.filterwarnings("ignore:.*found no header")
def test_logs_without_times_or_headings(tmp_path):
    log = read(tmp_path, "1,5\n2,4\n3,6\n")
    assert (log.names, log.times, log.values.tolist()) == (
        ["1", "2"],
        None,
        [[1, 5], [2, 4], [3, 6]],
    )
    log = read(tmp_path, "T,time_to_wall,bump\n21,5,TRUE\n20,4,false\n")
    assert (log.names, log.times) == (["T", "time_to_wall", "bump"], None)
    assert log.values.tolist() == [[21, 5, 1], [20, 4, 0]]


def test_options_choose_the_columns(tmp_path):
    text = with_times("tick,t", "0,9", "1,8", "2,9", "5,7")
    assert_clean(read(tmp_path, text, time_column="TICK", channels=["Light", "heat", "light"]))
    text = with_times("date", "01/02/2024", "02/02/2024", "03/02/2024", "06/02/2024")
    assert_clean(read(tmp_path, text, date_format="%d/%m/%Y"))
    with pytest.raises(InputError, match="give date_format"):
        read(tmp_path, text)
    assert read(tmp_path, CLEAN, time_column="none").names == ["time", "light", "heat"]
    (tmp_path / "log.csv").write_bytes("свет\n1,250\n2,500\n".encode("cp1251"))
    log, _ = read_log(tmp_path / "log.csv", dialect=Dialect(encoding="cp1251", decimal=","))
    assert (log.names, log.values.tolist()) == (["свет"], [[1.25], [2.5]])
    with pytest.raises(InputError, match="has no channel 'sound'; it has light, heat"):
        read(tmp_path, CLEAN, channels=["sound"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("21", "ERR"), "line 3: heat 'ERR' is not a number.*--missing"),
        (CLEAN.replace("\n2,", "\n0.5,"), "line 4: time '0.5' is earlier than in the row above"),
        (CLEAN.replace("\n2,", "\n,"), "line 4: time '' is not a time"),
        (CLEAN.replace("\n0,", "\nsoon,"), "line 2: time 'soon' is not a number"),
        (CLEAN.replace("heat", "light"), "column light appears twice"),
        ("time,sensor,value\n0,a,1\n0,b,2\n1,a,3\n1,b,4\n", "a row for each sensor at each time"),
        ("time,entity_id,state\n0,a,1\n1,b,90\n2,a,3\n3,b,80\n", "a row for each entity_id"),
        ("sensor_id,x\n1,1\n1,3\n2,90\n2,80\n", "a row for each sensor_id; pivot"),
        ("light" + ",4.5" * 9 + "\nheat" + ",2.5" * 9, "a row per channel; transpose it"),
        ("time,node,x\n0,1,1\n0,2,2\n1,1,3\n1,2,4\n", "a row for each node at each time"),
        (
            SPELLINGS["parts"].replace("2020,2,1,1", "2020,13,1,1"),
            "month '13' is not a valid month",
        ),
        (SPELLINGS["packed"].replace("959", "ERR"), "line 3: time 'ERR' is not a time of day"),
        (with_times("time", *"abcd"), "is not a date or time in any known spelling"),
        ("time\n1\n2\n", "no column of numbers"),
    ],
)
def test_an_unclear_file_is_refused(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"values": np.array([{}, {}])}, "it holds Python objects"),
        ({"values": VALUES.T, "time": SECONDS}, "samples must come first"),
        ({"values": VALUES.T}, "samples must come first"),
        ({"values": VALUES, "names": ["a"]}, r"1 names need exactly one array of shape"),
        ({"values": np.zeros((2, 2, 2))}, "holds no array of shape"),
        ({"values": 1j * SECONDS}, "values is complex"),
    ],
)
def test_an_unclear_archive_is_refused(arrays, message, tmp_path):
    np.savez(tmp_path / "log.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_log(tmp_path / "log.npz")


def test_short_gaps_are_bridged_and_long_ones_marked():
    gap = np.nan
    level = [1e9, gap, gap, gap, 1e9 + 4, gap, 1e9 + 1, 1e9 + 2]
    values = np.column_stack([level, np.full(8, 7), np.full(8, gap)])
    log = reader.SensorLog(
        ["level", "still", "dead"], values, np.array([0, 1, 2, 3, 4, 20, 23, 24])
    )
    source, blocks = stream.cleaned(log, "log", None, 2, report := Report())
    with pytest.warns(
        UserWarning, match="constant.*no reading.*missing in.*breaks.*twice the usual"
    ):
        report.tell("log")
    assert source.channels == (stream.Channel("level", 1e9, 1e9 + 4, held=2, missing=2),)
    assert (source.constant, source.empty, source.num_breaks, source.num_late) == (
        ("still",),
        ("dead",),
        1,
        1,
    )
    readings, breaks = next(blocks).T
    np.testing.assert_array_equal(readings, [0, 0, 0, gap, 1, gap, 0.25, 0.5])
    assert np.flatnonzero(breaks) == [5]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shape", "clock", "interval", "said"),
    [
        ("ETTh1", (6000, 7), "date", 3600, ""),
        ("AirQualityUCI", (9357, 13), "Date Time", 3600, "--missing -200)"),
        ("euroc_imu", (4000, 6), "#timestamp [ns]", 5e6, ""),
        ("beijing_pm25", (3000, 7), "year month day hour", 3600, "hold text: cbwd"),
        ("bangalore_meteostat", (3000, 5), "time", 86400, "%d-%m-%Y"),
    ],
)
def test_published_logs(published_data, name, shape, clock, interval, said):
    log, notes = read_log(published_data / "td" / "logs" / f"{name}.csv.gz")
    assert (log.values.shape, " ".join(log.clock)) == (shape, clock)
    np.testing.assert_allclose(np.diff(log.times), interval, rtol=0.01)
    assert said in notes and bool(said) == bool(notes)
