"""Parity with episodes recorded from the original."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl.envs import rice
from tests.probes import DATA

TRACES = sorted(path.stem for path in (DATA / "rice").glob("*.npz"))
WELL_CONDITIONED = """temperature carbon_mass capital labor intensity production gross_output
    investment damages mitigation_cost abatement_cost min_mitigation""".split()  # noqa: SIM905


@jax.jit
def replay(env, actions):
    def step(state, action):
        state = env.step(state, action)
        return state, state

    start = env.reset(jax.random.key(0))
    steps = jax.lax.scan(step, start, actions)[1]
    states = jax.tree.map(lambda first, rest: jnp.concatenate([first[None], rest]), start, steps)
    return states, jax.vmap(env.observe)(states), jax.vmap(env.action_mask)(states)


def load(name):
    trace = np.load(DATA / "rice" / f"{name}.npz")
    path = DATA / "rice" / "three_regions.csv" if "three" in name else None
    options = {"levels": int(trace["levels"]), "negotiation": bool(trace["negotiation"])}
    return trace, jaxrl.make("rice", calibration=rice.load_calibration(path), **options)


def test_all_twelve_are_here():
    assert len(TRACES) == 12


@pytest.mark.parametrize("name", TRACES)
def test_trace(name, dtype):
    trace, env = load(name)
    states, features, masks = jax.device_get(replay(env, trace["actions"]))
    assert states.capital.dtype == features.dtype == dtype

    for field in WELL_CONDITIONED:
        np.testing.assert_allclose(getattr(states, field), trace[field], rtol=2e-5, err_msg=field)
    np.testing.assert_allclose(states.productivity, trace["production_factor"], rtol=2e-5)
    np.testing.assert_array_equal(masks, trace["masks"])
    np.testing.assert_array_equal(states.terminated[1:], trace["done"])
    assert not states.truncated.any()

    def close(actual, key, tolerance, rows=slice(None)):
        np.testing.assert_allclose(actual[rows], trace[key][rows], 0, tolerance, err_msg=key)

    # With trade, the original's own rounding errors pass through a square root and the debt rule.
    trades = trace["imports"].any()
    tolerance = 1e-3 if trades else 3e-5
    close(states.reward[1:], "rewards", tolerance)
    close(states.utility, "utility", tolerance)
    close(states.social_welfare, "social_welfare", tolerance)
    close(features[trace["feature_steps"]], "features", tolerance)
    close(states.consumption, "consumption", 3e-3 if trades else 3e-5)
    early = slice(3 * env.steps_per_period + 1)
    close(states.balance, "balance", 1e-3, early)
    close(states.imports, "imports", 1e-4, early)
    close(states.balance, "balance", 0.5)
    close(states.imports, "imports", 1e-2)


@pytest.mark.parametrize("name", ["random", "three_regions_negotiation"])
def test_the_split_observation_holds_the_same_numbers(name):
    trace, env = load(name)
    states, original, _ = replay(env, trace["actions"])
    split = jax.vmap(env.replace(observation="split").observe)(states)
    regions = env.num_players
    one_hot, own = np.split(split["own"], [regions], axis=-1)
    rebuilt = np.concatenate([one_hot, np.repeat(split["shared"], regions, 1), own], axis=-1)
    np.testing.assert_allclose(rebuilt, original, rtol=1e-6)


def scores_of(name):
    trace, env = load(name)
    states = jax.tree.map(lambda leaf: leaf[1:], replay(env, trace["actions"])[0])
    return trace, env, rice.score(env, states)


@pytest.mark.parametrize(
    ("name", "rise", "output", "indices"),
    [
        ("anchor_mitigate", 1.2506777048110962, 606.57275390625, (1, 0)),
        ("anchor_save", 7.006738662719727, 9673.5322265625, (0, 1)),
    ],
)
def test_the_anchors_are_the_competitions(name, rise, output, indices):
    _, env, scores = scores_of(name)
    np.testing.assert_allclose([scores.temperature_rise, scores.gross_output], [rise, output], 2e-5)
    np.testing.assert_allclose([scores.climate_index, scores.economic_index], indices, atol=2e-5)
    assert rice.competition_indices(env, scores) == indices


def test_totals_count_each_negotiated_period_once():
    trace, _, scores = scores_of("three_regions_negotiation")
    for field in ("capital", "production", "investment", "abatement_cost", "gross_output"):
        assert getattr(scores, field) == pytest.approx(trace[field][::3].sum(), rel=2e-5)
    assert scores.mean_return == pytest.approx(trace["rewards"].sum(0).mean(), rel=1e-4)
    assert scores.final_carbon == pytest.approx(trace["carbon_mass"][-1, 0], rel=2e-5)


def test_the_hundred_constant_policies_give_the_published_hypervolume_and_best_return():
    env = jaxrl.make("rice")

    def play(savings, mitigation):
        action = env.action(savings=savings, mitigation=mitigation)
        states = jaxrl.rollout(env, lambda *_: action, jax.random.key(0)).state
        return rice.score(env, states)

    scores = jax.jit(jax.vmap(play))(*np.indices((10, 10)).reshape(2, -1))
    order = np.argsort(scores.climate_index[:, 0])
    climate, economy = scores.climate_index[order, 0], scores.economic_index[order, 0]
    heights = np.maximum.accumulate(economy[::-1])[::-1].clip(0)
    assert heights @ np.diff(climate.clip(0), prepend=0) == pytest.approx(0.81335, abs=1e-5)
    # The original's return for savings 0.3 and mitigation 0.2.
    assert scores.mean_return.argmax() == 32
    assert scores.mean_return.max() == pytest.approx(6.165958, abs=1e-5)
