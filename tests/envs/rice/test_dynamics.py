"""Gradients, invariants, and the cases on which the original fails."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import jaxrl
from jaxrl.envs import rice
from jaxrl.envs.rice.calibration import PARAMETERS
from tests.probes import DATA

KEY = jax.random.key(0)


def small(**changes):
    calibration = rice.load_calibration(DATA / "rice" / "three_regions.csv")
    return jaxrl.make("rice", calibration=calibration.replace(**changes))


@jax.jit
def total_return(env, actions):
    def step(state, action):
        state = env.step(state, action)
        return state, state.reward

    return jax.lax.scan(step, env.reset(KEY), actions)[1].sum()


gradient = jax.jit(jax.grad(total_return, argnums=(0, 1)))


@pytest.mark.parametrize(
    "name", ["random", "all_zero", "all_max", "anchor_save", "anchor_mitigate"]
)
def test_gradients_are_finite_on_extreme_episodes(name):
    actions = np.load(DATA / "rice" / f"{name}.npz")["actions"].astype(np.float32)
    gradients = gradient(jaxrl.make("rice"), actions)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradients))


def test_capped_exports_leave_no_false_slope():
    actions = np.load(DATA / "rice" / "random.npz")["actions"].astype(np.float32)
    by_level = np.asarray(gradient(jaxrl.make("rice", debt_multiplier=0.0), actions)[1])
    # Rounding noise under the square root would make the steepest slope a false one, by millions.
    steepest = abs(by_level) == abs(by_level).max()
    with jax.enable_x64(True):
        env = jaxrl.make("rice", debt_multiplier=0.0)
        ends = [total_return(env, actions + step * steepest) for step in (0.0, 1e-7, -1e-7)]
        slopes = [float(ends[1] - ends[0]) / 1e-7, float(ends[0] - ends[2]) / 1e-7]
    assert min(abs(by_level[steepest].sum() / np.array(slopes) - 1)) < 1e-3, (
        by_level[steepest],
        slopes,
    )


@pytest.mark.parametrize("bids", [0.3, 9.0], ids=["light trade", "caps bind"])
@pytest.mark.parametrize("elasticity", [1.45, 1.0])
def test_gradients_match_finite_differences(float64, bids, elasticity):
    rng = np.random.default_rng(0)
    env = small(num_periods=5, utility_elasticity=jnp.full(3, elasticity))
    actions = rng.uniform(0.5, 9, (5, 3, 9))
    actions[..., 6:] *= bids / 9
    assert_gradients_match(env, actions, rng)


@pytest.mark.slow
def test_gradients_of_the_variants_match_finite_differences(float64):
    env = small(num_periods=5).replace(
        continuous=True,
        damages=rice.UpdatedDamages(),
        abatement=rice.PathDependentAbatement(),
        temperature=rice.DFaIRTemperature(),
        carbon=rice.DFaIRCarbon(),
        welfare=rice.TariffWelfare(),
    )
    rng = np.random.default_rng(0)
    assert_gradients_match(env, rng.uniform(0.02, 0.4, (5, 3, 9)), rng)


def assert_gradients_match(env, actions, rng):
    """Along a random direction in each parameter, and in each kind of action entry."""
    point, structure = jax.tree.flatten((env, actions))
    point = [np.asarray(leaf, float) for leaf in point]  # of one type, so that it compiles once
    slopes = jax.tree.leaves(gradient(env, actions))
    entries = [np.arange(9) == i for i in range(9)]
    for index, where in [*((i, 1) for i in range(len(point) - 1)), *((-1, e) for e in entries)]:
        direction = rng.normal(size=np.shape(point[index])) * where
        direction *= np.maximum(abs(point[index]), 1e-2)

        def moved(step, index=index, direction=direction):
            leaves = list(point)
            leaves[index] = leaves[index] + step * direction
            return total_return(*jax.tree.unflatten(structure, leaves))

        numeric = float(moved(1e-6) - moved(-1e-6)) / 2e-6
        assert np.vdot(slopes[index], direction) == pytest.approx(numeric, rel=1e-4, abs=1e-6)


def test_level_zero_has_the_whole_one_sided_slope(float64):
    env = small(num_periods=5)
    actions = np.zeros((5, 3, 9))
    nudge = 1e-7 * (np.arange(9) == 0)
    numeric = float(total_return(env, actions + nudge) - total_return(env, actions)) / 1e-7
    assert gradient(env, actions)[1][..., 0].sum() == pytest.approx(numeric, rel=1e-4)


@given(actions=arrays(np.int32, (3, 3, 9), elements=st.integers(-3, 14)))
def test_any_actions_conserve_goods_and_act_as_if_clipped(actions):
    env = small()
    state = env.reset(KEY)
    for action in actions:
        clipped = env.step(state, action.clip(0, 10))
        state = env.step(state, action)
        now = jax.device_get(state)
        np.testing.assert_array_equal(now.reward, clipped.reward)
        assert (now.imports >= 0).all() and (now.reward >= 0).all()
        assert not now.imports.diagonal().any()
        assert abs(now.balance.sum()) < 1e-3
        cap = np.minimum(now.export_limit, 1 - now.savings) * now.gross_output
        assert (now.imports.sum(0) <= cap + 1e-4).all()
        assert (now.imports.sum(1) <= now.gross_output + 1e-4).all()


def test_unit_elasticity_gives_logarithmic_utility():
    env = small(utility_elasticity=jnp.ones(3))
    start = env.reset(KEY)
    state = env.step(start, env.action(savings=2))
    billions = start.labor / 1000
    np.testing.assert_allclose(
        state.reward, billions * np.log1p(state.consumption / billions), 1e-6
    )


def test_each_region_observes_its_own_depreciation():
    env = small(depreciation=jnp.array([0.0, 0.1, 0.2]))
    features = env.observe(env.step(env.reset(KEY), env.action()))
    np.testing.assert_allclose(features[0, 14:17], np.array([1, 0.9, 0.8]) ** 5, rtol=1e-6)


def test_one_region_is_a_single_player_env(tmp_path):
    lines = (DATA / "rice" / "three_regions.csv").read_text().splitlines()
    (tmp_path / "one.csv").write_text("\n".join(lines[:2]))
    env = jaxrl.make("rice", calibration=rice.load_calibration(tmp_path / "one.csv"))
    state = env.step(env.reset(KEY), env.action(savings=2, import_bids=9, export_limit=9))
    assert state.reward.shape == ()
    np.testing.assert_allclose(state.consumption, 0.8 * state.gross_output / 4, rtol=1e-6)
    assert env.observe(state).shape == (1, 29)


def test_named_actions_land_in_the_originals_layout():
    env = small().replace(negotiation=True)
    pair = np.arange(3)
    action = env.action(
        savings=1,
        mitigation=pair,
        export_limit=3,
        tariffs=4 + pair,
        import_bids=7,
        promises=pair,
        requests=9,
        decisions=1,
    )
    assert action[2].tolist() == [1, 2, 3, 4, 5, 6, 7, 7, 7, 0, 9, 1, 9, 2, 9, 1, 1, 1]


def test_one_number_serves_for_every_regional_field():
    first = small().calibration
    names = [name for name, parameter in PARAMETERS.items() if parameter.regional]
    single = small(**{name: getattr(first, name)[0] for name in names})
    repeated = small(**{name: jnp.full(3, getattr(first, name)[0]) for name in names})
    states = [env.step(env.reset(KEY), env.action(savings=2)) for env in (single, repeated)]
    chex.assert_trees_all_equal_shapes(*states)
    chex.assert_trees_all_close(*states, rtol=1e-6)
