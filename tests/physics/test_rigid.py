"""Our own physics: against C MuJoCo, under `vmap`, and differentiated."""

import copy
import functools
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxrl
from jaxrl.physics import rigid
from jaxrl.physics.fields import Scales, fields_at_rest
from jaxrl.physics.rigid import batching, solver

mujoco = pytest.importorskip("mujoco", reason='needs pip install ".[mujoco]"')

from experiments.robots.parity import (  # noqa: E402
    States,
    by_c_mujoco,
    by_jaxrl,
    falls,
    folded,
    largest_gap,
)

slow = pytest.mark.slow
GAITS = Path(__file__).parents[1] / "data/robots/gaits.npz"
OTHERS = "halfcheetah-v5", "walker2d-v5", "swimmer-v5", "ant-v5", "mo-humanoid"
ROBOTS = ["hopper-v5", *(pytest.param(name, marks=slow) for name in OTHERS)]
DERIVED = {"mo-humanoid": ("xipos", "cinert", "cvel", "qfrc_actuator", "cfrc_ext")}


@functools.cache
def problem(name):
    """A model, its substeps, and states along a trained gait, in falls and in folded poses."""
    env = jaxrl.make(name)
    model = env.model
    gait = np.split(np.load(GAITS)[name].astype(float), [model.nq, model.nq + model.nv], axis=1)
    kinds = gait, falls(model, 64), folded(model, 48)
    states = States(*map(np.vstack, zip(*kinds, strict=True)))
    return model, round(env.dt / model.opt.timestep), states


@pytest.mark.parametrize("name", ROBOTS)
def test_a_step_is_c_mujocos_in_float64(name, float64):
    derived = DERIVED.get(name, ())
    model, substeps, states = problem(name)
    ours = by_jaxrl(model, states, substeps, derived)
    theirs = by_c_mujoco(model, states, substeps, ("qpos", "qvel", *derived))
    assert largest_gap(ours, theirs, "qpos", "qvel").max() < 1e-8
    for field in derived:
        np.testing.assert_allclose(ours[field], theirs[field], 1e-8, 1e-8, err_msg=field)
    assert ours["solver_niter"].max() < solver.MOST_ITERATIONS


@slow
@pytest.mark.parametrize("name", ["hopper-v5", *OTHERS])
def test_a_step_is_near_c_mujocos_in_float32(name):
    model, substeps, states = problem(name)
    theirs = by_c_mujoco(model, states, substeps, ("qpos",))
    gaps = largest_gap(by_jaxrl(model, states, substeps), theirs, "qpos")
    assert np.median(gaps) < 1e-5 and np.quantile(gaps, 0.99) < 1e-3


def test_the_hoppers_states_include_limits_and_both_kinds_of_contact():
    model, _, states = problem("hopper-v5")
    data, met = mujoco.MjData(model), set()
    for data.qpos in states.qpos:
        mujoco.mj_forward(model, data)
        met.update(mujoco.mjtConstraint(kind).name for kind in data.efc_type)
    assert met == {
        "mjCNSTR_LIMIT_JOINT",
        "mjCNSTR_CONTACT_FRICTIONLESS",
        "mjCNSTR_CONTACT_PYRAMIDAL",
    }


@slow
def test_the_form_for_accelerators_gives_the_same(float64, monkeypatch):
    model, substeps, states = problem("hopper-v5")
    on_lanes, forms = batching._Call.on_lanes, []

    def whole(plan, form, *leaves):
        forms.append(form)
        return on_lanes(plan, "whole", *leaves)

    monkeypatch.setattr(batching._Call, "on_lanes", whole)
    ours = by_jaxrl(copy.copy(model), states, substeps)
    theirs = by_c_mujoco(model, states, substeps, ("qpos", "qvel"))
    assert forms and largest_gap(ours, theirs, "qpos", "qvel").max() < 1e-8


@slow
def test_a_solver_that_is_cut_short_stays_finite(monkeypatch):
    model, substeps, states = problem("hopper-v5")
    monkeypatch.setattr(solver, "MOST_ITERATIONS", 2)
    ours = by_jaxrl(copy.copy(model), states, substeps)
    gaps = largest_gap(ours, by_c_mujoco(model, states, substeps, ("qvel",)), "qvel")
    assert ours["solver_niter"].max() == 2 and gaps.max() > 0.01
    assert all(np.isfinite(values).all() for values in ours.values())


@slow
def test_nested_maps_give_each_instance_its_own_step_and_keep_nan_apart(float64):
    env = jaxrl.make("swimmer-v5")
    start = env.reset(jax.random.key(0))
    actions = np.linspace(-1, 1, 140).reshape(2, 70)
    actions[0, 3] = np.nan

    def step(gear, action):
        return env.replace(gear_scale=gear).step(start, action).data["qvel"]

    grid = jax.jit(jax.vmap(jax.vmap(step, (None, 1)), (0, None)))(np.array([1.0, 0.5]), actions)
    assert np.isnan(grid).any(-1).sum() == 2
    for column in (0, 4, 69):
        np.testing.assert_allclose(grid[0, column], step(1.0, actions[:, column]), atol=1e-12)
        np.testing.assert_allclose(grid[1, column], step(1.0, actions[:, column] / 2), atol=1e-12)


