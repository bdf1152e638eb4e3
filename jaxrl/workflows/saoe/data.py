"""The bars and orders of a command: from the user's files, or as a run folder keeps them."""

import dataclasses
import json
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.envs import saoe
from jaxrl.envs.saoe.clock import bar_seconds
from jaxrl.runs import Run, snapshots
from jaxrl.runs.descriptions import checksum

FILE = "inputs.npz"
_STEP_SECONDS = 1800
_FILE_OPTIONS = ("date_format", "encoding", "decimal", "header_line", "sheet")
READING = (
    *("timezone", "source_timezone", "stamp", "session", "missing", "columns", "features"),
    *("volume_unit", "price_unit", "factor", "instruments", *_FILE_OPTIONS),
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class DataConfig:
    """Which bars and orders to use.

    Attributes:
        data: Bars: a table, a folder of instruments, or qlib's pickles or binary store. By
            default, a synthetic market.
        orders: A table, qlib pickle or folder of orders. By default they are generated from past
            volume.
        timezone: The exchange's zone, such as America/New_York. By default times stay as written.
        source_timezone: The zone of times that carry none, if it is not the exchange's.
        stamp: Whether a time is its bar's start or end. By default it is judged from the times.
        session: The exchange's hours, such as 09:30 16:00, or several such pairs.
        missing: Fill the bars absent within a day, or skip them as qlib does.
        columns: Unusual headings, as pairs of role and name, such as: volume count.
        features: Columns for the policy to see, in place of the standard features.
        volume_unit: Shares in a unit of the volume column, such as 100 for lots. By default 1, or
            100 where the turnover shows it.
        price_unit: Money in a unit of the price column, such as 0.01 for cents.
        factor: Real shares per adjusted share, for bars with no such column. By default 1, but
            qlib's data without one is not traded in lots.
        date_format: A strptime format for the bars, where day and month could change places.
        encoding: That of the bars' text, such as cp1252 or gbk. By default it is detected.
        decimal: The bars' decimal mark, where their numbers leave it open.
        header_line: The line of the bars' headings, from 1, or 0 for none. By default it is found.
        sheet: That of a workbook of bars. By default, the first.
        order_date_format: As --date-format, for the orders.
        order_encoding: As --encoding, for the orders.
        order_decimal: As --decimal, for the orders.
        order_header_line: As --header-line, for the orders.
        order_sheet: As --sheet, for the orders.
        order_unmatched: Refuse the orders that have no bars to trade in, or skip and count them.
        instruments: The ones to keep. By default, all.
        window: The times from and until which orders trade. By default, the whole day.
        order_size: The range of a generated order, as a share of the window's usual volume.
        ticks_per_step: Bars between decisions. By default, half an hour's worth.
    """

    data: Path | None = None
    orders: Path | None = None
    timezone: str | None = None
    source_timezone: str | None = None
    stamp: Literal["start", "end"] | None = None
    session: tuple[str, ...] | None = None
    missing: Literal["fill", "skip"] = "fill"
    columns: dict[str, str] = dataclasses.field(default_factory=dict)
    features: tuple[str, ...] | None = None
    volume_unit: float | None = None
    price_unit: float | None = None
    factor: float | None = None
    date_format: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    header_line: int | None = None
    sheet: str | None = None
    order_date_format: str | None = None
    order_encoding: str | None = None
    order_decimal: Literal[".", ","] | None = None
    order_header_line: int | None = None
    order_sheet: str | None = None
    order_unmatched: Literal["refuse", "skip"] = "refuse"
    instruments: tuple[str, ...] | None = None
    window: tuple[str, str] | None = None
    order_size: tuple[float, float] = (0.01, 0.05)
    ticks_per_step: int | None = None


class Inputs(NamedTuple):
    """A market, named batches of orders in it, and the bars in a step."""

    market: saoe.Market
    orders: dict[str, saoe.Order]
    ticks_per_step: int


def given_flags(config: DataConfig, *names: str) -> list[str]:
    """The flags of those settings among `names` that are not at their defaults."""
    usual = DataConfig()
    if config.volume_unit == 1:  # as every run of the first release has it
        usual = DataConfig(volume_unit=1)
    given = [name for name in names if getattr(config, name) != getattr(usual, name)]
    return [f"--{name.replace('_', '-')}" for name in given]


def read_market(config: DataConfig, seed: int, fallback: saoe.Market | None = None) -> saoe.Market:
    """The user's bars or, with none, `fallback` or a synthetic market."""
    if config.data is not None:
        return saoe.load_bars(config.data, **{name: getattr(config, name) for name in READING})
    if flags := given_flags(config, *READING):
        raise InputError(f"{flags[0]} needs --data")
    return saoe.synthetic_market(seed, num_instruments=20) if fallback is None else fallback


def read_orders(config: DataConfig, market: saoe.Market, seed: int) -> saoe.Order:
    if config.orders is None:
        return saoe.generate_orders(market, seed, size=config.order_size, window=config.window)
    options = {name: getattr(config, f"order_{name}") for name in (*_FILE_OPTIONS, "unmatched")}
    return saoe.load_orders(
        config.orders, market, window=config.window, timezone=config.timezone, **options
    )


def read_periods(config: DataConfig, market: saoe.Market, seed: int) -> list[saoe.Order]:
    """The orders for training, validation and test if qlib has split them so, and else none."""
    if config.orders is None:
        return []
    from jaxrl.readers.saoe.order_files import period_folders  # only files need pandas

    folders = period_folders(Path(config.orders).expanduser())
    return [read_orders(dataclasses.replace(config, orders=each), market, seed) for each in folders]


def step_length(config: DataConfig, market: saoe.Market) -> int:
    if config.ticks_per_step is not None:
        return config.ticks_per_step
    return max(1, round(_STEP_SECONDS / (bar_seconds(market) or 60)))


def save_inputs(inputs: Inputs, run: Run, seed: int | None = None) -> None:
    """Copy them into `run`. With the `seed` of a synthetic market, a checksum stands in for it."""
    arrays: dict[str, Any] = {}
    facts: dict[str, Any] = {"ticks_per_step": inputs.ticks_per_step}
    parts: dict[str, Any] = {"market": inputs.market} if seed is None else {}
    if seed is not None:
        facts |= {"seed": seed, "sums": _sums(inputs.market)}
    for part, value in (parts | inputs.orders).items():
        for name, field in vars(value).items():
            if isinstance(field, tuple | bool):
                facts[name] = field
            elif field is not None:
                arrays[f"{part}.{name}"] = np.asarray(field)
    snapshots.write(run, FILE, {"facts": json.dumps(facts), **arrays})


def load_inputs(run: Run) -> Inputs:
    parts: dict[str, dict[str, Any]] = {}
    with snapshots.read(run, FILE) as saved:
        facts = json.loads(str(saved.pop("facts")))
        for key in sorted(saved):
            part, name = key.split(".")
            parts.setdefault(part, {})[name] = jax.device_put(saved[key])
        ticks_per_step = facts.pop("ticks_per_step")
        if "seed" in facts:
            market = read_market(DataConfig(), facts["seed"])
        else:
            names: Any = {k: tuple(x) if isinstance(x, list) else x for k, x in facts.items()}
            market = saoe.Market(**parts.pop("market"), **names)
        orders = {part: saoe.Order(**fields) for part, fields in parts.items()}
    if "seed" in facts and not np.allclose(_sums(market), facts["sums"], rtol=1e-6):
        raise InputError(
            f"this NumPy draws another synthetic market than {run.path} was trained on; "
            f"install numpy {run.config['versions']['numpy']}"
        )
    return Inputs(market, orders, ticks_per_step)


def _sums(market: saoe.Market) -> list[float]:
    return [x for field in (market.price, market.volume) for x in checksum(np.asarray(field))]
