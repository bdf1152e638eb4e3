import gzip

import numpy as np
import pandas as pd
import pytest

from jaxrl.readers.sensors.log import SensorLog, read_log
from jaxrl.workflows.td import stream

VALUES = np.array([[1.5, 20], [np.nan, 21], [-0.25, 19], [3, 22]])
SECONDS = np.array([0, 1, 2, 5])
CLEAN = "time,light,heat\n0,1.5,20\n1,,21\n2,-0.25,19\n5,3,22\n"


def with_times(heading, *times):
    rows = (line.partition(",")[2] for line in CLEAN.splitlines())
    return "".join(f"{time},{row}\n" for time, row in zip((heading, *times), rows, strict=True))


def read(tmp_path, text, **options):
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
    "date and time": with_times("date,time", *(f"2024-03-0{s + 1},9:30" for s in SECONDS)),
}


@pytest.mark.filterwarnings("ignore:.*(took|left out)")
@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_spellings_give_the_clean_log(text, tmp_path):
    assert_clean(read(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (CLEAN.replace("heat\n", "heat\ns,lux,°C\n"), "1 line of units or notes, such as line 2"),
        ("time,light,heat\n" + "\n".join(CLEAN.splitlines()[:0:-1]), "newest row is first"),
        (with_times("time,mode", "0,a", "1,a", "2,b", "5,a"), "left out columns of text: mode"),
    ],
)
def test_what_is_dropped_or_turned_round_is_reported(text, warning, tmp_path):
    with pytest.warns(UserWarning, match=warning):
        assert_clean(read(tmp_path, text))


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
        assert_clean(read_log(path))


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
    with pytest.raises(ValueError, match="give date_format"):
        read(tmp_path, text)
    with pytest.raises(ValueError, match="has no channel 'sound'; it has light, heat"):
        read(tmp_path, CLEAN, channels=["sound"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("21", "ERR"), "line 3: heat 'ERR' is not a number"),
        (CLEAN.replace("\n2,", "\n0.5,"), "line 4: time '0.5' is earlier than in the row above"),
        (CLEAN.replace("\n2,", "\n,"), "line 4: time '' is not a time"),
        (CLEAN.replace("\n0,", "\nsoon,"), "line 2: time 'soon' is not a number$"),
        (CLEAN.replace("heat", "light"), "column light appears twice"),
        ("time,sensor,value\n0,a,1\n0,b,2\n1,a,3\n1,b,4\n", "a row for each sensor at each time"),
        ("time\n1\n2\n", "no column of numbers"),
    ],
)
def test_an_unclear_file_is_refused(text, message, tmp_path):
    with pytest.raises(ValueError, match=message):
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
    with pytest.raises(ValueError, match=message):
        read_log(tmp_path / "log.npz")


def test_short_gaps_are_bridged_and_long_ones_marked():
    gap = np.nan
    level = [1e9, gap, gap, gap, 1e9 + 4, gap, 1e9 + 1, 1e9 + 2]
    values = np.column_stack([level, np.full(8, 7), np.full(8, gap)])
    log = SensorLog(["level", "still", "dead"], values, np.array([0, 1, 2, 3, 4, 20, 23, 24]))
    with pytest.warns(UserWarning) as notes:
        source, blocks = stream.cleaned(log, "log", None, max_gap=2)
    assert len(notes) == 5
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
