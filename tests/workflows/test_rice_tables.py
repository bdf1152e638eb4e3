"""The tidy frame, and the settings of the analyses."""

import jax
import numpy as np
import pandas as pd
import pytest

import jaxrl
from jaxrl.cli import main
from jaxrl.envs import rice
from jaxrl.readers.tables.files import write_csv
from jaxrl.workflows.rice import to_frame
from tests.probes import DATA

TRACE = np.load(DATA / "rice" / "three_regions_negotiation.npz")


@pytest.fixture(scope="module")
def episode():
    calibration = rice.load_calibration("3-regions").replace(region_names=("=A1", "b", "c"))
    env = jaxrl.make("rice", calibration=calibration, levels=5, negotiation=True)
    return env, jax.device_get(rice.replay(env, TRACE["actions"]))


def test_the_frame_dates_stocks_and_flows(episode):
    frame = to_frame(*episode)
    assert list(frame) == ["episode", "year", "region", "variable", "value", "unit"]
    values = frame.set_index(["variable", "region", "year"]).sort_index()
    assert values.index.is_unique
    for variable, region, unit, recorded in [
        ("air_temperature", "World", "°C above preindustrial", TRACE["temperature"][::3, 0]),
        ("capital", "b", "trillion USD", TRACE["capital"][::3, 1]),
        ("gross_output", "c", "trillion USD/year", TRACE["gross_output"][3::3, 2]),
    ]:
        series = values.loc[variable, region]
        assert series.index.tolist() == list(range(2015, 2015 + 5 * len(recorded), 5))
        assert set(series["unit"]) == {unit}
        np.testing.assert_allclose(series["value"], recorded, rtol=2e-5)


def test_the_frame_of_a_batch_and_of_pairs(episode, tmp_path):
    env, states = episode
    batch = jax.tree.map(lambda leaf: np.stack([np.zeros_like(leaf), leaf], 1), states)
    pairs = to_frame(env, batch, pairs=True)
    chosen = pairs.query("variable == 'imports' and year == 2015 and episode == 1")
    table = chosen.pivot(index="region", columns="partner", values="value")
    np.testing.assert_allclose(table, TRACE["imports"][3], atol=1e-4)
    assert not pairs.query("episode == 0")["value"].any()
    with pytest.raises(ValueError, match="after all 60 steps"):
        to_frame(env, jax.tree.map(lambda leaf: leaf[:5], states))

    write_csv(to_frame(env, states), tmp_path / "episode.csv")
    assert set(pd.read_csv(tmp_path / "episode.csv")["region"]) == {"'=A1", "b", "c", "World"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("optimize --discount-rate 3", "a share per year such as 0.015"),
        ("optimize --steps 0", "steps must be a whole number"),
        ("optimize --policy nowhere", "nowhere is not a run folder"),
        ("ensemble --calibration 8-regions", "nor is it one of 3-regions"),
        ("ensemble --other-spreads backstop 0.2", "each name in other_spreads must be one of"),
        ("ensemble --damage-spread -1", "the spread of damages must be a number"),
        ("ensemble --climate-spread 0 --damage-spread 0 --growth-spread 0", "every spread is 0"),
        ("ensemble --mitigation 30", "mitigation must be a number from 0.0 to 1"),
    ],
)
def test_bad_settings_end_with_a_message_and_no_folder(arguments, message, tmp_path, capsys):
    assert main(["rice", *arguments.split(), "--out", str(tmp_path / "run")]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
