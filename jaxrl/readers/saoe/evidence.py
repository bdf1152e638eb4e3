"""Prices and volumes, checked against the other columns of their file and put into real units."""

import numpy as np
import pandas as pd

from jaxrl.readers.saoe.headings import Vendor
from jaxrl.readers.saoe.options import Options
from jaxrl.readers.saoe.rows import Rows
from jaxrl.readers.tables.report import Report

LOT = 100
_MANY_RISES = 30
_SLACK = 1.5  # turnover is at the prices of its time, which dividends may since have adjusted


def check_range(rows: Rows, report: Report) -> float:
    """The share of bars priced outside their high and low. Drops the columns open, high and low."""
    opening, high, low = (rows.columns.pop(role, None) for role in ("open", "high", "low"))
    if high is None or low is None or not len(rows):
        return 0.0
    outside = np.zeros(len(rows), bool)
    for price in (rows["price"], *([] if opening is None else [opening])):
        outside |= (price > 0) & (high > 0) & ((price > 1.001 * high) | (price < 0.999 * low))
    example = f"{rows.files[0]} {rows['line'][outside.argmax()]}"
    report.count(outside.sum(), "kept {} bar(s) with a price outside their high and low", example)
    return float(outside.mean())


def scale_prices(rows: Rows, vendor: Vendor, options: Options, report: Report) -> None:
    unit, prices = options.price_unit, rows["price"][:1000]
    typical = np.median(prices[prices > 0]) if (prices > 0).any() else 0
    if unit is None and vendor.fixed_point and typical >= 1e6:
        unit = vendor.fixed_point
        report.guess(f"took prices to be in units of {unit}, as {vendor.name}'s", "price_unit", 1)
    elif unit is None and typical >= 1e9:
        report.guess("took prices of over a billion as they stand", "price_unit", 1e-9)
    if unit:
        for role in {"price", "bid", "ask"} & rows.columns.keys():
            rows[role][:] = rows[role] * np.float64(unit)


def scale_volumes(rows: Rows, options: Options, report: Report) -> bool:
    """Turn lots into shares. Returns whether there was a turnover that told the unit."""
    ratios, given = _turnover_ratios(rows), options.volume_unit
    units = np.full(len(ratios), 1.0 if given is None else given)
    if given is None and (in_lots := (ratios > 0.8 * LOT) & (ratios < _SLACK * LOT)).any():
        units[in_lots] = LOT
        whose = "" if in_lots.sum() == np.isfinite(ratios).sum() else " of some instruments"
        cause = f"since turnover is {LOT} times price times volume"
        report.guess(f"took the volumes{whose} for lots of {LOT}, {cause}", "volume_unit", 1)
    if given != 1 and (is_off := np.abs(np.log(ratios / units)) > np.log(_SLACK)).any():
        ratio = float(f"{ratios[is_off.argmax()]:.2g}")
        report.count(
            is_off.sum(),
            "turnover disagrees with price times volume for {} instrument(s)",
            f"{rows.instruments[is_off.argmax()]}, where it is {ratio:g} times as much (if the "
            f"volume's unit is the cause, give {report.option('volume_unit', ratio)}; "
            "the price's is price_unit)",
        )
    if (units != 1).any():
        rows["volume"][:] = rows["volume"] * units[rows["instrument"]]
    return bool(np.isfinite(ratios).any())


def check_running_totals(rows: Rows, report: Report) -> None:
    """Note volumes that may be the day's total so far. `rows` are in order of time."""
    steps = np.diff(rows["volume"])[~rows.starts("date")[1:]]
    if not (steps < 0).any() and (steps > 0).sum() >= _MANY_RISES:
        report.add(
            "took each volume for its bar's own, though it never falls within a day (if it is a "
            "running total, put its differences in its place)"
        )


def _turnover_ratios(rows: Rows) -> np.ndarray:
    """For each instrument, turnover over price times volume if that is steady, and else NaN."""
    ratios = np.full(len(rows.instruments), np.nan)
    if (turnover := rows.columns.pop("turnover", None)) is not None:
        traded = (turnover > 0) & (rows["price"] > 0) & (rows["volume"] > 0)
        ratio = turnover[traded] / rows["price"][traded] / rows["volume"][traded]
        instrument = rows["instrument"][traded]
        median = pd.Series(ratio).groupby(instrument).median()
        ratios[median.index] = median
        is_near = np.abs(np.log(ratio / ratios[instrument])) < np.log(_SLACK)
        counts = [np.bincount(instrument, each, len(ratios)) for each in (is_near, None)]
        ratios[counts[0] < 0.8 * counts[1]] = np.nan
    return ratios
