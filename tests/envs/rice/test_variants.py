"""The swappable parts, against values recorded from the original's later branch."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jaxrl
from jaxrl.envs import rice
from jaxrl.envs.rice.episodes import constant_rates, simulate
from tests.probes import DATA

RECORDED = np.load(DATA / "rice" / "variants" / "recorded.npz")
THREE = rice.load_calibration("3-regions")
KEY = jax.random.key(0)


class Prescribed(rice.CarbonModel):
    """A user's own part: another carbon cycle, fed a path of emissions."""

    model: rice.CarbonModel
    path: jax.Array

    def start(self, env):
        return self.model.start(env)

    def __call__(self, env, state, emissions):
        return self.model(env, state, self.path[state.period])


@jax.jit
def driven(env):
    return env.reset(KEY), simulate(env, constant_rates(env, 0.2, 0.0))


def small(**options):
    return jaxrl.make("rice", calibration=THREE, **options)


def blank(env):
    """A state of zeros, made without compiling."""
    return jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), jax.eval_shape(env.reset, KEY))


@pytest.mark.parametrize(
    ("name", "carbon", "temperature", "damages"),
    [
        ("dfair", rice.DFaIRCarbon(), rice.DFaIRTemperature(), rice.UpdatedDamages()),
        ("fair_temp", rice.DiceCarbon(), rice.FaIRTemperature(), rice.DiceDamages()),
    ],
    ids=["dfair", "fair"],
)
def test_climate_and_damages_match_the_recording(name, carbon, temperature, damages):
    fed = Prescribed(carbon, RECORDED[f"{name}_emissions"])
    env = small(carbon=fed, temperature=temperature, damages=damages)
    start, states = jax.device_get(driven(env))
    for field in ("temperature", "carbon_mass"):
        course = np.vstack([getattr(start, field), getattr(states, field)])
        np.testing.assert_allclose(course, RECORDED[f"{name}_{field}"], rtol=2e-5, err_msg=field)
    np.testing.assert_allclose(states.damages[:, 0], RECORDED[f"{name}_damages"], rtol=2e-5)
    if name == "dfair":
        memory = states.carbon_memory
        np.testing.assert_allclose(memory.stretch, RECORDED["dfair_alpha"], rtol=2e-5)
        np.testing.assert_allclose(memory.excess, RECORDED["dfair_reservoirs"][1:], rtol=2e-5)


def test_tariff_welfare_matches_the_recording():
    env = small(welfare=rice.TariffWelfare())

    def multiplier(tariffs, imports, output):
        after = blank(env).replace(imports=imports, gross_output=output, utility=np.ones(3))
        return env.welfare(env, blank(env).replace(tariffs=tariffs), after)

    inputs = (RECORDED[f"welfare_{name}"] for name in ("tariffs", "imports", "gross_output"))
    found = jax.jit(jax.vmap(multiplier))(*inputs)
    np.testing.assert_allclose(found, RECORDED["welfare_multiplier"], rtol=2e-6)


def test_yearly_carbon_cycles_decay_each_years_emissions():
    env, fair = small(), rice.FaIRCarbon()
    shares, lifetimes = np.array(fair.shares), np.array(fair.lifetimes)

    @jax.jit
    def memories(warming):
        state = blank(env).replace(temperature=warming, carbon_memory=fair.start(env)[1])
        return [model(env, state, 40.0)[1] for model in (fair, rice.AR5Carbon())]

    for warming in (-5.0, 1.0, 6.0, 12.0, 30.0):
        stretched, fixed = jax.device_get(memories(np.full(2, warming, np.float32)))
        assert fixed.stretch == 1
        for memory in (stretched, fixed):
            excess = np.array(fair.initial_excess)
            for _ in range(5):
                excess = (excess + shares * 1.36388 * 8) * np.exp(-1 / (memory.stretch * lifetimes))
            np.testing.assert_allclose(memory.excess, excess, rtol=2e-5, atol=1e-6)

        def response(stretch):
            return shares @ (-stretch * lifetimes * np.expm1(-100 / (stretch * lifetimes)))

        wanted = 35 + 0.019 * (597 - sum(fair.initial_excess)) + 4.165 * warming
        reachable = np.clip(wanted, response(0.01), response(100))
        assert response(stretched.stretch) == pytest.approx(reachable, rel=1e-5)


