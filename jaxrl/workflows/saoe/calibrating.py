"""`jaxrl saoe calibrate`: the costs of trading, from bars, quotes and a desk's own fills."""

import dataclasses
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from jaxrl import envs
from jaxrl.analysis.estimates import Estimate
from jaxrl.analysis.saoe import impact, spread
from jaxrl.core.errors import InputError
from jaxrl.envs import saoe
from jaxrl.envs.saoe.clock import bar_length
from jaxrl.envs.saoe.recorded import Fills
from jaxrl.readers.saoe.trades import load_quotes
from jaxrl.runs import Run
from jaxrl.runs.given import Given
from jaxrl.workflows.saoe import costs, data, plots, report
from jaxrl.workflows.saoe.fills import FillsConfig, read_fills
from jaxrl.workflows.workflow import RunConfig, Workflow


@dataclasses.dataclass(frozen=True, kw_only=True)
class CalibrateConfig(FillsConfig, RunConfig):
    """Estimate the spread, and fit impact to your fills. Other commands take it with --costs.

    Attributes:
        quotes: A table of times, bids and asks, if the bars have none.
        quote_date_format: As --date-format, for the quotes.
        quote_encoding: As --encoding, for the quotes.
        quote_decimal: As --decimal, for the quotes.
        quote_header_line: As --header-line, for the quotes.
        quote_sheet: As --sheet, for the quotes.
        impact: The model to keep. By default, the one that fits best for its number of terms.
    """

    quotes: Path | None = None
    quote_date_format: str | None = None
    quote_encoding: str | None = None
    quote_decimal: Literal[".", ","] | None = None
    quote_header_line: int | None = None
    quote_sheet: str | None = None
    impact: costs.ImpactName | None = None


def calibrate(config: CalibrateConfig) -> Run:
    """Fill a run folder. Its summary has the settings under `costs`."""
    return WORKFLOW.start(config)


class _Found(NamedTuple):
    env: saoe.Saoe
    spreads: dict[str, Estimate]  # by source, the most reliable last
    fills: Fills | None
    fits: list[impact.Fit]  # the one to keep first


class _Workflow(Workflow[CalibrateConfig]):
    command = costs.CALIBRATE
    folder = "costs"
    files = ("costs.csv", "impact.png")
    config_type = CalibrateConfig

    def prepare(self, config: CalibrateConfig, run: Run | None, given: Given) -> _Found:
        if config.impact and config.fills is None:
            raise InputError("--impact needs --fills")
        market = data.read_market(config, config.seed)
        env: Any = envs.make("saoe", market=market, ticks_per_step=market.max_ticks)
        spreads = {"bars": spread.implied(market)}
        if config.quotes is not None:
            quotes = load_quotes(config.quotes, market, **data.file_options(config, "quote"))
            spreads["quotes"] = spread.quoted(*quotes)
        elif market.bid is not None and market.ask is not None:
            day, tick = np.nonzero(~np.asarray(market.suspended))
            bid, ask = (np.asarray(side)[day, tick] for side in (market.bid, market.ask))
            quoted = spread.quoted(bid, ask, np.asarray(market.date)[day])
            if not np.isnan(quoted.mean):  # the columns may hold only zeros or blanks
                spreads["quotes"] = quoted
        fills = read_fills(config, market)
        fits = [] if fills is None else impact.fit_impact(env, fills)
        return _Found(env, spreads, fills, sorted(fits, key=lambda fit: fit.model != config.impact))

    def work(self, run: Run, config: CalibrateConfig, inputs: _Found) -> dict[str, Any]:
        env, spreads, fills, fits = inputs
        report.describe(env.market, {} if fills is None else {"filled": fills.orders})
        minutes = bar_length(env.market) / 60
        rows: list[Any] = [(source, "half_spread", *x, np.nan) for source, x in spreads.items()]
        for fit in fits:
            for name, estimate in fit.settings.items():
                values = np.multiply(estimate, minutes if name == "half_life" else 1)
                rows.append((f"fills, {fit.model}", costs.FLAGS[name], *values, fit.error))
        table = pd.DataFrame(rows, columns=["source", "setting", "value", "low", "high", "misfit"])
        report.save(table, env.market, run.path / "costs.csv")
        print("In basis points, or minutes for a half-life, with 95% intervals clustered by date:")
        print(table.to_string(index=False, na_rep="", float_format="{:.4g}".format))

        source = f"fills, {fits[0].model}" if fits else list(spreads)[-1]
        kept = table[table["source"] == source].set_index("setting")
        chosen = kept["value"].to_dict() | ({"impact": fits[0].model} if fits else {})
        if fills is not None:
            plots.impact(run.path / "impact.png", env.market, fills, fits)
        elif source == "bars" and not kept["low"].iloc[0] > 0:
            chosen = {}
            print("These bars do not show a spread, so none is kept. Give --quotes or --fills.")
        if chosen:
            rest = "" if fits else " Impact needs --fills, and keeps its placeholders."
            print(f"Kept the row{'s' * bool(fits)} from {source}; use --costs {run.path}.{rest}")
        return {"costs": chosen, "source": source, "synthetic": env.market.synthetic}


WORKFLOW = _Workflow()