def test_scales_are_the_same_as_an_edited_model(float64):
    model, substeps, states = problem("hopper-v5")
    random = np.random.default_rng(0)
    scales = Scales(*(random.uniform(0.5, 2, n) for n in (model.nbody, model.nu, model.ngeom)))
    edited = copy.copy(model)
    edited.body_mass *= scales.mass
    edited.body_inertia *= scales.mass[:, None]
    edited.actuator_gear *= scales.gear[:, None]
    edited.geom_friction *= scales.friction[:, None]

    def step(qpos, qvel, control):
        fields = fields_at_rest(model, ()) | {"qpos": qpos, "qvel": qvel}
        return rigid.advance(model, fields, control, substeps, True, scales)

    theirs = by_c_mujoco(edited, states, substeps, ("qpos", "qvel"))
    assert largest_gap(jax.jit(jax.vmap(step))(*states), theirs, "qpos", "qvel").max() < 1e-8


@slow
@pytest.mark.parametrize("name", ["hopper-v5", "halfcheetah-v5", "swimmer-v5", "ant-v5"])
def test_gradients_are_those_of_differences(name, float64):
    model, substeps, states = problem(name)
    states = States(*(x[:16] for x in states))
    sizes = model.nbody, model.nu, model.ngeom
    point = (*states._replace(control=0.9 * states.control), *(np.ones((16, n)) for n in sizes))
    random = np.random.default_rng(0)
    weights = random.normal(size=model.nv)

    def outcome(qpos, qvel, control, *scales):
        fields = fields_at_rest(model, ()) | {"qpos": qpos, "qvel": qvel}
        # The floor's friction would tie with the robot's, where the larger has no slope.
        scales = Scales(*scales[:2], scales[2] * jnp.linspace(1, 1.1, model.ngeom))
        return rigid.advance(model, fields, control, substeps, True, scales)["qvel"] @ weights

    gradients = jax.jit(jax.vmap(jax.grad(outcome, range(6))))(*point)
    values = jax.jit(jax.vmap(outcome))
    for index, gradient in enumerate(gradients):
        step = 1e-7 * random.normal(size=gradient.shape)
        ahead, behind = (
            values(*point[:index], point[index] + x, *point[index + 1 :]) for x in (step, -step)
        )
        slopes = (gradient * step).sum(1) / 1e-7
        np.testing.assert_allclose(slopes, (ahead - behind) / 2e-7, rtol=1e-4, atol=1e-5)
        assert slopes.any() or (name, index) == ("swimmer-v5", 5)


@pytest.mark.parametrize("name", ["mo-hopper", "mo-ant", "mo-humanoid", "halfcheetah-v5"])
def test_the_default_is_pure_so_that_check_env_lowers_it_for_accelerators(name):
    assert not jaxrl.make(name).calls_host


@pytest.mark.parametrize(
    ("joint", "geom", "feature"),
    [
        ('type="ball"', "", "ball joints"),
        ('frictionloss="1"', "", "dry friction in joints"),
        ("", 'type="box"', "contact with a box"),
        ("", 'condim="6"', "a condim other than 3"),
        ("", 'solimp="0.9 0.95 0.001 0.3 2"', "midpoint"),
    ],
)
def test_a_model_that_needs_more_is_refused_by_name(joint, geom, feature):
    model = mujoco.MjModel.from_xml_string(
        f"""<mujoco><worldbody><geom type="plane" size="1 1 1"/>
        <body pos="0 0 1"><joint {joint}/><geom size="0.1 0.1 0.1" {geom}/></body>
        </worldbody></mujoco>"""
    )
    with pytest.raises(jaxrl.InputError, match=feature):
        rigid.check_model(model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mass_scale": 0}, "mass_scale must be above 0"),
        ({"gear_scale": np.ones(2)}, "one number, or 3 of them: one for each motor"),
        ({"friction_scale": 2, "physics": "c"}, 'friction_scale needs physics="jax"'),
    ],
)
def test_bad_scales_are_refused(options, message):
    with pytest.raises(jaxrl.InputError, match=message):
        jaxrl.make("hopper-v5", **options)


def test_c_mujoco_does_not_ignore_a_traced_scale():
    def reward(scale):
        env = jaxrl.make("swimmer-v5", physics="c", mass_scale=scale)
        return env.step(env.reset(jax.random.key(0)), np.zeros(2)).reward

    assert np.isnan(jax.vmap(reward)(np.array([1.0, 2.0]))).tolist() == [False, True]
