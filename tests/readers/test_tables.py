import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

from jaxrl.readers.tables import streams
from jaxrl.readers.tables.files import read_table, write_csv

CLEAN = "time,price,size\n2024-06-18 09:30,11.25,1200\n2024-06-19 09:35,1011.5,300\n"
TIMES = pd.to_datetime(["2024-06-18 09:30", "2024-06-19 09:35"])
NUMBERS = [[11.25, 1200], [1011.5, 300]]
SEMICOLONS = CLEAN.replace(",", ";")
SAME = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": '"' + CLEAN.replace(",", '", "').replace("\n", '"\n"')[:-1],
    "title": "Prices, by day\n\n" + CLEAN,
    "padded title": "Prices,,\n,,\n" + CLEAN + ",,\n,,\n",
    "empty rows": CLEAN.replace("1200\n", "1200\n\n  \n# a note\n"),
    "last separator": CLEAN.replace("\n", ",\n"),
    "last separator in rows": CLEAN.replace("00\n", "00,\n"),
    "joined files": CLEAN.replace("1200\n", "1200\ntime,price,size\n"),
    "capitals": CLEAN.upper(),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "decimal comma": SEMICOLONS.replace(".", ","),
    "thousands": SEMICOLONS.replace(".", ",").replace("1011", "1.011").replace("1200", "1.200"),
}


def table_of(tmp_path, text, headings=()):
    (tmp_path / "table.csv").write_bytes(text.encode())
    return read_table(tmp_path / "table.csv", headings)


@pytest.mark.parametrize("headings", [(), ("time", "price")])
@pytest.mark.parametrize("name", SAME)
def test_a_csv_as_people_save_it(tmp_path, name, headings):
    table = table_of(tmp_path, SAME[name], headings)
    time, price, size = (table.find([heading]) for heading in ("time", "price", "size"))
    assert table.numbers([price, size]).tolist() == NUMBERS
    assert list(table.times(time)) == list(TIMES)


@pytest.mark.parametrize("title", ["", "Prices\n", "Prices,,\n"])
def test_no_header(tmp_path, title):
    table = table_of(tmp_path, title + CLEAN.partition("\n")[2])
    assert not table.has_header
    assert table.numbers(["2", "3"]).tolist() == NUMBERS


def test_containers(tmp_path):
    (tmp_path / "a.CSV.GZ").write_bytes(gzip.compress(CLEAN.encode()))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", CLEAN)
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("b.csv.gz", gzip.compress(CLEAN.encode()))
    frame = pd.DataFrame(NUMBERS, TIMES.rename("time"), ["price", "size"])
    frame.to_parquet(tmp_path / "a.parquet")
    for path in tmp_path.iterdir():
        table = read_table(path)
        assert table.numbers(["price", "size"]).tolist() == NUMBERS
        assert list(table.times("time")) == list(TIMES)


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-6-18 9:30:0", "2024-06-19T09:35"),
        ("18/06/2024 09:30", "19/06/2024 09:35"),
        ("6/18/24 9:30 AM", "6/19/24 9:35 AM"),
        ("18.06.2024 09:30:00", "19.06.2024 09:35:00"),
        ("2024/06/18 09:30", "2024/06/19 09:35"),
        ("18 Jun 2024 09:30", "19 Jun 2024 09:35"),
        ("20240618 093000", "20240619 093500"),
        ("202406180930", "202406190935"),
        ("45461.3958333", "45462.3993056"),
        ("2024-06-18 05:30-04:00", "2024-06-19 09:35Z"),
        ("1718703000", "1718789700"),
        ("1718703000000", "1718789700000"),
    ],
)
def test_spellings_of_times(tmp_path, cells):
    table = table_of(tmp_path, "time;size\n{};1\n{};2\n".format(*cells))
    assert list(table.times("time").tz_localize(None)) == list(TIMES)


def test_a_date_column_and_a_clock_column(tmp_path):
    table = table_of(tmp_path, "date,time\n20240618,930\n20240619,935\n")
    assert list(table.times("date", "time")) == list(TIMES)


def test_day_and_month_are_never_guessed(tmp_path):
    table = table_of(tmp_path, "time,size\n01/02/2024,1\n")
    with pytest.raises(ValueError, match="01 February 2024 or 02 January 2024; give date_format"):
        table.times("time")
    assert table.times("time", date_format="%d/%m/%Y")[0] == pd.Timestamp("2024-02-01")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("time,price,size\n", "no rows"),
        ("Title\n\n" + CLEAN + " \n2024-06-20,1,2,3\n" + CLEAN, "line 7: 4 cells"),
        (CLEAN + " \n\n2024-06-20,about 3,2\n", "line 6: price 'about 3' is not a number"),
        (CLEAN + "soon,1,2\n", "line 4: time 'soon' is not a date"),
        (CLEAN + "2024-06-20 09:30Z,1,2\n", "line 4: time .* like those of the other rows"),
        ('time,price,size\n2024-06-20,"1,200",3\n', "may be 1200.0 or 1.2"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        table = table_of(tmp_path, text, ("time", "price"))
        table.numbers(["price", "size"])
        table.times("time")


def test_missing_cells_are_nan(tmp_path):
    table = table_of(tmp_path, "a,b\n1,\nn/a,2\n")
    np.testing.assert_array_equal(table.numbers(["a", "b"]), [[1, np.nan], [np.nan, 2]])


def test_points_that_may_group_thousands_are_refused(tmp_path):
    with pytest.raises(ValueError, match=r"line 2: a '1.200' may be 1.2 or 1200.0; give decimal="):
        table_of(tmp_path, "a;b\n1.200;3\n").numbers(["a", "b"])


def test_the_size_limit_holds_after_decompression(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "MAX_BYTES", 1000)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode() * 100))
    with pytest.raises(ValueError, match="limit of 1,000 bytes"):
        read_table(tmp_path / "a.csv.gz")


def test_written_text_stays_text(tmp_path):
    write_csv(pd.DataFrame({"=name": ["=1+1", "IBM"], "size": [-1, 2]}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "'=name,size\n'=1+1,-1\nIBM,2\n"


def test_a_zip_with_a_password_is_named_as_such(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", CLEAN)
        archive.filelist[0].flag_bits |= 1
    with pytest.raises(ValueError, match=r"a\.zip has a password"):
        read_table(tmp_path / "a.zip")
