"""Episodes as tidy tables."""

from collections.abc import Iterator

import jax
import numpy as np
import pandas as pd

from jaxrl.core.errors import InputError
from jaxrl.envs.rice import Rice, RicePlanner, RiceState
from jaxrl.envs.rice.episodes import (
    check_whole_episodes,
    first_state,
    period_states,
    regional_rewards,
)

WORLD = "World"
_MONEY, _FLOW, _SHARE = "trillion USD", "trillion USD/year", "share"
_REGIONAL_STOCKS = {
    "capital": _MONEY,
    "labor": "million people",
    "productivity": "index",
    "intensity": "GtCO2/trillion USD",
    "balance": _MONEY,
}
_REGIONAL_FLOWS = {
    "savings": _SHARE,
    "mitigation": _SHARE,
    "min_mitigation": _SHARE,
    "export_limit": _SHARE,
    "production": _FLOW,
    "abatement_cost": _SHARE,
    "gross_output": _FLOW,
    "investment": _FLOW,
    "consumption": _FLOW,
    "emissions": "GtCO2/year",
    "utility": "utility",
}
_PAIRS = {
    "imports": _FLOW,
    "tariffs": _SHARE,
    "promises": _SHARE,
    "requests": _SHARE,
    "decisions": "1 for yes",
}
_Series = tuple[str, str, np.ndarray]  # name, unit, and values [years, episodes, ...]


def to_frame(env: Rice | RicePlanner, states: RiceState, *, pairs: bool = False) -> pd.DataFrame:
    """Whole episodes with one value a row: `episode, year, region, variable, value, unit`.

    A stock is given at the start of each period and at the end of the last; a rate or flow, for the
    period that starts in `year`. The climate's region is "World".

    Args:
        env: The env that was played.
        states: After each step, `[max_steps]` or `[max_steps, episodes]`, as `rice.replay` and
            `jaxrl.rollout(...).state` give them.
        pairs: Give instead what passes from `region` to each `partner`: its imports from it, and
            its tariffs, offers and decisions.
    """
    check_whole_episodes("to_frame", env, states)
    if states.period.ndim > 2:
        raise InputError(f"to_frame takes one batch of episodes, not {states.period.shape[1:]}")
    world = env.world if isinstance(env, RicePlanner) else env
    periods = period_states(world, jax.device_get(states))
    if periods.period.ndim == 1:
        periods = jax.tree.map(lambda leaf: leaf[:, None], periods)
    if pairs and periods.imports is None:
        raise InputError("nothing passes between the planner's regions; leave out pairs=True")
    series = _between_regions(periods) if pairs else _by_region(world, periods, env is world)
    frame = pd.concat([_rows(world, *each) for each in series], ignore_index=True)
    return frame.sort_values("episode", kind="stable", ignore_index=True)


def years(env: Rice) -> np.ndarray:
    """The start of each period and the end of the last, as integers if they are whole."""
    calibration = env.calibration
    elapsed = float(calibration.period_years) * np.arange(calibration.num_periods + 1)
    return calibration.start_year + (elapsed if (elapsed % 1).any() else elapsed.astype(int))


def _by_region(env: Rice, periods: RiceState, has_rewards: bool) -> Iterator[_Series]:
    start = jax.device_get(first_state(env))

    def stock(name: str) -> np.ndarray:
        later = getattr(periods, name)
        return np.insert(later, 0, getattr(start, name), axis=0)

    for index, layer in enumerate(("air", "ocean")):
        yield f"{layer}_temperature", "°C above preindustrial", stock("temperature")[..., index]
    for index, layer in enumerate(("air", "upper_ocean", "lower_ocean")):
        yield f"{layer}_carbon", "GtC", stock("carbon_mass")[..., index]
    yield "exogenous_forcing", "W/m²", np.asarray(periods.exogenous_forcing)
    for name, unit in _REGIONAL_STOCKS.items():
        yield name, unit, stock(name)
    for name, unit in _REGIONAL_FLOWS.items():
        yield name, unit, getattr(periods, name)
    for name in ("transfers", "tariff_revenue"):
        if getattr(periods, name) is not None:
            yield name, _FLOW, getattr(periods, name)
    yield "climate_loss", _SHARE, 1 - np.asarray(periods.damages)
    if has_rewards:
        yield "reward", "utility", np.asarray(regional_rewards(periods))
        yield "imports", _FLOW, np.asarray(periods.imports).sum(-1)
        yield "exports", _FLOW, np.asarray(periods.imports).sum(-2)


def _between_regions(periods: RiceState) -> Iterator[_Series]:
    for name, unit in _PAIRS.items():
        if getattr(periods, name) is not None:
            yield name, unit, getattr(periods, name)


def _rows(env: Rice, name: str, unit: str, values: np.ndarray) -> pd.DataFrame:
    names = env.calibration.region_names
    levels = {
        "episode": range(values.shape[1]),
        "year": years(env)[: len(values)],
        "region": names if values.ndim > 2 else [WORLD],
        **({"partner": names} if values.ndim > 3 else {}),
    }
    rows = pd.MultiIndex.from_product(list(levels.values()), names=[*levels]).to_frame(index=False)
    return rows.assign(variable=name, value=values.swapaxes(0, 1).ravel(), unit=unit)
