"""The settings of the commands that read a desk's own fills."""

import dataclasses
from pathlib import Path
from typing import Literal

from jaxrl.envs import saoe
from jaxrl.envs.saoe.recorded import Fills
from jaxrl.readers.saoe.trades import load_fills
from jaxrl.workflows.saoe import data


@dataclasses.dataclass(frozen=True, kw_only=True)
class FillsConfig(data.BarsConfig):
    """Which fills to use.

    Attributes:
        fills: A table with a row for each fill: its time, instrument, side, quantity and price.
        fill_date_format: As --date-format, for the fills.
        fill_encoding: As --encoding, for the fills.
        fill_decimal: As --decimal, for the fills.
        fill_header_line: As --header-line, for the fills.
        fill_sheet: As --sheet, for the fills.
        fill_unmatched: Refuse the fills that fall in no bar, or skip and count them.
    """

    fills: Path | None = None
    fill_date_format: str | None = None
    fill_encoding: str | None = None
    fill_decimal: Literal[".", ","] | None = None
    fill_header_line: int | None = None
    fill_sheet: str | None = None
    fill_unmatched: Literal["refuse", "skip"] = "refuse"


def read_fills(config: FillsConfig, market: saoe.Market) -> Fills | None:
    if config.fills is None:
        return None
    options = data.file_options(config, "fill")
    return load_fills(
        config.fills, market, window=config.window, unmatched=config.fill_unmatched, **options
    )
