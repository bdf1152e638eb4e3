"""The bars and orders of a command: from the user's files, or as a run folder keeps them."""

import dataclasses
import json
from pathlib import Path
from typing import Any, Literal, NamedTuple

import jax
import numpy as np

from jaxrl.core.errors import InputError
from jaxrl.envs import saoe
from jaxrl.envs.saoe.clock import bar_length
from jaxrl.envs.saoe.market import with_features_of
from jaxrl.envs.saoe.orders import within_bars
from jaxrl.envs.saoe.splits import between_dates
from jaxrl.runs import Run, snapshots
from jaxrl.runs.descriptions import checksum

FILE = "inputs.npz"
_STEP_SECONDS = 1800
# Every table has these. Those of the orders, fills and quotes have a prefix, as in order_sheet.
FILE_OPTIONS = ("date_format", "encoding", "decimal", "header_line", "sheet")
# The keywords of `load_bars`.
READING = (
    *("timezone", "source_timezone", "stamp", "session", "missing", "columns", "features"),
    *("volume_unit", "price_unit", "factor", "instruments", "extra_features", *FILE_OPTIONS),
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class BarsConfig:
    """Which bars to use.

    Attributes:
        data: Bars: a table, a folder of instruments, or qlib's pickles or binary store. By
            default, a synthetic market.
        timezone: The exchange's zone, such as America/New_York. By default times stay as written.
        source_timezone: The zone of times that carry none, if it is not the exchange's.
        stamp: Whether a time is its bar's start or end. By default it is judged from the times.
        session: The exchange's hours, such as 09:30 16:00, or several such pairs.
        missing: Fill the bars absent within a day, or skip them as qlib does.
        columns: Unusual headings, as pairs of role and name, such as: volume count.
        features: Columns for the policy to see, in place of the standard features.
        extra_features: Columns for the policy to see beside the standard features.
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
        instruments: The ones to keep. By default, all.
        window: The times from and until which orders trade. By default, the whole day.
        ticks_per_step: Bars between decisions. By default, half an hour's worth.
    """

    data: Path | None = None
    timezone: str | None = None
    source_timezone: str | None = None
    stamp: Literal["start", "end"] | None = None
    session: tuple[str, ...] | None = None
    missing: Literal["fill", "skip"] = "fill"
    columns: dict[str, str] = dataclasses.field(default_factory=dict)
    features: tuple[str, ...] | None = None
    extra_features: tuple[str, ...] | None = None
    volume_unit: float | None = None
    price_unit: float | None = None
    factor: float | None = None
    date_format: str | None = None
    encoding: str | None = None
    decimal: Literal[".", ","] | None = None
    header_line: int | None = None
    sheet: str | None = None
    instruments: tuple[str, ...] | None = None
    window: tuple[str, str] | None = None
    ticks_per_step: int | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class DataConfig(BarsConfig):
    """Which orders to use in them.

    Attributes:
        orders: A table, qlib pickle or folder of orders. By default they are generated from past
            volume.
        order_date_format: As --date-format, for the orders.
        order_encoding: As --encoding, for the orders.
        order_decimal: As --decimal, for the orders.
        order_header_line: As --header-line, for the orders.
        order_sheet: As --sheet, for the orders.
        order_unmatched: Refuse the orders that have no bars to trade in, or skip and count them.
        order_size: The range of a generated order, as a share of the window's usual volume.
        window_bars: In place of --window, the numbers of the bars from and until which orders
            trade, counted from 0.
        first_date: Leave out orders before this date, written as 2024-06-28.
        last_date: Leave out orders after this date.
        feature_data: qlib's folder of pickles, if the features are not in --data.
        qlib_config: One of qlib's YAML files, which gives the defaults of all other flags.
        export_fills: Write each strategy's fills, bar by bar, into the folder fills.
    """

    orders: Path | None = None
    order_date_format: str | None = None
    order_encoding: str | None = None
    order_decimal: Literal[".", ","] | None = None
    order_header_line: int | None = None
    order_sheet: str | None = None
    order_unmatched: Literal["refuse", "skip"] = "refuse"
    order_size: tuple[float, float] = (0.01, 0.05)
    window_bars: tuple[int, int] | None = None
    first_date: str | None = None
    last_date: str | None = None
    feature_data: Path | None = None
    qlib_config: Path | None = None
    export_fills: bool = False


class Inputs(NamedTuple):
    """A market, named batches of orders in it, and the bars in a step."""

    market: saoe.Market
    orders: dict[str, saoe.Order]
    ticks_per_step: int


def given_flags(config: BarsConfig, *names: str) -> list[str]:
    """The flags of those settings among `names` that are not at their defaults."""
    usual = DataConfig()
    if config.volume_unit == 1:  # the default that runs of format 1 recorded
        usual = DataConfig(volume_unit=1)
    given = [name for name in names if getattr(config, name, None) != getattr(usual, name)]
    return [f"--{name.replace('_', '-')}" for name in given]


def file_options(config: BarsConfig, prefix: str) -> dict[str, Any]:
    """The keywords with which to read the table whose settings begin with `prefix`."""
    own = {name: getattr(config, f"{prefix}_{name}") for name in FILE_OPTIONS}
    return own | {"timezone": config.timezone}


def read_market(config: BarsConfig, seed: int, fallback: saoe.Market | None = None) -> saoe.Market:
    """The user's bars or, with none, `fallback` or a synthetic market."""
    options: Any = {name: getattr(config, name) for name in READING}
    folder = getattr(config, "feature_data", None)
    if config.data is None:
        if flags := given_flags(config, *READING, "feature_data"):
            raise InputError(f"{flags[0]} needs --data")
        return synthetic(seed) if fallback is None else fallback
    if folder is None:
        return saoe.load_bars(config.data, **options)
    bars = saoe.load_bars(config.data, **options | {"features": None, "extra_features": None})
    # Nothing is traded in the features' own bars, so they need no warning of a missing factor.
    return with_features_of(bars, saoe.load_bars(folder, **options | {"factor": 1.0}))


def synthetic(seed: int, **options: Any) -> saoe.Market:
    return saoe.synthetic_market(seed, num_instruments=20, **options)


def read_orders(config: DataConfig, market: saoe.Market, seed: int) -> saoe.Order:
    if config.orders is None:
        orders = saoe.generate_orders(market, seed, size=config.order_size, window=config.window)
    else:
        options = file_options(config, "order")
        orders = saoe.load_orders(
            config.orders, market, window=config.window, unmatched=config.order_unmatched, **options
        )
    orders = within_bars(orders, *config.window_bars) if config.window_bars else orders
    return between_dates(orders, market, config.first_date, config.last_date)


def read_periods(config: DataConfig, market: saoe.Market, seed: int) -> list[saoe.Order]:
    """The orders for training, validation and test if qlib has split them so, and else none."""
    if config.orders is None:
        return []
    from jaxrl.readers.saoe.order_files import period_folders  # only files need pandas

    folders = period_folders(Path(config.orders).expanduser())
    return [read_orders(dataclasses.replace(config, orders=each), market, seed) for each in folders]


def step_length(config: BarsConfig, market: saoe.Market) -> int:
    if config.ticks_per_step is not None:
        return config.ticks_per_step
    return max(1, round(_STEP_SECONDS / bar_length(market)))


def save_inputs(inputs: Inputs, run: Run, seed: int | None = None) -> None:
    """Copy `inputs` into `run`. Of a synthetic market, only its `seed` and a checksum are kept."""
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
            market = synthetic(facts["seed"])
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
