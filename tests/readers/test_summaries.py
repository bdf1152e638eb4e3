"""Totals and statistics under a table are no data, and a ticker that looks like one is."""

import warnings

import pandas as pd
import pytest

from jaxrl.readers.tables.files import read_table

FRAME = pd.DataFrame({"light": [1.5, 4.25, 2.0, 9.5], "heat": [20, 23, 19, 21]}, [*"abcd"])
TEXT = FRAME.to_csv(index_label="site")


@pytest.fixture
def read(tmp_path):
    def rows_and_note(text):
        (tmp_path / "table.csv").write_text(text, encoding="utf-8")
        table = read_table(tmp_path / "table.csv", tickers=["symbol"])
        with warnings.catch_warnings(record=True, action="always") as caught:
            table.report.tell("table")
        return len(table), "".join(str(warning.message) for warning in caught)

    return rows_and_note


@pytest.mark.parametrize(
    "row",
    [
        *("Min,1.5,19", "MAX,9.5,23", "Std. Dev.,3.66,1.7", "STDEV.P,3.17,1.48", "Count:,4,4"),
        *("Median,3.125,20.5", "Range,8,4", "Max value,9.5,", "SUM,17.25,83", "n,4,4"),
        *("Weighted average,4,21", "Max (all),9.5,23", "Sum of sites,17,83", "Sample rate:,100,"),
    ],
)
def test_a_statistic_under_a_column_of_names_is_left_out(read, row):
    count, note = read(TEXT + row)
    assert count == 4 and "left out 1 row of totals or notes, such as line 6" in note


@pytest.mark.parametrize("spelling", [{}, {"sep": ";", "decimal": ","}, {"float_format": "%.1f"}])
@pytest.mark.parametrize("order", [1, -1])
def test_pandas_description_is_left_out_below_or_above(read, spelling, order):
    frame = pd.concat([FRAME.round(), FRAME.round().describe()][::order]).drop("mean")
    count, note = read(frame.to_csv(index_label="site", **spelling))
    assert count == 4 and "left out 7 rows" in note


def test_the_label_may_be_in_any_column(read):
    assert read("x,y,phase\n1,5,up\n4,2,up\n3,7,down\n1,2,min\n4,7,max\n")[0] == 3
    assert read("time,x\n10:00,5\n10:01,2\nMin,2\nMax,6\n")[0] == 2


def test_a_name_like_a_statistic_is_kept_and_named(read):
    count, note = read(TEXT + "Max,3,22\n")
    assert count == 5 and "kept 1 row with the label of a statistic" in note and "line 6" in note
    assert read(TEXT + "SD,3,22\n") == (5, "")
    assert read(TEXT + "Max,3,22\nMax,9.5,23\n") == (6, "")


@pytest.mark.parametrize("ticker", ["MAX", "MIN", "AVG", "SUM", "SD"])
def test_a_ticker_is_no_label(read, ticker):
    orders = "".join(f"{name},20240311,100,1\n" for name in ("A", "IBM", ticker))
    assert read("symbol,date,amount,side\n" + orders) == (3, "")
    assert read(f"symbol,date,amount,side\n{orders}Total,,300,\n")[0] == 3


@pytest.mark.parametrize(
    "text",
    ["a,b\n1.5,20\n4.25,23\n5.75,43\n", "a,b,off\n1.5,20,0\n4.25,23,0\n5.75,43,0\n"],
)
def test_an_unlabelled_total_of_two_rows_is_left_out(read, text):
    count, note = read(text)
    assert count == 2 and "left out 1 row of totals or notes, such as line 4" in note


def test_a_sum_that_may_be_chance_is_kept_and_named(read):
    count, note = read("a,b\n4,2\n1,5\n5,7\n")
    assert count == 3 and "sums of those above" in note and "line 4" in note
    assert read("time,x\n0,0\n1,12.125\n2,24.25\n3,36.375\n") == (4, "")