@pytest.mark.parametrize(
    ("model", "warming"),
    [(rice.DiceTemperature, 3.1), (rice.FaIRTemperature, 3.1), (rice.DFaIRTemperature, 2.8125)],
)
def test_the_sensitivity_scale_multiplies_the_warming_for_doubled_carbon(model, warming):
    env = small(temperature=model(sensitivity_scale=1.5))

    def step(_, carry):
        state = blank(env).replace(temperature=carry[0], temperature_memory=carry[1])
        return env.temperature(env, state, 3.6813)

    end = jax.jit(lambda: jax.lax.fori_loop(0, 2000, step, env.temperature.start(env)))()
    assert end[0][0] == pytest.approx(1.5 * warming, rel=1e-3)


def test_path_dependent_abatement_charges_for_change():
    env = small(abatement=rice.PathDependentAbatement(pliability=0.7))
    state = blank(env).replace(mitigation=np.array([0.5, 0.1, 0.9]))
    cost = jax.jit(lambda: env.abatement(env, state, jnp.full(3, 0.5), 2.0))()
    expected = 2 * (0.3 * 0.5**2.6 + 0.7 * np.array([0, 0.4, 0.4]) ** 2.6 / 3.6)
    np.testing.assert_allclose(cost, expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"damages": "updated"}, "damages must be an instance of rice.DamageModel"),
        ({"carbon": rice.DFaIRCarbon}, "carbon must be an instance of rice.CarbonModel"),
        ({"temperature": None}, "temperature must be an instance"),
        ({"damages": rice.UpdatedDamages(scale=-1.0)}, "damages.scale must be a number"),
        ({"carbon": rice.FaIRCarbon(shares=(1.0,))}, "must be equally long"),
        ({"continuous": "yes"}, "continuous must be one of"),
        (
            {"carbon": rice.AR5Carbon(), "calibration": THREE.replace(period_years=2.0)},
            "AR5Carbon needs periods of 5 years",
        ),
    ],
)
def test_bad_parts_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        jaxrl.make("rice", **options)


def test_calibrations_by_name(tmp_path, monkeypatch):
    chex.assert_trees_all_equal(THREE, rice.load_calibration(DATA / "rice" / "three_regions.csv"))
    chex.assert_trees_all_equal(rice.load_calibration("27-regions"), rice.load_calibration())
    twenty = rice.load_calibration("20-regions")
    people = dict(zip(twenty.region_names, np.asarray(twenty.initial_labor).round(), strict=True))
    assert (len(people), people["USA"], people["China"], people["India"]) == (20, 332, 1412, 1408)
    assert rice.load_calibration("7-regions").region_names[1] == "South Asia"
    with pytest.raises(ValueError, match="one of 3-regions, 7-regions"):
        rice.load_calibration(7)
    monkeypatch.chdir(tmp_path)
    rice.save_calibration(THREE, "7-regions")
    assert rice.load_calibration("7-regions").num_regions == 3


@pytest.mark.parametrize("count", [3, 7, 20])
def test_the_named_calibrations_are_the_published_ones(published_data, tmp_path, count):
    table = pd.read_csv(published_data / "rice" / "calibration_3_7_20.csv", dtype=str)
    table[table["set"] == str(count)].to_csv(tmp_path / "set.csv", index=False)
    with pytest.warns(UserWarning, match="xexport"):
        published = rice.load_calibration(tmp_path / "set.csv")
    built_in = rice.load_calibration(f"{count}-regions")
    published = published.replace(initial_mitigation=0 * published.initial_mitigation)
    chex.assert_trees_all_equal(jax.tree.leaves(built_in), jax.tree.leaves(published))
